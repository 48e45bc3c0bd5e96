"""Writing results as CSV, Parquet or xlsx, so that users' text stays text."""

import gzip
import io
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearkin.atomic import replacing
from nearkin.columns.names import unique_names
from nearkin.columns.reader import as_text
from nearkin.tables.sheet_writing import write_sheet

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
#: Starts as a formula does, but a spreadsheet takes it for a number or a label.
_HARMLESS = r"^\s*([+\-]+|[+\-]\s?\p{Sc}?[.,]?[0-9][0-9.,'\s]*([eE][+\-]?[0-9]+)?\s?[%\p{Sc}]?)\s*$"
_TEXT = pl.col(pl.String)
_BATCH = 100_000


def write_csv(frame: pl.DataFrame, file: BinaryIO | gzip.GzipFile, *, raw: bool = False, separator: str = ",") -> int:
    """Write UTF-8 text, with an apostrophe before each cell that a spreadsheet would run, unless ``raw``.

    Returns the number of apostrophes.
    """
    frame = pl.DataFrame([cells if cells.dtype.is_numeric() else as_text(cells) for cells in frame])
    count = 0
    if not raw:
        names, count = _guarded(pl.DataFrame({"name": frame.columns}))
        frame.columns = unique_names(names["name"])
    for start in range(0, max(1, frame.height), _BATCH):  # a table with no rows still has its header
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
            frame.write_parquet(packed := io.BytesIO())  # polars would report a full disk as an error of its own
            file.write(packed.getbuffer())
            return 0
        if name.endswith(".xlsx"):
            write_sheet(frame, file)
            return 0
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file) as zipped:
                return write_csv(frame, zipped, raw=raw, separator=separator)
        return write_csv(frame, file, raw=raw, separator=separator)
