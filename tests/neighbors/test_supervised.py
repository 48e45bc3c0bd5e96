import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from nearkin.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)
from tests import oracle
from tests.neighbors.slow_vote import KINDS, table

rng = np.random.default_rng(0)
X, Q = table("smooth", 300), table("smooth", 20, seed=1)
LABELS, WEIGHTS = rng.integers(0, 3, 300), rng.uniform(0.5, 2, 300)


@pytest.mark.parametrize("kind", ["smooth", "copies"])
@pytest.mark.parametrize(
    "model",
    [KNeighborsClassifier(class_weight="balanced"), KNeighborsRegressor(), RadiusNeighborsRegressor(9.0)],
    ids=str,
)
def test_partial_fit_equals_fit(model, kind):
    rows, queries, y = table(kind, 300), table(kind, 20, seed=1), np.sort(LABELS)[::-1]
    weights, grown = np.r_[np.ones(11), WEIGHTS[11:]], clone(model)
    for start, stop in ((0, 9), (9, 10), (10, 11), (11, 12), (12, 13), (13, 290), (290, 300)):
        grown.partial_fit(rows[start:stop], y[start:stop], sample_weight=weights[start:stop] if start > 10 else None)
        assert_array_equal(grown.predict(queries), model.fit(rows[:stop], y[:stop], weights[:stop]).predict(queries))


def test_partial_fit_keeps_columns_for_announced_classes():
    model = KNeighborsClassifier(1).partial_fit([[0]], ["b"], classes=["c", "a", "b"])
    assert_array_equal(model.predict_proba([[0]]), [[0, 1, 0]])
    assert model.partial_fit([[5]], ["abc"]).predict([[0], [5]]).tolist() == ["b", "abc"]


@pytest.mark.parametrize(
    "arguments",
    [
        ([[0, np.nan, 0]], [7]),
        ([[0, 0]], [7]),
        (Q, [7]),
        (Q[:1], ["seven"]),
        (Q[:1], [[7, 7]]),
        (Q[:1], [0.5]),
        (Q[:1], [7], None, [-1]),
    ],
)
def test_a_refused_partial_fit_changes_nothing(arguments):
    model = KNeighborsClassifier().fit(X, LABELS)
    expected = model.predict_proba(Q)
    with pytest.raises(ValueError):
        model.partial_fit(*arguments)
    assert_array_equal(model.predict_proba(Q), expected)


def test_a_refused_fit_leaves_no_mixture_of_two_models():
    model = KNeighborsClassifier().fit(X, LABELS)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X[:, :2], LABELS[:5])
    with pytest.raises(NotFittedError):
        model.predict(Q)


def test_the_callers_arrays_are_neither_kept_nor_written():
    rows, y, weights, queries = X.copy(), WEIGHTS.copy(), WEIGHTS.copy(), Q.copy()
    model = KNeighborsRegressor().fit(rows, y, weights)
    expected = model.predict(queries)
    rows[:], y[:], weights[:100] = 0, 0, 0
    assert_array_equal(model.predict(Q), expected)
    assert_array_equal(queries, Q)


def test_a_class_weight_is_a_sample_weight_on_the_class():
    y = np.array(["a", "b", "c"])[LABELS]
    expected = KNeighborsClassifier().fit(X, y, np.array([1, 4, 0.5])[LABELS]).predict_proba(Q)
    assert_allclose(KNeighborsClassifier(class_weight={"b": 4, "c": 0.5}).fit(X, y).predict_proba(Q), expected)
    several = KNeighborsClassifier(class_weight=[{}, {"b": 4, "c": 0.5}]).fit(X, np.c_[y, y]).predict_proba(Q)
    assert_allclose(several, [KNeighborsClassifier().fit(X, y).predict_proba(Q), expected])


@pytest.mark.parametrize("kind", KINDS)
def test_radius_votes_follow_the_definition(kind):
    rows = table(kind, 300)
    distances = oracle.distances(rows, rows)
    votes = np.clip(1 - distances / 3.01, 0, None) * WEIGHTS * (1 - np.eye(300))
    model = RadiusNeighborsClassifier(3.01, weights="triangular").fit(rows, LABELS, WEIGHTS)
    assert_allclose(model.predict_proba(None), votes @ np.eye(3)[LABELS] / votes.sum(axis=1, keepdims=True))


