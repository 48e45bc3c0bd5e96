import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, fbeta_score, log_loss, make_scorer, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import nearkin
from nearkin import Index, KNeighborsClassifier, KNeighborsRegressor, NeighborsSearchCV
from nearkin.neighbors import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from nearkin.tuning import predictions
from tests import oracle
from tests.neighbors.slow_vote import KINDS, table

rng = np.random.default_rng(0)
X = table("smooth", 90)
NUMBERS = X[:, 0] + rng.normal(size=90)
LABELS, BINARY = np.digitize(NUMBERS, [-0.5, 0.8]), (NUMBERS > 0.3).astype(int)
GRID = {"n_neighbors": [7, 1, 2], "weights": ["uniform", "distance"]}


def assert_like_grid_search(estimator, grid, X, y, fit=None, **options):
    options = {"cv": 3} | options
    ours = NeighborsSearchCV(estimator, grid, **options).fit(X, y, **fit or {})
    theirs = GridSearchCV(estimator, grid, **options).fit(X, y, **fit or {})
    assert set(ours.cv_results_) == set(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param_"):
            assert ours.cv_results_[key].dtype == expected.dtype
            assert_array_equal(ours.cv_results_[key].mask, expected.mask)
        elif key != "params" and not key.endswith("_time"):
            assert_array_equal(ours.cv_results_[key], expected, err_msg=key)
    for name in ("best_index_", "best_score_", "best_params_", "n_splits_", "multimetric_"):
        assert_equal(getattr(ours, name, None), getattr(theirs, name, None))
    if ours.refit:
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert ours.score(X, y) == theirs.score(X, y)
    return ours


@pytest.fixture
def searches(monkeypatch):
    """The k of each search that is made."""
    ks, query = [], Index.query
    monkeypatch.setattr(Index, "query", lambda index, Q, k: ks.append(k) or query(index, Q, k))
    return ks


@pytest.mark.parametrize("kind", KINDS)
def test_scores_equal_those_of_grid_search(kind):
    grid = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance", "triangular"]}
    assert_like_grid_search(KNeighborsRegressor(), grid, table(kind, 90), NUMBERS, return_train_score=True)
    grid = [GRID, {"class_weight": ["balanced", {0: 3}], "vote_ties": ["lowest", "nearest"], "p": [1]}]
    assert_like_grid_search(KNeighborsClassifier(4), grid, table(kind, 90), LABELS)


def test_a_pipeline_is_fitted_inside_each_fold():
    inner = Pipeline([("pca", PCA()), ("knn", KNeighborsClassifier())])
    pipeline = Pipeline([("pick", SelectKBest(k=2)), ("scale", StandardScaler()), ("inner", inner)])
    grid = {"scale": [StandardScaler(), "passthrough"], "inner__knn__n_neighbors": [1, 6], "inner__knn__p": [1, 2]}
    assert_like_grid_search(pipeline, grid, X, LABELS, return_train_score=True)


def test_a_grid_may_replace_the_last_step():
    pipeline = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
    grid = {"scale": [None], "knn": [KNeighborsClassifier(p=1), KNeighborsClassifier(p=3)], "knn__n_neighbors": [1, 6]}
    assert_like_grid_search(pipeline, grid, X, LABELS)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_text_labels(frame):
    rows, labels = frame({"a": X[:, 0], "b": X[:, 1]}), frame({"y": np.array(["x", "yy", "z"])[LABELS]})["y"]
    grid = {"n_neighbors": [1, 5], "feature_weights": [None, {"b": 0.1}]}
    search = assert_like_grid_search(KNeighborsClassifier(), grid, rows, labels, scoring="f1_macro")
    assert list(search.feature_names_in_) == ["a", "b"]


def test_splitters():
    groups = {"groups": np.arange(90) // 10}
    assert_like_grid_search(KNeighborsRegressor(), GRID, X, NUMBERS, groups, cv=GroupKFold(3))
    assert_like_grid_search(KNeighborsClassifier(), GRID, X, LABELS, cv=TimeSeriesSplit(3))
    assert_like_grid_search(KNeighborsRegressor(), GRID, X.tolist(), list(NUMBERS), cv=[(range(50), range(50, 90))])


def test_sparse_precomputed_and_several_outputs():
    assert_like_grid_search(KNeighborsClassifier(), GRID, csr_array(X), LABELS)
    assert_like_grid_search(KNeighborsClassifier(metric="precomputed"), GRID, cdist(X, X), LABELS)
    assert_like_grid_search(KNeighborsRegressor(), GRID, X, np.c_[NUMBERS, LABELS])
    assert_like_grid_search(KNeighborsClassifier(), GRID, X, np.c_[BINARY, LABELS == 1])


def test_radius_estimators():
    grid = {"radius": [3, 4], "weights": ["uniform", "gaussian"]}
    assert_like_grid_search(RadiusNeighborsClassifier(), grid, X, LABELS)
    search = NeighborsSearchCV(RadiusNeighborsRegressor(), {"radius": [3]}, cv="loo").fit(X, NUMBERS)
    assert search.best_score_ == r2_score(NUMBERS, search.best_estimator_.predict(None))


def test_several_scorers_of_any_kind():
    scoring = {
        "loss": "neg_log_loss",
        "precision": "average_precision",
        "made": make_scorer(fbeta_score, beta=2),
        "own": lambda model, X, y: model.score(X, y) - model[-1].n_neighbors + model.predict_proba(X[:3]).max(),
    }
    pipeline = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
    grid = {"knn__n_neighbors": [1, 6], "knn__weights": ["uniform", lambda distances: 1 / (1 + distances)]}
    assert_like_grid_search(pipeline, grid, X, BINARY, scoring=scoring, refit="loss")
    assert_like_grid_search(pipeline, grid, X, BINARY, scoring=["roc_auc", "f1"], refit=False)
    assert_like_grid_search(pipeline, grid, X, BINARY, refit=lambda results: 2)
    assert_like_grid_search(pipeline, grid, X, BINARY, scoring=lambda m, X, y: {"a": m.score(X, y), "b": 1}, refit="a")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1_macro", "neg_log_loss"])
def test_a_class_that_a_fold_lacks(scoring):
    labels = np.r_[[-1] * 3, LABELS[3:]]
    assert_like_grid_search(KNeighborsClassifier(), GRID, X, labels, scoring=scoring, cv=KFold(3), refit=False)


def test_sample_weights_reach_the_fit_and_the_scorer():
    weights = {"sample_weight": rng.uniform(size=90)}
    assert_like_grid_search(KNeighborsClassifier(), GRID, X, LABELS, weights)
    pipeline, grid = Pipeline([("knn", KNeighborsRegressor())]), {"knn__n_neighbors": [2, 5]}
    assert_like_grid_search(pipeline, grid, X, NUMBERS, {"knn__sample_weight": weights["sample_weight"]})
    with sklearn.config_context(enable_metadata_routing=True):
        model = KNeighborsRegressor().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        assert_like_grid_search(model, GRID, X, NUMBERS, weights | {"groups": np.arange(90) % 9}, cv=GroupKFold(3))


def test_one_search_for_each_fold_and_distance(searches):
    grid = {"n_neighbors": range(1, 9), "weights": ["uniform", "gaussian"], "class_weight": [None, "balanced"]}
    grid |= {"p": [1, 2], "algorithm": ["brute", "kd_tree"], "leaf_size": [1, 2]}
    scoring = ["accuracy", "matthews_corrcoef"]
    NeighborsSearchCV(KNeighborsClassifier(), grid, cv=2, scoring=scoring, refit=False).fit(X, LABELS)
    assert searches == [9] * 4


def test_candidates_that_do_not_fit_in_memory_together_score_the_same(monkeypatch):
    monkeypatch.setattr(predictions, "_MOST_BYTES", 2000)
    assert_like_grid_search(KNeighborsClassifier(), GRID, X, LABELS, scoring="neg_log_loss")


@pytest.mark.parametrize("kind", KINDS)
def test_leave_one_out_equals_the_slow_loop(kind):
    rows, labels, grid = table(kind, 30), LABELS[:30], {"n_neighbors": [1, 4], "class_weight": [None, "balanced"]}
    scoring = {"hits": "accuracy", "loss": "neg_log_loss", "own": lambda model, X, y: model.score(X, y)}
    results = NeighborsSearchCV(KNeighborsClassifier(), grid, cv="loo", scoring=scoring, refit=False)
    results = results.fit(rows, labels).cv_results_
    for number, params in enumerate(results["params"]):
        chances = cross_val_predict(
            KNeighborsClassifier(**params), rows, labels, cv=LeaveOneOut(), method="predict_proba"
        )
        assert results["mean_test_hits"][number] == accuracy_score(labels, chances.argmax(axis=1))
        assert results["mean_test_own"][number] == results["mean_test_hits"][number]
        assert_allclose(results["mean_test_loss"][number], -log_loss(labels, chances))


def test_leave_one_out_fits_earlier_steps_once_and_without_targets(searches):
    pipeline, grid = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsRegressor())]), {"knn__n_neighbors": [3]}
    search = NeighborsSearchCV(pipeline, grid, cv="loo").fit(X, NUMBERS)
    assert len(searches) == 1
    expected = cross_val_predict(KNeighborsRegressor(3), StandardScaler().fit_transform(X), NUMBERS, cv=LeaveOneOut())
    assert search.best_score_ == r2_score(NUMBERS, expected)


