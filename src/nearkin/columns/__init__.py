"""What the cells of a table mean: numbers, dates or labels.

Where cells can mean two things, a ``TableError`` names the place and the option that settles it.
"""

from nearkin.columns.reader import Column, ColumnReader, ColumnType
from nearkin.columns.table import ReadOptions, Table, TableError

__all__ = ["Column", "ColumnReader", "ColumnType", "ReadOptions", "Table", "TableError"]
