"""Where a filter puts its grid. Any choice gives right answers; a good one gives few candidates."""

from typing import Any

import numpy as np

from nearkin.kernels import codes
from nearkin.kernels.encode import Grid
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.space import Space

_SAMPLE = 200
_OUTLIERS = 2  # sampled rows that may be clipped, so that a wild one does not set the scale


def choose_grid(space: Space, code: type[codes.Code]) -> tuple[Grid, float]:
    """The grid, and the most that a length of 1 amounts to on it."""
    factors, excess = space.grid_factors
    if code in (codes.BitOverlap, codes.FloatMismatches):
        return Grid(np.zeros(len(factors)), factors), excess
    points = values_of(space.points(sample_rows(len(space.rows), _SAMPLE))).astype(np.float64)
    with np.errstate(all="ignore"):
        ordered = np.sort(points.T)
        if code is codes.Bits:  # between the commonest values and the next, which parts any column of two values
            middle = ordered[:, len(points) // 2]
            return Grid(np.where(middle == ordered[:, -1], ordered[:, 0], middle), factors), excess
        trim = min(_OUTLIERS, (len(points) - 1) // 2)
        centre = np.nan_to_num(ordered[:, trim : len(points) - trim].mean(axis=1))
        scale = _scale(code, np.abs((points - centre) * factors), trim)
        if not (1e-305 < scale < 1e305 and np.isfinite(scale * factors).all()):
            scale = 1.0
    return Grid(centre, factors * scale), excess * scale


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
