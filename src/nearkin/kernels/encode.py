"""Round points to a code, eight at a time."""

from collections.abc import Callable
from functools import reduce
from operator import add, or_
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Bits, Code, Products
from nearkin.kernels.columns import LANES, Cells, Gathered, widened
from nearkin.kernels.jit import kernel
from nearkin.kernels.routines import BOOLEAN, REAL, array_of, routine, tuple_of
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
    multiply_add,
    stack,
    when,
    where,
)

Store = Callable[[Value, Value], None]
_ROUNDER = 1.5 * 2**23  # a float32 sum with this has no fraction


class Grid(NamedTuple):
    """A point's coordinates on the grid are (point − centre) · scales."""

    centre: Any
    scales: Any
    is_whole: Any  #: whether whole numbers have whole coordinates


class Encoded(NamedTuple):
    squares: Value  #: the sum of each point's squared coordinates
    errors: Value  #: the length of each point's rounding error
    are_exact: Value  #: whether the code holds all eight points as they are


def _zeros(element: Any) -> Variable:
    return Variable(constant(0, element, LANES))


def _are_whole(points: Gathered) -> Value:
    """Whether a run of rows holds only whole numbers."""
    start, stop, are_whole = points.starts[0], points.starts[-1] + points.width, Variable(constant(1, BIT))
    middle = start + ((stop - start) & -LANES)
    for first, last, lanes in ((start, middle, LANES), (middle, stop, 1)) if points.rows.dtype.char not in "bB" else ():
        for position in loop(first, last, lanes):
            values = points.rows.load(position, lanes)
            values = values if values.is_float else widened(points.rows, values)
            are_whole.value &= ~(values != apply("floor", values)).any()
    return are_whole.value


def place(code: Code, grid: Grid, points: Gathered, cells: Array) -> Value:
    """Store the points' float32 coordinates, clipped to the box. Returns whether any was clipped."""

    def coordinates(at: Cells) -> Value:
        return ((at.values - at.read(grid.centre.load)) * at.read(grid.scales.load)).to(FLOAT32)

    changes = _zeros(INT32)
    for column, values in points.terms(coordinates):
        placed = where(values == values, values, 0)  # a gap, or an overflow in a column of weight 0
        kept = maximum(minimum(placed, code.limit), code.lowest())
        cells.store(column * LANES, where(values == values, kept, code.missing) if code.missing else kept)
        changes.value |= placed.view(INT32) ^ kept.view(INT32)
    return (changes.value << 1 != 0).any()


def _shrinkage(code: Code, cells: Array, first: Value, last: Value) -> list[Value]:
    """For each part of the words [first, last), the factor that brings it within the code's radius."""
    squares = [_zeros(FLOAT32) for _ in range(code.columns_per_word)]
    for word in loop(first, last):
        for position, total in enumerate(squares):
            values = cells.load((word * code.columns_per_word + position) * LANES, LANES)
            total.value = multiply_add(values, values, total.value)
    size = code.columns_per_word // code.parts
    parts = [reduce(add, (total.value for total in squares[at : at + size])) for at in range(0, len(squares), size)]
    return [minimum(code.radius / apply("sqrt", part), 1) for part in parts]


def _round(code: Code, values: Value) -> tuple[Value, Value]:
    """A column's values as int32, and how far that moved them."""
    if code.is_float:
        return values.view(INT32), constant(0, FLOAT32, LANES)
    if isinstance(code, Bits):
        return (values > 0).to(INT32), constant(0, FLOAT32, LANES)
    shifted = values + _ROUNDER
    return shifted.view(INT32) - constant(_ROUNDER, FLOAT32).view(INT32), values - (shifted - _ROUNDER)


def _pack(code: Code, columns: list[Value], is_query: bool) -> Value:
    if code.is_float or isinstance(code, Bits):
        return reduce(or_, (values << code.shift(position) for position, values in enumerate(columns)))
    sign, zero = (code.query_sign, code.query_zero) if is_query else (1, code.row_zero)
    ones, bias = sum(1 << code.shift(position) for position in range(len(columns))), zero or 1 << code.shift(1) - 1
    total = reduce(add, (values.to(code.word) << code.shift(position) for position, values in enumerate(columns)))
    return (total * sign + ones * bias) ^ ones * (bias - zero)  # with the bias, no field borrows from the next


def _start_word(code: Code, sums: list[Variable]) -> Value:
    """What cancels a query's products with ``row_zero``, for each part of a chunk."""
    bits = 32 // code.parts
    parts = [(total.value * (-code.row_zero * code.query_sign)) << (32 - bits) for total in sums]
    return reduce(or_, (part >> (32 - bits - position * bits) for position, part in enumerate(parts)))


