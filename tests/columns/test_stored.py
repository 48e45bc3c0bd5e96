"""Times, durations, periods, intervals, zones, decimals and vectors mean the same, however they are held."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz

from nearkin.columns import ColumnType, TableError
from nearkin.columns.matching import read_frame_like, typed_rows
from nearkin.columns.text import as_text, shown


def frames(cells):
    """One column in each kind of frame that can hold it."""
    frame = pd.DataFrame({"x": cells})
    yield from (frame, frame.astype(object))
    yield pa.Table.from_pandas(frame)
    yield pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def typed(X, learned=None):
    rows = read_frame_like(X, ["x"], True, {"x": learned}, "") if learned else typed_rows(X)
    return rows.columns["x"]


MEANINGS = {
    "time": ([time(0, 30), time(13, 5, 1), None], [1800, 47_101, None]),
    "duration": (pd.to_timedelta(["26h", "-90s", None]), [93_600, -90, None]),
    "month": (
        pd.PeriodIndex(["2015-02", None, "2016-12"], freq="M"),
        [datetime(2015, 2, 1), None, datetime(2016, 12, 1)],
    ),
    "quarter": (pd.PeriodIndex(["2015Q2", "2016Q4"], freq="Q"), [datetime(2015, 4, 1), datetime(2016, 10, 1)]),
    "week": (pd.period_range("2024-01-03", periods=2, freq="W"), [datetime(2024, 1, 1), datetime(2024, 1, 8)]),
    "interval": (pd.arrays.IntervalArray.from_tuples([(0, 30), None, (30, np.inf)]), [15, None, 30]),
    "decimal": ([Decimal("1.25"), None, Decimal("-3")], [1.25, None, -3]),
    "wide decimal": ([Decimal("1" + "0" * 44 + ".5"), Decimal("2.5")], [1e44, 2.5]),
    "vector": ([np.array([0.5, 2]), None, np.array([-1.0, 3])], [[0.5, 2], None, [-1, 3]]),
    "list": ([[1, 2, 3], [], [4, 5, 6]], [[1, 2, 3], None, [4, 5, 6]]),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_a_stored_type_keeps_its_meaning_in_frames_and_files(name, table_of, column_of, tmp_path):
    cells, values = MEANINGS[name]
    learned = typed(pd.DataFrame({"x": cells})).learned()
    pd.DataFrame({"x": cells}).to_parquet(tmp_path / "x.parquet")
    stored = table_of((tmp_path / "x.parquet").read_bytes()).cells
    others = [stored] if name == "wide decimal" else [stored, pl.read_parquet(tmp_path / "x.parquet")]
    for X in (*frames(cells), *others):
        assert typed(X).values.to_list() == typed(X, learned).values.to_list() == values
    # As pandas writes it into a text file, and as this package does.
    for text in (
        pd.Series(cells).map(str, na_action="ignore").astype(object).fillna(""),
        as_text(stored["x"]).fill_null(""),
    ):
        assert column_of(text).values.to_list() == column_of(text, learned).values.to_list() == values


@pytest.mark.parametrize(
    ("cells", "seconds", "notation"),
    [
        (["9:05", "13:30:15", "00:00"], [32_700, 48_615, 0], "time of day"),
        (["9:05 AM", "12:10 am", "1 p.m.", "12pm"], [32_700, 600, 46_800, 43_200], "time of day"),
        (["37:30", "8:00"], [135_000, 28_800], "duration"),
        (["59:30", "1:02:03"], [3570, 3723], "duration"),
        (["3:45.2", "4:01.0"], [225.2, 241], "duration"),
        (["1h 30m", "45m", "2 days 5 min"], [5400, 2700, 173_100], "duration"),
        (["PT1H30M", "P1D", "-PT5S"], [5400, 86_400, -5], "duration"),
    ],
)
def test_written_times(column_of, cells, seconds, notation):
    column = column_of(cells)
    assert (column.values.to_list(), column.type.notation) == (seconds, notation)
    assert [column_of([cell], column.type).values[0] for cell in cells] == seconds


def test_a_bare_number_is_not_taken_for_a_time(column_of):
    with pytest.raises(TableError, match="expects a time of day"):
        column_of(["0.5"], column_of(["9:05"]).type)


@pytest.mark.parametrize(
    "cell", ["Jan-2000", "January 2000", "Jan-00", "2000-Jan", "2000-01", "2000M01", "2000Q1", "Q1 2000", "01/2000"]
)
def test_written_periods(column_of, cell):
    assert column_of([cell]).values.to_list() == [datetime(2000, 1, 1)]


ZONES = ["Asia/Kolkata", "America/New_York", UTC, timezone(timedelta(hours=5, minutes=45)), tz.gettz("Asia/Tokyo")]


@pytest.mark.parametrize("home", ZONES, ids=str)
def test_a_moment_is_on_the_clock_of_training_in_whatever_zone_it_comes(home, column_of):
    clock = [datetime(2024, 1, 6, 23, 30), datetime(2024, 7, 1, 8)]
    moments = pd.DatetimeIndex(clock).tz_localize(home)
    column = typed(pd.DataFrame({"x": moments}))
    assert column.values.to_list() == typed(pd.DataFrame({"x": clock}), column.type).values.to_list() == clock
    for zone in ZONES:
        there = moments.tz_convert(zone)
        assert column_of(list(map(str, there)), column.type).values.to_list() == clock
        for X in frames(there):
            assert typed(X, column.type).values.to_list() == clock


def test_written_offsets_are_on_the_clock_of_the_commonest(column_of):
    column = column_of(["2024-01-31 05:30-03:30", "2024-01-31T06:00:00-0330", "2024-01-31 12:00Z", "2024-01-31 07:00"])
    assert column.type.zone == "-03:30"
    assert column.values.dt.to_string("%H:%M").to_list() == ["05:30", "06:00", "08:30", "07:00"]


@pytest.mark.parametrize(
    "cells", [[b"a", b"b"], [["a"], ["b"]], [[1], [1, 2], [1, 2, 3]], [{"a": 1}, {"a": 2}], [[[1]], [[2]]]]
)
def test_other_types_are_unsupported(cells):
    assert typed(pl.DataFrame({"x": cells})).type.kind == "other"
    with pytest.raises(TableError, match="expects a number"):
        typed(pl.DataFrame({"x": cells}), ColumnType("number"))


def test_a_vector_of_another_length_is_refused():
    with pytest.raises(TableError, match="expects a list of 2 numbers"):
        typed(pl.DataFrame({"x": [[1, 2, 3]]}), typed(pl.DataFrame({"x": [[1, 2]]})).type)


def test_a_declared_category_is_taken_as_it_is():
    for cells in (["1", "2", "10"], ["AA", "Aa", "aa"], ["2024-01-01", "2024-01-02"]):
        for X in (pd.DataFrame({"x": pd.Categorical(cells)}), pl.DataFrame({"x": cells}, {"x": pl.Categorical})):
            assert typed(X).values.to_list() == cells


def test_values_are_shown_as_people_write_them():
    cells = {"time": [time(9, 5)], "wait": [timedelta(days=-2)], "day": [date(2024, 1, 2)], "vector": [[0.123456] * 9]}
    texts = [shown(column)[0] for column in typed_rows(pl.DataFrame(cells)).columns.values()]
    assert texts == ["9:05:00", "-2 days, 0:00:00", "2024-01-02", "[0.123, 0.123, 0.123, ...]"]
