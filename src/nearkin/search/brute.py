"""Brute force: the coarsest filter that works, and a way down the ladder for each query that it does not serve."""

from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.kernels.exact import scan_exact
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.reach import Reach
from nearkin.search.filters import Filter, row_cycles
from nearkin.search.inputs import as_kernel_array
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
        self._needed = [0] * len(space.ladder)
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

    def prepare(self, queries: Any, k: int, bounds: Floats) -> None:
        """Choose the first rung: try a few queries on each, until one costs less than the next would."""
        if self._first is not None or len(queries) < 4 * _PILOT:
            self._filter(self._first or 0) if (self._first or 0) < len(self._needed) else None
            return
        some = slice(None, None, len(queries) // _PILOT)
        prepared = self.space.prepare(queries[some][:_PILOT])
        located, n_rows = self.space.locate(prepared), len(self.space.rows)
        first = 0
        while first < len(self.space.ladder):
            collector = Collector.empty(bounds[some][:_PILOT].copy(), k, 0 if k else 1)
            closed, measured = self._filter(first).collect(
                prepared, located, collector, self._allowance(first), gamble=True
            )
            wasted = measured - 1.5 * collector.counts.mean() - 1.5 * k - 16
            cost = self._cycles[first] + wasted * self._miss_cycles / n_rows + closed.mean() * self._cycles[first + 1]
            if cost <= self._cycles[first + 1] * 1.1 or (
                self._cycles[first + 1] > 4 * self._cycles[first] and not closed.all()
            ):
                break
            self._filters.pop(first, None)
            first += 1
        self._first = first

    def trim(self) -> None:
        """Drop the filters of the few hard queries if all together would be larger than the rows."""
        rows = self.space.rows
        with self._lock:
            while len(self._filters) > 1 and self.nbytes > len(rows) * (rows.shape[1] * max(4, rows.itemsize) + 8):
                self._needed[max(self._filters)] = 0
                del self._filters[max(self._filters)]

    def collect(self, prepared: Floats, collector: Collector) -> None:
        self._descend(self._first or 0, prepared, self.space.locate(prepared), collector, gamble=True)

    def _allowance(self, level: int) -> float:
        return self._cycles[level + 1] / self._miss_cycles

    def _filter(self, level: int) -> Filter:
        with self._lock:
            if level not in self._filters:
                self._filters[level] = Filter(self.space, self.space.ladder[level], self.threads)
            return self._filters[level]

    def _is_worth_using(self, level: int, n_queries: int) -> bool:
        if level == len(self._needed):
            return False
        self._needed[level] += n_queries
        return level in self._filters or self._needed[level] * self.direct.query_cycles(0) > self.build_cycles()

    def _descend(self, level: int, prepared: Floats, located: Located, collector: Collector, *, gamble: bool) -> None:
        if not self._is_worth_using(level, len(prepared)):
            return self.direct.collect(prepared, collector)
        given = collector.bounds.copy()
        closed, _ = self._filter(level).collect(prepared, located, collector, self._allowance(level), gamble=gamble)
        lost = ~closed & (collector.counts < collector.k) & gamble
        for again, next_level in ((lost, level), (closed, level + 1)):
            if again.any():
                retry = Collector.empty(given[again], collector.k, collector.capacity)
                reach = Reach(located.reach.terms[again], located.reach.takes_root)
                some = Located(as_kernel_array(located.points[again]), reach)
                self._descend(
                    next_level, as_kernel_array(prepared[again]), some, retry, gamble=gamble and next_level > level
                )
                collector.replace(again, retry)
        return None