def test_queries_with_nobody_in_range():
    rows, y, far = [[0.0], [1.0], [1.1]], ["a", "b", "b"], [[0.1], [9.0]]
    with pytest.raises(ValueError, match=r"No neighbors found for test samples array\(\[1\]\)"):
        RadiusNeighborsClassifier(0.5).fit(rows, y).predict(far)
    with pytest.warns(UserWarning, match="not in training classes"):
        assert RadiusNeighborsClassifier(0.5, outlier_label="other").fit(rows, y).predict(far).tolist() == [
            "a",
            "other",
        ]
    model = RadiusNeighborsClassifier(0.5, outlier_label="most_frequent").fit(rows, y)
    assert_array_equal(model.predict_proba(far), np.eye(2))
    with pytest.warns(UserWarning, match="predicting NaN"):
        assert_array_equal(RadiusNeighborsRegressor(0.5).fit(rows, [3, 1, 2]).predict(far), [3, np.nan])


def test_rows_with_nothing_in_common_are_the_furthest():
    rows = [[np.nan, 1], [np.nan, 2], [np.nan, 3], [3, np.nan]]
    model = KNeighborsRegressor(2, metric="nan_euclidean").fit(rows, [0, 0, 3, 7])
    assert model.predict([[0, np.nan]]) == (7 + 1) / 2
    assert model.set_params(weights="distance").predict([[0, np.nan]]) == 7


@pytest.mark.parametrize(
    ("params", "fit", "message"),
    [
        ({"n_neighbors": 0}, {}, "'n_neighbors' parameter of KNeighborsClassifier must be a whole number"),
        ({"n_neighbors": 2.0}, {}, "'n_neighbors' parameter"),
        ({"n_neighbors": 301}, {}, "n_neighbors = 301, n_samples_fit = 300"),
        ({"weights": "gauss"}, {}, "'weights' parameter"),
        ({"vote_ties": "first"}, {}, "'vote_ties' parameter"),
        ({"weights": "distance", "metric": "inner_product"}, {}, "can be negative"),
        ({"weights": lambda distances: 0 * distances}, {}, "zero weights"),
        ({"weights": lambda distances: np.nan * distances}, {}, "returned nan"),
        ({"weights": lambda distances: 0 * distances - 2}, {}, "returned -2"),
        ({"class_weight": {"0": 2}}, {}, "class_weight names '0'"),
        ({"class_weight": {0: -1}}, {}, "class_weight must be finite and not negative"),
        ({"metric": "canberra", "algorithm": "kd_tree"}, {}, "not valid for algorithm='kd_tree'"),
        ({"metric": "haversine", "algorithm": "brute"}, {}, "only valid in 2 dimensions"),
        ({}, {"sample_weight": np.r_[1, -1, WEIGHTS[2:]]}, "is -1 at position 1"),
        ({}, {"sample_weight": WEIGHTS[1:]}, "one value for each of the 300 rows"),
        ({}, {"y": WEIGHTS}, "Unknown label type: continuous"),
        ({}, {"y": np.r_[0.5, LABELS[1:]]}, "Unknown label type: continuous"),
        ({}, {"y": np.r_[np.nan, LABELS[1:]]}, "y contains NaN"),
        ({}, {"y": LABELS.astype(object)}, "Unknown label type: unknown"),
        ({}, {"y": np.array([None, *"ab" * 149, "a"])}, "y mixes NoneType, str"),
        ({}, {"y": pd.Series([None, *"ab" * 149, "a"])}, "NaN"),
        ({}, {"y": pd.Series([None, *"ab" * 149, "a"], dtype="string")}, "missing"),
        ({}, {"X": np.where(X[7, 2] == X, np.inf, X)}, "X contains infinity at row 7, column 2"),
    ],
)
def test_mistakes_are_named(params, fit, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**params).fit(**{"X": X, "y": LABELS} | fit).predict(Q)


def test_a_bad_query_is_located_among_all_queries():
    queries = np.zeros((5000, 3))
    queries[4321, 1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN at row 4321, column 1"):
        KNeighborsClassifier().fit(X, LABELS).predict(queries)
