"""No score flatters by default, and no result is made up."""

from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import nearkin


@pytest.fixture
def visits(tmp_path):
    """The outcome is a coin toss for each patient, so an honest accuracy is near a half."""
    random, patient = np.random.default_rng(0), np.tile(np.arange(160), 4)
    columns = {"id": patient + 1, "age": random.uniform(30, 80, 160)[patient], "pulse": random.normal(70, 9, 640)}
    frame = pl.DataFrame(columns | {"visit": np.arange(640), "outcome": random.choice(["well", "ill"], 160)[patient]})
    frame.write_csv(tmp_path / "v.csv")
    return frame


def values(summary):
    return [score["value"] for score in summary["test"]["scores"]]


@pytest.mark.parametrize(
    "option", ["", "--id id", "--ignore id", "--features age", "--time visit", "--plain --k 1 --features age"]
)
def test_repeated_entities_are_held_out_whole_and_the_other_score_is_beside(run, visits, option):
    result = run(f"fit v.csv --target outcome --json --model m {option}")
    honest, known = values(result.json)[:2]
    assert honest < 0.7
    assert known > honest + 0.15
    assert "repeated_entities" in result.codes
    assert result.json["columns"][0]["role"] == "group"
    assert "id" not in nearkin.load("m").schema_.types


def test_an_entity_that_is_asked_for_is_a_category(run, visits):
    result = run("fit v.csv --target outcome --json --feature-weight id=1")
    assert [result.json["columns"][0][key] for key in ("type", "role")] == ["category", "feature"]
    assert "repeated_entities" in result.codes


def test_a_test_file_is_scored_on_its_new_entities_first(run, visits):
    is_test = (pl.col("id") > 110) | (pl.col("visit") >= 480)
    visits.filter(~is_test).write_csv("train.csv")
    visits.filter(is_test).write_csv("test.csv")
    first, second = run("fit train.csv --target outcome --test test.csv --json").json["test"]["scores"][:2]
    assert (first["rows"], second["rows"]) == (200, 310)


def test_the_estimator_holds_entities_out_too(visits):
    model = nearkin.AutoKNNClassifier().fit(visits.drop("outcome"), visits["outcome"])
    assert model.columns_[0] == ("id", "number", "repeated entity")
    assert model.oof_score_ < 0.65


def write_sales(sales):
    days = pl.date_range(date(2022, 1, 1), date(2022, 1, 1) + timedelta(399), eager=True)
    random = np.random.default_rng(0)
    columns = {"day": days, "rain": random.random(400), "sales": sales(days, random) + random.normal(0, 3, 400)}
    pl.DataFrame(columns).write_csv("s.csv")


def test_a_split_by_time_keeps_the_calendar(run):
    write_sales(lambda days, _: 60 * (days.dt.weekday() > 5).to_numpy() + np.arange(400) / 20)
    assert run("fit s.csv --target sales --time day --json").json["test"]["r2"] > 0.85
    assert run("fit s.csv --target sales --time day --ignore day --json").json["test"]["r2"] < 0.1


def test_a_model_that_a_date_carries_is_also_tested_on_the_latest_rows(run):
    write_sales(lambda _, random: 10 * random.normal(size=400).cumsum())
    result = run("fit s.csv --target sales --json")
    at_random, latest = values(result.json)[:2]
    assert at_random > 0.9 > 0.3 > latest == run("fit s.csv --target sales --time day --json").json["test"]["r2"]
    assert "later_rows" in result.codes


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1", "f1_macro"])
def test_a_scoring_moves_the_decision_and_not_the_probabilities(run, scoring):
    random = np.random.default_rng(0)
    x = random.normal(size=2400)
    bad = random.random(2400) < 1 / (1 + np.exp(3 - 1.5 * x))
    frame = pl.DataFrame({"x": x, "loan": np.where(bad, "bad", "good")})
    frame[:1200].write_csv("train.csv")
    frame[1200:].write_csv("new.csv")
    run(f"fit train.csv --target loan --scoring {scoring} --model m")
    result, threshold = run("predict m new.csv"), 1 - nearkin.load("m").threshold_
    chances = np.array([float(row["probability_bad"]) for row in result.rows])
    assert chances.mean() == pytest.approx(bad.mean(), abs=0.02)
    assert [row["prediction"] == "bad" for row in result.rows] == (chances > threshold).tolist()
    assert f'"bad" is predicted from a probability of {threshold:.1%}' in result.err


@pytest.mark.parametrize("options", ["--metric haversine", ""])
def test_a_row_with_nothing_to_compare_on_has_no_neighbour_and_is_none(run, options):
    Path("shops.csv").write_text("name,lat,lon\nNorth,55.9,-3.2\nLost,,\nMiddle,53.2,-1.3\nSouth,51.5,-0.1\n")
    Path("homes.csv").write_text("name,lat,lon\nA,55.8,-3.1\nB,,\nC,53.5,-1.5\n")
    for files, pairs in (("homes.csv", ["11", "33"]), ("", ["13", "34", "43"])):
        result = run(f"neighbors shops.csv {files} --k 1 --features lat,lon {options}")
        assert [row["row"] + row["neighbor"] for row in result.rows] == pairs
        assert result.err.count("(line 3). Such a row has no neighbours") == 1 + bool(files)
    Path("homes.csv").write_text("name,lat,lon\nB,,\n")
    assert run(f"neighbors shops.csv homes.csv --k 1 --features lat,lon {options}").rows == []


