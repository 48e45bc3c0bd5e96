import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin import AutoKNNClassifier, AutoKNNRegressor, MetricLearner, load, save
from nearkin.auto import estimators, learning
from nearkin.auto.scoring import ClassObjective
from tests import oracle


def not_applicable(_):
    return {"check_sample_weight_equivalence_on_dense_data": "A weight scales a vote, while a copy takes a place."}


@pytest.mark.long
@parametrize_with_checks(
    [AutoKNNClassifier(), AutoKNNRegressor(), MetricLearner()], expected_failed_checks=not_applicable
)
def test_scikit_learn_conventions(estimator, check, monkeypatch):
    monkeypatch.setattr(learning, "_STEPS", 40)  # the checks fit hundreds of times
    check(estimator)


def noisy(n, seed=0, columns=4, shift=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, columns))
    return X, (2 * X[:, 0] + random.logistic(size=n) > shift) * 1


def test_a_raw_frame_is_learned(shop, regressor):
    X, spend = shop
    assert regressor.score(X[200:], spend[200:]) > 0.9
    weights = regressor.feature_weights_
    assert list(weights) == list(X)
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["customer_id"] == weights["note"] == 0
    assert max(weights, key=weights.get) in ("income", "region", "member")
    curve = regressor.curve_
    assert curve["error"][curve["k"] == regressor.n_neighbors_] == pytest.approx(1 - regressor.oof_score_, abs=0.01)
    assert curve["training_error"][0] < 1e-12 < curve["error"][0]


def test_the_seed_alone_fixes_the_result(shop, regressor):
    X, spend = shop
    again = AutoKNNRegressor(n_jobs=2).fit(pl.from_pandas(X.iloc[:200, ::-1]), spend[:200])
    np.testing.assert_array_equal(again.predict(X), regressor.predict(X))
    np.testing.assert_array_equal(again.predict(X[7:8]), regressor.predict(X)[7:8])


def test_new_rows_match_by_name(shop, classifier):
    X = shop[0]
    shuffled = X[X.columns[::-1]].drop(columns=["note", "customer_id"]).assign(extra="x")
    np.testing.assert_array_equal(classifier.predict_proba(shuffled), classifier.predict_proba(X))
    with pytest.raises(ValueError, match="'income'"):
        classifier.predict(X.drop(columns="income"))


@pytest.mark.parametrize("change", [{"region": "moon"}, {"region": None}, {"income": np.nan}, {"member": None}])
def test_unseen_and_missing_values_get_a_middling_prediction(shop, regressor, change):
    X, spend = shop
    assert regressor.predict(X.assign(**change)).mean() == pytest.approx(spend.mean(), abs=0.5)


def test_a_prediction_is_the_vote_of_the_exact_neighbours():
    X, y = noisy(150)
    model = AutoKNNClassifier(n_neighbors=5, weights="uniform").fit(X[:100], y[:100])
    distances, rows = oracle.nearest(model.transform_rows(X[100:]), model.transform_rows(X[:100]), 5, "manhattan")
    np.testing.assert_array_equal(model.kneighbors(X[100:])[1], rows)
    np.testing.assert_allclose(model.kneighbors(X[100:])[0], distances)
    votes, smoothing = y[rows].mean(axis=1), model.explain(X[100:], most=1)["smoothing"].to_numpy()
    probabilities = model.predict_proba(X[100:])
    np.testing.assert_allclose(probabilities[:, 1], (1 - smoothing) * votes + smoothing * y[:100].mean())
    assert votes.max() == 1
    assert probabilities.max() < 0.995


def test_a_tied_vote_goes_to_the_nearest():
    model = AutoKNNClassifier(n_neighbors=2, weights="uniform").fit([[0.0], [1.0], [5.0], [6.0]], ["a", "b", "a", "b"])
    assert model.predict([[0.4], [0.6]]).tolist() == ["a", "b"]


def test_shuffled_targets_score_at_chance():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(400, 15))).assign(town=random.integers(130, size=400).astype(str))
    assert AutoKNNClassifier().fit(X, random.integers(2, size=400)).oof_score_ < 0.57
    assert AutoKNNRegressor().fit(X, random.normal(size=400)).oof_score_ < 0.03


@pytest.mark.parametrize("columns", [1, 4])
def test_copies_do_not_drive_k_to_one(columns):
    X, y = noisy(120, columns=columns)
    model = AutoKNNClassifier().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert model.n_neighbors_ > 10
    assert model.oof_score_ < 0.87
    np.testing.assert_array_equal(model.predict(X), y)  # but a known record gets its known target


