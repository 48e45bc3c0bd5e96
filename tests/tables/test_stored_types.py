"""What Parquet and workbooks store keeps its meaning, and can be written again."""

import io
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xlsxwriter import Workbook

from nearkin.columns import TableError
from nearkin.tables import write_table

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
STORED = {
    "offset": (pa.array([0], pa.timestamp("us", "+05:30")), "1970-01-01 05:30:00+05:30"),
    "offset behind": (pa.array([0], pa.timestamp("ms", "-03:30")), "1969-12-31 20:30:00-03:30"),
    "whole hours": (pa.array([0], pa.timestamp("us", "+02:00")), EPOCH),
    "unknown zone": (pa.array([0], pa.timestamp("s", "Mars/Olympus")), EPOCH),
    "zone in a list": (pa.array([[0]], pa.list_(pa.timestamp("us", "+05:30"))), [EPOCH]),
    "wide type": (pa.array([Decimal("1.25")], pa.decimal256(60, 2)), Decimal("1.25")),
    "wide value": (pa.array([Decimal(10**45)], pa.decimal256(60, 2)), pytest.approx(1e45)),
    "time": (pa.array([61], pa.time32("s")), time(0, 1, 1)),
    "duration": (pa.array([90], pa.duration("s")), timedelta(seconds=90)),
    "vector": (pa.array([[1.5, 2.5]], pa.list_(pa.float32(), 2)), [1.5, 2.5]),
    "map": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())), [{"key": "a", "value": 1}]),
    "uuid": (pa.array([uuid.UUID(int=7).bytes], pa.uuid()), str(uuid.UUID(int=7))),
    "bytes": (pa.array([b"\xff\0"]), b"\xff\0"),
    "nothing": (pa.nulls(1), None),
    "interval": (pa.array(pd.Series(pd.interval_range(0, 1))), {"left": 0, "right": 1}),
}


def parquet(cells):
    pq.write_table(pa.table({"n": range(len(cells)), "x": cells}), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(("cells", "value"), STORED.values(), ids=STORED)
def test_a_stored_type_is_read_and_can_be_echoed(table_of, tmp_path, capfd, cells, value):
    table = table_of(parquet(cells))
    assert (table.cells["x"].to_list(), table.notes) == ([value], [])
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        write_table(table.cells, tmp_path / name)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(table.cells)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-JAN", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ns"])
def test_a_period_is_the_moment_at_which_it_starts(table_of, frequency):
    periods = pd.Series([pd.Period(day, frequency) for day in ("1961-03-05 10:30", None, "2024-08-17 23:59")])
    starts = table_of(parquet(pa.array(periods))).cells["x"].cast(pl.Datetime("us"))
    assert starts.to_list() == [None if pd.isna(start) else start for start in periods.dt.start_time]


def test_a_zone_of_dateutil_keeps_its_clock(table_of):
    cells = table_of(parquet(pa.array([0], pa.timestamp("s", "dateutil/Europe/Berlin")))).cells["x"]
    assert cells.dtype.time_zone == "Europe/Berlin"


def test_periods_are_read_without_pandas(tmp_path):
    (path := tmp_path / "p.parquet").write_bytes(parquet(pa.array(pd.Series([pd.Period("2015-03")]))))
    code = "import sys; from nearkin.tables import read_table; print(read_table(sys.argv[1]).cells['x'][0])"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "2015-03-01"


def test_what_cannot_be_read_is_empty_and_named(table_of):
    table = table_of(parquet(pa.array([b"\xff", b"a"]).view(pa.string())))
    assert (table.cells["n"].to_list(), table.cells["x"].dtype) == ([0, 1], pl.Null)
    assert '"x"' in table.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([2**31 - 1, 0], pa.date32()),
        pa.array([-(2**62), 0], pa.timestamp("ms", "UTC")),
        pa.array([2**62, 0], pa.duration("ms")),
        pa.array([[0, 2**31 - 1], [0]], pa.list_(pa.date32())),
        pa.array([{"end": 2**31 - 1}, {"end": 0}], pa.struct([("end", pa.date32())])),
    ],
    ids=lambda cells: str(cells.type),
)
def test_a_database_s_infinity_is_missing(table_of, cells):
    table = table_of(parquet(cells))
    assert table.cells["x"].to_list() == [None, cells[1].as_py()]
    assert "1 time beyond the calendar" in table.notes[0]


def sheet(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def script_sheet(rows, results=()):
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        page = book.add_worksheet()
        for number, row in enumerate(rows):
            page.write_row(number, 0, row)
        for number, result in enumerate(results, 1):
            page.write_formula(number, 1, rows[number][1], None, result)
    return file.getvalue()


def test_a_workbook_s_times_and_durations(table_of):
    rows = [
        (time(9, 30), timedelta(hours=27, minutes=5), date(2024, 2, 1), timedelta(hours=27)),
        (time(0), None, date(2024, 2, 2), "late"),
        (None, timedelta(minutes=3), None, timedelta(minutes=3)),
    ]
    cells = table_of(sheet([["at", "took", "day", "mixed"], *rows]), header=1).cells
    assert cells[:, :3].rows() == [row[:3] for row in rows]
    assert cells["mixed"].to_list() == ["27:00:00", "late", "0:03:00"]


FORMULAS = [["a", "b"], [1, "=A2*2"], [0, "=A3*2"], [3, "=A4*2"]]


@pytest.mark.parametrize("write", [sheet, script_sheet])
def test_a_formula_without_a_result_is_an_error(table_of, write):
    with pytest.raises(TableError, match=r"3 formulas .* calculated, from cell B2"):
        table_of(write(FORMULAS))
    with pytest.raises(TableError, match="formulas"):
        table_of(write([["a", "b"], ["=1", "=2"], ["=3", "=4"]]))


@pytest.mark.parametrize("write", [sheet, script_sheet])
def test_a_formula_outside_the_data_does_no_harm(table_of, write):
    table = table_of(write([["shop", "sales"], ["a", 1], ["b", 2], ["c", 4], ["Total", "=SUM(B2:B4)"]]))
    assert table.cells["sales"].to_list() == [1, 2, 4]


def test_a_formula_gives_its_stored_result(table_of):
    assert table_of(script_sheet(FORMULAS, [2, 0, 6])).cells["b"].to_list() == [2, 0, 6]
