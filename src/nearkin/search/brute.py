"""Brute force: the coarsest filter that works, and a way down the ladder for each query that it does not serve."""

import sys
from functools import partial
from itertools import dropwhile
from typing import Any

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.exact import scan_exact
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.jit import pinned
from nearkin.search.axes import principal_space
from nearkin.search.filters import Filter, Outcome, row_cycles, sampling
from nearkin.search.grids import Survey
from nearkin.search.inputs import sample_rows
from nearkin.search.results import Floats
from nearkin.search.searchers import RADIUS_K, Schedule, Searcher, keeping_cycles
from nearkin.search.shares import in_shares
from nearkin.search.space import Space
from nearkin.search.threads import CYCLES_PER_CALL, Lock, checkpoint, elapsed, threads_for

#: What the first rung of the smallest table costs, most of it in Python.
LADDER_BUILD_CYCLES = 7e5
_LONG_SCAN_CYCLES = 2e7
_PILOT = 2 * TILE_QUERIES


class Direct(Searcher):
    """Measures every row. It builds nothing, so it is the fastest for few queries or few rows."""

    def __init__(self, space: Space, threads: int) -> None:
        super().__init__(space, threads)
        self._scan = pinned(scan_exact, space.kind)
        self._pairs_per_call = CYCLES_PER_CALL / space.exact_cycles

    def query_cycles(self, k: int) -> float:
        return len(self.space.rows) * self.space.exact_cycles * 0.9 + keeping_cycles(k, len(self.space.rows))

    def _schedule(self, count: int, k: int) -> Schedule:
        threads = threads_for(count * self.query_cycles(k), self.threads)
        if 2 * count <= threads and 100 * k < len(self.space.rows):
            return Schedule(count, 1, threads)
        return self._batched(count, k, max(16, min(2048, 65536 // self.space.width)))

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> None:
        if threads == 1:
            self._search(prepared, slice(0, len(self.space.rows)), collector)
        else:
            in_shares(partial(self._search, prepared), len(self.space.rows), collector, threads)

    def _search(self, prepared: Floats, rows: slice, collector: Collector) -> None:
        start, size = rows.start, int(self._pairs_per_call / len(prepared)) + 8
        while True:
            stop = min(rows.stop, start + size)
            self._scan.call(self.space.kernel, self.space.kernel_rows, start, stop, prepared, collector)
            if stop == rows.stop:
                return
            checkpoint()
            start = stop


class Ladder(Searcher):
    """The filters of a space, from coarse to fine. Each is built when enough queries have needed it."""

    def __init__(self, direct: Direct) -> None:
        super().__init__(space := direct.space, direct.threads)
        self.direct = direct
        self._miss_cycles = space.exact_cycles + (100 if space.rows.nbytes > 1 << 22 else 20)
        self._surveys: dict[Space, Survey] = {}
        self._filters: dict[int, Filter] = {}
        self._set_rungs([(space, code) for code in space.ladder])
        self._is_tried = False
        self._excess = 0.0  # cycles lost because the first rung is too coarse
        self._forgone, self._patience = 0.0, 100  # cycles lost if it is too fine, and how many builds' worth to bear
        self._lock = Lock()

    def _set_rungs(self, rungs: list[tuple[Space, type[Code]]]) -> None:
        self._rungs, self._first, self._needed = rungs, 0, [0] * (len(rungs) + 1)
        self._cycles = [row_cycles(code, len(space.factors)) for space, code in rungs] + [self.space.exact_cycles]

    def _choose_rungs(self, k: int, n_queries: float) -> None:
        """Leave out the rungs that a survey shows to be too coarse, and start on principal axes if that pays."""
        survey = self._survey(self.space)
        self._set_rungs(list(dropwhile(lambda rung: survey.fit(rung[1]).is_coarse, self._rungs)))
        if n_queries * len(self.space.rows) * self._cycles[0] > _LONG_SCAN_CYCLES:
            principal = principal_space(self.space, k, self._cycles[0], n_queries, self.threads)
            if principal:
                self._set_rungs([(principal, principal.ladder[0]), *self._rungs])

    def _survey(self, space: Space) -> Survey:
        return self._surveys.get(space) or self._surveys.setdefault(space, Survey(space))

    @property
    def nbytes(self) -> int:
        return sum(rung.panels.nbytes for rung in list(self._filters.values()))

    def build_cycles(self) -> float:
        """The cycles that pass while all threads build a rung."""
        n_rows, width = len(self.space.rows), len(self.space.factors)
        shared = n_rows * (width * (3.0 if self.space.embeds else 2.0) + 10)
        fixed = LADDER_BUILD_CYCLES / 2 if self._surveys else LADDER_BUILD_CYCLES + 300 * width
        return fixed + elapsed(shared, self.threads)

    def query_cycles(self, k: int) -> float:
        n_rows, width, per_row = len(self.space.rows), len(self.space.factors), self._cycles[self._first]
        if self._first == len(self._rungs):
            return self.direct.query_cycles(k)
        first = self._filters.get(self._first)
        measured = 0 if (first.is_exact if first else self.space.seems_whole) else min(n_rows, 1.3 * k + 6)
        scan = n_rows * per_row + sampling(n_rows, k, per_row, self.space.exact_cycles)[0]
        return scan + measured * self._miss_cycles + keeping_cycles(k, k) + 2.5 * width + 350

    def call_cycles(self, count: int, k: int) -> float:
        unused = (count % 2 + (count < TILE_QUERIES)) * len(self.space.rows) * self._cycles[self._first]
        caution = 1 if self._is_tried else 1.2  # the first rung often proves too coarse
        return 1.2e4 + elapsed(caution * count * self.query_cycles(k) + unused, self.threads)

    def _schedule(self, count: int, k: int) -> Schedule:
        """As many queries as stay in the cache, and more where each is so quick that Python's share would show."""
        cycles, tiles = self.query_cycles(k), -(-count // TILE_QUERIES)
        n_rows, per_row = len(self.space.rows), self._cycles[self._first]
        is_sampled = sampling(n_rows, k, per_row, self.space.exact_cycles)[1] > 1
        scan = n_rows * per_row
        threads = threads_for(scan * (count + 2) * 0.7, self.threads)
        # Threads that share the queries each read all the rows, which a large table cannot deliver fast enough.
        is_streamed = scan > 1e5 and tiles <= 16 and (cycles - scan) * threads < 0.8 * scan
        if is_sampled and (2 * tiles <= threads or is_streamed):
            return Schedule(count, 1, threads)
        size = min(4e6 / cycles + 240, 250_000 / len(self.space.factors) + 24, 1e6 / (k + 100))
        if not is_sampled:  # one call of the kernel then scans all the rows
            size = min(size, CYCLES_PER_CALL / cycles + TILE_QUERIES)
        return self._batched(count, k, int(size), TILE_QUERIES)

    def prepare(self, queries: Any, k: int, radii: Floats | None, repeats: float = 1) -> None:
        """Build the first rung. Before a long search, try a few queries on it, and move on while it does badly."""
        if not self._surveys:
            self._choose_rungs(k or RADIUS_K, len(queries) * repeats)
        is_long = len(queries) >= 8 * _PILOT and len(queries) * self.query_cycles(k or RADIUS_K) > 6e6
        while self._first < len(self._rungs) and self._filter(self._first) and is_long and not self._is_tried:
            some, level = sample_rows(len(queries), _PILOT), self._first
            prepared = self.space.prepare(queries[some])
            collector = Collector.empty(_PILOT, k, None if radii is None else radii[some], 1)
            outcome = self._filter(level).collect(prepared, collector, self._allowance(level), True, 1)
            self._review(level, outcome, collector, len(queries) / _PILOT)
            self._is_tried = self._first == level

    def _review(self, level: int, outcome: Outcome, collector: Collector, weight: float = 1.0) -> None:
        """Leave the first rung once the rows measured in vain have cost more than the next rung and its build."""
        count, n_rows = len(collector.counts), len(self.space.rows)
        wanted = count * ((collector.k * 1.1 + 10) // LANES * LANES) + (0 if collector.k else collector.counts.sum())
        own, finer = n_rows * self._cycles[level], n_rows * self._cycles[level + 1]
        given_up = 0 if outcome.given_up is None else np.count_nonzero(outcome.given_up)
        excess = (outcome.measured - wanted) * self._miss_cycles + given_up * finer - count * (finer - own)
        self._excess = max(0.0, self._excess + weight * excess)
        if self._excess and level == self._first and self._excess > self.build_cycles() * self.threads:
            self._needed[level + 1] = sys.maxsize
            self._start_at(level + 1)
            self._filters.pop(level, None)

    def _start_at(self, level: int) -> None:
        self._first, self._excess, self._forgone = level, 0.0, 0.0
        self._schedules.clear()

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> None:
        if self._first:  # the queries that a coarser rung failed may have been unusual, so it gets new chances
            self._forgone += len(prepared) * len(self.space.rows) * (self._cycles[self._first] - self._cycles[0])
            if self._forgone > self._patience * self.build_cycles() * self.threads:
                self._patience *= 4
                self._start_at(0)
        self._descend(self._first, prepared, collector, True, threads)

    def _allowance(self, level: int) -> float:
        """The share of the rows whose measuring costs as much as the next rung, or its build after principal axes."""
        return self._cycles[level + 1] / self._miss_cycles * (1 if self._rungs[level][0] is self.space else 5)

    def _filter(self, level: int) -> Filter:
        with self._lock:
            if level not in self._filters:
                space, code = self._rungs[level]
                self._filters[level] = Filter(space, code, self._survey(space).fit(code), self.threads)
            return self._filters[level]

    def trim(self) -> None:
        """Drop the filters of the few hard queries if all together are larger than the rows."""
        rows = self.space.rows
        while len(self._filters) > 1 and self.nbytes > len(rows) * (rows.shape[1] * max(4, rows.itemsize) + 8):
            finest = max(list(self._filters))
            self._needed[finest] = 0
            self._filters.pop(finest, None)

    def _if_worth_building(self, level: int, n_queries: int) -> Filter | None:
        self._needed[level] += n_queries
        repays = self._needed[level] * self.direct.query_cycles(1) > self.build_cycles() * self.threads
        return self._filter(level) if repays and level < len(self._rungs) else None

    def _descend(self, level: int, prepared: Floats, collector: Collector, gamble: bool, threads: int) -> None:
        rung = self._filters.get(level) or self._if_worth_building(level, len(prepared))
        if rung is None:
            self.direct.collect(prepared, collector, threads)
            return
        outcome = rung.collect(prepared, collector, self._allowance(level), gamble, threads)
        is_spotless = outcome.measured <= len(prepared) * (collector.k + LANES) and outcome.given_up is None
        if level == self._first and gamble and (self._excess or not is_spotless):
            self._review(level, outcome, collector)
        if not outcome.short and outcome.given_up is None:
            return
        lost, given_up = collector.counts < collector.k, outcome.given_up
        retries = [(lost, level)] if given_up is None else [(lost & ~given_up, level), (given_up, level + 1)]
        for again, next_level in retries:
            if count := int(np.count_nonzero(again)):
                radii = None if collector.k else collector.bounds[again]
                retry = Collector.empty(count, collector.k, radii, collector.rows.shape[1])
                self._descend(next_level, prepared[again], retry, gamble and next_level > level, threads)
                collector.replace(again, retry)
