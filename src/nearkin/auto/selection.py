"""Choose the metric, the kernel and k out of fold.

Each fold is encoded and learned afresh without its held-out rows, so no choice, and no reported score, has seen a
row's own target. One search for each fold and metric serves every kernel and k.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.auto.features import Encoding, encode
from nearkin.auto.folds import error_curve, held_out_splits, rarest_share, votes_at
from nearkin.auto.learning import HEAVY, LIGHT, Penalties, learn
from nearkin.auto.sample import Sample
from nearkin.auto.schema import Schema
from nearkin.auto.scoring import Judge, Verdict
from nearkin.auto.space import Space
from nearkin.auto.votes import Kernel, make_voters
from nearkin.kernels.learning import Singles
from nearkin.search import Index
from nearkin.search.progress import stage
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run_tracked

_KS = np.array([1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200, 300, 450, 700])
_BOUNDED_KERNELS = ("triangular", "peaked")  # under the others, a row at distance 0 takes the whole vote
_TRIED_KERNELS = (*_BOUNDED_KERNELS, "distance", "distance_squared", "distance_quartic")
_FEWEST_NEIGHBORS = 3  # fewer are only drawn on the curve: a steep kernel does as well, and shows more evidence
_FEWEST_ROWS_TO_LEARN = 30

#: A metric is named by the penalties that it is learned under. None is the plain metric.
Metric = Penalties | None


class Choice(NamedTuple):
    """What was chosen, and its out-of-fold error."""

    penalties: Metric
    kernel: Kernel
    k: int
    smoothing: float
    class_weights: Floats
    error: float
    curve: dict[str, Any]


class _Trial(NamedTuple):
    """The best kernel and k of one metric, and the losses of the held-out rows under them."""

    losses: Floats
    kernel: str
    step: int
    verdict: Verdict


@dataclass(frozen=True)
class Recipe:
    """What the caller has fixed: all that is needed, beside a sample and penalties, to build a model."""

    schema: Schema
    factors: Floats
    make_index: Callable[[Singles], Index]
    seed: int

    def encode(self, sample: Sample) -> Encoding:
        return encode(self.schema, sample, np.random.default_rng(self.seed))

    def space(self, encoding: Encoding, sample: Sample, penalties: Metric) -> Space:
        if penalties is None:
            return Space.plain(encoding).weighted(self.factors)
        return learn(encoding, sample, penalties, np.random.default_rng(self.seed)).weighted(self.factors)


def choose(recipe: Recipe, sample: Sample, judge: Judge, k: int | None, kernel: str | None, threads: int) -> Choice:
    """Try the metrics fold by fold, and drop those that fall behind. The caller may have fixed ``k`` and ``kernel``."""
    splits = held_out_splits(sample, np.random.default_rng(recipe.seed))
    fewest = min(len(training) for training, _ in splits)
    ks = _KS[min(fewest, max(200, 30 / rarest_share(sample))) >= _KS] if k is None else np.array([min(k, fewest)])
    kernels = (kernel,) if kernel else _TRIED_KERNELS
    metrics: list[Metric] = [None, HEAVY, LIGHT] if len(sample) >= _FEWEST_ROWS_TO_LEARN else [None]
    votes: dict[Metric, list[Floats]] = {metric: [] for metric in metrics}
    truth = sample.targets[:0]
    for training, held in splits:
        with stage(1 / len(splits)):
            found = _vote(recipe, sample.take(training), sample.take(held), metrics, kernels, ks, threads)
        votes = {metric: [*votes[metric], more] for metric, more in zip(metrics, found, strict=True)}
        truth = np.concatenate([truth, sample.targets[held]])
        trials = {metric: _best_vote(votes[metric], kernels, ks, judge, truth) for metric in metrics}
        metrics = _contenders(trials)
    trial = trials[metrics[0]]
    # A row's copies were held out with it, so the folds have not shown what a vote at distance 0 does.
    copies_agree = None if kernel else _copies_agree(sample, trial, truth)
    if copies_agree is False:
        trial = _best_vote(votes[metrics[0]], _BOUNDED_KERNELS, ks, judge, truth)
    verdict = judge.tune(trial.verdict, truth, trial.step)
    curve = error_curve(judge, verdict.predictions, truth) | {"k": ks if k is None else np.array([k])}
    return Choice(
        metrics[0],
        Kernel(trial.kernel, bool(copies_agree)),
        int(curve["k"][trial.step]),
        float(verdict.smoothing[trial.step]),
        verdict.class_weights,
        float(curve["error"][trial.step]),
        curve,
    )


def _vote(
    recipe: Recipe,
    training: Sample,
    held: Sample,
    metrics: list[Metric],
    kernels: tuple[str, ...],
    ks: Integers,
    threads: int,
) -> list[Floats]:
    """For each metric, the votes on the held-out rows: rows × ks × (classes or 1) × kernels."""
    encoding = recipe.encode(training)

    def search(metric: Metric) -> Floats:
        space = recipe.space(encoding, training, metric)
        coordinates, levels = space.embed(encoding.positions)
        voters = make_voters(recipe.make_index(coordinates), training.targets, levels, training.n_classes)
        queries, own_levels = space.embed(space.positions(held.table))
        return votes_at(voters, queries, kernels, ks, training.n_classes) + own_levels[:, None, None, None]

    return run_tracked(
        search, metrics, threads if encoding.positions.size < 1 << 22 else 1
    )  # one large index at a time


def _best_vote(folds: list[Floats], kernels: tuple[str, ...], ks: Integers, judge: Judge, truth: Any) -> _Trial:
    def attempt(place: int) -> _Trial:
        verdict = judge.settle(np.concatenate([fold[..., place] for fold in folds]), truth, ks)
        losses = judge.losses(verdict.predictions, truth)
        means = losses.mean(axis=0)
        means[ks < min(_FEWEST_NEIGHBORS, ks[-1])] = np.inf
        step = int(np.argmax(means <= means.min() * 1.002))  # more neighbours must earn their place
        return _Trial(losses[:, step], kernels[place], step, verdict)

    return min(map(attempt, range(len(kernels))), key=lambda trial: trial.losses.mean())


def _contenders(trials: dict[Metric, _Trial]) -> list[Metric]:
    """The best metric, then those that more folds might still show to be better."""
    best, *others = sorted(trials, key=lambda metric: trials[metric].losses.mean())
    count = len(trials[best].losses)
    gaps = {metric: trials[metric].losses - trials[best].losses for metric in others}
    patience = np.inf if count < 50 else 2 if count < 1000 else 0.5  # in standard errors
    return [best, *(metric for metric in others if gaps[metric].mean() < patience * _standard_error(gaps[metric]))]


def _standard_error(values: Floats) -> float:
    return float(values.std() + 1e-300) / len(values) ** 0.5


def _copies_agree(sample: Sample, trial: _Trial, truth: Any) -> bool | None:
    """Whether equal rows nearly always have the very same target; None if too few were held out together to matter."""
    order = np.argsort(sample.equals, kind="stable")
    repeats = np.flatnonzero(np.diff(sample.equals[order]) == 0)
    first, second = order[repeats], order[repeats + 1]
    if np.sum(sample.groups[first] == sample.groups[second]) < 5:
        return None
    tolerated = 0.1
    if sample.n_classes:  # a class is shared often by chance, so a copy must beat the other neighbours
        tolerated = min(0.1, np.mean(trial.verdict.predictions[:, trial.step].argmax(axis=1) != truth) / 2)
    return bool(np.mean(sample.targets[first] != sample.targets[second]) <= tolerated)
