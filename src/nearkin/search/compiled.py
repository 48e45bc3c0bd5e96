"""The engine for dense rows and compiled metrics: cuts the queries into batches and spreads them over threads."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from nearkin.kernels.collectors import SORTED_K, Collector, deliver, finish
from nearkin.search import costs
from nearkin.search.answer_size import Quota
from nearkin.search.duplicates import find_duplicates
from nearkin.search.inputs import rows_at, sample_rows
from nearkin.search.metric import Metric
from nearkin.search.planner import Planner
from nearkin.search.results import Floats, Integers, Matches, Nearest
from nearkin.search.searchers import COLLECTOR_SLOTS, Searcher
from nearkin.search.space import space_of
from nearkin.search.threads import run, run_tracked, spans

Result = TypeVar("Result")

#: A radius search first has room for so many rows a query, and later for that and this many times the mean so far.
_FIRST_CAPACITY, _SPARE_CAPACITY = 256, 4


class CompiledEngine:
    def __init__(self, rows: Any, metric: Metric, algorithm: str, threads: int) -> None:
        self.rows, self.threads, self.space = rows, threads, space_of(metric, rows, threads)
        self.planner = Planner(self.space, metric, algorithm, threads)

    @property
    def nbytes(self) -> int:
        return self.planner.nbytes + self.rows.nbytes

    def nearest(self, queries: Any, k: int) -> Nearest:
        """A query that repeats is searched once. Such a one is often all zeros, and ties with most rows."""
        is_long = len(queries) * len(self.rows) * self.space.exact_cycles > costs.GROUPED_CALL
        if is_long and len(queries) >= costs.FEWEST_PILOTED and (groups := find_duplicates(queries)):
            distances, rows = self._nearest(queries[groups.firsts], k)
            return distances[groups.group_of_row], rows[groups.group_of_row]
        return self._nearest(queries, k)

    def _nearest(self, queries: Any, k: int) -> Nearest:
        count, searcher = len(queries), self.planner.choose(queries, k, None)
        size, threads, row_threads, _ = schedule = searcher.schedule(count, k)
        answer = np.empty((count, k)), np.empty((count, k), np.int64)
        if count == len(self.rows) and (joined := searcher.join(queries, k)):
            places = np.arange(count)
            run(lambda span: deliver(joined.part(span), places[span], *answer), schedule.batches(count), threads)
        elif size >= count:
            self._answer(searcher, queries, answer, None, row_threads)
        elif (order := searcher.order(queries, k)) is not None:
            batches = [order[span] for span in schedule.batches(count)]
            run_tracked(
                lambda places: self._answer(searcher, rows_at(queries, places), answer, places), batches, threads
            )
        else:
            parts = [(queries[span], (answer[0][span], answer[1][span])) for span in schedule.batches(count)]
            run_tracked(lambda part: self._answer(searcher, *part, None), parts, threads)
        self.planner.trim(searcher)
        return answer

    def _answer(
        self, searcher: Searcher, queries: Any, answer: Nearest, places: Integers | None, threads: int = 1
    ) -> None:
        """Fill the lines ``places`` of an answer, or all of them."""
        prepared, k = self.space.prepare(queries), answer[1].shape[1]
        if places is None and k <= SORTED_K:
            searcher.collect(prepared, Collector.within_answer(*answer), threads)
        else:
            searcher.collect(prepared, collector := Collector.empty(len(queries), k), threads)
            deliver(collector, np.arange(len(queries)) if places is None else places, *answer)

    def within(self, queries: Any, radii: Floats, quota: Quota, is_sorted: bool = True) -> Matches:
        searcher, capacity = self.planner.choose(queries, 0, radii), _FIRST_CAPACITY
        if len(queries) >= costs.FEWEST_RADIUS_PILOTED and len(self.rows) > _FIRST_CAPACITY:
            some = sample_rows(len(queries), costs.RADIUS_PILOT)
            usual = int(searcher.counter(None)(self.space.prepare(queries[some]), radii[some]).min())
            capacity = min(len(self.rows), _FIRST_CAPACITY + _SPARE_CAPACITY * usual)
            searcher = (
                self.planner.for_broad_radius(searcher) if usual > costs.BROAD_SHARE * len(self.rows) else searcher
            )

        def answer(some: Any, radii: Floats) -> Matches:
            nonlocal capacity
            matches = self._within(searcher, some, radii, capacity, quota, is_sorted)
            capacity = min(len(self.rows), _FIRST_CAPACITY + _SPARE_CAPACITY * len(matches.indices) // len(radii))
            return matches

        parts, order = self._by_radius(searcher, answer, queries, radii)
        return Matches.chain(parts) if order is None else Matches.scattered(parts, order)

    def _within(
        self, searcher: Searcher, queries: Any, radii: Floats, capacity: int, quota: Quota, is_sorted: bool
    ) -> Matches:
        """Queries that find more rows than ``capacity`` are searched again, with room for them."""
        parts = []
        for span in spans(len(queries), max(1, COLLECTOR_SLOTS // capacity)):
            collector = Collector.empty(span.stop - span.start, 0, radii[span], capacity)
            searcher.collect(self.space.prepare(queries[span]), collector)
            if is_sorted:
                finish(collector)
            crowded, larger = collector.counts > capacity, int(collector.counts.max())
            collector.counts[crowded] = 0
            quota.spend(int(collector.counts.sum()))
            parts.append(Matches.from_counts(collector.counts, *collector.held()))
            if crowded.any():
                again = self._within(searcher, queries[span][crowded], radii[span][crowded], larger, quota, is_sorted)
                parts[-1] = again if crowded.all() else parts[-1].filled(crowded, again)
        return Matches.chain(parts)

    def count(self, queries: Any, radii: Floats, sizes: Integers | None) -> Integers:
        counter = (searcher := self.planner.choose(queries, 0, radii)).counter(sizes)
        parts, order = self._by_radius(
            searcher, lambda some, radii: counter(self.space.prepare(some), radii), queries, radii
        )
        counts = np.empty(len(radii), np.int64)
        counts[slice(None) if order is None else order] = np.concatenate(parts)
        return counts

    def _by_radius(
        self, searcher: Searcher, search: Callable[[Any, Floats], Result], queries: Any, radii: Floats
    ) -> tuple[list[Result], Integers | None]:
        """The results of batches of the queries, and the order in which they were taken if it is not their own."""
        schedule = searcher.schedule(len(queries), costs.RADIUS_K)
        batches: list[Any] = schedule.batches(len(queries))
        if (order := searcher.order(queries, 0) if len(batches) > 1 else None) is not None:
            batches = [order[span] for span in batches]
        parts = run_tracked(lambda which: search(rows_at(queries, which), radii[which]), batches, schedule.threads)
        self.planner.trim(searcher)
        return parts, order
