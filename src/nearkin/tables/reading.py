"""Opening a file of any supported kind. The kind comes from the first bytes, since names often mislead."""

import gzip
import io
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import polars as pl

from nearkin.columns.names import column_names, match_names
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables import limits
from nearkin.tables.delimited import read_delimited
from nearkin.tables.layout import find_table
from nearkin.tables.workbook import read_workbook

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: str | Path, options: ReadOptions | None = None, expected: Collection[str] = (), labels: Collection[str] = ()
) -> Table:
    """Read a CSV, TSV, xlsx or Parquet file, gzipped or not.

    Parameters
    ----------
    path : str or Path
    options : ReadOptions, optional
    expected : collection of str
        Column names that the file should have. They help to find the sheet and the header.
    labels : collection of str
        Labels that its cells are known to have. In a table of text alone, only they show that the first row is data.

    Returns
    -------
    Table
        The data rows, with their cells as typed.
    """
    source, options = Path(path).name, options or ReadOptions()
    content = _unpacked(Path(path))
    table = _parse(content, source, options, expected)
    names = set(table.cells.columns)
    if options.header is None and 2 * len(names.intersection(labels)) > len(names) and not match_names(expected, names):
        table = _parse(content, source, replace(options, header=0), expected)
    if not len(table):
        raise TableError(f"{source} has a header, but no rows of data. If it has no header, say --header 0.")
    return table


def _parse(content: bytes, source: str, options: ReadOptions, expected: Collection[str]) -> Table:
    if content.startswith(_WORKBOOK_STARTS):
        return read_workbook(content, source, options, expected)
    if content.startswith(b"PAR1") and b"\0" in content:
        return _read_parquet(content, source, options)
    return find_table(read_delimited(content, source, options), source, options, expected)


def _unpacked(path: Path) -> bytes:
    limits.check_size(path.name, path.stat().st_size)
    content = path.read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as file:
            size = file.seek(limits.MAX_BYTES + 1)  # measures without keeping anything
            limits.check_size(path.name, size)
            file.seek(0)
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"{path.name} is a damaged or incomplete gzip file: {error}.") from None


def _read_parquet(content: bytes, source: str, options: ReadOptions) -> Table:
    try:
        scan = pl.scan_parquet(content)
        limits.check_shape(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        cells = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise TableError(f"{source} is a damaged or incomplete Parquet file: {error}") from None
    cells.columns = column_names(cells.columns)
    lines = pl.int_range(1, cells.height + 1, eager=True)
    return Table(source, cells, lines, "Parquet", options, line_word="row")
