"""Users' files in, results out.

A file is read in two steps, so that each quirk is handled in one place. ``nearkin.columns`` then types the cells.

    bytes --delimited, workbook--> Grid --layout--> Table
          every row, as text       header, titles    cells as typed

Where a file can mean two things, a ``TableError`` names the place and the option that settles it.
"""

from nearkin.tables.reading import read_table
from nearkin.tables.writing import write_csv, write_table

__all__ = ["read_table", "write_csv", "write_table"]
