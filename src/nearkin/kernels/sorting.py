"""Sort (key, row) pairs. A network sorts the keys' leading digits, and what it leaves out of order is put right."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper
from nearkin.kernels.network import BLOCK, bit_length, sort_blocks
from nearkin.kernels.select import arrange, extreme
from nearkin.kernels.simd import (
    FLOAT64,
    INT32,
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
    where,
)

_FEWEST, _MOST = 8, 1 << 20  # more pairs would leave a tag too few digits for its key


class Spare(NamedTuple):
    keys: Any
    rows: Any
    tags: Any  #: int32: a key's leading digits, and then its pair's position

    @classmethod
    def empty(cls, capacity: int) -> "Spare":
        size = capacity + 2 * BLOCK
        return cls(np.empty(size), np.empty(size, np.int64), np.empty(size, np.int32))


@emitted
def _sort_tags(keys: Array, count: Value, tags: Array) -> Integer:
    """Sort a tag for each key. Equal digits stay in their order. Returns the bits that hold a tag's position."""
    bits, low = bit_length(count), extreme(keys, count, minimum)
    steps = ((constant(1, INT64) << (31 - bits)) - 2).to(FLOAT64)
    scale = steps / (extreme(keys, count, maximum) - low)
    for start in loop(0, count, 8):
        first = minimum(start, count - 8)
        digits = minimum((keys.load(first, 8) - low) * scale, steps).to(INT32)  # equal or infinite keys give NaN: last
        tags.store(first, digits << bits.to(INT32) | constant(list(range(8)), INT32) + first.to(INT32))
    tags.store(count, constant(2**31 - 1, INT32, BLOCK))
    sort_blocks(tags, (count + (BLOCK - 1)) & -BLOCK)
    return bits


@emitted
def _gather(keys: Array, rows: Array, count: Value, bits: Value, spare: Spare) -> Integer:
    """Copy the pairs to ``spare`` in the order of the tags. Returns how many precede the pair before them."""
    for place in loop(0, count):
        position = spare.tags.load(place).to(INT64) & ((constant(1, INT64) << bits) - 1)
        spare.keys.store(place, keys.load(position))
        spare.rows.store(place, rows.load(position))
    spare.keys.store(count, constant(np.nan, FLOAT64, 8))
    disorder = Variable(constant(0, INT64, 8))
    for first in loop(0, count - 1, 8):
        (key, after), (row, next_row) = ((array.load(first, 8), array.load(first + 1, 8)) for array in spare[:2])
        disorder.value += ((after < key) | ((after <= key) & (next_row < row))).to(INT64)
    return disorder.value.reduce(Value.__add__)


@emitted
def copy_pairs(keys: Array, rows: Array, count: Value, to_keys: Array, to_rows: Array) -> None:
    for source, target in ((keys, to_keys), (rows, to_rows)):
        for first in loop(0, where(count < 4, 0, count), 4):
            target.store(minimum(first, count - 4), source.load(minimum(first, count - 4), 4))
        for position in loop(0, where(count < 4, count, 0)):
            target.store(position, source.load(position))


@helper
def sort_first(keys: Any, rows: Any, count: int, wanted: int, spare: Spare) -> None:
    """Put the ``wanted`` smallest of ``count`` pairs first in ``spare``, in order. The pairs are scratch afterwards."""
    if not _FEWEST <= count <= _MOST:
        copy_pairs(keys, rows, count, spare.keys, spare.rows)
        return arrange(spare.keys, spare.rows, 0, count, 0, wanted)
    bits = 0
    for stage in range(3):  # where many keys tie: by row, and then by key again
        if stage == 1:
            for position in range(np.uint64(count)):
                spare.keys[position] = rows[position]
        bits = _sort_tags(spare.keys if stage == 1 else keys, count, spare.tags)
        disorder = _gather(keys, rows, count, bits, spare)
        if disorder == 0:
            return None
        if stage == 1:
            copy_pairs(spare.keys, spare.rows, count, keys, rows)
        elif 8 * disorder < count:
            break
    start = 0
    for place in range(1, count + 1):
        if place == count or spare.tags[np.uint64(place)] >> bits != spare.tags[np.uint64(start)] >> bits:
            if place - start > 1 and start < wanted:
                arrange(spare.keys, spare.rows, start, place, start, wanted)
            start = place
    return None
