"""Rows as unit vectors, which is how the cosine distance sees them."""

from typing import Any

from nearkin.kernels.columns import LANES, Gathered, widened
from nearkin.kernels.jit import kernel
from nearkin.kernels.metrics import SHORTEST, MetricConstants, origin
from nearkin.kernels.simd import Array, emitted, loop, maximum, minimum

#: Beyond this length, or below its inverse, a row must be rescaled before its unit vector keeps all its digits.
EXTREME_LENGTH = 1e280


@emitted
def _invert_lengths(norm: MetricConstants, rows: Array, inverses: Array) -> None:
    for first in loop(0, rows.shape[0], LANES):
        found = 1 / maximum(norm.measure(Gathered.run(rows, first, rows.shape[0]), origin), SHORTEST)
        for lane in range(LANES):
            inverses.store(minimum(first + lane, rows.shape[0] - 1), found.lane(lane))


@kernel
def invert_lengths(norm: MetricConstants, rows: Any, inverses: Any) -> int:
    """Write the inverse of each row's length. Returns how many lengths are extreme, 0 among them."""
    _invert_lengths(norm, rows, inverses)
    extreme = 0
    for inverse in inverses:
        extreme += not 1 / EXTREME_LENGTH < inverse < EXTREME_LENGTH
    return extreme


@emitted
def _scale_rows(rows: Array, factors: Array, inverses: Array, out: Array) -> None:
    width = rows.shape[1]
    for row in loop(0, rows.shape[0]):
        inverse = inverses.load(row)
        for start, stop, lanes in ((0, width & -4, 4), (width & -4, width, 1)):
            for column in loop(start, stop, lanes):
                values = widened(rows, rows.load(row * width + column, lanes))
                out.store(row * width + column, (values * factors.load(column, lanes) * inverse).to(out.element))


@kernel
def scale_rows(rows: Any, factors: Any, inverses: Any, out: Any) -> None:
    """Multiply each column by its factor, and then each row by its inverse length."""
    _scale_rows(rows, factors, inverses, out)
