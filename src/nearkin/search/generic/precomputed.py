"""Distances that the caller brings: a dense matrix, or a sparse graph whose stored entries are the only neighbours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.search.generic.measure import Measure
from nearkin.search.generic.select import ordered, smallest_stored
from nearkin.search.results import Floats, Matches, Nearest


class Precomputed(Measure):
    cells = 1 << 17

    def __init__(self, rows: Any, metric: Any) -> None:
        """Each query brings its own distances."""

    def matrix(self, queries: Floats) -> Floats:
        _check_not_negative(queries)
        return queries


def graph_nearest(graph: Any, k: int) -> Nearest:
    _check_not_negative(graph.data)
    counts = np.diff(graph.indptr)
    if counts.min() < k:
        raise ValueError(
            f"{k} neighbors per samples are required, but some samples have only {counts.min()} neighbors in "
            "precomputed graph matrix. Ask for fewer neighbors, or compute the graph with more."
        )
    return smallest_stored(graph, k)


def graph_within(graph: Any, radii: Floats) -> Matches:
    _check_not_negative(graph.data)
    kept = np.flatnonzero(graph.data <= np.repeat(radii, np.diff(graph.indptr)))
    return ordered(np.diff(np.searchsorted(kept, graph.indptr)), graph.data[kept], graph.indices[kept])


def _check_not_negative(distances: NDArray[Any]) -> None:
    if distances.min(initial=0) < 0:
        raise ValueError("Negative values in data passed to precomputed distance matrix.")
