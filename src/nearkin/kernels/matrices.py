"""Steps of linear algebra whose every entry is summed in one order, whatever the processor."""

from typing import Any

from nearkin.kernels.jit import kernel
from nearkin.kernels.simd import line


@kernel
def add_outer_products(rows: Any, lower: Any) -> None:
    """Add each row's outer product with itself to the lower triangle of a matrix, four rows to a pass over it."""
    whole = len(rows) // 4 * 4
    for first in range(0, whole, 4):
        a, b, c, d = line(rows, first), line(rows, first + 1), line(rows, first + 2), line(rows, first + 3)
        for i in range(len(lower)):
            sums, a_i, b_i, c_i, d_i = line(lower, i), a[i], b[i], c[i], d[i]
            for j in range(i + 1):
                sums[j] += (a_i * a[j] + b_i * b[j]) + (c_i * c[j] + d_i * d[j])
    for row in range(whole, len(rows)):
        for i in range(len(lower)):
            for j in range(i + 1):
                lower[i, j] += rows[row, i] * rows[row, j]


@kernel
def eliminate(matrix: Any, column: Any, row: Any) -> None:
    """Subtract the outer product of a column and a row from a matrix."""
    for i in range(len(column)):
        entries, factor = line(matrix, i), column[i]
        if factor != 0:
            for j in range(len(row)):
                entries[j] -= factor * row[j]
