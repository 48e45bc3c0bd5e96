"""The engine: takes each query down the ladder of filters until one leaves few enough candidates."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from nearkin.search.gpu import refuse_sparse
from nearkin.search.gpu.filters import DirectFilter, Filter, TensorFilter
from nearkin.search.gpu.groups import SMALLEST_GROUP, group_size_for
from nearkin.search.gpu.memory import device_type, in_chunks, needing, require_finite, upload
from nearkin.search.gpu.placement import Placement
from nearkin.search.gpu.space import Space, Table
from nearkin.search.inputs import is_tensor
from nearkin.search.metric import Metric

#: Distances and row numbers (queries × k), and which queries they answer. The other lines hold nothing.
Attempt = tuple[Tensor, Tensor, Tensor]
#: A way to search, and the most bytes that it takes for one query.
Rung = tuple[Callable[[Table], Attempt], int]

_PAIR_BYTES = 64  # to measure and sort one candidate
_MOST_ROWS = 2**31 - 2**12  # places are int32, padding included


class GpuEngine:
    """Exact k-nearest search over a copy of the rows X on one device."""

    def __init__(self, X: Any, metric: Metric, device: torch.device, threads: int = 1) -> None:
        self.device, self.threads = device, threads
        self.shape = n_rows, width = tuple(X.shape)
        if n_rows > _MOST_ROWS:
            raise ValueError(f"One GPU searches at most {_MOST_ROWS:,} rows, but X has {n_rows:,}.")
        self._lock = threading.Lock()  # searches would only compete for memory
        self._second_filter: Filter | None = None
        with self._on_device(), needing(_build_bytes(X, metric), f"An index of {n_rows:,} × {width:,} values", device):
            self.space = Space(metric, device)
            self.rows = self.space.table(upload(X, device, threads))
            self.placement = Placement(self.space, self.rows)
            self.filter = (TensorFilter if self.space.power == 2 else DirectFilter)(self.placement, self.rows)
            require_finite(self.rows.values, "X")  # last, as its wait also readies the index for other streams

    def host_rows(self) -> NDArray[Any]:
        return self.rows.values.to("cpu", copy=True).numpy()

    def nearest(self, queries: Any, k: int) -> tuple[Any, Any]:
        """The k first rows by (distance, row number): arrays for an array, and tensors on a tensor's device."""
        refuse_sparse(queries, "Q")
        n_queries, home = len(queries), queries.device if is_tensor(queries) else "cpu"
        with needing(16 * n_queries * k, f"The answer to {n_queries:,} queries with k={k:,}", self.device):
            distances = torch.empty((n_queries, k), dtype=torch.float64, device=home)
            indices = torch.empty((n_queries, k), dtype=torch.int64, device=home)

        def answer(span: slice) -> None:
            values = upload(queries[span], self.device, self.threads)
            require_finite(values, "Q", span.start)
            distances[span], indices[span] = self._search(self.space.table(values), k)

        with self._lock, self._on_device(), needing(_PAIR_BYTES * self.shape[0], "One query", self.device):
            in_chunks(answer, n_queries, 4 * (8 * self.shape[1] + 16 * k))  # most of the memory is left to the rungs
        return (distances, indices) if is_tensor(queries) else (distances.numpy(), indices.numpy())

    def _on_device(self) -> Any:
        """Triton launches on the current device. Under its interpreter there is none, which -1 stands for."""
        return torch.cuda.device(self.device if self.device.type == "cuda" else -1)

    def _search(self, queries: Table, k: int) -> tuple[Tensor, Tensor]:
        count = len(queries.values)
        distances = torch.empty((count, k), dtype=torch.float64, device=self.device)
        indices = torch.empty((count, k), dtype=torch.int64, device=self.device)
        answered = torch.zeros(count, dtype=torch.bool, device=self.device)
        waiting = torch.arange(count, device=self.device)

        def attempt(search: Callable[[Table], Attempt], span: slice) -> None:
            which = waiting[span]
            distances[which], indices[which], answered[which] = search(queries.take(which))

        for search, bytes_each in self._ladder(k):
            in_chunks(partial(attempt, search), len(waiting), bytes_each)
            waiting = (~answered).nonzero()[:, 0]
            if not len(waiting):
                break
        return distances, indices

    def _ladder(self, k: int) -> Iterator[Rung]:
        n_rows, width = self.shape
        capacity = min(4096, n_rows // 8) + 8 * k  # beyond this, the next rung is cheaper than the candidates

        def rung(chosen: Filter, group_size: int) -> Rung:
            bytes_each = 8 * n_rows // group_size + _PAIR_BYTES * capacity + 32 * width
            return partial(self._filtered, chosen, group_size, capacity, k), bytes_each

        if n_rows >= 2 * k * SMALLEST_GROUP:  # a filter needs k groups, and some to discard
            group_size = group_size_for(n_rows, k)
            yield rung(self.filter, group_size)
            if isinstance(self.filter, TensorFilter):
                if group_size > SMALLEST_GROUP:
                    yield rung(self.filter, SMALLEST_GROUP)
                if direct := self._direct_filter():
                    yield rung(direct, group_size)
        yield partial(self._unfiltered, k), _PAIR_BYTES * n_rows

    def _direct_filter(self) -> Filter | None:
        """Built when first needed. If it does not fit, the last rung serves its queries."""
        try:
            self._second_filter = self._second_filter or DirectFilter(self.placement, self.rows)
        except torch.OutOfMemoryError:
            return None
        return self._second_filter

    def _filtered(self, chosen: Filter, group_size: int, capacity: int, k: int, queries: Table) -> Attempt:
        n_rows, count, order = self.shape[0], len(queries.values), self.placement.order
        points = chosen.place(queries)
        minima = chosen.scan(points, group_size)

        # Any k rows give a radius that holds the k nearest. Promising ones give a small one.
        owners = torch.arange(count * k, device=self.device) // k
        members = order[minima.promising(n_rows, count, k).flatten()]
        farthest = self.space.distances(queries, self.rows, owners, members).view(count, k).amax(1)
        places, counts = minima.under(chosen.cuts(points, self.space.radii(farthest)), n_rows, capacity)
        del minima

        answered = (counts >= k) & (counts <= capacity)
        counts = counts.long() * answered
        starts = counts.cumsum(0) - counts
        firsts = starts[:, None] + torch.arange(k, device=self.device)
        n_pairs = int(counts.sum())
        if not n_pairs:
            return firsts.double(), firsts, answered
        owners = torch.repeat_interleave(counts, output_size=n_pairs)
        members = order[places[owners, torch.arange(n_pairs, device=self.device) - starts[owners]]]
        distances = self.space.distances(queries, self.rows, owners, members)
        ranked = _lexsort(members.int(), distances, owners.int())[firsts.clamp(max=n_pairs - 1)]
        return distances[ranked], members[ranked], answered

    def _unfiltered(self, k: int, queries: Table) -> Attempt:
        distances, indices = self.space.all_distances(queries, self.rows).sort(dim=1, stable=True)
        return distances[:, :k], indices[:, :k], distances.new_ones(len(distances), dtype=torch.bool)


def _lexsort(*keys: Tensor) -> Tensor:
    """As ``numpy.lexsort``: the order by the last key, then by those before it."""
    order = keys[0].argsort()
    for key in keys[1:]:
        order = order[key[order].argsort(stable=True)]
    return order


def _build_bytes(X: Any, metric: Metric) -> int:
    """The peak of a build: the rows, their points, the whitened rows if any, and a few numbers a row."""
    n_rows, width = X.shape
    cell = device_type(X).itemsize + (2 if metric.p == 2 else 4) + (16 if metric.name == "mahalanobis" else 0)
    return int(n_rows * (width * cell + 48))
