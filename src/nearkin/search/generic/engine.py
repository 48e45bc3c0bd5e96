"""Blocks of queries in, neighbours out, whatever measures the distances."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from nearkin.search import costs
from nearkin.search.answer_size import Quota
from nearkin.search.generic import callables, precomputed, sparse, tiled
from nearkin.search.generic.measure import BoundedMeasure, Measure
from nearkin.search.generic.precomputed import graph_nearest, graph_within
from nearkin.search.generic.select import ordered, smallest
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Integers, Matches, Nearest
from nearkin.search.threads import run_tracked, spans

Answer = TypeVar("Answer")

_MOST_QUERY_CELLS = 1 << 22
_LEAST_SHARED_CELLS = 1 << 16


class GenericEngine:
    """Searches dense or CSR rows with dense or CSR queries, under any metric.

    ``true_metric`` says that a callable obeys the triangle inequality, which spares most of the calls.
    """

    def __init__(self, rows: Any, metric: Metric, threads: int, *, true_metric: bool = False) -> None:
        self.rows, self.n_rows = rows, rows.shape[0]
        self.measure = _choose_measure(rows, metric, true_metric)
        self.is_precomputed = metric.kind.is_precomputed
        self.threads = threads if self.measure.parallel else 1

    def nearest(self, queries: Any, k: int) -> Nearest:
        if self._is_graph(queries):
            return graph_nearest(queries, k)
        distances, indices = np.empty((queries.shape[0], k)), np.empty((queries.shape[0], k), np.int64)

        def search(span: slice, block: Any, matrix: Floats, bounded: BoundedMeasure | None) -> None:
            distances[span], indices[span] = (
                _nearest_by_bounds(bounded, block, matrix, k) if bounded else smallest(matrix, k)
            )

        def search_quickly(span: slice) -> None:
            distances[span], indices[span] = self.measure.nearest(self.measure.prepare(queries[span]), k)

        if self.measure.has_quick_nearest(queries):
            size = min(costs.MOST_IN_POSTINGS_BATCH, costs.POSTINGS_BATCH / self.n_rows, len(indices) / self.threads)
            run_tracked(search_quickly, spans(len(indices), int(size) + 1), self.threads)
        else:
            self._each_block(search, queries)
        return distances, indices

    def within(self, queries: Any, radii: Floats, quota: Quota, is_sorted: bool = True) -> Matches:
        if self._is_graph(queries):
            return graph_within(queries, radii)

        def search(span: slice, *block: Any) -> Matches:
            counts, distances, rows = _within(radii[span], *block)
            quota.spend(len(rows))
            return ordered(counts, distances, rows)

        return Matches.chain(self._each_block(search, queries))

    def count(self, queries: Any, radii: Floats, sizes: None = None) -> Integers:
        if self._is_graph(queries):
            return graph_within(queries, radii).counts
        return np.concatenate(self._each_block(lambda span, *block: _within(radii[span], *block)[0], queries))

    def _is_graph(self, queries: Any) -> bool:
        return self.is_precomputed and is_sparse(queries)

    def _each_block(self, search: Callable[..., Answer], queries: Any) -> list[Answer]:
        """Call ``search`` with each block's span, queries and matrix, and the measure if the matrix holds bounds."""
        measure, (count, width) = self.measure, queries.shape
        size = min(measure.cells // self.n_rows, max(-(-count // self.threads), _LEAST_SHARED_CELLS // self.n_rows))
        if not (is_sparse(queries) and measure.keeps_sparse):
            size = min(size, _MOST_QUERY_CELLS // width)

        def task(span: slice) -> Answer:
            block = measure.prepare(queries[span])
            bounded = isinstance(measure, BoundedMeasure) and not measure.is_exact(block)
            return search(span, block, measure.matrix(block), measure if bounded else None)

        return run_tracked(task, spans(count, max(1, size)), self.threads)


def _choose_measure(rows: Any, metric: Metric, true_metric: bool) -> Measure:
    """The measure that the metric's record names."""
    if callable(metric.name) and true_metric:
        return callables.Pivoted(rows, metric)
    if metric.kind.space and not metric.is_compiled:  # a VI that is indefinite
        return tiled.FromSciPy(rows, metric)
    module = next(module for module in (callables, precomputed, sparse, tiled) if hasattr(module, metric.kind.measure))
    return getattr(module, metric.kind.measure)(rows, metric)


def _at_most(matrix: Floats, limits: Floats) -> tuple[Integers, Integers]:
    return np.divmod(np.flatnonzero(matrix <= limits[:, None]), matrix.shape[1])


def _within(
    radii: Floats, queries: Any, matrix: Floats, bounded: BoundedMeasure | None
) -> tuple[Integers, Floats, Integers]:
    """For a block of queries: how many rows each has within its radius, and their distances and numbers."""
    query, row = _at_most(matrix, radii)
    distances = bounded.pairs(queries, query, row) if bounded else matrix[query, row]
    kept = distances <= radii[query]
    return np.bincount(query[kept], minlength=len(matrix)), distances[kept], row[kept]


def _nearest_by_bounds(measure: BoundedMeasure, queries: Any, bounds: Floats, k: int) -> Nearest:
    """Measure the k rows with the lowest bounds, and then any others whose bounds are below the last of those."""
    count, n_rows = bounds.shape
    floors, likely = smallest(bounds, min(k + 1, n_rows))
    rows = likely[:, :k].flatten()
    found = ordered(np.full(count, k), measure.pairs(queries, np.repeat(np.arange(count), k), rows), rows)
    distances, indices = found.distances.reshape(count, k), found.indices.reshape(count, k)
    reach, next_floor = distances[:, -1], floors[:, -1]
    unsure = np.flatnonzero((next_floor < reach) | ((next_floor == reach) & (likely[:, -1] < indices[:, -1])))
    if k < n_rows and len(unsure):
        bounds = bounds[unsure]
        np.put_along_axis(bounds, indices[unsure], np.nan, axis=1)  # these are measured already
        query, row = _at_most(bounds, reach[unsure])
        bounds[query, row] = measure.pairs(queries, unsure[query], row)
        np.put_along_axis(bounds, indices[unsure], distances[unsure], axis=1)
        distances[unsure], indices[unsure] = smallest(bounds, k)  # the bounds that remain are beyond reach
    return distances, indices
