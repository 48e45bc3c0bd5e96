"""How the automatic models weigh neighbours. The counting, with its ties, is that of ``nearkin.neighbors``."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin.neighbors.ballots import Targets
from nearkin.neighbors.batches import VoteBatch, Voters
from nearkin.neighbors.ties import Neighborhoods
from nearkin.neighbors.voting import Rule
from nearkin.neighbors.weights import SHAPES, row_weights
from nearkin.search import Index
from nearkin.search.results import Floats, Integers

#: Each kernel is a shape of ``nearkin.neighbors``, applied to a power of the distances.
KERNELS = {name: (name, 1.0) for name in SHAPES} | {
    "peaked": ("triangular", 0.25),
    "distance_squared": ("distance", 2.0),
    "distance_quartic": ("distance", 4.0),
}

_Entries = TypeVar("_Entries", VoteBatch, Neighborhoods)


class Kernel(NamedTuple):
    """A kernel by name. With ``copies_decide``, a query's exact copies take the whole vote, whatever the kernel."""

    name: str
    copies_decide: bool = False

    def tally(self, batch: VoteBatch, ks: Any, n_classes: int) -> tuple[Floats, Integers]:
        """The class shares or the mean (queries × ks × columns), and the leading classes (queries × ks)."""
        batch, shape = self._raised(batch)
        votes, leaders = _tally(batch, ks, n_classes, shape)
        if (copied := self.finds_copies(batch)).any():
            votes[copied], leaders[copied] = (part[copied] for part in _tally(batch, ks, n_classes, "distance"))
        return votes, leaders

    def weights(self, piece: Neighborhoods, k: int) -> Floats:
        """The weight that ``tally`` gives to each entry."""
        piece, shape = self._raised(piece)
        weights = row_weights(piece, k, shape)
        return np.where(self.finds_copies(piece)[piece.owners], row_weights(piece, k, "distance"), weights)

    def _raised(self, entries: _Entries) -> tuple[_Entries, str]:
        """The entries with their distances raised to the kernel's power, and the shape that is applied to those."""
        shape, power = KERNELS[self.name]
        return entries if power == 1 else entries._replace(distances=entries.distances.clip(0) ** power), shape

    def finds_copies(self, entries: _Entries) -> Any:
        """For each query, whether its exact copies take the whole vote."""
        return (entries.distances[entries.offsets[:-1]] == 0) & self.copies_decide


def make_voters(index: Index, targets: Any, levels: Floats, n_classes: int, weights: Floats | None = None) -> Voters:
    """The training rows as voters.

    In regression each gives its target less its level, and the query adds its own level. Each also gives the deviation
    of that number from the median and the square of the deviation, whose means tell the spread of a vote.
    """
    if n_classes:
        return Voters(index, Targets(targets[:, None], (n_classes,), weights))
    residuals = targets - levels
    deviations = residuals - np.median(residuals)
    return Voters(index, Targets(np.column_stack([residuals, deviations, deviations**2]), None, weights))


def spread_of(votes: Floats) -> Floats:
    """The standard deviation of the numbers behind a regression's votes."""
    return np.sqrt((votes[..., 2] - votes[..., 1] ** 2).clip(0))


def _tally(batch: VoteBatch, ks: Any, n_classes: int, shape: str) -> tuple[Floats, Integers]:
    if not n_classes:
        means = Rule(None, shape).means(batch, ks)
        return means, np.zeros(means.shape[:2], np.int64)
    shares, leaders = Rule((n_classes,), shape, vote_ties="nearest").election(batch, ks)
    return shares, leaders[..., 0]
