from dataclasses import replace
from datetime import datetime

import pytest

from nearkin.columns import ColumnReader, ColumnType, TableError


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2.5 ", "-3e2", "+4", ".5"], [1, 2.5, -300, 4, 0.5]),
        (["1,5", "2", "-0,25", "1,234"], [1.5, 2, -0.25, 1.234]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1.000.000"], [1234.5, 1234, 1e6]),
        (["1 234,5", "1\u00a0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "$ (6)", "7"], [1200.5, -3, -4, -5, -6, 7]),
        (["1.200,50 €", "3€"], [1200.5, 3]),
        (["USD 5", "6.5 USD"], [5, 6.5]),
        (["45%", "0.7 %"], [0.45, 0.007]),
        (["45%", "0.5", "0.25"], [0.45, 0.5, 0.25]),
        (["45%", "50", "25"], [45, 50, 25]),
        (["−1.5", "2.5-", "１２"], [-1.5, -2.5, 12]),
        (["39.1 mm", "40mm", "41"], [39.1, 40, 41]),
        (["1 year", "2 years", "10 Years"], [1, 2, 10]),
        (["1", "NA", "n/a", "?", "-", "", "#DIV/0!", "NULL", "nan", "None"], [1] + [None] * 9),
    ],
)
def test_numbers(column_of, cells, values):
    column = column_of(cells)
    assert (column.values.to_list(), column.problem) == (values, None)


@pytest.mark.parametrize(
    ("cells", "point", "comma"), [(["1.234", "950"], 1.234, 1234), (["1,234", "950"], 1234, 1.234)]
)
def test_a_number_with_two_readings_is_settled_by_the_file_the_model_or_the_user(
    column_of, table_of, cells, point, comma
):
    with pytest.raises(TableError, match=r'On line 2 of data.csv, "x" is .* --decimal'):
        column_of(cells)
    assert column_of(cells, decimal=".").values[0] == point
    assert column_of(cells, decimal=",").values[0] == comma
    assert column_of(cells, ColumnType("number", ",")).values[0] == comma
    assert column_of(cells, between=",").values[0] == point
    for other, value in (("0.5", point), ("0,5", comma)):
        table = table_of(f"x;y\n{cells[0]};{other}\n{cells[1]};2\n")
        assert ColumnReader(table).read("x", ColumnType("number", ",")).values[0] == value


@pytest.mark.parametrize("odd", ["about 5", "5k", "1.2.3", "12 34", "(5", "--5"])
def test_an_odd_cell_among_numbers_is_named_and_missing(column_of, odd):
    column = column_of([*range(20), odd])
    assert column.values.to_list() == [*range(20), None]
    assert column.problem.startswith(f'On line 22 of data.csv, "x" is "{odd}", which is not a number')


def test_another_unit_is_not_mixed_in(column_of):
    assert column_of([f"{n} kg" for n in range(20)] + ["5 lb"]).values[-1] is None
    assert column_of([f"${n}" for n in range(20)] + ["€5"]).values[-1] is None
    with pytest.raises(TableError, match="expects a number in kg"):
        column_of(["5 lb", "6 lb"], column_of(["5 kg", "6 kg"]).type)
    assert column_of([f"{n} ms" for n in range(20)] + ["5 m"]).values[-1] is None


@pytest.mark.parametrize("form", ["{}k", "${}k", "${}m", "{} k€", "{} M€", "USD {}bn"])
def test_thousands_and_millions_are_not_mixed_with_bare_numbers(column_of, form):
    cells = [form.format(number) for number in range(20)]
    assert column_of([*cells, "500"]).values.to_list() == [*range(20), None]
    with pytest.raises(TableError, match="expects a number"):
        column_of(cells, column_of(["5000", "6000"]).type)


def test_infinity_is_refused(column_of):
    for cell in ("inf", "-Infinity", "1e999"):
        with pytest.raises(TableError, match=r"line 3 .* infinite"):
            column_of(["1", cell])


@pytest.mark.parametrize(
    ("trained", "new", "value"),
    [("45%", "50%", 0.5), ("45%", "0.5", 0.5), ("45%", "50", 0.5), ("45", "50%", 50), ("0.45", "50%", 0.5)],
)
def test_percentages_are_read_on_the_scale_of_training(column_of, trained, new, value):
    assert column_of([new], column_of([trained]).type).values[0] == value


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "100"],
        ["12345678901234567891", "12345678901234567892"],
        ["1", "2", "3+", "1", "2", "3+", "1", "2", "0"],
        ["1", "3+", "2", "3+", *["1", "2"] * 400],
        ["NA", "US", "DE"],
        ["NA", "EMEA", "APAC"],
        ["na", "us", "de"],
        ["a", "A", "b"],
        ["+", "-"],
        ["None", "unknown", "Na", "K"],
        ["1st", "2nd", "3rd"],
        ["A11", "A12"],
        ["may", "jun"],
        ["10-19", "20-29", "5-9"],
        ["1.2.3", "1.10.2"],
    ],
)
def test_labels_survive(column_of, cells):
    column = column_of(cells)
    assert (column.values.to_list(), column.merges) == (cells, [])


