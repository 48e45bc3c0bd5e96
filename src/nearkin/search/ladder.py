"""The filters of a table from coarse to fine, and a way down them for each query that one does not serve."""

from itertools import dropwhile
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.search import costs
from nearkin.search.blocks import Blocks, Points
from nearkin.search.direct import Direct
from nearkin.search.filters import Filter, Outcome, score_cycles
from nearkin.search.grids import Survey
from nearkin.search.inputs import as_kernel_array, rows_at, sample_rows
from nearkin.search.layouts import Layout
from nearkin.search.results import Floats, Integers
from nearkin.search.searchers import Schedule, Searcher
from nearkin.search.self_join import self_join
from nearkin.search.space import Space
from nearkin.search.threads import Lock, run, spans

_PILOT = 2 * TILE_QUERIES


class Ladder:
    """Holds the filters of one layout. Each is built when enough queries have needed it."""

    def __init__(self, layout: Layout, survey: Survey, direct: Direct) -> None:
        self.layout, self.direct, self.space, self.threads = layout, direct, layout.space, direct.threads
        first_space = layout.axes.space(self.space) if layout.axes else self.space
        codes = dropwhile(
            lambda code: survey.fit(code).is_coarse if layout.axes else code is not layout.code, self.space.ladder
        )
        self.rungs: list[tuple[Space, type[Code]]] = [(first_space, layout.code)] * bool(layout.axes)
        self.rungs += [(self.space, code) for code in codes]
        self._surveys, self._filters, self._lock = {self.space: survey}, dict[int, Filter](), Lock()
        self._waiting = [0] * len(self.rungs)  # the queries that each rung would have served, had it been built
        box_space = layout.box_axes.space(self.space) if layout.box_axes else first_space
        points = self._stored_points(first_space) if layout.axes else None
        block_rows = costs.block_rows(score_cycles(layout.code, layout.width))
        self.blocks = None if layout.share is None else Blocks(box_space, block_rows, self.threads, points)
        self.filter(0, points)
        # They refer to this ladder. A cycle would keep a dropped index in memory until the next garbage collection.
        self._descents = WeakValueDictionary[int, "Descent"]()
        #: The level at which a query that is like the rows starts, once the rows have been tried.
        self.usual_level: int | None = None

    def _stored_points(self, space: Space) -> Points:
        """Projecting is the larger part of a build, so it is done once for both the blocks and the filter."""
        points = np.empty((len(space.rows), len(space.factors)), np.float32)
        blocks = spans(len(points), 1 + 4 * costs.BATCH_CELLS // space.width)
        run(lambda span: np.copyto(points[span], space.points(span)), blocks, self.threads)
        return lambda which: as_kernel_array(rows_at(points, which))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.blocks, *list(self._filters.values())) if part)

    @property
    def n_filters(self) -> int:
        return len(self._filters)

    def searcher(self, level: int) -> Searcher:
        return self.descent(level) if level < len(self.rungs) else self.direct

    def descent(self, level: int) -> "Descent":
        return self._descents.get(level) or self._descents.setdefault(level, Descent(self, level))

    def filter(self, level: int, points: Points | None = None) -> Filter:
        if built := self._filters.get(level):
            return built
        with self._lock:
            if not (built := self._filters.get(level)):
                space, code = self.rungs[level]
                survey = self._surveys.get(space) or self._surveys.setdefault(space, Survey(space))
                built = self._filters[level] = Filter(space, code, survey.fit(code), self.threads, self.blocks, points)
            return built

    def build_cycles(self) -> float:
        """What all threads together spend on a further rung."""
        return costs.filter_build(len(self.space.rows), len(self.space.factors), self.space.embeds, 1)

    def is_worth_building(self, level: int, n_queries: int) -> bool:
        if level == len(self.rungs) or level in self._filters:
            return level < len(self.rungs)
        self._waiting[level] += n_queries
        return self._waiting[level] * self.direct.query_cycles(1) > self.build_cycles()

    def first_useful(self, queries: Any, k: int, radii: Floats | None, n_queries: float, level: int) -> int:
        """Try a few of the queries from a level on, until the next would not repay its build over ``n_queries``."""
        some = sample_rows(len(queries), _PILOT)
        prepared = self.space.prepare(queries[some])
        while level < len(self.rungs):
            collector = Collector.empty(len(some), k, None if radii is None else radii[some], 1)
            gain = self.descent(level).gain_of_next(prepared, collector) * n_queries
            if gain <= (0 if level + 1 in self._filters or level + 1 == len(self.rungs) else self.build_cycles()):
                break
            level += 1
        return level

    def try_rows(self, n_queries: float) -> None:
        """Find the usual level from the rows themselves, so that no run of unusual queries can move it."""
        if self.usual_level is None:
            self.usual_level = self.first_useful(
                self.space.rows, min(costs.USUAL_K, len(self.space.rows)), None, n_queries, 0
            )

    def trim(self, most_bytes: int) -> None:
        """Drop the filters of unusual queries, the finest first, while all together are too large."""
        for level in sorted(set(self._filters) - {self.usual_level or 0}, reverse=True):
            if self.nbytes > most_bytes:
                self._filters.pop(level, None)
                self._waiting[level] = 0


