"""Codes and amounts are told apart by the whole column, and no reading loses a tenth of it."""

import numpy as np
import polars as pl
import pytest

from nearkin.columns import TableError

RANDOM = np.random.default_rng(0)


def written(form, numbers):
    return [form.format(number) for number in numbers]


CODES = {
    "map zones": [*written("{}T", range(26, 39)), "31U", "32U"] * 20,
    "map zones, few of another band": written("{}T", range(10, 60)) * 6 + ["31U", "32U", "31U"],
    "zones with a hemisphere": written("{}N", range(20, 40)) * 5 + written("{}S", range(30, 35)),
    "seats": [f"{row}{seat}" for row in range(1, 31) for seat in "ABCDEF"],
    "postcodes": written("{:05}", RANDOM.integers(1000, 99_999, 400)),
    "postcodes, few with a zero": written("{:05}", [*RANDOM.integers(10_000, 99_999, 390), 2134, 2138, 1002, 7030]),
    "products": written("{:03}", range(1, 150)),
    "months": written("{:02}", range(1, 13)) * 9,
    "sections": [f"{chapter}.{section}" for chapter in range(1, 6) for section in range(1, 13)],
    "industries": written("{:05.2f}", RANDOM.uniform(1, 40, 200)),
    "addresses": [f"10.{a}.{b}.{c}" for a, b, c in RANDOM.integers(0, 256, (200, 3))],
    "versions": [f"{a}.{b}" + f".{c}" * bool(c) for a, b, c in RANDOM.integers(0, 6, (200, 3))],
    "diagnoses": written("{}", range(250, 420)) + written("V{}", range(10, 40)),
    "chromosomes": [*written("{}", range(1, 23)), "X", "X", "X", "Y"] * 10,
    "accounts": written("4{:019}", RANDOM.integers(10**18, size=50)),
    "winds": ["N", "NE", "E", "SE", "S", "SW", "W", "NW"],
}
AMOUNTS = {
    "one padded": ("{:03}", [*range(100, 260), 95]),
    "one far below": ("{:03}", [*range(100, 260), 7]),
    "a padded tail": ("{:03}", RANDOM.normal(125, 25, 300).astype(int)),
    "one padded among many widths": ("{}", [*range(5, 2000, 7), "095"]),
    "two decimals, some trimmed": ("{}", ["1.1", "1.10", "2.05", "3.5", "3.50", "4.25"]),
    "one very long": ("{}", [*range(30), 10**18]),
    "very large": ("{}", [7 * 10**power for power in range(16, 30)]),
}


@pytest.mark.parametrize("name", CODES)
def test_codes_keep_every_cell(column_of, name):
    assert column_of(CODES[name]).values.to_list() == CODES[name]


@pytest.mark.parametrize("name", AMOUNTS)
def test_amounts_stay_amounts(column_of, name):
    cells = written(*AMOUNTS[name])
    assert column_of(cells).values.to_list() == [float(cell) for cell in cells]


@pytest.mark.parametrize("form", ["{}W", "{}T", "{}V", "{}.5W", "{}K"])
def test_one_letter_throughout_is_a_unit(column_of, form):
    assert column_of(written(form, range(40))).values.floor().to_list() == list(range(40))


@pytest.mark.parametrize(
    ("cells", "degrees"),
    [
        (["51.5N", "33.9S", "12.25 N"], [51.5, -33.9, 12.25]),
        (["0.5°W", "3°W"], [-0.5, -3]),
        (["E 2.35", "W 0.12", "-7.5"] * 2, [2.35, -0.12, -7.5] * 2),
        (["51°30′N", "10°15′36″S"], [51.5, -10.26]),
    ],
)
def test_compass_letters_give_the_sign(column_of, cells, degrees):
    column = column_of(cells)
    assert column.values.to_list() == pytest.approx(degrees)
    assert column_of(["1.5S", "2.5"], column.type).values.to_list() == [-1.5, 2.5]


def test_bounds_count_as_their_numbers_where_too_much_would_be_lost(column_of):
    column = column_of([*range(5, 60), *["<5"] * 20, "60+"])
    assert (column.values.to_list(), column.problem) == ([*range(5, 60), *[5] * 20, 60], None)
    assert column_of(["<5", "7"], column.type).values.to_list() == [5, 7]


def test_words_that_fill_much_of_a_column_are_kept_beside_its_numbers(column_of):
    column = column_of([*range(60), *["Refused"] * 20, *["trace"] * 5, ""])
    assert column.values.to_list() == [*range(60), *[None] * 26]
    assert column.words.to_list() == [*[None] * 60, *["refused"] * 20, *["trace"] * 5, None]
    assert (column.gaps.sum(), column.problem) == (1, None)
    assert column_of(["REFUSED"], column.type).words.to_list() == ["refused"]


def test_mixed_units_are_labels_with_the_cause_named(column_of):
    column = column_of(written("{} kg", range(50)) + written("{} lb", range(20)))
    assert column.values.dtype == pl.String
    assert column.problem.startswith('On line 52 of data.csv, "x" is "0 lb". Too many such cells')


def test_dates_in_both_orders_are_refused(column_of):
    with pytest.raises(TableError, match="other order"):
        column_of(written("{}/01/2024", range(13, 30)) + written("01/{}/2024", range(13, 20)))
