"""Arrow's stored types as those of polars, with their meaning kept."""

import json
import re
import uuid
from contextlib import suppress
from datetime import date, timedelta

import numpy as np
import polars as pl
import pyarrow as pa

_DECIMAL_DIGITS = 38  # the most that polars holds
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
_MONTHS_IN_PERIOD = {"Y": 12, "A": 12, "Q": 3, "M": 1}
#: NumPy's unit for each pandas period that is shorter than a day, under its present and its former name.
_CLOCK_UNITS = {"h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_CLOCK_UNITS |= dict(zip("HTSLUN", _CLOCK_UNITS.values(), strict=True))


def to_series(cells: pa.ChunkedArray, field: pa.Field) -> pl.Series:
    """A column in polars. Raises a ``ValueError``, or an error of pyarrow or polars, if it cannot be one."""
    cells.validate(full=True)  # polars trusts what it is given, such as that text is UTF-8
    extension, details = _extension(field)
    if extension == "pandas.period":
        return _period_starts(pl.Series(cells.cast(pa.int64())), json.loads(details).get("freq", ""))
    if extension == "arrow.uuid":
        values = cells.cast(pa.binary(16)).to_pylist()
        return pl.Series([value and str(uuid.UUID(bytes=value)) for value in values], dtype=pl.String)
    if pa.types.is_decimal(field.type):
        with suppress(pa.ArrowException, ValueError):  # a wide type often holds ordinary amounts, which stay exact
            if 0 <= field.type.scale <= _DECIMAL_DIGITS:
                digits = min(field.type.precision, _DECIMAL_DIGITS)
                return pl.Series(cells.cast(pa.decimal128(digits, field.type.scale)))
    return pl.Series(cells.cast(_held_type(field.type)))


def without_endless_times(cells: pl.Series) -> tuple[pl.Series, int]:
    """Null for the times that cannot be written, such as a database's "infinity"; and their count."""
    endless = _is_endless(cells)
    if endless is None or not endless.any():
        return cells, 0
    return pl.select(pl.when(~endless).then(cells)).to_series(), int(endless.sum())


def with_offset(cells: pl.Series, stored: pa.DataType) -> pl.Series:
    """polars has no zone for an offset such as +05:30. As text, such times keep both their moment and their clock."""
    zone = getattr(stored, "tz", None) or ""
    if not (offset := _OFFSET.fullmatch(zone)) or _is_known_zone(zone):
        return cells
    sign, hours, minutes = offset.groups()
    clock = cells.dt.replace_time_zone(None) + timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    return clock.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{sign}{hours}:{minutes}")


def _is_endless(cells: pl.Series) -> pl.Series | None:
    """Whether each cell has a date outside the years 1 to 9999, or as long a duration. None if it has no times."""
    dtype = cells.dtype
    if isinstance(dtype, pl.Struct):
        parts = [found for part in cells.struct.unnest() if (found := _is_endless(part)) is not None]
        return pl.select(pl.any_horizontal(parts)).to_series() if parts else None
    if isinstance(dtype, pl.List | pl.Array):
        if _is_endless(pl.Series(dtype=dtype.inner)) is None:
            return None
        items = cells.rename("item").to_frame().with_row_index().explode("item")
        rows = items.filter(_is_endless(items["item"]))["index"]  # type: ignore[arg-type]
        return pl.repeat(False, len(cells), eager=True).scatter(rows.unique().sort(), True)
    if dtype not in (pl.Date, pl.Datetime, pl.Duration):
        return None
    days = cells.to_physical()
    if isinstance(dtype, pl.Datetime | pl.Duration):
        days = days // int(np.timedelta64(1, "D") / np.timedelta64(1, dtype.time_unit))
    first, last = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
    return ~days.is_between(first, last).fill_null(True)


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """The name and details of an extension type. They are in the field until pandas has registered its types."""
    if isinstance(field.type, pa.ExtensionType):
        return field.type.extension_name, field.type.__arrow_ext_serialize__()
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, b""
    metadata = field.metadata or {}
    return metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata", b"")


def _held_type(stored: pa.DataType) -> pa.DataType:
    """The nearest type that polars holds."""
    types = pa.types
    if isinstance(stored, pa.BaseExtensionType):
        return _held_type(stored.storage_type)
    if types.is_dictionary(stored):
        return _held_type(stored.value_type)
    if types.is_timestamp(stored) and stored.tz and not _is_known_zone(stored.tz):
        # pandas may put "dateutil/" and a folder before the name. The stored numbers are UTC in every zone.
        name = re.sub(r"^dateutil/(.*zoneinfo/)?", "", stored.tz)
        return pa.timestamp(stored.unit, name if _is_known_zone(name) else "UTC")
    if types.is_float16(stored):
        return pa.float32()
    if types.is_decimal(stored) and not (types.is_decimal128(stored) and 0 <= stored.scale <= stored.precision):
        return pa.float64()
    if types.is_struct(stored):
        return pa.struct([(part.name, _held_type(part.type)) for part in stored])
    if types.is_map(stored):
        return pa.list_(pa.struct([("key", _held_type(stored.key_type)), ("value", _held_type(stored.item_type))]))
    if types.is_fixed_size_list(stored):
        return pa.list_(_held_type(stored.value_type), stored.list_size)
    if types.is_nested(stored):
        return pa.large_list(_held_type(stored.value_type))
    return stored


def _is_known_zone(zone: str) -> bool:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:
        return False
    return True


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """When each period starts. pandas counts periods from 1970, and names the month or day on which they end."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if months := _MONTHS_IN_PERIOD.get(unit.removesuffix("E")):
        starts = (months * counts + _MONTHS.index(end or "DEC") - 11).astype("datetime64[M]").astype("datetime64[D]")
    elif unit == "W":
        # Week 1 that ends on a Sunday starts on 29 December 1969, which is day -3.
        starts = (7 * (counts - 1) - 3 + (_WEEKDAYS.index(end or "SUN") + 1) % 7).astype("datetime64[D]")
    elif unit == "B":
        starts = np.busday_offset(np.array(["1970-01-01"], "datetime64[D]"), counts)
    elif unit == "D":
        starts = counts.astype("datetime64[D]")
    elif unit in _CLOCK_UNITS:
        finest = "datetime64[ns]" if _CLOCK_UNITS[unit] == "ns" else "datetime64[us]"
        starts = counts.astype(f"datetime64[{_CLOCK_UNITS[unit]}]").astype(finest)
    else:
        raise ValueError(f"unknown frequency {frequency}")
    return pl.Series(starts).scatter(ordinals.is_null().arg_true(), None)
