"""Reading the columns by which records are told apart, and setting aside the keys that only number them."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.analysis.pairing.fields import Field
from nearkin.analysis.pairing.sides import Sides, comparison_notes
from nearkin.analysis.pairing.text_columns import are_words
from nearkin.analysis.request import Request
from nearkin.analysis.roles import nothing_to_compare
from nearkin.columns import ColumnReader, TableError, TypedColumn, TypedTable
from nearkin.columns.text import as_text
from nearkin.columns.usage import IDENTIFIER_NAME, choose_features, why_useless

#: Numbers that fill at least this share of their range were handed out in turn.
_SERIAL_SHARE = 0.25


def read_fields(sides: Sides, request: Request) -> tuple[list[Field], list[str]]:
    """The fields of the rows of both tables, and notes on how they are compared."""
    roles, notes = sides.roles(request)
    readers = [ColumnReader(table) for table in sides.tables]
    places = {name: [name, sides.places[name]][: len(readers)] for name in roles.features}
    read = {name: _read_alike(readers, names) for name, names in places.items()}
    suspects = choose_features(TypedTable({name: parts[0] for name, parts in read.items()}), (), {}).set_aside or {}
    fields, set_aside = {}, {}
    for name, parts in read.items():
        column = replace(parts[0], values=pl.concat([part.values for part in parts]), words=None)
        may_be_key = not request.features and (
            suspects.get(name, "constant") != "constant" or IDENTIFIER_NAME.search(name)
        )
        # A constant column is kept: it costs no pair anything, and a table may hold nothing but copies of one row.
        if column.type.kind in ("vector", "other") or not column.values.count():
            set_aside[name] = why_useless(column) or "a list of numbers"
        elif may_be_key and _is_key(parts[0].values.drop_nulls(), column.values.drop_nulls()):
            set_aside[name] = "identifier"
        else:
            cells = [as_text(table.cells[one]) for table, one in zip(sides.tables, places[name], strict=True)]
            fields[name] = Field.of(column, pl.concat(cells))
    if not fields:
        raise nothing_to_compare(sides.data, set_aside)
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


def _is_key(in_data: pl.Series, in_both: pl.Series) -> bool:
    """Whether an identifier names the entry, and not the person or thing: it counts the rows, or it never repeats."""
    is_text = in_both.dtype == pl.String
    if in_data.is_empty() or in_data.dtype.is_temporal() or (is_text and are_words(in_both)):
        return False
    if in_both.is_unique().all():
        return True
    numbers = in_data.str.replace_all(r"\D", "").cast(pl.Float64, strict=False) if is_text else in_data
    is_serial = not numbers.has_nulls() and numbers.n_unique() > _SERIAL_SHARE * np.ptp(numbers.to_numpy())
    return bool(is_serial and in_data.is_unique().all())