def test_copies_that_disagree_do_not_take_the_vote():
    X, y = noisy(120)
    again = (2 * X[:, 0] + np.random.default_rng(1).logistic(size=120) > 0) * 1
    model = AutoKNNClassifier().fit(np.vstack([X, X]), np.r_[y, again])
    assert model.explain(X[:1]).height > 2


def test_rows_that_are_equal_by_chance_are_not_held_out_together():
    X = np.tile(list(itertools.product([0, 1], repeat=4)), (12, 1))
    assert AutoKNNClassifier().fit(X, X.sum(axis=1) % 2).oof_score_ > 0.95


def test_groups_are_held_out_together():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 4)
    X, y = random.normal(size=(60, 3))[patients] + random.normal(0, 0.01, (240, 3)), random.normal(size=60)[patients]
    assert AutoKNNRegressor().fit(X, y).oof_score_ > 0.8
    assert AutoKNNRegressor().fit(X, y, groups=[f"p{patient}" for patient in patients]).oof_score_ < 0.2


@pytest.mark.parametrize(("scoring", "least"), [("balanced_accuracy", 0.78), ("f1", 0.25)])
def test_scoring_finds_a_rare_class(scoring, least):
    X, y = noisy(4000, shift=4.5)
    model = AutoKNNClassifier(scoring=scoring).fit(X[:700], y[:700])
    assert model.threshold_ < 0.45
    assert metrics.get_scorer(scoring)(model, X[700:], y[700:]) > least


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc", "neg_log_loss"])
def test_errors_are_scikit_learns(scoring, n_classes):
    random = np.random.default_rng(0)
    truth, chances = random.integers(n_classes, size=60), random.dirichlet(np.ones(n_classes), 20).repeat(3, axis=0)
    said, binary = chances.argmax(axis=1), n_classes == 2
    expected = {
        "accuracy": metrics.accuracy_score(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "f1": metrics.f1_score(truth, said, average="binary" if binary else "macro"),
        "f1_macro": metrics.f1_score(truth, said, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, chances[:, 1] if binary else chances, multi_class="ovr"),
        "neg_log_loss": 1 - metrics.log_loss(truth, chances),
    }[scoring]
    objective = ClassObjective(scoring, np.bincount(truth) / 60, 1)
    assert 1 - objective.errors(chances[:, None], truth)[0] == pytest.approx(expected)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss"])
@pytest.mark.parametrize("n", [2, 3, 9, 35])
def test_tiny_tables_and_a_class_of_one_row(n, scoring):
    X, y = noisy(n)[0], np.array(["rare"] + ["usual"] * (n - 1))
    model = AutoKNNClassifier(scoring=scoring).fit(X, y)
    assert np.isfinite([model.oof_score_, *model.curve_["error_std"]]).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.learned_ <= (n > 30)


def test_constant_and_wild_targets():
    X = noisy(100)[0]
    np.testing.assert_allclose(AutoKNNRegressor().fit(X, np.full(100, 7.0)).predict(X), 7)
    assert AutoKNNRegressor().fit(X[:70], 1e12 + X[:70, 0]).score(X[70:], 1e12 + X[70:, 0]) > 0.9


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda y: (np.nan, np.nan, *y[2:]),
        lambda y: np.ma.masked_array(y[-2:] + y[2:], np.arange(len(y)) < 2),
        pd.Series,
        pl.Series,
        lambda y: pd.Series(y, dtype="category"),
    ],
)
@pytest.mark.parametrize("labels", [("a", "b"), (False, True), (3, 4)])
def test_rows_without_a_target_are_left_out(wrap, labels):
    X = np.arange(10.0)[:, None]
    with pytest.warns(UserWarning, match="2 of 10 rows have no target"):
        model = AutoKNNClassifier().fit(X, wrap([None, None] + [labels[0]] * 4 + [labels[1]] * 4))
    assert model.classes_.tolist() == list(labels)
    assert model.kneighbors(X[5:6], 1)[1].item() == 5


