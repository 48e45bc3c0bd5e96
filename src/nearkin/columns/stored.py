"""Columns that a frame, Parquet or a workbook stores as something other than text."""

import polars as pl

from nearkin.columns.amounts import scaled
from nearkin.columns.dates import are_date_numbers, dates_from_numbers, on_local_clock
from nearkin.columns.notations import as_vectors, midpoints
from nearkin.columns.text import is_interval
from nearkin.columns.typed import ColumnType, TypedColumn

_MICROSECONDS = 1e6


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def read_stored(name: str, cells: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """The values that the stored type means. They are of the kind "other" if no distance suits it."""
    dtype = cells.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return read_numbers(name, cells.cast(pl.Float64).fill_nan(None), learned)
    if dtype in (pl.Date, pl.Datetime):
        zone = learned.zone if learned else getattr(dtype, "time_zone", None)
        return TypedColumn(on_local_clock(cells, zone), ColumnType("date", zone=zone))
    if dtype == pl.Time:
        return TypedColumn(_seconds(cells.cast(pl.Duration("ns"))), ColumnType("number", notation="time of day"))
    if dtype == pl.Duration:
        return TypedColumn(_seconds(cells), ColumnType("number", notation="duration"))
    if is_interval(dtype):
        left, right = (read_stored(name, side, learned) for side in cells.struct.unnest())
        if left.type.kind == right.type.kind == "date":
            return TypedColumn(left.values + (right.values - left.values) / 2, left.type)
        if left.type.kind == right.type.kind == "number":
            notation = left.type.notation or "interval"
            return TypedColumn(midpoints(left.values, right.values), ColumnType("number", notation=notation))
    if isinstance(dtype, pl.List | pl.Array) and (dtype.inner.is_numeric() or dtype.inner in (pl.Boolean, pl.Null)):
        return as_vectors(cells, learned)
    return unsupported(cells)


def read_numbers(name: str, values: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """Bare numbers: amounts, or dates that have lost their format."""
    if learned.kind == "date" if learned else are_date_numbers(name, values):
        dates = dates_from_numbers(values, years=learned is not None)
        return TypedColumn(dates, ColumnType("date"), "written as numbers")
    return scaled(values, None, ColumnType("number"), learned)


def unsupported(cells: pl.Series) -> TypedColumn:
    """A column of which only the gaps are known."""
    return TypedColumn(pl.select(pl.when(cells.is_not_null()).then(0.0)).to_series(), ColumnType("other"))


def _seconds(durations: pl.Series) -> pl.Series:
    return pl.Series(durations.dt.total_microseconds().to_numpy() / _MICROSECONDS, nan_to_null=True)
