import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nearkin.auto.schema import Schema
from nearkin.columns.matching import typed_rows
from nearkin.columns.matrix import UNSEEN, packed, unpacked

pytestmark = pytest.mark.filterwarnings("ignore:X has 1 row with no value")


def reasons(columns, **options):
    frame = pd.DataFrame(columns)
    frame["measure"] = np.linspace(0.5, 1.5, len(frame))
    return {column.name: column.reason for column in Schema.read(frame, **options)[0].columns[:-1]}


def test_columns_are_typed_and_set_aside_with_a_reason(shop):
    assert Schema.read(shop[0])[0].columns == [
        ("customer_id", "number", "identifier"),
        ("income", "number", None),
        ("age", "number", None),
        ("region", "category", None),
        ("plan", "category", None),
        ("member", "boolean", None),
        ("joined", "date", None),
        ("noise", "number", None),
        ("country", "category", "constant"),
        ("note", "text", "free text"),
    ]


def test_identifiers_are_told_from_measurements():
    random = np.random.default_rng(0)
    identifiers = {
        "counter": np.arange(200),
        "part of a counter": np.sort(random.choice(800, 200, replace=False)),
        "countdown": np.arange(200)[::-1],
        "row number": random.permutation(200),
        "User ID": random.choice(10**8, 200),
        "PassengerId": random.choice(10**8, 200),
        "code": [f"A{row}" for row in range(200)],
    }
    measurements = {
        "salary": random.choice(10**6, 200, replace=False),
        "paid": random.choice(10**6, 200, replace=False),
        "place": random.permutation(200),
        "rank": np.arange(200),
        "year": np.arange(1800, 2000),
        "store_id": random.integers(10, size=200),
        "town": [f"town {row % 70}" for row in range(200)],
        "ticked": [1.0, None] * 100,
    }
    assert set(reasons(identifiers).values()) == {"identifier"}
    assert set(reasons(measurements).values()) == {None}
    assert set(reasons(identifiers, keep=list(identifiers)).values()) == {None}


def test_a_counter_is_used_when_there_is_nothing_else():
    assert Schema.read(np.arange(100)[:, None])[0].columns[0].reason is None


def test_no_usable_column_is_an_error_that_gives_the_reasons():
    with pytest.raises(ValueError, match=r"'a' \(constant\), 'b' \(empty\), 'c' \(unsupported type\)"):
        Schema.read(pl.DataFrame({"a": [1, 1], "b": [None, None], "c": [["x"], ["y"]]}))


def test_pandas_polars_and_objects_read_alike():
    cells = {
        "count": [1, None, 3],
        "price": [Decimal("1.5"), Decimal("2.5"), None],
        "flag": [True, None, False],
        "name": ["b", "a", None],
        "day": [datetime.date(2020, 1, 2), None, datetime.date(1960, 1, 1)],
        "moment": [datetime.datetime(2020, 1, 2, 3), datetime.datetime(2021, 1, 1), None],
        "wait": [datetime.timedelta(hours=1), None, datetime.timedelta(0)],
        "clock": [datetime.time(1), datetime.time(2), None],
    }
    schema, expected = Schema.read(pl.DataFrame(cells))
    assert expected[0].tolist() == [1, 1.5, 1, 1, 1577923200, 1577934000, 3600, 3600]
    frame = pd.DataFrame(cells)
    zoned = frame.assign(moment=frame["moment"].dt.tz_localize("Asia/Tokyo"), name=frame["name"].astype("category"))
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    for X in (frame, frame.convert_dtypes(), frame.astype(object), zoned, rows, pl.DataFrame(cells).to_pandas()):
        other, table = Schema.read(X)
        assert [column.kind for column in other.columns] == [column.kind for column in schema.columns]
        np.testing.assert_array_equal(table, expected)


def test_new_rows_are_read_as_the_types_of_the_fit():
    days = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]
    schema, table = Schema.read(pl.DataFrame({"size": [1.5, 2], "grade": ["3", "A"], "on": [True, False], "day": days}))
    new = pl.DataFrame({"size": [" 1.5", ""], "grade": [3.0, 4.0], "on": ["TRUE", None], "day": ["2020-01-01", None]})
    np.testing.assert_array_equal(schema.match(new, "model"), [table[0], [np.nan, UNSEEN, np.nan, np.nan]])
    assert np.isnan(schema.match(pl.DataFrame(dict.fromkeys(new.columns, (None,))), "model")).all()
    with pytest.raises(ValueError, match='row 0 of X, "size" is "big", but the model expects a number'):
        schema.match(new.with_columns(size=pl.lit("big")), "model")
    with pytest.raises(ValueError, match="expects a date"):
        schema.match(new.with_columns(day=5), "model")


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        (["01234", "1.50", "SW1"], [1234, 1.5]),
        (["true", "FALSE", "unsure"], [True, False]),
        (["2020-01-02", "2020-01-03 12:00:00", "never"], [datetime.datetime(2020, 1, 2), pd.Timestamp(2020, 1, 3, 12)]),
        ([1.0, 1e22, "none"], [1.0, 1e22]),
        (
            [datetime.date(2020, 1, 2), datetime.date(2021, 1, 2), "never"],
            [datetime.date(y, 1, 2) for y in (2020, 2021)],
        ),
    ],
)
def test_a_category_is_known_in_a_batch_that_holds_no_text(labels, cells):
    schema, table = Schema.read(pd.DataFrame({"code": labels}))
    np.testing.assert_array_equal(schema.match(pd.DataFrame({"code": [*cells, None]}), "model"), [*table[:2], [np.nan]])


