"""What a search keeps for each query: its k nearest rows, or those within a radius.

A collector offers a bound, beyond which no row is wanted, and accepts candidates in any order.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper, kernel, subroutine
from nearkin.kernels.select import insert, keep_smallest, sort_first
from nearkin.kernels.simd import (
    INT32,
    INT64,
    Array,
    Value,
    Variable,
    constant,
    count_bits,
    emitted,
    line,
    loop,
    lowest_bit,
    stack,
    where,
)

#: Up to this k the neighbours are kept sorted. Above it they are buffered, and selection keeps the cost linear.
SORTED_K = 32
#: Searchers hand over up to this many rows at a time.
GROUP = 32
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


@subroutine
def tighten(collector: Collector, query: int) -> None:
    """Bring a buffered query's bound up to date."""
    k, count = collector.k, collector.counts[query]
    if k > SORTED_K and count >= k:
        kept, bound = keep_smallest(line(collector.distances, query), line(collector.rows, query), count, k)
        collector.counts[query], collector.bounds[query] = kept, bound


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


@emitted
def _order(distances: Array, mask: Value, lanes: Array) -> None:
    """List a mask's lanes by the leading bits of their distances. It counts each one's rank, and so does not branch."""
    numbers = constant(list(range(GROUP)), INT32)
    leading = (distances.load(0, GROUP).view(INT64) >> 32).to(INT32)
    leading ^= leading.shift_signed(31) >> 1  # the bits of negative products run backwards
    keys = where(((mask.to(INT32).repeat(GROUP) >> numbers) & 1) != 0, leading & -GROUP, 2**31 - GROUP) | numbers
    lanes.store(GROUP, keys)
    ranks = Variable(constant(0, INT32, GROUP))
    for pair in loop(GROUP, 2 * GROUP, 2):
        ranks.value += (lanes.load(pair) < keys).to(INT32) + (lanes.load(pair + 1) < keys).to(INT32)
    lanes.store(GROUP, ranks.value)
    for lane in range(GROUP):
        lanes.store(lanes.load(GROUP + lane), constant(lane, INT32))


@helper
def accept_group(collector: Collector, query: int, mask: int, distances: Any, rows: Any, first: int) -> None:
    """Accept ``rows[first + lane]`` at ``distances[lane]`` for each lane of a mask of GROUP bits.

    A sorted list takes many rows far quicker in order: each then goes to the end or nowhere, which is predictable.
    """
    lanes, count = stack(np.int32), count_bits(mask)
    is_ordered = count > 6 and 1 < collector.k <= SORTED_K
    if is_ordered:
        _order(distances, mask, lanes)
    for position in range(count):
        lane = np.int64(lanes[np.uint64(position)]) if is_ordered else lowest_bit(mask)
        mask &= mask - 1
        accept(collector, query, distances[np.uint64(lane)], rows[np.uint64(first + lane)])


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


@kernel
def scatter(collector: Collector, places: Any, distances: Any, rows: Any) -> None:
    """Copy each query's k rows to its place in the answer."""
    for query in range(len(places)):
        for slot in range(np.uint64(collector.k)):
            at = np.uint64(places[query]), slot
            distances[at], rows[at] = collector.distances[query, slot], collector.rows[query, slot]


def finish(collector: Collector) -> None:
    """Order each query's rows by (distance, row)."""
    if not 0 < collector.k <= SORTED_K:
        capacity = collector.rows.shape[1]
        _sort(collector, np.empty(capacity), np.empty(capacity, _INT64), np.empty(2 * capacity + 2, _INT64))
