import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from nearkin import MetricLearner
from nearkin.auto import learning
from nearkin.auto.features import encode
from nearkin.auto.sample import Sample
from nearkin.auto.schema import Schema
from nearkin.kernels import learning as kernels
from tests import oracle


def encoded(X, y, n_classes=0):
    schema, table = Schema.read(X)
    sample = Sample.of(table, np.arange(len(y)), y, n_classes)
    return encode(schema, sample, np.random.default_rng(0)), sample


def test_distances_and_their_gradient_match_the_definition():
    random = np.random.default_rng(0)
    rows, pulls = random.integers(5, size=(37, 7)).astype("f"), random.normal(size=(5, 37)).astype("f")
    distances, gradient = np.zeros_like(pulls), np.zeros((7, 37), "f")
    kernels.add_distances(rows.T.copy(), distances)
    kernels.distance_gradient(rows.T.copy(), pulls, gradient)
    np.testing.assert_array_equal(distances, oracle.distances(rows[:5], rows, "manhattan"))
    signed = pulls[:, :, None] * np.sign(rows - rows[:5, None])
    expected = signed.sum(axis=0)
    expected[:5] -= signed.sum(axis=1)
    np.testing.assert_allclose(gradient.T, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["weights", "warps", "mixes", "gates"])
def test_gradients_match_finite_differences(shop, name):
    random = np.random.default_rng(0)
    parameters = learning._Parameters(encoded(*shop)[0].priors, 3, 4, random)
    slopes = [random.normal(size=table.shape).astype("f") for table in parameters.tables()]
    gradient = parameters.gradients(*slopes, learning.Penalties(0, 0, 0, 0, 0), 1)[name]
    start, direction = parameters.values[name], random.normal(size=gradient.shape)

    def loss(step):
        parameters.values[name] = (start + step * direction).astype(start.dtype)
        return sum(np.sum(table * slope, dtype=float) for table, slope in zip(parameters.tables(), slopes, strict=True))

    assert (loss(1e-3) - loss(-1e-3)) / 2e-3 == pytest.approx(np.sum(gradient * direction), rel=0.01)


def test_a_rows_target_is_not_in_the_mean_that_encodes_it():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame({"town": pd.Categorical(random.integers(150, size=450))}), random.normal(size=450)
    encoding, sample = encoded(X, y)
    assert abs(np.corrcoef(encoding.positions[:, 0], y)[0, 1]) < 0.15
    assert np.corrcoef(encoding.features[0].positions(sample.table), y)[0, 1] > 0.4
    coordinates = MetricLearner().fit_transform(X, y)
    assert abs(np.corrcoef(coordinates[:, 0], y)[0, 1]) < 0.15


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_units_do_not_change_the_encoding(scale, offset):
    X = np.random.default_rng(0).lognormal(size=(100, 2))
    plain, other = encoded(X, X[:, 0])[0], encoded(X * scale + offset, X[:, 0])[0]
    np.testing.assert_allclose(other.positions, plain.positions, atol=1e-3)
    np.testing.assert_allclose(other.priors[0].axis, plain.priors[0].axis, atol=1e-3)


def test_column_order_does_not_change_the_encoding_of_rare_flags():
    X = np.zeros((5000, 4))
    X[[1, 2, 4, 5], range(4)] = 1  # in rows that a regular sample passes over
    np.testing.assert_array_equal(*(encoded(rows, np.arange(5000.0))[0].positions for rows in (X, X[:, ::-1])))


def test_an_outlier_does_not_flatten_its_column():
    X = np.random.default_rng(0).normal(size=(200, 1))
    X[0] = 1e12
    axis = encoded(X, X[:, 0])[0].priors[0].axis
    assert axis[-2] - axis[0] > 2


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_learner_frees_a_pipeline_from_noise_columns(task):
    X = np.random.default_rng(0).normal(size=(1000, 12))
    y, knn = X[:, 0] * X[:, 1], KNeighborsRegressor()
    if task == "classification":
        y, knn = (y > 0) * 1, KNeighborsClassifier()
    plain = knn.fit(X[:600], y[:600]).score(X[600:], y[600:])
    model = make_pipeline(MetricLearner(), knn).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > max(0.85, plain + 0.15)
    assert model[0].task_ == task
    assert model[0].feature_weights_["x0"] + model[0].feature_weights_["x1"] > 0.7
    assert len(model[0].get_feature_names_out()) == model[0].transform(X).shape[1]


def test_the_cost_of_learning_is_bounded():
    assert learning._effort(10**6) == learning._effort(10**9)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["separable", "leaky class", "leaky number", "constant", "wide"])
def test_learning_stays_finite_where_a_column_decides_the_target(kind):
    X = np.random.default_rng(0).normal(size=(500, 400) if kind == "wide" else (2500, 150))
    y = X[:, 0] if kind == "leaky number" else X[:, 0] > 0
    if kind == "leaky class":
        X[:, 1] = y
    elif kind == "constant":
        X[:, 1:] = 7
    train, test = slice(len(X) * 4 // 5), slice(len(X) * 4 // 5, None)
    model = (KNeighborsRegressor if kind == "leaky number" else KNeighborsClassifier)(p=1)
    pipeline = make_pipeline(MetricLearner(), model).fit(X[train], y[train])
    assert np.abs(pipeline[0].transform(X)).max() < 1e7
    assert pipeline.score(X[test], y[test]) > 0.95
