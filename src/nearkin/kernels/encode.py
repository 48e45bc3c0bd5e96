"""Round points to a code, eight at a time."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Bits, Code, Products
from nearkin.kernels.columns import LANES, Cells, Gathered
from nearkin.kernels.jit import kernel
from nearkin.kernels.simd import (
    BIT,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Array,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    loop,
    maximum,
    minimum,
    stack,
    where,
)

Store = Callable[[Value, Value], None]


class Grid(NamedTuple):
    """A point's coordinates on the grid are (point − centre) · scales."""

    centre: Any
    scales: Any


class Encoded(NamedTuple):
    squares: Value  #: the sum of each point's squared coordinates
    errors: Value  #: the length of each point's rounding error
    are_whole: Value  #: whether all eight points are whole numbers, and none was clipped or pulled in


def _nearest_whole(values: Value) -> Value:
    return (values + 1.5 * 2**52) - 1.5 * 2**52


def _zeros() -> Variable:
    return Variable(constant(0, FLOAT64, LANES))


def _shrinkage(code: Code, cells: Array, first: Value, last: Value) -> list[Value]:
    """For each part of the words [first, last), the factor that brings it within the code's radius."""
    squares = [_zeros() for _ in range(code.parts)]
    for word in loop(first, last):
        for position in range(code.columns_per_word):
            values = cells.load((word * code.columns_per_word + position) * LANES, LANES)
            squares[position * code.parts // code.columns_per_word].value += values * values
    return [minimum(code.radius / apply("sqrt", total.value), 1) for total in squares]


def _round(code: Code, values: Value, position: int, is_query: bool) -> tuple[Value, Value]:
    """A column's rounded values, and their bits within the word."""
    if code.is_float:
        return values, values.to(FLOAT32).view(INT32)
    if isinstance(code, Bits):
        return (values > 0).to(FLOAT64), (values > 0).to(INT32) << code.shift(position)
    rounded = _nearest_whole(values)
    stored = rounded.to(INT32) * code.query_sign + code.query_zero if is_query else rounded.to(INT32) + code.row_zero
    return rounded, (stored & ((1 << code.shift(1)) - 1)).to(code.word) << code.shift(position)


def _start_word(code: Code, sums: list[Variable]) -> Value:
    """What cancels a query's products with ``row_zero``, for each part of a chunk."""
    bits = 32 // code.parts
    parts = [(total.value * (-code.row_zero * code.query_sign)).to(INT32) << (32 - bits) for total in sums]
    return reduce(or_, (part >> (32 - bits - position * bits) for position, part in enumerate(parts)))


def _encode(code: Code, grid: Grid, points: Gathered, cells: Array, store: Store, is_query: bool) -> Encoded:
    """Encode eight points.

    ``cells`` is scratch that is 0 in the columns past the last. Words are stored from the end, headers from the start.
    """
    changes = {lanes: Variable(constant(0, INT64, lanes)) for lanes in (4, LANES)}

    def place(at: Cells) -> Value:
        placed = (at.values - at.read(grid.centre.load)) * at.read(grid.scales.load)
        placed = where(placed == placed, placed, 0)  # an overflow in a column of weight 0
        clipped = maximum(minimum(placed, code.limit), 0 if isinstance(code, Bits) else -code.limit)
        if not code.is_float:
            fractions = at.values - _nearest_whole(at.values)
            changes[placed.lanes].value |= (placed.view(INT64) ^ clipped.view(INT64)) | fractions.view(INT64)
        return clipped

    for column, values in points.terms(place):
        cells.store(column * LANES, values)
    is_changed = Variable(reduce(or_, ((bits.value << 1 != 0).any() for bits in changes.values())))
    n_words = cells.shape[0] // code.columns_per_word
    chunk = code.chunk if code.chunk and code.radius else n_words
    squares, errors = _zeros(), _zeros()
    has_start = is_query and isinstance(code, Products)
    for first in loop(0, n_words, chunk):
        last = minimum(first + chunk, n_words)
        factors = _shrinkage(code, cells, first, last) if code.radius else []
        for factor in factors:
            is_changed.value |= (factor < 1).any()
        sums = [_zeros() for _ in range(code.parts)]
        for word in loop(first, last):
            packed = constant(0, code.word, LANES)
            for position in range(code.columns_per_word):
                part = position * code.parts // code.columns_per_word
                values = cells.load((word * code.columns_per_word + position) * LANES, LANES)
                values = values * factors[part] if factors else values
                rounded, bits = _round(code, values, position, is_query)
                packed |= bits
                squares.value += rounded * rounded
                sums[part].value += rounded
                if not code.is_float and not isinstance(code, Bits):
                    errors.value = code.add_error(errors.value, values - rounded)
            store(word - n_words, packed)
        if has_start:
            store(first // chunk, _start_word(code, sums))
    if isinstance(code, Products | Bits) and not has_start:
        store(constant(0, INT64), code.header(squares.value).to(INT32))
    return Encoded(squares.value, code.error(errors.value), ~is_changed.value)


@emitted
def _encode_rows(code: Code, grid: Grid, points: Array, cells: Array, panels: Array, verdict: Array) -> None:
    length, height = panels.shape[1], code.panel_rows()
    largest, are_whole = _zeros(), Variable(constant(1, BIT))
    for first in loop(0, panels.shape[0] * height, LANES):

        def store(word: Value, packed: Value, first: Value = first) -> None:
            panels.store(
                (first // height * length + where(word < 0, word + length, word)) * height + first % height, packed
            )

        encoded = _encode(code, grid, Gathered.run(points, first, points.shape[0]), cells, store, False)
        largest.value, are_whole.value = maximum(largest.value, encoded.errors), are_whole.value & encoded.are_whole
    verdict.store(0, largest.value.reduce(maximum))
    verdict.store(1, are_whole.value.to(FLOAT64))


@kernel
def encode_rows(code: Code, grid: Grid, points: Any, cells: Any, panels: Any) -> tuple[float, bool]:
    """Fill panels, shaped (panels, 1 + words, rows). The last row repeats.

    Returns the longest rounding error, and whether all rows are whole numbers within the grid.
    """
    verdict = stack(np.float64)
    _encode_rows(code, grid, points, cells, panels, verdict)
    return verdict[0], verdict[1] != 0


@emitted
def encode_queries(code: Code, grid: Grid, points: Array, cells: Array, words: Array, margins: Array) -> None:
    """Fill ``words``, shaped (queries, headers + words), and ``margins``, which ``Scoring`` describes."""
    length, width = words.shape[1], points.shape[1].to(FLOAT64)
    for first in loop(0, points.shape[0], LANES):

        def store(word: Value, packed: Value, first: Value = first) -> None:
            for lane in range(LANES):
                words.store((first + lane) * length + where(word < 0, word + length, word), packed.lane(lane))

        encoded = _encode(code, grid, Gathered.run(points, first, points.shape[0]), cells, store, True)
        margins.store(first, code.slack(encoded.errors, encoded.squares, width))
        margins.store(margins.shape[1] + first, code.offset(encoded.squares, width))
        margins.store(2 * margins.shape[1] + first, encoded.are_whole.to(FLOAT64).repeat(LANES))
