"""A fitted candidate to hand to any scorer, which answers from the predictions that have been made already."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from nearkin.tuning.candidates import last_step
from nearkin.tuning.predictions import Prediction

#: The scorer that each of scikit-learn's ``score`` methods amounts to.
DEFAULT_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


class LeakError(ValueError):
    """Leave-one-out would not be honest."""


class Part(NamedTuple):
    """Rows to score on, and the further arguments of each scorer. With ``leaves_out``, they are the training rows."""

    X: Any
    y: Any
    arguments: Mapping[str, Mapping[str, Any]]
    leaves_out: bool = False


def replaying(estimator: Any, part: Part, prediction: Prediction | None) -> Any:
    """Make a fitted candidate answer for the part's rows from its prediction, and for other rows by a search."""
    model, kind = last_step(estimator)[1], type(estimator)
    if part.leaves_out:
        model._queries = partial(_as_training_rows, model)

    def afresh(method: str, X: Any) -> Any:
        if X is part.X and part.leaves_out:
            return getattr(type(model), method)(model, None)
        return getattr(kind, method)(estimator, X)

    def predict(X: Any) -> Any:
        if X is not part.X or prediction is None:
            return afresh("predict", X)
        return model._labels(prediction.values) if is_classifier(model) else model._shaped(prediction.values.copy())

    def predict_proba(X: Any) -> Any:
        if X is not part.X or prediction is None or prediction.probabilities is None:
            return afresh("predict_proba", X)
        return model._by_output(prediction.probabilities.copy())

    def score(X: Any, y: Any, sample_weight: Any = None) -> Any:
        return type(model).score(estimator, X, y, sample_weight)

    estimator.predict = predict
    if is_classifier(model):
        estimator.predict_proba = predict_proba
    if type(model).score in DEFAULT_SCORES:  # it calls nothing but predict, so it serves a whole pipeline too
        estimator.score = score
    return estimator


def _as_training_rows(model: Any, X: Any) -> None:
    """Stands in for the check of queries in leave-one-out, where None makes a search hide each row from itself."""
    queries, rows = type(model)._queries(model, X), model.index_.rows
    if queries is not None and not _are_equal(queries, rows):
        raise LeakError(
            'cv="loo" can hide each row from its own prediction only if all rows are asked for at once, but a scorer '
            "asked for others. Let it predict all of X as it was given and then pick rows, or use k-fold, such as cv=5."
        )


def _are_equal(first: Any, second: Any) -> bool:
    if issparse(first) or issparse(second):
        return first.shape == second.shape and not (csr_array(first) != csr_array(second)).nnz
    return np.array_equal(first, second, equal_nan=True)
