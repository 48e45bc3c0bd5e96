"""A compiled metric as the engines see it: an exact kernel, and a space in which a simple norm bounds it.

Filters and trees know only a few norms. Every other metric maps rows to points, so that a row within a distance of
a query lies within a known length of the query's point. Points only ever discard rows: distances come from the rows.
"""

from collections.abc import Callable
from functools import cached_property
from math import exp, lgamma, log
from typing import Any, cast

import numpy as np

from nearkin.kernels import codes, metrics
from nearkin.kernels.exact import distances_from
from nearkin.kernels.jit import pinned
from nearkin.kernels.metrics import SHORTEST
from nearkin.kernels.reach import Reach
from nearkin.kernels.units import invert_lengths, scale_rows
from nearkin.search.inputs import as_kernel_array, row_blocks
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.threads import run

_FLOAT64 = np.dtype(np.float64)
_NORMS: dict[str, tuple[type[metrics.Metric], tuple[type[codes.Code], ...]]] = {
    "euclidean": (metrics.Euclidean, (codes.WordProducts, codes.FloatSquares)),
    "manhattan": (metrics.Manhattan, (codes.ByteSums, codes.FloatSums)),
    "chebyshev": (metrics.Chebyshev, (codes.ByteMaxima, codes.FloatMaxima)),
    "hamming": (metrics.Hamming, (codes.Bits, codes.ByteMismatches, codes.FloatMismatches)),
}


def _ladder(norm: str, width: int) -> tuple[type[codes.Code], ...]:
    has_bytes = norm == "euclidean" and width > 4  # below that, words are as quick
    return (codes.byte_products(width),) * has_bytes + _NORMS[norm][1]


#: Queries as an index needs them: their points, and how far to look.
Located = tuple[Floats, Reach]


class Space:
    """The rows are their own points, and the norm is the metric."""

    #: Cycles for each column of an exact distance, and for the rest of it.
    column_cycles, finish_cycles = 0.45, 7.0
    takes_root = False
    #: Whether a point is a new array, rather than the row itself.
    embeds = False

    def __init__(
        self, metric: Metric, rows: Any, kernel: type[metrics.Metric], norm: str, parameter: float = 0
    ) -> None:
        self.rows, self.width = rows, rows.shape[1]
        factors = metric.factors()
        #: The norm multiplies each column of the points by these.
        self.factors = np.ones(self.width) if factors is None else factors
        self.kernel = kernel(self.factors, float(parameter))
        #: Whether a filter sums the metric's own terms, with no weights.
        self.scores_are_totals = factors is None and not self.embeds and kernel is not metrics.Minkowski
        self.kernel_rows = as_kernel_array(rows)
        #: What the types of the kernel and its rows depend on.
        self.kind = kernel, self.kernel_rows.dtype
        self._norm_kernel, self.ladder = _NORMS[norm][0], _ladder(norm, self.width)
        #: A filter's score is its norm to this power.
        self.exponent = 2.0 if norm == "euclidean" else 1.0
        self.point_type: Any = np.dtype(
            np.float64 if rows.dtype.itemsize > 2 and rows.dtype != np.float32 else np.float32
        )

    @property
    def exact_cycles(self) -> float:
        return self.width * self.column_cycles + self.finish_cycles

    @cached_property
    def seems_whole(self) -> bool:
        """Whether a glance suggests that a filter's scores will be exact."""
        return self.scores_are_totals and all(float(value).is_integer() for value in self.rows[-1, -8:].tolist())

    @property
    def tree_norm(self) -> tuple[metrics.Metric, float]:
        """A tree's norm, and the most by which it exceeds the filter's."""
        return self._norm_kernel(self.factors, self.kernel.parameter), 1.0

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
        return as_kernel_array(self.rows[which])

    def locate(self, prepared: Floats) -> Located:
        return prepared, self._common_reach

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


class SquaredSpace(Space):
    takes_root = True


class MinkowskiSpace(Space):
    """A p-norm is at least the Chebyshev norm, and is close to it once p is large."""

    finish_cycles = 60.0

    def __init__(self, metric: Metric, rows: Any) -> None:
        super().__init__(metric, rows, metrics.Minkowski, "chebyshev", metric.p)
        self.column_cycles = 2.0 if metric.p % 0.5 == 0 and metric.p < 9 else 50.0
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
    def tree_norm(self) -> tuple[metrics.Metric, float]:
        p = self.kernel.parameter
        if p > 4:
            return super().tree_norm
        return metrics.Euclidean(self.factors, 0.0), self.width ** max(0.0, 1 / 2 - 1 / p) * (1 + 1e-12)


class HammingSpace(Space):
    def __init__(self, metric: Metric, rows: Any, kernel: type[metrics.Metric] = metrics.Hamming) -> None:
        factors = metric.factors()
        super().__init__(metric, rows, kernel, "hamming", rows.shape[1] if factors is None else factors.cumsum()[-1])

    @property
    def grid_factors(self) -> tuple[Floats, float]:
        return np.sign(self.factors), self.kernel.parameter / self.factors[self.factors > 0].min()


