"""Building a model's parts from a sample: for each fold, and then once more for all rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.auto.features import Encoding, encode
from nearkin.auto.folds import Split
from nearkin.auto.forest import Forest, Growth, Trees
from nearkin.auto.learning import Penalties, learn
from nearkin.auto.sample import Sample
from nearkin.auto.schema import Schema
from nearkin.auto.space import LearnedSpace
from nearkin.auto.votes import make_voters
from nearkin.kernels.learning import Singles
from nearkin.neighbors.batches import Voters
from nearkin.search import Index
from nearkin.search.progress import stage
from nearkin.search.results import Floats


@dataclass(frozen=True)
class Recipe:
    """What the caller has fixed. ``factors`` has the caller's weight for each column of the matrix."""

    schema: Schema
    factors: Floats
    make_index: Callable[[Singles], Index]
    seed: int
    threads: int

    def encode(self, sample: Sample) -> Encoding:
        return encode(self.schema, sample, np.random.default_rng(self.seed))

    def space(
        self, encoding: Encoding, sample: Sample, penalties: Penalties | None, patience: float = 1
    ) -> LearnedSpace:
        """Without penalties, nothing is learned, and all features count alike."""
        if penalties is None:
            return LearnedSpace.plain(encoding).weighted(self.factors)
        return learn(encoding, sample, penalties, np.random.default_rng(self.seed), patience).weighted(self.factors)

    def forests(
        self, growths: Sequence[Growth], points: Singles, rank: int, levels: Floats, sample: Sample
    ) -> list[Forest]:
        forests = []
        for growth in growths:
            with stage(1 / len(growths)):
                forests.append(
                    Forest(Trees.grow(growth, points, rank, levels, sample, self.seed, self.threads), points)
                )
        return forests


class Fold:
    """A split that is encoded, and has its spaces learned, without its held-out rows."""

    def __init__(self, recipe: Recipe, sample: Sample, split: Split) -> None:
        self._recipe, self.training, held = recipe, sample.take(split[0]), sample.take(split[1])
        self.encoding = recipe.encode(self.training)
        self._held_positions = LearnedSpace.plain(self.encoding).positions(held.table, held.texts)
        self._spaces: dict[Penalties | None, LearnedSpace] = {}

    def space(self, penalties: Penalties | None) -> LearnedSpace:
        if penalties not in self._spaces:
            self._spaces[penalties] = self._recipe.space(self.encoding, self.training, penalties)
        return self._spaces[penalties]

    def voters(self, space: LearnedSpace) -> tuple[Voters, Floats]:
        """The training rows as voters, and their levels."""
        (coordinates, levels), sample = space.embed(self.encoding.positions), self.training
        index = self._recipe.make_index(coordinates)
        return make_voters(index, sample.targets, levels, sample.n_classes, sample.weights), levels

    def queries(self, space: LearnedSpace) -> tuple[Singles, Floats]:
        """The coordinates and the levels of the held-out rows."""
        return space.embed(self._held_positions)
