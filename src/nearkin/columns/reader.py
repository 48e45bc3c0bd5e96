"""Giving each column a type: by looking at its cells, or as a model learned it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from nearkin.columns.dates import are_date_numbers, date_text, dates_from_numbers, parse_dates
from nearkin.columns.labels import NUMBER_GAPS, match_labels, read_labels
from nearkin.columns.numbers import (
    CODE,
    decimal_marks,
    is_multiple,
    is_symbol,
    number_text,
    parse_numbers,
    plain_numbers,
    unit_keys,
)
from nearkin.columns.table import Table, TableError
from nearkin.wording import counted, quote

Kind = Literal["number", "date", "category"]

_SAMPLE = 500
_GAPS = sorted(NUMBER_GAPS)


@dataclass(frozen=True)
class ColumnType:
    """What a model remembers of a column, to read it the same way in another file."""

    kind: Kind
    convention: str | None = None  # the decimal mark or the date order, if the cells needed one
    unit: str | None = None
    typical: float | None = None  # the median size of the numbers, which tells 45 from 45%
    labels: list[str] = field(default_factory=list)

    def knowing(self, values: pl.Series) -> "ColumnType":
        """This type with the labels among the given values, if it is a category."""
        return replace(self, labels=values.drop_nulls().unique().sort().to_list()) if self.kind == "category" else self


@dataclass(frozen=True, eq=False)
class Column:
    """A typed column. ``merges`` and ``problem`` quote its cells, and ``note`` does not."""

    values: pl.Series  # Float64, Datetime or String; null where missing
    type: ColumnType
    note: str = ""
    merges: list[str] = field(default_factory=list)
    problem: str | None = None  # cells that could not be read, and count as missing


class ColumnReader:
    """Types the columns of one table, each on demand: a column that nobody uses cannot cause an error."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def read(self, name: str, learned: ColumnType | None = None) -> Column:
        """The column as the type that was learned or, without one, as the type that its cells have."""
        cells, kind = self.table.cells[name], learned.kind if learned else None
        if kind == "category":
            return self.labels(name, learned)
        is_stored = cells.dtype.is_numeric() or (cells.dtype == pl.Boolean and kind == "number")
        if is_stored or name in self._plain:
            values = cells.cast(pl.Float64).fill_nan(None) if is_stored else self._plain[name]
            if kind == "date" or (kind is None and are_date_numbers(name, values)):
                column = Column(dates_from_numbers(values), ColumnType("date"), "written as numbers")
            else:
                column = _scaled(values, None, ColumnType("number"), learned)
            return self._checked(name, column, values, learned) if is_stored or kind == "date" else column
        if cells.dtype in (pl.Date, pl.Datetime) and kind != "number":
            return Column(cells.cast(pl.Datetime("us")), ColumnType("date"))

        text = _without_gaps(cells)
        sample = text.drop_nulls()
        sample = sample.gather_every(len(sample) // _SAMPLE + 1)
        if kind == "number" or (kind is None and _are_numbers(text, sample)):
            return self._checked(name, self._numbers(name, text, learned), text, learned)
        if kind == "date" or _are_dates(sample):
            return self._checked(name, self._dates(name, text, learned), text, learned)
        return self.labels(name)

    def labels(self, name: str, learned: ColumnType | None = None) -> Column:
        """The column as categories, whatever its cells look like."""
        cells, keep_case = as_text(self.table.cells[name]), self.table.options.keep_case
        if learned:
            values, merges = match_labels(cells, learned.labels, keep_case)
            return Column(values, learned, merges=merges)
        values, merges = read_labels(cells, keep_case)
        return Column(values, ColumnType("category"), merges=merges)

    def _numbers(self, name: str, text: pl.Series, learned: ColumnType | None) -> Column:
        numbers = parse_numbers(text)
        unit, fitting = _main_unit(numbers, learned)
        point, comma = (numbers[column].set(~fitting, None) for column in ("point", "comma"))
        proven = decimal_marks(numbers)
        mark = self.table.options.decimal or _only(proven)
        if mark is None and (doubtful := (point != comma).fill_null(False)).any():
            if not proven:
                mark = _only(self._decimal_marks) or (learned and learned.convention) or self.table.decimal
            if mark is None:
                row = doubtful.arg_true()[0]
                raise TableError(
                    f"{self._cell(name, row)}, which is {point[row]:g} with a decimal point and {comma[row]:g} with a "
                    "decimal comma. Say which with --decimal point or --decimal comma."
                )
        values = comma.fill_null(point) if mark == "," else point.fill_null(comma)
        column = _scaled(values, numbers["unit"] == "%", ColumnType("number", mark, unit), learned)
        notes = ["decimal comma" if mark == "," else "", f"in {unit}" if unit and unit != "%" else "", column.note]
        return replace(column, note=", ".join(filter(None, notes)))

    @cached_property
    def _plain(self) -> dict[str, pl.Series]:
        return plain_numbers(self.table.cells.select(pl.selectors.string()))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that the file's columns of numbers prove."""
        marks: set[str] = set()
        for cells in self.table.cells.head(_SAMPLE)[:, :200].select(pl.selectors.string()):
            text = _without_gaps(cells).drop_nulls()
            if _are_numbers(text, text):
                marks |= decimal_marks(parse_numbers(text))
        return marks

    def _dates(self, name: str, text: pl.Series, learned: ColumnType | None) -> Column:
        distinct = text.drop_nulls().unique()
        both = parse_dates(distinct)
        order, days, months = self.table.options.dates, both["dmy"].count(), both["mdy"].count()
        if order is None and days != months:
            order = "dmy" if days > months else "mdy"
        if order is None and len(doubtful := distinct.filter(both["dmy"].ne_missing(both["mdy"]))):
            order = learned.convention if learned else None
            if order is None:
                raise TableError(
                    f"{self._cell(name, text.is_in(doubtful.to_list()).arg_true()[0])}, and its dates do not show "
                    "whether the day or the month comes first. Say which with --dates dmy or --dates mdy."
                )
        dates = both[order or "dmy"]
        if learned:
            dates = dates.fill_null(dates_from_numbers(distinct.cast(pl.Float64, strict=False)))
        values = text.replace_strict(distinct, dates, default=None, return_dtype=pl.Datetime("us"))
        note = {"dmy": "day first", "mdy": "month first", None: ""}[order]
        return Column(values, ColumnType("date", order), note)

    def _checked(self, name: str, column: Column, cells: pl.Series, learned: ColumnType | None) -> Column:
        """Refuse infinity and a column of the wrong type, and record the odd cell that could not be read."""
        values, kind = column.values.rename(name), column.type.kind
        if kind == "number" and len(infinite := values.is_infinite().arg_true()):
            raise TableError(f"{self._cell(name, infinite[0])}, which is infinite. Replace it, or leave it blank.")
        problem = None
        if len(unread := (values.is_null() & cells.is_not_null()).arg_true()):
            what = f"a {kind}" + (f" in {column.type.unit}" if column.type.unit else "")
            if learned and 2 * len(unread) > cells.count():
                raise TableError(f"{self._cell(name, unread[0])}, but the model expects {what} there.")
            others = f", nor {'is' if len(unread) == 2 else 'are'} {counted(len(unread) - 1, 'more cell')}"
            fate = f"{others}. They count" if len(unread) > 1 else ". It counts"
            problem = f"{self._cell(name, unread[0])}, which is not {what}{fate} as missing."
        return replace(column, values=values, problem=problem)

    def _cell(self, name: str, row: int) -> str:
        table = self.table
        return f"On {table.place(row)} of {table.source}, {quote(name)} is {quote(table.cells[name][row])}"


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text, with numbers and dates in their shortest form."""
    if cells.dtype.is_float():
        return number_text(cells.fill_nan(None))
    if cells.dtype == pl.Datetime:
        return date_text(cells)
    if cells.dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    return cells.cast(pl.String)


def _without_gaps(cells: pl.Series) -> pl.Series:
    """Trimmed text, with null for the marks that mean "missing" among numbers and dates."""
    text = as_text(cells).str.strip_chars()
    odd = text.filter(text.cast(pl.Float64, strict=False).fill_nan(None).is_null()).unique()
    gaps = odd.filter(odd.str.to_lowercase().is_in(_GAPS))
    return text.set(text.is_in(gaps.to_list()), None) if len(gaps) else text


def _are_numbers(text: pl.Series, sample: pl.Series) -> bool:
    if not sample.str.contains(r"\d").any():
        return False
    if not sample.str.contains(r"[^0-9]").any() and text.str.contains(CODE).any():
        return False
    if 10 * sample.str.contains(CODE).sum() > len(sample):
        return False
    good = _readable(sample)
    if sample.filter(good).n_unique() > 12:
        # A few words among many different numbers are remarks, such as "refused" or "<0.1".
        return _mostly(good, 0.9) or (_mostly(good, 0.5) and sample.filter(~good).n_unique() <= 3)
    # Among a few different numbers, a word that comes again is one more level, as in 1, 2, "3+".
    return _mostly(good, 0.75) and (~_readable(text.drop_nulls())).sum() <= 1


def _readable(text: pl.Series) -> pl.Series:
    numbers = parse_numbers(text)
    return _main_unit(numbers, None)[1] & (numbers["point"].is_not_null() | numbers["comma"].is_not_null())


def _are_dates(sample: pl.Series) -> bool:
    if not sample.str.contains(r"\d\d").any():
        return False
    both = parse_dates(sample)
    return _mostly(both["dmy"].is_not_null() | both["mdy"].is_not_null(), 0.9)


def _mostly(flags: pl.Series, share: float) -> bool:
    return flags.sum() >= share * len(flags)


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _main_unit(numbers: pl.DataFrame, learned: ColumnType | None) -> tuple[str | None, pl.Series]:
    """The column's unit, and which cells are in it. 5 lb is not a number in kg, and 5k is not 5."""
    units = numbers["unit"]
    if units.null_count() == len(units):
        return None, units.is_null()
    unit = learned.unit if learned and learned.unit else str(units.drop_nulls().mode().min())
    fitting = (unit_keys(units) == unit_keys(pl.Series([unit]))).fill_null(False)
    bare = units.is_null() & (numbers["point"].is_not_null() | numbers["comma"].is_not_null())
    multiple = is_multiple(unit)
    if is_symbol(unit) and not multiple:
        return unit, fitting | bare
    if (learned and learned.unit) or (fitting.sum() > bare.sum() and not (learned and multiple)):
        return unit, fitting if multiple else fitting | bare
    return None, units.is_null()


def _scaled(values: pl.Series, percent: pl.Series | None, found: ColumnType, learned: ColumnType | None) -> Column:
    """Read 45% as 0.45, unless the bare numbers beside it, or those that the model learned, are nearer to 45."""
    note = ""
    if percent is not None and (percent := percent.fill_null(False)).any():
        reference = learned.typical if learned else _typical(values.filter(~percent))
        if (learned and learned.unit == "%") or _hundredth_is_nearer(_typical(values.filter(percent)), reference):
            # Through text, since 0.7 / 100 is not the number that 0.007 is.
            exact = (values.cast(pl.String) + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
            values, note = exact.zip_with(percent, values), "45% read as 0.45"
        else:
            found, note = replace(found, unit=None), "45% read as 45"
    elif learned and learned.unit == "%" and _hundredth_is_nearer(_typical(values), learned.typical):
        values, note = values / 100, "45 read as 45%"
    return Column(values, replace(found, typical=_typical(values)), note)


def _typical(values: pl.Series) -> float | None:
    sizes = np.abs(values.to_numpy()[:: len(values) // 5000 + 1])
    sizes = np.sort(sizes[(sizes > 0) & np.isfinite(sizes)])
    return float(sizes[len(sizes) // 2]) if len(sizes) else None


def _hundredth_is_nearer(size: float | None, reference: float | None) -> bool:
    return not size or not reference or math.log10(size) - math.log10(reference) > 1
