"""``nearkin check``, as an analyst runs it."""

import numpy as np
import polars as pl
import pytest

from benchmarks.cleaning import changed_labels, read

ROWS = 600


@pytest.fixture
def people():
    """A clean table in which weight follows height, the country follows the city, and income has a long tail."""
    random = np.random.default_rng(0)
    height, city = random.normal(172, 9, ROWS), random.integers(6, size=ROWS)
    age = random.integers(18, 80, ROWS)
    columns = {
        "code": [f"P-{7919 * number % 10007}x" for number in range(ROWS)],
        "height": height.round(1),
        "weight": (height - 100 + random.normal(0, 3, ROWS)).round(1),
        "age": age,
        "children": random.poisson(0.4, ROWS),
        "income": random.lognormal(10.5, 0.6, ROWS).round(),
        "city": np.array(["Paris", "Lyon", "Rome", "Milan", "Madrid", "Seville"])[city],
        "country": np.array(["France", "Italy", "Spain"])[city // 2],
        "joined": np.datetime64("2020-01-01") + random.integers(1500, size=ROWS).astype("timedelta64[D]"),
        "group": np.where(age < 38, "young", np.where(age < 60, "middle", "old")),
        "premium": (200 + 5 * age + random.normal(0, 10, ROWS)).round(2),
    }
    return pl.DataFrame(columns).cast(pl.String)


def changed(frame, *changes):
    for row, name, value in changes:
        frame = frame.with_columns(frame[name].clone().scatter(row, str(value)))
    return frame


def test_a_clean_table_has_few_findings(run, people):
    people.write_csv("t.csv")
    result = run("check t.csv --target group")
    assert len(result.rows) <= 2


def test_each_kind_of_fault_is_found_and_its_column_is_named(run, people):
    tall = people["height"].cast(float).arg_sort()[-20]
    in_rome = people["city"].index_of("Rome")
    faults = {
        (100, "height", 1.74): "far below the rest of the column",
        (101, "income", 41): "far below the rest of the column",
        (102, "age", 999): "code for",
        (103, "age", 999): "code for",
        (104, "children", -9): "code for",
        (105, "joined", "1900-01-01"): "far below",
        (106, "weight", "heavy"): "not a number",
        (107, "city", "Madird"): 'misspelling of "Madrid"',
        (tall, "weight", 56): '"height" is',
        (in_rome, "country", "Spain"): '"city" is "Rome"',
    }
    changed(people, *faults).write_csv("t.csv")
    rows = run("check t.csv --id code").rows
    reasons = {int(row["row"]) - 1: row["reason"] for row in rows}
    assert len(rows) <= len(faults) + 2
    for (row, name, _), words in faults.items():
        assert f'"{name}" is' in reasons[row]
        assert words in reasons[row]
    assert list(rows[0])[:8] == ["row", "code", "finding", "score", "reason", "column", "expected", "height"]
    assert all(row["code"] == people["code"][int(row["row"]) - 1] and row["finding"] == "outlier" for row in rows)
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] >= 0.5


def test_a_row_that_is_somewhat_odd_in_many_columns_is_found(run):
    numbers = np.random.default_rng(0).normal(size=(ROWS, 8)).round(3)
    numbers[7] = [3.6, -3.6] * 4
    pl.DataFrame(numbers).write_csv("t.csv")
    worst = run("check t.csv --top 1").rows[0]
    assert (worst["row"], worst["reason"].count("similar rows")) == ("8", 3)


@pytest.mark.parametrize("names", [("young", "middle", "old"), ("1", "2", "3")])
def test_wrong_labels_are_found_with_the_right_ones(run, people, names):
    people = people.select("age", "height", "city", pl.col("group").replace(["young", "middle", "old"], names))
    young = [people["age"].index_of(str(age)) for age in range(18, 34, 2)]
    changed(people, *((row, "group", names[2]) for row in young), (599, "group", "")).write_csv("t.csv")
    result = run("check t.csv --target group")
    labels = {int(row["row"]) - 1: row["expected"] for row in result.rows if row["finding"] == "label"}
    assert labels == dict.fromkeys(young, names[0])
    assert '"group" is missing in 1 row' in result.err


def test_a_wrong_amount_in_the_target_is_a_label_finding(run, people):
    young = (people["age"].cast(int) < 25).arg_true()[0]
    changed(people, (young, "premium", 520)).select("age", "height", "premium").write_csv("t.csv")
    worst = run("check t.csv --target premium").rows[0]
    assert (int(worst["row"]) - 1, worst["finding"], worst["column"]) == (young, "label", "premium")
    assert float(worst["expected"]) == pytest.approx(float(people["premium"][young]), abs=30)


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_class_that_cannot_be_predicted_is_not_suspect(run, people, share):
    labels = np.where(np.random.default_rng(1).random(ROWS) < share, "yes", "no")
    people.select("height", "age", "city", bought=labels).write_csv("t.csv")
    assert len(run("check t.csv --target bought").rows) <= 3


def test_top_goes_below_the_cut_and_row_order_decides_nothing(run, people):
    people = people.select("code", "height", "weight", "group", "age")
    people.write_csv("t.csv")
    people.reverse().write_csv("reversed.csv")
    first, second = (run(f"check {name}.csv --target group --top 15").rows for name in ("t", "reversed"))
    assert len(first) == 15
    assert [row | {"row": ""} for row in first] == [row | {"row": ""} for row in second]


def test_users_text_stays_text_and_their_columns_keep_apart_from_ours(run, people):
    frame = changed(people, (3, "age", 999), (3, "code", "=cmd()")).select("age", score="height", row="code")
    frame.rename({"age": "=age"}).write_csv("t.csv")
    worst = run("check t.csv --id row").rows[0]
    assert (worst["row"], worst["row (2)"], worst["column"]) == ("4", "'=cmd()", "'=age")
    assert worst["score (2)"] == people["height"][3]


@pytest.mark.parametrize("text", ["a,b\n1,2\n3,4\n", "a\n" + "1\n2\n3\n" * 20, "a,b\n" + "x,1\ny,\n" * 30])
def test_tiny_and_narrow_tables(run, tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    result = run("check t.csv")
    assert result.rows == []
    assert "no suspect row" in result.err


@pytest.mark.parametrize("name", ["satimage.csv", "letter.csv"])
def test_most_top_findings_are_changed_labels_in_real_tables(run, data, name):
    cells, rows = changed_labels(read(data / "tables" / name)[0], seed=5)
    cells.write_csv("t.csv")
    found = run("check t.csv --target", cells.width).rows
    assert np.isin([int(row["row"]) - 1 for row in found[: len(rows)]], rows).sum() >= 0.8 * len(rows)
