"""Finding the rows that can speak for one column of another row. Those that have a value there are its *donors*.

Each column gets a metric of its own on the other columns, learned as the automatic models learn theirs.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.analysis.cleaning.cells import Cells
from nearkin.analysis.cleaning.linear import LinearModel
from nearkin.analysis.cleaning.votes import Votes
from nearkin.auto.features import encode
from nearkin.auto.learning import LIGHT, learn
from nearkin.auto.sample import Sample
from nearkin.auto.schema import Column, Schema
from nearkin.auto.space import LearnedSpace
from nearkin.columns import ColumnType
from nearkin.columns.matrix import Matrix
from nearkin.search import Index
from nearkin.search.results import Floats, Integers, Nearest
from nearkin.search.threads import run, spans, thread_count

_KS = (3, 5, 8, 12, 20, 32, 50, 80)
_TUNING_ROWS = 1000
_FEWEST_TO_LEARN = 30  # with fewer donors, all columns count alike
_CHEAP_TO_LEARN = 500  # with fewer, learning takes all its steps
_FEWEST_DONORS = 4000  # that are kept, however many rows ask
_BLOCK_ROWS = 10_000
_MOST_THREADS = 4  # each holds a copy of the table

_Result = TypeVar("_Result")


class Effort(NamedTuple):
    """Limits on the work for one column, so that it stops growing with the table."""

    predictors: int  # the other columns that rows are compared by
    learning_rows: int
    patience: float  # multiplies the steps of learning
    pairs: int  # of a row that asks and a donor; beyond this, a sample of the donors serves


def for_columns(
    task: Callable[[int], _Result], columns: Sequence[int], verb: str, step: Callable[[str], None]
) -> list[_Result]:
    """Run a task on each column, a few at a time, and tell ``step`` how far that has come."""

    def announced(place: int) -> _Result:
        step(f"{verb} column {place + 1:,} of {len(columns):,}")
        return task(columns[place])

    return run(announced, range(len(columns)), min(thread_count(None), _MOST_THREADS))


class ColumnModel:
    """All rows of a table, placed by their ``predictors`` so that near rows have like values in one column.

    Only the values of the ``training`` rows decide the places, and how many donors vote. They are the first donors.
    ``n_asking`` is the number of rows that will want a vote.
    """

    def __init__(
        self, cells: Cells, column: int, predictors: Integers, training: Integers, n_asking: int, effort: Effort
    ) -> None:
        self._values, self._holds_labels = cells.matrix[:, column], cells.holds_labels(column)
        taught = training[: effort.learning_rows]
        targets: NDArray[Any] = self._values[taught]
        n_classes = 0
        if self._holds_labels:
            classes, targets = np.unique(targets, return_inverse=True)
            n_classes = len(classes)
        schema, table = _predictor_table(cells, predictors, taught, None if n_classes else targets)

        sample, random = Sample.of(table, taught, targets, n_classes), np.random.default_rng(cells.seed)
        encoding = encode(schema, sample, random)
        can_learn = len(taught) >= _FEWEST_TO_LEARN and np.ptp(targets) > 0
        patience = 1 if len(taught) < _CHEAP_TO_LEARN else effort.patience
        space = learn(encoding, sample, LIGHT, random, patience) if can_learn else LearnedSpace.plain(encoding)
        positions = space.positions(table)
        positions[taught] = encoding.positions  # in these, a label's mean target leaves out the row's own
        self._points, learned_levels = space.embed(positions)

        # A donor's number is corrected by the difference between its row's level and that of the row that asks.
        levels, linear_levels = [np.zeros(len(table))], table[:, -1].copy()
        if not self._holds_labels:
            levels += [learned_levels, linear_levels, (learned_levels + linear_levels) / 2]
        self._donors = training[: max(_FEWEST_DONORS, effort.pairs // max(1, n_asking))]
        self.k, self._levels = self._tuned(levels)

    def add_donors(self, rows: Integers) -> None:
        self._donors = np.concatenate([rows, self._donors])

    def votes(self, rows: Integers, k: int) -> Iterator[Votes]:
        """The votes of k donors on the rows, in blocks. No row is its own donor."""
        for block, nearest in self._nearest(rows, k):
            yield self._votes(block, nearest, k, self._levels)

    def predict(self, rows: Integers) -> Floats:
        blocks = (votes.commonest()[0] if self._holds_labels else votes.number() for votes in self.votes(rows, self.k))
        return np.concatenate([np.empty(0), *blocks])

    def _nearest(self, rows: Integers, k: int) -> Iterator[tuple[Integers, Nearest]]:
        """Blocks of the rows, with each one's k + 1 nearest donors other than itself, or as many as every row has."""
        index, count = Index(self._points[self._donors], "manhattan", copy=False), min(k + 2, len(self._donors))
        for span in spans(len(rows), _BLOCK_ROWS):
            distances, found = index.query(self._points[rows[span]], count)
            donors = self._donors[found]
            is_left_out = donors == rows[span, None]
            is_left_out[:, -1] = ~is_left_out[:, :-1].any(axis=1)
            if count > 1:
                distances, donors = (part[~is_left_out].reshape(-1, count - 1) for part in (distances, donors))
            yield rows[span], (distances, donors)

    def _votes(self, rows: Integers, nearest: Nearest, k: int, levels: Floats) -> Votes:
        distances, donors = nearest[0], nearest[1][:, :k]
        return Votes.of(distances, self._values[donors], levels[rows, None] - levels[donors], k)

    def _tuned(self, levels: list[Floats]) -> tuple[int, Floats]:
        """The k and the levels under which some donors are best predicted by the others."""
        rows, nearest = next(self._nearest(self._donors[:_TUNING_ROWS], _KS[-1]))
        truth = self._values[rows]

        def loss(choice: tuple[int, Floats]) -> float:
            votes = self._votes(rows, nearest, *choice)
            return votes.brier_score(truth) if self._holds_labels else float(np.mean((votes.mean() - truth) ** 2))

        return min(((k, one) for k in _KS for one in levels), key=loss)


def _predictor_table(
    cells: Cells, predictors: Integers, taught: Integers, targets: Floats | None
) -> tuple[Schema, Matrix]:
    """The predictors with the gaps among numbers bridged. One more column has a linear prediction of the targets."""
    types = [*(cells.types[column] for column in predictors), ColumnType("number")]
    table = np.zeros((len(cells.matrix), len(types)), order="F")
    for place, column in enumerate(predictors):
        table[:, place] = cells.matrix[:, column]
    numeric = np.flatnonzero([not cells.holds_labels(column) for column in predictors])
    linear = LinearModel.fit(table[np.ix_(taught, numeric)], np.zeros(len(taught)) if targets is None else targets)
    for span in spans(len(table), _BLOCK_ROWS):
        table[span, numeric], table[span, -1] = linear.apply(table[span, numeric])
    named = {str(place): found for place, found in enumerate(types)}
    return Schema([Column(name, found.kind, None) for name, found in named.items()], named, named=False), table
