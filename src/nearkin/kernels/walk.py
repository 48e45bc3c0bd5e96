"""One walk for both trees: bound a node's eight children at once, and visit them from the nearest on."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import GROUP, SORTED_K, Collector, accept_group, tighten
from nearkin.kernels.columns import LANES, Computed, Panel
from nearkin.kernels.exact import Chosen, Exact, offer
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.metrics import Euclidean, Metric, Query, query_at
from nearkin.kernels.reach import Reach, length_of
from nearkin.kernels.simd import (
    FLOAT64,
    INT32,
    INT64,
    Array,
    Integer,
    Real,
    Value,
    Variable,
    constant,
    count_bits,
    emitted,
    loop,
    lowest_bit,
    maximum,
    minimum,
    set_bits,
    stack,
    when,
    where,
)

_ROUNDING = 1e-9  # covers the rounding of a sum of millions of terms
_SMALLEST, _LARGEST = 1e-305, 1e305


class Boxes(NamedTuple):
    """A KD-tree's cells, in panels of eight siblings."""

    lows: Any
    highs: Any

    def least_totals(self, norm: Metric, node: Value, point: Query) -> Value:
        lows, highs = Panel(self.lows, node), Panel(self.highs, node)
        nearest = Computed(lows.width, lambda j: minimum(maximum(lows.values(j), point(j)), highs.values(j)))
        return norm.total(nearest, point)


class Balls(NamedTuple):
    """A ball tree's cells, in panels of eight siblings."""

    centres: Any
    radii: Any

    def least_totals(self, norm: Metric, node: Value, point: Query) -> Value:
        lengths = norm.root(minimum(norm.total(Panel(self.centres, node), point), _LARGEST))
        radii = self.radii.load(node * LANES, LANES)
        depths = (1 + minimum(lengths / radii, 1)) * (_SMALLEST / 4)  # too small to prune; they order overlapping balls
        return maximum(norm.power(maximum(lengths * (1 - _ROUNDING) - radii, 0)), depths)


class Tree(NamedTuple):
    metric: Metric
    rows: Any
    norm: Metric  #: measures the tree's points; if it is the metric itself, they are the rows
    unit: float  #: the most that a length of 1 amounts to in that norm
    cells: Boxes | Balls
    first_nodes: Any  #: for each level from the leaves up, where its cells start in ``cells``, in panels
    n_cells: Any  #: for each level
    panels: Any
    numbers: Any  #: the row at each place in the panels
    leaf_rows: int  #: a multiple of GROUP


@emitted
def _power(norm: Metric, length: Value) -> Real:
    return norm.power(length) * (1 + _ROUNDING) + _SMALLEST


@emitted
def _holds_rows(tree: Tree) -> Integer:
    return constant(type(tree.norm) is type(tree.metric), INT64)


@helper
def _limit(tree: Tree, reach: Reach, query: int, bound: float) -> float:
    """The highest total that a wanted row can have."""
    return _power(tree.norm, bound if _holds_rows(tree) else length_of(reach, query, bound) * tree.unit)


@emitted
def _open(tree: Tree, level: Value, node: Value, points: Array, query: Value, keys: Array) -> None:
    """Store a key for each child of a node: its lower bound, with its number in the lowest bits."""
    totals = tree.cells.least_totals(tree.norm, tree.first_nodes.load(level) + node, query_at(points, query))
    lanes = constant(list(range(LANES)), INT64)
    marked = (minimum(maximum(totals, _SMALLEST / 4), _LARGEST).view(INT64) & -LANES | lanes).view(FLOAT64)
    keys.store(level * LANES, where(lanes < tree.n_cells.load(level) - node * LANES, marked, float("inf")))


@emitted
def _next_key(keys: Array, level: Value, after: Value) -> Real:
    siblings = keys.load(level * LANES, LANES)
    return where(siblings > after, siblings, float("inf")).reduce(minimum)


@emitted
def _child(key: Value) -> Integer:
    return key.view(INT64) & (LANES - 1)


