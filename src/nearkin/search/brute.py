"""Brute force: the coarsest filter that works, and a way down the ladder for each query that it does not serve."""

import sys
from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.kernels.exact import scan_exact
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.jit import Pinned
from nearkin.search.filters import Filter, Outcome, row_cycles
from nearkin.search.inputs import sample_rows
from nearkin.search.results import Floats
from nearkin.search.space import Located, Space
from nearkin.search.threads import CYCLES_PER_CALL, Lock, checkpoint

_PILOT = 4 * TILE_QUERIES


class Direct:
    """Measures every row. It builds nothing, so it is the fastest for few queries or few rows."""

    multiple = 1

    def __init__(self, space: Space) -> None:
        self.space = space
        self.row_cycles, self._scan = space.exact_cycles, Pinned(scan_exact)

    def query_cycles(self, k: int) -> float:
        return len(self.space.rows) * self.row_cycles + 150 * k

    def batch_size(self, k: int) -> int:
        return max(16, min(2048, 16384 // self.space.width))

    def collect(self, prepared: Floats, collector: Collector) -> None:
        n_rows = len(self.space.rows)
        size = int(CYCLES_PER_CALL / (len(prepared) * self.row_cycles)) + 8
        for start in range(0, n_rows, size):
            if start:
                checkpoint()
            self._scan(self.space.kernel, self.space.kernel_rows, start, min(n_rows, start + size), prepared, collector)


class Ladder:
    """The filters of a space, from coarse to fine. Each is built when enough queries have needed it."""

    multiple = TILE_QUERIES

    def __init__(self, space: Space, threads: int) -> None:
        self.space, self.threads, self.direct = space, threads, Direct(space)
        self._cycles = [row_cycles(code, len(space.factors)) for code in space.ladder] + [self.direct.row_cycles]
        self._miss_cycles = self.direct.row_cycles * 1.5 + (100 if space.rows.nbytes > 1 << 22 else 30)
        self._filters: dict[int, Filter] = {}
        self._needed = [0] * len(self._cycles)
        self._first, self._is_tried = 0, False
        self._excess = 0.0  # cycles lost because the first rung is too coarse
        self._forgone, self._patience = 0.0, 100  # cycles lost if it is too fine, and how many builds' worth to bear
        self._lock = Lock()

    @property
    def nbytes(self) -> int:
        return sum(rung.panels.nbytes for rung in list(self._filters.values()))

    def build_cycles(self) -> float:
        width = len(self.space.factors)
        return len(self.space.rows) * (width * (5 if self.space.embeds else 2) + 10) + 6e5 + 2000 * width

    def query_cycles(self, k: int) -> float:
        scan = len(self.space.rows) * self._cycles[self._first]
        return min(2 * scan, scan + 60 * np.sqrt(scan)) + (2 * k + 12) * (self._miss_cycles + 30) + 500

    def batch_size(self, k: int) -> int:
        """As many queries as stay in the cache, and more where each is so quick that Python's share would show."""
        size = min(2e6 / self.query_cycles(k) + 240, 250_000 / len(self.space.factors) + 24, 1e6 / (k + 100))
        return max(1, int(size) // TILE_QUERIES) * TILE_QUERIES

    def prepare(self, queries: Any, k: int, radii: Floats | None) -> None:
        """Build the first rung. Before a long search, try a few queries on it, and move on while it does badly."""
        is_long = len(queries) >= 4 * _PILOT and len(queries) * self.query_cycles(k) > 3e7
        while self._first < len(self.space.ladder) and self._filter(self._first) and is_long and not self._is_tried:
            some, level = sample_rows(len(queries), _PILOT), self._first
            prepared = self.space.prepare(queries[some])
            collector = Collector.empty(_PILOT, k, None if radii is None else radii[some], 1)
            outcome = self._filter(level).collect(
                prepared, self.space.locate(prepared), collector, self._allowance(level), gamble=True
            )
            self._review(level, outcome, collector, len(queries) / _PILOT)
            self._is_tried = self._first == level

    def _review(self, level: int, outcome: Outcome, collector: Collector, weight: float = 1.0) -> None:
        """Leave the first rung once the rows measured in vain have cost more than the next rung and its build."""
        count, n_rows = len(collector.counts), len(self.space.rows)
        in_vain = outcome.measured - count * (1.1 * collector.k + 12)
        in_vain -= 0 if collector.k else collector.counts.sum()
        own, finer = (n_rows * cycles for cycles in self._cycles[level : level + 2])
        given_up = outcome.given_up(count).sum() if outcome.unfinished else 0
        excess = in_vain * self._miss_cycles + given_up * finer - count * (finer - own)
        self._excess = max(0.0, self._excess + weight * excess)
        if self._excess > self.build_cycles() and level == self._first:
            self._first, self._excess, self._needed[level + 1] = level + 1, 0.0, sys.maxsize
            self._filters.pop(level, None)

    def collect(self, prepared: Floats, collector: Collector) -> None:
        if self._first:  # the queries that a coarser rung failed may have been unusual, so it gets new chances
            self._forgone += len(prepared) * len(self.space.rows) * (self._cycles[self._first] - self._cycles[0])
            if self._forgone > self._patience * self.build_cycles():
                self._first, self._forgone, self._patience = 0, 0.0, 4 * self._patience
        self._descend(self._first, prepared, self.space.locate(prepared), collector, gamble=True)

    def _allowance(self, level: int) -> float:
        return self._cycles[level + 1] / self._miss_cycles

    def _filter(self, level: int) -> Filter:
        with self._lock:
            if level not in self._filters:
                self._filters[level] = Filter(self.space, self.space.ladder[level], self.threads)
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
        repays = self._needed[level] * self.direct.query_cycles(0) > self.build_cycles()
        return self._filter(level) if repays and level < len(self.space.ladder) else None

    def _descend(self, level: int, prepared: Floats, located: Located, collector: Collector, *, gamble: bool) -> None:
        rung = self._filters.get(level) or self._if_worth_building(level, len(prepared))
        if rung is None:
            self.direct.collect(prepared, collector)
            return
        outcome = rung.collect(prepared, located, collector, self._allowance(level), gamble=gamble)
        if level == self._first and gamble:
            self._review(level, outcome, collector)
        if not outcome.unfinished:
            return
        given_up = outcome.given_up(len(prepared))
        for again, next_level in ((~given_up & (collector.counts < collector.k), level), (given_up, level + 1)):
            if count := int(again.sum()):
                radii = None if collector.k else collector.bounds[again]
                retry = Collector.empty(count, collector.k, radii, collector.rows.shape[1])
                self._descend(
                    next_level, prepared[again], located.only(again), retry, gamble=gamble and next_level > level
                )
                collector.replace(again, retry)
