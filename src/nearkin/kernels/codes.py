"""Low-precision forms of the rows, and the arithmetic that scores a pair of them.

A code is a header followed by words, each of which packs a few columns. Before they are rounded, points are clipped
to a box and, for products, pulled into a ball. Neither step can lengthen a distance, so an outlier costs no
precision and needs no allowance. Only rounding does, and ``encode`` measures it. So a score gives a lower bound:

    score ≤ gain · (length on the grid + the query's slack + the row's error) ** exponent + the query's offset

A code is a named tuple whose class selects the arithmetic. Scores are int32. Floating-point scores are not
negative, so their bits order as integers do.
"""

from typing import Any, NamedTuple

from nearkin.kernels import instructions as cpu
from nearkin.kernels.metrics import raised
from nearkin.kernels.simd import (
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    Value,
    apply,
    constant,
    maximum,
    minimum,
    multiply_add,
    where,
)


#: The sums of wider rows could overflow.
MOST_COLUMNS = 1 << 20


class _Fields(NamedTuple):
    exponent: Any


class Code(_Fields):
    word = INT32
    columns_per_word = 4
    #: Coordinates are clipped to ± this.
    limit = 127.0
    #: What is added to a coordinate of a row, and of a query, to make it unsigned.
    row_zero = query_zero = 0
    #: Narrow sums can take this many words; 0 if there are none.
    chunk = 0
    #: Whether rows may be longer than that. Without chunks, sums never leave the registers.
    has_chunks = False
    #: Each of ``parts`` equal shares of the words of a chunk is held to this length; 0 if any length will do.
    radius, parts = 0.0, 1
    #: Queries are stored negated, so that their products with rows are added.
    query_sign = 1
    is_float = has_float_score = False
    #: Cycles for one word of one register, for the planner.
    cycles = 0.5

    @classmethod
    def register_rows(cls) -> int:
        return int(cpu.REGISTER_BITS // cls.word.width)

    @classmethod
    def panel_rows(cls) -> int:
        return cls.register_rows() * cpu.TILE_REGISTERS

    def shift(self, position: int) -> int:
        """The lowest bit of a word's column."""
        return int(position * self.word.width // self.columns_per_word)

    @classmethod
    def gain(cls, width: int, exponent: float) -> float:
        return 1 + 1e-9

    @classmethod
    def lowest(cls) -> float:
        return -cls.limit

    def error_term(self, error: Value) -> Value:
        """What a column's rounding error adds to a point's."""
        return abs(error)

    def join_errors(self, left: Value, right: Value) -> Value:
        return left + right

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        """The length of a point's rounding error, with a margin for the encoder's float32 arithmetic."""
        return total * (1 + width * 2.0**-22) + width * (self.limit * 2.0**-23) + 1e-4

    def slack(self, error: Value, squares: Value, width: Value) -> Value:
        return error

    def offset(self, squares: Value, width: Value) -> Value:
        return (width * 0).repeat(squares.lanes)

    def power(self, length: Value) -> Value:
        return raised.emit(length, self.exponent)

    def header(self, squares: Value) -> Value:
        """The header of a point with this int32 sum of squared coordinates."""
        return squares

    def start(self, query_header: Value, row_header: Value) -> Value:
        """A chunk's sums are started, stepped through its words, and widened. Their total with a base is finished."""
        return constant(0, self.word, self.register_rows())

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        raise NotImplementedError

    def widen(self, partial: Value) -> Value:
        return partial

    def base(self, row_header: Value) -> Value:
        return row_header * 0

    def finish(self, total: Value, query_header: Value, row_header: Value) -> Value:
        return total


class Products(Code):
    """Euclidean: the score is ‖x‖²/2 − q·x. Within the radius it fits int32, so sums may wrap on the way."""

    radius, query_sign = 30000.0, -1

    @classmethod
    def gain(cls, width: int, exponent: float) -> float:
        return super().gain(width, exponent) / 2

    def error_term(self, error: Value) -> Value:
        return error * error

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        """The factor that pulls a point into the ball comes from a float32 sum, and is off by a share of itself."""
        length = apply("sqrt", total * (1 + width * 2.0**-22))
        terms = minimum(width, self.chunk * self.columns_per_word) if self.chunk else width
        return length + (apply("sqrt", squares) + length) * ((terms + 8) * 2.0**-23) + 1e-4

    def offset(self, squares: Value, width: Value) -> Value:
        return squares * -0.5

    def header(self, squares: Value) -> Value:
        return squares >> 1


class WordProducts(Products):
    columns_per_word, limit = 2, 30000.0

    def start(self, query_header: Value, row_header: Value) -> Value:
        return row_header

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return cpu.add_word_products(partial, query, rows)


class WideByteProducts(Products):
    row_zero = 128

    def start(self, query_header: Value, row_header: Value) -> Value:
        return row_header + query_header  # which cancels the products of the query with ``row_zero``

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return cpu.add_byte_products(partial, rows, query)


class NarrowByteProducts(Products):
    """Without VNNI, products are summed in int16, which halves the multiplications.

    A pair of products is at most 2 · 180 · 90, so it cannot saturate. Each int16 sums 32 columns, whose length is at
    most 178 + √32 / 2 < 181 after rounding, so by Cauchy–Schwarz the sum is below 2¹⁵.
    """

    limit, row_zero, chunk, radius, parts = 90.0, 90, 16, 178.0, 2

    def start(self, query_header: Value, row_header: Value) -> Value:
        return query_header.view(INT16)

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return partial + cpu.byte_products(rows, query)

    def widen(self, partial: Value) -> Value:
        return cpu.word_pairs(partial)

    def base(self, row_header: Value) -> Value:
        return row_header


class LongByteProducts(NarrowByteProducts):
    has_chunks = True


class ByteSums(Code):
    """Manhattan."""

    word, columns_per_word, row_zero, query_zero = INT64, 8, 128, 128

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return partial + cpu.sum_of_byte_gaps(query, rows)


class ByteMaxima(Code):
    """Chebyshev."""

    row_zero, query_zero, cycles = 128, 128, 1.0

    def join_errors(self, left: Value, right: Value) -> Value:
        return maximum(left, right)

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        return total + 1e-4

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return apply("umax", partial.view(INT8), cpu.byte_gaps(query, rows)).view(INT32)

    def finish(self, total: Value, query_header: Value, row_header: Value) -> Value:
        for bits in (16, 8):
            total = apply("umax", total.view(INT8), (total >> bits).view(INT8)).view(INT32)
        return total & 255


class Bits(Code):
    """Hamming: counts the columns whose bits differ. Equal values have equal bits, whatever the values are."""

    columns_per_word, chunk = (16, 63) if cpu.COUNTS_BY_TABLE else (32, 0)
    limit, cycles, has_chunks = 1.0, 0.75, cpu.COUNTS_BY_TABLE

    @classmethod
    def lowest(cls) -> float:
        return 0.0

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        return total

    def shift(self, position: int) -> int:
        return position // 4 * 8 + position % 4 if self.chunk else position

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        if self.chunk:
            return (partial.view(INT8) + cpu.count_nibble_bits(query ^ rows)).view(INT32)
        return partial + apply("ctpop", query ^ rows)

    def widen(self, partial: Value) -> Value:
        return cpu.byte_quads(partial.view(INT8)) if self.chunk else partial


class ByteMismatches(Code):
    """Hamming on small whole numbers. Equal values round alike, so rounding needs no allowance."""

    chunk, has_chunks, cycles = 255, True, 0.75

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        return total * 0

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return (partial.view(INT8) + apply("umin", (query ^ rows).view(INT8), 1)).view(INT32)

    def widen(self, partial: Value) -> Value:
        return cpu.byte_quads(partial.view(INT8))


class BitOverlap(Bits):
    """Jaccard. The headers count the set bits."""

    has_float_score = True

    @classmethod
    def gain(cls, width: int, exponent: float) -> float:
        return 1 + 2.0**-21

    def finish(self, total: Value, query_header: Value, row_header: Value) -> Value:
        either = maximum(total + query_header + row_header, 1)
        return ((total + total).to(FLOAT32) / either.to(FLOAT32)).view(INT32)


class Floats(Code):
    """Direct differences in float32.

    A coordinate is off by at most 2⁻²⁴ of itself, and a row's is at most the query's plus their gap. So the errors are
    a share of the length, which the gain covers, and a share of the query's own size.
    """

    columns_per_word, limit, is_float, has_float_score = 1, 1e30, True, True

    @classmethod
    def gain(cls, width: int, exponent: float) -> float:
        return (1 + 2.0**-23) ** (width + 8 + 8 * exponent)

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        return total

    def slack(self, error: Value, squares: Value, width: Value) -> Value:
        return self._column_error(squares) * apply("sqrt", width)

    def offset(self, squares: Value, width: Value) -> Value:
        return squares * 0 + width * 1e-37

    def _column_error(self, squares: Value) -> Value:
        return apply("sqrt", squares) * 2.0**-22 + 1e-37

    def add(self, partial: Value, gaps: Value) -> Value:
        raise NotImplementedError

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return self.add(partial.view(FLOAT32), query.view(FLOAT32) - rows.view(FLOAT32)).view(INT32)


class FloatSquares(Floats):
    def add(self, partial: Value, gaps: Value) -> Value:
        return multiply_add(gaps, gaps, partial)


class FloatSums(Floats):
    cycles = 1.0

    def add(self, partial: Value, gaps: Value) -> Value:
        return partial + abs(gaps)


class FloatMaxima(Floats):
    cycles = 1.0

    def add(self, partial: Value, gaps: Value) -> Value:
        return maximum(partial, abs(gaps))


class FloatPowers(Floats):
    """Minkowski. A float's bits are a piecewise linear logarithm that is never too large, and reading bits as a
    float is an exponential that is at most 6.15% too large. So this power overstates by no more than that."""

    cycles = 3.0

    @classmethod
    def gain(cls, width: int, exponent: float) -> float:
        return 1.07 * super().gain(width, exponent)

    def offset(self, squares: Value, width: Value) -> Value:
        """Below p = 1 the length has no triangle inequality, but its power has."""
        errors = apply("pow", self._column_error(squares), self.exponent) * (2 * width)
        return super().offset(squares, width) + where(self.exponent < 1, errors, 0)

    def add(self, partial: Value, gaps: Value) -> Value:
        p, one = self.exponent.to(FLOAT32), float(127 << 23)
        bits = multiply_add(abs(gaps).view(INT32).to(FLOAT32), p, (1 - p) * one)
        return partial + minimum(maximum(bits, 0), 254 << 23).to(INT32).view(FLOAT32)


class FloatMismatches(Floats):
    """Hamming on category codes."""

    has_float_score = False

    def slack(self, error: Value, squares: Value, width: Value) -> Value:
        return error

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return partial + (query.view(FLOAT32) != rows.view(FLOAT32)).to(INT32)


def byte_products(width: int) -> type[Products]:
    """The fastest code of byte products for rows of this width."""
    if cpu.HAS_VNNI:
        return WideByteProducts
    fits = width <= NarrowByteProducts.chunk * NarrowByteProducts.columns_per_word
    return NarrowByteProducts if fits else LongByteProducts
