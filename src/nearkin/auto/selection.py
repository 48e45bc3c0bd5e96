"""Choose the metric, the kernel and k out of fold, and then how the ensemble votes.

Each fold is encoded and learned afresh without its held-out rows, so no choice, and no reported score, has seen a
row's own target. One search for each fold and metric serves every kernel and k. A metric is named by the penalties
that it is learned under, and None is the plain metric.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.auto.blending import HeldOut, Vote, choose_vote
from nearkin.auto.copies import Copies
from nearkin.auto.curve import error_curve
from nearkin.auto.ensemble import Ensemble, Tally
from nearkin.auto.folds import VotesByK, held_out_splits, rarest_share
from nearkin.auto.forest import GROWTHS, Growth
from nearkin.auto.learning import HEAVY, LIGHT, Penalties
from nearkin.auto.recipe import Fold, Recipe
from nearkin.auto.sample import Sample
from nearkin.auto.scoring import Objective
from nearkin.auto.votes import Kernel
from nearkin.search.progress import stage
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run_tracked

_KS = np.array([1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200, 300, 450, 700])
_BOUNDED_KERNELS = ("triangular", "peaked")  # under the others, a row at distance 0 takes the whole vote
_TRIED_KERNELS = (*_BOUNDED_KERNELS, "distance", "distance_squared", "distance_quartic")
_FEWEST_NEIGHBORS = 3  # fewer are only drawn on the curve: a steep kernel does as well, and shows more evidence
_FEWEST_ROWS_TO_LEARN = 30
_POOL_PER_K, _LARGEST_POOL = 12, 600
#: With more rows than this, a model spends no time on the last per cent of accuracy.
LARGE_TABLE = 50_000
_LEAST_GAIN_IF_LARGE = 0.01
_LARGE_INDEX = 1 << 22  # cells; only one such is held at a time
_METRICS_SHARE = 0.55  # of the time; the forests take the rest


class Choice(NamedTuple):
    """What was chosen. The ``curve`` is that of the kernel's own vote."""

    penalties: Penalties | None
    kernel: Kernel
    k: int
    pool: int
    curve: dict[str, Any]
    vote: Vote


class _Trial(NamedTuple):
    """The best kernel and k of one metric, and the weighted losses of the held-out rows under them."""

    losses: Floats
    kernel: str
    step: int


def choose(recipe: Recipe, sample: Sample, objective: Objective, k: int | None, kernel: str | None) -> Choice:
    """Try the metrics fold by fold, and drop those that fall behind. The caller may have fixed ``k`` and ``kernel``."""
    splits = held_out_splits(sample, np.random.default_rng(recipe.seed))
    fewest = min(len(training) for training, _ in splits)
    ks = _KS[min(fewest, max(200, 30 / rarest_share(sample))) >= _KS] if k is None else np.array([min(k, fewest)])
    kernels, can_learn = (kernel,) if kernel else _TRIED_KERNELS, len(sample) >= _FEWEST_ROWS_TO_LEARN
    metrics: list[Penalties | None] = [None, HEAVY, LIGHT] if can_learn else [None]
    folds: list[Fold] = []
    votes: dict[Penalties | None, VotesByK] = {}
    for split in splits:
        folds.append(Fold(recipe, sample, split))
        with stage(_METRICS_SHARE / len(splits)):
            found = zip(metrics, _votes_by_k(folds[-1], metrics, kernels, ks, recipe.threads), strict=True)
        votes = {metric: votes[metric].joined(more) if votes else more for metric, more in found}
        rows = np.concatenate([held for _, held in splits[: len(folds)]])
        held = HeldOut(sample.targets[rows], sample.weights_of(rows))
        trials = {metric: _best_trial(votes[metric], kernels, objective, held) for metric in metrics}
        metrics = _contenders(trials)
    penalties, trial = metrics[0], trials[metrics[0]]

    copies, copies_decide = None if kernel else Copies.of(sample), False
    if copies:
        copies_decide = copies.agree(_error_rate(votes[penalties], trial, held) if sample.n_classes else 1)
        trial = trial if copies_decide else _best_trial(votes[penalties], _BOUNDED_KERNELS, objective, held)

    # A caller who fixes k or the kernel asks for that very vote.
    is_blended = can_learn and k is None and kernel is None
    pool, growths = (_pool(sample, ks, trial.step, fewest), GROWTHS) if is_blended else (0, ())
    tallies = []
    for fold in folds:
        with stage((1 - _METRICS_SHARE) / len(folds)):
            tallies.append(
                _members_votes(recipe, fold, penalties, Kernel(trial.kernel), int(ks[trial.step]), pool, growths)
            )
    least_gain = _LEAST_GAIN_IF_LARGE if len(sample) > LARGE_TABLE else 0
    vote = choose_vote(objective, Tally.join(tallies), held, growths, least_gain)
    if copies and copies_decide and sample.n_classes:
        vote.decision["copy_smoothing"] = copies.smoothing

    space, class_weights = folds[0].space(penalties), vote.decision.get("class_weights")
    curve: dict[str, Any] = {"k": ks if k is None else np.array([k])}
    curve |= error_curve(objective, votes[penalties], held, trial.kernel, folds[0], space, class_weights)
    return Choice(penalties, Kernel(trial.kernel, copies_decide), int(curve["k"][trial.step]), pool, curve, vote)


