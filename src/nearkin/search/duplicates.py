"""Rows that repeat are searched once, which keeps heavy ties from costing quadratic time."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.search.results import Integers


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
        return np.diff(self.offsets)


def find_duplicates(rows: Any) -> Duplicates | None:
    """Group equal rows, or return None where too few repeat for that to pay."""
    if not isinstance(rows, np.ndarray):
        return None
    _, firsts, groups = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if len(firsts) > 0.8 * len(rows):
        return None
    groups = np.argsort(np.argsort(firsts))[groups]
    return Duplicates(groups, np.concatenate(([0], np.cumsum(np.bincount(groups)))), np.argsort(groups, kind="stable"))
