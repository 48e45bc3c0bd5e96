"""On rows with no ties, every public name answers as scikit-learn's does."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, csr_matrix
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin import neighbors

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(150, 3)), rng.normal(size=(25, 3)) / 2
LABELS, NUMBERS = rng.integers(0, 3, 150), rng.normal(size=150)
MODULES = neighbors, sklearn.neighbors


def both(name, *fit, **params):
    return [getattr(module, name)(**params).fit(*fit) for module in MODULES]


def assert_same_ragged(ours, theirs):
    assert ours.dtype == object
    for mine, expected in zip(ours, theirs, strict=True):
        assert_allclose(mine, expected)


def test_every_public_name_is_there():
    assert sorted(neighbors.__all__) == sorted(sklearn.neighbors.__all__)
    assert neighbors.KernelDensity is sklearn.neighbors.KernelDensity
    for algorithm, names in sklearn.neighbors.VALID_METRICS.items():
        assert set(names) <= set(neighbors.VALID_METRICS[algorithm])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("size", [{"n_neighbors": 4}, {"radius": 2.5}])
def test_predictions(size, weights):
    kind = "KNeighbors" if "n_neighbors" in size else "RadiusNeighbors"
    for y in (np.array(["a", "b", "c"], object)[LABELS], np.c_[LABELS, LABELS % 2 + 5]):
        ours, theirs = both(f"{kind}Classifier", X, y, weights=weights, **size)
        for queries in (Q, None):
            assert_array_equal(ours.predict(queries), theirs.predict(queries))
            assert_allclose(np.hstack(ours.predict_proba(queries)), np.hstack(theirs.predict_proba(queries)))
    for y in (NUMBERS, NUMBERS[:, None], X[:, :2]):
        ours, theirs = both(f"{kind}Regressor", X, y, weights=weights, **size)
        assert_allclose(ours.predict(Q), theirs.predict(Q), strict=True)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("l1", None),
        ("minkowski", {"w": [1, 2, 0.5]}),
        ("canberra", None),
        ("pyfunc", {"func": lambda first, second: np.abs(first - second).max()}),
        (DistanceMetric.get_metric("euclidean"), None),
    ],
)
def test_ways_of_naming_a_metric(metric, params):
    ours, theirs = both("NearestNeighbors", X, metric=metric, metric_params=params, algorithm="ball_tree")
    assert_allclose(ours.kneighbors(Q), theirs.kneighbors(Q))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("minkowski", {"p": 3, "w": [1.0, 2, 3]}),
        ("seuclidean", {"V": [1.0, 2, 3]}),
        ("mahalanobis", {"V": np.eye(3) + 1}),
    ],
)
def test_metric_objects_keep_their_parameters(name, params):
    metric = DistanceMetric.get_metric(name, **params)
    distances, _ = neighbors.NearestNeighbors(metric=metric).fit(X).kneighbors(Q)
    assert_allclose(distances, np.sort(metric.pairwise(Q, X))[:, :5])


@pytest.mark.parametrize("queries", [Q, None])
def test_neighbours_and_graphs(queries):
    ours, theirs = both("NearestNeighbors", X, algorithm="brute")
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    for sort_results in (False, True):
        results = (model.radius_neighbors(queries, sort_results=sort_results) for model in (ours, theirs))
        for pair in zip(*results, strict=True):
            assert_same_ragged(*pair)
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            assert_allclose(*(getattr(model, method)(queries, mode=mode).toarray() for model in (ours, theirs)))


@pytest.mark.parametrize("include_self", [True, False, "auto"])
@pytest.mark.parametrize("function", ["kneighbors_graph", "radius_neighbors_graph"])
def test_graph_functions(function, include_self):
    assert_allclose(*(getattr(module, function)(X, 1, include_self=include_self).toarray() for module in MODULES))


@pytest.mark.parametrize(("interface", "container"), [("spmatrix", csr_matrix), ("sparray", csr_array)])
def test_graphs_follow_the_sparse_interface(interface, container):
    with sklearn.config_context(sparse_interface=interface):
        assert type(neighbors.kneighbors_graph(X, 2)) is container


def test_a_transformer_feeds_a_precomputed_estimator():
    expected = neighbors.KNeighborsRegressor().fit(X, NUMBERS).predict(Q)
    for transformer in (neighbors.KNeighborsTransformer(), neighbors.RadiusNeighborsTransformer(radius=3)):
        pipeline = make_pipeline(transformer, neighbors.KNeighborsRegressor(metric="precomputed"))
        assert_allclose(pipeline.fit(X, NUMBERS).predict(Q), expected)
    dense = neighbors.KNeighborsRegressor(metric="precomputed").fit(cdist(X, X), NUMBERS)
    assert_allclose(dense.predict(cdist(Q, X)), expected)


def test_local_outlier_factor():
    ours, theirs = both("LocalOutlierFactor", X, n_neighbors=7, novelty=True, contamination=0.1)
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(3 * Q), theirs.decision_function(3 * Q))
    assert_array_equal(*(module.LocalOutlierFactor().fit_predict(X) for module in MODULES))


@pytest.mark.parametrize("name", ["KDTree", "BallTree"])
def test_trees(name):
    ours, theirs = (getattr(module, name)(X, sample_weight=LABELS + 1.0) for module in MODULES)
    ours, radii = pickle.loads(pickle.dumps(ours)), rng.uniform(size=25)
    assert_allclose(ours.query(Q, 3), theirs.query(Q, 3))
    assert_array_equal(ours.query_radius(Q, radii, count_only=True), theirs.query_radius(Q, radii, count_only=True))
    for pair in zip(*(tree.query_radius(Q, radii, True, sort_results=True) for tree in (ours, theirs)), strict=True):
        assert_same_ragged(*pair)
    assert_allclose(ours.kernel_density(Q, 0.5, kernel="tophat"), theirs.kernel_density(Q, 0.5, kernel="tophat"))
    assert_array_equal(ours.two_point_correlation(Q, [0.5, 1]), theirs.two_point_correlation(Q, [0.5, 1]))
    assert_array_equal(neighbors.NearestNeighbors().fit(ours).kneighbors(Q), ours.query(Q, 5))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_weights_by_name(frame):
    rows, queries = (frame(dict(zip("abc", table.T, strict=True))) for table in (X, Q))
    model = neighbors.KNeighborsRegressor(feature_weights={"c": 0, "a": 2}).fit(rows, frame({"y": NUMBERS})["y"])
    expected = neighbors.KNeighborsRegressor().fit(X * [2, 1, 0], NUMBERS).predict(Q * [2, 1, 0])
    assert_allclose(model.predict(queries), expected)
    with pytest.raises(ValueError, match="same order"):
        model.predict(queries[["b", "a", "c"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(Q)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (neighbors.KNeighborsClassifier(class_weight={0: 2}), "predict_proba"),
        (neighbors.RadiusNeighborsClassifier(0.2, outlier_label=1), "predict"),
        (neighbors.KNeighborsRegressor(weights="gaussian"), "predict"),
        (neighbors.LocalOutlierFactor(novelty=True), "decision_function"),
        (neighbors.NearestNeighbors(), "kneighbors"),
    ],
)
def test_copies_answer_the_same(model, method, tmp_path):
    expected = getattr(model.fit(X, LABELS), method)(Q)
    joblib.dump(model, tmp_path / "dumped")
    nearkin.save(model, tmp_path / "saved")
    for other in (copy.deepcopy(model), joblib.load(tmp_path / "dumped", "r"), nearkin.load(tmp_path / "saved")):
        assert_array_equal(getattr(other, method)(Q), expected)


def test_published_results(data):
    vowels = [pd.read_csv(data / "published" / f"vowel.{part}.csv") for part in ("train", "test")]
    train, test = ((table.filter(like="x."), table["y"]) for table in vowels)
    assert (neighbors.KNeighborsClassifier(1).fit(*train).predict(test[0]) == test[1]).sum() == 260
    digits = [
        pd.read_csv(data / "published" / f"zip.{part}.csv.gz").query("2 <= digit <= 3") for part in ("train", "test")
    ]
    train, test = ((table.drop(columns="digit"), table["digit"]) for table in digits)
    wrong = neighbors.KNeighborsClassifier(1).fit(*train).predict(test[0]) != test[1]
    assert (wrong.sum(), len(wrong)) == (9, 364)