def _pool(sample: Sample, ks: Integers, step: int, n_training_rows: int) -> int:
    """How many nearest rows the ensemble weighs. Noisy classes, which chose a large k, need many for a probability."""
    wanted = min(_POOL_PER_K * ks[step], _LARGEST_POOL) if sample.n_classes and len(sample) <= LARGE_TABLE else 0
    return int(min(max(wanted, ks[-1]), n_training_rows))


def _votes_by_k(
    fold: Fold, metrics: list[Penalties | None], kernels: Sequence[str], ks: Integers, threads: int
) -> list[VotesByK]:
    def search(metric: Penalties | None) -> VotesByK:
        space = fold.space(metric)
        return VotesByK.collect(fold.voters(space)[0], *fold.queries(space), kernels, ks)

    if fold.encoding.positions.size < _LARGE_INDEX:
        return run_tracked(search, metrics, threads)
    run_tracked(fold.space, metrics, threads)
    return [search(metric) for metric in metrics]


def _members_votes(
    recipe: Recipe,
    fold: Fold,
    penalties: Penalties | None,
    kernel: Kernel,
    k: int,
    pool: int,
    growths: Sequence[Growth],
) -> Tally:
    """The vote of each member of the ensemble on the fold's held-out rows."""
    space = fold.space(penalties)
    (voters, levels), (queries, query_levels) = fold.voters(space), fold.queries(space)
    forests = recipe.forests(growths, voters.search.index.rows, space.rank, levels, fold.training)
    ensemble = Ensemble(voters, kernel, k, pool, forests).with_own_unit()
    tally = ensemble.tally(queries, np.eye(ensemble.n_members))
    tally.votes[..., 0] += query_levels
    return tally


def _best_trial(votes: VotesByK, kernels: Sequence[str], objective: Objective, held: HeldOut) -> _Trial:
    def attempt(kernel: str) -> _Trial:
        blocks = (objective.predictions(block, held.truth, ks) for ks, block in votes.blocks(kernel))
        losses = np.hstack([objective.losses(block, held.truth) for block in blocks]) * held.weights[:, None]
        means = losses.mean(axis=0)
        means[votes.ks < min(_FEWEST_NEIGHBORS, votes.ks[-1])] = np.inf
        step = int(np.argmax(means <= means.min() * 1.002))  # more neighbours must earn their place
        return _Trial(losses[:, step], kernel, step)

    return min(map(attempt, kernels), key=lambda trial: trial.losses.mean())


def _contenders(trials: dict[Penalties | None, _Trial]) -> list[Penalties | None]:
    """The best metric, then those that more folds might still show to be better."""
    best, *others = sorted(trials, key=lambda metric: trials[metric].losses.mean())
    count = len(trials[best].losses)
    gaps = {metric: trials[metric].losses - trials[best].losses for metric in others}
    patience = np.inf if count < 50 else 2 if count < 1000 else 0.5  # in standard errors
    return [best, *(metric for metric in others if gaps[metric].mean() < patience * _standard_error(gaps[metric]))]


def _standard_error(values: Floats) -> float:
    return float(values.std() + 1e-300) / len(values) ** 0.5


def _error_rate(votes: VotesByK, trial: _Trial, held: HeldOut) -> float:
    """How often the trial's vote is for a wrong class."""
    said = np.hstack([block.argmax(axis=2) for _, block in votes.blocks(trial.kernel)])[:, trial.step]
    return float(np.mean(said != held.truth))
