"""From the members' votes to a prediction: their blend and, for classes, probabilities that can be believed.

All that is fitted here is fitted on held-out rows. It has at most ten parameters, each drawn to a neutral value.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from nearkin.auto.ensemble import Tally
from nearkin.auto.space import shares_of
from nearkin.search.results import Floats, Integers

#: What a parameter costs at a distance of 1 from its neutral value, in units of one row's log loss.
_PENALTY = 0.3
_STEPS = 30
#: The neutral smoothing allows for this many rows among the held-out ones that no vote could have foreseen.
_NEUTRAL_SURPRISES = 3
_MOST_SMOOTHING = 0.45
#: Added to a remoteness, which is typically near 1, so that a row among its equals is not infinitely sure.
_LEAST_REMOTENESS = 0.1


class Calibration(NamedTuple):
    """How class shares become probabilities.

    The shares are raised to ``power``, which sharpens or flattens them, and multiplied by the class frequencies to
    ``prior_power``. Then a part, the smoothing, goes to the class frequencies. That part grows with the remoteness, so
    that rows with a unanimous vote have an order too. It may also grow with how common the voted classes are: some
    customers leave for no reason that the table shows, while hardly any stay against all signs.
    A query whose exact copies took the vote gets their plain shares, with ``copy_smoothing``.
    """

    smoothing: float
    copy_smoothing: float
    power: float = 1.0
    prior_power: float = 0.0
    remoteness_power: float = 0.0
    commonness_power: float = 0.0

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """A file of version 1 has only the smoothing."""
        given = {name: float(state[name]) for name in cls._fields if name in state}
        found = cls(**{"copy_smoothing": given["smoothing"]} | given)
        if not (
            0 < found.smoothing < 1
            and 0 < found.copy_smoothing < 1
            and 0 < found.power <= 10
            and abs(found.prior_power) <= 2
            and 0 <= found.remoteness_power <= 10
            and 0 <= found.commonness_power <= 10
        ):
            raise ValueError("The stored calibration is not sound.")
        return found

    def split(
        self, votes: Floats, prior: Floats, remoteness: Floats, has_copy: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        """The part of each probability that comes from the voters (queries × classes), and each query's smoothing."""
        shares = votes
        if (self.power, self.prior_power) != (1, 0):
            shares = shares_of(votes**self.power * prior**self.prior_power)
        commonness = (shares * prior).sum(axis=1)
        factors = (remoteness + _LEAST_REMOTENESS) ** self.remoteness_power * commonness**self.commonness_power
        smoothing = np.minimum(self.smoothing * factors, _MOST_SMOOTHING)
        if has_copy.any():
            shares = np.where(has_copy[:, None], votes, shares)
            smoothing = np.where(has_copy, self.copy_smoothing, smoothing)
        return shares * (1 - smoothing[:, None]), smoothing

    def probabilities(self, votes: Floats, prior: Floats, remoteness: Floats, has_copy: NDArray[np.bool_]) -> Floats:
        voted, smoothing = self.split(votes, prior, remoteness, has_copy)
        return voted + smoothing[:, None] * prior


def blend_classes(tally: Tally, truth: Integers, weights: Floats, prior: Floats) -> tuple[Floats, Calibration]:
    """The members' shares and the calibration with the least log loss. ``tally`` has each member's own votes."""
    n_members, n_rows, _ = tally.votes.shape
    # Only the classes that got a vote matter, which is a small part of thousands. The true one goes first.
    support = tally.votes.sum(axis=0)
    support[np.arange(n_rows), truth] = np.inf
    columns = np.argsort(-support, axis=1, kind="stable")[:, : np.count_nonzero(support, axis=1).max()]
    votes, priors = np.take_along_axis(tally.votes, columns[None], axis=2), prior[columns]

    def unpack(parameters: Floats) -> tuple[Floats, Calibration]:
        smoothing, remoteness_power, power, prior_power, commonness_power = map(float, parameters[:5])
        smoothing = min(math.exp(2 * smoothing) * _NEUTRAL_SURPRISES / (n_rows + 2), _MOST_SMOOTHING)
        powers = math.exp(power), prior_power / 4, 1 + remoteness_power, commonness_power
        return softmax(parameters[5:]), Calibration(smoothing, smoothing, *powers)

    def loss(parameters: Floats) -> float:
        blend, calibration = unpack(parameters)
        voted, smoothing = calibration.split(
            np.einsum("m,mrc->rc", blend, votes), priors, tally.remoteness, tally.has_copy
        )
        return -float((weights * np.log(voted[:, 0] + smoothing * priors[:, 0])).sum())

    # A lone member is a vote that the caller has fixed, or that of a tiny table. Its shares are only smoothed.
    powers = [(-1.5, 1.5), (-4.0, 4.0), (0.0, 3.0)] if n_members > 1 else [(0.0, 0.0)] * 3
    bounds = [(-1.2, 6.0), (-0.75, 3.0), *powers]
    return unpack(minimise(loss, bounds + [(-6, 6)] * n_members))


def blend_means(means: Floats, truth: Floats, weights: Floats, power: int) -> Floats:
    """The members' shares with the least mean ``|error| ** power``, given their predictions (members × rows)."""
    errors = means - truth
    errors /= np.abs(errors).max() or 1

    def loss(parameters: Floats) -> float:
        """Minus the log likelihood of normal or Laplace errors of unknown size, which has the unit of a log loss."""
        blended = np.einsum("m,mr->r", softmax(parameters), errors)
        return float(len(truth) / power * np.log((weights * np.abs(blended) ** power).mean() + 1e-30))

    return softmax(minimise(loss, [(-6, 6)] * len(means)))


def minimise(loss: Callable[[Floats], float], bounds: Sequence[tuple[float, float]]) -> Floats:
    """The parameters with the least penalised loss. Zeros are neutral."""
    from scipy.optimize import minimize

    def penalised(parameters: Floats) -> float:
        return loss(parameters) + _PENALTY * float(np.square(parameters).sum())

    return np.asarray(minimize(penalised, np.zeros(len(bounds)), bounds=bounds, options={"maxiter": _STEPS}).x)