class OwnScore(KNeighborsRegressor):
    def score(self, X, y):
        return r2_score(y, self.predict(X))


@pytest.mark.parametrize(
    "scoring",
    [
        None,
        lambda model, X, y: r2_score(y, model.predict(X.copy())),
        lambda model, X, y: r2_score(y, model[-1].vote_shares(model[:-1].transform(X)) @ y),
    ],
    ids=["a subclass's score", "a copy", "the last step"],
)
@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_leave_one_out_hides_each_row_however_a_scorer_asks(scoring, container):
    pipeline = make_pipeline(StandardScaler(with_mean=False), OwnScore(3))
    search = NeighborsSearchCV(pipeline, {}, cv="loo", scoring=scoring).fit(container(X), NUMBERS)
    others = oracle.nearest(X / X.std(axis=0), X / X.std(axis=0), 4)[1][:, 1:]
    assert_allclose(search.best_score_, r2_score(NUMBERS, NUMBERS[others].mean(axis=1)))


@pytest.mark.parametrize("rows", [slice(40), slice(None, None, -1)])
def test_leave_one_out_refuses_a_scorer_that_picks_rows(rows):
    def scoring(model, X, y):
        return model.score(X[rows], y[rows])

    with pytest.raises(ValueError, match="predict all of X"):
        NeighborsSearchCV(KNeighborsRegressor(), GRID, cv="loo", scoring=scoring).fit(X, NUMBERS)


