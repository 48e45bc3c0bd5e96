"""``nearkin fill``, as an analyst runs it."""

import csv
import re
from datetime import date, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.impute import KNNImputer

ROWS = 200
GAPS = np.arange(5, ROWS, 17)


def with_gaps(values, rows=GAPS):
    return pl.Series(values).scatter(rows, None)


@pytest.fixture
def sizes():
    return np.random.default_rng(0).uniform(10, 100, ROWS).round(2)


def test_it_beats_the_textbook_imputer_and_reports_its_error(run):
    random = np.random.default_rng(0)
    truth = (random.normal(size=(400, 2)) @ random.normal(size=(2, 5)) + random.normal(0, 0.2, (400, 5))).round(4)
    truth = np.column_stack([truth, random.normal(size=(400, 3)).round(4)])
    hidden = random.random(truth.shape) < 0.1
    shown = np.where(hidden, np.nan, truth)
    pl.DataFrame(shown, list("abcdefgh"), nan_to_null=True).write_csv("t.csv")
    result = run("fill t.csv")
    filled = np.array([[float(cell) for cell in row.values()] for row in result.rows])
    spreads = truth.std(axis=0)
    textbook = KNNImputer().fit_transform(shown / spreads) * spreads
    assert (filled == truth)[~hidden].all()
    assert np.mean(((filled - truth) / spreads) ** 2) < 0.9 * np.mean(((textbook - truth) / spreads) ** 2)
    for column, name in enumerate("abcdefgh"):
        count, _, error, baseline = map(float, re.search(rf"^{name} (.*)$", result.err, re.M)[1].split())
        assert count == hidden[:, column].sum()
        assert error == pytest.approx(np.abs(filled - truth)[hidden[:, column], column].mean(), rel=0.5)
        assert baseline == pytest.approx(np.abs(truth - truth.mean(axis=0))[:, column].mean(), rel=0.3)


NOTATIONS = {
    "whole": (lambda size: f"{size:.0f}", r"\d+"),
    "comma": (lambda size: f"{size * 100:,.2f} €".translate({44: ".", 46: ","}), r"[\d.]+,\d\d €"),
    "dollars": (lambda size: f"${size * 100:,.2f}", r"\$[\d,]+\.\d\d"),
    "percent": (lambda size: f"{size:.1f}%", r"\d+\.\d%"),
    "date": (lambda size: f"{date(2024, 1, 1) + timedelta(3 * size):%d %b %Y}", r"\d\d [A-Z][a-z]{2} 2024"),
    "time": (lambda size: f"{size // 6:02.0f}:{size % 6 * 10 // 1:02.0f}", r"\d\d:\d\d"),
    "code": (lambda size: f"{size // 25:03.0f}", r"00\d"),
}


def test_filled_cells_are_in_their_columns_notation_and_the_others_stay_as_typed(run, sizes):
    typed = {name: [write(size) for size in sizes] for name, (write, _) in NOTATIONS.items()}
    typed["whole"][0] = f" {typed['whole'][0]} "
    gaps = {name: GAPS + shift for shift, name in enumerate(typed)}
    pl.DataFrame({"size": sizes} | {name: with_gaps(typed[name], gaps[name]) for name in typed}).write_csv(
        "t.csv", separator=";"
    )
    rows = run("fill t.csv").rows
    for name, (write, pattern) in NOTATIONS.items():
        for number, row in enumerate(rows):
            if number in gaps[name]:
                assert re.fullmatch(pattern, row[name])
                assert row[name].strip() in {write(size) for size in sizes if abs(size - sizes[number]) < 4}
            else:
                assert row[name] == typed[name][number]


def test_stored_types_are_kept(run, sizes):
    whole = pl.DataFrame(
        {
            "size": sizes,
            "count": sizes.astype(np.int16),
            "day": [date(2024, 1, 1) + timedelta(size) for size in sizes],
            "large": sizes > 50,
            "kind": np.where(sizes > 30, "b", "a"),
            "vector": [[size, 1.0] for size in sizes],
        }
    )
    is_gap = pl.int_range(ROWS).is_in(GAPS.tolist())
    whole.with_columns(pl.when(~is_gap).then(pl.exclude("size"))).write_parquet("t.parquet")
    result = run("fill t.parquet -o filled.parquet")
    filled = pl.read_parquet("filled.parquet")
    assert filled.schema == whole.schema
    assert filled.null_count().row(0) == (0, 0, 0, 0, 0, len(GAPS))
    assert (filled["count"] - whole["count"]).abs().max() <= 2
    assert '"vector" (lists of numbers)' in result.err