class JaccardSpace(HammingSpace):
    """Points are the rows as 0 and 1. A tree bounds Jaccard by Hamming, which is never larger."""

    column_cycles, embeds = 1.5, True

    def __init__(self, metric: Metric, rows: Any) -> None:
        super().__init__(metric, rows, metrics.Jaccard)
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


class EmbeddedSpace(Space):
    """Points are computed from the rows, and their norm is the plain Euclidean one."""

    embeds = True

    def __init__(self, metric: Metric, rows: Any, kernel: type[metrics.Metric], n_axes: int) -> None:
        super().__init__(metric, rows, kernel, "euclidean")
        self.factors = np.ones(n_axes)
        self.ladder = _ladder("euclidean", n_axes)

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
    factors = np.ones(rows.shape[1]) if factors is None else factors
    pinned(invert_lengths, _FLOAT64).call(metrics.Euclidean(factors, 0.0), rows, inverses)
    scale_rows(rows, factors, inverses, units := np.empty(rows.shape))
    return units


class CosineSpace(EmbeddedSpace):
    """Points are unit vectors."""

    column_cycles, takes_root = 0.55, True

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, metrics.Cosine, rows.shape[1])
        self._norm = metrics.Euclidean(self.kernel.factors, 0.0)
        self.kernel = metrics.Cosine(np.empty(self.width + len(rows)), 0.0)
        self.kernel.factors[: self.width], self._inverses = self._norm.factors, self.kernel.factors[self.width :]
        run(
            lambda span: invert_lengths(self._norm, self.kernel_rows[span], self._inverses[span]),
            row_blocks(rows),
            threads,
        )

    def points(self, which: Any) -> Any:
        rows = as_kernel_array(self.rows[which])
        scale_rows(rows, self._norm.factors, self._inverses[which], points := np.empty(rows.shape, self.point_type))
        return as_kernel_array(points)

    def prepare(self, queries: Any) -> Floats:
        return unit_vectors(queries, self._norm.factors)

    @cached_property
    def _common_reach(self) -> Reach:
        return self._reach(1, np.sqrt(2), slack=self._rounding)


class HaversineSpace(EmbeddedSpace):
    """Points lie on the unit sphere, and a chord is never longer than its arc."""

    column_cycles = 80.0

    def __init__(self, metric: Metric, rows: Any) -> None:
        super().__init__(metric, rows, metrics.Haversine, 3)

    def _embed(self, rows: Any) -> Floats:
        latitudes, longitudes = rows.astype(np.float64).T
        widths = np.cos(latitudes)
        return np.column_stack([widths * np.cos(longitudes), widths * np.sin(longitudes), np.sin(latitudes)])

    def locate(self, prepared: Floats) -> Located:
        # Past a pole, the formula cancels and keeps only half its digits. A huge longitude loses some too.
        slack = 1e-7 + self._rounding * (1 + np.abs(prepared[:, 1]))
        return self._embed(prepared), self._reach(len(prepared), slack=slack)


class MahalanobisSpace(EmbeddedSpace):
    """Points are whitened rows, taken from a centre so that an offset costs no digits."""

    def __init__(self, metric: Metric, rows: Any) -> None:
        super().__init__(metric, rows, metrics.Mahalanobis, rows.shape[1])
        self._whitening = cast(Floats, metric.whitening())
        self.kernel = metrics.Mahalanobis(np.vstack([self.factors, self._whitening.T]).ravel(), 0.0)
        self.column_cycles = 0.5 * self.width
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

    takes_root = True

    def __init__(self, metric: Metric, rows: Any) -> None:
        self._extra = rows.shape[1] // 8 + 1  # several, so that they need no wider grid than the others
        super().__init__(metric, rows, metrics.InnerProduct, rows.shape[1] + self._extra)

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


_SPACES: dict[Any, Callable[[Metric, Any], Space]] = {
    "euclidean": lambda metric, rows: Space(metric, rows, metrics.Euclidean, "euclidean"),
    "seuclidean": lambda metric, rows: Space(metric, rows, metrics.Euclidean, "euclidean"),
    "sqeuclidean": lambda metric, rows: SquaredSpace(metric, rows, metrics.SquaredEuclidean, "euclidean"),
    "manhattan": lambda metric, rows: Space(metric, rows, metrics.Manhattan, "manhattan"),
    "chebyshev": lambda metric, rows: Space(metric, rows, metrics.Chebyshev, "chebyshev"),
    "minkowski": MinkowskiSpace,
    "hamming": HammingSpace,
    "jaccard": JaccardSpace,
    "haversine": HaversineSpace,
    "mahalanobis": MahalanobisSpace,
    "inner_product": ProductSpace,
}


def space_of(metric: Metric, rows: Any, threads: int = 1) -> Space:
    return CosineSpace(metric, rows, threads) if metric.name == "cosine" else _SPACES[metric.name](metric, rows)
