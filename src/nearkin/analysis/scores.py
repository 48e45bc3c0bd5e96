"""Scores on the test rows, with 95% intervals, beside the score of guessing."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import binomtest

from nearkin.analysis.summary import Score, Task
from nearkin.auto.scoring import canonical_scoring, positive_class
from nearkin.columns import TypedTable
from nearkin.search.results import Floats
from nearkin.tuning.quick_scorers import OF_PROBABILITIES, Measure, measure
from nearkin.wording import quote

_LABELS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "f1_macro": "Macro F1",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
    "r2": "R²",
    "mae": "Mean absolute error",
}
_LOSSES = {"log_loss": "neg_log_loss", "mae": "neg_mean_absolute_error"}
_FEWEST_ROWS = 10  # resampling fewer proves nothing
#: Beside a class with over this share of the rows, all others are rare.
_DOMINANT_SHARE = 2 / 3
#: Among up to this many classes, so is any with under this share.
_FEW_CLASSES, _SMALL_SHARE = 4, 0.1
_MOST_RARE = 2


def scoring_name(asked: str | None, task: Task) -> str:
    """The score that ``--scoring`` means, with a loss under its own name and not as a negated score."""
    name = canonical_scoring(asked and asked.lower().replace("-", "_"), task)
    return next((loss for loss, negated in _LOSSES.items() if negated == name), name)


def scikit_learn_name(name: str) -> str:
    return _LOSSES.get(name, name)


def is_loss(name: str) -> bool:
    return name in _LOSSES


def score_label(name: str) -> str:
    return _LABELS[name]


def error_label(name: str) -> str:
    """What to call a score once it is turned so that lower is better."""
    label = _LABELS[name]
    return "Error rate" if name == "accuracy" else label if name in _LOSSES else f"1 − {label}"


@dataclass(frozen=True, eq=False)
class Outcome:
    """Test rows' targets beside what a model, and what guessing, made of them. Classes are codes into ``classes``."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    guess: float  # the commonest class or the mean of the training rows
    classes: list[str] | None = None
    probabilities: Floats | None = None
    frequencies: Floats | None = None  # of the classes in the training rows
    groups: NDArray[np.int64] | None = None
    positive: int | None = None  # of two classes, the one that F1 is about
    ranges: Floats | None = None  # the low and the high end around each prediction of a regression

    def take(self, rows: NDArray[Any]) -> "Outcome":
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            groups=None if self.groups is None else self.groups[rows],
            ranges=None if self.ranges is None else self.ranges[rows],
        )

    def guessed(self) -> "Outcome":
        chances = None
        if self.probabilities is not None and self.frequencies is not None:
            chances = np.broadcast_to(self.frequencies, self.probabilities.shape)
        return replace(self, predicted=np.full_like(self.predicted, self.guess), probabilities=chances)


class Scored(NamedTuple):
    """A model's scores, with the one to trust first, and the rows that it is about."""

    scores: list[Score]
    first_outcome: Outcome


def rare_codes(frequencies: Floats | None) -> list[int]:
    """The rare classes that a summary leads with, given their shares of the training rows; the largest first."""
    if frequencies is None:
        return []
    classes = np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies)].tolist()
    if frequencies.max() > _DOMINANT_SHARE:
        return classes[1:][:_MOST_RARE]
    return [code for code in classes if frequencies[code] < _SMALL_SHARE and len(classes) <= _FEW_CLASSES][:_MOST_RARE]


def class_names(labels: Any) -> pl.Series:
    return pl.Series(labels).cast(pl.String)


def outcome_of(estimator: Any, X: TypedTable, y: NDArray[Any], groups: Any = None) -> Outcome:
    """Predict the rows X, whose targets are y."""
    trained = estimator.training_targets()
    if not hasattr(estimator, "classes_"):
        return Outcome(y, estimator.predict(X), float(trained.mean()), groups=groups)
    known = class_names(estimator.classes_).to_list()
    classes = known + sorted(set(class_names(y).unique()) - set(known))

    def codes(labels: Any) -> NDArray[np.intp]:
        return class_names(labels).cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.intp)

    frequencies = np.bincount(codes(trained), minlength=len(classes)) / len(trained)
    if estimator.scoring_ in OF_PROBABILITIES or len(known) == 2 or rare_codes(frequencies):
        predicted, probabilities = estimator.predict_with_proba(X)
        probabilities = np.pad(probabilities, ((0, 0), (0, len(classes) - len(known))))
    else:
        predicted, probabilities = estimator.predict(X), None
    positive = positive_class(estimator.classes_, frequencies) if len(known) == 2 else None
    guess = int(frequencies.argmax())
    return Outcome(codes(y), codes(predicted), guess, classes, probabilities, frequencies, groups, positive)


def score(outcome: Outcome, name: str, about: str, seed: int) -> tuple[Score, bool]:
    """The score with its interval, and whether it is clearly better than guessing on the same rows."""
    measures = measure_of(outcome, name), measure_of(outcome.guessed(), name)
    count = len(outcome.truth)
    units = np.arange(count) if outcome.groups is None else np.unique(outcome.groups, return_inverse=True)[1]
    random, n_units = np.random.default_rng(seed), int(units.max()) + 1
    draws = []
    with np.errstate(all="ignore"):
        value, baseline = (one(None) for one in measures)
        for _ in range(int(np.clip(5e6 // count, 200, 1000))):
            counts = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)[units].astype(np.float64)
            draws.append([one(counts) for one in measures])
    resampled = np.array(draws)
    resampled = resampled[np.isfinite(resampled).all(axis=1)]
    low, high, gain = np.nan, np.nan, np.nan
    if len(resampled):
        low, high = np.percentile(resampled[:, 0], [2.5, 97.5])
        gain = np.percentile((resampled[:, 0] - resampled[:, 1]) * (-1 if name in _LOSSES else 1), 2.5)
    # Resampling a perfect score gives an interval of no width, so shares of rows also get Wilson's.
    if name == "accuracy" or (value == 1 and outcome.classes is not None and name not in _LOSSES):
        wilson = binomtest(round(value * count), count).proportion_ci(method="wilson")
        low, high = wilson if outcome.groups is None else (min(low, wilson[0]), max(high, wilson[1]))
    label = _LABELS[name]
    if name == "f1" and outcome.classes is not None:
        label = "Macro F1" if outcome.positive is None else f"F1 of {quote(outcome.classes[outcome.positive])}"
    beats_guessing = bool(gain > 0) and count >= _FEWEST_ROWS
    return Score(name, label, value, float(low), float(high), baseline, count, about), beats_guessing


def measure_of(outcome: Outcome, name: str) -> Measure:
    """The score of these rows, with a loss under its own sign."""
    scorer = scikit_learn_name(name)
    given = outcome.probabilities if scorer in OF_PROBABILITIES else outcome.predicted
    assert given is not None
    signed = measure(scorer, outcome.truth, given, len(outcome.classes or ()), outcome.positive)
    return (lambda counts: -signed(counts)) if name in _LOSSES else signed
