"""A data frame or an array as a ``Table``, so that its cells are typed as those of a file are."""

import datetime
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, Self
from zoneinfo import available_timezones

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import check_array

from nearkin.columns.table import Table
from nearkin.columns.text import as_text

_named_zones = cache(available_timezones)


@dataclass(frozen=True, eq=False)
class Frame:
    """The unread columns of X: narwhals series, or the columns of an array, which are named x0, x1 and so on."""

    columns: dict[str, Any]
    library: str

    @classmethod
    def of(cls, X: Any) -> Self:
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it first.")
        if isinstance(frame, nw.DataFrame):
            if not all(frame.shape):
                raise ValueError(f"X needs at least one row and one column, but its shape is {frame.shape}.")
            columns = {str(name): frame.get_column(name) for name in frame.columns}
            if len(columns) < len(frame.columns):
                raise ValueError("Two columns of X have names that read alike, such as 1 and '1'. Rename one.")
            return cls(columns, frame.implementation.value)
        if np.ma.is_masked(X):
            X = np.where(X.mask, np.nan if X.dtype.kind in "iuf" else None, X.data)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)  # numbers beside text stay numbers
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        return cls({f"x{position}": column for position, column in enumerate(X.T)}, "numpy")

    @property
    def named(self) -> bool:
        """Whether the names are the caller's own."""
        return self.library != "numpy"

    def table(self, places: Mapping[str, str], labels: Collection[str] = ()) -> Table:
        """A table with the column ``places[name]`` under each name. Objects in ``labels`` become text as they print."""
        cells = pl.DataFrame({name: _series(self.columns[place], name in labels) for name, place in places.items()})
        rows = pl.int_range(cells.height, eager=True)
        return Table("X", cells, rows, "a data frame", line_word="row", library=self.library)


def is_missing(value: Any) -> bool:
    """Whether an object is None, a NaN, or pandas' NA or NaT."""
    is_nan = isinstance(value, Real | Decimal) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _series(column: Any, as_labels: bool) -> pl.Series:
    if isinstance(column, np.ndarray):
        return _from_array(column, as_labels)
    native, dtype = column.to_native(), column.dtype
    if dtype == nw.Unknown and "pandas.period" in str(getattr(native, "type", None) or native.dtype):
        # Outside pandas, a period is a bare count whose meaning pandas knows.
        return _series(nw.from_native(_in_pandas(column), series_only=True), as_labels)
    if column.implementation.is_polars() and dtype != nw.Object:
        return native.ext.storage() if native.dtype.is_extension() else native
    if column.implementation.is_pandas() and native.dtype == "category":
        names = as_text(_from_objects([*native.cat.categories, None], True))  # a missing cell has the code -1
        return _declared(names.gather(native.cat.codes.to_numpy().astype(np.int64)))
    if dtype == nw.Categorical:
        cells = _from_objects(column.to_list(), as_labels)  # Arrow has dictionaries of numbers too, just to save room
        return _declared(cells) if cells.dtype == pl.String else cells
    if dtype.is_integer() and column.null_count() and as_labels:  # a float64 would round a long code
        return _from_objects(column.to_list(), as_labels)
    if dtype.is_numeric() and dtype != nw.Decimal:
        return pl.Series((column.cast(nw.Float64) if column.null_count() else column).to_numpy())
    if isinstance(dtype, nw.Datetime) and (dtype.time_zone is None or dtype.time_zone in _named_zones()):
        moments = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if dtype.time_zone else column
        series = _from_array(moments.to_numpy(), as_labels)
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone) if dtype.time_zone else series
    if dtype == nw.Duration or (dtype == nw.Boolean and not column.null_count()):
        return _from_array(column.to_numpy(), as_labels)
    return _from_objects(column.to_list(), as_labels)


def _in_pandas(column: Any) -> Any:
    if find_spec("pandas") is None:
        return pl.repeat(b"", len(column), eager=True)
    import pandas as pd
    import pyarrow as pa

    pa.array(pd.period_range("2000", periods=0))  # makes pandas register its types with Arrow
    return pa.table(column.to_frame().to_arrow()).to_pandas().iloc[:, 0]


def _declared(labels: pl.Series) -> pl.Series:
    return labels.cast(pl.Enum(labels.drop_nulls().unique()))


def _from_array(values: NDArray[Any], as_labels: bool) -> pl.Series:
    match values.dtype.kind:
        case "b" | "i" | "u":
            return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
        case "f":
            return pl.Series(values.astype(np.float32 if values.itemsize == 4 else np.float64, copy=False))
        case "m" | "M":
            return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
        case "U" | "S":
            return pl.Series(values.astype(str))
    return _from_objects(values.tolist(), as_labels)


def _from_objects(values: list[Any], as_labels: bool) -> pl.Series:
    """Objects of one kind as that type, and a mixture as text. What is neither is Binary, which no model uses."""
    values = [value if type(value) is str or not is_missing(value) else None for value in values]
    types = set(map(type, values)) - {type(None)}

    def all_are(*bases: Any) -> bool:
        return all(issubclass(one, bases) for one in types)

    def each(convert: Any) -> list[Any]:
        return [None if value is None else convert(value) for value in values]

    if not types or types == {str}:
        return pl.Series(values, dtype=pl.String if types else pl.Null)
    if all_are(bool, np.bool_):
        return pl.Series(each(bool), dtype=pl.Boolean)
    if all_are(Real, Decimal, np.bool_) and not (as_labels and all_are(Integral, Decimal)):
        return pl.Series(each(float), dtype=pl.Float64)
    if all_are(datetime.timedelta, np.timedelta64):
        return _from_array(np.array(values, dtype="timedelta64[us]"), as_labels)
    if all_are(datetime.time):
        return pl.Series(each(lambda time: time.replace(tzinfo=None)), dtype=pl.Time)
    # Moments with zones go on as text, whose offsets serve for any zone.
    if all_are(datetime.date, np.datetime64) and not any(getattr(value, "tzinfo", None) for value in values):
        return _from_array(np.array(values, dtype="datetime64[us]"), as_labels)
    if not as_labels:
        if {one.__name__ for one in types} == {"Period"}:
            return _from_objects(each(lambda period: period.start_time), False)
        if all(_interval_ends(value) for value in values if value is not None):
            left, right = (_from_objects(each(lambda one, end=end: _interval_ends(one)[end]), False) for end in (0, 1))
            return pl.select(pl.when(left.is_not_null()).then(pl.struct(left=left, right=right))).to_series()
        if all(_is_vector(value) for value in values if value is not None):
            return pl.Series(each(lambda parts: np.array(parts, np.float64).tolist()), dtype=pl.List(pl.Float64))
    if all_are(Hashable):
        return pl.Series(each(str), dtype=pl.String)
    return pl.Series(each(lambda _: b""), dtype=pl.Binary)


def _interval_ends(value: Any) -> tuple[Any, ...]:
    """The ends of one of pandas' intervals, which Arrow gives as a dict; nothing for any other object."""
    if isinstance(value, dict):
        return tuple(value.values()) if list(value) == ["left", "right"] else ()
    return (value.left, value.right) if type(value).__name__ == "Interval" else ()


def _is_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.ndim == 1 and value.dtype.kind in "biuf"
    return isinstance(value, list | tuple | np.ndarray) and all(isinstance(part, Real | None) for part in value)
