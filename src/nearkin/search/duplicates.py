"""Rows that repeat are searched once, which keeps heavy ties from costing quadratic time."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from nearkin.search import costs
from nearkin.search.inputs import row_blocks, sample_rows
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Integers, offsets_of

#: So many columns are compared first.
_FIRST_COLUMNS = 24
#: So many times the root of the number of rows are sampled, among which some equal pairs then meet.
_SAMPLE_FACTOR = 3


class Duplicates(NamedTuple):
    """Groups of equal rows, numbered in the order of their first rows.

    The rows of group ``g`` are ``members[offsets[g]:offsets[g + 1]]``, in ascending order.
    """

    group_of_row: Integers
    offsets: Integers
    members: Integers
    #: Groups do not span the parts of an index. These are the first group of each part, and the number of all.
    part_starts: Integers

    @classmethod
    def chain(cls, parts: "Sequence[Duplicates | int]") -> "Duplicates":
        """The groups of consecutive runs of rows. A number stands for so many rows that are each a group."""
        if len(parts) == 1 and isinstance(parts[0], Duplicates):
            return parts[0]
        row_starts = offsets_of(np.array([part if isinstance(part, int) else len(part.members) for part in parts]))
        starts = offsets_of(np.array([part if isinstance(part, int) else len(part.offsets) - 1 for part in parts]))
        group_of_row, members = np.empty((2, row_starts[-1]), np.int64)
        offsets = np.full(starts[-1] + 1, row_starts[-1])
        for part, rows, groups in zip(parts, pairwise(row_starts), pairwise(starts), strict=True):
            own = (np.arange(part + 1),) * 3 if isinstance(part, int) else part[:3]
            n_rows = rows[1] - rows[0]
            np.add(own[0][:n_rows], groups[0], out=group_of_row[slice(*rows)])
            np.add(own[1][:-1], rows[0], out=offsets[slice(*groups)])
            np.add(own[2][:n_rows], rows[0], out=members[slice(*rows)])
        return cls(group_of_row, offsets, members, starts)

    @property
    def firsts(self) -> Integers:
        return self.members[self.offsets[:-1]]

    @property
    def sizes(self) -> Integers:
        return self.offsets[1:] - self.offsets[:-1]


def find_groups(rows: Any, metric: Metric, *, is_eager: bool) -> tuple[Duplicates | None, bool]:
    """The groups of rows that a metric cannot tell apart, if they pay, and whether a group's rows are exact copies.

    An eager look comes before any tie has been met, and passes over tables that are quick to search anyway.
    """
    n_rows, width = rows.shape
    is_small = n_rows * (width + costs.GROUPED_ROW_CELLS) < costs.FEWEST_GROUPED_CELLS
    if is_eager and is_small and not (width < costs.FEW_COLUMNS and float(rows[-1, -1]).is_integer()):
        return None, True
    factors = metric.factors() if metric.is_compiled else None
    if duplicates := find_duplicates(rows, factors):
        return duplicates, factors is None or bool(factors.all())
    if metric.kind.ignores_length and factors is None and n_rows >= costs.FEWEST_ALIGNED_ROWS:
        from nearkin.search.space import unit_vectors

        return find_duplicates(rows, seen_as=unit_vectors), False
    return None, True


def find_duplicates(
    rows: Any, factors: Floats | None = None, seen_as: Callable[[Any], Any] = np.ascontiguousarray
) -> Duplicates | None:
    """Group rows that are equal in all columns of some weight, or return None where too few repeat for that to pay."""
    columns = slice(None) if factors is None or factors.all() or not factors.any() else factors > 0
    if len(rows) < costs.FEWEST_GROUPED_ROWS or rows.itemsize > 8:
        return None
    copies = costs.COPIES if rows.size > costs.SMALL_TABLE_CELLS else costs.COPIES_IN_SMALL_TABLE
    sample = rows[sample_rows(len(rows), _SAMPLE_FACTOR * isqrt(len(rows)))][:, columns]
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
    return Duplicates(groups, offsets, members, np.array([0, count]))


def _multipliers(count: int) -> Any:
    mixed = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1)


def _equal_pairs(rows: Any) -> int:
    texts = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
    return 0 if len(set(texts)) == len(texts) else sum(count * (count - 1) for count in Counter(texts).values())
