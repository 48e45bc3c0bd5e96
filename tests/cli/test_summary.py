"""The summary and the explanation answer a reader's question, in a reader's words."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import nearkin
from nearkin.auto.plain import PlainKNNRegressor

FIT = "fit train.csv --test new.csv --target y --model m"


def write_parts(frame):
    frame[:600].write_csv("train.csv")
    frame[600:].write_csv("new.csv")


def loans():
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    return pl.DataFrame({"x": x, "y": np.where(random.random(1000) < 1 / (1 + np.exp(3 - 2 * x)), "bad", "good")})


def prices(cell="{}"):
    random = np.random.default_rng(0)
    x = random.uniform(1, 9, 1000)
    frame = pl.DataFrame({"x": x, "y": (10 * x + random.normal(0, 3, 1000)).round(2)})
    return frame.with_columns(y=pl.format(cell, "y"))


def first_result(output):
    return output.partition("\nTest: ")[2].splitlines()[2]


@pytest.mark.parametrize("method", ["", "--plain --k 5"])
def test_a_rare_class_leads_with_what_is_found(run, method):
    write_parts(loans())
    test = run(f"{FIT} {method} --json").json["test"]
    rows = pl.DataFrame(run("predict m new.csv").rows)
    is_bad, is_predicted = rows["y"].to_numpy() == "bad", rows["prediction"].to_numpy() == "bad"
    chances = rows["probability_bad"].cast(float).to_numpy()
    (rare,) = test["rare_classes"]
    counts = [is_bad.sum(), is_predicted.sum(), np.sum(is_bad & is_predicted)]
    assert [rare[key] for key in ("name", "rows", "predicted", "found")] == ["bad", *counts]
    assert rare["roc_auc"]["value"] == test["roc_auc"] == pytest.approx(roc_auc_score(is_bad, chances))

    last = np.sort(chances)[-40]
    above, tied = chances > last, chances == last
    assert rare["top_tenth_found"] == pytest.approx(is_bad[above].sum() + (40 - above.sum()) * is_bad[tied].mean())
    assert rare["gains"][2] == pytest.approx(rare["top_tenth_found"] / is_bad.sum())
    assert test["scores"][0]["name"] == "accuracy"
    assert first_result(run("evaluate m new.csv").out) == f'"bad" rows found: {counts[2]} of {counts[0]}'


def test_what_is_found_of_a_rare_class_leaves_out_its_copies(run):
    frame = loans()
    frame[:600].write_csv("train.csv")
    pl.concat([frame[600:], frame[:600].filter(y="bad")[:7]]).write_csv("new.csv")
    result = run(f"{FIT} --json")
    assert "duplicates" in result.codes  # under 2% of the rows, but many of the class
    assert result.json["test"]["rare_classes"][0]["rows"] == frame[600:].filter(y="bad").height


def test_even_classes_lead_with_the_score(run, shop):
    assert first_result(run("fit shop.csv --target bought --plain --k 5").out).startswith("Accuracy: ")


@pytest.mark.parametrize(
    ("cell", "shown"), [("{}", "{}"), ("${}", "${}"), ("{} kg", "{} kg"), ("{}%", "{} percentage points")]
)
def test_numbers_lead_with_the_typical_error_in_their_unit(run, cell, shown):
    write_parts(prices(cell))
    output = run(f"{FIT} --plain --k 9").out
    predicted = np.array([float(row["prediction"]) for row in run("predict m new.csv").rows])
    errors = np.abs(predicted * (100 if "%" in cell else 1) - prices()["y"][600:].cast(float).to_numpy())
    assert first_result(output) == 'Typical error in "y": ' + shown.format(f"{errors.mean():.4g}")
    assert f"half of them by {shown.format(f'{np.median(errors):.4g}')} or less" in output


def test_ranges_are_checked_on_the_test_rows_and_given_with_an_explanation(run, monkeypatch):
    def predict_interval(self, X, coverage):
        return self.predict(X)[:, None] + [-2, 3]

    monkeypatch.setattr(PlainKNNRegressor, "predict_interval", predict_interval, raising=False)
    write_parts(prices())
    ranges = run(f"{FIT} --plain --k 9 --json").json["test"]["errors"]["ranges"]
    rows = pl.DataFrame(run("predict m new.csv").rows).select(pl.col("y", "prediction").cast(float))
    coverage = (rows["y"] - rows["prediction"]).is_between(-2, 3).mean()
    assert ranges == pytest.approx({"aim": 0.9, "coverage": coverage, "width": 5})
    assert f"True values within their range: {coverage:.1%}" in run("evaluate m new.csv").out
    low, high = rows["prediction"][0] - 2, rows["prediction"][0] + 3
    assert f"in a 90% range of {low:.4g} to {high:.4g}" in run("explain m new.csv --row 1").out


def test_the_weights_are_those_of_the_saved_model(run, shop):
    saved, tested = (run(f"fit shop.csv --target bought --json {option}").json for option in ("--model m", ""))
    weights = {column["name"]: column["weight"] for column in saved["columns"] if column["role"] == "feature"}
    assert weights == nearkin.load("m").feature_weights_
    assert (saved["weights_of"], tested["weights_of"]) == ("saved model", "tested model")


def test_a_few_copies_of_training_rows_get_a_note_and_no_warning(run):
    frame = prices().with_columns(x=pl.col("x") + np.random.default_rng(1).normal(size=1000))
    frame[:600].write_csv("train.csv")
    frame[597:].write_csv("new.csv")
    result = run(f"{FIT} --plain --k 9 --json")
    assert (result.codes, len(result.json["test"]["scores"])) == ([], 1)
    assert result.json["notes"][0].startswith("3 of the 403 test rows (0.7%) equal a training row")
    assert "Note: 3 of the 403 rows" in run("predict m new.csv").err
    assert "Warning: This row equals a training row" in run("explain m new.csv --row 1").err


def test_many_spellings_and_many_odd_columns_make_a_short_message(run):
    random = np.random.default_rng(0)
    labels = np.array([f"town {word}" for word in map("".join, random.choice(list("abcdefg"), (20, 9)))])
    columns = {f"place {j}": labels[random.integers(20, size=400)] for j in range(8)}
    frame = pl.DataFrame(columns | {"y": ["a", "b"] * 200})
    pl.concat([frame[:300], frame[300:].with_columns(pl.exclude("y").str.to_uppercase())]).write_csv("train.csv")
    frame[:1].with_columns(pl.exclude("y") + "?x").write_csv("new.csv")
    summary = run("fit train.csv --target y --plain --k 3 --model m --json").json
    (note,) = [note for note in summary["notes"] if "--keep-case" in note]
    assert len(note) < 300
    assert summary["columns"][0]["spellings"][labels[0]] == [labels[0].upper()]
    for line in ("predict m new.csv", "explain m new.csv --row 1", "evaluate m new.csv --json"):
        said = run(line).err
        assert (said.count("never saw"), said.count('Similar warnings apply to "place 1"')) == (1, 1)
    assert run("evaluate m new.csv --json").codes.count("unseen_label") == 8


def test_explain_shows_each_column_that_it_names_and_accounts_for_the_whole_vote(run):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(1000, 12)).round(3), [f"c{j}" for j in range(12)])
    write_parts(frame.with_columns(y=pl.col("c0") > 0))
    run(f"{FIT} --plain --k 40")
    output, explanation = run("explain m new.csv --row 1").out, run("explain m new.csv --row 1 --json").json
    header = re.search("^Neighbour.*", output, re.MULTILINE)[0].split()
    hidden = [neighbor for neighbor in explanation["neighbors"][:10] if neighbor["differs_most_in"] not in header]
    assert hidden
    for neighbor in hidden:
        name = max(neighbor["parts"], key=neighbor["parts"].get)
        assert re.search(rf"^{neighbor['name']} .* {name} = {neighbor['values'][name]}", output, re.MULTILINE)
        assert f"{name} = {explanation['values'][name]}" in output.partition("This row has")[2]
    assert "30 more neighbours hold 75.0% of the vote." in output


def test_equal_scores_and_pythons_terms_are_put_in_words(run):
    write_parts(loans().with_columns(pl.col("x").shuffle(0)))
    output = run(f"{FIT} --k 200").out
    assert "and guessing scores the same" in output
    assert not re.search("no choice|beside|quartic|_", output.replace("--scoring balanced_accuracy", ""))


def test_a_report_of_text_like_columns_draws_the_models_own_directions(run):
    vectors = np.random.default_rng(0).normal(size=(200, 6))
    for target in (vectors.sum(axis=1), vectors.sum(axis=1) > 0):
        pl.DataFrame({"v": vectors, "y": target}).write_parquet("d.parquet")
        assert run("fit d.parquet --target y --plain --k 5 --report r.html").status == 0
        assert "over First direction and Second direction" in Path("r.html").read_text(encoding="utf-8")


def test_several_rare_classes_and_one_that_training_lacks(run):
    frame = loans().with_columns(y=pl.when(pl.col("x") < -1.6).then(pl.lit("idle")).otherwise("y"))
    write_parts(frame.with_columns(frame["y"].scatter(999, "new")))
    bad, idle = run(f"{FIT} --json --report r.html").json["test"]["rare_classes"]
    rows = pl.DataFrame(run("predict m new.csv").rows)
    assert (bad["name"], idle["name"]) == ("bad", "idle")
    assert bad["roc_auc"]["value"] == pytest.approx(
        roc_auc_score(rows["y"] == "bad", rows["probability_bad"].cast(float))
    )
