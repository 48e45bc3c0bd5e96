import numpy as np
import pytest
from sklearn.metrics import get_scorer

from nearkin import KNeighborsClassifier, KNeighborsRegressor
from nearkin.tuning.quick_scorers import quick_scorer

OF_ANY_CLASSES = ["accuracy", "balanced_accuracy", "neg_log_loss", "neg_brier_score", "roc_auc_ovr"] + [
    f"{measure}_{average}" for measure in ("precision", "recall", "f1") for average in ("macro", "weighted")
]
OF_TWO_CLASSES = ["precision", "recall", "f1", "roc_auc"]
OF_NUMBERS = ["r2"] + [
    f"neg_{name}_error" for name in ("mean_absolute", "mean_squared", "median_absolute", "root_mean_squared")
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("n_classes", [2, 3, 11])
@pytest.mark.parametrize("seed", range(4))
def test_class_scores_equal_scikit_learns_to_the_bit(seed, n_classes):
    rng = np.random.default_rng(seed)
    X, codes, classes = rng.normal(size=(400, 2)), rng.integers(0, n_classes, 400), np.arange(n_classes) + seed % 2
    model = KNeighborsClassifier(7, weights=["uniform", "distance"][seed // 2]).fit(X[:100], classes[codes[:100]])
    X, codes = X[100:], codes[100:]
    for name in OF_ANY_CLASSES + OF_TWO_CLASSES * (n_classes == 2):
        score, takes_probabilities = quick_scorer(name, codes, classes)
        given = model.predict_proba(X) if takes_probabilities else model.predict(X) - classes[0]
        assert score(given) == get_scorer(name)(model, X, classes[codes]), name


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_errors_equal_scikit_learns_to_the_bit(name):
    X, y = np.random.default_rng(0).normal(size=(2, 999))
    model = KNeighborsRegressor().fit(X[:, None], y)
    assert quick_scorer(name, y).score(model.predict(X[:, None])) == get_scorer(name)(model, X[:, None], y)


def test_doubtful_cases_are_left_to_scikit_learn():
    assert quick_scorer("r2", np.ones(5)) is None
    assert quick_scorer("f1", np.array([0, 1]), np.array(["a", "b"])) is None
    assert quick_scorer("roc_auc", np.array([0, 0]), np.array([0, 1])) is None
    assert quick_scorer("roc_auc", np.array([0, 1, 2]), np.array([0, 1, 2])) is None
