"""Choose which members of the ensemble vote and with what shares, and what turns their vote into a prediction."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.calibration import blend_classes, blend_means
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
    """How the ensemble votes, the estimator's ``_decision_state``, and how well both do on the held-out rows."""

    growths: list[Growth]
    blend: Floats
    decision: dict[str, Any]
    loss: float
    error: float


def choose_vote(
    objective: Objective, tally: Tally, held: HeldOut, growths: Sequence[Growth], least_gain: float
) -> Vote:
    """``tally`` has the votes of each member, with a forest for each of the ``growths``.

    The forests are dropped unless they lower the loss by the share ``least_gain``.
    """
    vote = _fit_vote(objective, tally, held, list(growths))
    is_kept = vote.blend[KERNEL_MEMBERS:] >= _LEAST_FOREST_SHARE
    if not is_kept.all():
        members = [*range(KERNEL_MEMBERS), *(KERNEL_MEMBERS + np.flatnonzero(is_kept))]
        vote = _fit_vote(objective, tally._replace(votes=tally.votes[members]), held, list(compress(growths, is_kept)))
    if least_gain and vote.growths:
        without = _fit_vote(objective, tally._replace(votes=tally.votes[:KERNEL_MEMBERS]), held, [])
        return vote if vote.loss < (1 - least_gain) * without.loss else without
    return vote


def _fit_vote(objective: Objective, tally: Tally, held: HeldOut, growths: list[Growth]) -> Vote:
    if isinstance(objective, ClassObjective):
        blend, calibration = blend_classes(tally, *held, objective.prior)
        votes = tally.blended(blend[None]).votes[0]
        probabilities = calibration.probabilities(votes, objective.prior, tally.remoteness, tally.has_copy)
        class_weights = objective.class_weights(probabilities, *held)
        predictions = shares_of(probabilities * class_weights)[:, None]
        decision = {"class_weights": class_weights, **calibration._asdict()}
    else:
        blend = blend_means(tally.votes[..., 0], *held, objective.power)
        tally = tally.blended(with_even_blend(blend))
        predictions = tally.votes[0, :, None, :1].clip(*objective.bounds)
        decision = {"intervals": Intervals.calibrate(tally, predictions.ravel() - held.truth, held.weights)._asdict()}
    loss = float(np.mean(objective.losses(predictions, held.truth)[:, 0] * held.weights))
    return Vote(growths, blend, decision, loss, float(objective.errors(predictions, *held)[0]))
