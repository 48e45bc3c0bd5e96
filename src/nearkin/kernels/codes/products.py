"""Codes for the Euclidean norm, scored by integer products."""

from nearkin.kernels import instructions as cpu
from nearkin.kernels.codes.base import Code
from nearkin.kernels.simd import (
    INT16,
    Value,
    apply,
    minimum,
)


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
    """One instruction adds four products of bytes into 32 bits."""

    row_zero = 0 if cpu.HAS_ARM_DOT else 128

    def start(self, query_header: Value, row_header: Value) -> Value:
        return row_header + query_header  # which cancels the products of the query with ``row_zero``

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        return cpu.add_byte_products(partial, rows, query)


class NarrowByteProducts(Products):
    """Without such an instruction, products are summed in int16, which halves the multiplications.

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


def byte_products(width: int) -> type[Products]:
    """The fastest code of byte products for rows of this width."""
    if cpu.HAS_VNNI or cpu.HAS_ARM_DOT:
        return WideByteProducts
    fits = width <= NarrowByteProducts.chunk * NarrowByteProducts.columns_per_word
    return NarrowByteProducts if fits else LongByteProducts
