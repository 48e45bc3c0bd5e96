import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.votes import KERNELS


def test_shares_and_smoothing_give_the_probabilities(shop, classifier):
    rows = shop[0][200:]
    lines = classifier.explain(rows)
    shares = lines.pivot_table("share", "row", "target", "sum", fill_value=0)[classifier.classes_].to_numpy()
    firsts = lines.groupby("row").first()
    probabilities = shares + np.outer(firsts["smoothing"], classifier.prior_)
    np.testing.assert_allclose(probabilities, classifier.predict_proba(rows))
    assert firsts["prediction"].tolist() == classifier.predict(rows).tolist()


def test_shares_and_the_correction_give_the_prediction(shop, regressor):
    X, spend = shop
    lines = regressor.explain(X[200:])
    np.testing.assert_array_equal(lines["target"], spend[lines["neighbor"]])
    np.testing.assert_allclose(lines.groupby("row")["share"].sum(), 1)
    means = (lines["share"] * lines["target"]).groupby(lines["row"]).sum()
    np.testing.assert_allclose(means + lines.groupby("row")["correction"].first(), regressor.predict(X[200:]))


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_listed_rows_are_the_whole_vote_under_ties(kernel):
    random = np.random.default_rng(0)
    X, y = random.integers(3, size=(29, 2)), random.normal(size=29)
    model = AutoKNNRegressor(n_neighbors=5, weights=kernel).fit(X, y)
    lines = model.explain(np.vstack([X, X + 0.5]))
    assert isinstance(lines, pl.DataFrame)
    np.testing.assert_allclose(lines["correction"], 0, atol=1e-12)  # the plain metric has none


def test_the_parts_make_up_the_distance(shop, classifier):
    X = shop[0]
    lines = classifier.explain(X[200:])
    parts = lines.filter(like="part:")
    assert list(parts) == [f"part:{column.name}" for column in classifier.columns_ if not column.reason]
    assert (parts >= 0).all(axis=None)
    np.testing.assert_allclose(parts.sum(axis=1), lines["distance"])
    same_region = X["region"].to_numpy()[lines["neighbor"]] == X["region"].to_numpy()[200 + lines["row"]]
    np.testing.assert_array_equal(parts["part:region"] == 0, same_region)
    assert (lines.groupby("row")["distance"].diff().dropna() >= 0).all()


def test_the_largest_shares_can_be_listed_alone(shop, classifier):
    rows = shop[0][200:220]
    expected = classifier.explain(rows).sort_values(["row", "share"], ascending=[True, False]).groupby("row").head(3)
    lines = classifier.explain(rows, most=3, parts=False)
    pd.testing.assert_frame_equal(lines, expected[lines.columns].reset_index(drop=True))
    assert not lines.filter(like="part:").shape[1]


def test_far_rows_are_flagged(shop, classifier):
    rows = shop[0][200:]
    assert classifier.explain(rows).groupby("row")["far"].first().mean() < 0.05
    assert classifier.explain(rows.assign(age=500))["far"].all()


def test_a_new_combination_of_usual_values_is_far():
    line = np.linspace(0.5, 1.5, 29)
    model = AutoKNNClassifier().fit(pd.DataFrame({"height": line, "weight": line}), line > 1)
    lines = model.explain(pd.DataFrame({"height": [0.6, 0.6], "weight": [0.61, 1.4]}))
    assert lines.groupby("row")["far"].first().tolist() == [False, True]
