"""What a search keeps for each query: its k nearest rows, or those within a radius.

A collector offers a bound, beyond which no row is wanted, and accepts candidates in any order.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import kernel, pinned
from nearkin.kernels.network import BLOCK, sorted_lanes
from nearkin.kernels.routines import INTEGER, array_of, tuple_of
from nearkin.kernels.select import insert, keep_smallest
from nearkin.kernels.simd import (
    BIT,
    FLOAT64,
    INT32,
    INT64,
    Array,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    line,
    loop,
    minimum,
    scratch,
    set_bits,
    trailing_zeros,
    when,
    where,
)
from nearkin.kernels.sorting import Spare, copy_pairs, sort_first

Root = Callable[[Value], Value]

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
    k: Any  #: 0 in a radius search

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

    def part(self, span: slice) -> "Collector":
        """A run of the queries, which shares this collector's memory."""
        return Collector(self.distances[span], self.rows[span], self.counts[span], self.bounds[span], self.k)

    def replace(self, which: Any, other: "Collector") -> None:
        """Take what some queries hold from another collector."""
        for own, theirs in zip(self[:4], other[:4], strict=True):
            own[which] = theirs

    def held(self) -> tuple[Any, Any]:
        """The distances and rows that all queries hold, end to end."""
        distances, rows = np.empty(self.counts.sum()), np.empty(self.counts.sum(), _INT64)
        _gather(self, distances, rows)
        return distances, rows


COLLECTOR = tuple_of(Collector, array_of(float, 2), array_of(np.int64, 2), array_of(np.int64), array_of(float), INTEGER)


@emitted
def tighten(collector: Collector, query: Value) -> None:
    """Bring a buffered query's bound up to date."""
    k, count = collector.k, collector.counts.load(query)
    with when((k > SORTED_K) & (count >= k), rarely=False):
        kept, bound = keep_smallest(collector.distances.line(query), collector.rows.line(query), count, k)
        collector.counts.store(query, kept)
        collector.bounds.store(query, bound)


def _insert(collector: Collector, query: Value, distance: Value, row: Value) -> None:
    """Put a row into a sorted list, if it belongs there."""
    k, distances, rows = collector.k, collector.distances.line(query), collector.rows.line(query)
    with when(distance <= collector.bounds.load(query), rarely=False):
        count, belongs = collector.counts.load(query), Variable(constant(1, BIT))
        with when((count == k) & (distance == distances.load(k - 1))):
            belongs.value = row < rows.load(k - 1)
        with when(belongs.value, rarely=False):
            collector.counts.store(query, count := minimum(count + 1, k))
            insert.emit(distances, rows, constant(0, INT64), count - 1, distance, row)
            with when(count == k, rarely=False):
                collector.bounds.store(query, distances.load(k - 1))


def _append(collector: Collector, query: Value, pairs: Iterable[tuple[Value, Value]]) -> None:
    """Add (distance, row) pairs to a buffer, which must have room, or count them in a radius search, which need not."""
    distances, rows, bound = collector.distances.line(query), collector.rows.line(query), collector.bounds.load(query)
    count = Variable(collector.counts.load(query))
    for distance, row in pairs:
        with when(count.value < rows.size, rarely=False):
            distances.store(count.value, distance)
            rows.store(count.value, row)
        count.value += (distance <= bound).to(INT64)
    collector.counts.store(query, count.value)


def _is_sorted(collector: Collector) -> Value:
    return (collector.k > 0) & (collector.k <= SORTED_K)


def _make_room(collector: Collector, query: Value) -> None:
    with when(collector.counts.load(query) + GROUP > collector.rows.shape[1]):
        tighten.emit(collector, query)


@emitted
def accept(collector: Collector, query: Value, distance: Value, row: Value) -> None:
    with when(_is_sorted(collector), rarely=False):
        _insert(collector, query, distance.to(FLOAT64), row)
    with when(~_is_sorted(collector), rarely=False):
        _append(collector, query, [(distance.to(FLOAT64), row)])
        _make_room(collector, query)


def _order(distances: Array, mask: Value, k: Value, lanes: Array) -> Value:
    """List a mask's lanes by the leading bits of their distances. Returns how many can be among the k nearest."""
    numbers = constant(list(range(GROUP)), INT32)
    leading = ((distances.load(0, GROUP) + 0.0).view(INT64) >> 32).to(INT32)  # the sum turns -0.0 into 0.0
    leading ^= leading.shift_signed(31) >> 1  # the bits of negative products run backwards
    is_listed = (mask.to(INT32).repeat(GROUP) >> numbers) & 1 != 0
    keys, count = where(is_listed, leading & -GROUP, 2**31 - GROUP) | numbers, Variable(constant(0, INT64))

    def sort(some: Value) -> None:
        """The count stays 0 if a key that is wanted is not among these."""
        lanes.store(0, sorted_lanes(some, some.lanes))
        last = lanes.load(minimum(k, apply("ctpop", mask)) - 1)
        last = minimum(last | (GROUP - 1), 2**31 - 1 - 2 * GROUP) + GROUP  # totals a step apart can have one root
        own, wanted = (apply("ctpop", (vector <= last).bits()) for vector in (some, keys))
        count.value = where(own == wanted, wanted, 0)

    with when((mask < 1 << 8) | (k <= 3), rarely=False):  # the best of each four lanes usually hold all that is wanted
        sort(reduce(minimum, (keys.pick(range(first, first + 8)) for first in range(0, GROUP, 8))))
    with when(count.value == 0, rarely=False):
        sort(keys)
    return count.value


def accept_group(
    collector: Collector, query: Value, mask: Value, totals: Array, rows: Array, first: Value, root: Root = lambda x: x
) -> None:
    """Accept ``rows[first + lane]`` at the distance ``root(totals[lane])`` for each lane of a mask of GROUP bits.

    A sorted list takes many rows far quicker in order: each then goes to the end or nowhere, which is predictable.
    """
    with when(_is_sorted(collector), rarely=False):
        lanes, count, left = scratch(np.int32), Variable(apply("ctpop", mask)), Variable(mask)
        is_ordered = count.value > 4
        with when(is_ordered, rarely=False):
            count.value = _order(totals, mask, collector.k, lanes)
        for position in loop(0, count.value):
            lane = where(is_ordered, lanes.load(position).to(INT64) & (GROUP - 1), trailing_zeros(left.value))
            left.value &= left.value - 1
            _insert(collector, query, root(totals.load(lane)), rows.load(first + lane))
    with when(~_is_sorted(collector), rarely=False):
        _append(collector, query, ((root(totals.load(lane)), rows.load(first + lane)) for lane in set_bits(mask)))
        _make_room(collector, query)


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