def test_identifiers_names_and_remarks_are_not_invented(run, sizes):
    random = np.random.default_rng(1)
    kept = {
        "ticket": [f"T-{7919 * number % 10007}x" for number in range(ROWS)],
        "shop_id": random.integers(1, 9, ROWS),
        "first name": random.choice([f"Ann{letter}" for letter in "abcdefghijklmnop"], ROWS),
        "phone": random.integers(2 * 10**9, 9 * 10**9, ROWS),
        "remark": [f"called back on day {number}" for number in range(ROWS)],
        "comment": ["left before the end" if number % 9 else "came very late" for number in range(ROWS)],
        "ticked": ["x"] * ROWS,
        "key": sizes.round(),
    }
    columns = {name: with_gaps(values) for name, values in kept.items()}
    columns |= {name: with_gaps(kept[name], np.arange(40, ROWS)) for name in ("comment", "ticked")}
    frame = pl.DataFrame({"size": sizes, "double": with_gaps(2 * sizes)} | columns)
    frame.write_csv("t.csv")
    result = run("fill t.csv --id key -o out.csv")
    filled = pl.read_csv("out.csv")
    assert not filled["double"].has_nulls()
    assert filled[list(kept)].equals(frame[list(kept)])
    assert all(f'"{name}" (' in result.err for name in kept)
    assert all(row["ticked"] == "x" for row in run("fill t.csv --columns ticked").rows)
    assert '"ticket" cannot be filled (identifier)' in run("fill t.csv --columns ticket").err


def test_marks_of_a_gap_are_filled_but_other_words_stay(run, sizes):
    doubles, kinds = [f"{2 * size:.1f}" for size in sizes], np.where(sizes > 50, "large", "None").tolist()
    doubles[:4], kinds[4:6] = ["NA", "?", " ", "refused"], ["?", ""]
    pl.DataFrame({"size": sizes, "double": doubles, "kind": kinds}).write_csv("t.csv")
    result = run("fill t.csv --mark")
    rows = result.rows
    assert [float(row["double"]) for row in rows[:3]] == pytest.approx(2 * sizes[:3], abs=4)
    assert rows[3]["double"] == "refused"
    assert "stay as typed" in result.err
    assert [row["kind"] for row in rows] == np.where(sizes > 50, "large", "None").tolist()
    assert [row["filled"] for row in rows[:7]] == ["double"] * 3 + ["", "kind", "kind", ""]


def test_a_code_for_unknown_spoils_no_filled_cell(run, sizes):
    ages = with_gaps(sizes.round()).scatter(np.arange(1, ROWS, 17), 999)
    pl.DataFrame({"size": sizes, "age": ages}).write_csv("t.csv")
    result = run("fill t.csv")
    filled = np.array([float(row["age"]) for row in result.rows])
    assert filled[GAPS] == pytest.approx(sizes[GAPS], abs=2)
    assert (filled[1::17] == 999).all()
    assert "far from the rest of its column" in result.err


def test_a_column_of_mostly_zeros_gets_zeros(run, sizes):
    gains = np.where(np.arange(ROWS) % 10 == 0, np.random.default_rng(1).integers(100, 900, ROWS), 0)
    pl.DataFrame({"size": sizes, "gain": with_gaps(gains)}).write_csv("t.csv")
    rows = run("fill t.csv").rows
    assert {rows[gap]["gain"] for gap in GAPS} == {"0"}


def test_a_patients_other_rows_are_used(run):
    random = np.random.default_rng(0)
    patients = np.arange(600) // 6
    heights = random.normal(170, 10, 100).round()[patients]
    gaps = np.arange(0, 600, 30)
    frame = {"patient": patients, "pulse": random.normal(70, 9, 600).round(), "height": with_gaps(heights, gaps)}
    pl.DataFrame(frame).write_csv("t.csv")
    filled = np.array([float(row["height"]) for row in run("fill t.csv").rows])
    assert np.abs(filled - heights)[gaps].mean() < 3


def test_the_order_of_the_rows_decides_nothing(run, sizes):
    kinds = np.random.default_rng(1).choice(["a", "b", "c"], ROWS)
    frame = pl.DataFrame({"step": sizes // 30, "size": with_gaps(sizes), "kind": with_gaps(kinds, GAPS + 1)})
    frame.write_csv("t.csv")
    frame.reverse().write_csv("reversed.csv")
    assert run("fill t.csv").rows == run("fill reversed.csv").rows[::-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\n3,4\n", ["2", "4"]),
        ("a,b\n1,2\n2,4\n3,\n3,6\n9,18\n", ["2", "4", "6", "6", "18"]),
        ("a,b\n1,\n2,\n3,\n", ["", "", ""]),
        ("a,b\n1,x\n1,x\n1,NA\n9,y\n9,y\n", ["x", "x", "x", "y", "y"]),
        ("b\n1\n2\nNA\n3\n", ["1", "2", "2", "3"]),
        ("a,b\n1,7\n2,\n", ["7", ""]),
    ],
)
def test_tiny_tables(run, tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    assert [row["b"] for row in run("fill t.csv").rows] == expected


def test_users_text_stays_text(run, sizes):
    name = "=[red]x\x1b[2J"
    pl.DataFrame({"size": sizes, name: with_gaps(np.where(sizes > 50, "=1+1", "@sum"))}).write_csv("t.csv")
    result = run("fill t.csv --mark")
    assert "=[red]x\\x1b[2J" in result.err
    assert "\x1b" not in result.err
    assert not any(cell.startswith(("=", "@")) for row in csv.reader(result.out.splitlines()) for cell in row)
    run("fill t.csv --mark -o out.xlsx")
    assert all(cell.data_type != "f" for row in openpyxl.load_workbook("out.xlsx").active for cell in row)


def test_the_input_is_never_replaced(run, shop):
    result = run("fill shop.csv -o shop.csv")
    assert (result.status, "would be overwritten" in result.err) == (1, True)
