"""What the automatic and the plain models share: the training rows, their votes, and the explanation of those."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.base import TableEstimator
from nearkin.auto.explanation import Reach, Reasons, as_frame, find_reasons
from nearkin.auto.sample import Sample
from nearkin.auto.schema import Schema
from nearkin.auto.scoring import Judge, canonical_scoring, judge_for
from nearkin.auto.targets import as_classes, as_quantities
from nearkin.auto.votes import KERNELS, Kernel, make_voters
from nearkin.columns import TypedTable
from nearkin.columns.matrix import Matrix, row_hashes
from nearkin.neighbors.polls import Poll, collect
from nearkin.search import Index
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import thread_count

#: For pairs of a query and a training row, how much each used column sets them apart (pairs × columns).
Gaps = Callable[[Integers, Integers], Floats]


class TableKNN(TableEstimator):
    """Nearest neighbours on a raw table. A subclass says how rows become coordinates, and votes predictions."""

    _task: ClassVar[str]
    scoring: str | None
    n_neighbors: int | None
    weights: str | None
    feature_weights: Mapping[Any, float] | None
    _reach: Reach | None

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[Floats, Integers]:
        """Find each row's nearest training rows.

        Parameters
        ----------
        X : data frame or array
        n_neighbors : int, default=``n_neighbors_``

        Returns
        -------
        distances, rows : ndarray of shape (n_rows, n_neighbors)
            ``rows`` count from 0 in the table that ``fit`` was given.
        """
        coordinates = self.transform_rows(X)
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        distances, indices = self._voters.search.index.query(coordinates, k)
        return distances, self._rows[indices]

    def transform_rows(self, X: Any) -> NDArray[Any]:
        """The coordinates of rows in the space that is searched."""
        return self._embed(self._table(X))[0]

    def explain(self, X: Any) -> Any:
        """List the training rows that decide each prediction.

        Parameters
        ----------
        X : data frame or array

        Returns
        -------
        data frame
            A pandas frame if X is one, else a polars frame, with a line for each row and neighbour, nearest first:

            - ``row``, ``prediction``, and ``far``, which flags a row unlike any training row;
            - ``neighbor`` (from 0 in the table that ``fit`` was given), ``distance``, ``target`` and ``share``;
            - for classes, ``smoothing``: a class's probability is its neighbours' shares plus ``smoothing * prior_``;
            - for numbers, ``correction``: the prediction is the sum of ``share * target``, plus ``correction``;
            - ``part:<column>`` for each used column. The parts sum to the distance.

            A row with no value in any used column has no neighbours, and so no lines.
        """
        table = self._table(X)
        reasons = find_reasons(self._voters.search, self._embed(table)[0], self._kernel, self.n_neighbors_)
        self._reach = self._reach or self._measure_reach()
        predictions, shares, rest = self._account(table, reasons)
        queries, neighbors = reasons.queries, reasons.neighbors
        columns = {
            "row": queries,
            "prediction": predictions[queries],
            "far": self._reach.is_beyond(table, reasons)[queries],
            "neighbor": self._rows[neighbors],
            "distance": reasons.distances,
            "target": self.training_targets(neighbors),
            "share": shares,
        }
        columns |= {name: values[queries] for name, values in rest.items()}
        if gaps := self._gaps(table):
            parts = zip(self.schema_.types, reasons.parts(gaps).T, strict=True)
            columns |= {f"part:{name}": part for name, part in parts}
        has_neighbors = ~self._lacks_neighbors(table)[queries]
        return as_frame({name: values[has_neighbors] for name, values in columns.items()}, like=X)

    def training_rows(self, rows: Any) -> TypedTable:
        """The used columns of some training rows, which count from 0 among those that had a target."""
        return self.schema_.values(self._training_table(rows))

    def training_targets(self, rows: Any = slice(None)) -> NDArray[Any]:
        """The targets of the training rows, counted as in ``training_rows``."""
        return self._classes[self._targets[rows]] if len(self._classes) else self._targets[rows]

    def is_training_row(self, X: Any) -> NDArray[np.bool_]:
        """Which rows equal a training row in every used column. That row then takes part in their vote."""
        new, known = self._comparable_rows(self._table(X))
        return np.isin(row_hashes(new), row_hashes(known))

    def _start_fit(self, X: Any, y: Any, groups: Any) -> tuple[Schema, Sample, Integers, NDArray[Any], Judge]:
        """The schema, the rows that have a target and their numbers in X, the classes if any, and their judge."""
        scoring = self._check_parameters()
        schema, table, y, rows, groups = self._read_training(X, y, groups, self._factors())
        if self.n_neighbors is not None and self.n_neighbors > len(rows):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, but there are only {len(rows)} training rows.")
        classes, targets = as_classes(y) if self._task == "classification" else (np.empty(0), as_quantities(y))
        sample = Sample.of(table, rows, targets, len(classes), groups)
        return schema, sample, rows, classes, judge_for(scoring, classes, targets)

    def _check_parameters(self) -> str:
        """The canonical scoring."""
        k, factors = self.n_neighbors, {} if self.feature_weights is None else self.feature_weights
        if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or k < 1):
            raise ValueError(f"n_neighbors must be None or a whole number above 0, got {k!r}.")
        if self.weights not in (None, *KERNELS):
            raise ValueError(f"weights must be None or one of {', '.join(KERNELS)}; got {self.weights!r}.")
        if not isinstance(factors, Mapping):
            raise ValueError("feature_weights must map column names to factors, as in {'age': 2}.")
        for name, factor in factors.items():
            if not isinstance(factor, Real) or not 0 <= float(factor) <= 1e12:
                raise ValueError(f"The weight of column {name!r} must be a number from 0 to 1e12, got {factor!r}.")
        return canonical_scoring(self.scoring, self._task)

    def _factors(self) -> dict[str, float]:
        return {str(name): float(factor) for name, factor in (self.feature_weights or {}).items()}

    def _tally(self, table: Matrix) -> tuple[Floats, Integers]:
        """The class shares or the corrected mean (rows × columns), and the leading classes."""
        coordinates, levels = self._embed(table)
        k, n_classes = self.n_neighbors_, len(self._classes)

        def decide(poll: Poll) -> Floats:
            votes, leaders = self._kernel.tally(poll, [k], n_classes)
            return np.column_stack([votes[:, 0], leaders])

        threads = 1 if len(table) == 1 else thread_count(self._voters.search.index.n_jobs)
        decided = collect(self._voters.polls(coordinates, k), len(table), decide, threads)
        votes, leaders = decided[:, :-1] + levels[:, None], decided[:, -1].astype(np.int64)
        if (blank := self._lacks_neighbors(table)).any():  # all training rows are equally like such a row
            votes[blank] = np.bincount(self._targets) / len(self._targets) if n_classes else self._targets.mean()
            leaders[blank] = votes[blank].argmax(axis=1)
        return votes, leaders

    def _lacks_neighbors(self, table: Matrix) -> NDArray[np.bool_]:
        """The blank rows, unless every column had gaps in training, so that the model knows what gaps mean."""
        lacking = np.zeros(len(table), bool)
        if not all(found.has_gaps for found in self.schema_.types.values()):
            suspects = np.flatnonzero(np.isnan(table[:, self.schema_.starts]).all(axis=1))
            lacking[suspects] = len(suspects) and self.schema_.values(table[suspects]).blank_rows()
        return lacking

    def _adopt_voters(self, index: Index, levels: Floats, state: dict[str, Any]) -> None:
        """Take the rows' numbers, targets and classes, the kernel and k, as ``_vote_state`` gives them."""
        rows, targets, classes, k = (state[key] for key in ("rows", "targets", "classes", "k"))
        kernel, n_classes = Kernel(**state["kernel"]), len(classes)
        if not (
            rows.shape == targets.shape == (len(index),)
            and rows.dtype == np.int64
            and classes.ndim == 1
            and (n_classes > 1 if self._task == "classification" else n_classes == 0)
            and targets.dtype == (np.int64 if n_classes else np.float64)
            and (np.array_equal(np.unique(targets), range(n_classes)) if n_classes else np.isfinite(targets).all())
            and isinstance(k, int | np.integer)
            and 1 <= k <= len(rows)
            and kernel.name in KERNELS
            and type(kernel.copies_decide) is bool
        ):
            raise ValueError("The stored rows, targets and vote do not fit together.")
        self._rows, self._targets, self._classes, self._kernel = rows, targets, classes, kernel
        self._voters = make_voters(index, targets, levels, n_classes)
        self.n_samples_fit_, self.n_neighbors_, self.weights_ = len(rows), int(k), kernel.name
        if n_classes:
            self.classes_ = classes

    def _measure_reach(self) -> Reach:
        return Reach.measure(self.schema_, self._training_table(slice(None)), self._voters.search.index)

    def _vote_state(self) -> dict[str, Any]:
        return vote_state(self._rows, self._targets, self._classes, self._kernel, self.n_neighbors_)

    def _embed(self, table: Matrix) -> tuple[NDArray[Any], Floats]:
        """The coordinates of rows, and the level that a regression adds to each."""
        raise NotImplementedError

    def _gaps(self, table: Matrix) -> Gaps | None:
        """How to split the distances from these rows among the columns; None if the metric is no sum over them."""
        raise NotImplementedError

    def _account(self, table: Matrix, reasons: Reasons) -> tuple[Any, Floats, dict[str, Floats]]:
        """Each row's prediction; each neighbour's share; and by name, each row's remaining term."""
        raise NotImplementedError

    def _training_table(self, rows: Any) -> Matrix:
        raise NotImplementedError

    def _comparable_rows(self, table: Matrix) -> tuple[Matrix, Matrix]:
        """These rows and the training rows, both in the form in which the model keeps the latter."""
        raise NotImplementedError


def vote_state(rows: Integers, targets: NDArray[Any], classes: NDArray[Any], kernel: Kernel, k: int) -> dict[str, Any]:
    return {"rows": rows, "targets": targets, "classes": classes, "kernel": kernel._asdict(), "k": k}
