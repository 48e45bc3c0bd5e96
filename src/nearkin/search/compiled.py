"""The engine for dense rows and compiled metrics: cuts the queries into batches and spreads them over threads."""

from typing import Any

import numpy as np

from nearkin.kernels.collectors import SORTED_K, Collector, deliver, finish
from nearkin.kernels.groups import expand
from nearkin.search.duplicates import find_duplicates
from nearkin.search.inputs import BLOCK_CELLS, as_kernel_array
from nearkin.search.metric import Metric
from nearkin.search.planner import Planner, Searcher
from nearkin.search.results import Floats, Integers, Matches, Nearest
from nearkin.search.space import space_of
from nearkin.search.threads import run, spans
from nearkin.search.trees import Tree, spatial_order

_SMALLEST_TASK_CYCLES = 3e5  # waking a thread costs about this
_FEWEST_GROUPED = 1500  # fewer rows are quick to search even if all are tied
_COLLECTOR_SLOTS = 1 << 21
_WHOLE = [slice(0, 1)], 1


class CompiledEngine:
    def __init__(self, rows: Any, metric: Metric, algorithm: str, threads: int, *, owns_rows: bool = True) -> None:
        self.threads = threads
        self.duplicates = find_duplicates(rows, metric.factors()) if len(rows) >= _FEWEST_GROUPED else None
        if self.duplicates and not owns_rows and 4 * len(self.duplicates.offsets) > len(rows):
            self.duplicates = None  # the distinct rows would be a large copy, which the caller asked to avoid
        distinct = rows if self.duplicates is None else rows[self.duplicates.firsts]
        # Equal rows are kept once, unless they are the caller's, or differ in a column of weight 0.
        factors = metric.factors()
        self._rows = rows if distinct is rows or not owns_rows or not (factors is None or factors.all()) else None
        self.space, self._n_distinct = space_of(metric, distinct), len(distinct)
        self.planner = Planner(self.space, metric, algorithm, threads)

    @property
    def rows(self) -> Any:
        return self.space.rows[self.duplicates.group_of_row] if self._rows is None and self.duplicates else self._rows

    @property
    def nbytes(self) -> int:
        arrays = {id(array): array for array in (self._rows, self.space.rows, *(self.duplicates or ()))}
        return self.planner.nbytes + sum(array.nbytes for array in arrays.values() if array is not None)

    def nearest(self, queries: Any, k: int) -> Nearest:
        count = len(queries)
        searcher = self.planner.choose(queries, min(k, self._n_distinct), None)
        batches, threads = self._batches(searcher, queries, k)
        if len(batches) == 1 and k <= SORTED_K:
            distances, indices, *_ = self._collect(searcher, queries, k)
        else:
            distances, indices = np.empty((count, k)), np.empty((count, k), np.int64)
            is_scattered = isinstance(searcher, Tree) and count > 2048 and searcher.nbytes > 1 << 20
            order = self._local_order(queries) if is_scattered else None

            def answer(span: slice) -> None:
                if order is None:
                    places, batch = np.arange(span.start, span.stop), queries[span]
                else:
                    places = order[span]  # take() is far quicker, but would copy any other layout whole
                    batch = queries.take(places, 0) if queries.flags.c_contiguous else queries[places]
                deliver(self._collect(searcher, batch, k), places, distances, indices)

            run(answer, batches, threads)
        self.planner.ladder.trim()
        return distances, indices

    def within(self, queries: Any, radii: Floats) -> Matches:
        searcher = self.planner.choose(queries, 0, radii)
        capacity = 256

        def answer(span: slice) -> Matches:
            nonlocal capacity
            matches = self._within(searcher, queries[span], radii[span], capacity)
            capacity = 256 + 4 * len(matches.indices) // len(matches.counts)
            return matches

        parts = run(answer, *self._batches(searcher, queries, 64))
        self.planner.ladder.trim()
        return Matches.chain(parts)

    def _within(self, searcher: Searcher, queries: Any, radii: Floats, capacity: int) -> Matches:
        """Queries that find more rows than ``capacity`` are searched again, with room for them."""
        parts = []
        for span in spans(len(queries), max(1, _COLLECTOR_SLOTS // capacity)):
            collector = self._collect(searcher, queries[span], 0, radii[span], capacity)
            finish(collector)
            crowded = collector.counts > collector.rows.shape[1]
            larger = int(collector.counts.max())
            collector.counts[crowded] = 0
            parts.append(Matches.from_counts(collector.counts, *collector.held()))
            if crowded.any():
                parts[-1] = parts[-1].filled(
                    crowded, self._within(searcher, queries[span][crowded], radii[span][crowded], larger)
                )
        return Matches.chain(parts)

    def _collect(self, searcher: Searcher, queries: Any, k: int, radii: Any = None, capacity: int = 0) -> Collector:
        found = Collector.empty(len(queries), min(k, self._n_distinct), radii, capacity)
        searcher.collect(self.space.prepare(queries), found)
        if self.duplicates is None:
            return found
        finish(found)
        collector = Collector.empty(len(queries), k, radii, capacity)
        expand(found, self.duplicates.offsets, self.duplicates.members, collector)
        return collector

    def _batches(self, searcher: Searcher, queries: Any, k: int) -> tuple[list[Any], int]:
        """Batches of queries that give all threads equal work, and the threads that are worth waking."""
        count = len(queries)
        if count == 1:
            return _WHOLE
        size = min(searcher.batch_size(k), max(1, _COLLECTOR_SLOTS // (2 * k)))
        threads = max(1, min(self.threads, int(count * searcher.query_cycles(k) / _SMALLEST_TASK_CYCLES)))
        n_batches = -(-count // (size * threads)) * threads
        return spans(count, -(-count // (n_batches * searcher.multiple)) * searcher.multiple), threads

    def _local_order(self, queries: Any) -> Integers:
        """An order in which consecutive queries visit the same leaves, which are then in the cache."""
        factors = self.space.kernel.factors[: self.space.width]
        blocks = spans(len(queries), 32 * BLOCK_CELLS // self.space.width + 1)
        return np.concatenate(
            [span.start + spatial_order(as_kernel_array(queries[span]), factors, 64, self.threads) for span in blocks]
        )
