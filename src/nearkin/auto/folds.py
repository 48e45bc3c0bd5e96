"""Cross-validation, for the automatic and the plain models: the folds, their votes at every k, and the curve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, StratifiedKFold

from nearkin.auto.sample import Sample, deal_folds
from nearkin.auto.scoring import Judge
from nearkin.auto.votes import Kernel
from nearkin.neighbors.polls import Poll, Voters, collect
from nearkin.search.results import Floats, Integers

_FOLDS = 5
_ENOUGH_HELD_ROWS = 2400
_TEXTBOOK_FOLD_ROWS = 4000

#: The rows that a fold trains on, and those that it holds out.
Split = tuple[Integers, Integers]


def rarest_share(sample: Sample) -> float:
    """The share of the rarest class, as if there were two classes."""
    return np.bincount(sample.targets).min() / len(sample) * sample.n_classes / 2 if sample.n_classes else 0.5


def held_out_splits(sample: Sample, random: np.random.Generator) -> list[Split]:
    """Training and held-out rows of as many folds as it takes to hold out enough. A large table needs only one."""
    wanted = np.clip(100 / rarest_share(sample), _ENOUGH_HELD_ROWS, 10_000)
    wanted = int(min(wanted, _most_held_rows(sample)))
    folds = deal_folds(sample.groups, max(_FOLDS, len(sample) // wanted), random, sample.targets)
    splits: list[Split] = []
    for fold in random.permutation(folds.max() + 1):
        held = random.permutation(np.flatnonzero(folds == fold))[: 2 * wanted]
        splits.append((np.flatnonzero(folds != fold), held))
        if sum(len(rows) for _, rows in splits) > 0.95 * wanted and len(sample) > wanted:
            break
    return splits


def textbook_splits(sample: Sample, seed: Any) -> list[Split]:
    """scikit-learn's five shuffled folds, of whole groups. A large fold is scored on a part of its rows."""
    _, firsts, groups = np.unique(sample.groups, return_index=True, return_inverse=True)
    classes = sample.targets[firsts]
    can_stratify = sample.n_classes and np.bincount(classes, minlength=sample.n_classes).min() >= _FOLDS
    splitter = (StratifiedKFold if can_stratify else KFold)(min(_FOLDS, len(firsts)), shuffle=True, random_state=seed)
    are_held = [np.isin(groups, held) for _, held in splitter.split(firsts, classes)]
    random, most = np.random.default_rng(0), min(_TEXTBOOK_FOLD_ROWS, _most_held_rows(sample))
    return [(np.flatnonzero(~is_held), random.permutation(np.flatnonzero(is_held))[:most]) for is_held in are_held]


def _most_held_rows(sample: Sample) -> int:
    """A vote has a number for each class, so many classes leave room for few rows."""
    return max(500, 100_000 // max(1, sample.n_classes))


def votes_at(voters: Voters, queries: NDArray[Any], kernels: tuple[str, ...], ks: Integers, n_classes: int) -> Floats:
    """The votes on some rows, from one search: rows × ks × (classes or 1) × kernels."""

    def tally(poll: Poll) -> Floats:
        return np.stack([Kernel(name).tally(poll, ks, n_classes)[0] for name in kernels], axis=-1)

    return collect(voters.polls(queries, int(ks[-1]), len(ks)), len(queries), tally)


def error_curve(judge: Judge, predictions: Floats, truth: Any) -> dict[str, Any]:
    """The error at each k, and its spread over fifths of the held-out rows (the folds, if all five were needed)."""
    fifths = np.array_split(np.arange(len(truth)), min(_FOLDS, len(truth)))
    spread = np.std([judge.errors(predictions[rows], truth[rows]) for rows in fifths], axis=0)
    return {"error": judge.errors(predictions, truth), "error_std": spread}
