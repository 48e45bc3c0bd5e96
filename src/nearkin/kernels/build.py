"""Order rows so that neighbours in the order are neighbours in space, and enclose runs of them.

The tree is implicit. A leaf is a run of rows, a node is a run of eight children, and the bounds are computed from
the rows afterwards. So any order gives right answers, and no data can make the tree deep.
"""

from functools import partial
from typing import Any

import numpy as np

from nearkin.kernels.columns import LANES, Gathered, Panel
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.metrics import MetricConstants
from nearkin.kernels.select import arrange
from nearkin.kernels.simd import (
    FLOAT64,
    INT64,
    Array,
    Integer,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    maximum,
    minimum,
    scratch,
    stack,
    where,
)

#: A cell's widest column is judged from one sample, and one more for each so many of its rows, up to a limit.
_ROWS_PER_SAMPLE, _MOST_SAMPLES = 512, 4


@emitted
def _widest_column(points: Array, factors: Array, numbers: Array, start: Value, stop: Value) -> Integer:
    """The column in which samples of sixteen rows lie furthest apart."""
    size, best, widest = stop - start, Variable(constant(0, INT64)), Variable(constant(-1, FLOAT64))
    n_pairs = minimum(size // _ROWS_PER_SAMPLE + 1, _MOST_SAMPLES)
    sampled = scratch(np.int64)
    for position in loop(0, n_pairs * (2 * LANES)):
        pair, rank = position // (2 * LANES), position % (2 * LANES)
        sampled.store(position, numbers.load(start + (rank * n_pairs + pair) * size // (n_pairs * (2 * LANES))))
    for column in loop(0, points.shape[1]):
        spreads = Variable(constant(0, FLOAT64, LANES))
        for first in loop(0, n_pairs * (2 * LANES), 2 * LANES):
            left, right = (
                Gathered(points, [sampled.load(first + 2 * lane + half) for lane in range(LANES)]).column(column)
                for half in range(2)
            )
            mean = (left + right).reduce(Value.__add__) / (2 * LANES)
            spreads.value += abs(left - mean) + abs(right - mean)
        spread = spreads.value.reduce(Value.__add__) * factors.load(column)
        best.value, widest.value = where(spread > widest.value, column, best.value), maximum(spread, widest.value)
    return best.value


@emitted
def _read_column(points: Array, column: Value, numbers: Array, start: Value, stop: Value, keys: Array) -> None:
    for first in loop(start, stop - (LANES - 1), LANES):
        keys.store(first, Gathered(points, [numbers.load(first + lane) for lane in range(LANES)]).column(column))
    keys.store(stop - LANES, Gathered.run(points, stop - LANES, stop, numbers).column(column))


@helper
def _middle(start: int, stop: int) -> int:
    """The left side is the largest power of two that leaves something, so every run of the tree is one cell."""
    size = LANES
    while 2 * size < stop - start:
        size *= 2
    return start + size


@kernel
def split(points: Any, factors: Any, numbers: Any, keys: Any, start: int, stop: int, size: int) -> int:
    """Halve ``numbers[start:stop]`` along the widest columns, down to runs of ``size``. Returns the first cut."""
    stops, depth = stack(np.int64), 0
    cut = _middle(start, stop)
    while True:
        while stop - start > size:
            middle = _middle(start, stop)
            _read_column(points, _widest_column(points, factors, numbers, start, stop), numbers, start, stop, keys)
            arrange(keys, numbers, start, stop, middle, middle + 1)
            stops[depth], stop = stop, middle
            depth += 1
        if depth == 0:
            return cut
        depth -= 1
        start, stop = stop, stops[depth]


@emitted
def _fill(points: Array, numbers: Array, panels: Array) -> None:
    for panel in loop(0, panels.shape[0]):
        for lane in range(LANES):
            points.prefetch(numbers.load(minimum((panel + 3) * LANES + lane, numbers.size - 1)) * points.shape[1])
        for column, values in Gathered.run(points, panel * LANES, numbers.size, numbers).terms(
            lambda at: at.values.to(panels.element)
        ):
            panels.store((panel * panels.shape[1] + column) * LANES, values)


@kernel
def fill(points: Any, numbers: Any, panels: Any) -> None:
    """Copy rows into panels, shaped (panels, columns, LANES). The last row repeats in the spare places."""
    _fill(points, numbers, panels)


def _cells(children: Array, per_cell: Value, n_cells: Value) -> Any:
    """A loop over cells, each with the range of its panels. The last cell repeats in the spare places."""
    for cell in loop(0, n_cells):
        first = minimum(cell, (children.shape[0] - 1) // per_cell) * per_cell
        yield cell, first, minimum(first + per_cell, children.shape[0])


def _place(cell: Value, column: Value, width: Value) -> Value:
    return (cell // LANES * width + column) * LANES + cell % LANES


@emitted
def _enclose(lows: Array, highs: Array, per_cell: Value, cell_lows: Array, cell_highs: Array) -> None:
    width = lows.shape[1]
    for cell, first, last in _cells(lows, per_cell, cell_lows.shape[0] * LANES):
        for column in loop(0, width):
            for inner, outer, extreme in ((lows, cell_lows, minimum), (highs, cell_highs, maximum)):
                found = Variable(inner.load((first * width + column) * LANES, LANES))
                for panel in loop(first + 1, last):
                    found.value = extreme(found.value, inner.load((panel * width + column) * LANES, LANES))
                outer.store(_place(cell, column, width), found.value.reduce(extreme))


@kernel
def enclose(lows: Any, highs: Any, per_cell: int, cell_lows: Any, cell_highs: Any) -> None:
    """The box around each run of ``per_cell`` panels of boxes. A row is a box with no width."""
    _enclose(lows, highs, per_cell, cell_lows, cell_highs)


@emitted
def _measure_radii(norm: MetricConstants, panels: Array, per_cell: Value, centres: Array, radii: Array) -> None:
    for cell, first, last in _cells(panels, per_cell, radii.size):
        radius = Variable(constant(0, FLOAT64, LANES))
        for panel in loop(first, last):
            centre = partial(_coordinate, centres, cell)
            radius.value = maximum(norm.measure(Panel(panels, panel), centre), radius.value)
        radii.store(cell, radius.value.reduce(maximum))


def _coordinate(centres: Array, cell: Value, column: Value) -> Value:
    return centres.load(_place(cell, column, centres.shape[1])).to(FLOAT64)


@kernel
def measure_radii(norm: MetricConstants, panels: Any, per_cell: int, centres: Any, radii: Any) -> None:
    """The distance from each centre to the furthest row of its run of ``per_cell`` panels."""
    _measure_radii(norm, panels, per_cell, centres, radii)