def test_a_number_that_several_labels_spell_is_the_plain_one_or_unseen():
    schema, table = Schema.read(pl.DataFrame({"code": ["7", "07", "08", "008", "A"]}))
    found = schema.match(pl.DataFrame({"code": [7, 8, 9]}), "model")
    assert found[:, 0].tolist() == [table[0, 0], UNSEEN, UNSEEN]
    assert Schema.read(pl.DataFrame({"code": ["A", "B"]}))[0].match([[7]], "model").item() == UNSEEN


def test_a_missing_column_is_named():
    schema, _ = Schema.read(pl.DataFrame({"height": [1.5, 2], "width": [2.5, 1]}))
    with pytest.raises(ValueError, match=r"lacks columns that the model uses: 'width'\. Did you mean .widht"):
        schema.match(pl.DataFrame({"height": [1], "widht": [1]}), "model")
    assert schema.match(pl.DataFrame({"Width ": [3], "HEIGHT": [4]})).tolist() == [[4, 3]]


def test_binned_and_masked_cells_are_read():
    numbers = np.arange(6.0)
    schema, table = Schema.read(pd.DataFrame({"bin": pd.cut(numbers, [-1, 2, 4])}))
    assert schema.types["bin"].labels == ["(-1, 2]", "(2, 4]"]
    np.testing.assert_array_equal(table[:, 0], [0, 0, 0, 1, 1, np.nan])
    assert np.isnan(Schema.read(np.ma.masked_greater(numbers[:, None], 3))[1]).sum() == 2


def test_gaps_in_an_arrow_dictionary_stay_gaps():
    columns = {"word": ["a", None, "b"], "number": [5, None, 7]}
    table = Schema.read(pa.table({name: pa.array(cells).dictionary_encode() for name, cells in columns.items()}))[1]
    np.testing.assert_array_equal(table, [[0, 5], [np.nan, np.nan], [1, 7]])


def test_names_that_read_alike_are_refused():
    with pytest.raises(ValueError, match="read alike"):
        Schema.read(pd.DataFrame(np.eye(2), columns=[1, "1"]))


def test_the_numbers_of_a_few_shops_are_labels():
    schema = Schema.read(pl.DataFrame({"shop_id": [3, 20, 100] * 9, "sales": [3, 20, 100] * 9}))[0]
    assert [column.kind for column in schema.columns] == ["category", "number"]
    assert schema.match(pl.DataFrame({"shop_id": ["020", "21"], "sales": [1, 1]}))[:, 0].tolist() == [1, UNSEEN]


def test_what_is_lost_or_doubtful_in_a_frame_is_a_warning_that_advises_no_option():
    columns = {
        "size": [*map(str, range(19)), "big"],
        "day": ["01/02/2024", "02/03/2024"] * 10,
        "ok": ["Yes", "YES"] * 9 + ["no"] * 2,
    }
    with pytest.warns(UserWarning, match=r"row 19 of X|Convert it to dates|spellings apart") as caught:
        schema = Schema.read(pl.DataFrame(columns))[0]
    assert [column.kind for column in schema.columns] == ["number", "category", "category"]
    assert ["--" in str(warning.message) for warning in caught] == [False] * 3


def test_the_matrix_gives_the_values_back():
    columns = {
        "income": [*map(str, range(40)), *["refused"] * 9, None],
        "town": ["a", "b", None, "c", "d"] * 10,
        "at": [datetime.datetime(2024, 1, 2, 3, 4, 5, 678), None] * 25,
        "vector": [[0.1, 2], None] * 25,
    }
    rows = typed_rows(pl.DataFrame(columns))
    schema, matrix = Schema.read(rows)
    again = schema.values(unpacked(packed(matrix), schema.matrix_types))
    assert again.frame.equals(rows.frame)
    assert again.columns["income"].words.equals(rows.columns["income"].words)
