"""The loops of a forest's vote. They check nothing: ``auto.forest`` and ``auto.ensemble`` hand them sound arrays.

Entries are as in ``votes``: those of a query are ``offsets[query]:offsets[query + 1]``.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.jit import kernel
from nearkin.kernels.learning import Singles
from nearkin.kernels.votes import Floats, Integers

#: For each row and tree, the node at which the row ends, counted from the tree's root.
Leaves = NDArray[np.uint16]

#: The weight of a row that shares no leaf with the query. It decides only if no row shares one.
_LEAST_WEIGHT = 1e-9


@kernel
def find_leaves(points: Singles, trees: Any, walking: NDArray[np.uint32], leaves: Leaves) -> None:
    """Send each point down each tree. A node's left child follows it, and a leaf has 0 for its right child.

    All points take one step, then the next, so that no branch waits for a comparison. ``walking`` is scratch (2 × rows)
    for the rows that have not reached a leaf, and their nodes.
    """
    roots, dimensions, thresholds, right_children = trees
    for tree in range(len(roots)):
        root, n_walking = np.uint64(roots[tree]), np.int64(len(points))
        for row in range(n_walking):
            walking[0, row], walking[1, row] = row, 0
        while n_walking:
            kept = np.uint64(0)
            for place in range(n_walking):
                row, node = walking[0, place], walking[1, place]
                right, leaves[row, tree] = np.int64(right_children[root + node]), node
                goes_left = points[row, dimensions[root + node]] <= thresholds[root + node]
                walking[0, kept], walking[1, kept] = row, right + goes_left * (node + 1 - right)
                kept += np.uint64(right > 0)
            n_walking = np.int64(kept)


@kernel
def weigh_by_leaves(
    entries: Any, training_leaves: Leaves, query_leaves: Leaves, votes_per_row: NDArray[np.int32], weights: Floats
) -> None:
    """Each tree divides one vote among the query's entries that share its leaf. Write what one row of each gets.

    ``entries`` has the offsets, a training row of each entry, how many rows it stands for, and their part of a place.
    ``votes_per_row`` is scratch, with a cell for each tree. Votes are counted in whole units of 2^-24, so that their
    sum does not depend on the width of the processor's vectors. That leaves room for 127 trees.
    """
    offsets, rows, counts, places = entries
    n_trees = len(votes_per_row)
    for query in range(len(offsets) - 1):
        start, stop = offsets[query], offsets[query + 1]
        votes_per_row[:] = 0
        for entry in range(start, stop):
            row, count = np.uint64(rows[entry]), np.int32(counts[entry] if places[entry] > 0 else 0)
            for tree in range(n_trees):
                votes_per_row[tree] += count if training_leaves[row, tree] == query_leaves[query, tree] else np.int32(0)
        for tree in range(n_trees):
            votes_per_row[tree] = (1 << 24) // max(votes_per_row[tree], 1)
        for entry in range(start, stop):
            row, total = np.uint64(rows[entry]), np.int32(0)
            for tree in range(n_trees):
                is_shared = training_leaves[row, tree] == query_leaves[query, tree]
                total = np.int32(total + (votes_per_row[tree] if is_shared else np.int32(0)))
            weights[entry] = places[entry] * (total / (1 << 24) + _LEAST_WEIGHT)


@kernel
def add_ballots(offsets: Integers, numbers: Integers, weights: Floats, ballots: Any, totals: Floats) -> None:
    """Add each entry's ballot, times its weight, to the totals of its query (queries × columns)."""
    for query in range(len(offsets) - 1):
        for entry in range(offsets[query], offsets[query + 1]):
            number = numbers[entry]
            for cell in range(ballots.offsets[number], ballots.offsets[number + 1]):
                totals[query, ballots.columns[cell]] += weights[entry] * ballots.values[cell]
