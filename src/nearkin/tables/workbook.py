"""Workbooks: choosing the sheet, and turning it into a table."""

import io
import zlib
from bisect import bisect_right
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearkin.columns.names import match_names, suggest
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.grid import HEAD_ROWS, Expected, Grid
from nearkin.tables.layout import find_table
from nearkin.tables.xlsx import Package, Place, cell_name
from nearkin.wording import counted, listing, quote

#: Stands for a formula without a result while the table is looked for. It fills its cell, and counts as missing.
_NO_RESULT = "#N/A"

Rows = dict[int, list[Any]]  # the rows that are not blank, by their place in the sheet from 0


class _Outline(NamedTuple):
    """What is kept of each sheet while one is chosen."""

    name: str
    height: int
    width: int
    found: int  # of the expected names


def read_workbook(content: bytes, source: str, options: ReadOptions, expected: Expected) -> Table:
    try:
        package, book = Package(content, source), CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _named_sheet(book, options.sheet, source) if options.sheet else _data_sheet(book, package, expected)
        uncalculated = package.uncalculated(name)
        rows, left = _rows(_load(book, package, name))
    except (CalamineError, BadZipFile, ParseError, zlib.error, EOFError, LookupError, RuntimeError) as error:
        raise TableError(
            f"{source} is not a workbook that can be opened ({error}). It may be damaged, protected by a password, "
            "or a zip archive that has to be unpacked first."
        ) from None
    for row, column in uncalculated:
        if row in rows and 0 <= column - left < len(rows[row]):
            rows[row][column - left] = _NO_RESULT
    if not rows:
        _check_formulas(uncalculated, name, source)
        raise TableError(f"Sheet {quote(name)} of {source} is empty.")

    columns = list(zip(*rows.values(), strict=True))
    cells = pl.DataFrame([pl.Series(str(i), map(_text, column), pl.String) for i, column in enumerate(columns)])
    lines = pl.Series(list(rows)) + 1
    widths = pl.repeat(cells.width, len(lines), eager=True)
    table = find_table(Grid(cells, lines, widths, f"sheet {quote(name)}", line_word="row"), source, options, expected)
    if uncalculated:
        # A formula in a title or a total does no harm. Rows of nothing but formulas may be missing from the grid.
        kept, top = set(table.lines - 1), next(iter(rows))
        lost = {row for row, _ in uncalculated if row > top} - rows.keys()
        harmful = kept | lost if len(lost) > 1 else kept
        _check_formulas([place for place in uncalculated if place[0] in harmful], name, source)
    return _with_stored_types(table, columns, lines.search_sorted(table.lines).to_list())


def _check_formulas(uncalculated: list[Place], sheet: str, source: str) -> None:
    if uncalculated:
        raise TableError(
            f"Sheet {quote(sheet)} of {source} has {counted(len(uncalculated), 'formula')} that no spreadsheet has "
            f"calculated, from cell {cell_name(uncalculated[0])} on, so the file holds no results. Open it in a "
            "spreadsheet program, recalculate and save it; or have the script that made it write values."
        )


def _load(book: CalamineWorkbook, package: Package, name: str) -> CalamineSheet:
    package.check_limits(name)
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _named_sheet(book: CalamineWorkbook, name: str, source: str) -> str:
    names = book.sheet_names
    if match := match_names([name], names).get(name):
        return match
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise TableError(f"{source} has no sheet {quote(name)}. {suggest(name, names)}")


def _data_sheet(book: CalamineWorkbook, package: Package, expected: Expected) -> str:
    """The sheet with the expected columns. Among several, one must dwarf the rest, as data does its notes."""
    names = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    if len(names) == 1:
        return names[0]
    outlines = [_outline(_load(book, package, name), expected) for name in names]
    sheets = sorted((sheet for sheet in outlines if sheet.height), key=lambda sheet: -sheet.height * sheet.width)
    if not sheets:
        raise TableError(f"{package.source} is empty.")
    best, *rivals = (sheet for sheet in sheets if sheet.found == max(other.found for other in sheets))
    rivals = [sheet for sheet in rivals if sheet.width == best.width or 5 * sheet.height > best.height]
    if rivals := [sheet for sheet in rivals if sheet.width > 1]:
        choices = listing([quote(sheet.name) for sheet in (best, *rivals)])
        raise TableError(f"{package.source} has tables on the sheets {choices}. Choose one with --sheet.")
    return best.name


def _outline(sheet: CalamineSheet, expected: Expected) -> _Outline:
    found = (len(match_names(expected, map(str, row))) for row in sheet.to_python(nrows=HEAD_ROWS))
    return _Outline(sheet.name, sheet.height, sheet.width, max(found, default=0))


def _rows(sheet: CalamineSheet) -> tuple[Rows, int]:
    """The sheet's values, and the column that they start in. A cell merged over several rows belongs to each."""
    if sheet.start is None:
        return {}, 0
    top, left = sheet.start
    rows = {
        index: row
        for index, row in enumerate(sheet.to_python(), top)
        if row.count("") < len(row) and any(type(value) is not str or value.strip() for value in row)
    }
    indexes = list(rows)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first in rows and 0 <= column - left < sheet.width:
            for index in indexes[bisect_right(indexes, first) : bisect_right(indexes, last)]:
                rows[index][column - left] = rows[first][column - left]
    return rows, left


def _text(value: Any) -> str:
    if type(value) is float:
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if type(value) is bool:
        return str(value).upper()
    if type(value) is datetime and value.time() == time():
        return str(value.date())
    if type(value) is timedelta:
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours}{str(rest)[1:]}"  # as the sheet shows it: 27:30:00
    return str(value)


def _with_stored_types(table: Table, columns: list[tuple[Any, ...]], rows: list[int]) -> Table:
    """Give back their type to the columns that the sheet stores as one: a stored 1.234 is never 1,234."""
    typed = []
    for text, position in zip(table.cells, table.positions, strict=True):
        values = [None if (value := columns[position][row]) == "" else value for row in rows]
        kinds = set(map(type, values)) - {type(None)}
        if not kinds:
            continue
        if kinds <= {int, float}:
            whole = text.cast(pl.Int64, strict=False)
            is_whole = whole.null_count() == values.count(None)
            typed.append(whole if is_whole else text.cast(pl.Float64, strict=False))
        elif kinds in ({date}, {time}):
            typed.append(pl.Series(text.name, values))
        elif kinds <= {date, datetime}:
            moments = [datetime.combine(value, time()) if type(value) is date else value for value in values]
            typed.append(pl.Series(text.name, moments))
        elif kinds <= {time, timedelta}:
            spans = [datetime.combine(date.min, v) - datetime.min if type(v) is time else v for v in values]
            typed.append(pl.Series(text.name, spans))
    return replace(table, cells=table.cells.with_columns(typed))
