"""What each ``scoring`` means: the loss that choices minimise, the class weights, and the score that is reported.

Accuracy and F1 jump when a single row changes sides, so choosing by them would mostly choose noise. Choices follow
the Brier score of the probabilities instead, weighted as the score weighs the classes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.sample import Sample
from nearkin.auto.space import power_of_two, shares_of
from nearkin.search.results import Floats, Integers
from nearkin.tuning.quick_scorers import OF_PROBABILITIES, RocCurve, brier_losses, log_losses, measure

#: The names that ``scoring`` takes. The first is the default.
SCORINGS = {
    "classification": ("accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc", "neg_log_loss"),
    "regression": ("r2", "neg_mean_absolute_error"),
}
_ALIASES = {"log_loss": "neg_log_loss", "mae": "neg_mean_absolute_error", "absolute_error": "neg_mean_absolute_error"}


def canonical_scoring(scoring: Any, task: str) -> str:
    """The name in ``SCORINGS`` that a ``scoring`` argument stands for."""
    name = SCORINGS[task][0] if scoring is None else _ALIASES.get(str(scoring), scoring)
    if name not in SCORINGS[task]:
        raise ValueError(f"scoring for {task} must be one of {', '.join(SCORINGS[task])}; got {scoring!r}.")
    return name


def error_of(scoring: str, score: Any) -> Any:
    """The loss itself, or else 1 − the score. Applied to an error, it gives the score back."""
    return -score if scoring.startswith("neg_") else 1 - score


def positive_class(classes: NDArray[Any], counts: NDArray[Any]) -> int:
    """The place of the class whose F1 counts: that of the label 1 or True if there is one, else the rarer class's."""
    ones = [place for place, label in enumerate(classes.tolist()) if label in (1, "1")]
    return ones[0] if ones else int(counts[1] <= counts[0])


@dataclass(frozen=True)
class MeanObjective:
    """Scores averages. ``bounds`` is the range of the training targets, which a correction may not leave."""

    scoring: str
    bounds: tuple[float, float]

    def predictions(self, votes: Floats, truth: Floats, ks: Integers) -> Floats:
        """The predictions that votes at several k give (rows × ks × 1)."""
        return votes.clip(*self.bounds)

    @property
    def power(self) -> int:
        """That of an error in the loss."""
        return 2 if self.scoring == "r2" else 1

    def losses(self, predictions: Floats, truth: Floats) -> Floats:
        """Each row's loss at each k, in a unit in which its square neither overflows nor vanishes."""
        return np.abs((predictions[..., 0] - truth[:, None]) / self._unit) ** self.power

    def errors(self, predictions: Floats, truth: Floats, weights: Floats | None = None) -> Floats:
        """1 − R², or the mean absolute error, at each k."""
        truth, unit = truth / self._unit, 1 if self.scoring == "r2" else self._unit
        scores = np.array(
            [measure(self.scoring, truth, means)(weights) for means in predictions[..., 0].T / self._unit]
        )
        return error_of(self.scoring, np.nan_to_num(scores, nan=1.0)) * unit  # equal targets leave nothing to explain

    @property
    def _unit(self) -> float:
        return power_of_two(self.bounds[1] - self.bounds[0])


@dataclass(frozen=True)
class ClassObjective:
    """Scores votes. ``prior`` has the class frequencies, and ``positive`` is the class that "f1" is about."""

    scoring: str
    prior: Floats
    positive: int

    def predictions(self, votes: Floats, truth: Integers, ks: Integers) -> Floats:
        """The class-weighted probabilities that votes at several k give (rows × ks × classes).

        They are smoothed as much as minimises the Brier score: never by less than a tenth of a vote, nor by half.
        """
        excess = votes - self.prior
        trust = np.einsum("rkc,rc->k", excess, (truth[:, None] == np.arange(len(self.prior))) - self.prior)
        trust /= np.einsum("rkc,rkc->k", excess, excess) + 1e-12
        smoothing = np.clip(1 - trust, 0.1 / (ks + 0.1), 0.45)
        smoothed = (1 - smoothing[:, None]) * votes + smoothing[:, None] * self.prior
        return shares_of(smoothed * self._balance(self.scoring == "balanced_accuracy"))

    def losses(self, probabilities: Floats, truth: Integers) -> Floats:
        """Each row's loss at each k."""
        if self.scoring == "neg_log_loss":
            return log_losses(truth, probabilities)
        if self.scoring == "roc_auc":
            return self._misranked(probabilities, truth)
        brier = brier_losses(truth, probabilities)
        return brier / self.prior[truth, None] if self.scoring == "balanced_accuracy" else brier

    def errors(self, probabilities: Floats, truth: Integers, weights: Floats | None = None) -> Floats:
        """1 − the score, or the log loss, at each k. Rows of one class have no AUC, which then counts as a half."""
        given = probabilities if self.scoring in OF_PROBABILITIES else probabilities.argmax(axis=2)
        positive = self.positive if len(self.prior) == 2 else None
        scores = [
            measure(self.scoring, truth, at_k, len(self.prior), positive)(weights) for at_k in given.swapaxes(0, 1)
        ]
        return error_of(self.scoring, np.nan_to_num(scores, nan=0.5))

    def class_weights(self, probabilities: Floats, truth: Integers, weights: Floats) -> Floats:
        """The factors on the probabilities (rows × classes) with which to decide. For F1, those that do best."""
        if not self.scoring.startswith("f1"):
            return self._balance(self.scoring == "balanced_accuracy")
        if self._is_binary_f1:
            odds = np.geomspace(1, 2 / self.prior[self.positive], 25)  # F1 never wants a threshold above a half
            options = np.where(np.arange(2) == self.positive, odds[:, None], 1.0)
        else:
            options = np.array([self._balance(power) for power in np.linspace(0, 1, 11)])
        errors = np.concatenate([self.errors(probabilities[:, None] * option, truth, weights) for option in options])
        steadied = np.convolve(np.pad(errors, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
        return np.asarray(options[steadied.argmin()])

    @property
    def _is_binary_f1(self) -> bool:
        return self.scoring == "f1" and len(self.prior) == 2

    def _balance(self, power: float) -> Floats:
        return (self.prior.max() / self.prior) ** power

    def _misranked(self, probabilities: Floats, truth: Integers) -> Floats:
        """Each row's part of 1 − ROC AUC (each class against the rest, averaged), scaled so that the mean is that."""
        losses, present = np.full(probabilities.shape[:2], 0.5), np.unique(truth)
        for code in present if len(present) > 1 else ():
            own = truth == code
            for step, chances in enumerate(probabilities[..., code].T):
                losses[own, step] = RocCurve(own, chances).outranked() / (own.mean() * len(present))
        return losses


Objective = ClassObjective | MeanObjective


def objective_for(scoring: str, classes: NDArray[Any], sample: Sample) -> Objective:
    """The objective for a sample, whose targets are codes into ``classes`` if there are any."""
    if not len(classes):
        return MeanObjective(scoring, (sample.targets.min(), sample.targets.max()))
    prior = shares_of(np.bincount(sample.targets, sample.weights))
    return ClassObjective(scoring, prior, positive_class(classes, prior))
