import pytest
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from nearkin import NeighborsSearchCV, neighbors

ESTIMATORS = [
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsRegressor(),
    neighbors.KNeighborsRegressor(metric="precomputed"),
    neighbors.KNeighborsTransformer(),
    neighbors.LocalOutlierFactor(),
    neighbors.LocalOutlierFactor(novelty=True),
    neighbors.NearestNeighbors(),
    neighbors.RadiusNeighborsClassifier(outlier_label="most_frequent"),
    neighbors.RadiusNeighborsRegressor(),
    neighbors.RadiusNeighborsTransformer(),
    NeighborsSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2),
    NeighborsSearchCV(neighbors.KNeighborsRegressor(), {"n_neighbors": [1, 3]}, cv=2),
]


def not_applicable(estimator):
    if isinstance(estimator, neighbors.KNeighborsClassifier | neighbors.KNeighborsRegressor):
        reason = "A weight scales a row's vote, while a repeated row takes more of the k places."
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if isinstance(estimator, neighbors.RadiusNeighborsClassifier):
        return {"check_class_weight_classifiers": "Its rows lie further apart than the radius, so nobody votes."}
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=not_applicable, xfail_strict=True)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
@pytest.mark.parametrize("estimator", [each for each in ESTIMATORS if not get_tags(each).input_tags.pairwise], ids=str)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
