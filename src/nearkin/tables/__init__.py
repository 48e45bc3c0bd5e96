"""Users' files in, results out.

A file is read in three steps, so that each quirk is handled in one place:

    bytes --delimited, workbook--> Grid --layout--> Table --columns--> Column
          every row, as text       header, titles    cells as typed     numbers, dates or labels

Where a file can mean two things, a ``TableError`` names the place and the option that settles it.
"""

from nearkin.tables.columns import Column, ColumnReader, ColumnType
from nearkin.tables.reading import read_table
from nearkin.tables.table import ReadOptions, Table, TableError
from nearkin.tables.writing import write_csv, write_table

__all__ = [
    "Column",
    "ColumnReader",
    "ColumnType",
    "ReadOptions",
    "Table",
    "TableError",
    "read_table",
    "write_csv",
    "write_table",
]
