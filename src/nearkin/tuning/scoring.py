"""Scoring the predictions that were made for one part of the data, by any of scikit-learn's scorers."""

import warnings
from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from nearkin.neighbors.labels import classes_in, encode
from nearkin.neighbors.supervised import LeakError
from nearkin.tuning.predictions import Prediction
from nearkin.tuning.quick_scorers import QuickScorer, quick_scorer
from nearkin.tuning.replay import DEFAULT_SCORES, Part, replaying


class Scorer(NamedTuple):
    """What the user gave (a name, a callable or None), and scikit-learn's scorer for it."""

    given: Any
    call: Callable[..., Any]

    @property
    def takes_weights(self) -> bool:
        # A scorer object takes sample_weight whether or not the metric inside it does.
        return "sample_weight" in signature(getattr(self.call, "_score_func", self.call)).parameters or not self.given


def scorers_by_name(estimator: Any, scoring: Any) -> dict[str, Scorer]:
    """The scorers by the names under which ``cv_results_`` lists them."""
    if not isinstance(scoring, list | tuple | set | dict):
        return {"score": Scorer(scoring, check_scoring(estimator, scoring))}
    check_scoring(estimator, scoring)
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: Scorer(given, check_scoring(estimator, given)) for name, given in named.items()}


class CandidateScorer:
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
            candidate = replaying(estimator(), self.part, prediction)
            for name in self.scorers.keys() - scores.keys():
                scores |= self._slow(name, candidate)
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
        given = DEFAULT_SCORES.get(type(model).score) if scorer.given is None else scorer.given
        found = quick_scorer(given, truth, classes) if isinstance(given, str) and not part.arguments[name] else None
        if found and not (unseen and found.takes_probabilities):
            quick[name] = found
    return quick
