"""Writing results as CSV, Parquet or xlsx, so that users' text stays text."""

import gzip
import io
import math
import re
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearkin.atomic import replacing
from nearkin.columns.names import unique_names
from nearkin.columns.reader import as_text
from nearkin.columns.table import TableError
from nearkin.wording import quote

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
#: Starts as a formula does, but a spreadsheet takes it for a number or a label.
_HARMLESS = r"^\s*([+\-]+|[+\-]\s?\p{Sc}?[.,]?[0-9][0-9.,'\s]*([eE][+\-]?[0-9]+)?\s?[%\p{Sc}]?)\s*$"
_TEXT = pl.col(pl.String)
_BATCH = 100_000
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767


def write_csv(frame: pl.DataFrame, file: BinaryIO | gzip.GzipFile, *, raw: bool = False, separator: str = ",") -> int:
    """Write UTF-8 text, with an apostrophe before each cell that a spreadsheet would run, unless ``raw``.

    Returns the number of apostrophes.
    """
    frame = pl.DataFrame([cells if cells.dtype.is_numeric() else as_text(cells) for cells in frame])
    count = 0
    if not raw:
        names, count = _guarded(pl.DataFrame({"name": frame.columns}))
        frame.columns = unique_names(names["name"])
    for start in range(0, frame.height, _BATCH):
        rows, guarded = (frame.slice(start, _BATCH), 0) if raw else _guarded(frame.slice(start, _BATCH))
        rows = rows.with_columns(pl.when(_TEXT != "").then(_TEXT))  # else an empty cell is written as ""
        file.write(rows.write_csv(separator=separator, include_header=not start).encode())
        count += guarded
    return count


def _guarded(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    # A negative number is the usual cell with a sign, and a cast clears it faster than the patterns.
    is_number = _TEXT.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    suspects = rows.select((~is_number & _TEXT.str.head(1).str.contains(r"[\s=+\-@]")).any())
    count = 0
    for name in (suspect.name for suspect in suspects if suspect[0]):
        cells = rows[name]
        risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
        rows, count = rows.with_columns(("'" + cells).zip_with(risky, cells).rename(name)), count + int(risky.sum())
    return rows, count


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
