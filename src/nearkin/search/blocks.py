"""An order of the rows in which each block of them lies close together, and the boxes around those blocks."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from nearkin.kernels import boxes
from nearkin.kernels.boxes import FAN, BlockLists, Boxes, Frame
from nearkin.kernels.skip import Visits
from nearkin.search import costs
from nearkin.search.clusters import cluster_cells
from nearkin.search.inputs import BLOCK_CELLS, as_kernel_array, sample_rows, values_of
from nearkin.search.results import Floats, Integers
from nearkin.search.space import Space
from nearkin.search.threads import run, spans
from nearkin.search.trees import spatial_order

#: The rows from which the widest columns are chosen.
_SAMPLE = 128
#: Within these scales, a difference that overflows float64 is beyond the boxes' range anyway.
_LARGEST_SCALE = 1e140

#: Gives the points of some rows, as ``Space.points`` does.
Points = Callable[[Any], Any]


class Blocks:
    """``numbers`` is the order. ``points`` may stand in for those of the space, where they are known already."""

    def __init__(self, space: Space, block_rows: int, threads: int, points: Points | None = None) -> None:
        self.space, self.block_rows, self._threads = space, block_rows, threads
        points, (code, factors, excess), n_rows = points or space.points, space.box_norm, len(space.rows)
        frame, scale = _frame(values_of(points(sample_rows(n_rows, _SAMPLE))), factors)
        coordinates = np.empty((n_rows, len(frame.columns)), np.float32)

        def place(span: slice) -> None:
            some = values_of(points(span))
            boxes.place_all(frame, as_kernel_array(some, np.result_type(some, np.float32)), coordinates[span])

        run(place, spans(n_rows, 1 + BLOCK_CELLS // space.width), threads)
        clusters = cluster_cells(coordinates, block_rows, threads) if n_rows > costs.FEWEST_CLUSTERED_ROWS else None
        factors = np.ones(len(frame.columns))
        self.numbers = spatial_order(as_kernel_array(coordinates), factors, block_rows, threads, clusters)
        self.n_blocks = -(-n_rows // block_rows)
        # A count of mismatches does not grow with the scale.
        self.boxes = Boxes(code, frame, excess * (scale if code.has_float_score else 1), *self._enclose(coordinates))

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.boxes.lows.nbytes + self.boxes.highs.nbytes

    def _enclose(self, coordinates: Any) -> tuple[Any, Any, Integers, Integers]:
        lows, highs = np.empty((2, self.n_blocks, coordinates.shape[1]), np.float32)

        def enclose(span: slice) -> None:
            numbers = self.numbers[span.start * self.block_rows :]
            boxes.enclose_blocks(coordinates, numbers, self.block_rows, lows[span], highs[span])

        run(enclose, spans(self.n_blocks, 1 + 4 * BLOCK_CELLS // (self.block_rows * lows.shape[1])), self._threads)
        lows -= np.abs(lows) * boxes.ROUNDING + boxes.UNDERFLOW
        highs += np.abs(highs) * boxes.ROUNDING + boxes.UNDERFLOW
        levels: list[Any] = []
        n_boxes = []
        while not levels or len(lows) > 1:
            n_boxes.append(len(lows))
            children = np.minimum(np.arange(-(-len(lows) // FAN) * FAN), len(lows) - 1).reshape(-1, FAN)
            levels.append(nodes := (lows[children].swapaxes(1, 2), highs[children].swapaxes(1, 2)))
            lows, highs = nodes[0].min(axis=2), nodes[1].max(axis=2)
        first_nodes = [0, *accumulate(len(level[0]) for level in levels)]
        lows, highs = (np.ascontiguousarray(np.concatenate(side)) for side in zip(*levels, strict=True))
        return lows, highs, np.array(first_nodes), np.array(n_boxes)

    def order(self, queries: Any) -> Integers:
        """The queries by their nearest blocks."""
        homes = np.empty(len(queries), np.int64)

        def find(span: slice) -> None:
            boxes.find_nearest_blocks(self.boxes, self.space.locate(self.space.prepare(queries[span]))[0], homes[span])

        size = min(1 + BLOCK_CELLS // self.space.width, max(costs.FILTER_BATCH, len(queries) // self._threads + 1))
        run(find, spans(len(queries), size), self._threads)
        return np.argsort(homes.astype(np.min_scalar_type(self.n_blocks)), kind="stable")  # narrow types sort by radix

    def share(self, prepared: Floats, bounds: Floats) -> float:
        """The share of the blocks that queries must visit, if these are the distances of their last neighbours."""
        boxes.list_blocks(
            self.boxes, *self.space.locate(prepared), bounds, lists := BlockLists.empty(len(bounds), self.n_blocks)
        )
        return float(lists.lengths[: len(bounds)].mean() / self.n_blocks)

    def visits(self, count: int) -> Visits:
        """Scratch for so many queries. Only the pages that are used take memory."""
        return Visits(
            lists=BlockLists.empty(count, self.n_blocks),
            homes=np.empty(count, np.int64),
            n_visited=np.empty(count, np.int64),
            next_settling=np.empty(count, np.int64),
            visitors=np.empty((self.n_blocks, count), np.int32),
            n_visitors=np.zeros(self.n_blocks, np.int64),
            wanted=np.empty(self.n_blocks + 1, np.int64),
        )


def _frame(sample: Any, factors: Floats) -> tuple[Frame, float]:
    """The widest columns, about their medians, and the scale at which the widest usually spans 1."""
    with np.errstate(all="ignore"):
        centre = np.nan_to_num(np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2].astype(np.float64))
        spreads = np.nan_to_num(np.abs(sample - centre).mean(axis=0) * factors)
        columns = np.argsort(-spreads)[: costs.BOX_COLUMNS]
        columns = np.sort(columns[~(spreads[columns] < costs.NARROWEST_BOX_COLUMN * spreads.max())])
        scale = min(1 / (spreads.max() or 1), _LARGEST_SCALE / (factors.max() or 1), _LARGEST_SCALE)
        scales = factors[columns] * scale
    return Frame(columns, centre[columns], np.where(scales > 1 / _LARGEST_SCALE, scales, 0)), float(scale)