def test_a_blank_row_is_predicted_as_a_guess_with_a_warning(run, shop):
    run("fit shop.csv --target bought --model m")
    Path("new.csv").write_text("customer,age,income,plan\nA,30,5000,pro\nB,,,\n")
    result = run("predict m new.csv")
    assert float(result.rows[1]["probability_yes"]) == pytest.approx((shop["bought"] == "yes").mean())
    assert "(line 3). With nothing to compare on" in result.err
    assert "no neighbours" in run("explain m new.csv --row 2").err
    with pytest.warns(UserWarning, match="such as row 1"):
        assert set(nearkin.load("m").explain(pl.read_csv("new.csv"))["row"]) == {0}


@pytest.mark.parametrize("method", ["", "--plain"])
def test_predict_says_when_it_is_given_training_rows(run, shop, method):
    shop[:200].write_csv("train.csv")
    shop[198:].write_csv("mixed.csv")
    shop[200:].write_csv("new.csv")
    run(f"fit train.csv --target bought --model m {method}")
    assert "2 of the 42 rows of mixed.csv (lines 2 and 3) equal a training row" in run("predict m mixed.csv").err
    assert "Warning" not in run("predict m new.csv").err


def test_mahalanobis_with_a_category_is_that_without_one_of_its_labels(run, shop):
    X = shop.select("age", "income", basic=pl.col("plan") == "basic", pro=pl.col("plan") == "pro").to_numpy()
    distances = cdist(X, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    for scaling in ("", "--no-scale"):
        rows = run(f"neighbors shop.csv --k 1 --features age,income,plan --metric mahalanobis {scaling}").rows
        assert [float(row["distance"]) for row in rows] == pytest.approx(np.sort(distances)[:, 1])
    assert run("fit shop.csv --target bought --plain --metric mahalanobis --json").json["test"]["accuracy"] > 0.8


@pytest.mark.parametrize(
    "line",
    [
        "neighbors shop.csv --metric nonsense",
        "neighbors shop.csv --p 0.5",
        "neighbors shop.csv --p -1",
        "neighbors shop.csv --p 0.5 --algorithm kd_tree",
        "neighbors shop.csv --metric canberra --algorithm kd_tree",
        "neighbors places.csv --metric haversine --feature-weight lat=2 --k 1",
        "neighbors places.csv --metric mahalanobis --k 1",
        "neighbors shop.csv --device cuda:9",
        "fit shop.csv --target bought --metric hamming",
        "fit shop.csv --target bought --features remark,customer --feature-weight remark=0 --ignore customer",
        "fit shop.csv --target bought --plain --metric inner_product --weights distance",
        "fit shop.csv --target bought --plain --metric canberra --algorithm kd_tree",
        "fit shop.csv --target age --plain --group bought",
    ],
)
def test_no_message_speaks_of_pythons_arguments(run, shop, line):
    Path("places.csv").write_text("lat,lon\n1,2\n3,4\n")
    said = run(line).err
    assert not [word for word in ("='", '="', "callable", "_weights", "_params", " X ", "groups has") if word in said]


@pytest.mark.parametrize(
    "line",
    [
        "fit odd.csv --target bought --plain --json",
        "fit shop.csv --target bought --plain --test odd.csv",
        "predict m odd.csv",
        "evaluate m odd.csv --json",
        "explain m odd.csv --row 1 --json",
        "neighbors odd.csv",
        "neighbors shop.csv odd.csv",
    ],
)
def test_every_command_tells_what_the_reader_guessed(run, shop, line):
    run("fit shop.csv --target bought --plain --k 3 --model m")
    Path("odd.csv").write_bytes(shop.with_columns(remark=pl.lit("déjà vu")).write_csv().encode("cp1252"))
    assert run(line).err.count("--encoding") == 1


@pytest.fixture
def documents(tmp_path):
    """The first part of a vector decides the topic. Its last is next to nothing, and would be noise if scaled alone."""
    random = np.random.default_rng(0)
    vectors, minutes = random.normal(size=(120, 4)) * [3, 1, 1, 1e-3] + 1, random.integers(1440, size=120).tolist()
    columns = {"vector": vectors, "at": [time(*divmod(minute, 60)) for minute in minutes], "scan": [b"\xff"] * 120}
    frame = pl.DataFrame(columns | {"tags": [["a"], []] * 60, "topic": np.where(vectors[:, 0] > 1, "art", "law")})
    frame.write_parquet(tmp_path / "d.parquet")
    return frame


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_parts_of_a_vector_share_one_scale(run, documents, metric):
    vectors = documents["vector"].to_numpy()
    rows = run(f"neighbors d.parquet --k 1 --features vector --metric {metric}").rows
    assert [int(row["neighbor"]) - 1 for row in rows] == cdist(vectors, vectors, metric).argsort()[:, 1].tolist()


@pytest.mark.parametrize("method", ["", "--plain"])
def test_a_vector_is_one_column_and_other_types_block_nothing(run, documents, method):
    summary = run(f"fit d.parquet --target topic --json --model m --report r.html {method}").json
    assert summary["test"]["accuracy"] > 0.8
    described = [(column["type"], column["note"]) for column in summary["columns"][:4]]
    assert described == [("vector", "4 numbers"), ("number", "time of day"), *[("other", "unsupported type")] * 2]
    assert [row["prediction"] for row in run("predict m d.parquet").rows] == nearkin.load("m").predict(
        documents
    ).tolist()
    explanation = run("explain m d.parquet --row 1 --json").json
    assert explanation["neighbors"][0]["values"] == explanation["values"]
    assert list(explanation["neighbors"][1]["parts"]) == ["vector", "at"]
