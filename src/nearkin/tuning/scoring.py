"""Scoring the predictions that were made for one part of the data, by any of scikit-learn's scorers."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import check_scoring

from nearkin.neighbors.labels import classes_in, encode
from nearkin.tuning.candidates import last_step
from nearkin.tuning.predictions import Prediction
from nearkin.tuning.scores import QuickScorer, quick_scorer

_DEFAULTS = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


class LeakError(ValueError):
    """Leave-one-out would not be honest."""


class Scorer(NamedTuple):
    """What the user gave (a name, a callable or None), and scikit-learn's scorer for it."""

    given: Any
    call: Callable[..., Any]

    @property
    def takes_weights(self) -> bool:
        # A scorer object takes sample_weight whether or not the metric inside it does.
        return "sample_weight" in signature(getattr(self.call, "_score_func", self.call)).parameters or not self.given


def scorers(estimator: Any, scoring: Any) -> dict[str, Scorer]:
    """The scorers by the names under which ``cv_results_`` lists them."""
    if not isinstance(scoring, list | tuple | set | dict):
        return {"score": Scorer(scoring, check_scoring(estimator, scoring))}
    check_scoring(estimator, scoring)
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: Scorer(given, check_scoring(estimator, given)) for name, given in named.items()}


class Part(NamedTuple):
    """Rows to score on, and the further arguments of each scorer. With ``leaves_out``, they are the training rows."""

    X: Any
    y: Any
    arguments: Mapping[str, Mapping[str, Any]]
    leaves_out: bool = False


class Judge:
    """Scores the candidates of one fitted family on one part."""

    def __init__(self, model: Any, part: Part, scorers: Mapping[str, Scorer], error_score: Any) -> None:
        self.part, self.scorers, self.error_score = part, scorers, error_score
        self.quick = _quick_scorers(model, part, scorers)
        self.takes_probabilities = is_classifier(model) and any(
            self.quick[name].takes_probabilities if name in self.quick else _may_take_probabilities(scorer)
            for name, scorer in scorers.items()
        )

    def scores(self, prediction: Prediction | None, estimator: Callable[[], Any]) -> dict[str, float]:
        """One candidate's scores. ``estimator`` makes the fitted candidate, if a scorer needs it."""
        scores = {}
        if prediction is not None:
            for name, (score, takes_probabilities) in self.quick.items():
                given: Any = prediction.probabilities if takes_probabilities else prediction.values[:, 0]
                scores[name] = score(given)
        if len(scores) < len(self.scorers):
            replaying = _replaying(estimator(), self.part, prediction)
            for name in self.scorers.keys() - scores.keys():
                scores |= self._slow(name, replaying)
        return scores

    def _slow(self, name: str, estimator: Any) -> dict[str, float]:
        try:
            found = self.scorers[name].call(estimator, self.part.X, self.part.y, **self.part.arguments[name])
        except Exception as error:
            if self.error_score == "raise" or isinstance(error, LeakError):
                raise
            warnings.warn(f"Scoring failed, so the score is set to {self.error_score}: {error!r}", stacklevel=2)
            return {}
        scores = found if isinstance(found, dict) else {name: found}
        if not all(np.size(score) == 1 and isinstance(score, Number | np.ndarray) for score in scores.values()):
            raise ValueError(f"scoring must return a number, got {found!r} instead.")
        return scores


def _may_take_probabilities(scorer: Scorer) -> bool:
    """A guess that decides speed only: what was not predicted in advance is predicted when a scorer asks."""
    return scorer.given is not None and getattr(scorer.call, "_response_method", None) != "predict"


def _quick_scorers(model: Any, part: Part, scorers: Mapping[str, Scorer]) -> dict[str, QuickScorer]:
    truth, classes = np.asarray(part.y), getattr(model, "classes_", None)
    if model.outputs_2d_ or truth.ndim != 1:
        return {}
    unseen = []
    if classes is None:
        truth = truth.astype(np.float64)
    else:
        # Classes that the training rows lack go last, so that the model's codes stay right.
        known = set(classes.tolist())
        unseen = [label for label in classes_in(truth).tolist() if label not in known]
        classes = np.append(classes, unseen) if unseen else classes
        order = np.argsort(classes)
        truth = order[encode(truth, [classes[order]])[:, 0]]
    quick = {}
    for name, scorer in scorers.items():
        given = _DEFAULTS.get(type(model).score) if scorer.given is None else scorer.given
        found = quick_scorer(given, truth, classes) if isinstance(given, str) and not part.arguments[name] else None
        if found and not (unseen and found.takes_probabilities):
            quick[name] = found
    return quick


def _replaying(estimator: Any, part: Part, prediction: Prediction | None) -> Any:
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
    if type(model).score in _DEFAULTS:  # it calls nothing but predict, so it serves a whole pipeline too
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
