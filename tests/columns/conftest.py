from tests.tables.conftest import column_of, table_of

__all__ = ["column_of", "table_of"]
