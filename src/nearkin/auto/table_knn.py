"""What the automatic and the plain models share: the training rows, their votes, and the explanation of those."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.auto.base import TableEstimator, Training
from nearkin.auto.ensemble import KERNEL_MEMBERS, Ensemble, Reasons, Tally
from nearkin.auto.explanation import Reach, as_frame, distance_parts
from nearkin.auto.forest import Forest, Trees
from nearkin.auto.intervals import check_coverage, with_even_blend
from nearkin.auto.schema import ModelInput
from nearkin.auto.scoring import Objective, canonical_scoring, objective_for
from nearkin.auto.space import shares_of
from nearkin.auto.votes import KERNELS, Kernel, make_voters
from nearkin.columns import TypedTable
from nearkin.columns.matrix import Matrix, row_hashes
from nearkin.search import Index
from nearkin.search.results import Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

#: For pairs of a query and a training row, how much each used column sets them apart (pairs × columns).
Gaps = Callable[[Integers, Integers], Floats]


class Assessment(NamedTuple):
    """All that a model says of some rows. Classes have ``probabilities``, and numbers ``ranges`` (rows × 2)."""

    predictions: NDArray[Any]
    far: NDArray[np.bool_]
    probabilities: Floats | None
    ranges: Floats | None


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
        distances, indices = self._index.query(coordinates, k)
        return distances, self._rows[indices]

    def transform_rows(self, X: Any) -> NDArray[Any]:
        """The coordinates of rows in the space that is searched."""
        return self._embed(self._cells_of(X))[0]

    def assess(self, X: Any, coverage: float = 0.9) -> Assessment:
        """From one search: the predictions, which rows are far from all training rows, and how sure the model is.

        Parameters
        ----------
        X : data frame or array
        coverage : float, default=0.9
            As in ``predict_interval``. A classifier has no use for it.

        Returns
        -------
        Assessment
            A named tuple of ``predictions``, ``far``, ``probabilities`` (or None) and ``ranges`` (or None).
        """
        cells, coverage = self._cells_of(X), check_coverage(coverage)
        tally = self._tally(cells)
        predictions, probabilities = self._decide(tally)
        return Assessment(predictions, self._is_far(cells, tally), probabilities, self._ranges(tally, coverage))

    def explain(self, X: Any, *, most: int | None = None, parts: bool = True) -> "pl.DataFrame | pd.DataFrame":
        """List the training rows that decide each prediction.

        Parameters
        ----------
        X : data frame or array
        most : int, optional
            List only this many neighbours of each row: those with the largest shares, the largest first.
        parts : bool, default=True
            Whether to give each column's part of the distance.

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
        if most is not None and (not isinstance(most, Integral) or most < 1):
            raise ValueError(f"most must be None or a whole number above 0, got {most!r}.")
        cells = self._cells_of(X)
        coordinates, levels = self._embed(cells)
        tally, reasons = self._ensemble.explain(coordinates, self._blends)
        tally = self._completed(tally, cells, levels)
        shares, rest = self._account(tally, reasons)
        is_listed = ~self._lacks_neighbors(cells.table)[reasons.queries]
        reasons = reasons._replace(shares=shares).take(is_listed).largest(most)
        queries, neighbors = reasons.queries, reasons.neighbors
        columns = {
            "row": queries,
            "prediction": self._decide(tally)[0][queries],
            "far": self._is_far(cells, tally)[queries],
            "neighbor": self._rows[neighbors],
            "distance": reasons.distances,
            "target": self.training_targets(neighbors),
            "share": reasons.shares,
        }
        columns |= {name: values[queries] for name, values in rest.items()}
        if parts and (gaps := self._gaps(cells)):
            names = [f"part:{name}" for name in self.schema_.types]
            columns |= zip(names, distance_parts(reasons, gaps, len(names)).T, strict=True)
        return as_frame(columns, like=X)

    def training_rows(self, rows: Any) -> TypedTable:
        """The used columns of some training rows, which count from 0 among those that had a target."""
        return self.schema_.values(self._training_table(rows), self._training_texts(rows))

    def training_targets(self, rows: Any = slice(None)) -> NDArray[Any]:
        """The targets of the training rows, counted as in ``training_rows``."""
        return self._classes[self._targets[rows]] if len(self._classes) else self._targets[rows]

    def is_training_row(self, X: Any) -> NDArray[np.bool_]:
        """Which rows equal a training row in every used column. That row then takes part in their vote."""
        new, known = self._comparable_rows(self._cells_of(X).table)
        return np.isin(row_hashes(new), row_hashes(known))

    def _task_for(self, y: NDArray[Any]) -> str:
        return self._task

    def _start_fit(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> tuple[Training, Objective]:
        """The training rows, and what the choices are to aim at."""
        scoring = self._check_parameters()
        training = self._read_training(X, y, groups, sample_weight, self._factors())
        if self.n_neighbors is not None and self.n_neighbors > (n_rows := len(training.rows)):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, but there are only {n_rows} training rows.")
        return training, objective_for(scoring, training.classes, training.sample)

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

    def _tally(self, cells: ModelInput) -> Tally:
        coordinates, levels = self._embed(cells)
        return self._completed(self._ensemble.tally(coordinates, self._blends), cells, levels)

    def _completed(self, tally: Tally, cells: ModelInput, levels: Floats) -> Tally:
        """The tally with each row's level in its mean, and with a vote for the rows that have no neighbours."""
        tally.votes[..., 0] += levels
        if (blank := self._lacks_neighbors(cells.table)).any():
            # All training rows are equally like such a row, and their vote needs no more calibration than copies' does.
            weights = self._ensemble.voters.targets.sample_weight
            if len(self._classes):
                tally.votes[:, blank] = prior = shares_of(np.bincount(self._targets, weights))
                tally.leaders[blank] = prior.argmax()
            else:
                tally.votes[:, blank, 0] = np.average(self._targets, weights=weights)
            tally.nearest[blank], tally.has_copy[blank] = np.inf, True
        return tally

    def _is_far(self, cells: ModelInput, tally: Tally) -> NDArray[np.bool_]:
        self._reach = self._reach or self._measure_reach()
        return self._reach.is_beyond(cells.table, tally.nearest)

    def _lacks_neighbors(self, table: Matrix) -> NDArray[np.bool_]:
        """The blank rows, unless every column had gaps in training, so that the model knows what gaps mean."""
        lacking = np.zeros(len(table), bool)
        if not all(found.has_gaps for found in self.schema_.types.values()):
            suspects = np.flatnonzero(np.isnan(table[:, self.schema_.starts]).all(axis=1))
            lacking[suspects] = len(suspects) and self.schema_.values(table[suspects]).blank_rows()
        return lacking

    def _adopt_voters(self, index: Index, levels: Floats, state: dict[str, Any]) -> None:
        """Take the rows' numbers, targets and classes, and how they vote, as ``_vote_state`` gives them."""
        rows, targets, classes, k = (state[key] for key in ("rows", "targets", "classes", "k"))
        weights, pool, blend = state.get("weights"), state.get("pool", 0), np.array(state.get("blend", [1]), np.float64)
        unit = float(state.get("unit", 1))
        forests = [Forest(Trees.from_state(trees, index.n_columns), index.rows) for trees in state.get("forests", ())]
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
            and (weights is None or (weights.shape == rows.shape and ((weights > 0) & (weights <= len(rows))).all()))
            and isinstance(pool, int | np.integer)
            and (pool == 0 or k <= pool <= len(rows))
            and blend.shape == (KERNEL_MEMBERS + len(forests) if pool else 1,)
            and 0 < unit < np.inf
            and (blend >= 0).all()
            and np.isclose(blend.sum(), 1)
        ):
            raise ValueError("The stored rows, targets and vote do not fit together.")
        self._index, self._rows, self._targets, self._classes, self._blend = index, rows, targets, classes, blend
        self._ensemble = Ensemble(
            make_voters(index, targets, levels, n_classes, weights), kernel, int(k), int(pool), forests, unit
        )
        self._blends = blend[None] if n_classes else with_even_blend(blend)
        self.pool_size_, self.forest_share_ = int(pool or k), float(blend[KERNEL_MEMBERS:].sum())
        self.n_samples_fit_, self.n_neighbors_, self.weights_ = len(rows), int(k), kernel.name
        if n_classes:
            self.classes_ = classes

    def _measure_reach(self) -> Reach:
        return Reach.measure(self.schema_, self._training_table(slice(None)), self._index)

    def _vote_state(self) -> dict[str, Any]:
        ensemble = self._ensemble
        return {
            "rows": self._rows,
            "targets": self._targets,
            "classes": self._classes,
            "weights": ensemble.voters.targets.sample_weight,
            "kernel": ensemble.kernel._asdict(),
            "k": ensemble.k,
            "pool": ensemble.pool,
            "unit": ensemble.unit,
            "blend": self._blend,
            "forests": [forest.trees._asdict() for forest in ensemble.forests],
        }

    def _embed(self, cells: ModelInput) -> tuple[NDArray[Any], Floats]:
        """The coordinates of rows, and the level that a regression adds to each."""
        raise NotImplementedError

    def _gaps(self, cells: ModelInput) -> Gaps | None:
        """How to split the distances from these rows among the columns; None if the metric is no sum over them."""
        raise NotImplementedError

    def _decide(self, tally: Tally) -> tuple[NDArray[Any], Any]:
        """The predictions and, for classes, the probabilities."""
        raise NotImplementedError

    def _ranges(self, tally: Tally, coverage: float) -> Floats | None:
        return None

    def _account(self, tally: Tally, reasons: Reasons) -> tuple[Floats, dict[str, Floats]]:
        """Each neighbour's share of the prediction and, by name, each row's remaining term."""
        return reasons.shares, {}

    def _decision_state(self) -> dict[str, Any]:
        """What turns votes into predictions, in a form that can be stored."""
        return {}

    def _adopt_decision(self, state: dict[str, Any]) -> None:
        """Take a ``_decision_state``, once the voters are there."""

    def _training_texts(self, rows: Any) -> dict[int, pl.Series]:
        return {}

    def _training_table(self, rows: Any) -> Matrix:
        raise NotImplementedError

    def _comparable_rows(self, table: Matrix) -> tuple[Matrix, Matrix]:
        """These rows and the training rows, both in the form in which the model keeps the latter."""
        raise NotImplementedError


def voters_state(training: Training) -> dict[str, Any]:
    """The part of ``_vote_state`` that no choice changes."""
    sample = training.sample
    return {"rows": training.rows, "targets": sample.targets, "classes": training.classes, "weights": sample.weights}
