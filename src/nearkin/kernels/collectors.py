"""What a search keeps for each query: its k nearest rows, or those within a radius.

A collector offers a bound, beyond which no row is wanted, and accepts candidates in any order.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.select import arrange, insert

#: Up to this k the neighbours are kept sorted. Above it they are buffered, and quickselect keeps the cost linear.
SORTED_K = 24


class Collector(NamedTuple):
    distances: Any  #: float64, ``capacity`` for each query, end to end
    rows: Any  #: int64, likewise
    counts: Any  #: rows held; in a radius search, rows found, which may exceed the capacity
    bounds: Any
    capacity: int
    k: int  #: 0 in a radius search

    @classmethod
    def empty(cls, bounds: Any, k: int, capacity: int = 0) -> "Collector":
        capacity = capacity or (k if k <= SORTED_K else k + k // 2)
        size = len(bounds) * capacity
        return cls(np.empty(size), np.empty(size, np.int64), np.zeros(len(bounds), np.int64), bounds, capacity, k)

    def table(self, values: Any) -> Any:
        """``distances`` or ``rows`` with a line for each query."""
        return values.reshape(-1, self.capacity)

    def replace(self, which: Any, other: "Collector") -> None:
        """Take what some queries hold from another collector."""
        self.table(self.distances)[which], self.table(self.rows)[which] = map(other.table, other[:2])
        self.counts[which], self.bounds[which] = other.counts, other.bounds

    def held(self) -> tuple[Any, Any]:
        """The distances and rows that all queries hold, end to end."""
        ends = np.cumsum(self.counts)
        places = np.repeat(np.arange(len(ends)) * self.capacity - (ends - self.counts), self.counts)
        places += np.arange(len(places))
        return self.distances[places], self.rows[places]


@helper
def tighten(collector: Collector, query: int) -> None:
    """Bring a buffered query's bound up to date."""
    k, start = collector.k, query * collector.capacity
    if k > SORTED_K and collector.counts[query] >= k:
        last = start + k - 1
        arrange(collector.distances, collector.rows, start, start + collector.counts[query], last, last + 1)
        collector.counts[query], collector.bounds[query] = k, collector.distances[last]


@helper
def accept(collector: Collector, query: int, distance: float, row: int) -> None:
    distances, rows, counts, bounds, capacity, k = collector
    at = np.uint64(query)
    if distance > bounds[at]:
        return
    start, count = query * capacity, counts[at]
    if 0 < k <= SORTED_K:
        last = np.uint64(start + k - 1)
        if count == k and distance == distances[last] and row > rows[last]:
            return
        count = min(count + 1, k)
        counts[at] = count
        insert(distances, rows, start, start + count - 1, distance, row)
        if count == k:
            bounds[at] = distances[last]
        return
    if count < capacity:
        distances[np.uint64(start + count)], rows[np.uint64(start + count)] = distance, row
    counts[at] = count + 1
    if count + 1 == capacity:
        tighten(collector, query)


@kernel
def _sort(distances: Any, rows: Any, counts: Any, capacity: int, k: int) -> None:
    for query in range(len(counts)):
        start, count = query * capacity, counts[query]
        if count <= capacity:
            counts[query] = min(count, k) if k else count
            arrange(distances, rows, start, start + count, start, start + counts[query])


def finish(collector: Collector) -> None:
    """Order each query's rows by (distance, row)."""
    if not 0 < collector.k <= SORTED_K:
        _sort(collector.distances, collector.rows, collector.counts, collector.capacity, collector.k)
