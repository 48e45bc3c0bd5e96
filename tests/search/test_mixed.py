"""Gower's distance on frames, the parameters of time warping, and the quick search of sparse text."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import nearkin
from nearkin import Index, neighbors


def people(count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(40, 9, count),
            "town": rng.choice(["Oslo", "Lima", "Pune", f"new {seed}"], count),
            "plan": pd.Categorical(rng.choice([10, 20, 90], count)),
            "paid": rng.random(count) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=count), "D"),
            "country": "same",
        }
    )
    return frame.assign(**{name: frame[name].mask(rng.random(count) < 0.15) for name in ("age", "town", "joined")})


def slow_gower(Q, X, fitted, weights):
    def term(name, left, right):
        return (
            abs(left - right) / (fitted[name].max() - fitted[name].min())
            if name in ("age", "joined")
            else left != right
        )

    def distance(query, row):
        shared = [name for name in X if pd.notna(query[name]) and pd.notna(row[name])]
        return np.average(
            [term(name, query[name], row[name]) for name in shared], weights=[weights.get(name, 1) for name in shared]
        )

    return np.array([[distance(query, row) for row in X.to_dict("records")] for query in Q.to_dict("records")])


def test_a_frame_of_mixed_columns_with_gaps_and_new_labels(tmp_path):
    X, more, Q, weights = people(30, 0), people(10, 1), people(5, 1), {"town": 2.5, "paid": 0}
    index = Index(X, "gower", feature_weights=weights).add(more)
    expected = slow_gower(Q, pd.concat([X, more]), X, weights)
    nearkin.save(index, tmp_path / "index")
    for each in (index, pickle.loads(pickle.dumps(index)), nearkin.load(tmp_path / "index")):
        for queries in (Q, Q[Q.columns[::-1]], pl.from_pandas(Q.astype({"plan": int}))):
            distances, rows = each.query(queries, 40)
            assert_allclose(distances, np.take_along_axis(expected, rows, 1), atol=1e-14)
            assert_allclose(distances, np.sort(expected), atol=1e-14)


def test_lists_and_arrays_of_objects_or_codes():
    rows = [[1.0, "a"], [3.0, "b"], [None, "a"], [None, None]]
    for X in (rows, np.array(rows, object)):
        assert Index(X, "gower").query([[2.0, "a"]], 4)[0].tolist() == [[0, 0.25, 0.75, np.inf]]
        assert neighbors.NearestNeighbors(metric="gower").fit(X).kneighbors([[2.0, "a"]], 1)[1] == 2
    coded = Index([[1, 10], [3, 11], [3, 90]], "gower", metric_params={"categorical": [1]})
    assert coded.query([[2, 10]], 3)[0].tolist() == [[0.25, 0.75, 0.75]]


def test_every_estimator_takes_mixed_frames(tmp_path):
    X, Q = people(120, 0), people(9, 2)
    y, matrix = X["paid"] ^ (X["plan"] == 10), slow_gower(Q, X, X, {})
    for kind, options in ((neighbors.KNeighborsRegressor, {}), (neighbors.RadiusNeighborsRegressor, {"radius": 0.31})):
        model = kind(metric="gower", **options).fit(X, y)
        nearkin.save(model, tmp_path / "model")
        expected = kind(metric="precomputed", **options).fit(np.zeros((120, 120)), y).predict(matrix)
        assert_allclose(nearkin.load(tmp_path / "model").predict(Q), expected)
    assert neighbors.LocalOutlierFactor(metric="gower").fit_predict(X).shape == (120,)
    assert neighbors.KNeighborsTransformer(metric="gower").fit_transform(X).shape == (120, 120)
    assert neighbors.kneighbors_graph(X, 3, metric="gower", include_self=True).nnz == 360
    model, grid = neighbors.KNeighborsClassifier(metric="gower"), {"n_neighbors": [1, 4, 9]}
    ours, theirs = (search(model, grid).fit(X, y) for search in (nearkin.NeighborsSearchCV, GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert model.partial_fit(X, y).partial_fit(Q, Q["paid"]).n_samples_fit_ == 129


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Index(pd.DataFrame({"a": [[1, 2], [3, 4]]}), "gower"), 'column "a"'),
        (lambda: Index(people(9, 0), "gower").query(people(2, 0).drop(columns="town")), "town"),
        (lambda: Index(np.eye(2), "gower", metric_params={"categorical": ["a"]}), "no column's name"),
        (lambda: Index(np.eye(2), "gower", "kd_tree"), "cannot serve"),
        (lambda: Index([[1, 2, 3], [1, 2]], "dtw"), "equal length"),
        (lambda: Index(np.eye(3), "dtw").query([[1, 2]]), "2 columns, but the index has 3"),
        (lambda: Index([[1, np.nan]], "dtw"), "NaN"),
        (lambda: Index(np.eye(3), "dtw", metric_params={"window": 1.5}), "whole number of steps"),
        (lambda: Index(np.eye(3), "dtw", metric_params={"window": -1}), "whole number of steps"),
        (lambda: Index(np.zeros((1, 90_000)), "dtw"), "9,000 steps"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("window", "steps"), [(None, 10), (1, 1), (1.0, 99), (0.29, 29), (0.0, 0), (7.0, 7), (500, 99)]
)
def test_a_window_is_steps_or_a_share(window, steps):
    assert Index(np.eye(100), "dtw", metric_params={"window": window}).metric.params == {"window": steps}


@pytest.mark.bounds
@pytest.mark.parametrize(("n_rows", "n_words", "length"), [(5, 9, 3), (700, 40, 9), (3000, 5000, 4), (600, 10**6, 20)])
def test_sparse_text_gives_the_bits_of_measuring_every_row(n_rows, n_words, length):
    rng = np.random.default_rng(n_rows)
    owners = rng.integers(n_rows + 40, size=(n_rows + 40) * length)
    words, values = rng.zipf(1.3, len(owners)) % n_words, rng.choice([1, 1, 2, 0.3, 1e-30], len(owners))
    both = sparse.csr_array((values, (owners, words)), shape=(n_rows + 40, n_words))
    X, Q = both[:n_rows], sparse.vstack([both[n_rows:], both[:5], sparse.csr_array((1, n_words))])
    everything = Index(X, "cosine").matches(Q, np.inf)
    for k in (1, 5, min(300, n_rows)):
        expected = [part.reshape(-1, n_rows)[:, :k] for part in everything[1:]]
        assert_array_equal(Index(X, "cosine").query(Q, k), expected)
