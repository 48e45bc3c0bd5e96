"""The imputer beside scikit-learn's, and beside a slow vote where rows tie."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin
from nearkin.impute import KNNImputer
from tests import oracle


def with_gaps(values, share, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)


def slow_fill(X, k):
    filled, distances = X.copy(), oracle.distances(X, X, "nan_euclidean")
    for row, column in np.argwhere(np.isnan(X)):
        donors = ~np.isnan(X[:, column])
        gaps, values = distances[row, donors], X[donors, column]
        if not (places := min(k, np.isfinite(gaps).sum())):
            filled[row, column] = values.mean()
            continue
        tied = np.isclose(gaps, last := np.sort(gaps)[places - 1], rtol=1e-9, atol=0)
        nearer = (gaps < last) & ~tied
        filled[row, column] = (values[nearer].sum() + values[tied].mean() * (places - nearer.sum())) / places
    return filled


@pytest.mark.parametrize(
    ("shape", "share"), [((9, 3), 0.6), ((400, 4), 0.5), ((300, 30), 0.05), ((300, 3), [0, 0.1, 0.97])]
)
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
def test_it_fills_as_scikit_learn_does(shape, share, weights):
    X, new = (with_gaps(np.random.default_rng(seed).normal(size=shape), share, seed) for seed in (0, 1))
    ours, theirs = (kind(weights=weights, add_indicator=True).fit(X) for kind in (KNNImputer, impute.KNNImputer))
    for rows in (X, new):
        assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-5)


@pytest.mark.parametrize("k", [1, 4, 40])
def test_tied_rows_share_their_place(k):
    X = with_gaps(np.random.default_rng(k).integers(3, size=(350, 4)), 0.35)
    filled = KNNImputer(n_neighbors=k).fit_transform(X)
    assert_allclose(filled, slow_fill(X, k))
    assert_array_equal(KNNImputer(n_neighbors=k).fit_transform(X[::-1])[::-1], filled)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("copy", [False, True])
def test_empty_and_constant_columns_another_marker_and_a_saved_file(keep, copy, tmp_path):
    frame = pd.DataFrame(
        {"a": [1, 2, -1, 7, -1.0], "empty": -1.0, "same": [5, -1, 5, 5, -1.0], "b": [1, 2, 2.2, 9, -1]}
    )
    options = {"missing_values": -1, "n_neighbors": 1, "keep_empty_features": keep}
    expected = impute.KNNImputer(**options).fit_transform(frame)
    ours = KNNImputer(**options, copy=copy).set_output(transform="pandas").fit(frame.copy())
    nearkin.save(ours, tmp_path / "imputer")
    for each in (ours, nearkin.load(tmp_path / "imputer")):
        filled = each.transform(frame.copy())
        assert ("empty" in filled) == keep and filled["same"].eq(5).all()
        assert_allclose(filled.iloc[4], expected[4])


@parametrize_with_checks([KNNImputer()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
