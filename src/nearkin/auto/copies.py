"""Whether a query's exact copies among the training rows should decide its prediction.

A row's copies are held out with it, so the folds do not show what a vote at distance 0 does. The copies themselves do.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.auto.sample import Sample

_FEWEST_PAIRS = 5
_MOST_DISAGREEMENT = 0.1


class Copies(NamedTuple):
    """The pairs of equal rows, and how many of them have different targets."""

    pairs: int
    differing: int

    @classmethod
    def of(cls, sample: Sample) -> Self | None:
        """None if too few copies were held out together to matter."""
        order = np.argsort(sample.equals, kind="stable")
        repeats = np.flatnonzero(np.diff(sample.equals[order]) == 0)
        first, second = order[repeats], order[repeats + 1]
        if np.sum(sample.groups[first] == sample.groups[second]) < _FEWEST_PAIRS:
            return None
        return cls(len(first), int(np.sum(sample.targets[first] != sample.targets[second])))

    @property
    def smoothing(self) -> float:
        """The chance that a copy is wrong, by Laplace's rule of succession."""
        return (self.differing + 1) / (self.pairs + 2)

    def agree(self, error_rate: float) -> bool:
        """Whether they nearly always have the very same target, and far more often than the other neighbours do."""
        return self.differing <= min(_MOST_DISAGREEMENT, error_rate / 2) * self.pairs
