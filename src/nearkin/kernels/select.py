"""Selection among (key, row) pairs held in two flat arrays.

The rows of a range differ, so no two pairs are equal, and repeated keys cannot make either quadratic.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.kernels.jit import subroutine
from nearkin.kernels.simd import (
    INT32,
    INT64,
    Array,
    Integer,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    loop,
    loop_while,
    maximum,
    minimum,
    stack,
    trailing_zeros,
    when,
    where,
)

_SHORT, _BLOCK = 10, 32


@emitted
def insert(keys: Array, rows: Array, start: Value, position: Value, key: Value, row: Value) -> None:
    """Put a pair into the sorted range [start, position), which grows by one."""
    at = Variable(position)

    def follows() -> Value:
        result = Variable(at.value > start)
        with when(result.value, rarely=False):
            before = keys.load(at.value - 1)
            result.value = before > key
            with when(before == key):
                result.value = rows.load(at.value - 1) > row
        return result.value

    for _ in loop_while(follows):
        keys.store(at.value, keys.load(at.value - 1))
        rows.store(at.value, rows.load(at.value - 1))
        at.value -= 1
    keys.store(at.value, key)
    rows.store(at.value, row)


@emitted
def _partition(keys: Array, rows: Array, start: Value, stop: Value, pivot: Value) -> Integer:
    """Move the pairs that precede the one at ``pivot`` to its left, without branching, and return its new place."""
    last = stop - 1
    pivot_key, pivot_row = keys.load(pivot), rows.load(pivot)
    keys.store(pivot, keys.load(last))
    rows.store(pivot, rows.load(last))
    keys.store(last, pivot_key)
    rows.store(last, pivot_row)

    def precede(first: Value, lanes: int | None = None) -> Value:
        key, row = keys.load(first, lanes), rows.load(first, lanes)
        return (key < pivot_key) | ((key <= pivot_key) & (row < pivot_row))

    def swap(left: Value, right: Value) -> None:
        pairs = [(array, array.load(left), array.load(right)) for array in (keys, rows)]
        for array, on_left, on_right in pairs:
            array.store(left, on_right)
            array.store(right, on_left)

    # Blocks from both ends trade the pairs that are on the wrong side, which moves only a quarter of all pairs.
    boundary, end = Variable(start), Variable(last)
    for _ in loop_while(lambda: end.value - boundary.value >= 2 * _BLOCK):
        firsts = boundary.value, end.value - _BLOCK
        wrong = Variable((~precede(firsts[0], _BLOCK)).bits()), Variable(precede(firsts[1], _BLOCK).bits())
        for _ in loop(0, minimum(*(apply("ctpop", mask.value) for mask in wrong))):
            swap(*(first + trailing_zeros(mask.value) for first, mask in zip(firsts, wrong, strict=True)))
            for mask in wrong:
                mask.value &= mask.value - 1
        boundary.value += (wrong[0].value == 0).to(INT64) * _BLOCK
        end.value -= (wrong[1].value == 0).to(INT64) * _BLOCK
    for position in loop(boundary.value, end.value):
        step = precede(position).to(INT64)
        swap(position, boundary.value)
        boundary.value += step
    swap(last, boundary.value)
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
    is_new = constant(list(range(8)), INT32) >= (8 - (count - whole)).to(INT32)
    return step(total.value, where(is_new, keys.load(count - 8, 8), filler))


def extreme(keys: Array, count: Value, pick: Callable[[Value, Value], Value]) -> Value:
    """The ``minimum`` or ``maximum`` of at least eight keys."""
    return _fold(keys, count, keys.load(0, 8), pick, keys.load(0)).reduce(pick)


def _count_up_to(keys: Array, count: Value, limit: Value) -> Value:
    tally = INT64 if limit.is_float else INT32
    above = _fold(keys, count, constant(0, tally, 8), lambda total, some: total + (some > limit).to(tally), limit)
    return count - above.reduce(Value.__add__).to(INT64)


def find_limit(keys: Array, count: Value, fewest: Value, most: Value, grain: Any = 0) -> tuple[Value, Value]:
    """A limit that at least ``fewest`` of eight or more keys are within, and how many are.

    Bisection counts in vectors, and does not branch on a key. Unless ties or outliers prevent it, it soon finds a
    limit that holds no more than ``most``. Keys that differ by ``grain`` or less count as tied.
    """
    low, high, within = (
        Variable(extreme(keys, count, minimum)),
        Variable(extreme(keys, count, maximum)),
        Variable(count),
    )
    is_float, tries = high.value.is_float, Variable(constant(0, INT64))
    most_tries = 16 if is_float else 32
    for _ in loop_while(lambda: (within.value > most) & (low.value + grain < high.value) & (tries.value < most_tries)):
        limit = low.value / 2 + high.value / 2 if is_float else low.value + ((high.value - low.value) >> 1)
        found = _count_up_to(keys, count, limit)
        low.value = where(found < fewest, limit if is_float else limit + 1, low.value)
        high.value, within.value = where(found < fewest, high.value, limit), where(found < fewest, within.value, found)
        tries.value += 1
    return high.value, within.value


def keep_smallest(keys: Array, rows: Array, count: Value, wanted: Value) -> tuple[Value, Value]:
    """Keep the ``wanted`` smallest pairs and few more. Returns their number, and their largest key.

    Where ties or outliers hide a limit that does so, quickselect takes over.
    """
    most = wanted + wanted // 16
    (limit, within), kept = find_limit(keys, count, wanted, most), Variable(constant(0, INT64))
    for position in loop(0, where(within < count, count, 0)):
        keys.store(kept.value, key := keys.load(position))
        rows.store(kept.value, rows.load(position))
        kept.value += (key <= limit).to(INT64)
    start, stop = Variable(constant(0, INT64)), Variable(within)
    for _ in loop_while(lambda: stop.value > most):
        pivot = _pivot.emit(keys, start.value, stop.value, wanted - 1, minimum(stop.value - start.value, 3))
        middle = _partition.emit(keys, rows, start.value, stop.value, pivot)
        start.value = where(middle < wanted, middle + 1, start.value)
        stop.value = where(middle < wanted - 1, stop.value, maximum(middle, wanted))
    return stop.value, extreme(keys, stop.value, maximum)
