"""Typed columns, and what a model remembers of them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.wording import listing, quote

Kind = Literal["number", "date", "category", "vector", "text", "other"]
#: How a number can be written, other than as an amount. Times and durations are in seconds.
Notation = Literal["time of day", "duration", "interval", "degrees", "bound"]

_CONVENTIONS = {"number": (".", ",", "m:s"), "date": ("dmy", "mdy"), "category": (), "vector": (), "text": ()}


@dataclass(frozen=True)
class ColumnType:
    """What a model remembers of a column, to read it the same way in another file or frame."""

    kind: Kind
    convention: str | None = None  # the decimal mark, the date order, or "m:s" for minutes and seconds
    unit: str | None = None
    typical: float | None = None  # the median size of the numbers, which tells 45 from 45%
    labels: list[str] = field(default_factory=list)  # of a category; or the words that stand among numbers
    notation: Notation | None = None
    zone: str | None = None  # whose clock the dates follow: a name, or an offset such as "+05:30"
    length: int = 1  # of a vector
    keep_case: bool = False
    has_gaps: bool = True
    gap_label: str | None = None  # the label that a gap in this category is compared as

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """A stored type, which may have been made up by anyone."""
        found = cls(**state)
        is_size = found.typical is None or (isinstance(found.typical, float) and 0 < found.typical < math.inf)
        if not (
            found.convention in (None, *_CONVENTIONS[found.kind])
            and found.notation in (None, *get_args(Notation))
            and is_size
            and all(isinstance(text, str | None) for text in (found.unit, found.zone))
            and found.gap_label in (None, *found.labels)
            and type(found.keep_case) is type(found.has_gaps) is bool
            and type(found.length) is int
            and (found.length == 1 or (found.kind == "vector" and 0 < found.length < 1 << 20))
        ):
            raise ValueError("a column's type is unknown")
        if not isinstance(found.labels, list) or not are_distinct_text(found.labels):
            raise ValueError("a column's labels are not distinct text")
        return found


def are_distinct_text(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values) and len(set(values)) == len(values)


class Merge(NamedTuple):
    """Spellings that were read as one label."""

    label: str
    spellings: list[str]

    def __str__(self) -> str:
        return f"{listing([quote(spelling) for spelling in self.spellings])} as {quote(self.label)}"

    @property
    def joins_labels(self) -> bool:
        """Whether they differ in more than spaces, so that someone may have meant them to differ."""
        return any(spelling.split() != self.label.split() for spelling in self.spellings)


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """A column's values. ``merges`` and ``problem`` quote its cells, and ``note`` does not."""

    values: pl.Series  # Float64, Datetime, String or an Array of Float64; null where missing
    type: ColumnType
    note: str = ""
    merges: list[Merge] = field(default_factory=list)
    problem: str | None = None  # cells that could not be read
    words: pl.Series | None = None  # in a column of numbers, the cells that hold one of ``type.labels`` instead

    def take(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows], words=None if self.words is None else self.words[rows])

    @property
    def gaps(self) -> pl.Series:
        """Which cells are missing."""
        return self.values.is_null() if self.words is None else self.values.is_null() & self.words.is_null()

    def learned(self) -> ColumnType:
        """The type as a model keeps it, with the labels and the gaps of these rows."""
        found = replace(self.type, has_gaps=bool(self.gaps.any()))
        if found.kind == "category":
            labels = self.values.drop_nulls().unique().sort().to_list()
            return replace(found, labels=labels, gap_label=found.gap_label if found.gap_label in labels else None)
        return found


@dataclass(frozen=True, eq=False)
class TypedTable:
    """Typed columns by name. The estimators take one as X, so a table is parsed once for any number of fits."""

    columns: Mapping[str, TypedColumn]
    named: bool = True  # false for an array, whose columns are known by their order
    set_aside: Mapping[str, str] | None = None  # the reason for each such column, once ``usage`` has judged them

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def take(self, rows: Any) -> Self:
        """The rows at these positions, or in this slice."""
        return replace(self, columns={name: column.take(rows) for name, column in self.columns.items()})

    def select(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def blank_rows(self) -> NDArray[np.bool_]:
        """Which rows have no value in any column, and so nothing to be compared on."""
        blank = np.ones(len(self), bool)
        for column in self.columns.values():
            blank &= column.gaps.to_numpy()
            if not blank.any():
                break
        return blank

    @property
    def used(self) -> list[str]:
        return [name for name in self.columns if name not in (self.set_aside or {})]

    @property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: column.values for name, column in self.columns.items()})
