"""The space of dynamic time warping, whose filter is Keogh's bound on the means of short stretches.

Each step of a row pairs with some step of the query within the window, so it adds at least its squared gap to the
query's envelope. By Jensen's inequality that also holds for their means over a stretch, times its length. A row's point
is (means, −means) and a query's is (upper, −lower), and only the columns in which the row's is greater count.
"""

from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from nearkin.kernels import codes
from nearkin.kernels.warping import Warping
from nearkin.search import costs
from nearkin.search.inputs import as_kernel_array, rows_at
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.space.norms import Located, Space

#: A distance below this may have lost its squares to underflow.
_UNDERFLOW = 1e-150


class WarpingSpace(Space):
    kernel_type, embeds, is_symmetric, has_boxes = Warping, True, False, False

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        self._window = metric.params["window"]
        super().__init__(metric, rows, threads, self._window)
        self.distance_cost = costs.Distance(costs.WARPING_CELL * (2 * self._window + 1) + costs.WARPING_STEP)
        self._stretch = min(self.width, max(2, self._window // costs.STRETCHES_PER_WINDOW))
        self.factors = np.full(self.width // self._stretch * 2, np.sqrt(self._stretch))
        self.ladder, self.point_type = (codes.FloatExcessSquares,), np.dtype(np.float64)

    def _means(self, upper: Any, lower: Any) -> Floats:
        """The steps after the last whole stretch are left out."""
        n_stretches = len(self.factors) // 2
        parts = (side[:, : n_stretches * self._stretch].reshape(len(side), n_stretches, -1) for side in (upper, lower))
        highs, lows = (np.einsum("ijk,k->ij", part, np.full(self._stretch, 1 / self._stretch)) for part in parts)
        return np.hstack([highs, -lows])

    def points(self, which: Any) -> Any:
        rows = rows_at(self.rows, which).astype(np.float64)
        return as_kernel_array(self._means(rows, rows))

    def prepare(self, queries: Any) -> Floats:
        series = super().prepare(queries)
        envelopes = [
            extreme(series, 2 * self._window + 1, mode="nearest") for extreme in (maximum_filter1d, minimum_filter1d)
        ]
        return np.hstack([series, *envelopes])

    def locate(self, prepared: Floats) -> Located:
        series, upper, lower = np.split(prepared, 3, axis=1)
        slack = np.abs(series).max(axis=1) * (self._rounding * np.sqrt(self.width)) + _UNDERFLOW
        return self._means(upper, lower), self._reach(len(prepared), slack=slack)
