"""Cross-validation, for the automatic and the plain models: the folds, and their votes at every k."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, vstack
from sklearn.model_selection import KFold, StratifiedKFold

from nearkin.auto.sample import Sample, deal_folds
from nearkin.auto.votes import Kernel
from nearkin.neighbors.batches import Voters
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

_FOLDS = 5
_ENOUGH_HELD_ROWS = 2400
_TEXTBOOK_FOLD_ROWS = 4000
_BLOCK_VOTES = 1 << 20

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


class VotesByK(NamedTuple):
    """The votes on some rows at each k, for each kernel, from one search.

    Each kernel has a matrix of rows × (ks · columns), where the columns are the classes, or one mean. It is sparse, as
    few of thousands of classes get a vote.
    """

    ks: Integers
    matrices: dict[str, csc_array]

    @classmethod
    def collect(
        cls, voters: Voters, queries: NDArray[Any], levels: Floats, kernels: Sequence[str], ks: Integers
    ) -> Self:
        n_classes, order = (voters.targets.n_classes or (0,))[0], []
        parts: dict[str, list[csr_array]] = {name: [] for name in kernels}
        for batch in voters.batches(queries, int(ks[-1]), len(ks)):
            order.append(batch.queries)
            for name in kernels:
                votes = Kernel(name).tally(batch, ks, n_classes)[0]
                votes = votes if n_classes else votes[..., 0] + levels[batch.queries, None]
                parts[name].append(csr_array(votes.reshape(len(votes), -1)))
        rows = np.concatenate(order).argsort()
        return cls(ks, {name: vstack(part, format="csr")[rows].tocsc() for name, part in parts.items()})

    def joined(self, more: Self) -> Self:
        """With the rows of another fold."""
        return self._replace(matrices={name: vstack([one, more.matrices[name]]) for name, one in self.matrices.items()})

    def blocks(self, kernel: str) -> Iterator[tuple[Integers, Floats]]:
        """A few ks at a time, and the votes at those: rows × ks × columns."""
        matrix = self.matrices[kernel]
        n_rows, width = matrix.shape[0], matrix.shape[1] // len(self.ks)
        for span in spans(len(self.ks), 1 + _BLOCK_VOTES // (n_rows * width)):
            block = matrix[:, span.start * width : span.stop * width].toarray(order="C")
            yield self.ks[span], block.reshape(n_rows, -1, width)
