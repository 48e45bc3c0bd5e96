"""The largest table that is read. Each limit is checked before the memory that it guards is taken."""

from nearkin.columns.table import TableError

MAX_BYTES = 2 << 30
MAX_CELLS = 250_000_000
MAX_COLUMNS = 25_000
MAX_BLANK_LINES = 10_000_000
MAX_BLANK_BYTES = 128 << 20  # the spaces and separators in them
MAX_LINE_CHARACTERS = 16_000_000
#: A sheet is loaded as a full rectangle, at 32 bytes a cell. Past this many cells, it must not be nearly empty.
MAX_SPARSE_CELLS = 10_000_000
MAX_CELLS_PER_FILLED = 20


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise TableError(f"{source} has {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells.")


def check_cells(source: str, count: int, counting: str) -> None:
    if count > MAX_CELLS:
        raise TableError(f"{source} has more than the limit of {MAX_CELLS:,} cells, counting {counting}.")


def check_size(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(f"{source} is larger than the limit of {MAX_BYTES / 2**30:g} GiB unpacked.")
