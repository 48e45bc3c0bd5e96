"""Opening a file of any supported kind. The kind comes from the first bytes, since names often mislead."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import IO

from nearkin.columns.names import match_names
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.content import first_bytes, open_content, source_name, whole
from nearkin.tables.delimited import read_delimited
from nearkin.tables.workbook import read_workbook

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_STARTS = (b"PAR1", b"PARE")


def read_table(
    path: str | Path, options: ReadOptions | None = None, expected: Collection[str] = (), labels: Collection[str] = ()
) -> Table:
    """Read a CSV, TSV, xlsx or Parquet file, gzipped or not.

    Parameters
    ----------
    path : str or Path
        ``-`` is standard input.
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
    source, options = source_name(Path(path)), options or ReadOptions()
    with open_content(Path(path)) as content:
        table = _parse(content, source, options, expected)
        names = set(table.cells.columns)
        are_labels = 2 * len(names.intersection(labels)) > len(names) and not match_names(expected, names)
        if options.header is None and are_labels:
            table = _parse(content, source, replace(options, header=0), expected)
    if not len(table):
        raise TableError(f"{source} has a header, but no rows of data. If it has no header, say --header 0.")
    return table


def _parse(content: IO[bytes], source: str, options: ReadOptions, expected: Collection[str]) -> Table:
    start = first_bytes(content)
    if start.startswith(_WORKBOOK_STARTS):
        return read_workbook(whole(content, source), source, options, expected)
    if start.startswith(_PARQUET_STARTS) and b"\0" in start:
        from nearkin.tables.parquet import read_parquet  # pyarrow is slow to import

        return read_parquet(whole(content, source), source, options)
    return read_delimited(content, source, options, expected)
