"""One rung of the precision ladder: the rows in one code, and a search through it."""

from copy import copy
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.boxes import find_nearest_blocks, list_blocks
from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import Grid, encode_rows
from nearkin.kernels.instructions import REGISTER_BITS, TILE_QUERIES
from nearkin.kernels.jit import pinned
from nearkin.kernels.marks import STRIDE
from nearkin.kernels.scan import CLOSED, LONGEST_SCAN
from nearkin.kernels.sieve import Batch, Sampling, Scorer, Sieve, sift
from nearkin.kernels.skip import Tour, search_homes, visit_blocks
from nearkin.search import costs
from nearkin.search.blocks import Blocks, Points
from nearkin.search.grids import Fit
from nearkin.search.inputs import BLOCK_CELLS
from nearkin.search.results import Floats
from nearkin.search.scratch import Sizes, aligned, new_cells, work_for
from nearkin.search.shares import in_shares
from nearkin.search.space import Space
from nearkin.search.threads import checkpoint, run, spans

_MOST_SAMPLINGS = 16
_GOLDEN_SECTION = 0.618


class Outcome(NamedTuple):
    short: int  #: no more queries than this have fewer than k rows, because their sampled bound was too tight
    measured: int  #: rows, for all queries
    scanned: int  #: likewise
    given_up: Any  #: a mask of the queries, or None if there are none


def score_cycles(code: type[Code], width: int) -> float:
    return costs.scoring(width / code.columns_per_word, code.instructions, code.register_rows(), REGISTER_BITS)


