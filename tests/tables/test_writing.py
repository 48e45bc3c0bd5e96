import csv
import gzip
import zipfile
from datetime import datetime

import openpyxl
import polars as pl
import pytest

from nearkin.columns import TableError
from nearkin.tables import limits, write_table

FORMULAS = ["=SUM(A1)", "+A1", "-2+3", "@cmd", " =1", "\tx"]
HARMLESS = ["-5", "+1.5e3", "-1.234,5", "-$4", "-5%", "+", "-", "007", "a=b", 'say "hi",\nthen go', ""]
FRAME = pl.DataFrame({"=name": FORMULAS + HARMLESS}).with_columns(p=-0.25)


def rows_of(path, opener=open, **dialect):
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **dialect))


def test_csv_guards_formulas_and_nothing_else(tmp_path):
    assert write_table(FRAME, tmp_path / "out.csv") == len(FORMULAS) + 1
    guarded = ["'" + cell for cell in FORMULAS]
    assert rows_of(tmp_path / "out.csv") == [["'=name", "p"]] + [[cell, "-0.25"] for cell in guarded + HARMLESS]


def test_raw_gzipped_tsv(tmp_path):
    assert write_table(FRAME, tmp_path / "out.tsv.gz", raw=True) == 0
    rows = rows_of(tmp_path / "out.tsv.gz", gzip.open, delimiter="\t")
    assert [row[0] for row in rows] == ["=name", *FORMULAS, *HARMLESS]


def test_stored_times_keep_their_fraction_and_offset(tmp_path):
    moments = pl.Series([datetime(2024, 1, 31), datetime(2024, 7, 1, 9, 30, 5, 250_000)])
    frame = pl.DataFrame({"a": moments, "b": moments.dt.replace_time_zone("Europe/Berlin"), "c": moments.dt.time()})
    write_table(frame, tmp_path / "out.csv")
    assert rows_of(tmp_path / "out.csv")[1:] == [
        ["2024-01-31", "2024-01-31 00:00:00+01:00", "00:00:00"],
        ["2024-07-01 09:30:05.250", "2024-07-01 09:30:05.250+02:00", "09:30:05.250"],
    ]


def test_parquet_is_exact(tmp_path):
    write_table(FRAME, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(FRAME)


def test_xlsx_gets_text_cells_and_numbers_that_show_as_typed(tmp_path):
    cells = ["=SUM(A1)", "{=A1}", "http://example.com", "007", "1234567890123456789", "<r>x</r>", "1.50"]
    write_table(pl.DataFrame({"=a": cells}).with_columns(p=0.25), tmp_path / "out.XLSX")
    with open(tmp_path / "out.XLSX", "rb") as file:
        *texts, number = openpyxl.load_workbook(file).active["A"]
    assert [(cell.value, cell.data_type) for cell in texts] == [(text, "s") for text in ["=a", *cells[:-1]]]
    assert (number.value, number.number_format, number.offset(0, 1).value) == (1.5, "0.00", 0.25)


def test_a_refused_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(TableError, match="too long for xlsx"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("module", "limit"), [(limits, "MAX_BYTES"), (zipfile, "ZIP64_LIMIT")])
def test_a_sheet_past_the_limit_of_size_is_refused(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 50_000)
    with pytest.raises(TableError, match="2 GiB"):
        write_table(pl.DataFrame({"a": ["x" * 1000] * 100}), tmp_path / "out.xlsx")
