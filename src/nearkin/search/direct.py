"""The searcher that measures every row. It builds nothing, so it is the fastest for few queries or few rows."""

from functools import partial

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.exact import scan_exact
from nearkin.kernels.jit import pinned
from nearkin.search import costs
from nearkin.search.results import Floats, Integers
from nearkin.search.searchers import Schedule, Searcher, keeping_cycles
from nearkin.search.shares import in_shares
from nearkin.search.space import Space
from nearkin.search.threads import checkpoint

_ALL = np.empty(0, np.int64)


class Direct(Searcher):
    """``chosen`` may be the ascending numbers of the only rows to measure."""

    def __init__(self, space: Space, threads: int, chosen: Integers = _ALL) -> None:
        super().__init__(space, threads)
        self._chosen, self._n_rows = chosen, len(chosen) or len(space.rows)
        self._scan = pinned(scan_exact)
        self._pairs_per_call = costs.LONGEST_KERNEL_CALL / space.exact_cycles

    def query_cycles(self, k: int) -> float:
        n_rows = self._n_rows
        return n_rows * self.space.exact_cycles * costs.IN_ORDER + keeping_cycles(k, n_rows)

    def _schedule(self, count: int, k: int) -> Schedule:
        threads = costs.threads_for(count * self.query_cycles(k), self.threads)
        if 2 * count <= threads and costs.ROWS_PER_SHARED_NEIGHBOR * k < self._n_rows:
            return Schedule(count, 1, threads)
        return super()._schedule(count, k)

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> None:
        if threads == 1:
            self._search(prepared, slice(0, self._n_rows), collector)
        else:
            in_shares(partial(self._search, prepared), self._n_rows, collector, threads)

    def _search(self, prepared: Floats, rows: slice, collector: Collector) -> None:
        start, size = rows.start, int(self._pairs_per_call / len(prepared)) + LANES
        while True:
            stop = min(rows.stop, start + size)
            self._scan.call(self.space.measured_rows, self._chosen, start, stop, prepared, collector)
            if stop == rows.stop:
                return
            checkpoint()
            start = stop