@pytest.mark.parametrize("labels", [["red", "green"], ["YES", "NO"], ["MALE", "FEMALE"], ["Y", "N"]])
def test_missing_labels(column_of, labels):
    assert column_of([*labels, "NA", "?", " ", "#N/A", "-"]).values.to_list() == [*labels] + [None] * 5


def test_spellings_merge_into_the_commonest_and_are_reported(column_of):
    cells = ["Café", "Café", "café", "Cafe\u0301", " Café", "Café.", "tea"]
    column = column_of(cells)
    assert column.values.to_list() == ["Café"] * 6 + ["tea"]
    assert list(map(str, column.merges)) == ['" Café", "Cafe\u0301", "Café." and "café" as "Café"']
    assert column_of(cells, keep_case=True).values.to_list() == ["Café", "Café", "café", "Café", "Café", "Café.", "tea"]


def test_new_rows_take_the_learned_type_and_spelling(column_of):
    learned = ColumnType("category", labels=["007", "12", "NA", "Yes", "a", "ab", "AB"])
    cells = ["7", "12.0", "NA", "YES", "A", "AB", "Ab", "?"]
    assert column_of(cells, learned).values.to_list() == ["007", "12", "NA", "Yes", "A", "AB", "Ab", None]
    assert column_of(["007", "08"], ColumnType("number")).values.to_list() == [7, 8]
    assert column_of(["", "NA"], ColumnType("number")).values.to_list() == [None, None]
    with pytest.raises(TableError, match="expects a number"):
        column_of(["red", "green"], ColumnType("number"))


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.1.2024", "31-01-24", "31 Jan 2024", "31-JAN-24"),
        *("January 31, 2024", "Wed, Jan 31st 2024", "2024-01-31T00:00:00Z", "2024-01-31 00:00+05:30"),
        *("2024-01-31T00:00:00.000-0500", "1/31/2024 12:00 AM"),
    ],
)
def test_dates(column_of, cell):
    assert column_of([cell, "n/a"]).values.to_list() == [datetime(2024, 1, 31), None]


def test_times_and_months(column_of):
    values = column_of(["2024-01-31 1:02:03.5 pm", "2024-02", "March 2024", "04/2024"]).values.to_list()
    assert values == [datetime(2024, 1, 31, 13, 2, 3, 500_000), *(datetime(2024, month, 1) for month in (2, 3, 4))]


def test_the_order_of_day_and_month_is_never_guessed(column_of):
    with pytest.raises(TableError, match=r'line 3 .* "01/02/2024".* --dates'):
        column_of(["01/01/2024", "01/02/2024"])
    assert column_of(["01/02/2024"], dates="mdy").values[0] == datetime(2024, 1, 2)
    learned = column_of(["01/02/2024", "13/02/2024"]).type
    assert column_of(["01/02/2024"], learned).values[0] == datetime(2024, 2, 1)
    assert column_of(["01/02/2024", "01/13/2024"], learned).values[0] == datetime(2024, 1, 2)
    with pytest.raises(TableError, match="--dates"):
        column_of(["01/02/2024"], replace(learned, convention=None))


def test_numbers_where_dates_were_learned(column_of):
    values = column_of(["45322", "45322.5", "20240131"], ColumnType("date")).values.to_list()
    assert values == [datetime(2024, 1, 31), datetime(2024, 1, 31, 12), datetime(2024, 1, 31)]


def test_numbers_are_dates_only_in_a_column_named_so(table_of):
    reader = ColumnReader(table_of("OrderDate,due_date,updates,days to date\n45322,20240131,45322,3\n"))
    values = [reader.read(name).values[0] for name in reader.table.cells.columns]
    assert values == [datetime(2024, 1, 31), datetime(2024, 1, 31), 45322, 3]
