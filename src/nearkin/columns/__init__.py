"""What the cells of a table mean. The command and the estimators both read columns here, and nowhere else.

    file  --nearkin.tables--> Table --reader--> TypedTable --usage--> which columns are features
    frame --frames----------> cells as typed    values, and the ColumnType that a model keeps

``reader`` tries the readings in ``numbers``, ``amounts``, ``dates``, ``notations`` and ``labels`` on a whole column.
``prose`` tells text that says something from identifiers. ``matching`` reads new rows as the types that were learned.
``ready`` spares a few plain rows all that.
Where cells can mean two things, a ``TableError`` names the place and what settles it. docs/columns.md states the rules.
"""

from nearkin.columns.reader import ColumnReader
from nearkin.columns.table import Finding, ReadOptions, Table, TableError
from nearkin.columns.typed import ColumnType, TypedColumn, TypedTable

__all__ = ["ColumnReader", "ColumnType", "Finding", "ReadOptions", "Table", "TableError", "TypedColumn", "TypedTable"]
