"""Writing results as CSV, Parquet or xlsx, so that users' text stays text."""

import gzip
import io
import math
import re
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearkin.atomic import replacing
from nearkin.tables.columns import as_text
from nearkin.tables.table import TableError, quote, unique_names

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
#: Starts as a formula does, but a spreadsheet takes it for a number or a label.
_HARMLESS = r"^\s*([+\-]+|[+\-]\s?\p{Sc}?[.,]?[0-9][0-9.,'\s]*([eE][+\-]?[0-9]+)?\s?[%\p{Sc}]?)\s*$"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767


def _guarded(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The frame with an apostrophe before each cell or name that a spreadsheet would run, and how many there were."""
    count = 0

    def guard(cells: pl.Series) -> pl.Series:
        nonlocal count
        risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
        count += int(risky.sum())
        return ("'" + cells).zip_with(risky.fill_null(False), cells)

    columns = [cells if cells.dtype.is_numeric() else guard(as_text(cells)) for cells in frame]
    names = unique_names(guard(pl.Series(frame.columns, dtype=pl.String)))
    return pl.DataFrame(dict(zip(names, columns, strict=True))), count


def write_csv(frame: pl.DataFrame, file: BinaryIO, *, raw: bool = False, separator: str = ",") -> int:
    """Write UTF-8 text. Returns the number of cells that got an apostrophe; ``raw`` leaves all as they are."""
    frame, guarded = (frame, 0) if raw else _guarded(frame)
    # An empty cell must not come out as "".
    frame = pl.DataFrame([cells if cells.dtype.is_numeric() else as_text(cells).replace("", None) for cells in frame])
    for start in range(0, frame.height, 100_000):
        file.write(frame.slice(start, 100_000).write_csv(separator=separator, include_header=not start).encode())
    return guarded


def write_table(frame: pl.DataFrame, path: Path, *, raw: bool = False) -> int:
    """Write a file, atomically, in the format that its name ends with. Returns what ``write_csv`` does."""
    name = path.name.lower()
    with replacing(path) as file:
        if name.endswith((".parquet", ".pq")):
            frame.write_parquet(file)
            return 0
        if name.endswith(".xlsx"):
            _write_workbook(frame, file)
            return 0
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file) as packed:
                return write_csv(frame, packed, raw=raw, separator=separator)
        return write_csv(frame, file, raw=raw, separator=separator)


def _write_workbook(frame: pl.DataFrame, file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise TableError(f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. Write CSV or Parquet.")
    stored = [cells.dtype.is_float() for cells in frame]
    frame = pl.DataFrame([as_text(cells) for cells in frame])
    for cells in frame:
        if (cells.str.len_chars() > _SHEET_CELL).any():
            raise TableError(f"{quote(cells.name)} has a cell that is too long for xlsx. Write CSV or Parquet.")
    packed = io.BytesIO()
    with Workbook(packed, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        places = [book.add_format({"num_format": f"{0:.{count}f}"}) for count in range(16)]
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(frame.columns):
            sheet.write_string(0, column, name, bold)
        for row, values in enumerate(frame.iter_rows(), 1):
            for column, cell in enumerate(values):
                if not cell:
                    continue
                if stored[column] and math.isfinite(float(cell)):
                    sheet.write_number(row, column, float(cell))
                # Text goes in as a number only if the sheet can show it exactly as it was typed.
                elif len(cell) <= 15 and (number := _PLAIN_NUMBER.fullmatch(cell)):
                    sheet.write_number(row, column, float(cell), places[len(number[1] or "")])
                else:
                    sheet.write_string(row, column, cell)
    file.write(packed.getbuffer())
