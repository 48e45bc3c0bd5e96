"""Codes scored by direct differences, of bytes or of float32."""

from nearkin.kernels import instructions as cpu
from nearkin.kernels.codes.base import Code
from nearkin.kernels.simd import (
    FLOAT32,
    INT8,
    INT16,
    INT32,
    Value,
    apply,
    constant,
    maximum,
    minimum,
    multiply_add,
    where,
)


class ByteSums(Code):
    """Manhattan."""

    word, columns_per_word, row_zero, query_zero = cpu.GAP_SUM, cpu.GAP_SUM.width // 8, 128, 128

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return cpu.add_byte_gaps(partial, query, rows)


class WordSums(Code):
    """Manhattan, for up to 2¹⁶ columns."""

    columns_per_word, limit, instructions = 2, 16000.0, 4

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        gaps = query.view(INT16) - rows.view(INT16)
        return cpu.add_word_products(partial, maximum(gaps, 0 - gaps), constant(1, INT16, gaps.lanes))


class ByteMaxima(Code):
    """Chebyshev."""

    row_zero, query_zero, instructions = 128, 128, 4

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
    instructions = 4

    def add(self, partial: Value, gaps: Value) -> Value:
        return partial + abs(gaps)


class FloatExcessSquares(Floats):
    """The squares of what a row's coordinates exceed the query's by. Clipping and rounding bound it as a norm."""

    instructions = 3

    def add(self, partial: Value, gaps: Value) -> Value:
        return multiply_add(excess := minimum(gaps, 0), excess, partial)


class FloatMaxima(Floats):
    instructions = 4

    def add(self, partial: Value, gaps: Value) -> Value:
        return maximum(partial, abs(gaps))


class FloatPowers(Floats):
    """Minkowski. A float's bits are a piecewise linear logarithm that is never too large, and reading bits as a
    float is an exponential that is at most 6.15% too large. So this power overstates by no more than that."""

    instructions = 12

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
