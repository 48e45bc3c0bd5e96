"""Where a filter puts its grid. Any choice gives right answers; a good one gives few candidates."""

from typing import Any

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.encode import Grid
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.space import Space

_OUTLIERS = 2  # sampled rows that may be clipped, so that a wild one does not set the scale


def choose_grid(space: Space, code: type[codes.Code]) -> tuple[Grid, float, float]:
    """The grid, and the most that a length of 1 amounts to on it.

    Last comes what a total of 1 scores, if the score of two whole points gives the metric's total exactly; else 0.
    """
    factors, excess = space.grid_factors
    if code in (codes.BitOverlap, codes.FloatMismatches):
        return Grid(np.zeros(len(factors)), factors), excess, 0.0
    sample = sample_rows(len(space.rows), min(200, max(60, len(space.rows) // 20)))
    points = values_of(space.points(sample)).astype(np.float64)
    is_whole = space.scores_are_totals and not code.is_float and _is_whole(points)
    if code is codes.Bits:  # parts any column of two values, if the sample has both or the rarer is the larger
        return Grid(points.min(axis=0), factors), excess, float(is_whole)
    with np.errstate(all="ignore"):
        trim = min(_OUTLIERS, (len(points) - 1) // 2)
        groups = 2 * trim + 1  # the median of their means
        means = points[: len(points) // groups * groups].reshape(-1, groups, len(factors)).mean(axis=0)
        centre = np.sort(means, axis=0)[trim]
        centre[~np.isfinite(centre)] = 0
        centre = np.rint(centre) if is_whole else centre
        points -= centre
        points *= factors
        scale = _scale(code, np.abs(points, out=points), trim)
        if is_whole and scale > 1.5:  # whole numbers can stay whole, and then have no rounding error at all
            scale = max(1.0, min(scale, 96) // 3 * 2)
        if not (1e-305 < scale < 1e305 and scale * factors.max() < np.inf):
            scale = 1.0
    is_exact = is_whole and scale % 2 == 0  # so that half a row's squares is whole
    exact_unit = (scale * scale / 2 if issubclass(code, codes.Products) else scale) if is_exact else 0
    return Grid(centre, factors * scale), float(excess * scale), float(exact_unit)


def _is_whole(points: Any) -> bool:
    return bool(points[0, 0].is_integer() and (points == np.rint(points.clip(-1e12, 1e12))).all())


def _scale(code: type[codes.Code], gaps: Any, trim: int) -> float:
    widest = _usual_maximum(gaps.max(axis=1), trim)
    if code.is_float:
        return 1 / widest
    scale = code.limit / widest
    if code.radius:
        group = code.chunk * code.columns_per_word or gaps.shape[1]
        squares = np.add.reduceat((gaps / widest) ** 2, np.arange(0, gaps.shape[1], group), axis=1)
        lengths = np.sqrt(squares.max(axis=1) / min(code.parts, gaps.shape[1])) * widest
        scale = min(scale, code.radius / _usual_maximum(lengths, trim))
    return scale / 3 if code is codes.WordProducts else scale  # words have digits to spare for far queries


def _usual_maximum(values: Any, trim: int) -> Any:
    ordered = np.sort(values)
    return ordered[-1 - trim] or ordered[-1]
