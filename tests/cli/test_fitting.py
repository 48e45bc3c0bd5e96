from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics, neighbors
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FIT = "fit shop.csv --target bought"
QUICK = "--plain --k 5 --json"


@pytest.mark.parametrize(
    ("seed", "k", "matrix"), [(0, 2, [[66, 2], [8, 24]]), (0, 5, [[64, 4], [3, 29]]), (46, 2, [[64, 5], [7, 24]])]
)
def test_the_published_ads_matrices(run, data, seed, k, matrix):
    line = f"fit --target Purchased --features Age,EstimatedSalary --plain --k {k} --seed {seed} --json"
    assert run(line, data / "Social_Network_Ads.csv").json["test"]["confusion_matrix"] == matrix


@pytest.mark.parametrize(
    ("name", "target", "code", "column"),
    [("smarket", "Direction", "leak", "Today"), ("caravan", "Purchase", "baseline", None)],
)
def test_known_traps_in_real_tables(run, data, name, target, code, column):
    first = run(f"fit --target {target} --json", data / f"tables/{name}.csv").json["warnings"][0]
    assert (first["code"], first["column"]) == (code, column)


def textbook(model, X, y, seed):
    X_train, X_test, y_train, y_test = train_test_split(X.to_numpy(), y.to_numpy(), test_size=0.3, random_state=seed)
    return y_test, make_pipeline(StandardScaler(), model).fit(X_train, y_train).predict(X_test)


def test_plain_classification_is_the_textbook_method(run, shop):
    result = run(f"{FIT} --features age,income --plain --k 4 --seed 3 --test-size 0.3 --json").json
    truth, predicted = textbook(neighbors.KNeighborsClassifier(4), shop["age", "income"], shop["bought"], 3)
    assert (result["task"], result["k"], result["rows"]) == ("classification", 4, 240)
    assert result["test"]["confusion_matrix"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert result["test"]["accuracy"] == metrics.accuracy_score(truth, predicted)
    assert result["test"]["classes"][1]["precision"] == metrics.precision_score(truth, predicted, pos_label="yes")


def test_plain_regression_is_the_textbook_method(run, shop):
    result = run("fit shop.csv --target 3 --features age --plain --k 4 --weights distance --test-size 0.3 --json").json
    model = neighbors.KNeighborsRegressor(4, weights="distance")
    truth, predicted = textbook(model, shop.select("age"), shop["income"], 0)
    assert result["task"] == "regression"
    assert result["test"]["r2"] == pytest.approx(metrics.r2_score(truth, predicted))
    assert result["test"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, predicted))
    assert result["warnings"][0]["code"] == "baseline"


@pytest.mark.parametrize("method", ["", "--plain"])
def test_no_choice_sees_the_test_rows(run, shop, method):
    shop[:160].write_csv("train.csv")
    shop[160:].write_csv("same.csv")
    shop[160:].with_columns(pl.col("bought").shuffle(0), age=pl.col("age") * 2).write_csv("other.csv")
    same, other = (
        run(f"fit train.csv --target bought --json {method} --test {name}.csv").json for name in ("same", "other")
    )
    assert all(same[key] == other[key] for key in ("k", "curve", "columns", "model"))
    assert same["test"]["accuracy"] > 0.75 > other["test"]["accuracy"]


def test_plain_chooses_an_odd_k_for_two_classes(run, shop):
    result = run(f"{FIT} --plain --json").json
    curve = result["curve"]
    assert all(k % 2 for k in curve["k"])
    assert result["k"] == curve["k"][np.argmin(curve["validation"])]
    assert f"Best k: k={result['k']} " in run(f"{FIT} --plain").out


@pytest.mark.parametrize(
    ("target", "model", "folds"),
    [("bought", neighbors.KNeighborsClassifier, StratifiedKFold), ("income", neighbors.KNeighborsRegressor, KFold)],
)
def test_plain_cross_validates_as_the_textbook_does(run, shop, target, model, folds):
    curve = run(f"fit shop.csv --target {target} --features age --plain --seed 2 --json").json["curve"]
    X, _, y, _ = train_test_split(shop.select("age").to_numpy(), shop[target].to_numpy(), random_state=2)
    search = GridSearchCV(model(), {"n_neighbors": curve["k"][:6]}, cv=folds(5, shuffle=True, random_state=2))
    assert curve["validation"][:6] == pytest.approx(1 - search.fit(X, y).cv_results_["mean_test_score"])


