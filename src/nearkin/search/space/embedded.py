"""Spaces whose points are computed from the rows, and measured by the Euclidean norm."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from nearkin.kernels import metrics
from nearkin.kernels.exact import distances_from
from nearkin.kernels.jit import pinned
from nearkin.kernels.metrics import SHORTEST
from nearkin.kernels.reach import Reach
from nearkin.kernels.units import EXTREME_LENGTH, invert_lengths, scale_rows
from nearkin.search import costs
from nearkin.search.inputs import as_kernel_array, row_blocks, rows_at, values_of
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.space.norms import Located, Space, ladder_of
from nearkin.search.threads import run


class EmbeddedSpace(Space):
    """Points are computed from the rows, and their norm is the plain Euclidean one."""

    embeds = True

    def __init__(self, metric: Metric, rows: Any, n_axes: int) -> None:
        super().__init__(metric, rows)
        self.factors = np.ones(n_axes)
        self.ladder = ladder_of(self.norm_type, n_axes)

    def points(self, which: Any) -> Any:
        return as_kernel_array(self._embed(self.rows[which]), self.point_type)

    def _embed(self, rows: Any) -> Floats:
        raise NotImplementedError

    def _lengths(self, rows: Any) -> Floats:
        norm = metrics.Euclidean(self.kernel.factors, 0.0)
        return distances_from(norm, as_kernel_array(rows), np.zeros(self.width))


def unit_vectors(rows: Any, factors: Floats | None = None) -> Floats:
    """Rows as the cosine's kernel sees them, bit for bit."""
    rows, inverses = as_kernel_array(rows, np.float64), np.empty(len(rows))
    norm = metrics.Euclidean(np.ones(rows.shape[1]) if factors is None else factors, 0.0)
    if pinned(invert_lengths).call(norm, rows, inverses):
        rows = _without_extremes(norm, rows, inverses)
    scale_rows(rows, norm.factors, inverses, units := np.empty(rows.shape))
    return units


def is_extreme(inverse_lengths: Any) -> Any:
    return ~((inverse_lengths > 1 / EXTREME_LENGTH) & (inverse_lengths < EXTREME_LENGTH))


def rescaled(rows: Floats, factors: Floats) -> Floats:
    """Each row times the power of two that brings its largest weighted value near 1. No digit of a value changes."""
    rows = np.where(factors > 0, rows, 0)
    exponents = np.frexp(rows)[1] + np.frexp(factors)[1]
    return np.ldexp(rows, -exponents.max(axis=1, keepdims=True, where=rows != 0, initial=-4096))


def _without_extremes(norm: metrics.MetricConstants, rows: Any, inverses: Floats) -> Any:
    """The rows, or a copy in which those of extreme length are rescaled. Their ``inverses`` are brought up to date."""
    which = np.flatnonzero(is_extreme(inverses))
    if not len(which := which[values_of(rows[which]).any(axis=1)]):
        return rows
    rows, found = values_of(rows).astype(np.float64), np.empty(len(which))
    rows[which] = rescaled(rows[which], norm.factors)
    invert_lengths(norm, as_kernel_array(rows[which]), found)
    inverses[which] = found
    return as_kernel_array(rows)


class CosineSpace(EmbeddedSpace):
    """Points are unit vectors."""

    kernel_type, distance_cost, takes_root = metrics.Cosine, costs.COSINE_DISTANCE, True

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, rows.shape[1])
        self._norm = metrics.Euclidean(self.kernel.factors, 0.0)
        self.kernel = metrics.Cosine(np.empty(self.width + len(rows)), 0.0)
        self.kernel.factors[: self.width], self._inverses = self._norm.factors, self.kernel.factors[self.width :]

        def invert(span: slice) -> int:
            return invert_lengths(self._norm, self.kernel_rows[span], self._inverses[span])

        if any(run(invert, row_blocks(rows), threads)):
            self.kernel_rows = _without_extremes(self._norm, self.kernel_rows, self._inverses)

    def points(self, which: Any) -> Any:
        rows = as_kernel_array(values_of(rows_at(self.kernel_rows, which)))
        scale_rows(rows, self._norm.factors, self._inverses[which], points := np.empty(rows.shape, self.point_type))
        return as_kernel_array(points)

    def prepare(self, queries: Any) -> Floats:
        return unit_vectors(queries, self._norm.factors)

    @cached_property
    def _common_reach(self) -> Reach:
        return self._reach(1, np.sqrt(2), slack=self._rounding)


