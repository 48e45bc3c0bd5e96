"""One rung of the precision ladder: the rows in one code, and a search through it."""

from math import gcd, sqrt
from typing import Any

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import Encoded, code_shape, encode
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.reach import GAIN, SLACK, Reach
from nearkin.kernels.scan import CLOSED, OPEN, Candidates, Pairs, sample, scan
from nearkin.kernels.settle import Progress, Scoring, settle
from nearkin.search.grids import choose_grid
from nearkin.search.inputs import BLOCK_CELLS
from nearkin.search.results import Floats
from nearkin.search.space import Located, Space
from nearkin.search.threads import CYCLES_PER_CALL, checkpoint, run, spans

_CANDIDATE_CYCLES = 80  # a mispredicted branch, and the near misses that come with each true neighbour


def row_cycles(code: type[codes.Code], width: int) -> float:
    """The cycles to score one query against one row."""
    return (width / code.columns_per_word + 3) * code.cycles / code.register_rows()


def _aligned(shape: tuple[int, ...], code: codes.Code) -> Any:
    """An empty array of words that starts on a cache line."""
    size = int(np.prod(shape)) * code.word.width // 8
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(f"i{code.word.width // 8}").reshape(shape)


class Filter:
    def __init__(self, space: Space, code: type[codes.Code], threads: int) -> None:
        self.space, self.code = space, code(space.exponent)
        self.n_rows, self.width = len(space.rows), len(space.factors)
        self.grid, self.unit = choose_grid(space, code)
        height, length = code.panel_rows(), sum(code_shape(self.code, self.width, is_query=False))
        self.panels = _aligned((-(-self.n_rows // height), length, height), self.code)

        def encode_panels(span: slice) -> float:
            points = space.points(slice(span.start * height, span.stop * height))
            return float(encode(self.code, self.grid, points, self.panels[span], is_query=False).errors.max())

        self.error = max(
            run(encode_panels, spans(len(self.panels), 2 * BLOCK_CELLS // (height * self.width) + 1), threads)
        )
        panel_bytes = self.panels[0].nbytes  # a block fits the first cache if it can, and else the second
        self.block_panels = max(1, min(512 // height, (20_000 if panel_bytes < 10_000 else 120_000) // panel_bytes))
        self.blocks = _scattered(-(-len(self.panels) // self.block_panels))
        self.row_cycles = row_cycles(code, self.width)

    def collect(
        self, prepared: Floats, located: Located, collector: Collector, allowance: float, *, gamble: bool
    ) -> tuple[Any, float]:
        """Fill the collector. Returns which queries were given up, and the mean number of rows measured.

        A query is given up once more than the share ``allowance`` of the rows has to be measured. With ``gamble``, the
        first bound is one that nearly always holds k rows. A query for which it does not ends with fewer.
        """
        count, k = len(prepared), collector.k
        pairs, scoring = self._encode_queries(located)
        room = 1024 + 6 * k
        capacity = room + self.block_panels * self.code.panel_rows() + 2 * LANES
        padded = len(pairs.queries)
        found = Candidates(
            *np.empty((2, padded, capacity), np.int32), np.zeros(padded, np.int64), np.full(padded, CLOSED, np.int32)
        )
        found.thresholds[:count] = OPEN
        measured, chosen = np.zeros(count, np.int64), np.empty(capacity, np.int64)

        def measure(collector: Collector, most: float, room: int, backlog: int = 0) -> None:
            progress = Progress(measured, int(most), room, backlog, chosen)
            settle(self.space.kernel, self.space.kernel_rows, prepared, collector, found, scoring, progress)

        step, rank, n_slots = self._plan_sample(k, gamble)
        first = Collector.empty(collector.bounds, rank) if n_slots else collector
        if n_slots:
            sample(pairs, step, n_slots, found)
        measure(first, self.n_rows, capacity)  # sets the thresholds, and the bounds, which both collectors share
        found.counts[:] = 0

        done, total = 0, len(self.blocks)
        most_blocks = int(CYCLES_PER_CALL / (padded * self.row_cycles * self.n_rows / total)) + 1
        backlog = 4 * k + 64 if self.n_rows * self.row_cycles > 100 * self.width else room // 2
        while done < total and found.thresholds.max() > CLOSED:
            checkpoint()
            stop = min(total, done + most_blocks, total // 4 if done < total // 4 > 4 else total)
            done += scan(pairs, self.blocks[done:stop], self.block_panels, found, room)
            most = 8 * k + 64 + allowance * self.n_rows * sqrt(done / total)
            measure(collector, most, *((0, 0) if done == total else (room // 2, min(backlog, room // 2))))
        return found.thresholds[:count] == CLOSED, float(measured.mean())

    def _plan_sample(self, k: int, gamble: bool) -> tuple[int, int, int]:
        """Which panels to sample, the rank in the sample whose distance is the first bound, and the slots for that."""
        height = self.code.panel_rows()
        whole = self.n_rows // height
        plans = []
        for step in (1 << power for power in range(14)):
            expected = k / step
            rank = min(k, int(expected + 3 * sqrt(expected) + 2.5)) if gamble else k
            slots = min(-(-(2 * rank + 8) // height), -(-whole // step)) * height
            if k and slots >= 1.2 * rank:
                plans.append(
                    (self.n_rows / step * (self.row_cycles + 0.2) + rank * step * _CANDIDATE_CYCLES, step, rank, slots)
                )
        return min(plans)[1:] if plans else (0, 0, 0)

    def _encode_queries(self, located: Located) -> tuple[Pairs, Scoring]:
        count, code = len(located.points), self.code
        padded = -(-count // TILE_QUERIES) * TILE_QUERIES
        words = _aligned((-(-padded // LANES), sum(code_shape(code, self.width, is_query=True)), LANES), code)
        encoded = encode(code, self.grid, located.points, words, is_query=True)
        queries = np.ascontiguousarray(words.transpose(0, 2, 1)).reshape(-1, words.shape[1])[:padded]
        return Pairs(code, queries, self.panels, count, self.n_rows), self._scoring(located.reach, encoded)

    def _scoring(self, reach: Reach, queries: Encoded) -> Scoring:
        """Carry each query's reach over to the grid, and widen it by all that rounding can do to a score."""
        code, exponent, count = self.code, self.space.exponent, len(reach.terms)
        squares, errors = queries.squares[:count], queries.errors[:count]
        terms = reach.terms * (self.unit, 1, self.unit)
        gain, offsets = code.gain * (1 + 1e-9), np.zeros(count)
        if isinstance(code, codes.Products):
            terms[:, SLACK] += np.sqrt(errors) + (sqrt(self.error) + 1e-6 * sqrt(self.width))
            offsets -= squares / 2
        elif isinstance(code, codes.ByteSums):
            terms[:, SLACK] += errors + (self.error + 1e-6 * self.width)
        elif isinstance(code, codes.ByteMaxima):
            terms[:, SLACK] += 1 + 1e-6
        elif code.has_float_score:
            # A coordinate is off by at most 2⁻²⁴ of itself, and a row's is at most the query's plus their gap.
            gain *= 1 + (self.width + 8) * 2.0**-23
            terms[:, GAIN] *= 1 + 2.0**-20
            gaps = 2.0**-22 * np.sqrt(squares) + 1e-37
            if exponent < 1:  # no triangle inequality for the length, but there is one for its power
                offsets += gain * self.width * gaps**exponent
            else:
                terms[:, SLACK] += gaps * sqrt(self.width)
            offsets += self.width * 1e-37
        return Scoring(Reach(terms, reach.takes_root), gain, exponent, offsets, code.has_float_score)


def _scattered(count: int) -> Any:
    """0 to count − 1 in an order whose every start is spread evenly, so that sorted rows do not keep coming nearer."""
    step = next(step for step in range(int(count * 0.618) + 1, 2 * count + 2) if gcd(step, count) == 1)
    return np.arange(count) * step % count
