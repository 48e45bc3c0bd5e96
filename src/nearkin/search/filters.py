"""One rung of the precision ladder: the rows in one code, and a search through it."""

import threading
from math import gcd, log, prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import encode_rows
from nearkin.kernels.jit import Pinned
from nearkin.kernels.scan import CLOSED, Candidates
from nearkin.kernels.sieve import Plan, Sieve, Work, sift
from nearkin.search.grids import choose_grid
from nearkin.search.inputs import BLOCK_CELLS
from nearkin.search.results import Floats
from nearkin.search.space import Located, Space
from nearkin.search.threads import CYCLES_PER_CALL, checkpoint, run, spans

_CANDIDATE_CYCLES = 80  # a mispredicted branch, and the near misses that come with each true neighbour

_MOST_SCRATCH = 1 << 24
_scratch = threading.local()


class Outcome(NamedTuple):
    unfinished: int  #: queries that were given up, or that lost the gamble
    thresholds: Any
    measured: Any  #: rows, for each query

    @property
    def given_up(self) -> Any:
        return self.thresholds[: len(self.measured)] == CLOSED


def row_cycles(code: type[codes.Code], width: int) -> float:
    """The cycles to score one query against one row."""
    return (width / code.columns_per_word + 3) * code.cycles / code.register_rows()


def _aligned(shape: tuple[int, ...], code: type[codes.Code]) -> Any:
    """An empty array of words that starts on a cache line."""
    size = prod(shape) * code.word.width // 8
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(f"i{code.word.width // 8}").reshape(shape)


def _candidate_tables(height: int, width: int) -> tuple[Any, Any]:
    """Two int32 tables that a thread reuses, as fresh pages cost as much as a search of a thousand rows."""
    size = height * width
    if len(getattr(_scratch, "memory", ())) < 2 * size:
        _scratch.memory = np.empty(2 * size, np.int32)
    memory = _scratch.memory
    if memory.nbytes > _MOST_SCRATCH:
        del _scratch.memory
    return memory[:size].reshape(height, width), memory[size : 2 * size].reshape(height, width)


class Filter:
    def __init__(self, space: Space, code: type[codes.Code], threads: int) -> None:
        self.n_rows, width, self._height = len(space.rows), len(space.factors), code.panel_rows()
        self.row_cycles, self._exact_cycles = row_cycles(code, width), space.exact_cycles
        n_words = -(-width // code.columns_per_word)
        self._cells_shape = n_words * code.columns_per_word, LANES
        self._query_length = n_words + (-(-n_words // code.chunk) if code.chunk else 1)
        self.panels = _aligned((-(-self.n_rows // self._height), 1 + n_words, self._height), code)
        grid, unit = choose_grid(space, code)

        def encode(span: slice) -> float:
            points = space.points(slice(span.start * self._height, span.stop * self._height))
            return encode_rows(code(space.exponent), grid, points, np.zeros(self._cells_shape), self.panels[span])

        error = max(run(encode, spans(len(self.panels), 2 * BLOCK_CELLS // (self._height * width) + 1), threads))
        panel_bytes = self.panels[0].nbytes  # a block fits the first cache if it can, and else the second
        block_panels = max(1, min(512 // self._height, (20_000 if panel_bytes < 10_000 else 120_000) // panel_bytes))
        blocks = _scattered(-(-len(self.panels) // block_panels))
        gain = code.gain(width, space.exponent)
        self._sieve = Sieve(
            space.kernel,
            space.kernel_rows,
            code(space.exponent),
            grid,
            self.panels,
            blocks,
            block_panels,
            unit,
            error,
            gain,
        )
        self._sift = Pinned(sift)
        self._plans: dict[int, Plan] = {}

    def collect(
        self, prepared: Floats, located: Located, collector: Collector, allowance: float, *, gamble: bool
    ) -> Outcome:
        """Fill the collector.

        A query is given up once more than the share ``allowance`` of the rows has been measured in vain. With
        ``gamble``, the first bound is one that nearly always holds k rows. If not, the query ends with fewer.
        """
        count, k, sieve = len(prepared), collector.k, self._sieve
        plan = self._plans.get(k) or self._plans.setdefault(k, self._plan(k))
        if not gamble:
            plan = plan._replace(rank=0, n_slots=0)
        padded, capacity = count + LANES, min(plan.room + sieve.block_panels * self._height, self.n_rows) + 2 * LANES
        counts, measured = np.zeros(padded, np.int64), np.zeros(count, np.int64)
        scores, rows = _candidate_tables(padded, capacity)
        found = Candidates(scores, rows, counts, np.empty(padded, np.int32), np.empty(capacity, np.int64))
        words = np.empty((padded, self._query_length), self.panels.dtype)
        work = Work(found, np.zeros(self._cells_shape), words, np.empty((2, padded)), measured)
        done, total = 0, len(sieve.blocks)
        most_blocks = int(CYCLES_PER_CALL * total / (padded * self.n_rows * self.row_cycles * 3)) + 1
        while True:
            stop = min(total, done + most_blocks)
            unfinished = self._sift(sieve, plan, prepared, *located, collector, work, allowance, done, stop)
            if stop == total or unfinished == count:
                return Outcome(unfinished, found.thresholds, measured)
            checkpoint()
            done = stop

    def _plan(self, k: int) -> Plan:
        """Weighs the cost of the sample against the candidates that its bound will let through."""
        whole, room = self.n_rows // self._height, 1024 + 6 * k
        unsampled = min(self.n_rows, room) * 14 + k * log(1 + self.n_rows / room) * 3 * _CANDIDATE_CYCLES
        best = unsampled, Plan(0, 0, 0, room)
        for step in (1 << power for power in range(whole.bit_length() if k else 0)):
            rank = min(k if k <= 2 * LANES else k + k // 16, int(k / step + 3 * sqrt(k / step) + 2.5))
            n_slots = min(-(-(2 * rank + 8) // self._height), -(-whole // step)) * self._height
            cycles = self.n_rows / step * (self.row_cycles + 0.2) + rank * step * _CANDIDATE_CYCLES
            cycles += min(rank + 4, 2 * LANES) * self._exact_cycles
            if n_slots >= 1.2 * rank + LANES:
                best = min(best, (cycles, Plan(step, rank, n_slots, room)))
        return best[1]


def _scattered(count: int) -> Any:
    """0 to count − 1 in an order whose every start is spread evenly, so that sorted rows do not keep coming nearer."""
    step = next(step for step in range(int(count * 0.618) + 1, 2 * count + 2) if gcd(step, count) == 1)
    return np.arange(count) * step % count
