"""From a table and a request to typed features, a target and a task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.request import Request
from nearkin.analysis.summary import Finding, Task
from nearkin.tables import Column, ColumnReader, ColumnType, Table, TableError
from nearkin.tables.columns import as_text
from nearkin.tables.numbers import number_text
from nearkin.tables.table import counted, listing, quote

MAX_CLASSES = 2000
_FEW_VALUES = 20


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


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its name in the table."""

    features: list[str]
    special: dict[str, str]  # "target", "id", "group" or "time", and its column
    left_out: dict[str, str]  # each column that the user excluded, and how
    weights: dict[str, float]


def assign_roles(table: Table, request: Request) -> Roles:
    asked = {"target": request.target, "id": request.id, "group": request.group, "time": request.time}
    special = {role: table.find(name) for role, name in asked.items() if name is not None}
    chosen, ignored = _find_all(table, request.features), set(_find_all(table, request.ignore))
    target = special.get("target")
    for option, names in (("features", chosen), ("ignore", ignored), *((role, [special[role]]) for role in special)):
        if target in names and option != "target":
            raise ValueError(f"{quote(target)} is the target, so it cannot be in --{option} too.")

    reserved = ignored | set(special.values())
    features = [name for name in chosen if name not in ignored]
    if not chosen:
        features = [name for name in table.cells.columns if name not in reserved]
    if not features:
        raise ValueError(f"{table.source} has no column left to compare rows by. It was read as {table.reading}.")
    used = {*features, *special.values()}
    left_out = {
        name: "named by --ignore" if name in ignored else "not in --features"
        for name in table.cells.columns
        if name not in used
    }
    weights = {table.find(name): weight for name, weight in request.feature_weights.items()}
    if unused := [name for name in weights if name not in features]:
        raise ValueError(f"--feature-weight names {quote(unused[0])}, which is not a feature.")
    return Roles(features, special, left_out, weights)


def _find_all(table: Table, lists: Sequence[str]) -> list[str]:
    """The columns in comma-separated lists. A name that holds a comma can be given alone."""
    names = []
    for text in lists:
        parts = [text] if text in table.cells.columns else [part for part in text.split(",") if part.strip()]
        names += [table.find(part) for part in parts]
    return list(dict.fromkeys(names))


def read_target(reader: ColumnReader, name: str, task: Task | None) -> tuple[Column, Task, str]:
    """The target column, the task, and the reason for that task."""
    column = reader.read(name)
    values = column.values.drop_nulls()
    if values.is_empty():
        raise TableError(f"The target {quote(name)} has no values in {reader.table.source}.")
    distinct = values.n_unique()
    is_whole = column.type.kind == "number" and _are_whole(values)
    if task is not None:
        reason = "set by --task"
    elif column.type.kind == "date":
        raise ValueError(f"The target {quote(name)} holds dates. Use a number of days, or --task classification.")
    elif column.type.kind == "category":
        task, reason = "classification", f"{quote(name)} holds {counted(distinct, 'label')}"
    elif is_whole and distinct <= max(2, min(_FEW_VALUES, len(values) // 2)):
        task, reason = "classification", f"{quote(name)} holds only {distinct} whole numbers; --task overrides this"
    else:
        task, reason = "regression", f"{quote(name)} holds {distinct:,} different numbers; --task overrides this"

    if task == "regression" and column.type.kind != "number":
        column = reader.read(name, ColumnType("number"))
    elif task == "classification" and (not is_whole or column.type.unit):
        column = reader.labels(name)
    _check_target(column.values.drop_nulls(), name, task, is_guess=reason != "set by --task")
    return column, task, reason


def _are_whole(values: pl.Series) -> bool:
    return bool(((values == values.round()) & (values.abs() < 2**53)).all())


def _check_target(values: pl.Series, name: str, task: Task, *, is_guess: bool) -> None:
    distinct = values.n_unique()
    if distinct == 1:
        raise ValueError(f"The target {quote(name)} is always {quote(as_text(values[:1])[0])}: nothing to predict.")
    if task == "regression":
        if (values.abs() > 1e150).any():
            raise ValueError(f"The target {quote(name)} has values above 1e150, which are too large to square.")
        return
    if distinct > MAX_CLASSES:
        raise ValueError(
            f"The target {quote(name)} has {distinct:,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it holds amounts, use --task regression."
        )
    if is_guess and distinct > max(_FEW_VALUES, len(values) / 2):
        raise ValueError(
            f"The target {quote(name)} is text with {distinct:,} different values in {len(values):,} rows, such as "
            f"{quote(values[0])}. If they are amounts, use --task regression; if classes, --task classification."
        )


def labelled(table: Table, columns: Mapping[str, Column], features: Sequence[str], target: str, task: Task) -> Dataset:
    """The rows that have a target."""
    values = columns[target].values
    rows = np.flatnonzero(values.is_not_null().to_numpy())
    if not len(rows):
        raise TableError(f"The target {quote(target)} has no values in {table.source}.")
    values = values.drop_nulls()
    if task == "classification" and values.dtype.is_numeric():
        values = values.cast(pl.Int64) if _are_whole(values) else number_text(values)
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