@pytest.mark.parametrize("step", [SelectKBest(k=1), make_column_transformer((TargetEncoder(), [0]))])
def test_leave_one_out_refuses_a_step_that_needs_targets(step):
    with pytest.raises(ValueError, match="k-fold"):
        NeighborsSearchCV(make_pipeline(step, KNeighborsClassifier()), {}, cv="loo").fit(X, LABELS)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"n_neighbors": [1, 61]}, {"cv": 3}, "n_neighbors = 61, but the smallest training fold has 60 rows"),
        ({"n_neighbors": [90]}, {"cv": "loo"}, "has 89 rows"),
        ({"n_neighbors": [0]}, {}, "'n_neighbors' parameter"),
        ({"n_neighbors": [None]}, {}, "n_neighbors must be a whole number"),
        ({"weights": ["near"]}, {}, "'weights' parameter"),
        ({"neighbours": [1]}, {}, "Invalid parameter 'neighbours'"),
        ({"class_weight": [None]}, {}, "Invalid parameter 'class_weight'"),
        ({"metric": ["euclid"]}, {}, "Did you mean 'euclidean'"),
        (GRID, {"scoring": ["r2", "neg_max_error"]}, "refit must be set"),
    ],
)
def test_mistakes_are_refused_before_any_search(grid, options, message, searches):
    with pytest.raises((ValueError, TypeError), match=message):
        NeighborsSearchCV(KNeighborsRegressor(), grid, **options).fit(X, NUMBERS)
    assert not searches


def test_groups_and_other_estimators_are_refused():
    with pytest.raises(ValueError, match="GroupKFold"):
        NeighborsSearchCV(KNeighborsRegressor(), GRID, cv="loo").fit(X, NUMBERS, groups=LABELS)
    with pytest.raises(TypeError, match=r"from nearkin\.neighbors"):
        NeighborsSearchCV(make_pipeline(PCA()), {}).fit(X, NUMBERS)


