"""Tables of numbers, categories, booleans and dates as rows of float64, for Gower's distance.

The column layer types them. A gap is NaN, and a date is its seconds since 1970. A label that spells a number or a truth
value is that value, and any other is a 52-bit digest of its text. So a label that was never seen needs no new state.
"""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from nearkin.columns import ColumnType, TypedColumn, TypedTable
from nearkin.columns.matching import read_frame_like, typed_rows, unreadable
from nearkin.columns.matrix import as_numbers
from nearkin.search.results import Floats
from nearkin.wording import quote

#: A stored ``ColumnType`` for each column, by name.
Types = dict[str, dict[str, Any]]

_TRUTH = {"false": 0.0, "true": 1.0}


def read_first(X: Any, params: Mapping[str, Any]) -> tuple[Floats, dict[str, Any]]:
    """The rows, and the metric's parameters with the types by which later rows are read."""
    if "types" in params:
        return read_later(X, params["types"]), dict(params)
    table = typed_rows(X)
    for name, column in table.columns.items():
        if column.type.kind not in ("number", "date", "category"):
            raise ValueError(
                f"Gower's distance cannot compare the column {quote(name)}, which is no number, label or date."
            )
    types = {name: column.learned() for name, column in table.columns.items()}
    return _encoded(table, types), {**params, "types": {name: found.state() for name, found in types.items()}}


def read_later(X: Any, stored: Types) -> Floats:
    types = {name: ColumnType.from_state(state) for name, state in stored.items()}
    is_named = list(types) != [f"x{position}" for position in range(len(types))]
    return _encoded(read_frame_like(X, list(types), is_named, types, "the index"), types)


def _encoded(table: TypedTable, types: dict[str, ColumnType]) -> Floats:
    for finding in unreadable(table):
        warnings.warn(finding.message, stacklevel=2)
    return np.column_stack([_values(table.columns[name], learned) for name, learned in types.items()])


def _values(column: TypedColumn, learned: ColumnType) -> Floats:
    if learned.kind != "category":
        return as_numbers(column, learned)[:, 0]
    labels = column.values.fill_null(learned.gap_label) if learned.gap_label else column.values
    distinct = labels.drop_nulls().unique()
    places = labels.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return np.array([*map(_code, distinct), np.nan])[places.to_numpy()]


def _code(label: str) -> float:
    with suppress(ValueError, OverflowError):
        number = float(label)
        if label in (str(int(number)), repr(number)) and abs(number) < 2**52:
            return number
    digest = int.from_bytes(blake2b(label.encode(errors="surrogatepass"), digest_size=8).digest())
    return _TRUTH.get(label, float(2**52 + (digest >> 12)))
