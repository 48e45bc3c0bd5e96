"""A Euclidean space seen on its leading principal axes. No projection lengthens a distance, so it is a filter."""

from typing import Any

import numpy as np

from nearkin.kernels import codes, metrics
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import Grid
from nearkin.kernels.exact import distances_from
from nearkin.kernels.project import project
from nearkin.kernels.reach import Reach
from nearkin.search.inputs import as_kernel_array
from nearkin.search.results import Floats
from nearkin.search.space.norms import Located, Space


def projected(points: Any, axes: Any) -> Any:
    """``points @ axes.T`` in float32, for a multiple of LANES axes."""
    grid = Grid(np.zeros(axes.shape[1]), np.ones(axes.shape[1]), False)
    return _apply(as_kernel_array(points), _panels(axes), grid)


def _panels(axes: Any) -> Any:
    return np.array(axes.reshape(-1, LANES, axes.shape[1]).transpose(0, 2, 1), np.float32, order="C")


def _apply(points: Any, panels: Any, grid: Grid) -> Any:
    out = np.empty((len(points), len(panels) * LANES), np.float32)
    project(grid, points, panels, np.empty((points.shape[1], LANES), np.float32), out)
    return out


class ProjectedSpace(Space):
    """Any ``axes`` give right answers, as the most by which they can stretch a length is measured."""

    embeds, scores_are_totals, exponent, ladder = True, False, 2.0, (codes.WordProducts,)

    def __init__(self, base: Space, centre: Floats, scale: float, axes: Floats) -> None:
        self.rows, self.width, self.factors = base.rows, base.width, np.ones(len(axes))
        self.kernel, self.kernel_rows = base.kernel, base.kernel_rows
        self.distance_cost = base.distance_cost
        self._base, self._scale = base, scale
        self._grid, self._panels = Grid(centre, base.factors * scale, False), _panels(axes)
        rounded = axes.astype(np.float32).astype(np.float64)
        stretch = np.sqrt(np.abs(np.vecdot(rounded[:, None], rounded)).sum(axis=1).max())  # Gershgorin's bound
        #: The float32 error of a projected point, as a share of the point's length.
        self._error = stretch * (axes.shape[1] + 4) * 2.0**-23 * np.sqrt(len(axes))
        self._gain = (stretch + self._error) * (1 + 1e-9)

    def points(self, which: Any) -> Any:
        return as_kernel_array(_apply(self._base.points(which), self._panels, self._grid))

    def locate(self, prepared: Floats) -> Located:
        """A wanted row's point is no longer than the query's plus the length between them."""
        points, reach = self._base.locate(prepared)
        points = as_kernel_array(points)
        lengths = distances_from(metrics.Euclidean(self._grid.scales, 0.0), points, self._grid.centre)
        terms, gain = np.empty((len(points), 3)), self._gain * self._scale
        with np.errstate(all="ignore"):
            np.multiply(reach.terms, (gain, 1, gain), out=terms)
            terms[:, 2] += 2 * self._error * np.fmin(lengths, np.inf) + 1e-30
        return _apply(points, self._panels, self._grid).astype(np.float64), Reach(terms, reach.takes_root)
