"""Finding the reading of a column of text. Each is tried on the whole column, and is wrong if it loses a tenth."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import polars as pl

from nearkin.columns import notations
from nearkin.columns.amounts import are_readable, judge_amounts, looks_measured, loses_little, main_unit, scaled
from nearkin.columns.codes import are_codes
from nearkin.columns.dates import commonest_zone, dates_from_numbers, parse_dates, shifted_to
from nearkin.columns.labels import TRUTH_VALUES, without_gaps
from nearkin.columns.numbers import decimal_marks, parse_numbers
from nearkin.columns.table import Table, TableError
from nearkin.columns.typed import ColumnType, Notation, TypedColumn
from nearkin.wording import counted

Reading = Callable[[str, pl.Series, ColumnType | None], TypedColumn]

_SAMPLE = 500
_EVIDENCE_COLUMNS = 200
#: What marks a number as the end of a range, as in "<0.1" and "100+".
_BOUND = r"^[<>≤≥~≈]=?\s*|\+$"
#: Cells such as "V58" and "PC 17599" show that the bare numbers beside them are codes too.
_PREFIXED = r"^\p{Lu}\P{Ll}*[0-9]"
#: Each notation's reading, and a pattern that most of its cells have, which saves trying it on other columns.
_NOTATIONS: dict[str, tuple[Reading, str]] = {
    "degrees": (notations.read_degrees, r"(?i)^[NSEW]\s*[0-9]|[0-9°º'\"′″’”]\s*[NSEW]$"),
    "duration": (notations.read_times, r"(?i)[0-9](:[0-9]|\s*[adhmps])"),
    "interval": (notations.read_intervals, r"^[\[(]"),
    "vector": (notations.read_vectors, r"^\["),
}


class TextReader:
    """Reads the text columns of one table. They are trimmed, and have null for the marks that mean "missing"."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def discover(self, name: str, text: pl.Series) -> TypedColumn | None:
        """The column as numbers, dates or vectors; None if it holds labels."""
        sample = _sample(text)
        if not sample.str.contains(r"\d").any():
            return None
        for read, sign in _NOTATIONS.values():
            if sample.str.contains(sign).any() and _reads_most(read(name, sample, None).values):
                column = read(name, text, None)
                if loses_little(column.values.null_count() - text.null_count(), text.count()):
                    return column
        if _may_be_amounts(sample) and (amounts := self._amounts(name, text)):
            return amounts
        if sample.str.contains(r"\d\d").any() and _reads_most(_either_order(parse_dates(sample))):
            return self._dates_if_most(name, text)
        return None

    def read_as(self, name: str, text: pl.Series, learned: ColumnType) -> TypedColumn:
        """The column as a type that is known."""
        if learned.kind == "date":
            return self._dates(name, text, learned)
        notation = "vector" if learned.kind == "vector" else learned.notation
        notation = "duration" if notation == "time of day" else notation
        if notation in _NOTATIONS:
            return _NOTATIONS[notation][0](name, text, learned)
        digits = _without_bounds(text) if notation == "bound" else text
        column = self._numbers(name, parse_numbers(digits), learned)
        if column.values.null_count() > text.null_count():
            others = text.str.to_lowercase().replace_strict(TRUTH_VALUES, default=None, return_dtype=pl.String)
            others = others.cast(pl.Float64).fill_null(notations.read_degrees(name, text, None).values)
            column = replace(column, values=column.values.zip_with(column.values.is_not_null(), others))
        return _with_words(column, text, learned.labels)

    def why_not_numbers(self, name: str, text: pl.Series) -> str | None:
        """For a column of labels of which most are different amounts, a sentence on the cells that are not."""
        sample = _sample(text)
        if not sample.str.contains(r"\d").any():
            return None
        readable = are_readable(parse_numbers(sample))
        amounts = sample.filter(readable)
        are_prefixed = 2 * sample.filter(~readable).str.contains(_PREFIXED).sum() >= (~readable).sum()
        if are_prefixed or not looks_measured(amounts, len(sample)) or are_codes(amounts):
            return None
        return (
            f"{self.table.cell(name, text.index_of(sample.filter(~readable)[0]) or 0)}. Too many such cells are not "
            "numbers like the others, so the column is read as labels. If it holds amounts, write them all in one way."
        )

    def _amounts(self, name: str, text: pl.Series) -> TypedColumn | None:
        """The column as numbers, if it holds amounts."""
        numbers = parse_numbers(text)
        verdict = judge_amounts(text, numbers)
        if verdict.holds_codes:
            return None
        if verdict.loses_little:
            return self._numbers(name, numbers, None)
        notation: Notation | None = None
        if text.str.contains(_BOUND).any():
            if _are_bands(text):
                return None
            numbers, notation = parse_numbers(_without_bounds(text)), "bound"
            verdict = judge_amounts(_without_bounds(text), numbers)
        if verdict.holds_codes or not (verdict.loses_little or verdict.words):
            return None
        column = self._numbers(name, numbers, None)
        column = replace(column, type=replace(column.type, notation=notation))
        return _with_words(column, text, verdict.words)

    def _numbers(self, name: str, numbers: pl.DataFrame, learned: ColumnType | None) -> TypedColumn:
        unit, fitting = main_unit(numbers, learned)
        point, comma = (numbers[column].set(~fitting, None) for column in ("point", "comma"))
        proven, table = decimal_marks(numbers), self.table
        mark = table.options.decimal or _only(proven)
        if mark is None and (doubtful := (point != comma).fill_null(False)).any():
            if not proven:
                mark = _only(self._decimal_marks) or (learned and learned.convention) or table.decimal
            if mark is None:
                row = doubtful.arg_true()[0]
                advice = table.advice("Say which with --decimal point or --decimal comma", "Convert it to numbers")
                raise TableError(
                    f"{table.cell(name, row)}, which is {point[row]:g} with a decimal point and {comma[row]:g} with a "
                    f"decimal comma. {advice}."
                )
        values = comma.fill_null(point) if mark == "," else point.fill_null(comma)
        column = scaled(values, numbers["unit"] == "%", ColumnType("number", mark, unit), learned)
        notes = ["decimal comma" if mark == "," else "", f"in {unit}" if unit and unit != "%" else "", column.note]
        return replace(column, note=", ".join(filter(None, notes)))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that the table's columns of amounts prove."""
        marks: set[str] = set()
        for cells in self.table.cells.head(_SAMPLE).get_columns()[:_EVIDENCE_COLUMNS]:
            if cells.dtype == pl.String and len(text := without_gaps(cells).drop_nulls()):
                numbers = parse_numbers(text)
                verdict = judge_amounts(text, numbers)
                if not verdict.holds_codes and (verdict.loses_little or verdict.words):
                    marks |= decimal_marks(numbers)
        return marks

    def _dates_if_most(self, name: str, text: pl.Series) -> TypedColumn | None:
        column = self._dates(name, text, None)
        lost = text.filter(column.values.is_null()).drop_nulls()
        if loses_little(len(lost), text.count()):
            return column
        in_other_order = lost.filter(_either_order(parse_dates(lost)).is_not_null())
        if not loses_little(len(lost) - len(in_other_order), text.count()):
            return None
        raise TableError(
            f"{self.table.cell(name, text.index_of(in_other_order[0]) or 0)}, but the column is read "
            f"{column.note}. {counted(len(in_other_order), 'date')} have the other order. Write them all in one way."
        )

    def _dates(self, name: str, text: pl.Series, learned: ColumnType | None) -> TypedColumn:
        distinct, table = text.drop_nulls().unique(), self.table
        both = parse_dates(distinct)
        order, days, months = table.options.dates, both["dmy"].count(), both["mdy"].count()
        if order is None and days != months:
            order = "dmy" if days > months else "mdy"
        if order is None and len(doubtful := distinct.filter(both["dmy"].ne_missing(both["mdy"]))):
            order = learned.convention if learned else None
            if order is None:
                advice = table.advice("Say which with --dates dmy or --dates mdy", "Convert it to dates")
                raise TableError(
                    f"{table.cell(name, text.is_in(doubtful.to_list()).arg_true()[0])}, and its dates do not show "
                    f"whether the day or the month comes first. {advice}."
                )
        zone = learned.zone if learned else commonest_zone(both["offset"])
        dates = shifted_to(zone, both[order or "dmy"], both["offset"])
        if learned:
            dates = dates.fill_null(dates_from_numbers(distinct.cast(pl.Float64, strict=False), years=True))
        values = text.replace_strict(distinct, dates, default=None, return_dtype=pl.Datetime("us"))
        note = {"dmy": "day first", "mdy": "month first", None: ""}[order]
        return TypedColumn(values, ColumnType("date", order, zone=zone), note)


