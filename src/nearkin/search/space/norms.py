"""Spaces whose points are the rows themselves, or their pattern of zeros."""

from functools import cached_property
from math import exp, lgamma, log
from typing import Any

import numpy as np

from nearkin.kernels import codes, metrics
from nearkin.kernels.exact import Rows
from nearkin.kernels.reach import Reach
from nearkin.search import costs
from nearkin.search.inputs import as_kernel_array, rows_at
from nearkin.search.metric import Metric
from nearkin.search.results import Floats

_FLOAT64 = np.dtype(np.float64)
#: The filters of each norm from coarse to fine, but for the byte products that depend on the width.
_LADDERS: dict[type[metrics.MetricConstants], tuple[type[codes.Code], ...]] = {
    metrics.Euclidean: (codes.WordProducts, codes.FloatSquares),
    metrics.Manhattan: (codes.ByteSums, codes.WordSums, codes.FloatSums),
    metrics.Chebyshev: (codes.ByteMaxima, codes.FloatMaxima),
    metrics.Hamming: (codes.Bits, codes.ByteMismatches, codes.FloatMismatches),
}
_BOX_CODES: dict[type[metrics.MetricConstants], codes.Code] = {
    metrics.Euclidean: codes.FloatSquares(2.0),
    metrics.Manhattan: codes.FloatSums(1.0),
    metrics.Chebyshev: codes.FloatMaxima(1.0),
}


def ladder_of(norm: type[metrics.MetricConstants], width: int) -> tuple[type[codes.Code], ...]:
    if norm is metrics.Manhattan and width > 1 << 16:
        return codes.ByteSums, codes.FloatSums
    has_bytes = norm is metrics.Euclidean and width > 4  # below that, words are as quick
    return (codes.byte_products(width),) * has_bytes + _LADDERS[norm]


#: Queries as an index needs them: their points, and how far to look.
Located = tuple[Floats, Reach]


class Space:
    """The rows are their own points, and the norm is the metric."""

    #: The exact distance, and the norm that bounds it on the points.
    kernel_type: type[metrics.MetricConstants] = metrics.Euclidean
    norm_type: type[metrics.MetricConstants] = metrics.Euclidean
    distance_cost = costs.PLAIN_DISTANCE
    takes_root = False
    #: Whether two rows' points stand for the distance from either to the other.
    is_symmetric = True
    #: Whether the way to a box around some points is a useful bound.
    has_boxes = True
    #: Whether points may hold NaN.
    has_gaps = False
    #: Whether a point is a new array, rather than the row itself.
    embeds = False

    def __init__(self, metric: Metric, rows: Any, threads: int = 1, parameter: float = 0) -> None:
        kernel, norm = self.kernel_type, self.norm_type
        self.rows, self.width = rows, rows.shape[1]
        factors = metric.factors()
        #: The norm multiplies each column of the points by these.
        self.factors = np.ones(self.width) if factors is None else factors
        self.kernel = kernel(self.factors, float(parameter))
        #: Whether a filter sums the metric's own terms, with no weights.
        self.scores_are_totals = factors is None and not self.embeds and kernel is not metrics.Minkowski
        self.kernel_rows = as_kernel_array(rows)
        self.ladder = ladder_of(norm, self.width)
        #: A filter's score is its norm to this power.
        self.exponent = 2.0 if norm is metrics.Euclidean else 1.0
        self.point_type: Any = np.dtype(
            np.float64 if rows.dtype.itemsize > 2 and rows.dtype != np.float32 else np.float32
        )

    @property
    def exact_cycles(self) -> float:
        return self.width * self.distance_cost.column + self.distance_cost.finish

    @cached_property
    def measured_rows(self) -> Rows:
        return Rows.of(self.kernel, self.kernel_rows)

    @property
    def tree_holds_rows(self) -> bool:
        """Whether a tree's norm is the metric itself."""
        return type(self.tree_norm[0]) is type(self.kernel)

    @cached_property
    def seems_whole(self) -> bool:
        """Whether a glance suggests that a filter's scores will be exact."""
        return self.scores_are_totals and all(float(value).is_integer() for value in self.rows[-1, -8:].tolist())

    @property
    def tree_norm(self) -> tuple[metrics.MetricConstants, float]:
        """A tree's norm, and the most by which it exceeds the filter's."""
        return self.norm_type(self.factors, self.kernel.parameter), 1.0

    @property
    def box_norm(self) -> tuple[codes.Code, Floats, float]:
        """The float32 code that measures the way to a box, its factors, and the most by which it exceeds the length."""
        norm, excess = self.tree_norm
        return _BOX_CODES[type(norm)], self.factors, excess

    def are_rows(self, queries: Any) -> bool:
        """Whether the queries are the rows themselves, in their order."""
        rows = self.rows
        return queries is rows or (
            queries.shape == rows.shape
            and isinstance(queries, np.ndarray)
            and np.array_equal(queries[-1], rows[-1])
            and np.array_equal(queries, rows)
        )

    @property
    def looseness(self) -> float:
        """How many rows a tree measures for each one that is wanted."""
        return 1.0

    @property
    def grid_factors(self) -> tuple[Floats, float]:
        """What a filter multiplies each column by, and the most by which its norm then exceeds the length."""
        return self.factors, 1.0

    def prepare(self, queries: Any) -> Floats:
        """Queries as the exact kernel takes them."""
        if queries.dtype is _FLOAT64 and queries.flags.carray:  # any other kind of array would compile anew
            return queries
        return queries.astype(np.float64, "C")

    def points(self, which: Any) -> Any:
        """The points of ``rows[which]``, as kernels read them."""
        return as_kernel_array(rows_at(self.rows, which))

    def locate(self, prepared: Floats) -> Located:
        return prepared, self._common_reach

    def inner_lengths(self, reach: Reach, radii: Floats) -> Floats:
        """The length in the tree's norm up to which a row is within each radius, or -1 where no length shows that."""
        return radii if self.tree_holds_rows else np.full(len(radii), -1.0)

    @cached_property
    def _common_reach(self) -> Reach:
        return self._reach(1)

    def _reach(self, count: int, gain: Any = 1.0, shift: Any = 0.0, slack: Any = 0.0) -> Reach:
        terms = np.empty((count, 3))
        terms[:, 0], terms[:, 1], terms[:, 2] = gain * (1 + self._rounding), shift + 1e-305, slack
        return Reach(terms, self.takes_root)

    @cached_property
    def _rounding(self) -> float:
        """A bound on the relative error of a point and of an exact distance."""
        return (2.0**-22 if self.embeds and self.point_type == np.float32 else 2.0**-51) + (self.width + 8) * 2.0**-51


