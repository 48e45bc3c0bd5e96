"""The error of the chosen metric and kernel at each k, on held-out rows and on training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.auto.blending import HeldOut
from nearkin.auto.folds import VotesByK
from nearkin.auto.recipe import Fold
from nearkin.auto.scoring import Objective
from nearkin.auto.space import LearnedSpace
from nearkin.search.results import Floats

_SCORED_TRAINING_ROWS = 1000
#: The spread of the error is taken over this many parts of the held-out rows: the folds, if all were needed.
_PARTS = 5


def error_curve(
    objective: Objective,
    votes: VotesByK,
    held: HeldOut,
    kernel: str,
    fold: Fold,
    space: LearnedSpace,
    class_weights: Floats | None,
) -> dict[str, Floats]:
    """The training error is that of some of the ``fold``'s training rows, which vote for themselves in ``space``."""
    # Only the class weights that were tuned for F1 are not in the objective's own predictions.
    factors = class_weights if class_weights is not None and objective.scoring.startswith("f1") else 1

    def predictions(votes: VotesByK, truth: Any) -> Iterator[Floats]:
        return (objective.predictions(block, truth, ks) * factors for ks, block in votes.blocks(kernel))

    parts = np.array_split(np.arange(len(held.truth)), min(_PARTS, len(held.truth)))
    errors, spreads = [], []
    for block in predictions(votes, held.truth):
        errors.append(objective.errors(block, *held))
        spreads.append(
            np.std([objective.errors(block[rows], held.truth[rows], held.weights[rows]) for rows in parts], axis=0)
        )

    voters, levels = fold.voters(space)
    rows = np.random.default_rng(0).permutation(len(levels))[:_SCORED_TRAINING_ROWS]
    own_votes = VotesByK.collect(voters, voters.search.index.rows[rows], levels[rows], (kernel,), votes.ks)
    truth, weights = fold.training.targets[rows], fold.training.weights_of(rows)
    own_errors = [objective.errors(block, truth, weights) for block in predictions(own_votes, truth)]
    return {
        "error": np.concatenate(errors),
        "error_std": np.concatenate(spreads),
        "training_error": np.concatenate(own_errors),
    }