def _encode(code: Code, grid: Grid, points: Gathered, cells: Array, store: Store, is_query: bool) -> Encoded:
    """Encode a run of eight points.

    ``cells`` is scratch that is 0 in the columns past the last. Words are stored from the end, headers from the start.
    """
    are_exact = Variable(~place(code, grid, points, cells) & grid.is_whole)
    with when(are_exact.value, rarely=False):
        are_exact.value = _are_whole(points)
    n_words = cells.shape[0] // code.columns_per_word
    chunk = code.chunk if code.chunk and code.radius else n_words
    squares, errors = _zeros(FLOAT64 if code.is_float else INT32), _zeros(FLOAT32)
    has_start = is_query and isinstance(code, Products)
    for first in loop(0, n_words, chunk):
        last = minimum(first + chunk, n_words)
        factors = _shrinkage(code, cells, first, last) if code.radius else []
        for factor in factors:
            are_exact.value &= ~(factor < 1).any()
        sums = [_zeros(INT32) for _ in range(code.parts)]
        for word in loop(first, last):
            columns, word_errors = [], []
            for position in range(code.columns_per_word):
                part = position * code.parts // code.columns_per_word
                values = cells.load((word * code.columns_per_word + position) * LANES, LANES)
                rounded, error = _round(code, values * factors[part] if factors else values)
                size = where(values == values, values, 0).to(FLOAT64) if code.is_float else rounded
                squares.value += size * size
                sums[part].value += rounded
                word_errors.append(code.error_term(error))
                columns.append(rounded)
            errors.value = code.join_errors(errors.value, reduce(code.join_errors, word_errors))
            store(word - n_words, _pack(code, columns, is_query))
        if has_start:
            store(first // chunk, _start_word(code, sums))
    if isinstance(code, Products | Bits) and not has_start:
        store(constant(0, INT64), code.header(squares.value))
    total, width = squares.value.to(FLOAT64), points.width.to(FLOAT64)
    return Encoded(total, code.error(errors.value.to(FLOAT64), total, width), are_exact.value)


@emitted
def _encode_rows(code: Code, grid: Grid, points: Array, cells: Array, panels: Array, verdict: Array) -> None:
    length, height, panels = panels.shape[1], code.panel_rows(), code.words(panels)
    largest, are_exact = _zeros(FLOAT64), Variable(constant(1, BIT))
    for first in loop(0, panels.shape[0] * height, LANES):

        def store(word: Value, packed: Value, first: Value = first) -> None:
            panels.store(
                (first // height * length + where(word < 0, word + length, word)) * height + first % height, packed
            )

        encoded = _encode(code, grid, Gathered.run(points, first, points.shape[0]), cells, store, False)
        largest.value, are_exact.value = maximum(largest.value, encoded.errors), are_exact.value & encoded.are_exact
    verdict.store(0, largest.value.reduce(maximum))
    verdict.store(1, are_exact.value.to(FLOAT64))


@kernel
def encode_rows(code: Code, grid: Grid, points: Any, cells: Any, panels: Any) -> tuple[float, bool]:
    """Fill panels, shaped (panels, 1 + words, rows). The last row repeats.

    Returns the longest rounding error, and whether the code holds every row exactly.
    """
    verdict = stack(np.float64)
    _encode_rows(code, grid, points, cells, panels, verdict)
    return verdict[0], verdict[1] != 0


_GRID, _TABLE = tuple_of(Grid, array_of(float), array_of(float), BOOLEAN), array_of(float, 2)


@routine(REAL, _GRID, _TABLE, array_of(np.float32, 2), array_of(np.int32, 2), _TABLE)
def encode_queries(
    code_type: type[Code], exponent: Value, grid: Grid, points: Array, cells: Array, words: Array, margins: Array
) -> None:
    """Fill ``words``, shaped (queries, headers + words), and ``margins``, which ``Scoring`` describes."""
    words = (code := code_type(exponent)).words(words)
    length, width = words.shape[1], points.shape[1].to(FLOAT64)
    for first in loop(0, points.shape[0], LANES):
        starts = [(first + lane) * length for lane in range(LANES)]

        def store(word: Value, packed: Value, starts: list[Value] = starts) -> None:
            for lane, start in enumerate(starts):
                words.store(start + where(word < 0, word + length, word), packed.lane(lane))

        encoded = _encode(code, grid, Gathered.run(points, first, points.shape[0]), cells, store, True)
        margins.store(first, code.slack(encoded.errors, encoded.squares, width))
        margins.store(margins.shape[1] + first, code.offset(encoded.squares, width))
        margins.store(2 * margins.shape[1] + first, encoded.are_exact.to(FLOAT64).repeat(LANES))


call_encode_queries = encode_queries.call
