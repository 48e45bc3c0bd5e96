"""One rung of the precision ladder: the rows in one code, and a search through it."""

import threading
from math import gcd, prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import encode_rows
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.jit import pinned
from nearkin.kernels.marks import STRIDE
from nearkin.kernels.scan import BLOCK_ROWS, CLOSED, Candidates
from nearkin.kernels.settle import Bench
from nearkin.kernels.sieve import Plan, Sieve, Work, sift
from nearkin.search.grids import Fit
from nearkin.search.inputs import BLOCK_CELLS
from nearkin.search.results import Floats
from nearkin.search.shares import in_shares
from nearkin.search.space import Space
from nearkin.search.threads import CYCLES_PER_CALL, checkpoint, run, spans, threads_for

_CANDIDATE_CYCLES = 40  # with the near misses that come with each true neighbour
_STORED_CYCLES = 0.45  # to store a score, and read it back

_MOST_SCRATCH = 1 << 22
_scratch = threading.local()


class Outcome(NamedTuple):
    short: int  #: no more queries than this lost the gamble
    measured: int  #: rows, for all queries
    given_up: Any  #: a mask of the queries, or None if there are none


class _Sizes(NamedTuple):
    """What the scratch of a search depends on, but for the number of queries."""

    capacity: int  #: the candidates of a query
    sample: tuple[int, int]  #: the queries whose scores are stored at a time, and the scores of each
    cells: tuple[int, int]
    width: int
    query_words: int
    word: Any


def row_cycles(code: type[codes.Code], width: int) -> float:
    """The cycles to score one query against one row."""
    return (width / code.columns_per_word + 3) * code.cycles / code.register_rows()


def _aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """An empty array that starts on a cache line."""
    memory = np.empty(prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)


