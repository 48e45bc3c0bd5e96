"""The scores, for the search of parameters, for the automatic models and for the command's summary.

They lack the checks of their input that take most of scikit-learn's time. Each does scikit-learn's arithmetic in
scikit-learn's order, since a last digit can decide which candidate is best.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from nearkin.search.results import Floats, Integers

#: The score of fixed predictions, given how often each row counts (None for once each). A bootstrap varies only that.
Measure = Callable[[Floats | None], float]

OF_PROBABILITIES = ("neg_brier_score", "neg_log_loss", "roc_auc", "roc_auc_ovr")
_OF_CLASSES = ("precision", "recall", "f1")
_OF_ERRORS: dict[str, Callable[[Floats, Floats | None], Any]] = {
    "neg_mean_absolute_error": lambda errors, counts: -np.average(np.abs(errors), weights=counts),
    "neg_mean_squared_error": lambda errors, counts: -np.average(errors**2, weights=counts),
    "neg_root_mean_squared_error": lambda errors, counts: -np.sqrt(np.average(errors**2, weights=counts)),
    "neg_median_absolute_error": lambda errors, counts: -np.median(np.abs(errors).repeat(_whole(counts))),
}


class QuickScorer(NamedTuple):
    """A function of one candidate's class codes or means or, with ``takes_probabilities``, of its probabilities."""

    score: Callable[[NDArray[Any]], Any]
    takes_probabilities: bool = False


def quick_scorer(name: str, truth: NDArray[Any], classes: NDArray[Any] | None = None) -> QuickScorer | None:
    """The scorer of that name for one output, or None where scikit-learn's own has to do the work or raise.

    In classification, ``truth`` holds positions in ``classes``.
    """
    if classes is None:
        is_usable = name in ("r2", *_OF_ERRORS) and np.ptp(truth) > 0
        return QuickScorer(lambda means: measure(name, truth, means)(None)) if is_usable else None
    n_classes, labels = len(classes), classes.tolist()
    if name in OF_PROBABILITIES:
        if n_classes < 2 or (n_classes > 2 and name == "roc_auc") or not np.bincount(truth, minlength=n_classes).all():
            return None
        second = 1 if n_classes == 2 else None
        return QuickScorer(lambda chances: measure(name, truth, _as_scored(chances), n_classes, second)(None), True)
    kind, _, average = name.partition("_")
    if name in ("accuracy", "balanced_accuracy") or (kind in _OF_CLASSES and average in ("macro", "weighted")):
        return QuickScorer(lambda codes: measure(name, truth, codes, n_classes)(None))
    if name in _OF_CLASSES and n_classes == 2 and 1 in labels:
        return QuickScorer(lambda codes: measure(name, truth, codes, n_classes, labels.index(1))(None))
    return None


def measure(
    name: str, truth: NDArray[Any], given: NDArray[Any], n_classes: int = 0, positive: int | None = None
) -> Measure:
    """The score that scikit-learn knows by this name. Higher is better, and it is NaN where it is undefined.

    ``given`` holds means, class codes or, for the names in ``OF_PROBABILITIES``, a probability for each class.
    ``positive`` is the class that "f1" and "roc_auc" are about. Without one, they are the mean over the classes.
    """
    if name == "r2":
        return lambda counts: _r2(truth, given, counts)
    if name in _OF_ERRORS:
        return lambda counts: float(_OF_ERRORS[name](truth - given, counts))
    if name in ("roc_auc", "roc_auc_ovr"):
        codes = np.unique(truth) if positive is None else [positive]
        curves = [RocCurve(truth == code, given[:, code]) for code in codes]
        return lambda counts: _defined_mean(np.array([curve.area(counts) for curve in curves]))
    if name == "accuracy":
        return _mean_of(given == truth)
    if name == "neg_log_loss":
        return _mean_of(-log_losses(truth, given))
    if name == "neg_brier_score":
        return _mean_of(-brier_losses(truth, given) / (2 if n_classes == 2 else 1))
    return lambda counts: _by_class(name, truth, given, n_classes, positive, counts)


