"""Training rows with their targets, and which of them must not vouch for one another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin.auto.targets import read_labels
from nearkin.auto.terms import Documents
from nearkin.columns.matrix import Matrix, row_hashes
from nearkin.search.results import Floats, Integers


@dataclass(frozen=True)
class Sample:
    """Rows to learn from.

    ``targets`` are class codes if ``n_classes`` is not 0, else numbers. Rows with one number in ``equals`` have equal
    cells. Rows with one number in ``groups`` are copies of a record or have one source: they share a fold, and
    never serve as each other's neighbours while a metric is learned. ``texts`` has the text columns, by their place
    in the table. ``weights`` are the caller's sample weights, scaled to a mean of 1.
    """

    table: Matrix
    targets: NDArray[Any]
    n_classes: int
    equals: Integers
    groups: Integers
    texts: Mapping[int, Documents] = field(default_factory=dict)
    weights: Floats | None = None

    @classmethod
    def of(cls, table: Matrix, rows: Integers, targets: NDArray[Any], n_classes: int, groups: Any = None) -> Self:
        """The given rows of a table. ``groups`` has the caller's label for each row of the whole table."""
        labelled = table if len(rows) == len(table) else _take(table, rows)
        equals, copies = _find_copies(labelled)
        joined = copies if groups is None else _join(_number_groups(groups, len(table), rows), copies)
        return cls(labelled, targets, n_classes, equals, joined)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Integers) -> Self:
        table, targets = _take(self.table, rows), self.targets[rows]
        texts = {column: documents.take(rows) for column, documents in self.texts.items()}
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(table, targets, self.n_classes, self.equals[rows], self.groups[rows], texts, weights)

    def weights_of(self, rows: Any) -> Floats:
        """The weights of some rows, which are 1 if the caller gave none."""
        return np.ones(len(self))[rows] if self.weights is None else self.weights[rows]

    def standard_targets(self) -> tuple[NDArray[np.float64], float]:
        """Numeric targets, centred and scaled with the wildest few pulled in, and the scale."""
        low, high = np.quantile(self.targets, [0.005, 0.995], method="nearest")
        tamed = self.targets.clip(2 * low - high, 2 * high - low) if high > low else self.targets
        scale = float(tamed.std()) or 1.0
        return (tamed - tamed.mean()) / scale, scale


def _take(table: Matrix, rows: Integers) -> Matrix:
    return table.T.take(rows, axis=1).T  # each column stays in one piece


def _find_copies(table: Matrix) -> tuple[Integers, Integers]:
    """Two numbers for each row: one that it shares with equal rows, and one that it shares with its copies.

    Equal rows are no copies where chance explains them, as in a table of a few yes-or-no columns. There a new row
    has its equals among the training rows too, so holding them all out would misjudge the model.
    """
    hashes = row_hashes(table)
    _, firsts, equals, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(sizes > 1)
    by_chance = np.ones(len(sizes), bool)
    if len(repeated) and len(sizes) >= 10:
        # A lone column's own frequencies would explain any repeat. Of fractions, that is not to be believed.
        expected = np.where((table.shape[1] == 1) & (table[firsts[repeated], 0] % 1 > 0), 0.0, len(sizes))
        for column in table.T:
            _, values, counts = np.unique(column[firsts], return_inverse=True, return_counts=True)
            expected *= counts[values[repeated]] / len(sizes)
        by_chance[repeated] = (expected > 0.1) | (sizes[repeated] > 20)
    return equals, np.where(by_chance[equals], np.arange(len(table)), firsts[equals])


def _number_groups(groups: Any, n_rows: int, rows: Integers) -> Integers:
    """The caller's group labels of the chosen rows as numbers. A row without a label is a group of its own."""
    labels, present = (part[rows] for part in read_labels(groups, n_rows, "groups"))
    numbers = np.arange(len(rows))
    known = labels[present].astype(str) if labels.dtype.kind == "O" else labels[present]
    _, firsts, inverse = np.unique(known, return_index=True, return_inverse=True)
    numbers[present] = numbers[present][firsts[inverse]]
    if (numbers == numbers[0]).all():
        raise ValueError("groups has one group only, so no rows can be held out. Give at least two, or leave it out.")
    return numbers


def _join(groups: Integers, copies: Integers) -> Integers:
    """Merge groups that share a record, unless that leaves too little to hold out. Both name a row for each row."""
    rows = np.arange(len(groups))
    links = coo_array((np.ones(2 * len(rows)), (np.r_[rows, rows], np.r_[groups, copies])), shape=(len(rows),) * 2)
    joined = connected_components(links, directed=False)[1]
    return joined if np.bincount(joined).max() <= len(rows) / 5 else groups


def deal_folds(groups: Integers, count: int, random: np.random.Generator, strata: Any = None) -> Integers:
    """Each row's fold. Groups stay whole, and are dealt in turn in the order of their first rows' ``strata``."""
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    order = random.permutation(len(firsts))
    if strata is not None:
        order = order[np.argsort(strata[firsts[order]], kind="stable")]
    folds = np.empty(len(firsts), np.int64)
    folds[order] = np.arange(len(firsts)) % count
    return folds[inverse]
