import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import AutoKNNClassifier, KNeighborsClassifier, KNeighborsRegressor, NeighborsSearchCV, plot
from nearkin.auto.plain import PlainKNNClassifier

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("searcher", [NeighborsSearchCV, GridSearchCV])
def test_the_curve_is_the_cross_validated_error_at_the_best_other_parameters(searcher, drawn):
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [9, 1, 5], "kneighborsclassifier__p": [1, 2]}
    search = searcher(model, grid, cv=3, return_train_score=True).fit(X, y)
    display = plot.elbow(search)
    best_k, best_p = (search.best_params_[name] for name in grid)
    folds = [
        cross_validate(
            model.set_params(**dict(zip(grid, (k, best_p), strict=True))), X, y, cv=3, return_train_score=True
        )
        for k in (1, 5, 9)
    ]
    assert display.validation_.get_xdata().tolist() == [1, 5, 9]
    assert display.validation_.get_ydata() == pytest.approx([1 - fold["test_score"].mean() for fold in folds])
    assert display.training_.get_ydata() == pytest.approx([1 - fold["train_score"].mean() for fold in folds])
    top = max(1 - fold["test_score"].mean() + fold["test_score"].std() for fold in folds)
    assert display.spread_.get_paths()[0].vertices[:, 1].max() == pytest.approx(top)
    assert {f"Chosen: k = {best_k}", f"With p={best_p}.", "Error rate"} <= set(drawn(display))


@pytest.mark.parametrize(
    ("scoring", "label", "ceiling"),
    [
        (None, "1 − R²", 1),
        ("neg_mean_absolute_error", "Mean absolute error", 0),
        (make_scorer(mean_absolute_error, greater_is_better=False), "Loss", 0),
    ],
)
def test_scores_become_errors(scoring, label, ceiling):
    search = NeighborsSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 3]}, scoring=scoring).fit(X, X[:, 0])
    display = plot.elbow(search)
    assert display.ax_.get_ylabel() == label
    assert display.validation_.get_ydata() == pytest.approx(ceiling - search.cv_results_["mean_test_score"])
    assert display.training_ is None


def test_one_of_several_scorers():
    scoring = {"hits": "accuracy", "loss": "neg_log_loss"}
    search = NeighborsSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]}, scoring=scoring, refit="hits").fit(X, y)
    assert plot.elbow(search).ax_.get_ylabel() == "Error rate"
    assert plot.elbow(search, scoring="loss").ax_.get_ylabel() == "Log loss"
    with pytest.raises(ValueError, match="hits, loss"):
        plot.elbow(search, scoring="f1")


def test_leave_one_out_has_no_spread():
    search = NeighborsSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]}, cv="loo").fit(X, y)
    assert plot.elbow(search).spread_ is None


def test_an_automatic_model_draws_its_own_curve(drawn):
    model = AutoKNNClassifier().fit(X, y)
    display = plot.elbow(model)
    assert display.validation_.get_ydata() == pytest.approx(model.curve_["error"])
    assert f"Chosen: k = {model.n_neighbors_}" in drawn(display)


def test_a_plain_model_draws_its_own_curve_if_it_chose_k():
    model = PlainKNNClassifier().fit(X, y)
    display = plot.elbow(model)
    assert display.training_.get_ydata() == pytest.approx(model.curve_["training_error"])
    assert display.ax_.get_ylabel() == "Error rate"
    with pytest.raises(ValueError, match="was given"):
        plot.elbow(PlainKNNClassifier(n_neighbors=3).fit(X, y))


def test_ks_spaced_by_ratio_get_a_logarithmic_axis(drawn):
    display = plot.error_curve(2 ** np.arange(9), np.ones(9), label="$x^$")
    assert display.ax_.get_xscale() == "log"
    assert {"1", "10", "100", "$x^$"} <= set(drawn(display))


def test_a_search_without_a_curve_is_refused():
    search = NeighborsSearchCV(KNeighborsClassifier(), {"p": [1, 2]})
    with pytest.raises(ValueError, match="Call fit"):
        plot.elbow(search)
    with pytest.raises(ValueError, match="n_neighbors"):
        plot.elbow(search.fit(X, y))
