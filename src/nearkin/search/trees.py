"""The KD-tree and the ball tree: one order of the rows, enclosed in boxes or in balls."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from nearkin.kernels import build, walk
from nearkin.kernels.collectors import GROUP, Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.count import Counting, count_within
from nearkin.kernels.jit import pinned
from nearkin.search import costs
from nearkin.search.inputs import BLOCK_CELLS, as_kernel_array, row_blocks, values_of
from nearkin.search.results import Floats, Integers, offsets_of
from nearkin.search.searchers import Searcher
from nearkin.search.space import Space
from nearkin.search.threads import checkpoint, run, spans

#: The rows that one call orders, at most and at least.
_LARGEST_TASK, _SMALLEST_TASK = 1 << 17, 1024
#: Queries are ordered into cells of so many.
_QUERY_CELL = 64


def spatial_order(points: Any, factors: Floats, size: int, threads: int, start: Any = None) -> Integers:
    """Row numbers such that each run of ``size``, or of a power of two times it, is a cell of a KD-tree.

    ``start`` may be an order with runs of it as (start, stop). Each of those then gets a tree of its own.
    """
    (numbers, cells), keys = start or (np.arange(len(points)), [(0, len(points))]), np.empty(len(points))
    task_size = min(_LARGEST_TASK, max(_SMALLEST_TASK, size, len(points) // (3 * threads)))

    def split(cell: tuple[int, int]) -> list[tuple[int, int]]:
        start, stop = cell
        if stop - start <= task_size:
            build.split(points, factors, numbers, keys, start, stop, size)
            return []
        cut = build.split(points, factors, numbers, keys, start, stop, stop - start - 1)
        return [(start, cut), (cut, stop)]

    while cells:
        cells = [half for halves in run(split, cells, threads) for half in halves]
    return numbers


def leaf_rows(space: Space) -> int:
    """Wider rows get larger leaves, which keeps the cells within a few bytes a row."""
    return max(GROUP, 1 << (len(space.factors) * space.point_type.itemsize // 8).bit_length())


def build_cycles(space: Space, threads: int) -> float:
    return costs.tree_build(
        len(space.rows), len(space.factors), leaf_rows(space), space.rows.nbytes, space.embeds, threads
    )


def query_cycles(space: Space, k: int, probed_share: float = 1.0) -> float:
    width, leaf = len(space.factors), leaf_rows(space)
    visited = costs.tree_visits(len(space.rows), width, leaf, k, probed_share)
    measured = 0 if space.tree_holds_rows else min(visited, costs.tree_measured_rows(k) * space.looseness)
    leaves = visited / leaf * costs.leaf_visit(width, leaf, space.rows.nbytes)
    return costs.WALK + costs.WALK_NEIGHBOR * k + leaves + measured * costs.measuring(space.exact_cycles, 0)


class Tree(Searcher):
    def __init__(self, space: Space, threads: int, *, balls: bool = False) -> None:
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
            space.measured_rows,
            norm,
            space.tree_holds_rows,
            unit,
            cells,
            np.array(first_nodes),
            np.array(n_cells),
            panels,
            numbers,
            leaf,
        )
        self._walk = pinned(walk.walk, type(norm), panels.dtype, balls)
        self.nbytes = sum(array.nbytes for array in (*cells, panels, numbers))
        self._visits_per_call = int(costs.LONGEST_KERNEL_CALL / (costs.WALK_LEAF + leaf * space.exact_cycles))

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
        return query_cycles(self.space, k)

    def order(self, queries: Any, k: int) -> Integers | None:
        if not k or len(queries) <= costs.FEWEST_ORDERED_QUERIES or self.nbytes <= costs.CACHED_TREE:
            return None
        if self.space.are_rows(queries):
            return self._tree.numbers
        factors = self.space.kernel.factors[: self.space.width]
        blocks = spans(len(queries), 32 * BLOCK_CELLS // self.space.width + 1)
        orders = [spatial_order(as_kernel_array(queries[span]), factors, _QUERY_CELL, self.threads) for span in blocks]
        return np.concatenate([span.start + order for span, order in zip(blocks, orders, strict=True)])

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
            job, done = (
                Counting(
                    self.space.kernel,
                    self.space.kernel_rows,
                    prepared,
                    points,
                    reach,
                    radii,
                    inner_lengths,
                    rows_before,
                    counts,
                ),
                0,
            )
            while (done := count_within(self._tree, job, done, self._visits_per_call)) < len(radii):
                checkpoint()
            return counts

        return count
