"""Picking and ordering neighbours by (distance, row number)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.jit import helper, kernel
from nearkin.search.results import Floats, Integers, Matches, Nearest


def smallest(matrix: Floats, k: int) -> Nearest:
    """The k first entries of each row of a matrix, and their columns."""
    count, width = matrix.shape
    values = matrix.reshape(-1).view()
    values.flags.writeable = False
    distances, indices = np.empty(count * k), np.empty(count * k, np.int64)
    _keep_smallest(values, width, k, distances, indices)
    return distances.reshape(count, k), indices.reshape(count, k)


def ordered(counts: NDArray[Any], distances: NDArray[Any], indices: NDArray[Any]) -> Matches:
    """Sort matches that are already grouped by query."""
    matches = Matches.from_counts(counts, distances.astype(np.float64), indices.astype(np.int64))
    _sort_each(*matches)
    return matches


@helper
def _precedes(distance: Any, row: Any, other_distance: Any, other_row: Any) -> Any:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@kernel
def _sink(distances: Floats, indices: Integers, start: int, size: int, place: int, distance: float, row: int) -> None:
    """Put a neighbour at ``place`` or below, in the heap at ``start`` that has its last neighbour on top."""
    while 2 * place + 1 < size:
        child = start + 2 * place + 1
        if child + 1 < start + size:
            child += _precedes(distances[child], indices[child], distances[child + 1], indices[child + 1])
        if not _precedes(distance, row, distances[child], indices[child]):
            break
        distances[start + place], indices[start + place] = distances[child], indices[child]
        place = child - start
    distances[start + place], indices[start + place] = distance, row


@helper
def _make_heap(distances: Floats, indices: Integers, start: int, size: int) -> None:
    for place in range(size // 2 - 1, -1, -1):
        _sink(distances, indices, start, size, place, distances[start + place], indices[start + place])


@helper
def _sort_heap(distances: Floats, indices: Integers, start: int, size: int) -> None:
    for last in range(size - 1, 0, -1):
        distance, row = distances[start + last], indices[start + last]
        distances[start + last], indices[start + last] = distances[start], indices[start]
        _sink(distances, indices, start, last, np.int64(0), distance, row)


@kernel
def _keep_smallest(values: Floats, width: int, k: int, distances: Floats, indices: Integers) -> None:
    for query in range(len(values) // width):
        start, first = query * k, query * width
        for row in range(k):
            distances[start + row], indices[start + row] = values[first + row], row
        _make_heap(distances, indices, start, k)
        worst = distances[start]
        for row in range(k, width):
            distance = values[np.uint64(first + row)]
            if distance < worst:  # rows come in order, so a tie loses
                _sink(distances, indices, start, k, np.int64(0), distance, row)
                worst = distances[start]
        _sort_heap(distances, indices, start, k)


@kernel
def _sort_each(offsets: Integers, distances: Floats, indices: Integers) -> None:
    for query in range(len(offsets) - 1):
        start, stop = offsets[query], offsets[query + 1]
        for at in range(start + 1, stop):
            if _precedes(distances[at], indices[at], distances[at - 1], indices[at - 1]):
                _make_heap(distances, indices, start, stop - start)
                _sort_heap(distances, indices, start, stop - start)
                break