def test_candidates_that_fail_get_the_error_score():
    grid = {"metric": ["euclidean", "canberra", "haversine"], "algorithm": ["auto", "kd_tree"]}
    with warnings.catch_warnings(action="ignore"):
        assert_like_grid_search(KNeighborsClassifier(), grid, X, LABELS)
    with pytest.warns(FitFailedWarning, match="9 fits failed out of a total of 18"):
        NeighborsSearchCV(KNeighborsClassifier(), grid, cv=3, error_score=0).fit(X, LABELS)
    with pytest.raises(ValueError, match="not valid for algorithm"):
        NeighborsSearchCV(KNeighborsClassifier(), grid, error_score="raise").fit(X, LABELS)


@pytest.mark.filterwarnings("ignore")
def test_a_weights_function_that_fails_spoils_no_other_candidate():
    def all_but_the_nearest(distances):
        return distances > distances[:, :1]

    grid = GRID | {"weights": [all_but_the_nearest, "uniform"]}
    search = assert_like_grid_search(KNeighborsClassifier(), grid, X, LABELS)
    assert np.isnan(search.cv_results_["mean_test_score"]).sum() == 1


def test_a_subclass_is_scored_by_its_own_predictions():
    class Doubling(KNeighborsRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    assert_like_grid_search(Doubling(), GRID, X, NUMBERS)


def test_a_subclass_is_fitted_with_each_candidates_parameters():
    class Smoothing(KNeighborsRegressor):
        def fit(self, X, y):
            return super().fit(X, super().fit(X, y).predict(X))

    assert_like_grid_search(Smoothing(), GRID, X, NUMBERS)


def test_progress(capsys):
    NeighborsSearchCV(KNeighborsClassifier(), GRID, cv=3, verbose=1).fit(X, LABELS)
    assert "Search 3 of 3 done" in capsys.readouterr().out


def test_it_nests_pickles_and_saves(tmp_path):
    search = NeighborsSearchCV(KNeighborsClassifier(), GRID | {"n_neighbors": range(1, 5)}, cv=3, n_jobs=2)
    expected = cross_val_score(GridSearchCV(search.estimator, search.param_grid, cv=3), X, LABELS, cv=2)
    assert_array_equal(cross_val_score(clone(search), X, LABELS, cv=2), expected)
    nearkin.save(search.fit(X, LABELS), tmp_path / "search")
    for copy in (pickle.loads(pickle.dumps(search)), nearkin.load(tmp_path / "search")):
        assert (copy.best_params_, copy.best_score_) == (search.best_params_, search.best_score_)
        assert copy.score(X, LABELS) == search.score(X, LABELS)


def test_callbacks_see_the_tasks_of_a_grid_search():
    class Recorder:
        def __init__(self):
            self.events = []

        def setup(self, estimator, context):
            self.events.append(("setup",))

        def teardown(self, estimator, context):
            self.events.append(("teardown",))

        def on_fit_task_begin(self, estimator, context, *, X=None):
            self.events.append(("begin", context.task_name, context.task_id, np.shape(X)))

        def on_fit_task_end(self, estimator, context, *, y=None):
            self.events.append(("end", context.task_name, context.task_id, np.shape(y)))

    ours, theirs = Recorder(), Recorder()
    NeighborsSearchCV(KNeighborsClassifier(), GRID, cv=3).set_callbacks(ours).fit(X, LABELS)
    GridSearchCV(KNeighborsClassifier(), GRID, cv=3).set_callbacks(theirs).fit(X, LABELS)
    assert sorted(ours.events) == sorted(theirs.events)
    assert ours.events[:3] + ours.events[-5:] == theirs.events[:3] + theirs.events[-5:]


def test_a_scorer_gets_an_estimator_of_the_right_class_that_it_can_clone():
    def scorer(estimator, X, y):
        assert isinstance(estimator, Pipeline) and type(estimator[-1]) is KNeighborsRegressor
        assert not hasattr(estimator, "predict_proba")
        return estimator.score(X, y) + clone(estimator).fit(X, y).score(X, y)

    pipeline = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsRegressor())])
    assert_like_grid_search(pipeline, {"knn__n_neighbors": [1, 4]}, X, NUMBERS, scoring=scorer, error_score="raise")
