"""Faults that users have reported in other libraries, as tests of the right answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import neighbors
from tests import oracle

each_algorithm = pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])


@each_algorithm
def test_a_row_is_at_distance_zero_from_its_copy(algorithm):
    """scikit-learn/scikit-learn#27531"""
    X = np.random.default_rng(1).normal(size=(200, 20))
    distances, indices = neighbors.NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(X.copy(), 1)
    assert_array_equal(indices[:, 0], np.arange(200))
    assert not distances.any()


@each_algorithm
def test_an_offset_changes_no_neighbour(algorithm):
    """facebookresearch/faiss#5285"""
    X, Q = np.split(np.random.default_rng(2).integers(0, 50, (400, 16)), [300])
    found = neighbors.NearestNeighbors(algorithm=algorithm).fit(X + 1.7e9).kneighbors(Q + 1.7e9, 3)
    assert_array_equal(found, oracle.nearest(Q, X, 3))


@each_algorithm
def test_a_radius_reaches_the_row_on_its_boundary(algorithm):
    """scikit-learn/scikit-learn#7700"""
    X, Q = np.split(np.random.default_rng(4).normal(size=(250, 3)), [200])
    model = neighbors.NearestNeighbors(algorithm=algorithm).fit(X)
    distances, indices = model.kneighbors(Q, 4)
    assert_array_equal(np.stack(model.radius_neighbors(Q, distances[:, -1], sort_results=True)[1]), indices)


@each_algorithm
def test_a_large_power_does_not_overflow(algorithm):
    """scipy/scipy#21114"""
    model = neighbors.NearestNeighbors(p=200, algorithm=algorithm).fit([[900.0, 0], [500, 20], [100, 30], [0, 700]])
    assert_allclose(model.kneighbors([[0.0, 0.0]], 3), [[[100, 500, 700]], [[2, 1, 3]]], rtol=1e-12)


@each_algorithm
@pytest.mark.parametrize("step", [1.0, 0.1])
def test_column_order_changes_no_prediction(algorithm, step):
    """scikit-learn/scikit-learn#15592. With tenths, the order of the columns changes a distance's last digit."""
    rng, columns = np.random.default_rng(8), [2, 0, 3, 1]
    (X, Q), y = np.split(rng.integers(0, 4, (400, 4)) * step, [300]), rng.integers(0, 100, 300)
    model = neighbors.KNeighborsRegressor(algorithm=algorithm)
    assert_allclose(model.fit(X[:, columns], y).predict(Q[:, columns]), model.fit(X, y).predict(Q), rtol=1e-12)


@each_algorithm
def test_position_does_not_decide_among_equal_rows(algorithm):
    """biolab/orange3#5610"""
    X, y = np.repeat([[0.0, 0.0], [1.0, 1.0]], 30, axis=0), np.repeat([0, 1, 1, 0], [5, 25, 5, 25])
    for order in (np.arange(60), np.arange(60)[::-1], np.random.default_rng(9).permutation(60)):
        model = neighbors.KNeighborsClassifier(algorithm=algorithm).fit(X[order], y[order])
        assert_array_equal(model.predict(X[[0, -1]]), [1, 0])


@pytest.mark.parametrize("kind", [neighbors.KNeighborsClassifier, neighbors.RadiusNeighborsClassifier])
def test_the_names_of_classes_do_not_decide_a_tied_vote(kind):
    """scikit-learn/scikit-learn#21006"""
    rng = np.random.default_rng(10)
    (X, Q), y, model = rng.normal(size=(2, 100, 2)), rng.integers(0, 2, 100), kind(2, vote_ties="nearest")
    assert_array_equal(model.fit(X, y).predict(Q), 1 - model.fit(X, 1 - y).predict(Q))


@each_algorithm
def test_text_labels_under_manhattan(algorithm):
    """scikit-learn/scikit-learn#33034"""
    model = neighbors.KNeighborsClassifier(1, p=1, algorithm=algorithm).fit([[2.0, 2.0], [3.0, 0.0]], ["fig", "plum"])
    assert model.predict([[0.0, 0.0], [2.0, 3.0]]).tolist() == ["plum", "fig"]


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
def test_trees_on_sorted_and_repeated_values(algorithm):
    """scikit-learn/scikit-learn#7687"""
    ramp, Q = np.arange(100_000.0), np.array([[0.25, 0.0], [50_000.25, 1.0]])
    for X in (np.c_[ramp, ramp / 8], np.c_[ramp[::-1], ramp % 2], np.c_[ramp % 2, 0 * ramp]):
        assert_allclose(
            neighbors.NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(Q, 3), oracle.nearest(Q, X, 3)
        )
