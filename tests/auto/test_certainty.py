"""Probabilities and ranges mean what they say on new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from nearkin import AutoKNNClassifier, AutoKNNRegressor, load
from nearkin.auto.plain import PlainKNNRegressor
from tests.storage.samples import NEW_ROWS, VERSION_1


def test_the_safest_rows_get_true_probabilities_and_an_order():
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 4))
    chances = np.where(X[:, 0] > 1.2, 1, 0.015 * np.exp(0.7 * X[:, 1]))
    y = random.random(len(X)) < chances
    said = AutoKNNClassifier().fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]
    safe = X[2000:, 0] < 0.8
    assert said[safe].mean() == pytest.approx(chances[2000:][safe].mean(), rel=0.35)
    assert np.quantile(said, 0.05) > 0.002
    assert np.unique(said, return_counts=True)[1].max() < 10
    assert roc_auc_score(chances[2000:][safe] > 0.015, said[safe]) > 0.6


@pytest.fixture(scope="module")
def fanning():
    """The noise grows with the second column."""
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (5000, 3))
    return X, 10 * X[:, 0] + random.normal(size=5000) * (0.1 + 2 * X[:, 1] ** 2)


@pytest.mark.parametrize("model", [AutoKNNRegressor(), PlainKNNRegressor()], ids=["automatic", "plain"])
def test_ranges_cover_as_asked_and_are_wide_where_the_noise_is(fanning, model):
    X, y = fanning
    model.fit(X[:1200], y[:1200])
    for coverage, tolerance in ((0.5, 0.07), (0.9, 0.04)):
        low, high = model.predict_interval(X[1200:], coverage).T
        assert np.mean((low <= y[1200:]) & (y[1200:] <= high)) == pytest.approx(coverage, abs=tolerance)
        assert ((low <= model.predict(X[1200:])) & (model.predict(X[1200:]) <= high)).all()
    assert (high - low)[X[1200:, 1] > 0.8].mean() > 1.5 * (high - low)[X[1200:, 1] < 0.2].mean()
    said = model.assess(X[1200:])
    np.testing.assert_array_equal(said.ranges, np.c_[low, high])
    np.testing.assert_array_equal(model.predict_interval(X[1207:1208]), said.ranges[7:8])


def test_a_range_is_wider_far_from_the_training_rows():
    random = np.random.default_rng(0)
    line = random.uniform(0, 1, 300)
    X = np.c_[line, line + random.normal(0, 0.01, 300)]
    model = PlainKNNRegressor(n_neighbors=1).fit(X, line + random.normal(0, 0.02, 300))
    near, far = np.ptp(model.predict_interval([[0.5, 0.5], [0.1, 0.9]]), axis=1)
    assert far > 1.1 * near


def test_too_few_rows_promise_only_the_whole_range():
    X, y = np.arange(6.0)[:, None], np.array([3, 1, 4, 1, 5, 9.0])
    assert AutoKNNRegressor().fit(X, y).predict_interval([[2.5]]).tolist() == [[1, 9]]


def test_a_blank_row_is_far_and_gets_the_whole_range():
    X = pd.DataFrame({"size": np.arange(50.0) % 17})
    model = AutoKNNRegressor().fit(X, X["size"] * 2)
    with pytest.warns(UserWarning, match="no value in any column"):
        said = model.assess(pd.DataFrame({"size": [np.nan, 8]}))
    assert said.far.tolist() == [True, False]
    assert said.ranges[0].tolist() == [0, 32]


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9", np.nan])
def test_a_coverage_is_a_share(regressor, shop, coverage):
    with pytest.raises(ValueError, match="between 0 and 1"):
        regressor.predict_interval(shop[0], coverage)


@pytest.mark.parametrize("name", ["auto_regressor", "plain_regressor"])
def test_a_file_of_version_1_gives_ranges(name):
    model = load(VERSION_1 / f"{name}.nearkin")
    low, high = model.predict_interval(NEW_ROWS[1:]).T
    assert ((low < model.predict(NEW_ROWS[1:])) & (model.predict(NEW_ROWS[1:]) < high)).all()
