"""Which columns are features, and why the others are set aside. Each is judged whole, in the order of its rows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.columns.codes import are_whole
from nearkin.columns.prose import FREE_TEXT
from nearkin.columns.table import Table
from nearkin.columns.text import as_text
from nearkin.columns.typed import ColumnType, TypedColumn, TypedTable

#: The reason for the column that names the patients, customers or the like to which several rows belong.
REPEATED_ENTITY = "repeated entity"

IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[Dd]$|^[A-Z]ID$")
#: Amounts that may well be all different, and in order.
ORDINAL_NAME = re.compile(r"year|month|week|day|date|hour|time|period|rank", re.I)
_COUNTER_NAME = re.compile(
    r"(^|[\W_])(key|index|idx|no|nr|number)\.?$|^(row.?(names?|num)?|unnamed: \d+|__index_level_\d+__|#|)$", re.I
)
_FEWEST_CELLS = 8  # fewer do not show what a column is
_SORTED_SHARE = 0.9


def choose_features(
    rows: TypedTable, keep: Collection[str], weights: Mapping[str, float], entity: str | None = None
) -> TypedTable:
    """The table with its ``set_aside``. Columns in ``keep`` are used whatever they look like, and none of weight 0."""
    columns, reasons = dict(rows.columns), {}
    for name, column in rows.columns.items():
        if weights.get(name) == 0:
            reasons[name] = "weight 0"
        elif name == entity and name not in keep:
            reasons[name] = REPEATED_ENTITY
        elif reason := why_useless(column) or (None if name in keep else _why_no_feature(name, column)):
            reasons[name] = reason
        elif column.type.kind == "number" and (name == entity or _are_repeated_identifiers(name, column.values)):
            columns[name] = TypedColumn(as_text(column.values), ColumnType("category"))
    if len(reasons) == len(columns):  # a counter is a poor column, but better than none
        counters = {name for name, why in reasons.items() if (why, columns[name].type.kind) == ("identifier", "number")}
        reasons = {name: why for name, why in reasons.items() if name not in counters}
    return replace(rows, columns=columns, set_aside=reasons)


def why_useless(column: TypedColumn) -> str | None:
    """The reason why a column can tell no rows apart, if there is one."""
    if column.type.kind == "other":
        return "unsupported type"
    values = column.values
    if not values.count():
        return "empty"
    return "constant" if not values.has_nulls() and (values == values[:1]).all() else None


def is_row_index(table: Table, name: str) -> bool:
    """Whether the column is the unnamed one in which pandas and R save the numbers of their rows."""
    if name not in ("column 1", "__index_level_0__") or "column 2" in table.cells.columns[:2]:
        return False
    return as_text(table.cells[name]).cast(pl.Int64, strict=False).drop_nulls().n_unique() == len(table)


def is_sorted(numbers: pl.Series) -> bool:
    """Whether numbers go one way, but for a few steps, as where two files were joined."""
    steps = np.diff(numbers.to_numpy())
    return bool(max(np.sum(steps >= 0), np.sum(steps <= 0)) >= _SORTED_SHARE * len(steps))


def _why_no_feature(name: str, column: TypedColumn) -> str | None:
    present = column.values.drop_nulls()
    if len(present) < _FEWEST_CELLS:
        return None
    if column.type.kind == "category":
        return _why_not_a_category(name, present)
    is_bare = column.type.kind == "number" and not (column.type.unit or column.type.notation)
    return "identifier" if is_bare and _are_serial_numbers(name, present) else None


def _why_not_a_category(name: str, text: pl.Series) -> str | None:
    distinct = text.unique()
    if len(distinct) < _FEWEST_CELLS or len(distinct) <= len(text) / 2:
        return None
    if distinct.str.count_matches(r"\S+").to_numpy().mean() >= 3:
        return FREE_TEXT
    return "identifier" if len(distinct) > 0.7 * len(text) or IDENTIFIER_NAME.search(name) else None


def _are_serial_numbers(name: str, numbers: pl.Series) -> bool:
    if not (numbers == numbers.floor()).all():
        return False
    count, distinct = len(numbers), numbers.n_unique()
    if IDENTIFIER_NAME.search(name):
        return distinct > count / 2
    if _COUNTER_NAME.search(name):
        return distinct > 0.95 * count
    # Measurements in a narrow range repeat by chance, as birthdays do. Numbers that count the rows do not. Ranks do
    # not either, but they are out of order.
    span = np.ptp(numbers.to_numpy()) + 1
    expected_repeats = count + span * np.expm1(-count / span)
    lacks_repeats = expected_repeats >= 15 and count - distinct <= expected_repeats / 10
    return lacks_repeats and is_sorted(numbers) and not ORDINAL_NAME.search(name)


def _are_repeated_identifiers(name: str, numbers: pl.Series) -> bool:
    """Such as those of ten shops. They name the levels of a category, and their order means nothing."""
    return bool(IDENTIFIER_NAME.search(name)) and are_whole(numbers) and 2 * numbers.n_unique() <= numbers.count()
