"""A part of an index, with the names of its rows and the marks of those that were removed."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.search.ids import Ids, Lookup
from nearkin.search.parts import Part, stack_rows
from nearkin.search.results import Integers

Mask = NDArray[np.bool_]


class Records(NamedTuple):
    """Rows with their names. A row's serial is its number in the order of adding, and they ascend."""

    rows: Any
    serials: Integers
    ids: Ids | None  #: None where the serials are the ids

    def take(self, which: Any) -> "Records":
        return Records(self.rows[which], self.serials[which], None if self.ids is None else self.ids[which])

    def in_order(self) -> "Records":
        is_ordered = (self.serials[1:] > self.serials[:-1]).all()
        return self if is_ordered else self.take(np.argsort(self.serials, kind="stable"))

    @classmethod
    def joined(cls, parts: "list[Records]", *, sparse: bool) -> "Records":
        rows, serials, ids = zip(*parts, strict=True)
        own_ids = None if ids[0] is None else np.concatenate(ids)
        return cls(stack_rows(list(rows), sparse=sparse), np.concatenate(serials), own_ids).in_order()


class Segment:
    """What it says never changes, although later versions of it write to the same marks.

    A removed row's mark is the number of rows that were removed before it. So each version sees as removed the rows
    whose marks are below its own ``n_removed``, and a removal copies nothing.
    """

    def __init__(self, part: Part, serials: Integers | range, ids: Ids | None) -> None:
        is_run = serials[-1] - serials[0] + 1 == len(serials)
        self.part, self.ids, self.n_removed = part, ids, 0
        self._serials = range(serials[0], serials[-1] + 1) if is_run else serials
        self._lookup = Lookup(self._serials if ids is None else ids)
        self._marks: Any = None

    def __len__(self) -> int:
        return self.part.n_rows - self.n_removed

    @property
    def nbytes(self) -> int:
        arrays = self._serials, self.ids, self._marks
        return self._lookup.nbytes + sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    def is_numbered_from(self, start: int) -> bool:
        """Whether no row is removed, and their ids are the numbers from ``start`` on."""
        return not self.n_removed and self.ids is None and self._serials[0] == start and type(self._serials) is range

    def serials_of(self, rows: Integers) -> Integers:
        return rows + self._serials.start if isinstance(self._serials, range) else self._serials[rows]

    def ids_of(self, rows: Integers) -> Ids:
        return self.serials_of(rows) if self.ids is None else self.ids[rows]

    def are_present(self, rows: Any = slice(None)) -> Mask:
        """It needs ``n_removed`` to be above 0."""
        return self._marks[rows] >= self.n_removed

    def present(self) -> Integers:
        return np.flatnonzero(self.are_present()) if self.n_removed else np.arange(self.part.n_rows)

    def find(self, ids: Ids) -> Integers:
        """Each id's row, or -1."""
        rows = self._lookup.find(ids)
        return np.where(self.are_present(rows), rows, -1) if self.n_removed else rows

    def build_lookup(self) -> None:
        self._lookup.build()

    def records(self, without: Integers | None = None) -> Records:
        """The rows that are present, less some."""
        rows = self.present() if without is None else np.setdiff1d(self.present(), without, assume_unique=True)
        table = self.part.rows if len(rows) == self.part.n_rows else self.part.rows_at(rows)
        return Records(table, self.serials_of(rows), None if self.ids is None else self.ids[rows])

    def without(self, rows: Integers) -> Self:
        """The next version, which only the latest may be asked for."""
        following = copy(self)
        if self._marks is None:
            following._marks = np.full(self.part.n_rows, self.part.n_rows, np.min_scalar_type(self.part.n_rows))
        following._marks[rows], following.n_removed = self.n_removed, self.n_removed + len(rows)
        return following

    def undo(self, rows: Integers) -> None:
        """Stay the latest version after all, as the change that asked for ``without(rows)`` did not end."""
        if self._marks is not None:
            self._marks[rows] = self.part.n_rows

    def apart(self) -> Self:
        """An equal segment from which other rows can be removed."""
        twin = copy(self)
        twin._marks = copy(self._marks)
        return twin
