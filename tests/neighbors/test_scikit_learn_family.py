"""The estimators among scikit-learn's meta-estimators, its own modules, and the libraries that build on it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import calibration, compose, ensemble, feature_selection, linear_model, multiclass, multioutput
from sklearn import model_selection as selection
from sklearn import neighbors as reference
from sklearn.datasets import make_classification, make_friedman1
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.impute import IterativeImputer
from sklearn.manifold import Isomap, LocallyLinearEmbedding
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from nearkin import NeighborsSearchCV, neighbors

MODULES = neighbors, reference
X, LABELS = make_classification(
    240, 6, n_informative=6, n_redundant=0, n_classes=3, weights=[0.6, 0.25], random_state=0
)
NUMBERS = make_friedman1(240, random_state=0)[1] + 5 * X[:, 0]
Q = np.random.default_rng(1).normal(size=(40, 6))
ESTIMATORS = {
    "KNeighborsClassifier": ({}, LABELS, "predict_proba"),
    "KNeighborsRegressor": ({"weights": "distance"}, NUMBERS, "predict"),
    "KNeighborsTransformer": ({}, None, "transform"),
    "LocalOutlierFactor": ({"novelty": True}, None, "score_samples"),
    "NearestNeighbors": ({}, None, "kneighbors"),
    "RadiusNeighborsClassifier": ({"radius": 2.0, "outlier_label": "most_frequent"}, LABELS, "predict"),
    "RadiusNeighborsRegressor": ({"radius": 9.0}, NUMBERS, "predict"),
    "RadiusNeighborsTransformer": ({"radius": 2.0}, None, "transform"),
}


def fitted(name, rows=X, **settings):
    own, y, _ = ESTIMATORS[name]
    return getattr(neighbors, name)(**own | settings).fit(rows, y)


def answer(model, queries=Q):
    result = getattr(model, ESTIMATORS[type(model).__name__][2])(queries)
    return result.toarray() if sparse.issparse(result) else np.asarray(result)


@pytest.mark.parametrize("name", [*ESTIMATORS, "KDTree", "BallTree"])
def test_each_class_derives_from_the_one_that_it_replaces(name):
    assert issubclass(getattr(neighbors, name), getattr(reference, name))
    assert getattr(neighbors, name) is not getattr(reference, name)


CLASSIFYING = {
    "bagging": lambda knn: ensemble.BaggingClassifier(knn, 5, oob_score=True, random_state=0),
    "bagging of five draws": lambda knn: ensemble.BaggingClassifier(knn, 5, max_samples=5, random_state=0),
    "calibration": calibration.CalibratedClassifierCV,
    "fixed threshold": lambda knn: multiclass.OneVsRestClassifier(selection.FixedThresholdClassifier(knn)),
    "frozen": lambda knn: FrozenEstimator(knn.fit(X, LABELS)),
    "grid": lambda knn: selection.GridSearchCV(knn, {"n_neighbors": [1, 5, 9]}),
    "halving": lambda knn: selection.HalvingGridSearchCV(knn, {"n_neighbors": [1, 3]}, cv=2, random_state=0),
    "one against one": multiclass.OneVsOneClassifier,
    "output codes": lambda knn: multiclass.OutputCodeClassifier(knn, random_state=0),
    "random search": lambda knn: selection.RandomizedSearchCV(knn, {"p": [1, 2, 3]}, n_iter=2, random_state=0),
    "selector": lambda knn: make_pipeline(feature_selection.SequentialFeatureSelector(knn, cv=2), knn),
    "self-training": SelfTrainingClassifier,
    "stacking": lambda knn: ensemble.StackingClassifier([("knn", knn)]),
    "tuned threshold": lambda knn: multiclass.OneVsRestClassifier(selection.TunedThresholdClassifierCV(knn)),
    "voting": lambda knn: ensemble.VotingClassifier([("knn", knn)], voting="soft"),
}
REGRESSING = {
    "bagging": lambda knn: ensemble.BaggingRegressor(knn.set_params(n_neighbors=15), 5, random_state=0),
    "bagging of features": lambda knn: ensemble.BaggingRegressor(knn, max_features=3, bootstrap=False, random_state=0),
    "boosting": lambda knn: ensemble.AdaBoostRegressor(knn, n_estimators=3, random_state=0),
    "first guess": lambda knn: ensemble.GradientBoostingRegressor(init=knn, n_estimators=2, random_state=0),
    "ransac": lambda knn: linear_model.RANSACRegressor(knn, min_samples=60, max_trials=5, random_state=0),
    "stacking": lambda knn: ensemble.StackingRegressor([("knn", knn)], knn),
    "transformed target": lambda knn: compose.TransformedTargetRegressor(knn, transformer=StandardScaler()),
    "voting": lambda knn: ensemble.VotingRegressor([("knn", knn)]),
}


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CLASSIFYING)
def test_a_meta_classifier_predicts_as_with_the_original(name, routing):
    ours, theirs = (CLASSIFYING[name](module.KNeighborsClassifier()).fit(X, LABELS) for module in MODULES)
    assert_array_equal(ours.predict(Q), theirs.predict(Q))


@pytest.mark.parametrize("name", REGRESSING)
def test_a_meta_regressor_predicts_as_with_the_original(name, routing):
    ours, theirs = (REGRESSING[name](module.KNeighborsRegressor()).fit(X, NUMBERS) for module in MODULES)
    assert_allclose(ours.predict(Q), theirs.predict(Q))


@pytest.mark.filterwarnings("ignore")
def test_meta_estimators_of_several_outputs_and_of_gaps(routing):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)

    def results(module):
        classifier, regressor = module.KNeighborsClassifier(), module.KNeighborsRegressor()
        for wrapper in (multioutput.MultiOutputClassifier, multioutput.ClassifierChain):
            yield wrapper(classifier).fit(X, np.c_[LABELS == 0, LABELS == 1] * 1).predict(Q)
        for wrapper in (multioutput.MultiOutputRegressor, multioutput.RegressorChain):
            yield wrapper(regressor).fit(X, np.c_[NUMBERS, X[:, 1]]).predict(Q)
        yield IterativeImputer(regressor, max_iter=2).fit_transform(gappy)

    for ours, theirs in zip(*map(results, MODULES), strict=True):
        assert_allclose(ours, theirs)


def test_weights_that_are_meant_for_other_steps_stay_with_them():
    weights = np.random.default_rng(0).random(len(X))

    def results(module):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        yield make_pipeline(scaler, module.KNeighborsClassifier()).fit(X, LABELS, sample_weight=weights).predict(Q)
        scored = module.KNeighborsRegressor().set_score_request(sample_weight=True)
        yield selection.cross_val_score(scored, X, NUMBERS, params={"sample_weight": weights})

    with sklearn.config_context(enable_metadata_routing=True):
        for ours, theirs in zip(*map(results, MODULES), strict=True):
            assert_allclose(ours, theirs)


@pytest.mark.parametrize("metric", [{}, {"p": 3}, {"metric_params": {"w": np.arange(1.0, 7)}}], ids=str)
def test_scikit_learn_s_own_modules_run_on_ours(metric, monkeypatch):
    def results():
        yield LabelSpreading("knn").fit(X, np.where(np.arange(len(X)) % 2, LABELS, -1)).predict_proba(Q)
        yield np.abs(Isomap(n_neighbors=12, eigen_solver="dense", **metric).fit(X).transform(Q))
        yield np.abs(LocallyLinearEmbedding(n_neighbors=12, eigen_solver="dense").fit(X).transform(Q))

    expected = list(results())
    for module in ("semi_supervised._label_propagation", "manifold._isomap", "manifold._locally_linear"):
        monkeypatch.setattr(f"sklearn.{module}.NearestNeighbors", neighbors.NearestNeighbors)
    for ours, theirs in zip(results(), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-6)


SOURCES = {
    "a tree's metric": lambda module: module.NearestNeighbors(p=1).fit(X),
    "brute force": lambda module: module.KNeighborsRegressor(metric="cosine").fit(X, NUMBERS),
    "sparse rows": lambda module: module.NearestNeighbors().fit(sparse.csr_array(X)),
    "a KD-tree": lambda module: module.KDTree(X, metric="chebyshev"),
    "a ball tree": lambda module: module.BallTree(X, metric="seuclidean", V=np.arange(1.0, 7)),
}


@pytest.mark.parametrize(("taker", "giver"), [(neighbors, reference), (reference, neighbors), (neighbors, neighbors)])
@pytest.mark.parametrize("source", SOURCES)
def test_each_library_fits_on_the_other_s_estimators_and_trees(source, taker, giver):
    expected = reference.NearestNeighbors(radius=2).fit(SOURCES[source](reference))
    model = taker.NearestNeighbors(radius=2).fit(SOURCES[source](giver))
    assert_allclose(model.kneighbors(Q), expected.kneighbors(Q))
    assert_allclose(model.radius_neighbors_graph(Q).toarray(), expected.radius_neighbors_graph(Q).toarray())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("taker", "giver"), [(neighbors, reference), (reference, neighbors)])
@pytest.mark.parametrize("include_self", [False, True])
def test_graphs_take_the_other_library_s_estimator(taker, giver, include_self):
    for graph, size in (("kneighbors_graph", 3), ("radius_neighbors_graph", 1.5)):
        options = {"mode": "distance", "p": 1, "include_self": include_self}
        found = getattr(taker, graph)(giver.NearestNeighbors(p=1).fit(X), size, **options)
        assert_allclose(found.toarray(), getattr(reference, graph)(X, size, **options).toarray())


def test_feature_weights_survive_a_fit_by_scikit_learn():
    ours = neighbors.NearestNeighbors(algorithm="brute", feature_weights=np.arange(6)).fit(X)
    assert_array_equal(reference.NearestNeighbors().fit(ours).kneighbors(Q), ours.kneighbors(Q))


def test_imbalanced_learn_s_samplers_give_the_same_rows():
    over, under, both = (
        pytest.importorskip(f"imblearn.{name}") for name in ("over_sampling", "under_sampling", "combine")
    )
    coded = np.c_[X, np.random.default_rng(0).integers(0, 3, len(X))]

    def samplers(module):
        near, vote, seed = module.NearestNeighbors, module.KNeighborsClassifier, {"random_state": 0}
        smote, edited = over.SMOTE(k_neighbors=near(), **seed), under.EditedNearestNeighbours(n_neighbors=near())
        yield from (smote, edited, both.SMOTEENN(smote=smote, enn=edited), both.SMOTETomek(smote=smote))
        yield over.SMOTENC([6], k_neighbors=near(), **seed)
        yield over.ADASYN(n_neighbors=near(), **seed)
        yield over.KMeansSMOTE(k_neighbors=near(n_neighbors=3), cluster_balance_threshold=0.01, **seed)
        yield from (
            kind(k_neighbors=near(), m_neighbors=near(), **seed) for kind in (over.BorderlineSMOTE, over.SVMSMOTE)
        )
        yield from (kind(n_neighbors=near()) for kind in (under.AllKNN, under.RepeatedEditedNearestNeighbours))
        yield under.NeighbourhoodCleaningRule(n_neighbors=near())
        yield from (under.NearMiss(version=v, n_neighbors=near(), n_neighbors_ver3=near()) for v in (1, 2, 3))
        yield under.OneSidedSelection(n_neighbors=vote(1), **seed)
        yield under.CondensedNearestNeighbour(n_neighbors=vote(1), **seed)
        yield under.InstanceHardnessThreshold(estimator=vote(), **seed)

    for ours, theirs in zip(*map(samplers, MODULES), strict=True):
        assert_array_equal(ours.fit_resample(coded, LABELS)[0], theirs.fit_resample(coded, LABELS)[0], str(ours))


@pytest.mark.filterwarnings("ignore:One or more samples", "ignore:X does not have valid.*LocalOutlier")
@pytest.mark.parametrize(
    "metric",
    [
        {},
        {"p": 3, "algorithm": "kd_tree"},
        {"metric": "mahalanobis"},
        {"metric": "cosine", "algorithm": "ball_tree"},
        {"metric": "manhattan", "metric_params": {"w": np.arange(1.0, 7) / 9}},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_to_sklearn_gives_an_equal_estimator(name, metric):
    rows, queries = (pd.DataFrame(table, columns=list("abcdef")) for table in (X, Q))
    ours = fitted(name, rows, **metric)
    theirs = ours.to_sklearn()
    assert type(theirs) is getattr(reference, name)
    assert list(theirs.feature_names_in_) == list("abcdef")
    assert_allclose(answer(theirs, queries), answer(ours, queries), atol=1e-9)


def test_to_sklearn_keeps_text_labels_and_classes_that_no_row_has():
    ours = neighbors.KNeighborsClassifier().partial_fit(X, np.array(list("bcd"))[LABELS], classes=["a"])
    assert_array_equal(ours.to_sklearn().predict(Q), ours.predict(Q))
    assert_allclose(ours.to_sklearn().predict_proba(Q), ours.predict_proba(Q))


@pytest.mark.parametrize(
    "settings",
    [
        {"feature_weights": np.arange(6)},
        {"class_weight": "balanced"},
        {"vote_ties": "nearest"},
        {"weights": "gaussian"},
        {"metric": "inner_product"},
        {"sample_weight": LABELS + 1},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_to_sklearn_refuses_what_has_no_equal(settings):
    own = {name: value for name, value in settings.items() if name != "sample_weight"}
    model = neighbors.KNeighborsClassifier(**own).fit(X, LABELS, settings.get("sample_weight"))
    with pytest.raises(ValueError, match=f"no equal of {next(iter(settings))}"):
        model.to_sklearn()


@pytest.mark.parametrize("way", ["skops", "pickle"])
def test_other_formats_save_and_load_ours(way):
    def restored(model):
        if way == "pickle":
            return pickle.loads(pickle.dumps(model))
        skops = pytest.importorskip("skops.io")
        return skops.loads(data := skops.dumps(model), trusted=skops.get_untrusted_types(data=data))

    for name in ESTIMATORS:
        for model in (fitted(name, metric="mahalanobis"), fitted(name, sparse.csr_array(X))):
            assert_array_equal(answer(restored(model)), answer(model))
    weighted = neighbors.KNeighborsRegressor().fit(X, NUMBERS, LABELS)
    search = NeighborsSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": [1, 3]}).fit(X, LABELS)
    for model in (weighted, search):
        assert_array_equal(restored(model).predict(Q), model.predict(Q))
    for tree in (neighbors.KDTree(X), neighbors.BallTree(X, sample_weight=LABELS + 1)):
        assert_array_equal(restored(tree).query(Q, 3), tree.query(Q, 3))
        assert_array_equal(restored(tree).kernel_density(Q, 1), tree.kernel_density(Q, 1))