class Descent(Searcher):
    """Searches from one rung of a ladder down. ``step`` overrules the estimate of the best sample."""

    def __init__(self, ladder: Ladder, level: int, step: int | None = None) -> None:
        super().__init__(ladder.space, ladder.threads)
        self.ladder, self.level, self._step = ladder, level, step
        space, code = ladder.rungs[level]
        self.layout = ladder.layout._replace(code=code, axes=None if level else ladder.layout.axes)
        self._score = score_cycles(code, len(space.factors))
        self._measure = costs.measuring(self.space.exact_cycles, self.space.rows.nbytes)
        finer = [score_cycles(code, len(space.factors)) for space, code in ladder.rungs[level + 1 : level + 2]]
        self._finer_score = finer[0] if finer else self.space.exact_cycles
        #: The share of all rows whose measuring costs as much as the next rung.
        self._allowance = self._finer_score / self._measure * (costs.AXES_PATIENCE if self.layout.axes else 1)

    def query_cycles(self, k: int) -> float:
        return self.layout.query_cycles(k)

    def rung(self) -> Filter:
        return self.ladder.filter(self.level)

    def finer(self, n_queries: int) -> Searcher:
        """The searcher for so many queries that this rung has given up."""
        is_worth_it = self.ladder.is_worth_building(self.level + 1, n_queries)
        return self.ladder.descent(self.level + 1) if is_worth_it else self.ladder.direct

    def _sample_step(self, k: int) -> int:
        return k and (self._step or costs.sampling(len(self.space.rows), k, self._score, self.space.exact_cycles)[1])

    def for_call(self, queries: Any, k: int, radii: Floats | None) -> Searcher:
        count, ladder = len(queries), self.ladder
        if count < costs.FEWEST_PILOTED or count * self.query_cycles(k or costs.RADIUS_K) < costs.PILOTED_CALL:
            return self
        if (level := ladder.first_useful(queries, k, radii, count, self.level)) > self.level:
            ladder.try_rows(count)  # it decides which filter is kept
        return ladder.searcher(level)

    def gain_of_next(self, prepared: Floats, collector: Collector) -> float:
        """The cycles that the next rung would save for each of these queries."""
        outcome, count, k = (
            self._scan(prepared, collector, self._sample_step(collector.k), 1),
            len(prepared),
            collector.k,
        )
        passes = costs.SETTLINGS if self.layout.skips(k) else 1
        wanted = count * passes * (costs.measured_rows(k) + LANES / 2) + (0 if k else collector.counts.sum())
        given_up = 0 if outcome.given_up is None else np.count_nonzero(outcome.given_up)
        scanned = outcome.scanned / count
        finer = self._finer_score * (scanned if self.level + 1 < len(self.ladder.rungs) else len(self.space.rows))
        return ((outcome.measured - wanted) * self._measure + given_up * finer) / count - (
            finer - scanned * self._score
        )

    def order(self, queries: Any, k: int) -> Integers | None:
        blocks = self.ladder.blocks
        if not (blocks and self.layout.skips(k)):
            return None
        return blocks.numbers if self.space.are_rows(queries) else blocks.order(queries)

    def _schedule(self, count: int, k: int) -> Schedule:
        """As many queries as stay in the cache, and more where each is so quick that Python's share would show."""
        cycles, tiles, scan = self.query_cycles(k), -(-count // TILE_QUERIES), len(self.space.rows) * self._score
        size = min(
            costs.BATCH / cycles + costs.FILTER_BATCH,
            costs.FILTER_BATCH_CELLS / len(self.space.factors) + TILE_QUERIES,
            costs.FILTER_BATCH_CANDIDATES * costs.ROOM_PER_NEIGHBOR / costs.room(k),
        )
        if (blocks := self.ladder.blocks) and self.layout.skips(k):
            size = min(size, costs.BATCH_VISITS / blocks.n_blocks, costs.LONGEST_KERNEL_CALL / cycles)
        elif self._sample_step(k) == 1:  # one call of the kernel then scans all the rows
            size = min(size, costs.LONGEST_KERNEL_CALL / cycles + TILE_QUERIES)
        else:
            # Threads that share the queries each read all the rows, which a large table cannot deliver fast enough.
            threads = costs.threads_for(scan * (count + 1), self.threads)
            is_streamed = scan > costs.STREAMED_SCAN and tiles <= costs.STREAMED_TILES
            if 2 * tiles <= threads or (is_streamed and (cycles - scan) * threads < scan):
                return Schedule(count, 1, threads)
        return self._batched(count, k, int(size), TILE_QUERIES)

    def join(self, queries: Any, k: int) -> Collector | None:
        if not (self.space.are_rows(queries) and (length := self.layout.run_length(k, self.threads))):
            return None
        return self.join_in_runs(k, length)

    def join_in_runs(self, k: int, length: int) -> Collector:
        collector, given_up = self_join(self.rung(), k, length, self._allowance, self.threads)
        if len(again := np.flatnonzero(given_up)):

            def retry(span: slice) -> None:
                rows = self.space.rows[again[span]]
                self.collect(self.space.prepare(rows), found := Collector.empty(len(rows), k))
                collector.replace(again[span], found)

            run(retry, spans(len(again), costs.FILTER_BATCH), self.threads)
        return collector

    def _scan(self, prepared: Floats, collector: Collector, step: int, threads: int) -> Outcome:
        rung = self.rung()
        if self.layout.skips(collector.k):
            return rung.scan_near(prepared, collector, self._allowance)
        return rung.scan_all(prepared, collector, self._allowance, step, threads)

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1, *, is_sampled: bool = True) -> None:
        step = self._sample_step(collector.k)
        outcome = self._scan(prepared, collector, step if is_sampled or step == 1 else 0, threads)
        if not outcome.short and outcome.given_up is None:
            return
        given_up = np.zeros(len(prepared), bool) if outcome.given_up is None else outcome.given_up
        for again in ((collector.counts < collector.k) & ~given_up, given_up):
            if count := int(np.count_nonzero(again)):
                radii = None if collector.k else collector.bounds[again]
                retry = Collector.empty(count, collector.k, radii, collector.rows.shape[1])
                if again is not given_up:
                    self.collect(prepared[again], retry, threads, is_sampled=False)
                else:
                    self.finer(count).collect(prepared[again], retry, threads)
                collector.replace(again, retry)
