"""Rows that repeat are searched once, which keeps heavy ties from costing quadratic time."""

from collections import Counter
from collections.abc import Callable
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from nearkin.search.inputs import row_blocks, sample_rows
from nearkin.search.results import Floats, Integers, offsets_of

#: Grouping pays once the average row has about this many copies besides itself, and more in a small table.
_COPIES = 2
_FEWEST_ROWS, _FIRST_COLUMNS = 64, 24


class Duplicates(NamedTuple):
    """Groups of equal rows, numbered in the order of their first rows.

    The rows of group ``g`` are ``members[offsets[g]:offsets[g + 1]]``, in ascending order.
    """

    group_of_row: Integers
    offsets: Integers
    members: Integers

    @property
    def firsts(self) -> Integers:
        return self.members[self.offsets[:-1]]

    @property
    def sizes(self) -> Integers:
        return self.offsets[1:] - self.offsets[:-1]


def find_duplicates(
    rows: Any, factors: Floats | None = None, seen_as: Callable[[Any], Any] = np.ascontiguousarray
) -> Duplicates | None:
    """Group rows that are equal in all columns of some weight, or return None where too few repeat for that to pay."""
    columns = slice(None) if factors is None or factors.all() or not factors.any() else factors > 0
    if len(rows) < _FEWEST_ROWS:
        return None
    copies = _COPIES if len(rows) * rows.shape[1] > 4096 else 4 * _COPIES
    sample = rows[sample_rows(len(rows), 3 * isqrt(len(rows)))][:, columns]  # √n rows meet some equal pairs
    for step in sorted({sample.shape[1] // _FIRST_COLUMNS + 1, 1}, reverse=True):  # a few columns clear most tables
        if _equal_pairs(seen_as(sample[:, ::step])) * len(rows) / len(sample) ** 2 < copies:
            return None
    from nearkin.kernels.groups import list_members, number_groups

    words = seen_as(rows[:, columns])
    words = words.view(f"u{words.itemsize}")
    words.setflags(write=False)
    groups, table = np.empty(len(rows), np.int64), np.full(2 << len(rows).bit_length(), -1)
    multipliers, count = _multipliers(words.shape[1]), 0
    for span in row_blocks(words):
        count = number_groups(words, multipliers, table, groups, span.start, span.stop, count)
    offsets = offsets_of(np.bincount(groups))
    members = np.empty_like(groups)
    list_members(groups, offsets[:-1].copy(), members)
    return Duplicates(groups, offsets, members)


def _multipliers(count: int) -> Any:
    mixed = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1)


def _equal_pairs(rows: Any) -> int:
    texts = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
    return 0 if len(set(texts)) == len(texts) else sum(count * (count - 1) for count in Counter(texts).values())
