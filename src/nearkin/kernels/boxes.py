"""Boxes around blocks of rows, and around runs of FAN boxes in turn: which blocks can hold a query's neighbours.

Boxes are in float32, on a few of the points' columns. Leaving columns out, clipping, and widening a box all shorten
the way to it, so that way is a lower bound on the length to any row inside.
"""

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.columns import LANES
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.reach import Reach
from nearkin.kernels.simd import (
    FLOAT32,
    INT32,
    INT64,
    Array,
    Integer,
    Real,
    Value,
    Variable,
    constant,
    emitted,
    line,
    loop,
    loop_while,
    maximum,
    minimum,
    scratch,
    set_bits,
    stack,
    trailing_zeros,
    when,
    where,
)

FAN = 16
#: So many queries go through the boxes together, so that each box is loaded once for all of them.
WALKERS = 4
#: Coordinates are clipped to this, so that their squares can be summed in float32.
_FARTHEST = 1e15
#: More than the share of itself by which a coordinate is off, and than what underflow takes from it.
ROUNDING, UNDERFLOW = 2.0**-22, 1e-18
#: Covers the rounding of a float32 sum over the columns of a box.
_GAIN = 1 + 1e-4
#: Above any total, and below the infinity that stands for no box.
_HIGHEST_LIMIT = 1e38


class Frame(NamedTuple):
    """A point's coordinates are (point[columns] − centre) · scales."""

    columns: Any
    centre: Any
    scales: Any


class Boxes(NamedTuple):
    code: Code  #: a float32 code, whose arithmetic is that of the norm
    frame: Frame
    unit: float  #: the most that a length of 1 amounts to in these coordinates
    lows: Any  #: float32 (nodes, columns, FAN): the boxes of each node's children
    highs: Any
    first_nodes: Any  #: for each level from the blocks up, the first of the nodes that hold its boxes
    n_boxes: Any  #: for each level


class BlockLists(NamedTuple):
    """For each query, the blocks that it has to visit. There are WALKERS spare lines, and FAN spare places in each."""

    blocks: Any  #: int32
    totals: Any  #: float32: the totals on the way to those blocks
    lengths: Any
    slacks: Any  #: how far rounding has moved the query

    @classmethod
    def empty(cls, n_queries: int, n_blocks: int) -> "BlockLists":
        """Only the pages that are used take memory."""
        lines = n_queries + WALKERS, n_blocks + FAN
        return cls(np.empty(lines, np.int32), np.empty(lines, np.float32), np.empty(lines[0], int), np.empty(n_queries))


@helper
def place(frame: Frame, point: Any, out: Any, start: int) -> float:
    """Write a point's coordinates from ``out[start]`` on. Returns a bound on their rounding error, in any norm."""
    size = 0.0
    for at in range(len(frame.columns)):
        value = (point[np.uint64(frame.columns[at])] - frame.centre[at]) * frame.scales[at]
        out[np.uint64(start + at)] = value = min(max(value, -_FARTHEST), _FARTHEST) if value == value else 0.0
        size += abs(value)
    return size * ROUNDING + UNDERFLOW


@kernel
def place_all(frame: Frame, points: Any, out: Any) -> None:
    for row in range(len(points)):
        place(frame, line(points, row), line(out, row), 0)


@emitted
def _enclose(coordinates: Array, numbers: Array, start: Value, stop: Value, lows: Array, highs: Array) -> None:
    width = coordinates.shape[1]
    for first, last, lanes in ((0, width & -LANES, LANES), (width & -LANES, width, 1)):
        for column in loop(first, last, lanes):
            low, high = Variable(constant(np.inf, FLOAT32, lanes)), Variable(constant(-np.inf, FLOAT32, lanes))
            for position in loop(start, stop):
                values = coordinates.line(numbers.load(position)).load(column, lanes)
                low.value, high.value = minimum(low.value, values), maximum(high.value, values)
            lows.store(column, low.value)
            highs.store(column, high.value)


@kernel
def enclose_blocks(coordinates: Any, numbers: Any, size: int, lows: Any, highs: Any) -> None:
    """The least and the greatest coordinates in each run of ``size`` of these rows."""
    for block in range(len(lows)):
        stop = min((block + 1) * size, len(numbers))
        _enclose(coordinates, numbers, block * size, stop, line(lows, block), line(highs, block))


