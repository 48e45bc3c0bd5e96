import numpy as np
import pytest

from nearkin import AutoKNNClassifier, AutoKNNRegressor, load, save

X = np.random.default_rng(0).normal(size=(300, 2))


def test_rows_of_no_weight_are_as_if_absent_and_equal_weights_as_none():
    y, weights = X[:, 0] + X[:, 1] ** 2, 3.0 * (np.arange(300) % 3 > 0)
    weighted, without = (
        AutoKNNRegressor().fit(X, y, sample_weight=weights),
        AutoKNNRegressor().fit(X[weights > 0], y[weights > 0]),
    )
    np.testing.assert_array_equal(weighted.predict(X + 0.1), without.predict(X + 0.1))
    assert weights[weighted.kneighbors(X)[1]].all()


def test_weights_move_the_probabilities_and_the_explanation_follows(tmp_path):
    y = np.random.default_rng(1).integers(2, size=300)
    model = AutoKNNClassifier().fit(X, y, sample_weight=1 + 3 * y)
    chances = model.predict_proba(X[:40] + 0.1)[:, 1]
    assert chances.mean() == pytest.approx(np.average(y, weights=1 + 3 * y), abs=0.06)
    assert model.oof_score_ == pytest.approx(0.8, abs=0.06)
    lines = model.explain(X[:40] + 0.1)
    voted = np.bincount(lines["row"], lines["share"] * lines["target"])
    np.testing.assert_allclose(voted + lines.unique("row", maintain_order=True)["smoothing"] * model.prior_[1], chances)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X[:40] + 0.1)[:, 1], chances)


def test_light_rows_do_not_spoil_a_regression():
    is_spoilt = np.arange(300) % 2 == 0
    model = AutoKNNRegressor().fit(
        X, np.where(is_spoilt, -X[:, 0], X[:, 0]), sample_weight=np.where(is_spoilt, 1e-3, 1)
    )
    assert model.score(X + 0.1, X[:, 0] + 0.1) > 0.85


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1] * 5, "sample_weight"), ([-1] + [1] * 5, "sample_weight"), ([0] * 6, "zero"), ([1] + [0] * 5, "2 rows")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        AutoKNNRegressor().fit(X[:6], X[:6, 0], sample_weight=weights)
