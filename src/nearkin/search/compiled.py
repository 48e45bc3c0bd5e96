"""The engine for dense rows and compiled metrics: cuts the queries into batches and spreads them over threads."""

from functools import partial
from typing import Any

import numpy as np

from nearkin.kernels.collectors import SORTED_K, Collector, deliver, finish
from nearkin.search.answer_size import Quota
from nearkin.search.duplicates import find_duplicates
from nearkin.search.grouped import GroupSearch
from nearkin.search.inputs import BLOCK_CELLS, as_kernel_array
from nearkin.search.metric import Metric
from nearkin.search.planner import Planner
from nearkin.search.results import Floats, Integers, Matches, Nearest
from nearkin.search.searchers import COLLECTOR_SLOTS, RADIUS_K, Schedule, Searcher
from nearkin.search.space import space_of, unit_vectors
from nearkin.search.threads import run, spans, threads_for
from nearkin.search.trees import Tree, spatial_order

_FEWEST_GROUPED_CELLS = 20_000  # a smaller table is quick to search anyway, unless it has only a few values
_FEWEST_ALIGNED = 4096


class CompiledEngine:
    def __init__(self, rows: Any, metric: Metric, algorithm: str, threads: int, *, owns_rows: bool = True) -> None:
        self.threads, factors = threads, metric.factors()
        cells = len(rows) * (rows.shape[1] + 16)
        may_tie = cells >= _FEWEST_GROUPED_CELLS or (rows.shape[1] < 8 and float(rows[-1, -1]).is_integer())
        self.duplicates = find_duplicates(rows, factors) if may_tie else None
        are_copies = factors is None or bool(factors.all())
        if metric.name == "cosine" and factors is None and len(rows) >= _FEWEST_ALIGNED and not self.duplicates:
            self.duplicates, are_copies = find_duplicates(rows, seen_as=unit_vectors), False  # multiples of a row tie
        if self.duplicates and not owns_rows and 4 * len(self.duplicates.offsets) > len(rows):
            self.duplicates = None  # the distinct rows would be a large copy, which the caller asked to avoid
        distinct = rows if self.duplicates is None else rows[self.duplicates.firsts]
        self._rows = None if distinct is not rows and owns_rows and are_copies else rows  # copies are kept once
        self.space = space_of(metric, distinct, threads)
        self._groups = self.duplicates and GroupSearch(self.duplicates)
        self.planner = Planner(self.space, metric, algorithm, threads)

    @property
    def rows(self) -> Any:
        return self.space.rows[self.duplicates.group_of_row] if self._rows is None and self.duplicates else self._rows

    @property
    def nbytes(self) -> int:
        arrays = {id(array): array for array in (self._rows, self.space.rows, *(self.duplicates or ()))}
        return self.planner.nbytes + sum(array.nbytes for array in arrays.values() if array is not None)

    def nearest(self, queries: Any, k: int) -> Nearest:
        count, searched = len(queries), self._groups.needed(k) if self._groups else k
        searcher = self.planner.choose(queries, searched, None)
        schedule = searcher.schedule(count, searched)
        if self._groups and count * k > 20_000:  # writing the members out is then worth threads
            threads = max(schedule.threads, threads_for(8 * count * k, self.threads))
            schedule = Schedule(min(schedule.batch_size, -(-count // threads)), threads)
        size, threads, row_threads, _ = schedule
        answer = np.empty((count, k)), np.empty((count, k), np.int64)
        if size >= count:
            self._answer(searcher, queries, searched, answer, None, row_threads)
        elif count > 2048 and isinstance(searcher, Tree) and searcher.nbytes > 1 << 20:
            order = self._local_order(queries)
            # take() is far quicker, but would copy any other layout whole
            pick = partial(queries.take, axis=0) if queries.flags.c_contiguous else queries.__getitem__
            batches = [order[span] for span in schedule.batches(count)]
            run(lambda places: self._answer(searcher, pick(places), searched, answer, places), batches, threads)
        else:
            parts = [(queries[span], (answer[0][span], answer[1][span])) for span in schedule.batches(count)]
            run(lambda part: self._answer(searcher, part[0], searched, part[1], None), parts, threads)
        searcher.trim()
        return answer

    def _answer(
        self, searcher: Searcher, queries: Any, k: int, answer: Nearest, places: Integers | None, threads: int = 1
    ) -> None:
        """Fill the lines ``places`` of an answer, or all of them, from a search for k rows or groups."""
        prepared = self.space.prepare(queries)
        if places is None and k <= SORTED_K and not self._groups:
            searcher.collect(prepared, Collector.within_answer(*answer), threads)
            return
        places = np.arange(len(queries)) if places is None else places
        if self._groups:
            self._groups.nearest(searcher, prepared, k, places, answer, threads)
        else:
            searcher.collect(prepared, collector := Collector.empty(len(queries), k), threads)
            deliver(collector, places, *answer)

    def within(self, queries: Any, radii: Floats, quota: Quota) -> Matches:
        searcher = self.planner.choose(queries, 0, radii)
        capacity = 256

        def answer(span: slice) -> Matches:
            nonlocal capacity
            matches = self._within(searcher, queries[span], radii[span], capacity, quota)
            capacity = 256 + 4 * len(matches.indices) // len(matches.counts)
            return matches

        schedule = searcher.schedule(len(queries), RADIUS_K)
        parts = run(answer, schedule.batches(len(queries)), schedule.threads)
        searcher.trim()
        return Matches.chain(parts)

    def _within(self, searcher: Searcher, queries: Any, radii: Floats, capacity: int, quota: Quota) -> Matches:
        """Queries that find more rows than ``capacity`` are searched again, with room for them."""
        parts = []
        for span in spans(len(queries), max(1, COLLECTOR_SLOTS // capacity)):
            collector = Collector.empty(span.stop - span.start, 0, radii[span], capacity)
            searcher.collect(self.space.prepare(queries[span]), collector)
            finish(collector)
            collector = self._groups.within(collector) if self._groups else collector
            crowded = collector.counts > collector.rows.shape[1]
            larger = int(collector.counts.max())
            collector.counts[crowded] = 0
            quota.spend(int(collector.counts.sum()))
            parts.append(Matches.from_counts(collector.counts, *collector.held()))
            if crowded.any():
                parts[-1] = parts[-1].filled(
                    crowded, self._within(searcher, queries[span][crowded], radii[span][crowded], larger, quota)
                )
        return Matches.chain(parts)

    def count(self, queries: Any, radii: Floats) -> Integers:
        searcher = self.planner.choose(queries, 0, radii)
        sizes = None if self.duplicates is None else self.duplicates.sizes
        schedule = searcher.schedule(len(queries), RADIUS_K)
        counter = searcher.counter(sizes)
        parts = run(
            lambda span: counter(self.space.prepare(queries[span]), radii[span]),
            schedule.batches(len(queries)),
            schedule.threads,
        )
        searcher.trim()
        return np.concatenate(parts)

    def _local_order(self, queries: Any) -> Integers:
        """An order in which consecutive queries visit the same leaves, which are then in the cache."""
        factors = self.space.kernel.factors[: self.space.width]
        blocks = spans(len(queries), 32 * BLOCK_CELLS // self.space.width + 1)
        return np.concatenate(
            [span.start + spatial_order(as_kernel_array(queries[span]), factors, 64, self.threads) for span in blocks]
        )
