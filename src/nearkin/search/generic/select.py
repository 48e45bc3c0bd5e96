"""Picking and ordering neighbours by (distance, row number)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.collectors import Collector, accept, finish
from nearkin.kernels.jit import kernel
from nearkin.kernels.select import arrange
from nearkin.search.inputs import as_kernel_array
from nearkin.search.results import Floats, Integers, Matches, Nearest


def smallest(matrix: Floats, k: int) -> Nearest:
    """The k first entries of each row of a matrix, and their columns."""
    collector = Collector.empty(len(matrix), k)
    _offer_all(as_kernel_array(matrix), collector)
    return answer_of(collector)


def smallest_stored(graph: Any, k: int) -> Nearest:
    """The same for the stored entries of a CSR matrix, which has at least k in each row."""
    collector = Collector.empty(graph.shape[0], k)
    _offer_stored(graph.indptr.astype(np.int64), as_kernel_array(graph.data, np.float64), graph.indices, collector)
    return answer_of(collector)


def ordered(counts: NDArray[Any], distances: NDArray[Any], indices: NDArray[Any]) -> Matches:
    """Sort matches that are already grouped by query."""
    matches = Matches.from_counts(counts, distances.astype(np.float64), indices.astype(np.int64))
    _sort_each(*matches)
    return matches


def answer_of(collector: Collector) -> Nearest:
    finish(collector)
    k = collector.k
    return np.ascontiguousarray(collector.distances[:, :k]), np.ascontiguousarray(collector.rows[:, :k])


@kernel
def _offer_all(matrix: Floats, collector: Collector) -> None:
    for query in range(len(matrix)):
        bound = np.inf
        for row in range(matrix.shape[1]):
            if matrix[query, row] < bound or row < collector.k:  # rows come in order, so a tie loses
                accept(collector, query, matrix[query, row], row)
                bound = collector.bounds[query]


@kernel
def _offer_stored(offsets: Integers, distances: Floats, rows: NDArray[Any], collector: Collector) -> None:
    for query in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[query]), np.uint64(offsets[query + 1])):
            accept(collector, query, distances[entry], rows[entry])


@kernel
def _sort_each(offsets: Integers, distances: Floats, indices: Integers) -> None:
    for query in range(len(offsets) - 1):
        start, stop = offsets[query], offsets[query + 1]
        for at in range(start + 1, stop):
            if distances[at] <= distances[at - 1]:  # a graph usually comes sorted
                arrange(distances, indices, start, stop, start, stop)
                break
