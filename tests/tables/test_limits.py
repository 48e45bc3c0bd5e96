"""Small files that unpack to a great deal. The limits are lowered here, so that the tests take little."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xlsxwriter import Workbook

from nearkin.columns import TableError
from nearkin.tables import content, limits

LONG = "x" * 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n" * 5001, "10,000 cells"),
        ('"1" "2"\r' * 5020, "10,000 cells"),
        ("a," * 99 + "b\n" + "1\n" * 500, "10,000 cells"),
        ("a,b\n" + "\n" * 2000 + "1,2\n", "1,000 blank lines"),
        ("a,b\n" + (" ,\n" * 100 + "1,2\n") * 20, "1,000 blank lines"),
        ("a,b\n1," + "x" * 9000, "Line 2 .* 5,000 characters"),
    ],
    ids=["cells", "words", "short rows", "blank lines", "blank rows among data", "line"],
)
def test_text_past_a_limit(table_of, monkeypatch, text, message):
    monkeypatch.setattr(content, "BLOCK_BYTES", 1000)
    for name, limit in {"MAX_CELLS": 10_000, "MAX_BLANK_LINES": 1000, "MAX_LINE_CHARACTERS": 5000}.items():
        monkeypatch.setattr(limits, name, limit)
    with pytest.raises(TableError, match=message):
        table_of(gzip.compress(text.encode(), mtime=0))


def test_spaces_that_align_columns_are_not_cells(table_of, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    assert len(table_of("    1     2  \n" * 499)) == 499


@pytest.mark.parametrize(
    ("cell", "kind", "options"),
    [
        (LONG, pa.string(), {}),
        (LONG, pa.string(), {"use_dictionary": False, "compression": "zstd"}),
        (LONG, pa.string(), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (LONG.encode(), pa.binary(1000), {}),
        ([LONG], pa.list_(pa.string()), {}),
        ({"a": 1, "b": LONG}, None, {}),
        ([0.0] * 200, pa.list_(pa.float64()), {}),
    ],
    ids=["dictionary", "compressed", "prefixes", "fixed", "list", "struct", "vector"],
)
def test_parquet_is_measured_unpacked(table_of, monkeypatch, cell, kind, options):
    pq.write_table(pa.table({"x": pa.array([cell] * 1000, kind)}), file := io.BytesIO(), **options)
    monkeypatch.setattr(limits, "MAX_BYTES", 2_000_000)
    assert len(table_of(file.getvalue())) == 1000
    monkeypatch.setattr(limits, "MAX_BYTES", 500_000)
    with pytest.raises(TableError, match="unpacked"):
        table_of(file.getvalue())


def workbook(*strays, cell=1):
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for name in ("Data", "Clean"):
            sheet = book.add_worksheet(name)
            for row in range(100):
                sheet.write_row(row, 0, [row, cell, 2] if row else ["a", "b", "c"])
        for stray in strays:
            book.worksheets()[0].write(stray, "x")
    return file.getvalue()


@pytest.mark.parametrize("strays", [["CQ1048576"], ["A1048576", "XFD2"]])
def test_a_stray_cell_is_named_and_blocks_only_its_sheet(table_of, strays):
    with pytest.raises(TableError, match=f'"Data" .* {" and ".join(strays)},'):
        table_of(workbook(*strays))
    assert len(table_of(workbook(*strays), sheet="Clean")) == 99


@pytest.mark.parametrize("stray", ["A2000", "Z2000"])
def test_a_stray_cell_within_the_limit_is_left_out(table_of, stray):
    table = table_of(workbook(stray), sheet="Data")
    assert (table.cells.shape, table.notes) == ((99, 3), ["Left out row 2000 of data.csv: notes."])


def test_a_workbook_s_shared_text_counts_for_each_cell(table_of, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 150_000)
    assert len(table_of(workbook(cell=LONG), sheet="Data")) == 99
    with pytest.raises(TableError, match="unpacked"):
        table_of(workbook(cell=2 * LONG), sheet="Data")
