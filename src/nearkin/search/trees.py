"""The KD-tree and the ball tree: one order of the rows, enclosed in boxes or in balls."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from math import log2
from typing import Any

import numpy as np

from nearkin.kernels import build, walk
from nearkin.kernels.collectors import GROUP, Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.count import Counting, count_within
from nearkin.kernels.jit import pinned
from nearkin.search.inputs import BLOCK_CELLS, as_kernel_array, row_blocks, values_of
from nearkin.search.results import Floats, Integers, offsets_of
from nearkin.search.searchers import Schedule, Searcher
from nearkin.search.space import Space
from nearkin.search.threads import CYCLES_PER_CALL, checkpoint, elapsed, run, spans

_LARGEST_TASK = 1 << 17
#: A known share of visited rows is that for so many neighbours.
PROBED_K = 10


def spatial_order(points: Any, factors: Floats, size: int, threads: int) -> Integers:
    """Row numbers such that each run of ``size``, or of a power of two times it, is a cell of a KD-tree."""
    numbers, keys = np.arange(len(points)), np.empty(len(points))
    task_size = min(_LARGEST_TASK, max(1024, size, len(points) // (3 * threads)))

    def split(cell: tuple[int, int]) -> list[tuple[int, int]]:
        start, stop = cell
        if stop - start <= task_size:
            build.split(points, factors, numbers, keys, start, stop, size)
            return []
        cut = build.split(points, factors, numbers, keys, start, stop, stop - start - 1)
        return [(start, cut), (cut, stop)]

    cells = [(0, len(points))]
    while cells:
        cells = [half for halves in run(split, cells, threads) for half in halves]
    return numbers


def leaf_rows(space: Space) -> int:
    """Wider rows get larger leaves, which keeps the cells within a few bytes a row."""
    return max(GROUP, 1 << (len(space.factors) * space.point_type.itemsize // 8).bit_length())


def build_cycles(space: Space, threads: int) -> float:
    """The cycles that pass while a tree is built. Rows that outgrow the cache are fetched anew at each level."""
    n_rows, width = len(space.rows), len(space.factors)
    levels, is_large = log2(n_rows / leaf_rows(space) + 1), space.rows.nbytes > 1 << 24
    shared = n_rows * (levels * (30 if is_large else 12) + width * (4 + 6 * space.embeds + 8 * is_large) + 30)
    return 2e5 + 500 * width + 0.1 * shared + elapsed(0.9 * shared, threads)


def visited_rows(space: Space, k: int, share: float | None = None, dimensions: float | None = None) -> float:
    """The rows that a query visits: a known share, or else those of the leaves that a ball of k rows touches."""
    n_rows, leaf = len(space.rows), leaf_rows(space)

    def touched(k: int, dimensions: float) -> float:
        return 2.0 ** min(64, dimensions * log2(k ** (1 / dimensions) + leaf ** (1 / dimensions)))

    if share is not None:
        return min(n_rows, max(2 * k, share * n_rows * touched(max(k, PROBED_K), 3) / touched(PROBED_K, 3)))
    return min(n_rows, max(2 * k + leaf, 1.2 / (1 / (1.5 * touched(k, dimensions or len(space.factors))) + 1 / n_rows)))


def walk_cycles(space: Space, k: int, visited: float) -> float:
    """The cycles for a query that visits so many rows."""
    holds_rows = type(space.tree_norm[0]) is type(space.kernel)
    measured = 0 if holds_rows else min(visited, (3 * k + 16) * space.looseness)
    per_row = len(space.factors) * (0.6 if space.rows.nbytes > 1 << 24 else 0.33) + 100 / leaf_rows(space)
    return 100 + 28 * k + visited * per_row + measured * (space.exact_cycles + 8)


class Tree(Searcher):
    """``share`` is that of the rows which a query is expected to visit, if it is known."""

    def __init__(self, space: Space, threads: int, *, balls: bool = False, share: float | None = None) -> None:
        super().__init__(space, threads)
        norm, unit = space.tree_norm
        points, width, leaf = self._all_points(), len(space.factors), leaf_rows(space)
        numbers = spatial_order(points, space.factors, leaf, threads)
        panels = np.empty((-(-len(points) // GROUP) * (GROUP // LANES), width, LANES), space.point_type)
        blocks = spans(len(panels), (BLOCK_CELLS // (width * GROUP) + 1) * (GROUP // LANES))
        run(
            lambda span: build.fill(points, numbers[span.start * LANES : span.stop * LANES], panels[span]),
            blocks,
            threads,
        )

        n_cells = [-(-len(points) // leaf)]
        while n_cells[-1] > LANES:
            n_cells.append(-(-n_cells[-1] // LANES))
        first_nodes = [0, *accumulate(-(-count // LANES) for count in n_cells)]
        levels = [slice(start, stop) for start, stop in pairwise(first_nodes)]
        cells = self._boxes(panels, levels, leaf // LANES)
        if balls:
            cells = self._balls(norm, panels, levels, leaf // LANES, cells)
        self._tree = walk.Tree(
            space.kernel,
            space.kernel_rows,
            norm,
            unit,
            cells,
            np.array(first_nodes),
            np.array(n_cells),
            panels,
            numbers,
            leaf,
        )
        self._walk = pinned(walk.walk, space.kind, type(norm), panels.dtype, balls)
        self.nbytes = sum(array.nbytes for array in (*cells, panels, numbers))
        self._visits_per_call = int(CYCLES_PER_CALL / (leaf * (0.4 * width + 2) + 100) / max(1, space.column_cycles))
        self._share = share

    def _all_points(self) -> Any:
        if not self.space.embeds:
            return self.space.kernel_rows
        points = np.empty((len(self.space.rows), len(self.space.factors)), self.space.point_type)
        run(lambda span: np.copyto(points[span], values_of(self.space.points(span))), row_blocks(points), self.threads)
        return as_kernel_array(points)

    def _boxes(self, panels: Any, levels: list[slice], leaf_panels: int) -> Any:
        lows, highs = np.empty((2, levels[-1].stop, *panels.shape[1:]), panels.dtype)
        per_node = leaf_panels * LANES

        def enclose_leaves(span: slice) -> None:
            rows = panels[span.start * per_node : span.stop * per_node]
            build.enclose(rows, rows, leaf_panels, lows[span], highs[span])

        run(enclose_leaves, spans(levels[0].stop, 4 * BLOCK_CELLS // (per_node * panels[0].size) + 1), self.threads)
        for below, level in pairwise(levels):
            build.enclose(lows[below], highs[below], 1, lows[level], highs[level])
        return walk.Boxes(lows, highs)

    def _balls(self, norm: Any, panels: Any, levels: list[slice], leaf_panels: int, boxes: walk.Boxes) -> walk.Balls:
        balls = walk.Balls(boxes.lows / 2 + boxes.highs / 2, np.empty((len(boxes.lows), LANES)))

        def measure(height: int) -> None:
            level = levels[height]
            build.measure_radii(norm, panels, leaf_panels * LANES**height, balls.centres[level], balls.radii[level])

        run(measure, range(len(levels)), self.threads)
        return balls

    def query_cycles(self, k: int) -> float:
        return walk_cycles(self.space, k, visited_rows(self.space, k, self._share))

    def _schedule(self, count: int, k: int) -> Schedule:
        return self._batched(count, k, max(16, min(4096, 65536 // self.space.width, 100_000 // (k + 1))))

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> int:
        """Fill the collector, and return the number of cells visited."""
        points, reach = self.space.locate(prepared)
        done = visits = 0
        while True:
            done, more = self._walk.call(self._tree, prepared, points, reach, collector, done, self._visits_per_call)
            visits += more
            if done == len(prepared):
                return visits
            checkpoint()

    def counter(self, sizes: Integers | None) -> Callable[[Floats, Floats], Integers]:
        rows_before = np.empty(0, np.int64) if sizes is None else offsets_of(sizes[self._tree.numbers])

        def count(prepared: Floats, radii: Floats) -> Integers:
            points, reach = self.space.locate(prepared)
            counts, inner_lengths = np.empty(len(radii), np.int64), self.space.inner_lengths(reach, radii)
            job, done = Counting(prepared, points, reach, radii, inner_lengths, rows_before, counts), 0
            while (done := count_within(self._tree, job, done, self._visits_per_call)) < len(radii):
                checkpoint()
            return counts

        return count
