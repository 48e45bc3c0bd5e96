"""Brute force: the coarsest filter that works, and a way down the ladder for each query that it does not serve."""

import sys
from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.kernels.exact import scan_exact
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.search.filters import Filter, row_cycles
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
        self.row_cycles = space.width * space.column_cycles + 5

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
            scan_exact(self.space.kernel, self.space.kernel_rows, start, min(n_rows, start + size), prepared, collector)


class Ladder:
    """The filters of a space, from coarse to fine. Each is built when enough queries have needed it."""

    multiple = TILE_QUERIES

    def __init__(self, space: Space, threads: int) -> None:
        self.space, self.threads, self.direct = space, threads, Direct(space)
        self._cycles = [row_cycles(code, len(space.factors)) for code in space.ladder] + [self.direct.row_cycles]
        self._miss_cycles = self.direct.row_cycles * 1.5 + 80  # a candidate is rarely in the cache
        self._filters: dict[int, Filter] = {}
        self._needed = [0] * len(self._cycles)
        self._first: int | None = None
        self._lock = Lock()

    @property
    def nbytes(self) -> int:
        return sum(rung.panels.nbytes for rung in list(self._filters.values()))

    def build_cycles(self) -> float:
        width = len(self.space.factors)
        return len(self.space.rows) * (width * (5 if self.space.embeds else 2) + 10) + 1e6 + 4000 * width

    def query_cycles(self, k: int) -> float:
        scan = len(self.space.rows) * self._cycles[self._first or 0]
        return min(2 * scan, scan + 60 * np.sqrt(scan)) + (2 * k + 12) * (self._miss_cycles + 30) + 500

    def batch_size(self, k: int) -> int:
        """As many queries as stay in the cache, and more where each is so quick that Python's share would show."""
        size = min(4e6 / self.query_cycles(k) + 240, 250_000 / len(self.space.factors) + 24, 1e6 / (k + 100))
        return max(1, int(size) // TILE_QUERIES) * TILE_QUERIES

    def prepare(self, queries: Any, k: int, radii: Floats | None) -> None:
        """Choose the first rung: try a few queries on each, until one costs less than the next would."""
        if (
            self._first is not None
            or len(queries) * len(self.space.rows) < _PILOT * 200_000
            or len(queries) < 4 * _PILOT
        ):
            self._needed[self._first or 0] = sys.maxsize
            return
        some = sample_rows(len(queries), _PILOT)
        prepared = self.space.prepare(queries[some])
        located, first = self.space.locate(prepared), 0
        while first < len(self.space.ladder):
            collector = Collector.empty(_PILOT, k, None if radii is None else radii[some], 1)
            outcome = self._filter(first).collect(prepared, located, collector, self._allowance(first), gamble=True)
            wasted = outcome.measured.mean() - 1.5 * collector.counts.mean() - 16
            own, finer = self._cycles[first : first + 2]
            if own + wasted * self._miss_cycles / len(self.space.rows) + outcome.given_up.mean() * finer <= 1.1 * finer:
                break
            self._filters.pop(first, None)
            first += 1
        self._first = first

    def collect(self, prepared: Floats, collector: Collector) -> None:
        self._descend(self._first or 0, prepared, self.space.locate(prepared), collector, gamble=True)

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
        if not outcome.unfinished:
            return
        lost = ~outcome.given_up & (collector.counts < collector.k)
        for again, next_level in ((lost, level), (outcome.given_up, level + 1)):
            if count := int(again.sum()):
                radii = None if collector.k else collector.bounds[again]
                retry = Collector.empty(count, collector.k, radii, collector.rows.shape[1])
                self._descend(
                    next_level, prepared[again], located.only(again), retry, gamble=gamble and next_level > level
                )
                collector.replace(again, retry)
