"""Workbooks: choosing the sheet, and turning it into a table."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearkin.columns.names import match_names, suggest
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.grid import Grid
from nearkin.tables.layout import HEAD_ROWS, find_table
from nearkin.tables.limits import check_shape, check_size
from nearkin.wording import listing, quote

_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>(?!</c>)')


def read_workbook(content: bytes, source: str, options: ReadOptions, expected: Collection[str]) -> Table:
    try:
        if content.startswith(b"PK"):
            _check_limits(zipfile.ZipFile(io.BytesIO(content)), source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _named_sheet(book, options.sheet, source) if options.sheet else _data_sheet(book, source, expected)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise TableError(
            f"{source} is not a workbook that can be opened ({error}). It may be damaged, protected by a password, "
            "or a zip archive that has to be unpacked first."
        ) from None
    if sheet.start is None:
        raise TableError(f"Sheet {quote(sheet.name)} of {source} is empty.")

    columns = list(zip(*_rows(sheet, *sheet.start), strict=True))
    cells = pl.DataFrame([pl.Series(str(i), map(_text, column), pl.String) for i, column in enumerate(columns)])
    filled = cells.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series()
    lines = filled.arg_true() + sheet.start[0] + 1
    widths = pl.repeat(cells.width, len(lines), eager=True)
    grid = Grid(cells.filter(filled), lines, widths, f"sheet {quote(sheet.name)}", line_word="row")
    table = find_table(grid, source, options, expected)
    return _with_numbers(table, columns, sheet.start[0] + 1)


def _check_limits(archive: zipfile.ZipFile, source: str) -> None:
    """Sheets are loaded as full rectangles, so one stray cell in the far corner would take all memory."""
    check_size(source, sum(part.file_size for part in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            rows, letters = 0, {b"A"}
            with archive.open(name) as part:
                while block := part.read(1 << 22):
                    if places := _FILLED_CELL.findall(block):
                        rows = max(rows, int(places[-1][1]))
                        letters.update(column for column, _ in places)
            last = max(letters, key=lambda column: (len(column), column))
            check_shape(source, rows, sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last))))


def _named_sheet(book: CalamineWorkbook, name: str, source: str) -> CalamineSheet:
    names = book.sheet_names
    if match := match_names([name], names).get(name):
        return book.get_sheet_by_name(match, load_merged_cells=True)
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return book.get_sheet_by_index(int(name) - 1, load_merged_cells=True)
    raise TableError(f"{source} has no sheet {quote(name)}. {suggest(name, names)}")


def _data_sheet(book: CalamineWorkbook, source: str, expected: Collection[str]) -> CalamineSheet:
    """The sheet with the expected columns. Among several, one must dwarf the rest, as data does its notes."""
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=True)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    sheets = sorted((sheet for sheet in sheets if sheet.start), key=lambda sheet: -sheet.height * sheet.width)
    if not sheets:
        raise TableError(f"{source} is empty.")
    found = [
        max(len(match_names(expected, map(str, row))) for row in sheet.to_python(nrows=HEAD_ROWS)) for sheet in sheets
    ]
    best, *rivals = (sheet for sheet, count in zip(sheets, found, strict=True) if count == max(found))
    rivals = [sheet for sheet in rivals if sheet.width == best.width or 5 * sheet.height > best.height]
    if rivals := [sheet for sheet in rivals if sheet.width > 1]:
        names = listing([quote(sheet.name) for sheet in (best, *rivals)])
        raise TableError(f"{source} has tables on the sheets {names}. Choose one with --sheet.")
    return best


def _rows(sheet: CalamineSheet, top: int, left: int) -> list[list[Any]]:
    """The sheet's values. A cell that is merged over several rows belongs to each of them."""
    rows = sheet.to_python()
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _text(value: Any) -> str:
    if type(value) is float:
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if type(value) is bool:
        return str(value).upper()
    if type(value) is datetime and value.time() == time():
        return str(value.date())
    return str(value)


def _with_numbers(table: Table, columns: list[tuple[Any, ...]], first_line: int) -> Table:
    """Give back their type to the columns that the sheet stores as numbers: a stored 1.234 is never 1,234."""
    rows = (table.lines - first_line).to_list()
    numbers = []
    for name, position in zip(table.cells.columns, table.positions, strict=True):
        stored = [value for row in rows if (value := columns[position][row]) != ""]
        if stored and all(type(value) in (int, float) for value in stored):
            whole = table.cells[name].cast(pl.Int64, strict=False)
            numbers.append(whole if whole.count() == len(stored) else table.cells[name].cast(pl.Float64, strict=False))
    return replace(table, cells=table.cells.with_columns(numbers))