def _work(sizes: _Sizes, count: int) -> Work:
    """Scratch for ``count`` queries. A thread keeps its last, as new scratch costs as much as a small search."""
    last_sizes, last_count, work = getattr(_scratch, "last", (None, 0, None))
    if sizes == last_sizes and count <= last_count:
        return work
    height, longest = count + LANES, max(sizes.capacity, sizes.sample[1])
    lists, sample = _aligned((2, height, sizes.capacity), np.int32), _aligned((2, *sizes.sample), np.int32)
    found = Candidates(lists[0], lists[1], np.empty(height, np.int64), np.empty(height, np.int32))
    masks, places, measured = (np.empty(size, np.int64) for size in (longest // STRIDE + 2, longest, height))
    bench = Bench(_aligned((longest,), np.int32), masks, places, np.empty(longest), measured)
    words = np.empty((height // TILE_QUERIES + 1, sizes.query_words, TILE_QUERIES), sizes.word)
    held = _aligned((TILE_QUERIES * BLOCK_ROWS,), np.int32)
    work = Work(
        found, sample[0], sample[1], held, bench, np.zeros(sizes.cells, np.float32), words, np.empty((3, height))
    )
    _scratch.last = (sizes, count, work) if lists.size + sample.size + words.size <= _MOST_SCRATCH else (None, 0, None)
    return work


class Filter:
    def __init__(self, space: Space, code: type[codes.Code], fit: Fit, threads: int) -> None:
        self.n_rows, width, self._height = len(space.rows), len(space.factors), code.panel_rows()
        self.row_cycles, self._exact_cycles = row_cycles(code, width), space.exact_cycles
        n_words = -(-width // code.columns_per_word)
        self._cells_shape = n_words * code.columns_per_word, LANES
        self._query_length = n_words + (-(-n_words // code.chunk) if code.chunk else 1)
        self.panels = _aligned((-(-self.n_rows // self._height), 1 + n_words, self._height), f"i{code.word.width // 8}")

        def encode(span: slice) -> tuple[float, bool]:
            points = space.points(slice(span.start * self._height, span.stop * self._height))
            return pinned(encode_rows, points.dtype, code).call(
                code(space.exponent), fit.grid, points, np.zeros(self._cells_shape, np.float32), self.panels[span]
            )

        threads = threads_for(2 * self.n_rows * width, threads)
        blocks = spans(
            len(self.panels), min(2 * BLOCK_CELLS // (self._height * width), len(self.panels) // threads) + 1
        )
        errors, are_exact = zip(*run(encode, blocks, threads), strict=True)
        panel_bytes = self.panels[0].nbytes  # a block fits the first cache if it can, and else the second
        block_panels = max(
            1, min(BLOCK_ROWS // self._height, (20_000 if panel_bytes < 10_000 else 120_000) // panel_bytes)
        )
        self._sieve = Sieve(
            space.kernel,
            space.kernel_rows,
            code(space.exponent),
            fit.grid,
            self.panels,
            _scattered(-(-len(self.panels) // block_panels)),
            block_panels,
            fit.unit,
            max(errors),
            code.gain(width, space.exponent),
            fit.exact_unit * all(are_exact),
        )
        self._space, self._sift, self.is_exact = space, pinned(sift, space.kind, code), self._sieve.exact_unit > 0
        self._blocks_per_call = CYCLES_PER_CALL / (3 * block_panels * self._height * self.row_cycles)
        self._plans: dict[tuple[int, bool], tuple[Plan, _Sizes]] = {}

    def collect(self, prepared: Floats, collector: Collector, allowance: float, gamble: bool, threads: int) -> Outcome:
        """Fill the collector, with the rows shared among ``threads``.

        A query is given up once more than the share ``allowance`` of the rows has been measured in vain. With
        ``gamble``, the first bound is one that nearly always holds k rows. If not, the query ends with fewer.
        """
        count, key, (points, reach) = len(prepared), (collector.k, gamble), self._space.locate(prepared)
        plan, sizes = self._plans.get(key) or self._plans.setdefault(key, self._plan(*key))

        def search(sieve: Sieve, collector: Collector) -> Outcome:
            work, done, total = _work(sizes, count), 0, len(sieve.blocks) if sizes.capacity else 0
            most_blocks = int(self._blocks_per_call / (count + LANES)) + 1
            while True:
                stop = min(total, done + most_blocks)
                closed, short, measured = self._sift.call(
                    sieve, plan, prepared, points, reach, collector, work, allowance, done, stop
                )
                if stop == total or closed == count:
                    return Outcome(short, measured, work.found.thresholds[:count] == CLOSED if closed else None)
                checkpoint()
                done = stop

        if threads == 1 or not sizes.capacity:
            return search(self._sieve, collector)
        blocks = self._sieve.blocks
        outcomes = in_shares(
            lambda share, own: search(self._sieve._replace(blocks=blocks[share]), own), len(blocks), collector, threads
        )
        given_up = [outcome.given_up for outcome in outcomes if outcome.given_up is not None]
        measured = max(outcome.measured for outcome in outcomes)
        return Outcome(count, measured, np.any(given_up, axis=0) if given_up else None)

    def _plan(self, k: int, gamble: bool) -> tuple[Plan, _Sizes]:
        step, rank = sampling(self.n_rows, k, self.row_cycles, self._exact_cycles)[1:] if k else (0, 0)
        if step == 1 or (step and gamble):
            rows = (np.arange(0, len(self.panels), step)[:, None] * self._height + np.arange(self._height)).ravel()
            sampled = rows[: len(rows) - max(0, rows[-1] + 1 - self.n_rows)].astype(np.int32)
        else:
            step, rank, sampled = 2, k, np.empty(0, np.int32)
        plan, block_rows = Plan(step, sampled, rank, 1024 + 6 * k), self._sieve.block_panels * self._height
        capacity = 0 if step == 1 else min(plan.room + block_rows, self.n_rows) + 2 * STRIDE
        length = (len(sampled) + self._height + 2 * STRIDE) & -STRIDE | 16  # lines must not share the cache's sets
        # Panels that the cache cannot hold are read once for several tiles.
        tiles = 1 if self.panels.nbytes < step << 18 else max(2, min(8, 100_000 // length))
        sample = (tiles * TILE_QUERIES if len(sampled) else 1 << 10), length
        return plan, _Sizes(
            capacity, sample, self._cells_shape, len(self._space.factors), self._query_length, self.panels.dtype
        )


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


def _scattered(count: int) -> Any:
    """0 to count − 1 in an order whose every start is spread evenly, so that sorted rows do not keep coming nearer."""
    step = next(step for step in range(int(count * 0.618) + 1, 2 * count + 2) if gcd(step, count) == 1)
    return np.arange(count) * step % count