def test_overrides(shop):
    X, spend = shop[0][:25], shop[1][:25]
    model = AutoKNNRegressor(n_neighbors=25, metric="l2", algorithm="kd_tree", scoring="mae")
    before = clone(model).fit(X, spend).feature_weights_
    after = model.set_params(feature_weights={"noise": 3, "age": 0}).fit(X, spend).feature_weights_
    assert after["noise"] / after["income"] == pytest.approx(3 * before["noise"] / before["income"])
    assert model.columns_[2] == ("age", "number", "weight 0")
    assert (model.n_neighbors_, model.scoring_) == (25, "neg_mean_absolute_error")
    assert model.oof_score_ < 0


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [1] * 6, "one class only"),
        ({}, [None] * 6, "nothing to learn"),
        ({}, [0, 1], "inconsistent numbers"),
        ({}, np.array([0, "a"] * 3, object), "mixes text"),
        ({"n_neighbors": 7}, [0, 1] * 3, "only 6 training rows"),
        ({"n_neighbors": 0}, [0, 1] * 3, "whole number above 0"),
        ({"scoring": "r2"}, [0, 1] * 3, "scoring for classification"),
        ({"weights": "far"}, [0, 1] * 3, "weights must be"),
        ({"metric": "haversine"}, [0, 1] * 3, "metric is one of"),
        ({"feature_weights": {"x9": 2}}, [0, 1] * 3, "'x9', which is not a column"),
        ({"feature_weights": {"x0": -1}}, [0, 1] * 3, "must be a number from 0"),
    ],
)
def test_mistakes_get_clear_errors(options, y, message):
    with pytest.raises(ValueError, match=message):
        AutoKNNClassifier(**options).fit(noisy(6)[0], y)


def test_the_stored_state_predicts_alike_and_holds_nothing_that_was_set_aside(shop, classifier, regressor):
    for model in (classifier, regressor):
        state, restored = model._stored_state(), clone(model)
        restored._restore_state(state)
        pd.testing.assert_frame_equal(restored.explain(shop[0]), model.explain(shop[0]), check_exact=True)
        assert "secret" not in repr(state)
        assert "Peru" not in repr(state)


@pytest.mark.parametrize("key", ["cells", "targets", "k"])
def test_an_impossible_state_is_refused(classifier, key):
    state = classifier._stored_state()
    with pytest.raises(ValueError, match="do not fit"):
        clone(classifier)._restore_state(state | {key: np.add(state[key], 1000)})


def test_hundreds_of_classes_are_chosen_for_and_predicted_in_blocks(monkeypatch):
    random = np.random.default_rng(0)
    y = np.arange(1500) % 300
    X = random.normal(size=(300, 4))[y] + random.normal(0, 0.03, (1500, 4))
    model = AutoKNNClassifier().fit(X[:1200], y[:1200])
    monkeypatch.setattr(estimators, "_BLOCK_PROBABILITIES", 9000)
    assert model.score(X[1200:], y[1200:]) > 0.95
    np.testing.assert_array_equal(model.predict(X[1200:]), model.predict_proba(X[1200:]).argmax(axis=1))


def test_earlier_calls_change_no_bit_where_rows_repeat():
    random = np.random.default_rng(0)
    X = random.integers(3, size=(400, 4))
    model = AutoKNNRegressor().fit(X, X[:, 0] * X[:, 1] + random.normal(size=400))
    alone = [pickle.loads(pickle.dumps(model)).predict_interval(row[None] + 0.25)[0] for row in X[:5]]
    np.testing.assert_array_equal(alone, model.predict_interval(X + 0.25)[:5])


def test_equal_rows_with_noisy_targets_are_averaged():
    random = np.random.default_rng(0)
    X = random.geometric(0.3, size=(600, 4))
    y = np.exp(0.2 * X[:, 0].clip(0, 8) + random.normal(0, 0.7, 600))
    model = AutoKNNRegressor().fit(X, y)
    assert model.score(X, y) < model.oof_score_ + 0.25


@pytest.mark.parametrize("scoring", ["r2", "mae"])
def test_the_unit_of_the_target_changes_nothing(scoring, tmp_path):
    X = noisy(100)[0]
    y = X[:, 0] + np.random.default_rng(1).normal(size=100)
    model = AutoKNNRegressor(scoring=scoring).fit(X, y)
    assert model.learned_
    for unit in (2.0**-400, 2.0**-30, 2.0**110, 2.0**400):  # powers of two, which round alike
        other = clone(model).fit(X, y * unit)
        assert other.oof_score_ == model.oof_score_ * (unit if scoring == "mae" else 1)
        save(other, tmp_path / "model")
        for copy in (other, load(tmp_path / "model")):
            np.testing.assert_array_equal(copy.predict(X + 0.1), model.predict(X + 0.1) * unit)


def test_column_order_changes_nothing_even_among_columns_that_rank_the_rows_alike():
    X = noisy(100)[0]
    y = X[:, 0] + np.random.default_rng(1).normal(size=100)
    X = pd.DataFrame(np.c_[X, np.exp(X[:, 0]), X[:, 0] ** 3, X[:, 1] * 1.8 + 32])
    X = X.assign(flag=X[2] > 0, word=np.where(X[2] > 0, "yes", "no")).to_numpy()
    forwards, backwards = (AutoKNNRegressor().fit(rows[:80], y[:80]).predict(rows) for rows in (X, X[:, ::-1]))
    np.testing.assert_array_equal(forwards, backwards)
