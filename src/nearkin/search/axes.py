"""Whether a few principal axes hold enough of a table's distances to filter on, and which they are."""

from math import exp
from typing import Any

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.columns import LANES
from nearkin.search.filters import row_cycles
from nearkin.search.grids import nearness
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.results import Floats
from nearkin.search.space import Space
from nearkin.search.space.projected import ProjectedSpace, projected

_MOST_AXES, _FITTED_ROWS, _HELD_OUT_ROWS = 128, 768, 256
_PRODUCT_CYCLES = 1 / 12
#: The rows that pass for each one wanted are about e to this power, times the squares that the axes leave out as a
#: share of those between a sampled row and its nearest. A pilot search checks the outcome.
_LEAKAGE = 5.5


def principal_space(space: Space, k: int, scan_cycles: float, n_queries: float, threads: int) -> ProjectedSpace | None:
    """The space on its leading axes, if so many queries would repay them. A row takes ``scan_cycles`` without."""
    n_rows, width = len(space.rows), len(space.factors)
    most = min(_MOST_AXES, n_rows // 4, int(scan_cycles / 2 / row_cycles(codes.WordProducts, 256) * 256)) & -LANES
    if codes.WordProducts not in space.ladder or not most or width > 1 << 16:
        return None

    def saved(n_axes: int, lost: float = 0.0) -> float:
        misses = (k + 3) * (exp(min(_LEAKAGE * lost, 50)) - 1) * (space.exact_cycles + 200)
        query = 1.2 * n_rows * (scan_cycles - row_cycles(codes.WordProducts, n_axes)) - misses
        return n_queries * query - (n_rows + n_queries) * width * (n_axes * _PRODUCT_CYCLES + 1)

    def repays_fitting(n_axes: int) -> bool:
        products = width * (2 * n_axes + 4 * min(n_rows, _FITTED_ROWS) * _PRODUCT_CYCLES)
        return saved(n_axes // 2) > 2 * threads * (4e6 + n_axes * (5e4 + products) + 4 * min(n_rows, 1024) * width)

    with np.errstate(all="ignore"):
        if not (repays_fitting(2 * LANES) and (dimensions := _dimensions(_sample(space, 48)[0])) < width / 10):
            return None
        if not repays_fitting(fitted := min(most, int(2 * dimensions + 1) * LANES)):
            return None
        points, centre, scale = _sample(space, _FITTED_ROWS + _HELD_OUT_ROWS)
        is_held_out = np.arange(len(points)) % 4 == 0
        axes, held_out = _leading_axes(points[~is_held_out], fitted), points[is_held_out]
        kept = np.square(projected(held_out, axes), dtype=np.float64).sum(axis=0).cumsum() / np.square(held_out).sum()
        lost = (1 - kept).clip(0) / max(nearness(points) ** 2, 1e-5)
    if not (1e-150 < scale < 1e150 and np.isfinite(lost).all()):
        return None
    gain, n_axes = max((saved(n_axes, lost[n_axes - 1]), n_axes) for n_axes in range(LANES, fitted + 1, LANES))
    return ProjectedSpace(space, centre, scale, axes[:n_axes]) if gain > 0 else None


def _sample(space: Space, size: int) -> tuple[Floats, Floats, float]:
    """Some points, centred and scaled to at most 1, with that centre and scale. The furthest few are left out."""
    points = values_of(space.points(sample_rows(len(space.rows), size))).astype(np.float64)
    gaps = (points - points.mean(axis=0)) * space.factors
    points = points[np.sort(np.argsort(np.vecdot(gaps, gaps))[: len(points) - len(points) // 16])]
    centre = points.mean(axis=0)
    points -= centre
    points *= space.factors
    scale = float(1 / np.maximum(points.max(), -points.min()))
    points *= scale
    return points, centre, scale


def _dimensions(points: Floats) -> float:
    """In d even dimensions, the squared cosine of two points is 1/d on average."""
    units = points / np.sqrt(np.vecdot(points, points))[:, None]
    squares = np.square(np.vecdot(units[:, None], units))
    return float(len(units) * (len(units) - 1) / (squares.sum() - squares.trace()))


def _leading_axes(points: Floats, count: int) -> Floats:
    """Subspace iteration from some of the points. It leaves the axes in nearly the order of their variance."""
    rows, columns = points.astype(np.float32), np.ascontiguousarray(points.T, np.float32)
    axes: Any = points[sample_rows(len(points), count)]
    for _ in range(2):
        axes = np.ascontiguousarray(projected(columns, projected(rows, axes).T).T, np.float64)
        for number, axis in enumerate(axes):  # Gram–Schmidt
            axis -= np.einsum("i,ij->j", np.vecdot(axes[:number], axis), axes[:number])
            axis /= np.sqrt(np.vecdot(axis, axis)) or 1
    return axes
