"""Spaces whose rows are bits, eight to a byte. Only a few rows at a time are ever unpacked, to be encoded."""

from typing import Any

import numpy as np

from nearkin.kernels import codes, metrics
from nearkin.search import costs
from nearkin.search.inputs import as_kernel_array, rows_at
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.space.norms import Located, Space


class _PackedSpace(Space):
    norm_type, distance_cost, embeds, has_boxes = metrics.Hamming, costs.PACKED_DISTANCE, True, False

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads, 8 * rows.shape[1])
        self.factors = np.ones(8 * self.width)

    def points(self, which: Any) -> Any:
        return as_kernel_array(np.unpackbits(rows_at(self.rows, which), axis=1))

    def locate(self, prepared: Floats) -> Located:
        return super().locate(np.unpackbits(prepared.astype(np.uint8), axis=1).astype(np.float64))


class PackedHammingSpace(_PackedSpace):
    kernel_type = metrics.PackedHamming

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads)
        self.ladder, self.scores_are_totals = (codes.Bits,), True

    @property
    def grid_factors(self) -> tuple[Floats, float]:
        return self.factors, float(len(self.factors))


class PackedJaccardSpace(_PackedSpace):
    kernel_type = metrics.PackedJaccard

    def __init__(self, metric: Metric, rows: Any, threads: int) -> None:
        super().__init__(metric, rows, threads)
        self.ladder = (codes.BitOverlap,)
