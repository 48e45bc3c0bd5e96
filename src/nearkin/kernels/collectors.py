"""What a search keeps for each query: its k nearest rows, or those within a radius.

A collector offers a bound, beyond which no row is wanted, and accepts candidates in any order.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.select import arrange, insert, sort_first
from nearkin.kernels.simd import line

#: Up to this k the neighbours are kept sorted. Above it they are buffered, and quickselect keeps the cost linear.
SORTED_K = 24
_INT64 = np.dtype(np.int64)


class Collector(NamedTuple):
    distances: Any  #: float64 (queries, capacity)
    rows: Any  #: int64, likewise
    counts: Any  #: rows held; in a radius search, rows found, which may exceed the capacity
    bounds: Any
    k: int  #: 0 in a radius search

    @classmethod
    def empty(cls, count: int, k: int, radii: Any = None, capacity: int = 0) -> "Collector":
        shape = count, k + k // 2 if k > SORTED_K else k or capacity
        bounds = np.empty(count)
        bounds[...] = np.inf if radii is None else radii
        return cls(np.empty(shape), np.empty(shape, _INT64), np.zeros(count, _INT64), bounds, k)

    def replace(self, which: Any, other: "Collector") -> None:
        """Take what some queries hold from another collector."""
        for own, theirs in zip(self[:4], other[:4], strict=True):
            own[which] = theirs

    def held(self) -> tuple[Any, Any]:
        """The distances and rows that all queries hold, end to end."""
        distances, rows = np.empty(self.counts.sum()), np.empty(self.counts.sum(), _INT64)
        _gather(self, distances, rows)
        return distances, rows


@helper
def tighten(collector: Collector, query: int) -> None:
    """Bring a buffered query's bound up to date."""
    k = collector.k
    if k > SORTED_K and collector.counts[query] >= k:
        distances = line(collector.distances, query)
        arrange(distances, line(collector.rows, query), 0, collector.counts[query], k - 1, k)
        collector.counts[query], collector.bounds[query] = k, distances[k - 1]


@helper
def accept(collector: Collector, query: int, distance: float, row: int) -> None:
    at, k = np.uint64(query), collector.k
    if distance > collector.bounds[at]:
        return
    distances, rows, count = line(collector.distances, query), line(collector.rows, query), collector.counts[at]
    if 0 < k <= SORTED_K:
        last = np.uint64(k - 1)
        if count == k and distance == distances[last] and row > rows[last]:
            return
        collector.counts[at] = count = min(count + 1, k)
        insert(distances, rows, 0, count - 1, distance, row)
        if count == k:
            collector.bounds[at] = distances[last]
        return
    if count < len(rows):
        distances[np.uint64(count)], rows[np.uint64(count)] = distance, row
    collector.counts[at] = count + 1
    if count + 1 == len(rows):
        tighten(collector, query)


@kernel
def _sort(collector: Collector, spare_distances: Any, spare_rows: Any, buckets: Any) -> None:
    for query in range(len(collector.counts)):
        distances, rows, count = line(collector.distances, query), line(collector.rows, query), collector.counts[query]
        if count <= len(rows):
            collector.counts[query] = min(count, collector.k) if collector.k else count
            sort_first(distances, rows, count, collector.counts[query], spare_distances, spare_rows, buckets)


@kernel
def _gather(collector: Collector, distances: Any, rows: Any) -> None:
    place = 0
    for query in range(len(collector.counts)):
        for slot in range(collector.counts[query]):
            distances[place], rows[place] = collector.distances[query, slot], collector.rows[query, slot]
            place += 1


def finish(collector: Collector) -> None:
    """Order each query's rows by (distance, row)."""
    if not 0 < collector.k <= SORTED_K:
        capacity = collector.rows.shape[1]
        _sort(collector, np.empty(capacity), np.empty(capacity, _INT64), np.empty(2 * capacity + 2, _INT64))
