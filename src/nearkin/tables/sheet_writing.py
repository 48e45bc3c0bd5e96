"""Writing results as xlsx. Text goes in as text, never as a formula or a link."""

import io
import math
import re
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, BinaryIO

import polars as pl

from nearkin.columns.reader import as_text
from nearkin.columns.table import TableError
from nearkin.tables import limits
from nearkin.wording import quote

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767
_CELL_MARKUP = len('<c r="A1000"><v></v></c>')  # about the least XML that a cell takes
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_EXACT_DIGITS = 15  # what a spreadsheet keeps of a number
_TOO_LARGE = "The sheet would pass the limit of 2 GiB unpacked. Write CSV or Parquet."


def write_sheet(frame: pl.DataFrame, file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError, FileSizeError

    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise TableError(f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. Write CSV or Parquet.")
    are_floats = [cells.dtype.is_float() for cells in frame]
    frame = pl.DataFrame([as_text(cells) for cells in frame])
    _check_text(frame)
    packed = io.BytesIO()
    try:
        # The rows wait in temporary files, which xlsxwriter would leave behind after an error.
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            book = Workbook(packed, {"constant_memory": True, "tmpdir": folder})
            _fill(book, frame, are_floats)
            book.close()
    except FileSizeError:
        raise TableError(_TOO_LARGE) from None
    except (FileCreateError, OSError) as error:
        cause = error if isinstance(error, OSError) else error.args[0]
        raise OSError(cause.errno, f"{cause.strerror} in {gettempdir()}, where a workbook is put together") from None
    file.write(packed.getbuffer())


def _check_text(frame: pl.DataFrame) -> None:
    size = 0
    for cells in frame:
        if (cells.str.len_chars() > _SHEET_CELL).any():
            raise TableError(f"{quote(cells.name)} has a cell that is too long for xlsx. Write CSV or Parquet.")
        lengths = cells.str.len_bytes().cast(pl.Int64)
        size += int((lengths.filter(lengths > 0) + _CELL_MARKUP).sum())
    if size > limits.MAX_BYTES:
        raise TableError(_TOO_LARGE)


def _fill(book: Any, frame: pl.DataFrame, are_floats: list[bool]) -> None:
    sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
    places = [book.add_format({"num_format": f"{0:.{count}f}"}) for count in range(_EXACT_DIGITS + 1)]
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(frame.columns):
        sheet.write_string(0, column, name, bold)
    for row, values in enumerate(frame.iter_rows(), 1):
        for column, cell in enumerate(values):
            if not cell:
                continue
            if are_floats[column] and math.isfinite(float(cell)):
                sheet.write_number(row, column, float(cell))
            # Text goes in as a number only if the sheet can show it exactly as it was typed.
            elif len(cell) <= _EXACT_DIGITS and (number := _PLAIN_NUMBER.fullmatch(cell)):
                sheet.write_number(row, column, float(cell), places[len(number[1] or "")])
            else:
                sheet.write_string(row, column, cell)
