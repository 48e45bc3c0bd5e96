"""The largest table that is read."""

from nearkin.columns.table import TableError

MAX_BYTES = 2 << 30
MAX_CELLS = 250_000_000
MAX_COLUMNS = 25_000


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise TableError(f"{source} has {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells.")


def check_size(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(f"{source} is larger than the limit of {MAX_BYTES / 2**30:g} GiB unpacked.")