@emitted
def _hits(tree: Tree, first: Value, points: Array, query: Value, limit: Value, totals: Array) -> Integer:
    """Store the totals of a group of rows, and return a mask of those within the limit."""
    found = tree.norm.total(Panel(tree.panels, first // LANES, GROUP // LANES), query_at(points, query))
    totals.store(0, found)
    return (~(found > limit)).bits() & ((constant(1, INT64) << minimum(tree.numbers.size - first, GROUP)) - 1)


@emitted
def _finish(tree: Tree, first: Value, mask: Value, points: Array, query: Value, totals: Array, roots: Value) -> Integer:
    """The part of a group's mask whose sums lost nothing to their range. With ``roots``, totals become distances."""
    group, width, finished = totals.load(0, GROUP), points.shape[1], Variable(mask)
    leading = (group.view(INT64) >> 32).to(INT32)  # twice as many fit a register
    low, high = (int(np.float64(end).view(np.int64)) >> 32 for end in (_SMALLEST, _LARGEST))
    finished.value &= ((leading > low) & (leading < high)).bits()
    with when(roots, rarely=False):
        totals.store(0, tree.norm.root(group))
    for lane in set_bits(mask & ~finished.value):  # nearly always a copy of the query
        place, is_copy = first + lane, Variable(constant(1, INT64))
        for column in loop(0, width):
            value = tree.panels.load((place // LANES * width + column) * LANES + place % LANES).to(FLOAT64)
            is_copy.value &= (value == query_at(points, query)(column)).to(INT64)
        finished.value |= is_copy.value << lane
    return finished.value


@emitted
def _is_euclidean(norm: Metric) -> Integer:
    return constant(isinstance(norm, Euclidean), INT64)


@emitted
def _step(norm: Metric, points: Array, query: Value) -> Real:
    """No less than the distance from the previous query."""
    previous = query_at(points, query - 1)
    total = norm.total(
        Computed(points.shape[1], lambda column: previous(column).repeat(LANES)), query_at(points, query)
    )
    return norm.root(total.lane(0) + _SMALLEST)


@helper
def _scan_leaf(
    tree: Tree, queries: Any, points: Any, leaf: int, query: int, limit: float, collector: Collector
) -> None:
    totals, chosen = stack(np.float64), stack(np.int64)
    for first in range(leaf * tree.leaf_rows, min((leaf + 1) * tree.leaf_rows, len(tree.numbers)), GROUP):
        mask = _hits(tree, first, points, query, limit, totals)
        if mask and _holds_rows(tree):
            are_squares = _is_euclidean(tree.norm) != 0 and collector.k <= SORTED_K  # few are kept, so few need a root
            finished = _finish(tree, first, mask, points, query, totals, not are_squares)
            accept_group(collector, query, finished, totals, tree.numbers, first, are_squares)
            mask &= ~finished
        if mask:
            count = count_bits(mask)
            for position in range(count):
                chosen[position] = tree.numbers[np.uint64(first + lowest_bit(mask))]
                mask &= mask - 1
            offer(Exact(tree.metric, tree.rows, queries), Chosen(chosen, count, False, totals), query, collector)


@kernel
def walk(
    tree: Tree, queries: Any, points: Any, reach: Reach, collector: Collector, start: int, budget: int
) -> tuple[int, int]:
    """Answer queries from ``start`` until ``budget`` cells have been visited. Returns the next query and the visits.

    ``points`` are the queries in the tree's coordinates.
    """
    keys, taken = stack(np.float64), stack(np.float64)
    top, visits = len(tree.n_cells) - 1, 0
    for query in range(start, len(queries)):
        if visits > budget:
            return query, visits
        if _holds_rows(tree) and collector.k and query:  # the previous query's neighbours are no further than this
            bound = (collector.bounds[query - 1] + _step(tree.norm, points, query)) * (1 + _ROUNDING)
            collector.bounds[query] = bound if bound < np.inf else np.inf
        limit, is_loose = _limit(tree, reach, query, collector.bounds[query]), True
        level, node, key = top, 0, 0.0
        _open(tree, level, node, points, query, keys)
        while level <= top:
            key = _next_key(keys, level, key)
            if key > min(limit, 2 * _LARGEST):
                level, node = level + 1, node // LANES
                key = taken[np.uint64(level)]
                continue
            visits += 1
            cell = node * LANES + _child(key)
            if level == 0:
                _scan_leaf(tree, queries, points, cell, query, limit, collector)
                if is_loose and collector.counts[query] >= collector.k:
                    tighten(collector, query)
                    is_loose = False
                limit = _limit(tree, reach, query, collector.bounds[query])
            else:
                taken[np.uint64(level)] = key
                level, node, key = level - 1, cell, 0.0
                _open(tree, level, node, points, query, keys)
    return len(queries), visits
