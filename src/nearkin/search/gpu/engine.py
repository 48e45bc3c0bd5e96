"""The engine: takes each query down the ladder of filters until one leaves few enough candidates."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nearkin.search.gpu import refuse_sparse
from nearkin.search.gpu.distances import DeviceDistances, DeviceRows
from nearkin.search.gpu.filters import DirectFilter, TensorFilter
from nearkin.search.gpu.groups import SMALLEST_GROUP, group_size_for, rows_behind
from nearkin.search.gpu.memory import current_device, device_type, in_chunks, needing, require_finite, upload
from nearkin.search.gpu.placement import Placement
from nearkin.search.gpu.ranking import first_k, first_k_of_all
from nearkin.search.inputs import is_tensor
from nearkin.search.metric import Metric

#: Distances and row numbers (queries × k), and each query's number of candidates. Too many mean no answer.
Attempt = tuple[Tensor, ...]

_SORT_BYTES = 64  # to measure and sort one row, at most
_MOST_ROWS = 2**31 - 2**12  # row numbers are int32, padding included


class GpuEngine:
    """Exact k-nearest search over a copy of the rows X on one device."""

    def __init__(self, X: Any, metric: Metric, device: torch.device, threads: int = 1) -> None:
        self.device, self.threads = device, threads
        self.shape = n_rows, width = tuple(X.shape)
        if n_rows > _MOST_ROWS:
            raise ValueError(f"One GPU searches at most {_MOST_ROWS:,} rows, but X has {n_rows:,}.")
        self._lock = threading.Lock()  # searches would only compete for memory
        self._second_filter: DirectFilter | None = None
        with (
            current_device(device),
            needing(_build_bytes(X, metric), f"An index of {n_rows:,} × {width:,} values", device),
        ):
            self.measure = DeviceDistances(metric, device)
            self._values = upload(X, device, threads)
            self.rows = self.measure.table(self._values)
            self.placement = Placement(self.measure, self.rows)
            self.filter = (TensorFilter if self.measure.power == 2 else DirectFilter)(self.placement, self.rows)
            require_finite(self._values, "X")  # last, as its wait also readies the index for other streams

    def host_rows(self) -> NDArray[Any]:
        return self._values.to("cpu", copy=True).numpy()

    def nearest(self, queries: Any, k: int) -> tuple[Any, Any]:
        """The k first rows by (distance, row number): arrays for an array, and tensors on a tensor's device."""
        refuse_sparse(queries, "Q")
        shape = (len(queries), k)
        if is_tensor(queries):
            with needing(16 * shape[0] * k, f"The answer to {shape[0]:,} queries with k={k:,}", queries.device):
                results = [queries.new_empty(shape, dtype=dtype) for dtype in (torch.float64, torch.int64)]
        else:
            results = [np.empty(shape, dtype) for dtype in (np.float64, np.int64)]

        def answer(span: slice) -> None:
            values = upload(queries[span], self.device, self.threads)
            require_finite(values, "Q", span.start)
            for result, found in zip(results, self._search(k, self.measure.table(values)), strict=True):
                torch.as_tensor(result[span], device=queries.device).copy_(found)

        with self._lock, current_device(self.device), needing(_SORT_BYTES * self.shape[0], "One query", self.device):
            in_chunks(answer, len(queries), 4 * (8 * self.shape[1] + 16 * k))  # most memory is left to the search
        return results[0], results[1]

    def _search(self, k: int, queries: DeviceRows) -> tuple[Tensor, ...]:
        n_rows = self.shape[0]
        # A filter needs k groups and some to discard, and ranking its candidates takes k² steps.
        if n_rows < 2 * k * SMALLEST_GROUP or k * k > 256 * n_rows:
            return self._unfiltered(k, queries)[:2]
        group_size, capacity = group_size_for(n_rows, k), self._capacity(k)
        distances, indices, counts = self._filtered(self.filter, group_size, k, queries)

        def retry(wanted: Tensor, search: Callable[[DeviceRows], Attempt]) -> None:
            if len(which := wanted.nonzero()[:, 0]):
                distances[which], indices[which], counts[which] = search(queries.take(which))

        if int(counts.max()) <= capacity:
            return distances, indices
        if isinstance(self.filter, TensorFilter):
            if group_size > SMALLEST_GROUP:
                hopeful = (counts > capacity) & (rows_behind(counts, n_rows, group_size) < capacity)
                retry(hopeful, partial(self._filtered, self.filter, SMALLEST_GROUP, k))
            if int(counts.max()) > capacity and (direct := self._direct_filter()):
                retry(counts > capacity, partial(self._filtered, direct, group_size, k))
        retry(counts > capacity, partial(self._unfiltered, k))
        return distances, indices

    def _capacity(self, k: int) -> int:
        """The most candidates that are worth measuring for one query."""
        return min(4096, self.shape[0] // 8) + 8 * k

    def _direct_filter(self) -> DirectFilter | None:
        """Built when first needed. If it does not fit, its queries are measured against every row."""
        try:
            self._second_filter = self._second_filter or DirectFilter(self.placement, self.rows)
        except torch.OutOfMemoryError:
            return None
        return self._second_filter

    def _filtered(self, chosen: TensorFilter | DirectFilter, group_size: int, k: int, queries: DeviceRows) -> Attempt:
        capacity = self._capacity(k)

        def search(part: DeviceRows) -> Attempt:
            points = chosen.place(part)
            minima = chosen.scan(points, group_size)
            # Any k rows give a radius that holds the k nearest. Promising ones give a small one.
            seeds = minima.promising(len(part.values), k)
            radii = self.measure.radii(self.measure.distances(part, self.rows, seeds, None, lanes=k).amax(1))
            members, counts = minima.under(chosen.bound.cuts(points, radii), capacity)
            distances = self.measure.distances(part, self.rows, members, counts, lanes=32 * math.ceil(k / 16))
            return *first_k(distances, members, counts, k), counts

        return _in_parts(search, queries, 12 * (self.shape[0] // group_size + capacity) + 32 * self.shape[1])

    def _unfiltered(self, k: int, queries: DeviceRows) -> Attempt:
        def search(part: DeviceRows) -> Attempt:
            distances, indices = first_k_of_all(self.measure.all_distances(part, self.rows), k)
            return distances, indices, indices.new_full((len(indices),), k, dtype=torch.int32)

        return _in_parts(search, queries, _SORT_BYTES * self.shape[0])


def _in_parts(search: Callable[[DeviceRows], Attempt], queries: DeviceRows, bytes_each: int) -> Attempt:
    parts: list[Attempt] = []
    in_chunks(lambda span: parts.append(search(queries.take(span))), len(queries.values), bytes_each)
    return parts[0] if len(parts) == 1 else tuple(map(torch.cat, zip(*parts, strict=True)))


def _build_bytes(X: Any, metric: Metric) -> int:
    """The peak of a build: the rows, their points, the whitened rows if any, and a few numbers a row."""
    n_rows, width = X.shape
    cell = device_type(X).itemsize + (2 if metric.p == 2 else 4) + (16 if metric.kind.estimate == "covariance" else 0)
    return int(n_rows * (width * cell + 48))
