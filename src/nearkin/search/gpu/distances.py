"""A metric as Euclidean or Manhattan distance after a transform, and the launches that measure it exactly."""

from typing import NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor

from nearkin.search.gpu.exact import measure_lines
from nearkin.search.metric import Metric
from nearkin.search.space.embedded import is_extreme, rescaled

_PAIRS = 128


class DeviceRows(NamedTuple):
    """Rows and, for cosine, the inverses of their weighted lengths (0 for 0). Rows of extreme length are rescaled."""

    values: Tensor
    inverses: Tensor | None = None

    def take(self, which: Tensor | slice) -> "DeviceRows":
        return DeviceRows(self.values[which], None if self.inverses is None else self.inverses[which])


class DeviceDistances:
    """Measures the distances of one metric on the device."""

    def __init__(self, metric: Metric, device: torch.device) -> None:
        self.kind = metric.kind
        self.power = int(metric.p)
        whitening = metric.whitening if metric.kind.estimate == "covariance" else None
        factors = metric.factors() if whitening is None else None  # the whitening includes them
        self.whitening = None if whitening is None else torch.tensor(whitening, device=device)
        self.factors = None if factors is None else torch.tensor(factors, device=device)

    def table(self, values: Tensor) -> DeviceRows:
        if not self.kind.ignores_length:
            return DeviceRows(values)
        inverses = self._inverse_lengths(values)
        if values.dtype == torch.float64 or self.factors is not None:  # no narrower type has an extreme length
            which = is_extreme(inverses).nonzero()[:, 0]
            if len(which := which[(values[which] != 0).any(1)]):
                factors = np.ones(values.shape[1]) if self.factors is None else self.factors.cpu().numpy()
                values = values.to(torch.float64, copy=True)
                values[which] = torch.tensor(rescaled(values[which].cpu().numpy(), factors), device=values.device)
                inverses = self._inverse_lengths(values)
        return DeviceRows(values, inverses)

    def _inverse_lengths(self, values: Tensor) -> Tensor:
        lengths = self.all_distances(DeviceRows(values.new_zeros((1, values.shape[1]))), DeviceRows(values))[0]
        return torch.where(lengths > 0, 1 / lengths.clamp(min=1e-308), 0)

    def distances(
        self, queries: DeviceRows, rows: DeviceRows, members: Tensor, counts: Tensor | None, lanes: int
    ) -> Tensor:
        """The distance from each query to the first ``counts`` rows in its line of ``members``, or to all in it.

        A line whose count exceeds its length is skipped. ``lanes`` threads share each line.
        """
        return self._measure(queries, rows, members, counts, members.shape[1], lanes)

    def all_distances(self, queries: DeviceRows, rows: DeviceRows) -> Tensor:
        """The queries × rows matrix."""
        return self._measure(queries, rows, None, None, len(rows.values), len(rows.values))

    def radii(self, distances: Tensor) -> Tensor:
        """The Euclidean or Manhattan distances between the transformed points."""
        if not self.kind.is_squared:
            return distances
        return (distances * (2 if self.kind.ignores_length else 1) + 1e-300).sqrt()  # tiny squares have underflowed

    def _measure(
        self,
        queries: DeviceRows,
        rows: DeviceRows,
        members: Tensor | None,
        counts: Tensor | None,
        capacity: int,
        lanes: int,
    ) -> Tensor:
        n_queries, width = queries.values.shape
        distances = rows.values.new_empty((n_queries, capacity), dtype=torch.float64)
        measure_lines[(triton.cdiv(n_queries * lanes, _PAIRS),)](
            *(distances, members, counts, n_queries, capacity, lanes, *queries, *rows, self.factors, self.whitening),
            WIDTH=width,
            POWER=self.power,
            ROOT=self.power == 2 and (self.kind.ignores_length or not self.kind.is_squared),
            PAIRS=_PAIRS,
            enable_fp_fusion=False,  # a fused multiply-add would round differently from the CPU
        )
        return distances
