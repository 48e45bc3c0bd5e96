"""A fitted candidate to hand to any scorer, which answers from the predictions that have been made already."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from sklearn import neighbors
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from nearkin.neighbors.tunable import Tunable
from nearkin.tuning.candidates import last_step
from nearkin.tuning.predictions import Prediction

#: The scorer that each of scikit-learn's ``score`` methods amounts to.
DEFAULT_SCORES = {
    ClassifierMixin.score: "accuracy",
    neighbors.KNeighborsClassifier.score: "accuracy",
    neighbors.RadiusNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
}


class Part(NamedTuple):
    """Rows to score on, and the further arguments of each scorer. With ``leaves_out``, they are the training rows."""

    X: Any
    y: Any
    arguments: Mapping[str, Mapping[str, Any]]
    leaves_out: bool = False


class Replay:
    """A base for an estimator's or a pipeline's class. It answers for one part's rows without running the steps."""

    part: Part | None = None  # a clone has none, and behaves as the original class does
    prediction: Prediction | None = None

    def predict(self, X: Any) -> Any:
        if self._knows(X) and self.prediction is not None:
            return Tunable(last_step(self)[1]).predictions(self.prediction.values)
        return self._afresh("predict", X)

    @available_if(lambda self: hasattr(super(), "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        if self._knows(X) and self.prediction is not None and self.prediction.probabilities is not None:
            return Tunable(last_step(self)[1]).probabilities(self.prediction.probabilities)
        return self._afresh("predict_proba", X)

    def score(self, X: Any, y: Any, *arguments: Any, **named: Any) -> Any:
        original = DEFAULT_SCORES.get(type(last_step(self)[1]).score)
        if original is None:
            return super().score(X, y, *arguments, **named)  # type: ignore[misc]
        # These call nothing but predict, so they serve a whole pipeline too.
        return (RegressorMixin if original == "r2" else ClassifierMixin).score(self, X, y, *arguments, **named)

    def _knows(self, X: Any) -> bool:
        return self.part is not None and X is self.part.X

    def _afresh(self, method: str, X: Any) -> Any:
        model = last_step(self)[1]
        if model is not self and self.part is not None and self.part.leaves_out and self._knows(X):
            return getattr(model, method)(None)  # transforming the rows again could change their last bits
        return getattr(super(), method)(X)


@cache
def _replaying_class(kind: type) -> type:
    return type(kind.__name__, (Replay, kind), {})


def replaying(estimator: Any, part: Part, prediction: Prediction | None) -> Any:
    """A copy of a fitted candidate that answers for the part's rows from its prediction, and for others by a search."""
    kind: Any = type(estimator)
    replay: Any = object.__new__(_replaying_class(kind))
    vars(replay).update(vars(estimator), part=part, prediction=prediction)
    return replay
