"""What the nearest donors of some rows say about one column."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.search.results import Floats

#: The farthest donor keeps this share of the nearest one's weight.
_LEAST_WEIGHT = 0.02
#: A number is copied from the donors only if so many have it, and not because the nearest one outweighs the rest.
_FEWEST_AGREEING = 3


class Votes(NamedTuple):
    """Each array is rows × donors, from the nearest donor on."""

    weights: Floats  # each row's sum to 1
    values: Floats  # the donors' own
    adjusted: Floats  # those values, with each number corrected for how its row differs from the one that asks

    @classmethod
    def of(cls, distances: Floats, values: Floats, corrections: Floats, k: int) -> Self:
        """The votes of the first k donors. Their weights fall towards the distance of the next one."""
        reach = distances[:, : k + 1][:, -1:]
        weights = (1 - distances[:, :k] / np.where(reach > 0, reach, 1)) ** 2
        weights += _LEAST_WEIGHT * weights[:, :1] + np.finfo(float).eps  # donors that are equally far vote alike
        return cls(weights / weights.sum(axis=1, keepdims=True), values[:, :k], values[:, :k] + corrections[:, :k])

    def average(self, entries: NDArray[Any]) -> Floats:
        """For each row, the weighted mean of something about each of its donors."""
        return np.einsum("rd,rd->r", self.weights, entries)

    def share_of(self, values: Floats) -> Floats:
        """The part of each row's vote that goes to its one of ``values``."""
        return self.average(self.values == values[:, None])

    def commonest(self) -> tuple[Floats, Floats]:
        """The value with the most weight, and its share."""
        values, shares = self._shares()
        best = np.arange(len(values)), shares.argmax(axis=1)
        return values[best], shares[best]

    def mean(self) -> Floats:
        return self.average(self.adjusted)

    def number(self) -> Floats:
        """The mean or, where most of the vote goes to one value such as 0, that value."""
        commonest, share = self.commonest()
        is_agreed = (share > 0.5) & (np.sum(self.values == commonest[:, None], axis=1) >= _FEWEST_AGREEING)
        return np.where(is_agreed, commonest, self.mean())

    def brier_score(self, labels: Floats) -> float:
        """The mean squared error of the labels' shares."""
        return float(np.mean(np.sum(self._shares()[1] ** 2, axis=1) - 2 * self.share_of(labels) + 1))

    def _shares(self) -> tuple[Floats, Floats]:
        """Each row's values in order. The last of equal values has their whole weight, and the others have none."""
        order = self.values.argsort(axis=1, kind="stable")
        values, weights = np.take_along_axis(self.values, order, 1), np.take_along_axis(self.weights, order, 1)
        totals, is_last = weights.cumsum(axis=1), np.diff(values, axis=1, append=np.nan) != 0
        return values, np.diff(np.maximum.accumulate(totals * is_last, axis=1), axis=1, prepend=0)