class EuclideanSpace(Space):
    pass


class ManhattanSpace(Space):
    kernel_type = norm_type = metrics.Manhattan


class ChebyshevSpace(Space):
    kernel_type = norm_type = metrics.Chebyshev


class SquaredSpace(Space):
    kernel_type, takes_root = metrics.SquaredEuclidean, True

    def inner_lengths(self, reach: Reach, radii: Floats) -> Floats:
        return np.sqrt(radii.clip(0))


class MinkowskiSpace(Space):
    """A p-norm is at least the Chebyshev norm, and is close to it once p is large."""

    kernel_type, norm_type = metrics.Minkowski, metrics.Chebyshev

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads, metric.p)
        self.distance_cost = (
            costs.PRODUCT_POWER_DISTANCE if metric.p % 0.5 == 0 and metric.p < 9 else costs.POW_DISTANCE
        )
        if metric.p <= 24:  # higher powers leave the range of float32
            self.ladder, self.exponent = (codes.FloatPowers,), metric.p

    @property
    def looseness(self) -> float:
        """The volume of the tree norm's ball over that of the metric's."""

        def log_volume(p: float) -> float:
            return self.width * lgamma(1 + 1 / p) - lgamma(1 + self.width / p)

        norm, unit = self.tree_norm
        outer = log_volume(2 if isinstance(norm, metrics.Euclidean) else np.inf) + self.width * log(unit)
        return exp(min(50, outer - log_volume(self.kernel.parameter)))

    @property
    def tree_norm(self) -> tuple[metrics.MetricConstants, float]:
        p = self.kernel.parameter
        if p > 4:
            return super().tree_norm
        return metrics.Euclidean(self.factors, 0.0), self.width ** max(0.0, 1 / 2 - 1 / p) * (1 + 1e-12)


class HammingSpace(Space):
    kernel_type: type[metrics.MetricConstants] = metrics.Hamming
    norm_type = metrics.Hamming

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        factors = metric.factors()
        super().__init__(metric, rows, threads, rows.shape[1] if factors is None else factors.cumsum()[-1])

    @property
    def grid_factors(self) -> tuple[Floats, float]:
        return np.sign(self.factors), self.kernel.parameter / self.factors[self.factors > 0].min()

    @property
    def box_norm(self) -> tuple[codes.Code, Floats, float]:
        return codes.FloatMismatches(1.0), *self.grid_factors


class JaccardSpace(HammingSpace):
    """Points are the rows as 0 and 1. A tree bounds Jaccard by Hamming, which is never larger."""

    kernel_type = metrics.Jaccard
    distance_cost, embeds, has_boxes = costs.JACCARD_DISTANCE, True, False

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads)
        self.ladder, self.point_type = (codes.BitOverlap,), np.dtype(np.float32)

    @property
    def grid_factors(self) -> tuple[Floats, float]:
        return np.sign(self.factors), self.factors.max() / self.factors[self.factors > 0].min()

    @property
    def looseness(self) -> float:
        return 2.0 ** min(self.width, 50)

    def points(self, which: Any) -> Any:
        return as_kernel_array(self.rows[which] != 0)

    def locate(self, prepared: Floats) -> Located:
        return super().locate((prepared != 0).astype(np.float64))
