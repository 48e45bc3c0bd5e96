"""Selection and sorting of (key, row) pairs held in two flat arrays.

The rows of a range differ, so no two pairs are equal, and repeated keys cannot make either quadratic.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.kernels.jit import helper, subroutine
from nearkin.kernels.simd import (
    FLOAT64,
    INT64,
    Array,
    Integer,
    Real,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    maximum,
    minimum,
    stack,
    where,
)

_SHORT = 10


@helper
def insert(keys: Any, rows: Any, start: int, position: int, key: float, row: int) -> None:
    """Put a pair into the sorted range [start, position), which grows by one."""
    at, first, one = np.uint64(position), np.uint64(start), np.uint64(1)
    while at > first and (keys[at - one] > key or (keys[at - one] == key and rows[at - one] > row)):
        keys[at], rows[at] = keys[at - one], rows[at - one]
        at -= one
    keys[at], rows[at] = key, row


@emitted
def _partition(keys: Array, rows: Array, start: Value, stop: Value, pivot: Value) -> Integer:
    """Move the pairs that precede the one at ``pivot`` to its left, without branching, and return its new place."""
    last = stop - 1
    pivot_key, pivot_row = keys.load(pivot), rows.load(pivot)
    keys.store(pivot, keys.load(last))
    rows.store(pivot, rows.load(last))
    boundary = Variable(start)

    def place(position: Value, key: Value, row: Value) -> None:
        for array, item in ((keys, key), (rows, row)):
            array.store(position, array.load(boundary.value))
            array.store(boundary.value, item)

    for position in loop(start, last):
        key, row = keys.load(position), rows.load(position)
        place(position, key, row)
        boundary.value += ((key < pivot_key) | ((key <= pivot_key) & (row < pivot_row))).to(INT64)
    place(last, pivot_key, pivot_row)
    return boundary.value


@emitted
def _pivot(keys: Array, start: Value, stop: Value, target: Value, count: Value) -> Integer:
    """Of ``count`` pairs spread over the range, the one whose rank among them is nearest to the target's in it."""
    size = stop - start
    step = size // count
    first = start + (((start * 31 + stop) * 0x2545F4914F6CDD1D) >> 40) % step  # no period of the data lines up
    wanted = (target - start) * count // size
    best, best_miss = Variable(first), Variable(count)
    for candidate in loop(first, first + step * count, step):
        key, rank = keys.load(candidate), Variable(constant(0, INT64))
        for other in loop(first, first + step * count, step):
            rank.value += ((keys.load(other) < key) | ((keys.load(other) == key) & (other < candidate))).to(INT64)
        miss = maximum(rank.value - wanted, wanted - rank.value)
        best.value, best_miss.value = (
            where(miss < best_miss.value, candidate, best.value),
            minimum(miss, best_miss.value),
        )
    return best.value


@subroutine
def arrange(keys: Any, rows: Any, start: int, stop: int, low: int, high: int) -> None:
    """Put the pairs that belong at positions [low, high) of the sorted range there, with the smaller ones before."""
    waiting, depth = stack(np.int64), 0
    while True:
        while stop - start > _SHORT:
            size = stop - start
            target = low if high - low == 1 and size > 64 else (start + stop) >> 1
            count = 3 if size <= 256 else 9 if size <= 4096 else 41
            middle = _partition(keys, rows, start, stop, _pivot(keys, start, stop, target, count))
            if middle + 1 >= high:
                stop = middle
            elif middle <= low:
                start = middle + 1
            else:  # the larger side waits, so the stack stays shallow
                if middle - start < stop - middle:
                    waiting[depth], waiting[depth + 1], stop = middle + 1, stop, middle
                else:
                    waiting[depth], waiting[depth + 1], start = start, middle, middle + 1
                depth += 2
            if stop <= low or start >= high:
                start = stop
        for position in range(start + 1, stop):
            insert(keys, rows, start, position, keys[position], rows[position])
        if depth == 0:
            return
        depth -= 2
        start, stop = waiting[depth], waiting[depth + 1]


def _fold(keys: Array, count: Value, first: Value, step: Callable[[Value, Value], Value], filler: Any) -> Value:
    """Fold at least eight keys into the lanes of ``first``. Lanes that have no key get ``filler``."""
    total, whole = Variable(first), count & -8
    for position in loop(0, whole, 8):
        total.value = step(total.value, keys.load(position, 8))
    is_new = constant(list(range(8)), INT64) >= 8 - (count - whole)
    return step(total.value, where(is_new, keys.load(count - 8, 8), filler))


