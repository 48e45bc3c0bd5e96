"""A row of weight 0 is never a neighbour: a model answers as one fitted without it, in the numbers of all rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import nearkin
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsRegressor
from tests import oracle
from tests.neighbors.slow_vote import KINDS, WEIGHTS, shares, table

rng = np.random.default_rng(0)
NUMBERS, LABELS = rng.normal(size=300), rng.integers(0, 3, 300)
SAMPLE_WEIGHT = rng.uniform(0.5, 2, 300) * (rng.random(300) < 0.4)
KEPT = np.flatnonzero(SAMPLE_WEIGHT)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", KINDS)
def test_votes_are_those_of_the_other_rows(kind, weights):
    X, Q = table(kind, 300), table(kind, 20, seed=1)
    model = KNeighborsRegressor(4, weights=weights).fit(X, NUMBERS, SAMPLE_WEIGHT)
    with np.errstate(divide="ignore"):
        expected = shares(Q, X[KEPT], 4, weights, SAMPLE_WEIGHT[KEPT])
    assert_allclose(model.predict(Q), expected @ NUMBERS[KEPT], atol=1e-12)
    assert_allclose(model.vote_shares(Q).toarray()[:, KEPT], expected, atol=1e-12)
    assert_array_equal(model.kneighbors(Q)[1], KEPT[oracle.nearest(Q, X[KEPT], 4)[1]])


@pytest.mark.parametrize("kind", ["smooth", "copies"])
def test_each_training_row_is_answered_from_the_others(kind):
    X = table(kind, 300)
    model = KNeighborsRegressor(3).fit(X, NUMBERS, SAMPLE_WEIGHT)
    predicted, (distances, found) = model.predict(None), model.kneighbors()
    assert SAMPLE_WEIGHT[found].all()
    for row in range(30):
        others = KEPT[row != KEPT]
        expected = shares(X[[row]], X[others], 3, "uniform", SAMPLE_WEIGHT[others]) @ NUMBERS[others]
        assert_allclose(predicted[row], expected[0])
        assert_array_equal(distances[row], oracle.nearest(X[[row]], X[others], 3)[0][0])


def test_radius_sparse_and_precomputed_searches():
    X, Q = table("smooth", 300), table("smooth", 20, seed=1)
    expected = KNeighborsRegressor().fit(X[KEPT], NUMBERS[KEPT], SAMPLE_WEIGHT[KEPT]).predict(Q)
    assert_allclose(KNeighborsRegressor().fit(sparse.csr_array(X), NUMBERS, SAMPLE_WEIGHT).predict(Q), expected)
    for form in (np.array, sparse.csr_array):
        model = KNeighborsRegressor(metric="precomputed").fit(form(oracle.distances(X, X)), NUMBERS, SAMPLE_WEIGHT)
        assert_allclose(model.predict(form(oracle.distances(Q, X))), expected)
    graph = RadiusNeighborsRegressor().fit(X, NUMBERS, SAMPLE_WEIGHT).radius_neighbors_graph(Q)
    assert_array_equal(graph.toarray(), (oracle.distances(Q, X) <= 1) & (SAMPLE_WEIGHT > 0))


@pytest.mark.parametrize("weights", ["uniform", np.ones_like])
def test_where_fewer_than_k_rows_have_a_weight_all_of_them_vote(weights):
    model = KNeighborsRegressor(4, weights=weights).fit(np.arange(6)[:, None], np.arange(6), [0, 1, 0, 0, 0, 3])
    assert model.predict([[0]]).tolist() == [4]
    with pytest.raises(ValueError, match="only 2 have a weight above 0"):
        model.kneighbors([[0]])


@pytest.mark.parametrize("first", [KEPT[:1], np.arange(50)])
def test_rows_added_later_and_saved_models_keep_the_rule(first, tmp_path):
    X, Q = table("tenths", 300), table("tenths", 20, seed=1)
    model, blocks = KNeighborsClassifier(), [first, *np.array_split(np.setdiff1d(np.arange(300), first), 60)]
    for block in blocks:
        model.partial_fit(X[block], LABELS[block], sample_weight=SAMPLE_WEIGHT[block])
    nearkin.save(model, tmp_path / "model")
    expected = KNeighborsClassifier().fit(X[KEPT], LABELS[KEPT], SAMPLE_WEIGHT[KEPT]).predict_proba(Q)
    assert_allclose(model.predict_proba(Q), expected)
    assert_allclose(nearkin.load(tmp_path / "model").predict_proba(Q), expected)


def test_a_class_of_weight_0_takes_no_place_in_a_model_or_a_search():
    X, Q = table("smooth", 300), table("smooth", 20, seed=1)
    model = KNeighborsClassifier(3, class_weight={1: 0}).fit(X, LABELS)
    assert_array_equal(model.predict(Q), KNeighborsClassifier(3).fit(X[LABELS != 1], LABELS[LABELS != 1]).predict(Q))
    grid = {"n_neighbors": [1, 4], "class_weight": [None, {0: 0}, "balanced"]}
    ours, theirs = (kind(model, grid).fit(X, LABELS).cv_results_ for kind in (nearkin.NeighborsSearchCV, GridSearchCV))
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"])


def test_threads_that_add_rows_and_classes_lose_none_and_keep_each_with_its_label():
    model = KNeighborsClassifier(1).fit([[0.0]], [0])

    def learn_and_predict(value):
        model.partial_fit(np.full((20, 1), value), np.full(20, value))
        assert model.predict([[value], [0]]).tolist() == [value, 0]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learn_and_predict, range(-1, -200, -1)))
    assert model.n_samples_fit_ == 1 + 199 * 20
