"""The common scorers, without the checks of their input that take most of scikit-learn's time.

Each does scikit-learn's arithmetic in scikit-learn's order, since a last digit can decide which candidate is best.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from nearkin.search.results import Floats, Integers


class QuickScorer(NamedTuple):
    """A function of one candidate's class codes or means or, with ``takes_probabilities``, of its probabilities."""

    score: Callable[[NDArray[Any]], Any]
    takes_probabilities: bool = False


def quick_scorer(name: str, truth: NDArray[Any], classes: NDArray[Any] | None = None) -> QuickScorer | None:
    """The scorer of that name for one output, or None where scikit-learn's own has to do the work or raise.

    In classification, ``truth`` holds positions in ``classes``.
    """
    if classes is None:
        is_usable = name in _OF_ERRORS and np.ptp(truth) > 0
        return QuickScorer(lambda means: _OF_ERRORS[name](truth - means, truth)) if is_usable else None
    support = np.bincount(truth, minlength=len(classes))
    if name == "accuracy":
        return QuickScorer(lambda codes: np.count_nonzero(codes == truth) / len(truth))
    if name == "balanced_accuracy":
        return QuickScorer(lambda codes: np.mean(_hits(truth, codes, len(support))[support > 0] / support[support > 0]))
    measure, _, average = name.partition("_")
    if measure in ("precision", "recall", "f1"):
        if average in ("macro", "weighted"):
            return QuickScorer(partial(_averaged, measure, average, truth, support))
        if not average and len(classes) == 2 and 1 in (labels := classes.tolist()):
            return QuickScorer(lambda codes: _by_class(measure, truth, support, codes)[0][labels.index(1)])
    if name in _OF_PROBABILITIES and support.all() and len(classes) > 1 and (len(classes) == 2 or name != "roc_auc"):
        return QuickScorer(partial(_OF_PROBABILITIES[name], truth), takes_probabilities=True)
    return None


def _hits(truth: Integers, codes: NDArray[Any], n_classes: int) -> Floats:
    return np.bincount(truth, codes == truth, n_classes).astype(np.float64)


def _by_class(measure: str, truth: Integers, support: Integers, codes: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
    """Each class's precision, recall or F1, and whether the class occurs at all."""
    predicted = np.bincount(codes, minlength=len(support))
    whole = {"precision": predicted, "recall": support, "f1": (predicted + support) / 2}[measure]
    return _hits(truth, codes, len(support)) / np.where(whole > 0, whole, 1), predicted + support > 0


def _averaged(measure: str, average: str, truth: Integers, support: Integers, codes: NDArray[Any]) -> float:
    values, occurs = _by_class(measure, truth, support, codes)
    return np.average(values[occurs], weights=support[occurs] if average == "weighted" else None)


def _area_under_roc(positive: NDArray[np.bool_], chances: Floats) -> float:
    order = np.argsort(-chances)
    ends = np.append(np.flatnonzero(np.diff(chances[order])), len(order) - 1)
    found = np.cumsum(positive[order])[ends]
    false = ends + 1 - found
    corners = np.ones(len(ends), bool)
    corners[1:-1] = (np.diff(false, 2) != 0) | (np.diff(found, 2) != 0)
    return float(np.trapezoid(np.append(0, found[corners]) / found[-1], np.append(0, false[corners]) / false[-1]))


def _roc_auc(truth: Integers, probabilities: Floats) -> float:
    n_classes = probabilities.shape[1]
    codes = [1] if n_classes == 2 else range(n_classes)
    return float(np.mean([_area_under_roc(truth == code, probabilities[:, code]) for code in codes]))


def _as_scored(probabilities: Floats) -> Floats:
    """Of two classes, a scorer is handed the second's probability only."""
    return np.stack([1 - probabilities[:, 1], probabilities[:, 1]], 1) if probabilities.shape[1] == 2 else probabilities


def _log_likelihood(truth: Integers, probabilities: Floats) -> float:
    tiny = np.finfo(np.float64).eps
    return xlogy(1, _as_scored(probabilities)[np.arange(len(truth)), truth].clip(tiny, 1 - tiny)).mean()


def _negated_brier(truth: Integers, probabilities: Floats) -> float:
    n_classes = probabilities.shape[1]
    errors = ((truth[:, None] == np.arange(n_classes)) - _as_scored(probabilities)) ** 2
    return -errors.sum(axis=1).mean() / (2 if n_classes == 2 else 1)


_OF_PROBABILITIES: dict[str, Callable[[Integers, Floats], float]] = {
    "neg_brier_score": _negated_brier,
    "neg_log_loss": _log_likelihood,
    "roc_auc": _roc_auc,
    "roc_auc_ovr": _roc_auc,
}
_OF_ERRORS: dict[str, Callable[[Floats, Floats], Any]] = {
    "r2": lambda errors, truth: 1 - (errors**2).sum() / ((truth - truth.mean()) ** 2).sum(),
    "neg_mean_absolute_error": lambda errors, _: -np.abs(errors).mean(),
    "neg_mean_squared_error": lambda errors, _: -(errors**2).mean(),
    "neg_median_absolute_error": lambda errors, _: -np.median(np.abs(errors)),
    "neg_root_mean_squared_error": lambda errors, _: -np.sqrt((errors**2).mean()),
}
