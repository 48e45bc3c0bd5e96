"""Round points to a code, eight at a time."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Bits, Code, Products
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.jit import kernel
from nearkin.kernels.simd import (
    FLOAT32,
    FLOAT64,
    INT32,
    Array,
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


class Grid(NamedTuple):
    """A point's coordinates on the grid are (point − centre) · scales."""

    centre: Any
    scales: Any


class Encoded(NamedTuple):
    words: Any  #: (panels, headers + words, points of a panel)
    squares: Any  #: for each point, the sum of its squared coordinates
    errors: Any  #: the sum of its absolute rounding errors; for products, of their squares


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


def _pack(code: Code, cells: Array, out: Encoded, point: Value, is_query: Value) -> None:
    lanes, length = out.words.shape[2], out.words.shape[1]
    n_words = cells.shape[0] // code.columns_per_word
    chunk = code.chunk if code.chunk and code.radius else n_words
    base = point // lanes * length * lanes + point % lanes
    zero = where(is_query, constant(code.query_zero, INT32), code.row_zero)
    sign = where(is_query, constant(code.query_sign, INT32), 1)
    squares, errors = _zeros(), _zeros()
    for first in loop(0, n_words, chunk):
        last = minimum(first + chunk, n_words)
        factors = _shrinkage(code, cells, first, last) if code.radius else []
        sums = [Variable(constant(0, INT32, LANES)) for _ in range(code.parts)]
        for word in loop(first, last):
            packed = constant(0, code.word, LANES)
            for position in range(code.columns_per_word):
                part = position * code.parts // code.columns_per_word
                values = cells.load((word * code.columns_per_word + position) * LANES, LANES)
                if code.is_float:
                    rounded, packed = values, values.to(FLOAT32).view(INT32)
                elif isinstance(code, Bits):
                    rounded = (values > 0).to(FLOAT64)
                    packed |= (values > 0).to(INT32) << code.shift(position)
                else:
                    values = values * factors[part] if factors else values
                    rounded = (values + 1.5 * 2**52) - 1.5 * 2**52
                    error = values - rounded
                    errors.value += error * error if isinstance(code, Products) else abs(error)
                    whole = rounded.to(INT32) * sign
                    sums[part].value += whole
                    packed |= ((whole + zero) & ((1 << code.shift(1)) - 1)).to(code.word) << code.shift(position)
                squares.value += rounded * rounded
            out.words.store(base + (length - n_words + word) * lanes, packed)
        if isinstance(code, Products):
            header, bits = constant(0, INT32, LANES), 32 // code.parts
            for part, total in enumerate(sums):
                header |= (total.value * -code.row_zero << (32 - bits)) >> (32 - bits - part * bits)
            out.words.store(base + where(is_query, first // chunk, 0) * lanes, header)
    if isinstance(code, Products | Bits):
        header = code.header(squares.value).to(INT32)
        keeps_start = is_query & isinstance(code, Products)
        out.words.store(base, where(keeps_start.repeat(LANES), out.words.load(base, LANES), header))
    out.squares.store(point, squares.value)
    out.errors.store(point, errors.value)


@emitted
def _encode_all(code: Code, grid: Grid, points: Array, cells: Array, out: Encoded, is_query: Value) -> None:
    for point in loop(0, out.squares.size, LANES):
        for column, values in Gathered.run(points, point, points.shape[0]):
            placed = (values - grid.centre.load(column)) * grid.scales.load(column)
            placed = where(placed == placed, placed, 0)  # an overflow in a column of weight 0
            cells.store(column * LANES, maximum(minimum(placed, code.limit), -code.limit))
        _pack(code, cells, out, point, is_query)


@kernel
def _encode(code: Code, grid: Grid, points: Any, cells: Any, out: Encoded, is_query: bool) -> None:
    _encode_all(code, grid, points, cells, out, is_query)


def code_shape(code: Code, width: int, *, is_query: bool) -> tuple[int, int]:
    """The headers and the words of a point with ``width`` columns. A query has a header for each chunk."""
    words = -(-width // code.columns_per_word)
    return (-(-words // code.chunk) if is_query and code.chunk else 1), words


def encode(code: Code, grid: Grid, points: Any, words: Any, *, is_query: bool) -> Encoded:
    """Fill ``words``, whose last axis is a multiple of LANES. The last point repeats in the spare places."""
    count = words.shape[0] * words.shape[2]
    out = Encoded(words, np.empty(count), np.empty(count))
    cells = np.zeros((code_shape(code, points.shape[1], is_query=False)[1] * code.columns_per_word, LANES))
    _encode(code, grid, points, cells, out, is_query)
    return out
