"""Reading the columns by which records are told apart, and setting aside the keys that only number them."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.analysis.pairing.fields import Field
from nearkin.analysis.pairing.sides import Sides, comparison_notes
from nearkin.analysis.pairing.text import are_words
from nearkin.analysis.request import Request
from nearkin.columns import ColumnReader, TableError, TypedColumn, TypedTable
from nearkin.columns.labels import without_gaps
from nearkin.columns.usage import choose_features, why_useless
from nearkin.wording import listing, quote

#: Numbers that fill at least this share of their range were handed out in turn.
_SERIAL_SHARE = 0.25


def read_fields(sides: Sides, request: Request) -> tuple[list[Field], list[str]]:
    """The fields of the rows of both tables, and notes on how they are compared."""
    roles, notes = sides.roles(request)
    readers = [ColumnReader(table) for table in sides.tables]
    fields, set_aside = {}, {}
    for name in roles.features:
        names = [name, sides.places[name]][: len(readers)]
        parts = _read_alike(readers, names)
        column = replace(parts[0], values=pl.concat([part.values for part in parts]), words=None)
        if reason := _why_no_evidence(name, parts[0], column, is_named=bool(request.features)):
            set_aside[name] = reason
        else:
            cells = [without_gaps(table.cells[one]) for table, one in zip(sides.tables, names, strict=True)]
            fields[name] = Field.of(column, pl.concat(cells))
    if not fields:
        reasons = listing([f"{quote(name)} ({reason})" for name, reason in set_aside.items()], 10)
        raise ValueError(f"{sides.data.source} has no column to compare rows by: it has only {reasons}.")
    how = {
        "by their spelling": [name for name, field in fields.items() if field.kind in ("words", "code")],
        "by their values": [name for name, field in fields.items() if field.kind in ("number", "label")],
    }
    return list(fields.values()), notes + comparison_notes(how, set_aside)


def _read_alike(readers: list[ColumnReader], names: list[str]) -> list[TypedColumn]:
    """A column of each table as one type, which is labels if they have no other in common."""
    first = readers[0].read_or_labels(names[0])
    if len(readers) == 1 or first.type.kind in ("vector", "other"):
        return [first]
    try:
        return [first, readers[1].read(names[1], first.learned())]
    except TableError:
        first = readers[0].labels(names[0])
        return [first, readers[1].labels(names[1], first.learned())]


def _why_no_evidence(name: str, in_data: TypedColumn, in_both: TypedColumn, *, is_named: bool) -> str | None:
    if in_data.type.kind == "vector":
        return "a list of numbers"
    if (reason := why_useless(in_both)) or is_named:
        return reason
    # The constant column keeps choose_features from sparing a counter for being the only column.
    columns = {name: in_data, "": TypedColumn(pl.Series([0.0, 1.0]), replace(in_data.type, kind="number"))}
    if (choose_features(TypedTable(columns), (), {}).set_aside or {}).get(name) and _is_key(in_data, in_both):
        return "identifier"
    return None


def _is_key(in_data: TypedColumn, in_both: TypedColumn) -> bool:
    """Whether an identifier names the entry, and not the person or thing: it counts the rows, or it never repeats."""
    values = in_both.values.drop_nulls()
    if in_data.type.kind == "category" and are_words(values):
        return False
    if values.is_unique().all():
        return True
    own = in_data.values.drop_nulls()
    numbers = own.str.replace_all(r"\D", "").cast(pl.Float64, strict=False) if own.dtype == pl.String else own
    is_serial = not numbers.has_nulls() and numbers.n_unique() > _SERIAL_SHARE * np.ptp(numbers.to_numpy())
    return bool(is_serial and own.is_unique().all())
