"""Codes that count the columns in which two points differ."""

from nearkin.kernels import instructions as cpu
from nearkin.kernels.codes.base import Code
from nearkin.kernels.codes.gaps import Floats
from nearkin.kernels.simd import (
    FLOAT32,
    INT8,
    INT32,
    Value,
    apply,
    maximum,
)


class Bits(Code):
    """Hamming: counts the columns whose bits differ. Equal values have equal bits, whatever the values are."""

    columns_per_word, chunk = (16, 63) if cpu.COUNTS_BY_TABLE else (32, 0)
    limit, instructions, has_chunks = 1.0, 3, cpu.COUNTS_BY_TABLE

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
        return cpu.add_bit_counts(partial, query ^ rows)

    def widen(self, partial: Value) -> Value:
        return cpu.byte_quads(partial.view(INT8)) if self.chunk else partial


class ByteMismatches(Code):
    """Hamming on small whole numbers. Equal values round alike, so rounding needs no allowance."""

    chunk, has_chunks, instructions = 255, True, 3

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


class FloatMismatches(Floats):
    """Hamming on category codes."""

    has_float_score = False

    def slack(self, error: Value, squares: Value, width: Value) -> Value:
        return error

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return partial + (query.view(FLOAT32) != rows.view(FLOAT32)).to(INT32)
