"""Where a filter puts its grid. Any choice gives right answers; a good one gives few candidates."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.encode import Grid
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.results import Floats
from nearkin.search.space import Space

_OUTLIERS = 2  # sampled rows that may be clipped, so that a wild one does not set the scale
_ROUNDING = 12**-0.5  # the usual error of a rounded coordinate
_MOST_BLUR = 0.05  # for bytes that words can replace: the usual rounding error, as a share of the usual point
_LARGE_TABLE = 400_000  # cells


class Fit(NamedTuple):
    grid: Grid
    unit: float  #: the most that a length of 1 amounts to on the grid
    exact_unit: float  #: what a total of 1 scores, if two whole points' score gives the metric's total; else 0
    is_coarse: bool  #: whether so many rows would pass that the next code is faster


class Survey:
    """What a sample of a space's points shows of their centre and spread."""

    def __init__(self, space: Space) -> None:
        self._factors, self._excess = space.grid_factors
        sample = values_of(space.points(sample_rows(len(space.rows), min(200, max(40, len(space.rows) // 20)))))
        self._fits: dict[type[codes.Code], Fit] = {}
        self._trim = min(_OUTLIERS, (len(sample) - 1) // 2)
        self._is_whole = space.scores_are_totals and _is_whole(sample)
        self._sample = sample
        if issubclass(space.ladder[0], codes.Bits):
            return
        with np.errstate(all="ignore"):
            gaps, groups = sample.astype(np.float64), 2 * self._trim + 1  # the median of their means
            if space.has_gaps:
                gaps = np.where(gaps == gaps, gaps, np.ma.median(np.ma.masked_invalid(gaps), axis=0).filled(0))
            sums = np.add.reduce(gaps[: len(gaps) // groups * groups].reshape(-1, groups, gaps.shape[1]))
            sums.sort(axis=0)
            centre = sums[self._trim] / (len(gaps) // groups)
            centre[~np.isfinite(centre)] = 0
            self._centre = np.rint(centre) if self._is_whole else centre
            gaps -= self._centre
            if not space.scores_are_totals:
                gaps *= self._factors
            # A large table repays a look at how near its rows are to each other, which in clusters is very near.
            self._nearness = nearness(gaps) if space.rows.size > _LARGE_TABLE else 1.0
            self._widest = self._usual_maximum(np.maximum.reduce(np.abs(gaps, out=gaps), axis=1))
            gaps *= 1 / self._widest
            # The squares of each row's gaps, in units of the widest, summed over each chunk of the narrowest code.
            chunk = codes.NarrowByteProducts.chunk * codes.NarrowByteProducts.columns_per_word
            self._squares = np.add.reduceat(np.square(gaps, out=gaps), np.arange(0, gaps.shape[1], chunk), axis=1)
            self._lengths = np.sqrt(np.add.reduce(self._squares, axis=1))
            self._lengths.sort()

    def fit(self, code: type[codes.Code]) -> Fit:
        return self._fits.get(code) or self._fits.setdefault(code, self._fit(code))

    def _fit(self, code: type[codes.Code]) -> Fit:
        factors, excess = self._factors, self._excess
        if issubclass(code, codes.Bits | codes.ByteMismatches | codes.FloatMismatches):
            return self._fit_categories(code)
        with np.errstate(all="ignore"):
            scale = self._scale(code)
            is_whole = self._is_whole and not code.is_float and scale > 1.5
            if is_whole:  # whole numbers can stay whole, and then have no rounding error at all
                scale = max(1.0, min(scale, 96) // 3 * 2)
            if not (1e-305 < scale < 1e305 and scale * factors.max() < np.inf):
                scale = 1.0
            usual = self._lengths[len(self._lengths) // 2] * self._widest * scale
            has_words = issubclass(code, codes.Products) and code is not codes.WordProducts
            allowed = usual * min(_MOST_BLUR, self._nearness / 3)
            is_coarse = has_words and not is_whole and _ROUNDING * len(factors) ** 0.5 > allowed
        is_exact = is_whole and scale % 2 == 0  # so that half a row's squares is whole
        exact_unit = (scale * scale / 2 if issubclass(code, codes.Products) else scale) if is_exact else 0
        return Fit(
            Grid(self._centre, factors * scale, bool(is_exact)),
            float(excess * scale),
            float(exact_unit),
            bool(is_coarse),
        )

    def _fit_categories(self, code: type[codes.Code]) -> Fit:
        factors, sample = self._factors, self._sample
        if code in (codes.BitOverlap, codes.FloatMismatches):
            return Fit(Grid(np.zeros(len(factors)), factors, False), self._excess, 0.0, False)
        lowest = sample.min(axis=0)  # parts any column of two values, if the sample has both or the rarer is the larger
        if code is codes.Bits:
            is_coarse = np.count_nonzero((sample != lowest) & (sample != sample.max(axis=0))) > sample.size / 50
        else:
            is_coarse = not _is_whole(sample) or (sample - lowest.astype(np.float64) > code.limit).mean() > 1 / 50
        grid = Grid(lowest.astype(np.float64), factors, self._is_whole)
        return Fit(grid, self._excess, float(self._is_whole), bool(is_coarse))

    def _scale(self, code: type[codes.Code]) -> Any:
        if code.is_float:
            return 1 / self._widest
        scale = code.limit
        if code.chunk:
            squares = self._usual_maximum(np.maximum.reduce(self._squares, axis=1))
            scale = min(scale, code.radius / np.sqrt(squares / min(code.parts, len(self._factors))))
        elif code.radius:
            scale = min(scale, code.radius / self._usual_maximum(self._lengths))
        has_spare_digits = code.columns_per_word == 2 and self._nearness > 0.2  # which then go to far queries
        return scale / self._widest / (3 if has_spare_digits else 1)

    def _usual_maximum(self, values: Any) -> Any:
        values.sort()
        return values[-1 - self._trim] or values[-1]


def nearness(points: Floats) -> float:
    """How far a usual point's nearest is, as a share of how far its median one is. The points lie around 0."""
    some, squares = slice(None, None, len(points) // 7 + 1), np.vecdot(points, points)
    gaps = np.sort(squares[some, None] + squares - 2 * np.vecdot(points[some, None], points))
    shares = np.sort(gaps[:, min(1, len(points) - 1)] / gaps[:, len(points) // 2])
    return float(np.sqrt(abs(shares[len(shares) // 2])))


def _is_whole(points: Any) -> bool:
    if points.dtype.kind != "f":
        return True
    return bool(points[-1, -1].is_integer() and (points == np.rint(points)).all() and float(abs(points).max()) < 1e12)
