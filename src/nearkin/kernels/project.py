"""Points on a few axes, in float32. BLAS would start threads that ``n_jobs`` does not limit."""

from typing import Any

from nearkin.kernels.codes import FloatSquares
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.encode import Grid, place
from nearkin.kernels.jit import kernel
from nearkin.kernels.simd import FLOAT32, Array, Variable, constant, emitted, loop, minimum, multiply_add


@emitted
def _project(grid: Grid, points: Array, axes: Array, cells: Array, out: Array) -> None:
    (count, width), n_axes = points.shape, out.shape[1]
    for first in loop(0, count, LANES):
        place(FloatSquares(2), grid, Gathered.run(points, first, count), cells)
        for block in loop(0, axes.shape[0]):
            sums = [Variable(constant(0, FLOAT32, LANES)) for _ in range(LANES)]
            for column in loop(0, width):
                weights = axes.load((block * width + column) * LANES, LANES)
                for row, total in enumerate(sums):
                    total.value = multiply_add(weights, cells.load(column * LANES + row), total.value)
            for row, total in enumerate(sums):
                out.store(minimum(first + row, count - 1) * n_axes + block * LANES, total.value)


@kernel
def project(grid: Grid, points: Any, axes: Any, cells: Any, out: Any) -> None:
    """``out = clipped points on the grid @ axes``, with ``axes`` in panels shaped (panels, columns, LANES)."""
    _project(grid, points, axes, cells, out)
