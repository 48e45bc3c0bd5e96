"""A table's leading principal axes, which may hold enough of its distances to filter on and to skip by."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.columns import LANES
from nearkin.search import costs
from nearkin.search.grids import nearness
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.results import Floats
from nearkin.search.space import Space
from nearkin.search.space.projected import ProjectedSpace, projected

_WIDEST, _LARGEST_SCALE, _NEAREST = 1 << 16, 1e150, 1e-5
_ITERATIONS = 2
#: An axis of which no more than this share is new lies in the span of the earlier ones, and becomes 0.
_DEPENDENT = 1e-9
#: One sampled row in so many, the furthest, is left out as a possible outlier.
_ROWS_PER_OUTLIER = 16


class Axes(NamedTuple):
    """A point's coordinates are ((point − centre) · scale) @ vectors.T. Any values give right answers."""

    centre: Floats
    scale: float
    vectors: Floats  #: a multiple of LANES of them
    #: For each axis, the squares that are left out after it, as a share of those between a sampled row and its nearest.
    lost: Floats

    def first(self, count: int) -> "Axes":
        return self._replace(vectors=self.vectors[:count], lost=self.lost[:count])

    def space(self, base: Space) -> ProjectedSpace:
        return ProjectedSpace(base, self.centre, self.scale, self.vectors)


def count_worth_fitting(space: Space) -> int:
    """How many axes a glance at the rows suggests: none if they spread evenly over their columns."""
    width = len(space.factors)
    with np.errstate(all="ignore"):
        dimensions = _dimensions(_sample(space, costs.GLANCED_ROWS)[0])
    if width > _WIDEST or not dimensions < costs.FEW_DIMENSIONS * width:
        return 0
    return -(-min(costs.MOST_AXES, width, int(costs.AXES_PER_DIMENSION * dimensions) + LANES) // LANES) * LANES


def fit_axes(space: Space, count: int) -> Axes | None:
    with np.errstate(all="ignore"):
        points, centre, scale = _sample(space, n_rows := costs.FITTED_ROWS + costs.HELD_OUT_ROWS)
        is_held_out = np.arange(len(points)) % (n_rows // costs.HELD_OUT_ROWS) == 0
        vectors, held_out = _leading_axes(points[~is_held_out], count), points[is_held_out]
        kept = (
            np.square(projected(held_out, vectors), dtype=np.float64).sum(axis=0).cumsum() / np.square(held_out).sum()
        )
        lost = (1 - kept).clip(0) / max(nearness(points) ** 2, _NEAREST)
    is_usable = 1 / _LARGEST_SCALE < scale < _LARGEST_SCALE and np.isfinite(lost).all()
    return Axes(centre, scale, vectors, lost) if is_usable else None


def _sample(space: Space, size: int) -> tuple[Floats, Floats, float]:
    """Some points, centred and scaled to at most 1, with that centre and scale. The furthest few are left out."""
    points = values_of(space.points(sample_rows(len(space.rows), size))).astype(np.float64)
    gaps = (points - points.mean(axis=0)) * space.factors
    points = points[np.sort(np.argsort(np.vecdot(gaps, gaps))[: len(points) - len(points) // _ROWS_PER_OUTLIER])]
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
    for _ in range(_ITERATIONS):
        axes = np.ascontiguousarray(projected(columns, projected(rows, axes).T).T, np.float64)
        for number, axis in enumerate(axes):  # Gram–Schmidt
            before = np.sqrt(np.vecdot(axis, axis))
            axis -= np.einsum("i,ij->j", np.vecdot(axes[:number], axis), axes[:number])
            length = np.sqrt(np.vecdot(axis, axis))
            axis *= 1 / length if length > before * _DEPENDENT else 0
    return axes
