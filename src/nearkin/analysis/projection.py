"""A plane to draw for a model that leans on text or vectors, which make no axes of their own."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.cross_decomposition import PLSRegression

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.model import TableModel
from nearkin.analysis.scores import class_names
from nearkin.neighbors import KNeighborsRegressor
from nearkin.search.results import Floats

#: Columns without an axis of their own call for a projection from this share of the weight up.
_LEAST_WEIGHT = 0.3
_FEWEST_ROWS = 10
_MOST_CLASSES = 30  # the directions follow those whose probabilities vary most
_AXES = ["First direction", "Second direction"]


class Projection(NamedTuple):
    """The rows on two axes, and a model that gives the mean prediction of the test rows near a spot."""

    model: Any
    train: pl.DataFrame
    test: pl.DataFrame


def needs_projection(model: TableModel) -> bool:
    """Whether text and vectors carry the model, or leave too few other columns for the axes."""
    unfit = [name for name, found in model.estimator.schema_.types.items() if found.kind in ("text", "vector")]
    weight = sum(model.estimator.feature_weights_[name] for name in unfit)
    return weight >= _LEAST_WEIGHT or (bool(unfit) and len(model.features) - len(unfit) < len(_AXES))


def project(model: TableModel, train: Dataset, test: Dataset) -> Projection | None:
    """Place the rows along the two directions of the model's space in which its predictions vary most.

    Those are the predictions for the test rows: training rows part too well in a space that was learned on them, and
    the test rows' targets would flatter the picture. There is no projection of too few rows or directions.
    """
    estimator, is_regression = model.estimator, model.task == "regression"
    coordinates = [np.asarray(estimator.transform_rows(part.X)) for part in (train, test)]
    outputs = estimator.predict(test.X)[:, None] if is_regression else estimator.predict_proba(test.X)
    if len(test) < _FEWEST_ROWS or np.count_nonzero(np.ptp(coordinates[1], axis=0)) < len(_AXES):
        return None
    varying = np.argsort(-outputs.var(axis=0), kind="stable")[:_MOST_CLASSES]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of predictions that one direction explains fully, or of slow convergence
        directions = PLSRegression(len(_AXES), scale=False).fit(coordinates[1], outputs[:, varying])
    trained, tested = (pl.DataFrame(directions.transform(part), _AXES, orient="row") for part in coordinates)
    means = KNeighborsRegressor(round(len(test) ** 0.5), weights="triangular").fit(tested, outputs)
    return Projection(means if is_regression else _Classifier(means, estimator), trained, tested)


class _Classifier:
    """Turns mean probabilities into classes, as the estimator would."""

    def __init__(self, means: KNeighborsRegressor, estimator: Any) -> None:
        self._means, self._class_weights = means, getattr(estimator, "class_weights_", 1)
        self.classes_ = class_names(estimator.classes_).to_numpy()

    def predict_proba(self, X: pl.DataFrame) -> Floats:
        return self._means.predict(X)

    def predict(self, X: pl.DataFrame) -> NDArray[Any]:
        return self.classes_[np.argmax(self.predict_proba(X) * self._class_weights, axis=1)]
