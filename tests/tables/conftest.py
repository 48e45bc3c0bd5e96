import pytest

from nearkin.columns import ColumnReader, ReadOptions
from nearkin.tables import read_table


@pytest.fixture
def table_of(tmp_path):
    """Read text or bytes as a file."""

    def read(content, expected=(), name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), expected)

    return read


@pytest.fixture
def column_of(table_of):
    """Type these cells, as one column of a file with the given separator."""

    def read(cells, learned=None, between=";", **options):
        lines = [f'{number}{between}"{cell}"' for number, cell in enumerate(cells)]
        table = table_of("\n".join([f"n{between}x", *lines]), header=1, separator=between, **options)
        return ColumnReader(table).read("x", learned)

    return read
