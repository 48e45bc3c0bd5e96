"""Choose the metric, the kernel and k out of fold.

Each fold is encoded and learned afresh without its held-out rows, so no choice, and no reported score, has seen a
row's own target. One search for each fold and metric serves every kernel and k.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.auto.features import Encoding, Floats, encode
from nearkin.auto.kernels import Singles
from nearkin.auto.learning import HEAVY, LIGHT, Penalties, learn
from nearkin.auto.sample import Integers, Sample, deal_folds
from nearkin.auto.schema import Schema
from nearkin.auto.scoring import Judge, Verdict
from nearkin.auto.space import Space
from nearkin.auto.votes import Kernel
from nearkin.neighbors.voting import Poll, Targets, Voters, collect
from nearkin.search import Index
from nearkin.search.threads import run

_KS = np.array([1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200])
_TRIED_KERNELS = ("uniform", "triangular", "peaked", "distance", "distance_squared", "distance_quartic")
_FOLDS = 5
_ENOUGH_HELD_ROWS = 2400
_FEWEST_ROWS_TO_LEARN = 30


class Choice(NamedTuple):
    """What was chosen. ``penalties`` is None for the plain metric."""

    penalties: Penalties | None
    kernel: Kernel
    k: int
    smoothing: float
    class_weights: Floats
    error: float
    curve: dict[str, Any]


class _Held(NamedTuple):
    """The neighbours of one fold's held-out rows under one metric, and those rows' levels."""

    polls: list[Poll]
    levels: Floats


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

    def space(self, encoding: Encoding, sample: Sample, penalties: Penalties | None) -> Space:
        if penalties is None:
            return Space.plain(encoding).weighted(self.factors)
        return learn(encoding, sample, penalties, np.random.default_rng(self.seed)).weighted(self.factors)


def make_voters(index: Index, targets: Any, levels: Floats, n_classes: int) -> Voters:
    """The training rows as voters. In regression each gives its target less its level; the query adds its own."""
    if n_classes:
        return Voters(index, Targets(targets[:, None], (n_classes,)))
    return Voters(index, Targets((targets - levels)[:, None]))


def choose(recipe: Recipe, sample: Sample, judge: Judge, k: int | None, kernel: str | None, threads: int) -> Choice:
    """Try the metrics fold by fold, and drop one as soon as it is clearly behind. ``k`` and ``kernel`` may be fixed."""
    splits = _splits(sample, np.random.default_rng(recipe.seed))
    fewest = min(len(training) for training, _ in splits)
    ks = _KS[: _KS.searchsorted(fewest, "right")] if k is None else np.array([min(k, fewest)])
    kernels = (kernel,) if kernel else _TRIED_KERNELS
    metrics: list[Penalties | None] = [None, HEAVY, LIGHT] if len(sample) >= _FEWEST_ROWS_TO_LEARN else [None]
    found: dict[Penalties | None, list[_Held]] = {metric: [] for metric in metrics}
    for fold, (training, held) in enumerate(splits):
        parts = _search_fold(recipe, sample.take(training), sample.take(held), list(found), ks, threads)
        for folds, part in zip(found.values(), parts, strict=True):
            folds.append(part)
    rows = np.concatenate([held for _, held in splits])
    truth = sample.targets[rows]
    trials = {m: _try_votes(folds, kernels, ks, judge, truth, sample.n_classes) for m, folds in found.items()}
    metric = min(trials, key=lambda metric: trials[metric].losses.mean())
    _, name, step, verdict = trials[metric]
    verdict = judge.tune(verdict, truth, step)
    errors = judge.errors(verdict.predictions, truth)
    fifths = np.array_split(np.arange(len(rows)), min(_FOLDS, len(rows)))
    spread = np.std([judge.errors(verdict.predictions[part], truth[part]) for part in fifths], axis=0)
    curve = {"k": ks if k is None else np.array([k]), "error": errors, "error_std": spread}
    chosen = Kernel(name, kernel is None and _copies_agree(sample, verdict, step, truth))
    smoothing = float(verdict.smoothing[step])
    return Choice(metric, chosen, int(curve["k"][step]), smoothing, verdict.class_weights, float(errors[step]), curve)


def _splits(sample: Sample, random: np.random.Generator) -> list[tuple[Integers, Integers]]:
    """Training and held-out rows. A large table needs only one fold, and holds out only a small part."""
    wanted = _ENOUGH_HELD_ROWS
    if sample.n_classes:  # enough for a hundred rows of the rarest class, while their votes fit in memory
        rarest = np.bincount(sample.targets).min() / len(sample)
        wanted = int(min(np.clip(100 / rarest, wanted, 20_000), max(500, 400_000 / sample.n_classes)))
    folds = deal_folds(sample.groups, max(_FOLDS, len(sample) // wanted), random, sample.targets)
    splits: list[tuple[Integers, Integers]] = []
    for fold in random.permutation(folds.max() + 1):
        if sum(len(held) for _, held in splits) < 0.98 * wanted:
            splits.append(
                (np.flatnonzero(folds != fold), random.permutation(np.flatnonzero(folds == fold))[: 2 * wanted])
            )
    return splits


def _search_fold(
    recipe: Recipe, training: Sample, held: Sample, metrics: list[Penalties | None], ks: Integers, threads: int
) -> list[_Held]:
    encoding = recipe.encode(training)

    def search(penalties: Penalties | None) -> _Held:
        space = recipe.space(encoding, training, penalties)
        coordinates, levels = space.embed(encoding.positions)
        voters = make_voters(recipe.make_index(coordinates), training.targets, levels, training.n_classes)
        queries, own_levels = space.embed(space.positions(held.table))
        return _Held(list(voters.polls(queries, int(ks[-1]))), own_levels)

    return run(search, metrics, threads if encoding.positions.size < 1 << 22 else 1)  # one large index at a time


def _try_votes(
    folds: list[_Held], kernels: tuple[str, ...], ks: Integers, judge: Judge, truth: Any, n_classes: int
) -> _Trial:
    def attempt(kernel: Kernel) -> _Trial:
        votes = [
            collect(polls, len(levels), lambda poll: kernel.tally(poll, ks, n_classes)[0]) + levels[:, None, None]
            for polls, levels in folds
        ]
        verdict = judge.settle(np.concatenate(votes), truth, ks)
        losses = judge.losses(verdict.predictions, truth)
        step = int(losses.mean(axis=0).argmin())
        return _Trial(losses[:, step], kernel.name, step, verdict)

    return min((attempt(Kernel(name)) for name in kernels), key=lambda trial: trial.losses.mean())


def _copies_agree(sample: Sample, verdict: Verdict, step: int, truth: Any) -> bool:
    """Whether a row's copy predicts it better than its other neighbours do."""
    order = np.argsort(sample.copies, kind="stable")
    same = np.flatnonzero(np.diff(sample.copies[order]) == 0)
    if len(same) < 5:
        return False
    first, second, predictions = (
        sample.targets[order[same]],
        sample.targets[order[same + 1]],
        verdict.predictions[:, step],
    )
    if sample.n_classes:
        return bool(np.mean(first != second) < np.mean(predictions.argmax(axis=1) != truth) / 2)
    return bool(np.mean((first - second) ** 2) < np.mean((predictions[:, 0] - truth) ** 2))
