"""Values as text, in forms that are read back as the same values."""

from datetime import timedelta

import polars as pl

from nearkin.columns.typed import TypedColumn

_SHOWN_DIGITS = 12  # the last digits of a float64 are noise from whatever wrote the file
_SHOWN_PARTS = 3


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text, with numbers and dates in their shortest form."""
    if cells.dtype.is_float():
        return number_text(cells.fill_nan(None))
    if cells.dtype == pl.Datetime:
        return _date_text(cells)
    if cells.dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    if is_interval(cells.dtype):
        left, right = (as_text(cells.struct.field(side)) for side in ("left", "right"))
        return ("(" + left + ", " + right + "]").rename(cells.name)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    return cells.cast(pl.String)


def is_interval(dtype: pl.DataType) -> bool:
    """Whether this is the type in which pandas stores an interval."""
    return isinstance(dtype, pl.Struct) and [part.name for part in dtype.fields] == ["left", "right"]


def number_text(values: pl.Series) -> pl.Series:
    """The shortest text for each number: 3 and not 3.0."""
    return (values + 0.0).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")


def _date_text(values: pl.Series) -> pl.Series:
    """Dates with their time of day, its fraction and its offset, where they have them."""
    offset = "%:z" if getattr(values.dtype, "time_zone", None) else ""
    return values.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{offset}").str.strip_suffix(" 00:00:00")


def shown(column: TypedColumn) -> pl.Series:
    """A few typed values for people to read. A gap is empty, and a vector is cut short."""
    values = column.values
    if column.type.kind == "vector":
        cells = [parts and _vector_text(parts) for parts in values.to_list()]
    elif column.type.notation in ("time of day", "duration"):
        cells = [None if seconds is None else _clock_text(seconds) for seconds in values]
    else:
        cells = as_text(values.round_sig_figs(_SHOWN_DIGITS) if values.dtype.is_float() else values).to_list()
    text = pl.Series(values.name, cells, pl.String)
    return (text if column.words is None else text.fill_null(column.words)).fill_null("")


def _vector_text(parts: list[float | None]) -> str:
    first = ["?" if part is None else f"{part:.3g}" for part in parts[:_SHOWN_PARTS]]
    return f"[{', '.join(first)}{', ...' * (len(parts) > _SHOWN_PARTS)}]"


def _clock_text(seconds: float) -> str:
    if abs(seconds) >= timedelta.max.total_seconds():
        return f"{seconds:g} s"
    return "-" * (seconds < 0) + str(timedelta(seconds=round(abs(seconds), 3)))
