"""What a search keeps for each query: its k nearest rows, or those within a radius.

A collector offers a bound, beyond which no row is wanted, and accepts candidates in any order.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper, kernel, pinned, subroutine
from nearkin.kernels.network import BLOCK, sorted_lanes
from nearkin.kernels.select import insert, keep_smallest
from nearkin.kernels.simd import (
    INT32,
    INT64,
    Array,
    Integer,
    Value,
    Variable,
    apply,
    constant,
    count_bits,
    emitted,
    line,
    lowest_bit,
    minimum,
    set_bits,
    stack,
    when,
    where,
)
from nearkin.kernels.sorting import Spare, copy_pairs, sort_first

#: Up to this k the neighbours are kept sorted. Above it they are buffered, and selection keeps the cost linear.
SORTED_K = 32
#: Searchers hand over up to this many rows at a time.
GROUP = BLOCK
_INT64, _INFINITY = np.dtype(np.int64), np.array([np.inf])


class Collector(NamedTuple):
    distances: Any  #: float64 (queries, capacity)
    rows: Any  #: int64, likewise
    counts: Any  #: rows held; in a radius search, rows found, which may exceed the capacity
    bounds: Any
    k: int  #: 0 in a radius search

    @classmethod
    def empty(cls, count: int, k: int, radii: Any = None, capacity: int = 0) -> "Collector":
        shape = count, k + k // 2 + GROUP if k > SORTED_K else k or capacity
        bounds = _INFINITY.repeat(count) if radii is None else np.full(count, radii, np.float64)
        return tuple.__new__(cls, (np.empty(shape), np.empty(shape, _INT64), np.zeros(count, _INT64), bounds, k))

    @classmethod
    def within_answer(cls, distances: Any, rows: Any) -> "Collector":
        """An empty collector for up to SORTED_K neighbours, which keeps them in some lines of the answer itself."""
        count, k = rows.shape
        return tuple.__new__(cls, (distances, rows, np.zeros(count, _INT64), _INFINITY.repeat(count), k))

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
def _take(collector: Collector, query: int, distance: float, row: int) -> None:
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


@helper
def accept(collector: Collector, query: int, distance: float, row: int) -> None:
    _take(collector, query, distance, row)
    if collector.k > SORTED_K and collector.counts[query] == collector.rows.shape[1]:
        tighten(collector, query)


@emitted
def _order(distances: Array, mask: Value, k: Value, lanes: Array) -> Integer:
    """List a mask's lanes by the leading bits of their distances. Returns how many can be among the k nearest."""
    count = Variable(k)
    for size, applies in ((8, mask < 1 << 8), (GROUP, mask >= 1 << 8)):
        with when(applies, rarely=False):
            numbers = constant(list(range(size)), INT32)
            leading = ((distances.load(0, size) + 0.0).view(INT64) >> 32).to(INT32)  # the sum turns -0.0 into 0.0
            leading ^= leading.shift_signed(31) >> 1  # the bits of negative products run backwards
            is_listed = (mask.to(INT32).repeat(size) >> numbers) & 1 != 0
            keys = where(is_listed, leading & -GROUP, 2**31 - GROUP) | numbers
            lanes.store(0, sorted_lanes(keys, size))
            last = lanes.load(minimum(k, apply("ctpop", mask)) - 1) | (GROUP - 1)
            count.value = apply("ctpop", (keys <= last + GROUP).bits())  # squares a step apart can have one root
    return count.value


@emitted
def _append(collector: Collector, query: Value, mask: Value, distances: Array, rows: Array, first: Value) -> None:
    start = query * collector.rows.shape[1]
    place = Variable(start + collector.counts.load(query))
    for lane in set_bits(mask):
        collector.distances.store(place.value, distances.load(lane))
        collector.rows.store(place.value, rows.load(first + lane))
        place.value += 1
    collector.counts.store(query, place.value - start)


@helper
def accept_group(
    collector: Collector, query: int, mask: int, distances: Any, rows: Any, first: int, are_squares: bool
) -> None:
    """Accept ``rows[first + lane]`` at ``distances[lane]`` for each lane of a mask of GROUP bits.

    Up to SORTED_K, the distances may come squared. A sorted list takes many rows far quicker in order: each then goes
    to the end or nowhere, which is predictable.
    """
    if collector.k > SORTED_K:
        _append(collector, query, mask, distances, rows, first)
        if collector.counts[query] + GROUP > collector.rows.shape[1]:
            tighten(collector, query)
        return
    lanes, count = stack(np.int32), count_bits(mask)
    is_ordered = count > 4 and collector.k > 0
    if is_ordered:
        count = _order(distances, mask, collector.k, lanes)
    for position in range(count):
        lane = np.int64(lanes[np.uint64(position)] & (GROUP - 1)) if is_ordered else lowest_bit(mask)
        mask &= mask - 1
        distance = distances[np.uint64(lane)]
        _take(collector, query, np.sqrt(distance) if are_squares else distance, rows[np.uint64(first + lane)])


@kernel
def _sort(collector: Collector, spare: Spare, places: Any, distances: Any, rows: Any) -> None:
    for query in range(len(collector.counts)):
        count = collector.counts[query]
        if count <= collector.rows.shape[1]:
            collector.counts[query] = wanted = min(count, collector.k) if collector.k else count
            sort_first(line(collector.distances, query), line(collector.rows, query), count, wanted, spare)
            copy_pairs(spare.keys, spare.rows, wanted, line(distances, places[query]), line(rows, places[query]))


@kernel
def absorb(collector: Collector, other: Collector) -> None:
    """Accept what a search of other rows has collected for the same queries."""
    for query in range(len(other.counts)):
        for slot in range(other.counts[query]):
            accept(collector, query, other.distances[query, slot], other.rows[query, slot])


@kernel
def _gather(collector: Collector, distances: Any, rows: Any) -> None:
    place = 0
    for query in range(len(collector.counts)):
        for slot in range(collector.counts[query]):
            distances[place], rows[place] = collector.distances[query, slot], collector.rows[query, slot]
            place += 1


@kernel
def _scatter(collector: Collector, places: Any, distances: Any, rows: Any) -> None:
    for query in range(len(places)):
        own, place = (line(collector.distances, query), line(collector.rows, query)), places[query]
        copy_pairs(own[0], own[1], collector.k, line(distances, place), line(rows, place))


def deliver(collector: Collector, places: Any, distances: Any, rows: Any) -> None:
    """Write each query's rows, ordered by (distance, row), to the line of the answer that ``places`` names."""
    if 0 < collector.k <= SORTED_K:
        pinned(_scatter).call(collector, places, distances, rows)
    else:
        pinned(_sort).call(collector, Spare.empty(collector.rows.shape[1]), places, distances, rows)


def finish(collector: Collector) -> None:
    """Order each query's rows by (distance, row), where they are."""
    if not 0 < collector.k <= SORTED_K:
        deliver(collector, np.arange(len(collector.counts)), collector.distances, collector.rows)
