"""One rung of the precision ladder: the rows in one code, and a search through it."""

from functools import lru_cache, partial
from math import gcd, sqrt
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import Grid, encode_rows
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.jit import pinned
from nearkin.kernels.marks import STRIDE
from nearkin.kernels.scan import BLOCK_ROWS, CLOSED
from nearkin.kernels.sieve import Plan, Sieve, sift
from nearkin.search.grids import Fit
from nearkin.search.inputs import BLOCK_CELLS
from nearkin.search.results import Floats
from nearkin.search.scratch import Sizes, aligned, new_cells, work_for
from nearkin.search.shares import in_shares
from nearkin.search.space import Space
from nearkin.search.threads import CYCLES_PER_CALL, checkpoint, run, spans, threads_for

_CANDIDATE_CYCLES = 40  # with the near misses that come with each true neighbour
_STORED_CYCLES = 0.45  # to store a score, and read it back
_MOST_PLANS = 16


class Outcome(NamedTuple):
    short: int  #: no more queries than this lost the gamble
    measured: int  #: rows, for all queries
    given_up: Any  #: a mask of the queries, or None if there are none


def row_cycles(code: type[Code], width: int) -> float:
    """The cycles to score one query against one row."""
    return (width / code.columns_per_word + 3) * code.cycles / code.register_rows()


@lru_cache(64)
def sampling(n_rows: int, k: int, row_cycles: float, exact_cycles: float) -> tuple[float, int, int]:
    """The cheapest sample: its cycles for a query beyond the plain scan, its step, and the rank that sets the bound."""
    best, step = (n_rows * _STORED_CYCLES, 1, k), 4
    while n_rows > 128 * step:
        rank = min(k, int(k / step + 3 * sqrt(k / step) + 2.5))
        cycles = n_rows / step * (row_cycles + _STORED_CYCLES) + rank * step * _CANDIDATE_CYCLES
        if n_rows / step > 2 * rank + 128:
            best = min(best, (cycles + (rank + 4) * (exact_cycles + 10) + 400, step, rank))
        step *= 2
    return best


