from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin import storage


@pytest.fixture(params=["", "--plain --k 4"], ids=["automatic", "plain"])
def model(request, run, shop):
    """The model file m, fitted on the first 200 customers. The others are in new.csv."""
    shop[:200].write_csv("train.csv")
    shop[200:].write_csv("new.csv")
    assert run(f"fit train.csv --target bought --id customer --model m {request.param}").status == 0


def predictions(result):
    return [(row["prediction"], row["probability_no"], row["probability_yes"]) for row in result.rows]


def test_predict_evaluate_and_the_library_agree(run, shop, model):
    rows, estimator = run("predict m new.csv").rows, nearkin.load("m")
    assert list(rows[0]) == [*shop.columns, "prediction", "probability_no", "probability_yes", "far"]
    assert [row["customer"] for row in rows] == shop["customer"][200:].to_list()
    assert [row["prediction"] for row in rows] == estimator.predict(shop[200:]).tolist()
    assert [float(row["probability_yes"]) for row in rows] == estimator.predict_proba(shop[200:])[:, 1].tolist()
    accuracy = np.mean([row["prediction"] == row["bought"] for row in rows])
    assert run("evaluate m new.csv --json").json["test"]["accuracy"] == accuracy > 0.7
    assert "duplicates" in run("evaluate m train.csv --json").codes

    for name, read in (("out.parquet", pl.read_parquet), ("out.csv", pl.read_csv)):
        assert run(f"predict m new.csv -o {name}").out == ""
        assert read(name)["prediction"].to_list() == [row["prediction"] for row in rows]


def test_new_rows_in_another_form_get_the_same_predictions(run, shop, model):
    expected, new = predictions(run("predict m new.csv")), shop[200:]
    messy = new.select(PLAN=" " + pl.col("plan").str.to_uppercase(), Age="age", income=pl.format("${}", "income"))
    messy.write_csv("messy.csv", separator=";", decimal_comma=True)
    new.drop("bought").write_csv("bare.csv", include_header=False)
    new.write_excel("new.xlsx")
    new.write_parquet("new.parquet")
    for name in ("messy.csv", "bare.csv", "new.xlsx", "new.parquet"):
        assert predictions(run(f"predict m {name}")) == expected
    assert run("predict m messy.csv").rows[0]["PLAN"] == messy["PLAN"][0]

    new.rename({"income": "incme"}).write_csv("lacking.csv")
    assert 'no column "income", which is needed. Did you mean "incme"?' in run("predict m lacking.csv").err


def test_formulas_and_new_labels_are_announced(run, model):
    Path("odd.csv").write_text("age,income,plan,remark\n30,-5,gold,=SUM(A1)\n")
    result = run("predict m odd.csv")
    assert (result.rows[0]["remark"], result.rows[0]["income"]) == ("'=SUM(A1)", "-5")
    assert "apostrophe before 1 cell" in result.err
    assert 'never saw: "gold"' in result.err
    assert run("predict m odd.csv --raw").rows[0]["remark"] == "=SUM(A1)"


def test_explain_names_real_rows_whose_votes_make_the_prediction(run, shop, model):
    explanation, row = run("explain m new.csv --row 3 --json").json, run("predict m new.csv").rows[2]
    assert [explanation[key] for key in ("name", "prediction", "actual")] == [
        row["customer"],
        row["prediction"],
        row["bought"],
    ]
    assert explanation["probability"] == float(row[f"probability_{row['prediction']}"])
    shares = [neighbor["share"] for neighbor in explanation["neighbors"]]
    assert sum(shares) + (explanation["smoothing"] or 0) == pytest.approx(1)
    for neighbor in explanation["neighbors"]:
        (original,) = shop[:200].filter(customer=neighbor["name"]).to_dicts()
        assert (neighbor["target"], float(neighbor["values"]["age"])) == (original["bought"], original["age"])
        assert sum(neighbor["parts"].values()) == pytest.approx(1, abs=1e-4)
    assert explanation["neighbors"][0]["name"] in run("explain m new.csv --row 3").out
    assert "has rows 1 to 40" in run("explain m new.csv --row 0").err


def test_regression_without_a_header_and_with_dates(run, shop):
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 8, 27), eager=True)
    frame = shop.select("age", "plan", day=days, y=pl.col("age") * 2 + pl.int_range(240) / 2)
    frame.write_csv("train.csv", include_header=False)
    frame.drop("y").write_csv("new.csv", include_header=False, date_format="%d/%m/%Y")
    assert run("fit train.csv --target 4 --model m --json").json["test"]["r2"] > 0.9
    predicted = np.array([float(row["prediction"]) for row in run("predict m new.csv").rows])
    assert np.corrcoef(predicted, frame["y"])[0, 1] > 0.95
    explanation = run("explain m new.csv --row 100 --json").json
    voted = sum(neighbor["share"] * float(neighbor["target"]) for neighbor in explanation["neighbors"])
    assert voted + (explanation["correction"] or 0) == pytest.approx(predicted[99])
    assert explanation["neighbors"][0]["name"] == "row 100"


@pytest.mark.parametrize(
    "change",
    [
        lambda notes: notes.pop("rows"),
        lambda notes: notes.update(rows=notes["rows"][:5]),
        lambda notes: notes.update(header=["age"]),
        lambda notes: notes.update(target="age"),
        lambda notes: notes["target_type"].update(kind="colour"),
        lambda notes: notes["target_type"].update(labels=["a", "b"]),
    ],
)
def test_a_model_file_with_impossible_notes_is_refused(run, shop, change):
    run("fit shop.csv --target bought --plain --k 3 --model m")
    estimator, notes = storage.load_with_notes("m")
    change(notes)
    storage.save(estimator, "changed", notes=notes)
    assert "changed is damaged" in run("predict changed shop.csv").err


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_saved_row_index_is_no_feature(run, shop, kind):
    frame = shop.to_pandas().set_axis(np.random.default_rng(0).choice(10**6, 240, replace=False))
    getattr(frame, f"to_{kind}")("indexed")
    for name in ("indexed", "shop.csv"):
        run(f"fit {name} --target bought --plain --k 3 --model {name}.m")
    assert predictions(run("predict indexed.m shop.csv")) == predictions(run("predict shop.csv.m shop.csv"))


def test_an_unnamed_last_column_does_not_make_columns_match_by_order(run, shop):
    shop.select("age", "income", "bought", pl.lit("checked").alias("")).write_csv("train.csv")
    shop.select("age", "plan", "remark").write_csv("new.csv")
    run("fit train.csv --target bought --plain --k 3 --model m")
    assert 'no column "income"' in run("predict m new.csv").err
