"""The command and Python read a table alike, so they predict the same for the same rows."""

import io
import warnings
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin

ROWS, NEW_ROWS = 120, 40


def labels(random, signal):
    words = random.permutation(["North", "old town", "Café", "WD"])[np.digitize(signal, [-0.7, 0, 0.7])]
    forms = [str, str, str.upper, str.lower, " {} ".format, "{}.".format]
    return [forms[form](word) for form, word in zip(random.integers(len(forms), size=len(words)), words, strict=True)]


def picked(*options):
    return lambda random, signal: np.array(options)[(4 * np.abs(signal)).astype(int) % len(options)].tolist()


def formatted(form, scale=1.0):
    return lambda random, signal: [form.format(value) for value in scale * (signal + 5)]


def dated(form):
    start = datetime(2021, 1, 1)
    return lambda random, signal: [(start + timedelta(days=200 * value)).strftime(form) for value in signal]


def comma(random, signal):
    return [f"{value:_.2f}".translate({46: ",", 95: "."}) for value in 900 * signal]


def refused(random, signal):
    return ["refused" if value > 0.8 else f"{value:.2f}" for value in signal]


def offsets(random, signal):
    zones = random.choice(["+05:30", "+05:30", "Z", "-04:00"], len(signal))
    return [cell + zone for cell, zone in zip(dated("%Y-%m-%dT%H:%M:%S")(random, signal), zones, strict=True)]


KINDS = [
    *(labels, comma, refused, offsets),
    *(picked("007", "012", "100", "090"), picked("TRUE", "false"), picked("1", "2", "3+"), picked("1.50", "2.25", "A")),
    *(formatted("{:.4f}"), formatted("{:.0f}", 30), formatted("${:,.2f}", 400), formatted("{:.1f}%", 9)),
    *(formatted(" {:.1f} kg"), formatted("{:.2f}°S"), formatted("[{0:.2f}, -{0:.1f}]"), formatted("{:.0f}:30", 2)),
    *(dated("%Y-%m-%d"), dated("%d/%m/%Y"), dated("%m/%d/%y %I:%M %p"), dated("%b-%Y"), dated("%H:%M:%S")),
]
GAPS = ["", "NA", "?", "n/a", " "]


def untidy_table(seed, *, gaps):
    """Each seed takes the next few kinds of column, so that a few seeds cover all."""
    random = np.random.default_rng(seed)
    signals, columns = random.normal(size=(5, ROWS + NEW_ROWS)), {}
    for place, signal in enumerate(signals):
        cells = KINDS[(5 * seed + place) % len(KINDS)](random, signal)
        for row in np.flatnonzero(random.random(len(cells)) < 0.05 * gaps):
            cells[row] = GAPS[random.integers(len(GAPS))]
        columns[f" Column {place}" if place % 2 else f"c_{place}"] = cells
    target = signals.sum(axis=0).round(3)
    return pl.DataFrame(columns | {"y": np.where(target > 0, "yes", "no") if seed % 2 else target})


def frames_of(path):
    text = path.read_text(encoding="utf-8")
    yield pd.read_csv(io.StringIO(text))
    yield pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    yield pd.read_csv(io.StringIO(text), dtype_backend="pyarrow")
    yield pd.read_csv(io.StringIO(text), dtype="category")
    yield pl.read_csv(io.StringIO(text), infer_schema_length=None)
    yield pl.read_csv(io.StringIO(text), infer_schema=False)


def answers(model, X):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("method", ["", "--plain"])
@pytest.mark.parametrize("seed", range(9))
def test_the_command_and_a_loaded_model_predict_the_same(run, tmp_path, seed, method):
    table = untidy_table(seed, gaps=not method)
    if method:  # the textbook method takes no word in place of a number
        table = table.with_columns(pl.selectors.string().replace("refused", "9"))
    table[:ROWS].write_csv("train.csv")
    table[ROWS:].write_csv("new.csv")
    summary = run(f"fit train.csv --target y --model m --json {method}").json
    assert [column["role"] for column in summary["columns"]] == ["feature"] * 5 + ["target"]
    printed = [float(row.get("probability_yes", row["prediction"])) for row in run("predict m new.csv").rows]
    model = nearkin.load("m")
    for frame in frames_of(tmp_path / "new.csv"):
        assert answers(model, frame) == pytest.approx(printed, rel=1e-6)
        assert answers(model, frame[3:4]) == pytest.approx(printed[3:4], rel=1e-6)


@pytest.mark.filterwarnings("ignore:In .* read")
@pytest.mark.parametrize("seed", range(5))
def test_python_fits_the_model_that_the_command_fits(run, seed):
    table = untidy_table(seed, gaps=True)
    table.write_csv("train.csv")
    run("fit train.csv --target y --model m")
    saved = nearkin.load("m")
    model = type(saved)().fit(table.drop("y"), table["y"])
    assert list(model.schema_.types.values()) == list(saved.schema_.types.values())
    assert answers(model, table[::-1]).tolist() == answers(saved, table[::-1]).tolist()


def test_a_label_that_pandas_reads_as_a_gap(run, shop):
    shop = shop.with_columns(pl.col("plan").replace("pro", "None"))
    shop.write_csv("shop.csv")
    run("fit shop.csv --target bought --model m")
    assert answers(nearkin.load("m"), pd.read_csv("shop.csv")).tolist() == answers(nearkin.load("m"), shop).tolist()
    shop.with_columns(pl.col("plan").replace("plus", None)).write_csv("shop.csv")
    run("fit shop.csv --target bought --model m")
    with pytest.warns(UserWarning, match="keep_default_na"):
        nearkin.load("m").predict(pd.read_csv("shop.csv"))


def test_keep_case_is_saved_with_the_model(run, shop):
    run("fit shop.csv --target bought --keep-case --plain --k 3 --model m")
    shop.with_columns(pl.col("plan").str.to_uppercase()).write_csv("new.csv")
    assert "never saw" in run("predict m new.csv").err


def test_ames(run, data):
    run("fit --target SalePrice --test-size 0.9 --k 5 --model m", data / "tables/ames.csv")
    printed = [float(row["prediction"]) for row in run("predict m", data / "tables/ames.csv").rows]
    assert answers(nearkin.load("m"), pd.read_csv(data / "tables/ames.csv")) == pytest.approx(printed)
