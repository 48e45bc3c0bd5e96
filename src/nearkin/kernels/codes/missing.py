"""Codes that sum over the columns that both points have. On those, the usual bounds on clipping and rounding hold."""

from nearkin.kernels import instructions as cpu
from nearkin.kernels.codes.base import Code
from nearkin.kernels.codes.gaps import ByteSums, Floats
from nearkin.kernels.simd import INT8, Value, apply, maximum, multiply_add, where


def _shared(query: Value, rows: Value) -> tuple[Value, Value]:
    """Both sides' bytes, with 0 wherever either has 0, which stands for a gap."""
    query, rows = query.view(INT8), rows.view(INT8)
    return where(rows != 0, query, 0), where(query != 0, rows, 0)


class ByteGapSums(ByteSums):
    """Manhattan."""

    missing, instructions = -128.0, 4

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return cpu.add_byte_gaps(partial, *_shared(query, rows))


class CompleteByteSums(ByteSums):
    """Manhattan, for rows with no gap. A query that has one gets NaN for its slack, and so passes every row."""

    missing = float("nan")


class ByteGapSquares(Code):
    """Euclidean. Coordinates have seven bits, so that their differences fit a signed byte."""

    limit, missing, row_zero, query_zero, instructions = 63.0, -64.0, 64, 64, 4
    #: The sums of more could overflow.
    most_columns = 1 << 16

    def error_term(self, error: Value) -> Value:
        return error * error

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        return apply("sqrt", total * (1 + width * 2.0**-22)) + apply("sqrt", width) * (self.limit * 2.0**-23) + 1e-4

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        query, rows = query.view(INT8), rows.view(INT8)
        gaps = query - rows
        gaps = where((query != 0) & (rows != 0), maximum(gaps, 0 - gaps), 0)
        if cpu.HAS_VNNI or cpu.HAS_ARM_DOT:
            return cpu.add_byte_products(partial, gaps, gaps)
        return partial + cpu.word_pairs(cpu.byte_products(gaps, gaps))


class FloatGapSums(Floats):
    missing, instructions = float("nan"), 5

    def add(self, partial: Value, gaps: Value) -> Value:
        return partial + maximum(abs(gaps), 0)


class FloatGapSquares(Floats):
    missing, instructions = float("nan"), 4

    def add(self, partial: Value, gaps: Value) -> Value:
        return multiply_add(size := maximum(abs(gaps), 0), size, partial)