def log_losses(truth: Integers, probabilities: Floats) -> Floats:
    """Each row's loss. The classes are on the last axis, and any axes between stay."""
    tiny = np.finfo(np.float64).eps
    return -xlogy(1, probabilities[np.arange(len(truth)), ..., truth].clip(tiny, 1 - tiny))


def brier_losses(truth: Integers, probabilities: Floats) -> Floats:
    """Each row's sum of squared errors over the classes, with the axes of ``log_losses``."""
    errors = np.array(probabilities)
    errors[np.arange(len(truth)), ..., truth] -= 1
    return np.square(errors, out=errors).sum(axis=-1)


class RocCurve:
    """The rows in the order of their probability of one class. Rows with equal probabilities share a step."""

    def __init__(self, is_positive: NDArray[np.bool_], chances: Floats) -> None:
        self._is_positive, self._steps = is_positive, np.unique(-chances, return_inverse=True)[1]

    def area(self, counts: Floats | None) -> float:
        """The chance that a positive row is ranked above a negative one, with ties counting half."""
        found, false = self._passed(counts)
        if not (found[-1] and false[-1]):
            return np.nan
        corners = np.ones(len(found), bool)
        corners[1:-1] = (np.diff(false, 2) != 0) | (np.diff(found, 2) != 0)
        return float(np.trapezoid(np.append(0, found[corners]) / found[-1], np.append(0, false[corners]) / false[-1]))

    def outranked(self) -> Floats:
        """For each positive row, the share of the negative ones that rank above it. The mean is 1 − ``area``."""
        false, steps = np.append(0, self._passed(None)[1]), self._steps[self._is_positive]
        return (false[steps] + false[steps + 1]) / (2 * false[-1])

    def _passed(self, counts: Floats | None) -> tuple[Floats, Floats]:
        """How many positive and negative rows there are up to each step."""
        sides = self._is_positive, ~self._is_positive
        found, false = (np.bincount(self._steps, side if counts is None else side * counts) for side in sides)
        return np.cumsum(found, dtype=np.float64), np.cumsum(false, dtype=np.float64)


def _mean_of(values: NDArray[Any]) -> Measure:
    return lambda counts: float(values.mean() if counts is None else counts @ values / counts.sum())


def _defined_mean(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _whole(counts: Floats | None) -> Any:
    return 1 if counts is None else counts.astype(np.intp)


def _r2(truth: Floats, means: Floats, counts: Floats | None) -> float:
    if np.ptp(truth if counts is None else truth[counts > 0]) == 0:
        return np.nan
    weights = 1 if counts is None else counts
    spread = (weights * (truth - np.average(truth, weights=counts)) ** 2).sum()
    return float(1 - (weights * (truth - means) ** 2).sum() / spread)


def _by_class(
    name: str, truth: Integers, codes: NDArray[Any], n_classes: int, positive: int | None, counts: Floats | None
) -> float:
    """Precision, recall or F1, of one class or averaged over those that occur. Balanced accuracy is a mean recall."""
    kind, _, average = name.partition("_")
    right = codes == truth
    hits = np.bincount(truth, right if counts is None else right * counts, n_classes)
    support, predicted = np.bincount(truth, counts, n_classes), np.bincount(codes, counts, n_classes)
    whole = {"precision": predicted, "f1": (predicted + support) / 2}.get(kind, support)
    values = hits / np.where(whole > 0, whole, 1)
    if positive is not None and not average:
        return float(values[positive])
    occurs = (support if name == "balanced_accuracy" else predicted + support) > 0
    return float(np.average(values[occurs], weights=support[occurs] if average == "weighted" else None))


def _as_scored(probabilities: Floats) -> Floats:
    """Of two classes, a scorer is handed the second's probability only."""
    return np.stack([1 - probabilities[:, 1], probabilities[:, 1]], 1) if probabilities.shape[1] == 2 else probabilities
