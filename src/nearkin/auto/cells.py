"""Frames and arrays, taken apart into named columns of numbers or of text."""

import datetime
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import check_array

SECONDS_A_DAY = 86_400
#: The code of a category that the training rows did not have.
UNSEEN = -1
_SMALLEST, _LARGEST = 1e-140, 1e150  # between these, the ratio of two differences stays finite


class Cells(NamedTuple):
    """One column. ``values`` is a polars series of text if ``kind`` is "category", else float64 with NaN for missing.

    The other kinds are "number", "boolean", "date" (seconds since 1970, on the local clock) and "other" (unreadable).
    """

    kind: str
    values: Any


def split_columns(X: Any) -> tuple[dict[str, Any], bool]:
    """The unread columns of a frame or array by name, and whether the names are the caller's own."""
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        if not all(frame.shape):
            raise ValueError(f"X needs at least one row and one column, but its shape is {frame.shape}.")
        columns = {str(name): frame.get_column(name) for name in frame.columns}
        if len(columns) < len(frame.columns):
            raise ValueError("Two columns of X have names that read alike, such as 1 and '1'. Rename one.")
        return columns, True
    if np.ma.is_masked(X):
        X = np.where(X.mask, np.nan if X.dtype.kind in "iuf" else None, X.data)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # numbers beside text stay numbers
    X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return {f"x{position}": column for position, column in enumerate(X.T)}, False


def read_cells(column: Any) -> Cells:
    """Read a narwhals series or a one-dimensional array by its type. Text is never parsed."""
    if isinstance(column, np.ndarray):
        return _read_array(column)
    if column.implementation.is_polars() and column.dtype != nw.Object:
        return _read_polars(column.to_native())
    if column.implementation.is_pyarrow() and column.dtype == nw.Categorical:
        return _read_polars(column.to_polars())  # Arrow's to_numpy fills the gaps of a dictionary with a level
    if column.dtype.is_numeric() and column.dtype != nw.Decimal:
        return _numbers("number", column.cast(nw.Float64).to_numpy())
    if column.dtype == nw.Datetime:
        return _read_array(column.dt.replace_time_zone(None).to_numpy())
    if column.implementation.is_pandas() and (native := column.to_native()).dtype == "category":
        names = as_text(_read_objects([*native.cat.categories, None]))  # a missing cell has the code -1
        return Cells("category", names.gather(native.cat.codes.to_numpy().astype(np.int64)))
    return _read_array(column.to_numpy())


def as_text(cells: Cells) -> pl.Series:
    """Cells as category names. The number 3.0 is "3", as a file would have had it."""
    if cells.kind == "category":
        return cells.values
    numbers = pl.Series(cells.values, nan_to_null=True)
    if cells.kind == "boolean":
        return numbers.cast(pl.Boolean).cast(pl.String).str.to_titlecase()
    return numbers.cast(pl.String).str.strip_suffix(".0")


def as_numbers(cells: Cells, kind: str, name: str) -> NDArray[np.float64]:
    """New cells of a column that held numbers, booleans or dates at fit."""
    if cells.kind != "category":
        if cells.kind == "other" or ((cells.kind == "date") != (kind == "date") and not np.isnan(cells.values).all()):
            raise ValueError(f"Column {name!r} held {kind}s at fit, but now holds another type of value.")
        return cells.values
    text = cells.values.str.strip_chars().replace("", None)
    parsed = _parse(text, kind)
    if len(unread := text.filter(parsed.is_null()).drop_nulls()):
        raise ValueError(f"Column {name!r} held {kind}s at fit, but now holds the text {unread[0]!r}.")
    return _read_polars(parsed).values


def as_codes(cells: Cells, levels: list[str]) -> NDArray[np.float64]:
    """Each cell's place among the names of a category's levels; NaN if it is missing, else ``UNSEEN``.

    A reader makes numbers, booleans or dates of a batch that happens to hold no other text, and "01234" arrives as
    1234. Such a cell is the level that spells its value, if only one does.
    """
    text = as_text(cells)
    codes = text.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Float64)
    if cells.kind != "category" and codes.null_count() > text.null_count():
        values = _read_polars(_parse(pl.Series(levels).str.strip_chars(), cells.kind)).values
        spelled = pl.DataFrame({"value": values}).with_row_index("code").drop_nans().unique("value", keep="none")
        by_value = pl.Series(cells.values).replace_strict(spelled["value"], spelled["code"], default=None)
        codes = codes.fill_null(by_value.cast(pl.Float64))
    return np.where(text.is_null().to_numpy(), np.nan, codes.fill_null(UNSEEN).to_numpy())


def _parse(text: pl.Series, kind: str) -> pl.Series:
    """ISO dates, or plain numbers and booleans. Other text becomes null."""
    if kind == "date":
        moments = text.str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
        return text.str.to_datetime("%Y-%m-%d", strict=False).fill_null(moments)
    return text.str.to_lowercase().replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)


def _numbers(kind: str, values: Any) -> Cells:
    values = np.asarray(values, dtype=np.float64)
    tame = np.where(np.abs(values) < _SMALLEST, 0, values.clip(-_LARGEST, _LARGEST))
    return Cells(kind, np.where(np.isfinite(values), tame, np.nan))


def _read_polars(column: pl.Series) -> Cells:
    dtype = column.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return Cells("category", column.cast(pl.String))
    if dtype == pl.Time:
        return _numbers("number", column.to_physical().to_numpy() / 1e9)
    if dtype.is_temporal():
        return _read_array((column.dt.replace_time_zone(None) if dtype == pl.Datetime else column).to_numpy())
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return _numbers("boolean" if dtype == pl.Boolean else "number", column.cast(pl.Float64).to_numpy())
    return Cells("other", np.full(len(column), np.nan))


def _read_array(values: NDArray[Any]) -> Cells:
    match values.dtype.kind:
        case "b":
            return _numbers("boolean", values)
        case "i" | "u" | "f":
            return _numbers("number", values)
        case "m":
            return _numbers("number", values / np.timedelta64(1, "s"))
        case "M":
            return _numbers("date", (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        case "U" | "S":
            return Cells("category", pl.Series(values.astype(str)))
    return _read_objects(values.tolist())


def is_missing(value: Any) -> bool:
    """Whether an object is None, a NaN, or pandas' NA or NaT."""
    return (
        value is None or (isinstance(value, Real) and value != value) or type(value).__name__ in ("NAType", "NaTType")
    )


def _read_objects(values: list[Any]) -> Cells:
    values = [value if type(value) is str or not is_missing(value) else None for value in values]
    types = set(map(type, values)) - {type(None)}

    def all_are(*bases: Any) -> bool:
        return all(issubclass(one, bases) for one in types)

    if all_are(Real, Decimal, np.bool_):
        return _numbers("boolean" if types and all_are(bool, np.bool_) else "number", values)
    if all_are(datetime.date):
        local = [value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value for value in values]
        return _read_array(np.array(local, dtype="datetime64[us]"))
    if all_are(datetime.time) or all_are(datetime.timedelta):
        return _read_polars(pl.Series(values))
    if all_are(Hashable):
        return Cells(
            "category", pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
        )
    return Cells("other", np.full(len(values), np.nan))