def test_the_summary_the_model_and_the_report(run, shop):
    result = run(f"{FIT} --json --model m --report r.html").json
    assert [(column["name"], column["type"], column["role"]) for column in result["columns"]] == [
        ("customer", "category", "set aside"),
        ("age", "number", "feature"),
        ("income", "number", "feature"),
        ("plan", "category", "feature"),
        ("remark", "text", "set aside"),
        ("bought", "category", "target"),
    ]
    score = result["test"]["scores"][0]
    assert score["baseline"] < score["low"] < score["value"] < score["high"]
    assert result["warnings"] == []
    assert "refitted on all 240 rows" in result["notes"][0]
    assert "holds the training rows" in result["notes"][1]
    for written in (Path("m").read_bytes(), Path("r.html").read_bytes()):
        for encoding in ("utf-8", "utf-32-le"):
            assert "secret".encode(encoding) not in written
            assert not any(name.encode(encoding) in written for name in shop["customer"])


def test_a_leak_leads_the_summary_with_the_score_without_it(run, shop):
    shop.with_columns(refund=(pl.col("bought") == "yes") * 1000 + pl.col("age")).write_csv("shop.csv")
    result = run(f"{FIT} {QUICK}").json
    assert (result["warnings"][0]["code"], result["warnings"][0]["column"]) == ("leak", "refund")
    assert result["test"]["scores"][-1]["about"] == "without refund"
    assert result["test"]["scores"][-1]["value"] == run(f"{FIT} {QUICK} --ignore refund").json["test"]["accuracy"]
    assert run(f"{FIT} --plain --k 5").out.startswith('Warning: "refund" predicts "bought" almost alone.')


def test_duplicates_put_the_unseen_rows_first(run, shop):
    noise = shop.with_columns(pl.col("bought").shuffle(1))
    pl.concat([noise, noise]).write_csv("shop.csv")
    result = run(f"{FIT} --features age,income --k 1 --test-size 0.4 --json")
    unseen, everything = result.json["test"]["scores"]
    assert result.codes == ["baseline", "duplicates"]
    assert unseen["value"] < 0.7 < everything["value"] == result.json["test"]["accuracy"]


def test_groups_stay_on_one_side(run, shop):
    pl.concat([shop, shop]).write_csv("shop.csv")
    assert "duplicates" in run(f"{FIT} --features age,income {QUICK}").codes
    assert "duplicates" not in run(f"{FIT} --features age,income {QUICK} --group customer").codes


def test_time_tests_the_latest_rows(run, shop):
    days = pl.Series([date(2024, 1, 1) + timedelta(day // 4) for day in range(240)]).shuffle(0)
    late = days >= date(2024, 1, 1) + timedelta(45)
    shop.with_columns(day=days).write_csv("shop.csv")
    shop.filter(~late).write_csv("early.csv")
    shop.filter(late).write_csv("late.csv")
    by_file = run(f"fit early.csv --target bought --test late.csv {QUICK}").json
    assert run(f"{FIT} --time day {QUICK}").json["test"] == by_file["test"]


def test_rare_classes_missing_targets_and_merges_are_reported(run, shop):
    shop.with_columns(shop["bought"].scatter([0, 1, 2], ["maybe", None, "YES "])).write_csv("shop.csv")
    result = run(f"{FIT} --json")
    assert (result.codes, result.json["rows"]) == (["rare_class", "missing_target"], 239)
    assert '"YES " as "yes"' in result.json["notes"][0]
    assert len(run(f"{FIT} {QUICK} --keep-case").json["test"]["classes"]) == 4


@pytest.mark.parametrize(
    ("values", "option", "classes"),
    [
        ([2, 10, 1], "", ["1", "2", "10"]),
        ([1.0, 0.0], "", ["0", "1"]),
        (["007", "7"], "", ["007", "7"]),
        ([0.5, 1.5], "", []),
        (list(range(30)), "", []),
        ([2, 10, 1], "--task regression", []),
        ([0.5, 1.5], "--task classification", ["0.5", "1.5"]),
    ],
)
def test_the_task_follows_the_target(run, shop, values, option, classes):
    shop.with_columns(bought=np.resize(values, 240)).write_csv("shop.csv")
    result = run(f"{FIT} {QUICK} {option}").json
    assert result["task"] == ("classification" if classes else "regression")
    assert [about["name"] for about in result["test"]["classes"]] == classes


def test_a_weight_of_zero_is_like_leaving_the_column_out(run, shop):
    ignored, weightless, heavy = (
        run(f"{FIT} {QUICK} {option}").json["test"]
        for option in ("--ignore income", "--feature-weight Income=0", "--feature-weight income=1000")
    )
    assert ignored == weightless
    assert heavy["accuracy"] < ignored["accuracy"] - 0.15


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1", "f1_macro", "roc_auc", "log_loss"])
def test_scoring_sets_the_headline(run, shop, scoring):
    result = run(f"{FIT} --plain --scoring {scoring} --json")
    assert (result.json["test"]["scores"][0]["name"], result.codes) == (scoring, [])


def test_demo(run):
    result = run("demo")
    assert "Confusion matrix" in result.out
    assert "diagnosis" in Path("nearkin-demo.html").read_text(encoding="utf-8")
