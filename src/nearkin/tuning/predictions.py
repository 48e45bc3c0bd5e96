"""The predictions of all candidates of a family, from one search."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.neighbors.batches import VoteBatch, for_each
from nearkin.neighbors.tunable import Tunable
from nearkin.neighbors.voting import Rule
from nearkin.search.results import Floats
from nearkin.search.threads import spans, thread_count

#: The most memory that predictions take at once. Candidates that do not fit get a search of their own.
_MOST_BYTES = 1 << 29


class Prediction(NamedTuple):
    """One candidate's class codes or means, as queries × outputs, and its probabilities if they were asked for."""

    values: NDArray[Any]
    probabilities: Floats | None


class _Sheet:
    """The predictions of one rule at several ks, filled in batch by batch."""

    def __init__(self, rule: Rule, ks: list[int], shape: tuple[int, int], with_probabilities: bool) -> None:
        self.rule, self.ks = rule, np.array(ks, np.int64)
        self.has_failed = False
        self.values = np.empty((len(ks), *shape), _value_type(rule))
        self.probabilities = np.empty((len(ks), shape[0], sum(rule.n_classes or ()) * with_probabilities))

    def fill(self, batch: VoteBatch) -> None:
        values: NDArray[Any]
        if self.rule.n_classes is None:
            values = self.rule.means(batch, self.ks)
        elif self.probabilities.size:
            probabilities, values = self.rule.election(batch, self.ks)
            self.probabilities[:, batch.queries] = probabilities.swapaxes(0, 1)
        else:
            values = self.rule.winners(batch, self.ks)
        self.values[:, batch.queries] = values.swapaxes(0, 1)

    def prediction(self, step: int) -> Prediction | None:
        if self.has_failed:
            return None
        return Prediction(self.values[step], self.probabilities[step] if self.probabilities.size else None)


def _fill(sheets: Iterable[_Sheet], batch: VoteBatch) -> None:
    for sheet in sheets:
        try:
            sheet.fill(batch)
        except Exception:
            if not callable(sheet.rule.weights):
                raise
            sheet.has_failed = True  # perhaps at one k only, and the other sheets are not to blame


def _value_type(rule: Rule) -> np.dtype[Any]:
    return np.dtype(np.float64) if rule.n_classes is None else np.min_scalar_type(-max(rule.n_classes))


def predict_all(
    tunable: Tunable, X: Any, wanted: Sequence[tuple[Rule, list[int]]], with_probabilities: bool
) -> Iterator[tuple[int, int, Prediction | None]]:
    """For each rule in ``wanted`` and each of its ks: the rule's position, k, and the prediction for X.

    X is None for leave-one-out. The prediction is None where the user's weights function failed.
    """
    model, queries, targets = tunable.model, tunable.checked(X), tunable.model.targets_
    shape = len(targets) if queries is None else queries.shape[0], targets.values.shape[1]
    row_bytes = shape[1] * _value_type(wanted[0][0]).itemsize + 8 * targets.n_columns * with_probabilities
    threads = 1 if any(callable(rule.weights) for rule, _ in wanted) else thread_count(model.n_jobs)
    pairs = [(position, k) for position, (_, ks) in enumerate(wanted) for k in sorted(ks)]
    for span in spans(len(pairs), max(1, _MOST_BYTES // (shape[0] * row_bytes))):
        ks_of: dict[int, list[int]] = {}
        for position, k in pairs[span]:
            ks_of.setdefault(position, []).append(k)
        sheets = {
            position: _Sheet(wanted[position][0], ks, shape, with_probabilities) for position, ks in ks_of.items()
        }
        batches = tunable.batches(queries, max(k for _, k in pairs[span]), max(map(len, ks_of.values())))
        for_each(batches, partial(_fill, sheets.values()), threads)
        for position, ks in ks_of.items():
            yield from ((position, k, sheets[position].prediction(step)) for step, k in enumerate(ks))
