"""Round points to a code, eight at a time."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from nearkin.kernels.codes import Bits, Code, Products
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.jit import kernel
from nearkin.kernels.simd import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Array,
    Real,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    loop,
    maximum,
    minimum,
    where,
)

Store = Callable[[Value, Value], None]


class Grid(NamedTuple):
    """A point's coordinates on the grid are (point − centre) · scales."""

    centre: Any
    scales: Any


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
    rounded = (values + 1.5 * 2**52) - 1.5 * 2**52
    stored = rounded.to(INT32) * code.query_sign + code.query_zero if is_query else rounded.to(INT32) + code.row_zero
    return rounded, (stored & ((1 << code.shift(1)) - 1)).to(code.word) << code.shift(position)


def _start_word(code: Code, sums: list[Variable]) -> Value:
    """What cancels a query's products with ``row_zero``, for each part of a chunk."""
    bits = 32 // code.parts
    parts = [(total.value * (-code.row_zero * code.query_sign)).to(INT32) << (32 - bits) for total in sums]
    return reduce(or_, (part >> (32 - bits - position * bits) for position, part in enumerate(parts)))


def _encode(
    code: Code, grid: Grid, points: Gathered, cells: Array, store: Store, is_query: bool
) -> tuple[Value, Value]:
    """Encode eight points. Returns the sums of their squared coordinates, and the lengths of their errors.

    ``cells`` is scratch that is 0 in the columns past the last. Words are stored from the end, headers from the start.
    """
    for column, values in points:
        placed = (values - grid.centre.load(column)) * grid.scales.load(column)
        placed = where(placed == placed, placed, 0)  # an overflow in a column of weight 0
        cells.store(column * LANES, maximum(minimum(placed, code.limit), -code.limit))
    n_words = cells.shape[0] // code.columns_per_word
    chunk = code.chunk if code.chunk and code.radius else n_words
    squares, errors = _zeros(), _zeros()
    has_start = is_query and isinstance(code, Products)
    for first in loop(0, n_words, chunk):
        last = minimum(first + chunk, n_words)
        factors = _shrinkage(code, cells, first, last) if code.radius else []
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
    return squares.value, code.error(errors.value)


@emitted
def _encode_rows(code: Code, grid: Grid, points: Array, cells: Array, panels: Array) -> Real:
    length, height = panels.shape[1], code.panel_rows()
    largest = _zeros()
    for first in loop(0, panels.shape[0] * height, LANES):

        def store(word: Value, packed: Value, first: Value = first) -> None:
            panels.store(
                (first // height * length + where(word < 0, word + length, word)) * height + first % height, packed
            )

        _, errors = _encode(code, grid, Gathered.run(points, first, points.shape[0]), cells, store, False)
        largest.value = maximum(largest.value, errors)
    return largest.value.reduce(maximum)


@kernel
def encode_rows(code: Code, grid: Grid, points: Any, cells: Any, panels: Any) -> float:
    """Fill panels, shaped (panels, 1 + words, rows), and return the longest rounding error. The last row repeats."""
    return _encode_rows(code, grid, points, cells, panels)


@emitted
def encode_queries(code: Code, grid: Grid, points: Array, cells: Array, words: Array, margins: Array) -> None:
    """Fill ``words``, shaped (queries, headers + words), and ``margins``, with the slacks and then the offsets."""
    length, width = words.shape[1], points.shape[1].to(FLOAT64)
    for first in loop(0, points.shape[0], LANES):

        def store(word: Value, packed: Value, first: Value = first) -> None:
            for lane in range(LANES):
                words.store((first + lane) * length + where(word < 0, word + length, word), packed.lane(lane))

        squares, errors = _encode(code, grid, Gathered.run(points, first, points.shape[0]), cells, store, True)
        margins.store(first, code.slack(errors, squares, width))
        margins.store(margins.shape[1] + first, code.offset(squares, width))