class Filter:
    def __init__(self, space: Space, code: type[Code], fit: Fit, threads: int) -> None:
        self._space, self._code, self._sift = space, code, pinned(sift, space.kind, code)
        width, height = len(space.factors), code.panel_rows()
        self._row_cycles, self._n_words = row_cycles(code, width), -(-width // code.columns_per_word)
        self.panels = aligned((-(-len(space.rows) // height), 1 + self._n_words, height), f"i{code.word.width // 8}")
        error, self.is_exact = self._encode(fit.grid, threads)
        panel_bytes = self.panels.strides[0]
        block_bytes = 20_000 if panel_bytes < 10_000 else 120_000  # the first cache if it can, and else the second
        block_panels = max(1, min(BLOCK_ROWS // height, block_bytes // panel_bytes))
        self._sieve = Sieve(
            metric=space.kernel,
            rows=space.kernel_rows,
            code=code(space.exponent),
            grid=fit.grid,
            panels=self.panels,
            blocks=_scattered(-(-len(self.panels) // block_panels)),
            block_panels=block_panels,
            unit=fit.unit,
            error=error,
            gain=code.gain(width, space.exponent),
            exact_unit=fit.exact_unit * self.is_exact,
        )
        self._blocks_per_call = CYCLES_PER_CALL / (3 * block_panels * height * self._row_cycles)
        self._plans: dict[tuple[int, bool], tuple[Plan, Sizes]] = {}

    def _encode(self, grid: Grid, threads: int) -> tuple[float, bool]:
        """Fill the panels. Returns the longest rounding error, and whether they hold every row exactly."""
        space, code, height = self._space, self._code, self._code.panel_rows()

        def encode(span: slice) -> tuple[float, bool]:
            points = space.points(slice(span.start * height, span.stop * height))
            cells = new_cells(self._n_words * code.columns_per_word)
            return pinned(encode_rows, points.dtype, code).call(
                code(space.exponent), grid, points, cells, self.panels[span]
            )

        threads = threads_for(1.5 * len(space.rows) * space.width, threads)
        size = min(2 * BLOCK_CELLS // (height * space.width), len(self.panels) // threads) + 1
        errors, are_exact = zip(*run(encode, spans(len(self.panels), size), threads), strict=True)
        return max(errors), all(are_exact)

    def collect(self, prepared: Floats, collector: Collector, allowance: float, gamble: bool, threads: int) -> Outcome:
        """Fill the collector, with the rows shared among ``threads``.

        A query is given up once more than the share ``allowance`` of the rows has been measured in vain. With
        ``gamble``, the first bound is one that nearly always holds k rows. If not, the query ends with fewer.
        """
        plan = self._plans.get((collector.k, gamble)) or self._plan(collector.k, gamble)
        if threads == 1 or not plan[1].capacity:
            return self._search(plan, prepared, allowance, None, collector)
        search = partial(self._search, plan, prepared, allowance)
        outcomes = in_shares(search, len(self._sieve.blocks), collector, threads)
        given_up = [outcome.given_up for outcome in outcomes if outcome.given_up is not None]
        measured = max(outcome.measured for outcome in outcomes)
        return Outcome(len(prepared), measured, np.any(given_up, axis=0) if given_up else None)

    def _search(
        self, sized: tuple[Plan, Sizes], prepared: Floats, allowance: float, share: slice | None, collector: Collector
    ) -> Outcome:
        (plan, sizes), (points, reach), count = sized, self._space.locate(prepared), len(prepared)
        sieve = self._sieve if share is None else self._sieve._replace(blocks=self._sieve.blocks[share])
        work, start, total = work_for(sizes, count), 0, len(sieve.blocks) if sizes.capacity else 0
        while True:
            stop = total and min(total, start + int(self._blocks_per_call / (count + LANES)) + 1)
            closed, short, measured = self._sift.call(
                sieve, plan, prepared, points, reach, collector, work, allowance, start, stop
            )
            if stop == total or closed == count:
                return Outcome(short, measured, work.found.thresholds[:count] == CLOSED if closed else None)
            checkpoint()
            start = stop

    def _sampling(self, k: int) -> tuple[int, int]:
        return sampling(len(self._space.rows), k, self._row_cycles, self._space.exact_cycles)[1:]

    def _plan(self, k: int, gamble: bool) -> tuple[Plan, Sizes]:
        code, n_rows, height = self._code, len(self._space.rows), self._code.panel_rows()
        step, rank = self._sampling(k) if k else (0, 0)
        if step == 1:
            sampled = np.arange(n_rows, dtype=np.int32)
        elif step and gamble:
            starts = np.arange(0, n_rows, step * height, dtype=np.int32)
            sampled = np.add.outer(starts, np.arange(height, dtype=np.int32)).ravel()
            sampled = sampled[: len(sampled) - max(0, int(sampled[-1]) + 1 - n_rows)]
        else:
            step, rank, sampled = 2, k, np.empty(0, np.int32)
        plan = Plan(step, sampled, rank, room=1024 + 6 * k)
        length = (len(sampled) + height + 2 * STRIDE) & -STRIDE | 16  # lines must not share the cache's sets
        # Panels that the cache cannot hold are read once for several tiles.
        tiles = 1 if self.panels.nbytes < step << 18 else max(2, min(8, 100_000 // length))
        sizes = Sizes(
            capacity=0 if step == 1 else min(plan.room + BLOCK_ROWS, n_rows) + 2 * STRIDE,
            sample=(tiles * TILE_QUERIES, length),
            width=len(self._space.factors),
            cells=self._n_words * code.columns_per_word,
            query_words=self._n_words + (-(-self._n_words // code.chunk) if code.chunk else 1),
            word=self.panels.dtype,
        )
        if len(self._plans) > _MOST_PLANS:
            self._plans.clear()
        self._plans[k, gamble] = plan, sizes
        return plan, sizes


def _scattered(count: int) -> Any:
    """0 to count − 1 in an order whose every start is spread evenly, so that sorted rows do not keep coming nearer."""
    step = next(step for step in range(int(count * 0.618) + 1, 2 * count + 2) if gcd(step, count) == 1)
    return np.arange(count) * step % count
