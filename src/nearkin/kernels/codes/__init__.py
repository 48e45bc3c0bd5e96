"""Low-precision forms of the rows, and the arithmetic that scores a pair of them.

A code is a header followed by words, each of which packs a few columns. Before they are rounded, points are clipped
to a box and, for products, pulled into a ball. Neither step can lengthen a distance, so an outlier costs no
precision and needs no allowance. Only rounding does, and ``encode`` measures it. So a score gives a lower bound:

    score ≤ gain · (length on the grid + the query's slack + the row's error) ** exponent + the query's offset

A code is a named tuple whose class selects the arithmetic. Scores are int32. Floating-point scores are not
negative, so their bits order as integers do.
"""

from nearkin.kernels.codes.base import MOST_COLUMNS, Code
from nearkin.kernels.codes.gaps import (
    ByteMaxima,
    ByteSums,
    FloatExcessSquares,
    FloatMaxima,
    FloatPowers,
    FloatSquares,
    FloatSums,
    WordSums,
)
from nearkin.kernels.codes.mismatches import BitOverlap, Bits, ByteMismatches, FloatMismatches
from nearkin.kernels.codes.missing import ByteGapSquares, ByteGapSums, CompleteByteSums, FloatGapSquares, FloatGapSums
from nearkin.kernels.codes.products import NarrowByteProducts, Products, WordProducts, byte_products

__all__ = [
    "MOST_COLUMNS",
    "BitOverlap",
    "Bits",
    "ByteGapSquares",
    "ByteGapSums",
    "ByteMaxima",
    "ByteMismatches",
    "ByteSums",
    "Code",
    "CompleteByteSums",
    "FloatExcessSquares",
    "FloatGapSquares",
    "FloatGapSums",
    "FloatMaxima",
    "FloatMismatches",
    "FloatPowers",
    "FloatSquares",
    "FloatSums",
    "NarrowByteProducts",
    "Products",
    "WordProducts",
    "WordSums",
    "byte_products",
]
