"""The typed rows of a table, and what the user should know about reading them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.summary import Task
from nearkin.columns import Finding, Table, TableError, TypedTable
from nearkin.columns.codes import are_whole
from nearkin.columns.matching import unreadable
from nearkin.columns.text import number_text
from nearkin.wording import counted, listing, quote

_SHOWN_MERGES, _LONGEST_SPELLING = 2, 30


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed rows of one table, with their targets."""

    table: Table
    whole: TypedTable  # the columns that were read, for all rows of the table
    rows: NDArray[np.intp]  # positions in the table
    X: TypedTable
    y: NDArray[Any]  # class names as text or, if they are whole numbers, as int64; or float64

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, picked: NDArray[Any]) -> "Dataset":
        return replace(self, rows=self.rows[picked], X=self.X.take(picked), y=self.y[picked])

    def values(self, name: str) -> pl.Series:
        return self.whole.columns[name].values.gather(self.rows)


def labelled(table: Table, whole: TypedTable, features: Iterable[str], target: str, task: Task) -> Dataset:
    """The rows that have a target."""
    values = whole.columns[target].values
    rows = np.flatnonzero(values.is_not_null().to_numpy())
    if not len(rows):
        raise TableError(f"The target {quote(target)} has no values in {table.source}.")
    values = values.drop_nulls()
    if task == "classification" and values.dtype.is_numeric():
        values = values.cast(pl.Int64) if are_whole(values) else number_text(values)
    X = whole.select(features)
    return Dataset(table, whole, rows, X if len(rows) == len(table) else X.take(rows), values.to_numpy())


def require_complete(table: Table, X: TypedTable, rows: NDArray[np.intp] | None = None) -> None:
    """The textbook method has no rule for a missing number, so --plain refuses one and says where it is."""
    for name, column in X.columns.items():
        if column.type.kind != "category" and column.values.has_nulls():
            row = column.values.is_null().arg_true()[0]
            place = table.place(row if rows is None else rows[row])
            raise TableError(
                f"{quote(name)} is missing or not a number (NaN) on {place} of {table.source} "
                f"({counted(column.values.null_count(), 'row')} in all), and a --plain model needs every number. "
                "Fill them in, --ignore the column, or fit without --plain."
            )


def remarks(table: Table, used: TypedTable) -> tuple[list[Finding], list[str]]:
    """The warnings and notes from typing columns. They quote cells, so they are for the used columns only."""
    merged = {name: column.merges for name, column in used.columns.items() if column.merges}
    if not merged:
        return unreadable(used), []
    merges = [merge for found in merged.values() for merge in found]
    # The best examples are short enough to be shown whole, and differ in more than spaces.
    merges.sort(key=lambda merge: (len(merge.label) > _LONGEST_SPELLING, not merge.joins_labels))
    examples = [
        f"{quote(merge.spellings[0], _LONGEST_SPELLING)} as {quote(merge.label, _LONGEST_SPELLING)}"
        for merge in merges[:_SHOWN_MERGES]
    ]
    note = (
        f"In {listing([quote(name, _LONGEST_SPELLING) for name in merged], 3)} of {table.source}, other spellings of "
        f"{counted(len(merges), 'label')} were read as the same label, such as {listing(examples)}. "
        "--keep-case keeps spellings apart."
    )
    return unreadable(used), [note]


def unreadable_set_aside(features: TypedTable) -> list[Finding]:
    """The columns that were lost because their cells fit no reading. No cell of such a column is quoted."""
    return [
        Finding(
            "unreadable",
            f"{quote(name)} mixes numbers with too many other cells to be read as numbers, and is set aside. If it "
            "holds amounts, write them all in one way, with one unit.",
            name,
        )
        for name, column in features.columns.items()
        if name not in features.used and column.type.kind == "category" and column.problem
    ]


def unlabelled(data: Dataset, target: str) -> list[Finding]:
    gaps, table = data.whole.columns[target].values.is_null().arg_true(), data.table
    if gaps.is_empty():
        return []
    message = f"Left out {counted(len(gaps), 'row')} of {table.source} with no {quote(target)} ({table.places(gaps)})."
    return [Finding("missing_target", message, target)]
