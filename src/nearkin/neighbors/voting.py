"""The last step of a vote: turn a batch into probabilities, classes or means."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nearkin.kernels import votes as kernels
from nearkin.neighbors.ballots import Ballots
from nearkin.neighbors.batches import MANY_CLASSES, VoteBatch
from nearkin.neighbors.weights import EVERY_ROW, Weights
from nearkin.search.results import Floats, Integers

Ks = Sequence[int] | Integers


@lru_cache
def _bounds(n_classes: tuple[int, ...]) -> Integers:
    """The column at which each output's classes start, and where the last one's end."""
    return np.cumsum((0, *n_classes))


class Rule(NamedTuple):
    """How votes are counted. Each method answers for several values of k at once, which must ascend.

    Parameters
    ----------
    n_classes : tuple of int, or None for regression
    weights : str, callable or None
    class_weight : "balanced", ndarray with a factor for each class of each output, or None
    vote_ties : {"lowest", "nearest"}
    everyone : Ballots
        The sum of all training rows' ballots. It is needed wherever rows or classes have weights.
    """

    n_classes: tuple[int, ...] | None
    weights: Weights = "uniform"
    class_weight: Floats | str | None = None
    vote_ties: str = "lowest"
    everyone: Ballots | None = None

    def probabilities(self, batch: VoteBatch, ks: Ks) -> Floats:
        """Queries × ks × the classes of all outputs. A query with no votes gets zeros."""
        return self.election(batch, ks)[0]

    def winners(self, batch: VoteBatch, ks: Ks) -> Integers:
        """The class codes, as queries × ks × outputs. A query with no votes gets -1."""
        is_weighted = self.everyone is not None or self.class_weight is not None
        if batch.ballots.n_columns <= MANY_CLASSES or len(self.n_classes or ()) > 1 or is_weighted:
            return self.election(batch, ks)[1]
        batch, classes, starts = batch.narrowed()
        winners = self._replace(n_classes=(batch.ballots.n_columns,)).election(batch, ks)[1]
        return np.append(classes, -1)[np.where(winners < 0, -1, starts[:, None, None] + winners)]

    def election(self, batch: VoteBatch, ks: Ks) -> tuple[Floats, Integers]:
        """``probabilities`` and ``winners`` from one count."""
        bounds, totals = _bounds(self.n_classes), self._totals(batch, ks)
        lines = totals.reshape(-1, totals.shape[2])
        winners = np.empty((len(lines), len(bounds) - 1), np.int64)
        kernels.elect(lines, bounds, winners)
        if self.vote_ties == "nearest":
            kernels.prefer_nearest(batch.entries, batch.ballots, np.array(ks, np.int64), lines, bounds, winners)
        return totals, winners.reshape(len(totals), len(ks), -1)

    def means(self, batch: VoteBatch, ks: Ks) -> Floats:
        """The weighted means, as queries × ks × outputs. A query with no votes gets NaN."""
        totals = self._totals(batch, ks)
        weights = totals[..., -1:]
        if np.count_nonzero(weights) < weights.size:
            weights[weights == 0] = np.nan
        return totals[..., :-1] / weights

    def training_totals(self, left_out: Ballots | None) -> Floats:
        """The totals of all rows that may vote on each query, in a shape that broadcasts against a batch's totals."""
        if self.everyone is None:
            raise ValueError("A rule with class weights needs the sum of all ballots.")
        return (self.everyone.dense() - (0 if left_out is None else left_out.dense()))[:, None]

    def class_factors(self, training_totals: Floats) -> Floats | float:
        """What each class's votes are multiplied by."""
        if isinstance(self.class_weight, str):
            return 1 / np.where(training_totals > 0, training_totals, np.inf)
        return 1.0 if self.class_weight is None else self.class_weight

    def _totals(self, batch: VoteBatch, ks: Ks) -> Floats:
        """Where zero weights of rows or classes silence a vote, the k rows vote uniformly or, failing that, all do."""
        totals = batch.totals(ks, self.weights)
        if self.everyone is None and self.class_weight is None:
            return totals
        training_totals = self.training_totals(batch.left_out)
        factors = self.class_factors(training_totals)
        totals *= factors
        if (silent := self._silent(totals)).any():
            totals = np.where(silent, batch.totals(ks, "uniform") * factors, totals)
            if ks[0] != EVERY_ROW:  # within a radius, having no voter is an answer
                totals = np.where(self._silent(totals), training_totals * factors, totals)
        return totals

    def _silent(self, totals: Floats) -> np.ndarray:
        """Which totals belong to a vote of no weight."""
        if self.n_classes is None:
            return totals[..., -1:] == 0
        return np.repeat(np.add.reduceat(totals, _bounds(self.n_classes)[:-1], axis=2) == 0, self.n_classes, axis=2)
