"""Parquet: measuring what a file unpacks to, and reading each column as a type that polars holds.

The reader is pyarrow's. That of polars panics on the whole file if one column has a type that it does not know.
"""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nearkin.columns.names import column_names
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.arrow_types import to_series, with_offset, without_endless_times
from nearkin.tables.limits import check_cells, check_shape, check_size
from nearkin.wording import counted, quote

_BATCH_ROWS = 65_536
_BATCH_BYTES = 128 << 20


def read_parquet(content: bytes, source: str, options: ReadOptions) -> Table:
    columns, notes = [], []
    try:
        file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
        _check_limits(content, file.metadata, source)
        stored = file.read()
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError):
            raise
        cause = str(error).partition("\n")[0]
        raise TableError(f"{source} is a damaged or incomplete Parquet file, or is encrypted: {cause}") from None
    for name, field, cells in zip(column_names(stored.column_names), stored.schema, stored.columns, strict=True):
        try:
            column, endless = without_endless_times(to_series(cells, field))
            column = with_offset(column, field.type)
        except (pa.ArrowException, pl.exceptions.PolarsError, ValueError):
            column, endless = pl.repeat(None, len(cells), dtype=pl.Null, eager=True), 0
            notes.append(f"Could not read {quote(name)} in {source}, which is stored as {field.type}. It is empty.")
        if endless:
            notes.append(f"{quote(name)} in {source} has {counted(endless, 'time')} beyond the calendar, now missing.")
        columns.append(column.rename(name))
    lines = pl.int_range(1, stored.num_rows + 1, eager=True)
    return Table(source, pl.DataFrame(columns), lines, "Parquet", options, line_word="row", notes=notes)


def _check_limits(content: bytes, metadata: pq.FileMetaData, source: str) -> None:
    """The footer gives the size of every column but those of text, where a long value may be stored only once."""
    check_shape(source, metadata.num_rows, metadata.num_columns)
    values = pages = size = 0
    texts = []
    for group in range(metadata.num_row_groups):
        for leaf in range(metadata.num_columns):
            chunk = metadata.row_group(group).column(leaf)
            values += chunk.num_values
            pages += chunk.total_uncompressed_size
            size += chunk.num_values * _value_bytes(metadata.schema.column(leaf))
            if chunk.physical_type == "BYTE_ARRAY":
                texts.append((group, leaf, chunk))
    check_cells(source, values, "each part of a list")
    check_size(source, max(size, pages))
    leaves = sorted({leaf for _, leaf, _ in texts})
    coded = pq.ParquetFile(pa.BufferReader(content), metadata=metadata, read_dictionary=leaves)
    plain = pq.ParquetFile(pa.BufferReader(content), metadata=metadata)
    for group, leaf, chunk in texts:
        file, rows = coded, _BATCH_ROWS
        if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
            # These cannot be read as a dictionary. No value is longer than its chunk, which bounds a batch.
            file, rows = plain, min(rows, 1 + _BATCH_BYTES // (1 + chunk.total_uncompressed_size))
        for batch in file.reader.iter_batches(rows, [group], column_indices=[leaf]):
            size += sum(_text_bytes(batch.column(0)))
            check_size(source, size)


def _value_bytes(column: pq.ColumnSchema) -> int:
    """The memory that one value takes, apart from its text."""
    sizes = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 16, "FIXED_LEN_BYTE_ARRAY": column.length}
    return sizes.get(column.physical_type, 8)


def _text_bytes(cells: pa.Array) -> Iterator[int]:
    """The size of the text in an array, with each use of a dictionary's value counted."""
    if isinstance(cells, pa.ExtensionArray):
        yield from _text_bytes(cells.storage)
    elif isinstance(cells, pa.DictionaryArray):
        yield pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    elif isinstance(cells, pa.StructArray):
        for part in cells.flatten():
            yield from _text_bytes(part)
    elif pa.types.is_nested(cells.type):
        yield from _text_bytes(cells.values)
    else:
        yield cells.nbytes