@emitted
def highest_total(code: Code, unit: Value, reach: Reach, query: Value, bound: Value, slack: Value) -> Real:
    """The highest total on the way to a box that holds a row within the distance ``bound``."""
    total = code.power(reach.length(query, bound) * unit + slack) * _GAIN
    return minimum(total, np.inf)


def _totals(boxes: Boxes, level: Value, node: Value, coordinates: Array, n_points: int) -> list[Value]:
    """For points that lie end to end, the total on the way to each child of a node; infinity where there is none."""
    width, totals = boxes.lows.shape[1], [Variable(constant(0, INT32, FAN)) for _ in range(n_points)]
    first = (boxes.first_nodes.load(level) + node) * width
    for column in loop(0, width):
        lows, highs = (side.load((first + column) * FAN, FAN) for side in (boxes.lows, boxes.highs))
        for point, total in enumerate(totals):
            own = coordinates.load(point * width + column).repeat(FAN)
            total.value = boxes.code.step(total.value, own.view(INT32), minimum(maximum(own, lows), highs).view(INT32))
    is_child = constant(list(range(FAN)), INT32) < minimum(boxes.n_boxes.load(level) - node * FAN, FAN).to(INT32)
    as_float = Value.view if boxes.code.has_float_score else Value.to
    return [where(is_child, as_float(total.value, FLOAT32), np.inf) for total in totals]


@emitted
def nearest_block(boxes: Boxes, coordinates: Array) -> Integer:
    """The block that is reached by taking the nearest child at each level."""
    node, top = Variable(constant(0, INT64)), boxes.n_boxes.size - 1
    for step in loop(0, boxes.n_boxes.size):
        (totals,) = _totals(boxes, top - step, node.value, coordinates, 1)
        node.value = node.value * FAN + trailing_zeros((totals <= totals.reduce(minimum)).bits())
    return node.value


@emitted
def _walk(boxes: Boxes, coordinates: Array, limits: Array, lists: BlockLists, first_query: Value) -> None:
    """Fill the lists of WALKERS queries with the blocks whose totals are within their limits."""
    nodes, levels, n_waiting = scratch(np.int64), scratch(np.int64), Variable(constant(1, INT64))
    nodes.store(0, constant(0, INT64))
    levels.store(0, boxes.n_boxes.size - 1)
    for _ in loop_while(lambda: n_waiting.value > 0):
        n_waiting.value -= 1
        level, node = levels.load(n_waiting.value), nodes.load(n_waiting.value)
        totals = _totals(boxes, level, node, coordinates, WALKERS)
        masks = [(own <= limits.load(walker)).bits() for walker, own in enumerate(totals)]
        with when(level > 0, rarely=False):
            for child in set_bits(reduce(or_, masks)):
                nodes.store(n_waiting.value, node * FAN + child)
                levels.store(n_waiting.value, level - 1)
                n_waiting.value += 1
        with when(level == 0, rarely=False):
            for walker in range(WALKERS):
                _append(lists, first_query + walker, node * FAN, masks[walker], totals[walker])


def _append(lists: BlockLists, query: Value, first_block: Value, mask: Value, totals: Value) -> None:
    blocks, own_totals, start = lists.blocks.line(query), lists.totals.line(query), lists.lengths.load(query)
    own_totals.store(start, totals)
    length = Variable(start)
    for child in set_bits(mask):
        blocks.store(length.value, (first_block + child).to(INT32))
        own_totals.store(length.value, own_totals.load(start + child))
        length.value += 1
    lists.lengths.store(query, length.value)


@kernel
def list_blocks(boxes: Boxes, points: Any, reach: Reach, bounds: Any, lists: BlockLists) -> None:
    """List for each query the blocks that can hold a row within its bound."""
    coordinates, limits, width = stack(np.float32), stack(np.float32), len(boxes.frame.columns)
    for first in range(0, len(points), WALKERS):
        for walker in range(WALKERS):
            query = min(first + walker, len(points) - 1)
            lists.slacks[query] = slack = place(boxes.frame, line(points, query), coordinates, walker * width)
            limits[walker] = min(
                highest_total(boxes.code, boxes.unit, reach, query, bounds[query], slack), _HIGHEST_LIMIT
            )
            lists.lengths[first + walker] = 0
        _walk(boxes, coordinates, limits, lists, first)


@kernel
def find_nearest_blocks(boxes: Boxes, points: Any, out: Any) -> None:
    coordinates = stack(np.float32)
    for query in range(len(points)):
        place(boxes.frame, line(points, query), coordinates, 0)
        out[query] = nearest_block(boxes, coordinates)
