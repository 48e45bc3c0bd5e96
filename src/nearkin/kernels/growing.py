"""Growing one randomised decision tree. It checks nothing: ``auto.forest`` hands it sound arrays.

A node tries one threshold in every dimension at once, so that the inner loops run along a row and fill the vectors.
Further rounds try others near each dimension's best, within a shrinking reach. One round gives an extremely
randomised tree, and several come close to the best thresholds.

A row adds its *value* to its *column* of a node's totals: 1 to that of its class, or its target to the only one.
A split is scored by the sum of total² / rows over both sides and all columns: Gini's criterion, or the variance's.
There is no fast math, so every processor grows the same tree.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.learning import Singles

MOST_DEPTH = 48
#: The gain of a dimension that a node does not draw counts this little. It wins only if no drawn one can split.
_UNDRAWN = np.float32(1e-9)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
N_LINES = 7
N_DRAWS = 1 << 12
#: The lines of ``Scratch.by_dimension``.
_LOW, _HIGH, _TRIED, _LEFT_ROWS, _SCORE, _BEST, _BEST_SCORE = range(N_LINES)


class Scratch(NamedTuple):
    """Working arrays. ``totals`` starts as zeros, and is left so."""

    by_dimension: Singles  # N_LINES × dimensions
    left_totals: Singles  # columns × dimensions
    totals: Singles  # of each column
    present: NDArray[np.uint32]  # the columns that a node's rows have
    waiting: NDArray[np.int64]  # MOST_DEPTH + 1 × (start, stop, depth, parent) of right children still to be grown


@helper
def _next_draw(at: Any) -> Any:
    """A congruential step, which visits each place among the draws once before it repeats."""
    return (at * np.uint64(25173) + np.uint64(13849)) % np.uint64(N_DRAWS)


@helper
def _survey(points: Singles, rows: Any, columns: Any, values: Singles, scratch: Any) -> int:
    """Find the bounds and totals of a node's rows. Returns how many columns they have, or 0 if their targets agree."""
    lines, totals, present = scratch.by_dimension, scratch.totals, scratch.present
    lines[_LOW], lines[_HIGH] = np.inf, -np.inf
    n_present, differ = 0, False
    for row in rows:
        for dimension in range(points.shape[1]):
            lines[_LOW, dimension] = min(lines[_LOW, dimension], points[row, dimension])
            lines[_HIGH, dimension] = max(lines[_HIGH, dimension], points[row, dimension])
        if n_present == 0 or (len(totals) > 1 and totals[columns[row]] == 0):
            present[n_present] = columns[row]
            n_present += 1
        totals[columns[row]] += values[row]
        differ |= values[row] != values[rows[0]]
    if n_present == 1 and not differ:
        totals[present[0]] = 0
        return 0
    return n_present


@helper
def _try_thresholds(points: Singles, rows: Any, targets: Any, present: Any, least_rows: int, scratch: Any) -> None:
    """Score the ``_TRIED`` threshold of each dimension, and keep it if it is that dimension's best."""
    (columns, values), lines, left_totals = targets, scratch.by_dimension, scratch.left_totals
    width, n_rows, least = points.shape[1], np.float32(len(rows)), np.float32(least_rows)
    lines[_LEFT_ROWS], lines[_SCORE] = 0, 0
    for column in present:
        left_totals[column] = 0
    for row in rows:
        column, value = columns[row], values[row]
        for dimension in range(width):
            goes_left = _ONE if points[row, dimension] <= lines[_TRIED, dimension] else _ZERO
            lines[_LEFT_ROWS, dimension] += goes_left
            left_totals[column, dimension] += goes_left * value
    for column in present:
        mean = scratch.totals[column] / n_rows
        for dimension in range(width):
            excess = left_totals[column, dimension] - mean * lines[_LEFT_ROWS, dimension]
            lines[_SCORE, dimension] += excess * excess
    for dimension in range(width):
        left, right = lines[_LEFT_ROWS, dimension], n_rows - lines[_LEFT_ROWS, dimension]
        # What the split adds to the node's own score. Even nothing is worth a split: two may gain where one does not.
        gain = lines[_SCORE, dimension] / (left * right) + _UNDRAWN
        is_better = (min(left, right) >= least) & (gain > lines[_BEST_SCORE, dimension])
        lines[_BEST_SCORE, dimension] = gain if is_better else lines[_BEST_SCORE, dimension]
        lines[_BEST, dimension] = lines[_TRIED, dimension] if is_better else lines[_BEST, dimension]


@kernel
def grow_tree(points: Singles, rows: Any, targets: Any, settings: Any, draws: Singles, scratch: Any, nodes: Any) -> int:
    """Write a tree's nodes in depth-first order, and return their number. ``rows`` is reordered.

    ``draws`` has uniform random numbers: ``N_DRAWS``, and one more for each dimension.
    """
    (most_rounds, drawn_share, least_rows), (dimensions, thresholds, right_children) = settings, nodes
    lines, waiting, width = scratch.by_dimension, scratch.waiting, points.shape[1]
    start, stop, depth, n_waiting, n_nodes, at = 0, len(rows), 0, 0, 0, np.uint64(0)
    while True:
        own, chosen, chosen_score = rows[start:stop], -1, _ZERO
        can_split = len(own) >= 2 * least_rows and depth < MOST_DEPTH
        n_present = _survey(points, own, targets[0], targets[1], scratch) if can_split else 0
        if n_present:
            lines[_BEST_SCORE], reach = 0, _ONE
            for step in range(most_rounds):
                at = _next_draw(at)
                for dimension in range(width):
                    span, draw = lines[_HIGH, dimension] - lines[_LOW, dimension], draws[at + np.uint64(dimension)]
                    near_best = lines[_BEST, dimension] + span * reach * (draw + draw - _ONE)
                    is_near = (lines[_BEST_SCORE, dimension] > 0) & (reach < _ONE)
                    lines[_TRIED, dimension] = near_best if is_near else lines[_LOW, dimension] + span * draw
                _try_thresholds(points, own, targets, scratch.present[:n_present], least_rows, scratch)
                reach *= _HALF if step & 1 else _ONE
                if len(own) < 4 << (step >> 1):  # few rows have few thresholds to tell apart
                    break
            at = _next_draw(at)
            for dimension in range(width):
                is_drawn = draws[at + np.uint64(dimension)] < drawn_share
                score = lines[_BEST_SCORE, dimension] * (_ONE if is_drawn else _UNDRAWN)
                if score > chosen_score:
                    chosen, chosen_score = dimension, score
            for column in scratch.present[:n_present]:
                scratch.totals[column] = 0

        dimensions[n_nodes], thresholds[n_nodes], right_children[n_nodes] = 0, 0, 0
        if chosen >= 0:
            threshold, n_left = lines[_BEST, chosen], 0
            for place in range(len(own)):
                row = own[place]
                own[place], own[n_left] = own[n_left], row
                n_left += points[row, chosen] <= threshold
            dimensions[n_nodes], thresholds[n_nodes], depth = chosen, threshold, depth + 1
            waiting[n_waiting, 0], waiting[n_waiting, 1] = start + n_left, stop
            waiting[n_waiting, 2], waiting[n_waiting, 3] = depth, n_nodes
            stop, n_waiting = start + n_left, n_waiting + 1
        elif n_waiting:
            n_waiting -= 1
            start, stop, depth = waiting[n_waiting, 0], waiting[n_waiting, 1], waiting[n_waiting, 2]
            right_children[waiting[n_waiting, 3]] = n_nodes + 1
        else:
            return n_nodes + 1
        n_nodes += 1
