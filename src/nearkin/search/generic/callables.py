"""Metrics that are Python functions. The time goes into the calls, so all that can be saved is calls."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import product, starmap
from typing import Any

import numpy as np

from nearkin.search.generic.measure import BoundedMeasure, Measure, canonical, dense, undefined_last
from nearkin.search.inputs import is_sparse, row_blocks
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

#: How far a function may break the triangle inequality, as a share of the distances: enough for float32 arithmetic.
_ROUNDING = 1e-5
_SPARSE_TILE_ROWS = 1024


class Called(Measure):
    """Calls ``function(query, row)`` with float64 vectors or, where the rows are sparse, 1 × columns CSR arrays."""

    parallel = False  # the function holds the GIL, and need not be safe on threads

    def __init__(self, rows: Any, metric: Metric) -> None:
        assert callable(metric.name)
        self.rows, self.weights, self.keeps_sparse = rows, metric.feature_weights, is_sparse(rows)
        self.function: Callable[..., float] = partial(metric.name, **metric.params) if metric.params else metric.name

    def prepare(self, queries: Any) -> list[Any]:
        if not self.keeps_sparse:  # the product is a copy, so the function cannot write to the caller's array
            return list(dense(queries) * (1.0 if self.weights is None else self.weights))
        queries = canonical(queries)
        if self.weights is not None:
            queries.data *= self.weights[queries.indices]
        return [queries[number : number + 1] for number in range(queries.shape[0])]

    def matrix(self, queries: list[Any]) -> Floats:
        tiles = []
        for span in spans(self.rows.shape[0], _SPARSE_TILE_ROWS) if self.keeps_sparse else row_blocks(self.rows):
            distances = np.fromiter(starmap(self.function, product(queries, self.prepare(self.rows[span]))), float)
            tiles.append(distances.reshape(len(queries), -1))
        return undefined_last(np.hstack(tiles))


class Pivoted(Called, BoundedMeasure):
    """For a function that obeys the triangle inequality: d(query, row) ≥ |d(query, pivot) − d(row, pivot)|."""

    cells = 1 << 16

    @cached_property
    def _pivots(self) -> tuple[list[Any], Floats]:
        """Rows that lie far from one another, and their distances to all rows."""
        n_rows, width = self.rows.shape
        pivots, distances, gaps = [], [], np.full(n_rows, np.inf)
        for _ in range(min(width + 2, max(1, n_rows.bit_length() - 5))):
            pivots += self.prepare(self.rows[[gaps.argmax()]])
            distances.append(super().matrix(pivots[-1:])[0])
            gaps = np.minimum(gaps, distances[-1])
        return pivots, np.array(distances)

    def matrix(self, queries: list[Any]) -> Floats:
        bounds = np.zeros((len(queries), self.rows.shape[0]))
        for pivot, to_rows in zip(*self._pivots, strict=True):
            to_queries = np.array([[self.function(query, pivot)] for query in queries], dtype=float)
            with np.errstate(invalid="ignore"):  # an infinite distance gives NaN, which fmax passes over
                np.fmax(bounds, np.abs(to_queries - to_rows) - _ROUNDING * (to_queries + to_rows), out=bounds)
        return bounds

    def pairs(self, queries: list[Any], query_numbers: Integers, row_numbers: Integers) -> Floats:
        needed, places = np.unique(row_numbers, return_inverse=True)
        rows = self.prepare(self.rows[needed])
        firsts, seconds = map(queries.__getitem__, query_numbers.tolist()), map(rows.__getitem__, places.tolist())
        return undefined_last(np.fromiter(map(self.function, firsts, seconds), float))