def _sample(text: pl.Series) -> pl.Series:
    present = text.drop_nulls()
    return present.gather_every(len(present) // _SAMPLE + 1)


def _are_bands(text: pl.Series) -> bool:
    """Whether one number is both an upper and a lower bound, as in "<=50K" and ">50K". Such cells are labels."""
    distinct = text.drop_nulls().unique()
    below, above = (distinct.filter(distinct.str.contains(sign)) for sign in ("^[<≤]", r"^[>≥]|\+$"))
    return bool(set(_without_bounds(below)) & set(_without_bounds(above)))


def _without_bounds(text: pl.Series) -> pl.Series:
    return text.str.replace(_BOUND, "")


def _may_be_amounts(sample: pl.Series) -> bool:
    """Whether most cells that have a digit are numbers. Words may outnumber them, as "not tested" does in a lab."""
    with_digits = _without_bounds(sample.filter(sample.str.contains(r"\d")))
    return bool(2 * are_readable(parse_numbers(with_digits)).sum() >= len(with_digits))


def _with_words(column: TypedColumn, text: pl.Series, words: list[str]) -> TypedColumn:
    """A column of numbers that also keeps which of these words stands in place of a number."""
    if not words:
        return column
    found = text.str.to_lowercase().replace_strict(words, words, default=None, return_dtype=pl.String)
    return replace(column, type=replace(column.type, labels=words), words=found)


def _reads_most(values: pl.Series) -> bool:
    return 2 * values.count() > len(values)


def _either_order(dates: pl.DataFrame) -> pl.Series:
    return dates["dmy"].fill_null(dates["mdy"])


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None
