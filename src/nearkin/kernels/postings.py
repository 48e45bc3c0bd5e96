"""The k nearest by cosine among sparse rows of values that are not negative, such as TF-IDF.

A query's products with all rows are summed in float32, and rounded up. So a sum bounds the similarity from above, and
is 0 only for a row that shares no column. Only the rows that their sums cannot rule out are measured.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper
from nearkin.kernels.select import find_limit
from nearkin.kernels.simd import (
    FLOAT32,
    INT32,
    Array,
    Integer,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    maximum,
    multiply_add,
    set_bits,
    where,
)

_LANES = 16
#: The sums come in blocks of so many, each of which is _LANES interleaved groups.
BLOCK = _LANES * _LANES
#: Smaller values are raised to this, so that no product underflows.
SMALLEST = 1e-18


class Postings(NamedTuple):
    """The rows, a column at a time. A column that many rows use is stored whole, as bytes, which vectors can add."""

    offsets: Any  #: for each column; that of a whole column has no entries
    rows: Any  #: uint32
    values: Any  #: float32
    lines: Any  #: for each column, its line of ``whole``, or -1
    whole: Any  #: uint8, padded to whole blocks
    steps: Any  #: what a byte of 1 stands for, in each line


class Sums(NamedTuple):
    """Scratch for one query."""

    by_row: Any  #: float32, padded to whole blocks
    by_group: Any  #: int32: minus the bits of each group's largest sum, so that the best come first
    lines: Any  #: the whole columns that the query uses
    weights: Any  #: float32, likewise
    chosen: Any  #: int64: rows to measure


@emitted
def _add_whole_columns(postings: Postings, sums: Sums, count: Value) -> None:
    for first in loop(0, sums.by_row.size, BLOCK // 4):
        total = Variable(constant(0, FLOAT32, BLOCK // 4))
        for at in loop(0, count):
            steps = postings.whole.line(sums.lines.load(at)).load(first, BLOCK // 4).to(INT32, signed=False)
            total.value = multiply_add(steps.to(FLOAT32), sums.weights.load(at), total.value)
        sums.by_row.store(first, total.value)


@emitted
def _find_group_maxima(sums: Sums) -> None:
    for first in loop(0, sums.by_row.size, BLOCK):
        largest = sums.by_row.load(first, _LANES).view(INT32)
        for start in range(_LANES, BLOCK, _LANES):
            largest = maximum(largest, sums.by_row.load(first + start, _LANES).view(INT32))
        sums.by_group.store(first // _LANES, 0 - largest)


@helper
def sum_products(postings: Postings, columns: Any, values: Any, start: int, stop: int, sums: Sums) -> None:
    """For the query whose entries are [start, stop)."""
    count = 0
    for entry in range(start, stop):
        line = postings.lines[columns[entry]]
        if line >= 0:
            sums.lines[count], sums.weights[count] = line, max(values[entry], SMALLEST) * postings.steps[line]
            count += 1
    _add_whole_columns(postings, sums, count)
    for entry in range(start, stop):
        column, weight = columns[entry], np.float32(max(values[entry], SMALLEST))
        for posting in range(postings.offsets[column], postings.offsets[column + 1]):
            sums.by_row[postings.rows[posting]] += weight * postings.values[posting]
    _find_group_maxima(sums)


@emitted
def first_cut(sums: Sums, k: Value) -> Integer:
    """The bits of a sum that k or a few more rows reach, or 1 if that would take in rows that share no column."""
    size = sums.by_group.size
    return maximum(0 - where(k <= size, find_limit(sums.by_group, size, k, k + k // 8 + 1)[0], 0), 1)


@emitted
def choose(sums: Sums, low: Value, high: Value) -> Integer:
    """List the rows whose sums' bits are at least ``low`` and below ``high``, and count them."""
    count, bits = Variable(constant(0, low.element)), Array.view(sums.by_row, np.int32)
    for first in loop(0, sums.by_group.size, _LANES):
        for group in set_bits((sums.by_group.load(first, _LANES) <= (0 - low).to(INT32)).bits()):
            for row in loop(first * _LANES + group, first * _LANES + BLOCK, _LANES):
                own = bits.load(row).to(low.element)
                sums.chosen.store(count.value, row)
                count.value += ((own >= low) & (own < high)).to(low.element)
    return count.value
