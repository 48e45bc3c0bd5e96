"""The typed rows of a table, and what the user should know about reading them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.summary import Finding, Task
from nearkin.analysis.target import are_whole
from nearkin.columns import Column, Table, TableError
from nearkin.columns.numbers import number_text
from nearkin.wording import counted, listing, quote


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed rows of one table, with their targets."""

    table: Table
    columns: Mapping[str, Column]  # those that were read, for all rows of the table
    rows: NDArray[np.intp]  # positions in the table
    X: pl.DataFrame
    y: NDArray[Any]  # class names as text or, if they are whole numbers, as int64; or float64

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, picked: NDArray[Any]) -> "Dataset":
        return replace(self, rows=self.rows[picked], X=self.X[picked], y=self.y[picked])

    def values(self, name: str) -> pl.Series:
        return self.columns[name].values.gather(self.rows)


def labelled(table: Table, columns: Mapping[str, Column], features: Sequence[str], target: str, task: Task) -> Dataset:
    """The rows that have a target."""
    values = columns[target].values
    rows = np.flatnonzero(values.is_not_null().to_numpy())
    if not len(rows):
        raise TableError(f"The target {quote(target)} has no values in {table.source}.")
    values = values.drop_nulls()
    if task == "classification" and values.dtype.is_numeric():
        values = values.cast(pl.Int64) if are_whole(values) else number_text(values)
    X = frame_of(columns, features)
    y = values.to_numpy()
    return Dataset(table, columns, rows, X if len(rows) == len(table) else X[rows], y)


def frame_of(columns: Mapping[str, Column], names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame({name: columns[name].values for name in names})


def require_complete(table: Table, X: pl.DataFrame, rows: NDArray[np.intp] | None = None) -> None:
    """The textbook method has no rule for a missing number, so --plain refuses one and says where it is."""
    for values in X.select(~pl.selectors.string()):
        if values.null_count():
            row = values.is_null().arg_true()[0]
            place = table.place(row if rows is None else rows[row])
            raise TableError(
                f"{quote(values.name)} is missing or not a number (NaN) on {place} of {table.source} "
                f"({counted(values.null_count(), 'row')} in all), and a --plain model needs every number. "
                "Fill them in, --ignore the column, or fit without --plain."
            )


def remarks(table: Table, columns: Mapping[str, Column], used: Iterable[str]) -> tuple[list[Finding], list[str]]:
    """The warnings and notes from reading. They quote cells, so they cover the used columns only."""
    warnings, notes = [], list(table.notes)
    for name in used:
        column = columns[name]
        if column.problem:
            warnings.append(Finding("unreadable", column.problem, name))
        if column.merges:
            merges = "; ".join(column.merges[:50])
            more = f"; and {len(column.merges) - 50:,} more" if len(column.merges) > 50 else ""
            notes.append(f"In {quote(name)} of {table.source}, read {merges}{more}. --keep-case keeps spellings apart.")
    return warnings, notes


def unlabelled(data: Dataset, target: str) -> list[Finding]:
    gaps = data.columns[target].values.is_null().arg_true()
    if gaps.is_empty():
        return []
    lines = listing([str(line) for line in data.table.lines.gather(gaps)])
    where = f"{data.table.line_word}{'s' * (len(gaps) > 1)} {lines}"
    message = f"Left out {counted(len(gaps), 'row')} of {data.table.source} with no {quote(target)} ({where})."
    return [Finding("missing_target", message, target)]
