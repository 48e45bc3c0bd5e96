"""The k nearest by cosine among sparse rows of values that are not negative, such as TF-IDF.

A query's products with all rows are summed in float32, and rounded up. So a sum bounds the similarity from above, and
is 0 only for a row that shares no column. Only the rows that their sums cannot rule out are measured.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper
from nearkin.kernels.marks import STRIDE
from nearkin.kernels.settle import find_cut
from nearkin.kernels.simd import (
    FLOAT32,
    INT32,
    INT64,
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
    """Scratch for one query. One that reaches few rows lists them, and each of those is then a group of its own."""

    by_row: Any  #: float32, padded to whole blocks
    by_group: Any  #: int32: minus the bits of each group's largest sum, so that the best come first
    minima: Any  #: int32, likewise
    reached: Any  #: uint32: the listed rows
    lines: Any  #: the whole columns that the query uses
    weights: Any  #: float32, likewise
    chosen: Any  #: int64: rows to measure

    @classmethod
    def empty(cls, postings: Postings) -> "Sums":
        n_lines, height = postings.whole.shape
        by_group, minima = np.empty((2, height // _LANES + 2 * STRIDE), np.int32)
        return cls(
            np.empty(height, np.float32),
            by_group,
            minima,
            np.empty(height // _LANES, np.uint32),
            np.empty(n_lines, np.int64),
            np.empty(n_lines, np.float32),
            np.empty(height + 1, np.int64),
        )


#: In place of the number of rows that are listed, where none are.
UNLISTED = -1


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
def sum_products(postings: Postings, columns: Any, values: Any, entries: Any, sums: Sums, n_listed_before: int) -> int:
    """For the query whose entries are a range. Returns the number of rows that are listed, as for the query before."""
    n_whole = n_postings = 0
    for entry in range(entries[0], entries[1]):
        column = columns[entry]
        n_postings += postings.offsets[column + 1] - postings.offsets[column]
        line = postings.lines[column]
        if line >= 0:
            sums.lines[n_whole], sums.weights[n_whole] = line, max(values[entry], SMALLEST) * postings.steps[line]
            n_whole += 1
    is_listed, count = n_whole == 0 and n_postings < len(sums.reached), 0
    if is_listed and n_listed_before != UNLISTED:
        for at in range(n_listed_before):
            sums.by_row[sums.reached[at]] = 0
    else:
        _add_whole_columns(postings, sums, n_whole)
    for entry in range(entries[0], entries[1]):
        start, stop = np.uint64(postings.offsets[columns[entry]]), np.uint64(postings.offsets[columns[entry] + 1])
        for posting in range(start, stop if is_listed else start):  # a sum is 0 until its row is first reached
            sums.reached[np.uint64(count)] = row = postings.rows[posting]
            count += sums.by_row[row] == 0
        weight = np.float32(max(values[entry], SMALLEST))
        for posting in range(start, stop):
            sums.by_row[postings.rows[posting]] += weight * postings.values[posting]
    if not is_listed:
        _find_group_maxima(sums)
        return UNLISTED
    for at in range(count):
        sums.by_group[at] = -np.float32(sums.by_row[sums.reached[at]]).view(np.int32)
    return count


@helper
def first_cut(sums: Sums, n_listed: int, k: int) -> int:
    """The bits of a sum that k or a few more rows reach, or 1 if that would take in rows that share no column."""
    n_groups = len(sums.by_row) // _LANES if n_listed == UNLISTED else n_listed
    return max(1, -find_cut(sums.by_group, n_groups, k, 0, sums.minima))


@emitted
def choose(sums: Sums, n_listed: Value, low: Value, high: Value) -> Integer:
    """List the rows whose sums' bits are at least ``low`` and below ``high``, and count them."""
    count, bits = Variable(constant(0, INT64)), sums.by_row.view(np.int32)

    def consider(row: Value) -> None:
        sums.chosen.store(count.value, row)
        count.value += ((bits.load(row).to(INT64) >= low) & (bits.load(row).to(INT64) < high)).to(INT64)

    for at in loop(0, n_listed):
        consider(sums.reached.load(at).to(INT64, signed=False))
    for first in loop(0, where(n_listed == UNLISTED, bits.size // _LANES, 0), _LANES):
        for group in set_bits((sums.by_group.load(first, _LANES) <= (0 - low).to(INT32)).bits()):
            for row in loop(first * _LANES + group, first * _LANES + BLOCK, _LANES):
                consider(row)
    return count.value
