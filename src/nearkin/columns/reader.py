"""Giving each column a type: by looking at its cells, or as a model learned it."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from nearkin.columns.amounts import loses_little
from nearkin.columns.labels import LOST_IN_PANDAS, label_for_gaps, match_labels, read_labels, without_gaps
from nearkin.columns.numbers import plain_numbers
from nearkin.columns.prose import read_text
from nearkin.columns.stored import is_text, read_numbers, read_stored, unsupported
from nearkin.columns.table import Table, TableError
from nearkin.columns.text import as_text
from nearkin.columns.typed import ColumnType, TypedColumn
from nearkin.columns.written import TextReader
from nearkin.wording import counted, listing, quote

_NOTES = {
    "time of day": "time of day",
    "duration": "duration",
    "interval": "middle of the interval",
    "degrees": "south and west are negative",
    "bound": "<5 read as 5",
}


class ColumnReader:
    """Types the columns of one table, each on demand: a column that nobody uses cannot cause an error.

    ``partner`` names the table from which types were learned, if it is no model's training table.
    """

    def __init__(self, table: Table, partner: str | None = None) -> None:
        self.table, self._text, self._partner = table, TextReader(table), partner
        self._discovered: dict[str, TypedColumn] = {}

    def read(self, name: str, learned: ColumnType | None = None) -> TypedColumn:
        """The column as the type that was learned or, without one, as the type that its cells have."""
        if learned and learned.kind == "text":
            return TypedColumn(read_text(self.table.cells.get_column(name)), learned)
        if learned:
            return self.labels(name, learned) if learned.kind == "category" else self._read_as(name, learned)
        if name not in self._discovered:
            self._discovered[name] = self._discover(name)
        return self._discovered[name]

    def read_or_labels(self, name: str) -> TypedColumn:
        """Like ``read``, but a column that can be read in two ways is labels, with the doubt as its problem."""
        try:
            return self.read(name)
        except TableError as error:
            return replace(self.labels(name), problem=f"{error} Until then, it is read as labels.")

    def labels(self, name: str, learned: ColumnType | None = None) -> TypedColumn:
        """The column as categories, whatever its cells look like. Those of a declared category keep their case."""
        cells = self.table.cells.get_column(name)
        keep_case = self.table.options.keep_case or (learned.keep_case if learned else _is_declared(cells))
        if not learned:
            values, merges = read_labels(as_text(cells), keep_case)
            found = ColumnType("category", keep_case=keep_case, gap_label=label_for_gaps(values))
            return TypedColumn(values, found, merges=merges)
        values, merges = match_labels(as_text(cells), learned.labels, keep_case)
        problem = _lost_in_pandas(name, values, learned) if self.table.library == "pandas" else None
        return TypedColumn(values, learned, merges=merges, problem=problem)

    def _discover(self, name: str) -> TypedColumn:
        cells = self.table.cells.get_column(name)
        if cells.dtype == pl.Boolean or _is_declared(cells):
            return self.labels(name)
        if cells.dtype != pl.String:
            column, cells = read_stored(name, cells, None), _present(cells)
            lost = column.values.null_count() - cells.null_count()
            if column.type.kind == "vector" and lost and not loses_little(lost, cells.count()):
                return unsupported(cells)
            return self._checked(name, column, cells, None)
        if name in self._plain:
            return self._checked(name, read_numbers(name, self._plain[name], None), self._plain[name], None)
        text = without_gaps(cells)
        if (found := self._text.discover(name, text)) is None:
            return replace(self.labels(name), problem=self._text.why_not_numbers(name, text))
        if found.type.kind == "number" and not (found.type.unit or found.type.notation or found.type.labels):
            dates = read_numbers(name, found.values, None)
            found = dates if dates.type.kind == "date" else found
        return self._checked(name, found, text, None)

    def _read_as(self, name: str, learned: ColumnType) -> TypedColumn:
        cells = self.table.cells.get_column(name)
        if name in self._plain:
            cells = self._plain[name]
        if is_text(cells.dtype):
            cells = without_gaps(cells)
            return self._checked(name, self._text.read_as(name, cells, learned), cells, learned)
        column = read_stored(name, cells, learned)
        # A bare number in place of a time could count hours, seconds or, as in a spreadsheet, days.
        lacks_unit = learned.notation in ("time of day", "duration") and not column.type.notation
        if column.type.kind != learned.kind or lacks_unit:
            column = self._text.read_as(name, pl.Series(dtype=pl.String).clear(len(cells)), learned)
        return self._checked(name, column, _present(cells), learned)

    @cached_property
    def _plain(self) -> dict[str, pl.Series]:
        return plain_numbers(self.table.cells)

    def _checked(self, name: str, column: TypedColumn, cells: pl.Series, learned: ColumnType | None) -> TypedColumn:
        """Deal with infinity, refuse a column of the wrong type, and record the odd cell that could not be read."""
        table, values, problem = self.table, column.values.alias(name), None
        if values.null_count() > cells.null_count() and len(lost := _lost(column, cells).arg_true()):
            what = _expectation(learned or column.type)
            if learned and 2 * len(lost) > cells.count():
                expected = f"the model expects {what} there."
                if self._partner:
                    expected = f"{self._partner} has {what} there. Write both alike, or --ignore the column."
                raise TableError(f"{table.cell(name, lost[0])}, but {expected}")
            others = f", nor {'is' if len(lost) == 2 else 'are'} {counted(len(lost) - 1, 'more cell')}"
            fate = f"{others}. They count" if len(lost) > 1 else ". It counts"
            problem = f"{table.cell(name, lost[0])}, which is not {what}{fate} as missing."
        if column.type.kind == "number" and (infinite := values.is_infinite()).any():
            if table.library is None:
                cell = table.cell(name, infinite.arg_true()[0])
                raise TableError(f"{cell}, which is infinite. Replace it, or leave it blank.")
            values = values.set(infinite.fill_null(False), None)  # in a frame, it comes of a division by zero
        return replace(column, values=values, problem=problem, note=_note(column))


def _lost_in_pandas(name: str, values: pl.Series, learned: ColumnType) -> str | None:
    """A warning if gaps in a pandas frame may have been labels that the model tells from gaps."""
    lost = [label for label in LOST_IN_PANDAS if label in learned.labels and label != learned.gap_label]
    if not (lost and values.has_nulls()) or values.is_in(lost).any():
        return None
    return (
        f"{quote(name)} has gaps, and the model tells them from {listing([quote(label) for label in lost])}, "
        "which pandas reads as a gap. If the rows come from a file, read it with keep_default_na=False."
    )


def _is_declared(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Categorical, pl.Enum)


def _present(cells: pl.Series) -> pl.Series:
    """Stored cells, with null in place of NaN and of an empty list."""
    if cells.dtype == pl.List:
        return pl.select(pl.when(cells.list.len() > 0).then(cells)).to_series()
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _lost(column: TypedColumn, cells: pl.Series) -> pl.Series:
    return column.gaps & cells.is_not_null()


def _expectation(found: ColumnType) -> str:
    if found.kind == "vector":
        return f"a list of {counted(found.length, 'number')}"
    if found.notation in ("time of day", "duration"):
        return f"a {found.notation}"
    return "an interval" if found.notation == "interval" else f"a {found.kind}" + f" in {found.unit}" * bool(found.unit)


def _note(column: TypedColumn) -> str:
    """How the column was read, in a few words."""
    found = column.type
    notes = [
        column.note,
        _NOTES.get(found.notation or ""),
        found.zone and f"on the clock of {found.zone}",
        found.kind == "vector" and counted(found.length, "number"),
        column.words is not None and f"or one of {counted(len(found.labels), 'word')}",
    ]
    return ", ".join(note for note in notes if isinstance(note, str) and note)
