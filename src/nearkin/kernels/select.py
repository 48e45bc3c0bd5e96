"""Quickselect and quicksort of (key, row) pairs held in two flat arrays.

The rows of a range differ, so no two pairs are equal, and repeated keys cannot make either quadratic.
"""

from typing import Any

import numpy as np

from nearkin.kernels.jit import helper, subroutine
from nearkin.kernels.simd import (
    INT64,
    Array,
    Integer,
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
