"""Choose which members of the ensemble vote and with what shares, and what turns their vote into a prediction."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.calibration import Calibration, blend_classes, blend_means
from nearkin.auto.ensemble import KERNEL_MEMBERS, Tally
from nearkin.auto.forest import Growth
from nearkin.auto.intervals import Intervals, with_even_blend
from nearkin.auto.scoring import ClassObjective, Objective
from nearkin.auto.space import shares_of
from nearkin.search.results import Floats

#: A forest with a smaller share of the vote is not worth growing, storing and asking.
_LEAST_FOREST_SHARE = 0.04


class HeldOut(NamedTuple):
    """The targets and the sample weights of the held-out rows."""

    truth: NDArray[Any]
    weights: Floats


class Vote(NamedTuple):
    """How the ensemble votes, the estimator's ``_decision_state``, and the error of both on the held-out rows."""

    pool: int
    growths: list[Growth]
    blend: Floats
    decision: dict[str, Any]
    error: float


def choose_vote(
    objective: Objective,
    tally: Tally,
    held: HeldOut,
    pool: int,
    growths: Sequence[Growth],
    copy_smoothing: float | None,
) -> Vote:
    """``tally`` has the votes of each member, with a forest for each of the ``growths``."""
    blend, calibration = _blend(objective, tally, held)
    is_kept = (np.arange(len(blend)) < KERNEL_MEMBERS) | (blend >= _LEAST_FOREST_SHARE)
    if not is_kept.all():
        tally = tally._replace(votes=tally.votes[is_kept])
        blend, calibration = _blend(objective, tally, held)
    if isinstance(objective, ClassObjective):
        assert calibration is not None
        calibration = calibration._replace(copy_smoothing=copy_smoothing or calibration.smoothing)
        votes = tally.blended(blend[None]).votes[0]
        probabilities = calibration.probabilities(votes, objective.prior, tally.remoteness, tally.has_copy)
        class_weights = objective.class_weights(probabilities, *held)
        predictions = shares_of(probabilities * class_weights)
        decision = {"class_weights": class_weights, **calibration._asdict()}
    else:
        tally = tally.blended(with_even_blend(blend))
        predictions = tally.votes[0, :, :1].clip(*objective.bounds)
        decision = {"intervals": Intervals.calibrate(tally, predictions[:, 0] - held.truth, held.weights)._asdict()}
    kept = [growth for growth, keep in zip(growths, is_kept[KERNEL_MEMBERS:], strict=True) if keep]
    return Vote(pool, kept, blend, decision, float(objective.errors(predictions[:, None], *held)[0]))


def _blend(objective: Objective, tally: Tally, held: HeldOut) -> tuple[Floats, Calibration | None]:
    if isinstance(objective, ClassObjective):
        return blend_classes(tally, *held, objective.prior)
    return blend_means(tally.votes[..., 0], *held, objective.power), None
