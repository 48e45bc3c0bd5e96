"""What the training rows vote for, in a form that serves classes and numbers alike and that can be summed."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.ballots import Ballots
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

_BLOCK_CELLS = 1 << 18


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
