"""The searcher that measures every row. It builds nothing, so it is the fastest for few queries or few rows."""

from functools import partial

from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.exact import scan_exact
from nearkin.kernels.jit import pinned
from nearkin.search import costs
from nearkin.search.results import Floats
from nearkin.search.searchers import Schedule, Searcher, keeping_cycles
from nearkin.search.shares import in_shares
from nearkin.search.space import Space
from nearkin.search.threads import checkpoint


class Direct(Searcher):
    def __init__(self, space: Space, threads: int) -> None:
        super().__init__(space, threads)
        self._scan = pinned(scan_exact, space.kind)
        self._pairs_per_call = costs.LONGEST_KERNEL_CALL / space.exact_cycles

    def query_cycles(self, k: int) -> float:
        n_rows = len(self.space.rows)
        return n_rows * self.space.exact_cycles * costs.IN_ORDER + keeping_cycles(k, n_rows)

    def _schedule(self, count: int, k: int) -> Schedule:
        threads = costs.threads_for(count * self.query_cycles(k), self.threads)
        if 2 * count <= threads and costs.ROWS_PER_SHARED_NEIGHBOR * k < len(self.space.rows):
            return Schedule(count, 1, threads)
        return super()._schedule(count, k)

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> None:
        if threads == 1:
            self._search(prepared, slice(0, len(self.space.rows)), collector)
        else:
            in_shares(partial(self._search, prepared), len(self.space.rows), collector, threads)

    def _search(self, prepared: Floats, rows: slice, collector: Collector) -> None:
        start, size = rows.start, int(self._pairs_per_call / len(prepared)) + LANES
        while True:
            stop = min(rows.stop, start + size)
            self._scan.call(self.space.kernel, self.space.kernel_rows, start, stop, prepared, collector)
            if stop == rows.stop:
                return
            checkpoint()
            start = stop