@emitted
def _least(keys: Array, count: Value) -> Real:
    return _fold(keys, count, keys.load(0, 8), minimum, keys.load(0)).reduce(minimum)


@emitted
def _greatest(keys: Array, count: Value) -> Real:
    return _fold(keys, count, keys.load(0, 8), maximum, keys.load(0)).reduce(maximum)


@emitted
def _count_up_to(keys: Array, count: Value, limit: Value) -> Integer:
    counts = _fold(keys, count, constant(0, INT64, 8), lambda total, some: total + (some <= limit).to(INT64), np.nan)
    return counts.reduce(Value.__add__)


@emitted
def _keep_up_to(keys: Array, rows: Array, count: Value, limit: Value) -> Integer:
    kept = Variable(constant(0, INT64))
    for position in loop(0, count):
        keys.store(kept.value, key := keys.load(position))
        rows.store(kept.value, rows.load(position))
        kept.value += (key <= limit).to(INT64)
    return kept.value


@helper
def keep_smallest(keys: Any, rows: Any, count: int, wanted: int) -> tuple[int, float]:
    """Keep the ``wanted`` smallest pairs and few more. Returns their number, and a limit on their keys.

    A few counts in vectors usually find such a limit. Where ties or outliers prevent that, quickselect does.
    """
    low, high, most = _least(keys, count), _greatest(keys, count), wanted + wanted // 16
    if count <= most:
        return count, high
    for _ in range(10):
        limit = low / 2 + high / 2
        within = _count_up_to(keys, count, limit)
        if wanted <= within <= most:
            return _keep_up_to(keys, rows, count, limit), limit
        low, high = (limit, high) if within < wanted else (low, limit)
    arrange(keys, rows, 0, count, wanted - 1, wanted)
    return wanted, keys[wanted - 1]


@emitted
def _deal(
    keys: Array, rows: Array, count: Value, extent: list[Value], spare_keys: Array, spare_rows: Array, starts: Array
) -> Integer:
    """Counting sort into twice as many buckets as pairs, evenly spaced by key. Returns the size of the fullest.

    ``starts`` ends up with where each bucket stops.
    """
    for position in loop(0, count):
        starts.store(2 * position, constant(0, INT64, 2))
    last = (2 * count - 1).to(FLOAT64)
    scale = last / (extent[1] - extent[0])

    def bucket(key: Value) -> Value:
        return minimum((key - extent[0]) * scale, last).to(INT64)  # equal or infinite keys give NaN: the last bucket

    for position in loop(0, count):
        at = bucket(keys.load(position))
        starts.store(at, starts.load(at) + 1)
    total, fullest = Variable(constant(0, INT64)), Variable(constant(0, INT64))
    for at in loop(0, 2 * count):
        size = starts.load(at)
        starts.store(at, total.value)
        total.value, fullest.value = total.value + size, maximum(size, fullest.value)
    for position in loop(0, count):
        key = keys.load(position)
        place = starts.load(at := bucket(key))
        spare_keys.store(place, key)
        spare_rows.store(place, rows.load(position))
        starts.store(at, place + 1)
    return fullest.value


@helper
def sort_first(keys: Any, rows: Any, count: int, wanted: int, spare_keys: Any, spare_rows: Any, starts: Any) -> None:
    """Put the ``wanted`` smallest of ``count`` pairs first, in order: in linear time unless the keys bunch."""
    if count <= _SHORT:
        return arrange(keys, rows, 0, count, 0, count)
    fullest = _deal(keys, rows, count, (_least(keys, count), _greatest(keys, count)), spare_keys, spare_rows, starts)
    if fullest > 2 * _SHORT:
        start = 0
        for bucket in range(2 * count):
            if starts[bucket] - start > _SHORT and start < wanted:
                arrange(spare_keys, spare_rows, start, starts[bucket], start, wanted)
            start = starts[bucket]
    for position in range(min(count, wanted + 2 * _SHORT)):  # as far as an unsorted bucket can reach
        insert(keys, rows, 0, position, spare_keys[np.uint64(position)], spare_rows[np.uint64(position)])
    return None