class Filter:
    """The rows are in the order of ``blocks``, if there are any. ``points`` may stand in for those of the space."""

    def __init__(
        self, space: Space, code: type[Code], fit: Fit, threads: int, blocks: Blocks | None, points: Points | None
    ) -> None:
        self.space, self.code, self._blocks = space, code, blocks
        self._sift = pinned(sift)
        n_rows, width, height = len(space.rows), len(space.factors), code.panel_rows()
        self.score_cycles, self._n_words = score_cycles(code, width), -(-width // code.columns_per_word)
        self.panels = aligned((-(-n_rows // height), 1 + self._n_words, height * code.word.width // 32), np.int32)
        error, self.is_exact = self._encode(fit.grid, points or space.points, threads)
        numbers = np.arange(len(self.panels) * height, dtype=np.int32)
        numbers[n_rows:] = -1
        if blocks:
            numbers[:n_rows] = blocks.numbers
        panel_bytes = self.panels.strides[0]
        run_bytes = costs.FIRST_CACHE if 2 * panel_bytes < costs.FIRST_CACHE else costs.SECOND_CACHE
        run_panels = max(1, min(LONGEST_SCAN // height, run_bytes // panel_bytes))
        self.sieve = Sieve(
            rows=space.measured_rows,
            scorer=Scorer.of(code(float(space.exponent))),
            grid=fit.grid,
            panels=self.panels,
            numbers=numbers,
            runs=_scattered(-(-len(self.panels) // run_panels)),
            run_panels=run_panels,
            unit=fit.unit,
            error=error,
            gain=code.gain(width, space.exponent),
            exact_unit=fit.exact_unit * self.is_exact,
        )
        self.nbytes = self.panels.nbytes + numbers.nbytes
        self._runs_per_call = costs.LONGEST_KERNEL_CALL / (
            run_panels * height * (self.score_cycles + costs.STORED_SCORE)
        )
        self._samplings: dict[tuple[int, int], tuple[Sampling, Sizes]] = {}

    def _encode(self, grid: Grid, points_of: Points, threads: int) -> tuple[float, bool]:
        """Fill the panels. Returns the longest rounding error, and whether they hold every row exactly."""
        space, code, height = self.space, self.code, self.code.panel_rows()

        def encode(span: slice) -> tuple[float, bool]:
            places = slice(span.start * height, span.stop * height)
            points = points_of(self._blocks.numbers[places] if self._blocks else places)
            cells = new_cells(self._n_words * code.columns_per_word)
            return pinned(encode_rows, points.dtype, code).call(
                code(space.exponent), grid, points, cells, self.panels[span]
            )

        threads = costs.threads_for(len(space.rows) * space.width * costs.ENCODING_VALUE, threads)
        size = min(2 * BLOCK_CELLS // (height * space.width), len(self.panels) // threads) + 1
        errors, are_exact = zip(*run(encode, spans(len(self.panels), size), threads), strict=True)
        return max(errors), all(are_exact)

    def among(self, allowed: Any) -> "Filter":
        """A view that passes only the rows of a mask."""
        view, numbers = copy(self), np.empty_like(self.sieve.numbers)
        in_order = allowed.take(self._blocks.numbers) if self._blocks else allowed
        numbers[: len(allowed)], numbers[len(allowed) :] = in_order.astype(np.int8) - 1, -1
        numbers |= self.sieve.numbers
        view.sieve, view._samplings = self.sieve._replace(numbers=numbers), {}
        return view

    def sizes(self, capacity: int, sample: tuple[int, int] = (1, 0)) -> Sizes:
        """What scratch needs for so many candidates a query, and for the stored scores of a sample."""
        code = self.code
        n_headers = -(-self._n_words // code.chunk) if code.chunk else 1
        return Sizes(
            capacity=capacity and capacity + 2 * STRIDE,
            sample=sample,
            width=len(self.space.factors),
            cells=self._n_words * code.columns_per_word,
            encoded_length=(self._n_words + n_headers) * code.word.width // 32,
        )

    def scan_near(self, prepared: Floats, collector: Collector, allowance: float) -> Outcome:
        """As ``scan_all``, but each query skips the blocks that their boxes rule out."""
        blocks, count, k = self._blocks, len(prepared), collector.k
        assert blocks
        home_blocks = k and 1 << (costs.HOME_ROWS_PER_NEIGHBOR * k // blocks.block_rows).bit_length()
        work = work_for(self.sizes(max(costs.room(k) + blocks.block_rows, home_blocks * blocks.block_rows)), count)
        located = self.space.locate(prepared)
        points, reach = located if blocks.space is self.space else blocks.space.locate(prepared)
        boxes, visits, block_panels = blocks.boxes, blocks.visits(count), blocks.block_rows // self.code.panel_rows()
        tour = Tour(Code(*boxes.code), boxes.unit, reach, block_panels, home_blocks, costs.room(k))
        search = self.sieve, tour, Batch(prepared, *located, collector, work), visits, allowance
        if k:
            pinned(find_nearest_blocks, type(boxes.code)).call(boxes, points, visits.homes)
        pinned(search_homes).call(*search)
        pinned(list_blocks, type(boxes.code)).call(boxes, points, reach, collector.bounds, visits.lists)
        closed, short, measured, visited = pinned(visit_blocks).call(*search)
        given_up = work.found.thresholds[:count] == CLOSED if closed else None
        return Outcome(short, measured, visited * blocks.block_rows, given_up)

    def scan_all(
        self, prepared: Floats, collector: Collector, allowance: float, step: int, threads: int = 1
    ) -> Outcome:
        """Fill the collector, with the rows shared among ``threads``.

        A query is given up once more than the share ``allowance`` of the rows has been measured in vain. Its first
        bound comes from one panel in ``step``, or with 0 from none. A sampled bound nearly always holds k rows. If
        not, the query ends with fewer.
        """
        sized = self._samplings.get((collector.k, step)) or self._sampling(collector.k, step)
        if threads == 1 or step == 1:
            return self.scan(self.sieve, sized, prepared, collector, allowance)

        def search(share: slice, collector: Collector) -> Outcome:
            return self.scan(self.sieve._replace(runs=self.sieve.runs[share]), sized, prepared, collector, allowance)

        outcomes = in_shares(search, len(self.sieve.runs), collector, threads)
        given_up = [outcome.given_up for outcome in outcomes if outcome.given_up is not None]
        return max(outcomes, key=lambda outcome: outcome.measured)._replace(
            short=len(prepared), given_up=np.any(given_up, axis=0) if given_up else None
        )

    def scan(
        self, sieve: Sieve, sized: tuple[Sampling, Sizes], prepared: Floats, collector: Collector, allowance: float
    ) -> Outcome:
        """Search this filter's sieve, or a part of it, in kernel calls that are short enough for Ctrl-C."""
        (sampling, sizes), count = sized, len(prepared)
        batch = tuple.__new__(Batch, (prepared, *self.space.locate(prepared), collector, work_for(sizes, count)))
        start, total = 0, len(sieve.runs) if sizes.capacity else 0
        while True:
            stop = total and min(total, start + int(self._runs_per_call / (count + LANES)) + 1)
            closed, short, measured = self._sift.call(sieve, sampling, batch, allowance, start, stop)
            if stop == total or closed == count:
                given_up = batch.work.found.thresholds[:count] == CLOSED if closed else None
                return Outcome(short, measured, count * len(sieve.numbers), given_up)
            checkpoint()
            start = stop

    def _sampling(self, k: int, step: int) -> tuple[Sampling, Sizes]:
        if len(self._samplings) > _MOST_SAMPLINGS:
            self._samplings.clear()
        return self._samplings.setdefault((k, step), self.sampling(self.sieve, k, step))

    def sampling(self, sieve: Sieve, k: int, step: int) -> tuple[Sampling, Sizes]:
        by_panel = sieve.numbers.reshape(len(sieve.panels), -1)
        rows = by_panel[::step].ravel() if step else np.empty(0, np.int32)
        sampling = Sampling(step or 2, rows, costs.sampled_rank(k, step) if step else k, costs.room(k))
        length = (len(rows) + 2 * STRIDE) & -STRIDE | STRIDE // 2  # lines must not share the cache's sets
        is_cached = sieve.panels.nbytes < sampling.step * costs.CACHED_SAMPLE
        tiles = 1 if is_cached else max(2, min(costs.MOST_STORED_TILES, costs.STORED_SCORES // length))
        capacity = 0 if step == 1 else min(sampling.room + LONGEST_SCAN, len(sieve.numbers))
        return sampling, self.sizes(capacity, (tiles * TILE_QUERIES, length))


def _scattered(count: int) -> Any:
    """0 to count − 1 in an order whose every start is spread evenly, so that sorted rows do not keep coming nearer."""
    step = next(step for step in range(int(count * _GOLDEN_SECTION) + 1, 2 * count + 2) if gcd(step, count) == 1)
    return np.arange(count) * step % count