class HaversineSpace(EmbeddedSpace):
    """Points lie on the unit sphere, and a chord is never longer than its arc."""

    kernel_type, distance_cost = metrics.Haversine, costs.HAVERSINE_DISTANCE

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, 3)

    def _embed(self, rows: Any) -> Floats:
        latitudes, longitudes = rows.astype(np.float64).T
        widths = np.cos(latitudes)
        return np.column_stack([widths * np.cos(longitudes), widths * np.sin(longitudes), np.sin(latitudes)])

    def locate(self, prepared: Floats) -> Located:
        # Past a pole, the formula cancels and keeps only half its digits. A huge longitude loses some too.
        slack = 1e-7 + self._rounding * (1 + np.abs(prepared[:, 1]))
        return self._embed(prepared), self._reach(len(prepared), slack=slack)

    def inner_lengths(self, reach: Reach, radii: Floats) -> Floats:
        """The chord of the radius, less what rounding can add."""
        return 2 * np.sin(radii.clip(0, np.pi) / 2) - 2 * reach.terms[:, 2]


class MahalanobisSpace(EmbeddedSpace):
    """Points are whitened rows, taken from a centre so that an offset costs no digits."""

    kernel_type = metrics.Mahalanobis

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, rows.shape[1])
        self._whitening = cast(Floats, metric.whitening)
        self.kernel = metrics.Mahalanobis(np.vstack([self.factors, self._whitening.T]).ravel(), 0.0)
        self.distance_cost = costs.Distance(costs.MATRIX_ENTRY * self.width)
        self._centre = np.median(rows[:: len(rows) // 64 + 1].astype(np.float64), axis=0)

    def _embed(self, rows: Any) -> Floats:
        return (rows - self._centre) @ self._whitening

    @cached_property
    def _error(self) -> tuple[Floats, float]:
        """A gap of 1 in a column moves a point by its scale. Sums cancel by no more than the condition number."""
        scales = np.linalg.norm(self._whitening, axis=1)
        used = scales > 0
        condition = np.linalg.cond(self._whitening[used] / scales[used, None]) if used.any() else 1.0
        return scales, min(float(condition), 1e30) * self.width**1.5 * 2.0**-50

    def locate(self, prepared: Floats) -> Located:
        scales, error = self._error
        points = self._embed(prepared)
        spans = np.abs(prepared - self._centre) @ scales
        slack = (self._rounding + self.width * 2.0**-50) * spans
        if error > 0.1:  # a singular matrix: rows far apart may be at distance 0, so nothing bounds their errors
            slack = slack + (self._rounding + self.width * 2.0**-50) * self._widest_span
        return points, self._reach(len(prepared), 1 + (error if error <= 0.1 else 0), slack=slack)

    @cached_property
    def _widest_span(self) -> float:
        return max((np.abs(self.rows[span] - self._centre) @ self._error[0]).max() for span in row_blocks(self.rows))


class ProductSpace(EmbeddedSpace):
    """Extra columns lift every row to length 1, after which the largest product is the nearest point."""

    kernel_type, takes_root, is_symmetric = metrics.InnerProduct, True, False

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        self._extra = rows.shape[1] // 8 + 1  # several, so that they need no wider grid than the others
        super().__init__(metric, rows, rows.shape[1] + self._extra)

    @cached_property
    def _longest(self) -> float:
        longest = max(self._lengths(self.rows[span]).max() for span in row_blocks(self.rows))
        return float(np.clip(longest, SHORTEST, 1e308))

    def _lift(self, rows: Any, lengths: Any, heights: Any) -> Floats:
        points = np.empty((len(rows), len(self.factors)))
        points[:, : self.width], points[:, self.width :] = rows * self.kernel.factors / lengths, heights
        return points

    def _embed(self, rows: Any) -> Floats:
        shares = np.minimum(self._lengths(rows), self._longest) / self._longest
        return self._lift(rows, self._longest, np.sqrt((1 - shares**2) / self._extra)[:, None])

    def locate(self, prepared: Floats) -> Located:
        """With s = ‖q‖ · longest, a row at the distance −q·x has its point at the length √(2 (distance + s) / s)."""
        lengths = np.maximum(self._lengths(prepared), SHORTEST)
        with np.errstate(over="ignore"):
            scales = lengths * self._longest
        usable = (scales > 1e-304) & (scales < 1e304) & (self._longest < 1e308)
        scales = np.where(usable, scales, 1)
        slack = np.where(usable, self._rounding, np.inf)
        reach = self._reach(len(prepared), np.sqrt(2 / scales), scales * (1 + 4 * self._rounding), slack)
        return self._lift(prepared, lengths[:, None], 0), reach
