"""Spaces of rows with missing cells. A point has NaN where its row has a gap, and the filters pass over such columns.

Both metrics are a mean over the columns that two rows share. Those are no more than the query has, which bounds the
sum.
"""

from functools import cached_property
from typing import Any

import numpy as np

from nearkin.kernels import codes, metrics
from nearkin.kernels.categories import embed_mixed
from nearkin.search import costs
from nearkin.search.inputs import as_kernel_array, rows_at, sample_rows
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, offsets_of
from nearkin.search.space.norms import Located, Space


class _GapSpace(Space):
    has_boxes, has_gaps = False, True

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads)
        self.scores_are_totals = False
        if rows.dtype == np.float16:  # the kernels read only finite ones
            self.kernel_rows = as_kernel_array(rows, np.float32)


class NanEuclideanSpace(_GapSpace):
    kernel_type, distance_cost = metrics.NanEuclidean, costs.NAN_EUCLIDEAN_DISTANCE

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads)
        self._missing, self.takes_root = (
            metric.params.get("missing_values", np.nan),
            metric.params.get("squared", False),
        )
        settings = np.array([self._missing, self.takes_root], np.float64)
        self.kernel = metrics.NanEuclidean(np.append(self.factors, settings), float(np.count_nonzero(self.factors)))
        self.ladder = (codes.ByteGapSquares,) * (self.width <= codes.ByteGapSquares.most_columns) + (
            codes.FloatGapSquares,
        )

    def _with_nan(self, rows: Any) -> Any:
        return rows if np.isnan(self._missing) else np.where(rows == np.float64(self._missing), np.nan, rows)

    def points(self, which: Any) -> Any:
        return as_kernel_array(self._with_nan(rows_at(self.kernel_rows, which)))

    def locate(self, prepared: Floats) -> Located:
        points = self._with_nan(prepared)
        n_present = np.count_nonzero((points == points) & (self.factors > 0), axis=1)
        return points, self._reach(len(points), np.sqrt(n_present / max(1, self.kernel.parameter)))


class GowerSpace(_GapSpace):
    """In the Manhattan norm, a number is scaled by its range, and a category's values lie equally far apart."""

    kernel_type, norm_type, distance_cost, embeds = metrics.Gower, metrics.Manhattan, costs.GOWER_DISTANCE, True

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads)
        self._weights, self._ranges = self.factors, metric.params["ranges"]
        self.kernel = metrics.Gower(np.append(self._weights, self._ranges), 0.0)
        has_no_gap = rows.dtype.kind != "f" or not np.isnan(rows.min())
        self.ladder = (codes.CompleteByteSums,) * has_no_gap + (codes.ByteGapSums, codes.FloatGapSums)
        self.point_type = np.dtype(np.float64)
        self._sample = rows[sample_rows(len(rows), costs.LEVEL_SAMPLE)].astype(np.float64)
        self._levels = [_commonest(self._sample[:, column]) for column in np.flatnonzero(self._ranges == 0)]
        n_axes = np.ones(self.width, np.int64)
        n_axes[self._ranges == 0] = [len(levels) // 2 for levels in self._levels]
        self._starts = offsets_of(n_axes)
        self.factors = np.ones(self._starts[-1])

    @cached_property
    def _embedding(self) -> tuple[Floats, ...]:
        is_category, levels = self._ranges == 0, np.full(2 * len(self.factors), np.nan)
        for start, own in zip(self._starts[:-1][is_category], self._levels, strict=True):
            levels[2 * start : 2 * start + len(own)] = own
        lows = np.where(is_category, np.nan, np.nan_to_num(np.fmin.reduce(self._sample)))
        with np.errstate(over="ignore"):  # a smaller scale keeps the bound
            scales = np.minimum(self._weights / np.where(is_category, 2, self._ranges), np.finfo(float).max)
        return lows, scales, self._starts, levels  # type: ignore[return-value]

    def _embed(self, rows: Any) -> Floats:
        embed_mixed(
            as_kernel_array(rows, np.float64), *self._embedding, points := np.zeros((len(rows), len(self.factors)))
        )
        return points

    def points(self, which: Any) -> Any:
        return as_kernel_array(self._embed(rows_at(self.rows, which)))

    def locate(self, prepared: Floats) -> Located:
        points = self._embed(prepared)
        with np.errstate(over="ignore"):
            slack = self._rounding * np.fmax(np.abs(points), 0).sum(axis=1)
        return points, self._reach(len(points), np.vecdot(prepared == prepared, self._weights), slack=slack)


def _commonest(values: Floats) -> Floats:
    """An even number of the commonest values, padded with NaN."""
    levels, counts = np.unique(values[values == values], return_counts=True)
    levels = levels[np.argsort(-counts)[: costs.MOST_LEVELS]]
    return np.append(levels, np.full(len(levels) % 2 if len(levels) else 2, np.nan))
