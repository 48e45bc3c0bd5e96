"""Users' files in, results out.

A file is read in steps, so that each quirk is handled in one place. ``nearkin.columns`` then types the cells.

    content --text, dialect, delimited--> Grid --layout--> Table
            --xlsx, workbook------------> Grid --layout--> Table
            --parquet, arrow_types-----------------------> Table

A grid has every row that is not blank, as text. ``layout`` finds the table in it by comparing rows with a ``profile``
of the data: the ``header`` above, and the ``remarks`` and ``totals`` that are left out with a note.

Where a file can mean two things, a ``TableError`` names the place and the option that settles it.
"""

from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.reading import read_table
from nearkin.tables.writing import write_csv, write_table

__all__ = ["ReadOptions", "Table", "TableError", "read_table", "write_csv", "write_table"]
