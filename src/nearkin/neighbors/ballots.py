"""What the training rows vote for, in a form that serves classes and numbers alike and that can be summed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels import votes as kernels
from nearkin.search.results import Floats, Integers, offsets_of
from nearkin.search.threads import spans

_BLOCK_CELLS = 1 << 18


class Ballots(NamedTuple):
    """Sparse rows of numbers: ballot ``i`` adds ``values[cell]`` to the total ``columns[cell]``, for each of the cells
    ``offsets[i]:offsets[i + 1]``.

    A sum of ballots keeps its rounding error in ``residues``. That gives it twice float64's digits, so that its value
    depends neither on the order of the rows nor on how they were grouped or sharded.
    """

    offsets: Integers
    columns: Integers
    values: Floats
    residues: Floats
    n_columns: int

    @classmethod
    def chain(cls, parts: Sequence["Ballots"]) -> "Ballots":
        """The ballots of all parts, one after another."""
        cells = [(np.diff(part.offsets), part.columns, part.values, part.residues) for part in parts]
        lengths, columns, values, residues = map(np.concatenate, zip(*cells, strict=True))
        return cls(offsets_of(lengths), columns, values, residues, parts[0].n_columns)

    def pooled(self, runs: Integers, members: Integers) -> "Ballots":
        """For each ``i``, the sum of the ballots ``members[runs[i]:runs[i + 1]]``."""
        cells = min((self.offsets[members + 1] - self.offsets[members]).sum(), (len(runs) - 1) * self.n_columns)
        values, residues = np.empty((2, cells))
        out = Ballots(np.empty(len(runs), np.int64), np.empty(cells, np.int64), values, residues, self.n_columns)
        kernels.pool(self, runs, members, np.zeros((2, self.n_columns)), out)
        used = out.offsets[-1]
        return Ballots(out.offsets, out.columns[:used], values[:used], residues[:used], self.n_columns)

    def total(self) -> "Ballots":
        """The sum of all, as one ballot."""
        count = len(self.offsets) - 1
        return self.pooled(np.array([0, count]), np.arange(count))

    def scaled(self, factors: Floats) -> "Ballots":
        """Each ballot times its factor."""
        factors = np.repeat(factors, np.diff(self.offsets))
        return self._replace(values=self.values * factors, residues=self.residues * factors)

    def dense(self) -> Floats:
        """The ballots × columns matrix."""
        matrix = np.zeros((len(self.offsets) - 1, self.n_columns))
        matrix[np.repeat(np.arange(len(matrix)), np.diff(self.offsets)), self.columns] = self.values
        return matrix


class Targets:
    """The targets and weights of the training rows.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_outputs)
        Class codes, each below its output's ``n_classes``, or finite numbers. Kernels rely on that.
    n_classes : tuple of int, or None for regression
        A row's ballot has its weight in the column of its class, for each output. In regression it has the weighted
        targets, and the weight in one more column.
    sample_weight : ndarray of shape (n_rows,), optional
    """

    def __init__(
        self, values: NDArray[Any], n_classes: tuple[int, ...] | None = None, sample_weight: Floats | None = None
    ) -> None:
        self.n_classes = n_classes
        self.n_columns = values.shape[1] + 1 if n_classes is None else sum(n_classes)
        self.cells_per_row = values.shape[1] + (n_classes is None)
        self._values = np.ascontiguousarray(values, np.float64 if n_classes is None else np.int64)
        self._weights, self._size = sample_weight, len(values)
        self._filled = False  # whether longer targets have taken the spare room

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return Targets, (self.values, self.n_classes, self.sample_weight)

    @property
    def values(self) -> NDArray[Any]:
        return self._values[: self._size]

    @property
    def sample_weight(self) -> Floats | None:
        return None if self._weights is None else self._weights[: self._size]

    @property
    def is_weighted(self) -> bool:
        return self._weights is not None

    @cached_property
    def everyone(self) -> Ballots:
        """The sum of all rows' ballots."""
        blocks = spans(len(self), 1 + _BLOCK_CELLS // self.cells_per_row)
        return Ballots.chain([self.ballots(np.arange(span.start, span.stop)).total() for span in blocks]).total()

    def ballots(self, rows: Integers) -> Ballots:
        """The ballot of each of these rows."""
        targets, width = self._values.take(rows, axis=0), self.cells_per_row
        values = np.ones((len(rows), width))
        if self.n_classes is None:
            values[:, :-1] = targets
            columns = np.arange(width)[None].repeat(len(rows), axis=0)
        else:
            columns = targets if width == 1 else targets + np.cumsum((0, *self.n_classes[:-1]))
        if self._weights is not None:
            values *= self._weights[rows, None]
        offsets = np.arange(0, values.size + 1, width)
        return Ballots(offsets, columns.ravel(), values.ravel(), np.zeros(values.size), self.n_columns)

    def voting_rows(self, class_factors: Any = None, first: int = 0) -> Integers | None:
        """The rows from ``first`` on that have a vote, counted from there, or None if all have.

        A row has none if its weight is 0, or if its classes' factors are 0 in every output.
        """
        has_vote: Any = True if self._weights is None else self._weights[first : self._size] > 0
        if isinstance(class_factors, np.ndarray) and self.n_classes and not class_factors.all():
            has_vote = has_vote & class_factors[self.values[first:] + np.cumsum((0, *self.n_classes[:-1]))].any(axis=1)
        return None if has_vote is True or has_vote.all() else np.flatnonzero(has_vote)

    def extended(self, values: NDArray[Any], sample_weight: Floats | None) -> "Targets":
        """These targets and more, at an amortised cost that follows their number. The two share their memory."""
        longer = Targets(_appended(self._values, self._size, values, self._filled), self.n_classes)
        if sample_weight is not None or self._weights is not None:
            weights = np.ones(len(self._values)) if self._weights is None else self._weights
            more = np.ones(len(values)) if sample_weight is None else sample_weight
            longer._weights = _appended(weights, self._size, more, self._filled)
        longer._size, self._filled = self._size + len(values), True
        return longer


def _appended(store: NDArray[Any], used: int, more: NDArray[Any], is_taken: bool) -> NDArray[Any]:
    if is_taken or used + len(more) > len(store):
        store = np.concatenate([store[:used], np.zeros((used + len(more), *store.shape[1:]), store.dtype)])
    store[used : used + len(more)] = more
    return store
