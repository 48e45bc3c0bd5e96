"""Reading the target, and telling from it whether the task is classification or regression."""

import polars as pl

from nearkin.analysis.summary import Task
from nearkin.columns import ColumnReader, ColumnType, TableError, TypedColumn
from nearkin.columns.codes import FEW_CLASSES, are_class_numbers, are_whole
from nearkin.columns.text import as_text
from nearkin.wording import counted, quote

_MAX_CLASSES = 2000


def read_target(reader: ColumnReader, name: str, task: Task | None) -> tuple[TypedColumn, Task, str]:
    """The target column, the task, and the reason for that task."""
    column = reader.read(name)
    values = column.values.drop_nulls()
    if values.is_empty():
        raise TableError(f"The target {quote(name)} has no values in {reader.table.source}.")
    if column.type.kind in ("vector", "other"):
        raise TableError(f"The target {quote(name)} holds lists or other values that are neither labels nor numbers.")
    distinct = values.n_unique()
    is_whole = column.type.kind == "number" and are_whole(values)
    if task is not None:
        reason = "set by --task"
    elif column.type.kind == "date":
        raise ValueError(f"The target {quote(name)} holds dates. Use a number of days, or --task classification.")
    elif column.type.kind == "category":
        task, reason = "classification", f"{quote(name)} holds {counted(distinct, 'label')}"
    elif is_whole and are_class_numbers(values, max(2, min(FEW_CLASSES, len(values) // 2))):
        task, reason = "classification", f"{quote(name)} holds only {distinct} whole numbers; --task overrides this"
    else:
        task, reason = "regression", f"{quote(name)} holds {distinct:,} different numbers; --task overrides this"

    if task == "regression" and column.type.kind != "number":
        column = reader.read(name, ColumnType("number"))
    elif task == "classification" and (not is_whole or column.type.unit or column.type.notation or column.type.labels):
        column = reader.labels(name)
    _check_target(column.values.drop_nulls(), name, task, is_guess=reason != "set by --task")
    return column, task, reason


def _check_target(values: pl.Series, name: str, task: Task, *, is_guess: bool) -> None:
    distinct = values.n_unique()
    if distinct == 1:
        raise ValueError(f"The target {quote(name)} is always {quote(as_text(values[:1])[0])}: nothing to predict.")
    if task == "regression":
        if (values.abs() > 1e150).any():
            raise ValueError(f"The target {quote(name)} has values above 1e150, which are too large to square.")
        return
    if distinct > _MAX_CLASSES:
        raise ValueError(
            f"The target {quote(name)} has {distinct:,} classes, and the limit is {_MAX_CLASSES:,}. "
            "If it holds amounts, use --task regression."
        )
    if is_guess and distinct > max(FEW_CLASSES, len(values) / 2):
        raise ValueError(
            f"The target {quote(name)} is text with {distinct:,} different values in {len(values):,} rows, such as "
            f"{quote(values[0])}. If they are amounts, use --task regression; if classes, --task classification."
        )
