"""The automatic models, but for what differs between classes and numbers."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np

from nearkin.auto.base import SpaceEstimator, column_weights
from nearkin.auto.explanation import Reach
from nearkin.auto.scoring import canonical_scoring, error_of
from nearkin.auto.selection import Choice, Recipe, choose
from nearkin.auto.table_knn import Gaps, TableKNN, vote_state
from nearkin.columns.matrix import Matrix, packed, unpacked
from nearkin.kernels.learning import Singles
from nearkin.search import Index, catalog
from nearkin.search.metric import canonical_name
from nearkin.search.progress import showing, stage
from nearkin.search.results import Floats
from nearkin.search.threads import thread_count

METRICS = catalog.names(lambda kind: kind.suits_learned_space)
#: About these shares of a fit go to the choices out of fold, and to learning the metric on all rows.
_CHOOSING_SHARE, _LEARNING_SHARE = 0.75, 0.2


class AutoKNN(TableKNN, SpaceEstimator):
    """Learning a space, and storing it. A subclass turns votes into predictions."""

    def __init__(
        self,
        *,
        scoring: str | None = None,
        n_neighbors: int | None = None,
        weights: str | None = None,
        metric: str = "manhattan",
        p: float = 2,
        algorithm: str = "auto",
        feature_weights: Mapping[Any, float] | None = None,
        keep: Collection[Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        progress: bool = False,
    ) -> None:
        self.scoring = scoring
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.feature_weights = feature_weights
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None, *, progress: bool = False) -> Self:
        """Encode the columns, learn the metric, and choose k and the kernel out of fold.

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_columns)
            Numbers, dates, times, categories and vectors, typed or as text, with missing values or without.
        y : array-like of shape (n_rows,)
            Rows whose target is missing are left out, with a warning.
        groups : array-like of shape (n_rows,), optional
            Rows with one label (a patient, a shop) are held out together, so that the choices suit new groups.
            By default, a column of repeated entities gives the groups, if X has one.
        progress : bool, default=False
            Show a bar for this fit, as the estimator's own ``progress`` does for each.

        Returns
        -------
        self
        """
        with showing("Fitting", progress or self.progress):
            return self._fit(X, y, groups)

    def _fit(self, X: Any, y: Any, groups: Any) -> Self:
        schema, sample, rows, classes, judge = self._start_fit(X, y, groups)
        factors = self._factors()
        used_factors = np.array([factors.get(name, 1.0) for name in schema.types])
        recipe = Recipe(schema, used_factors[schema.owners], self._make_index, self._seed())
        with stage(_CHOOSING_SHARE):
            choice = choose(recipe, sample, judge, self.n_neighbors, self.weights, thread_count(self.n_jobs))

        encoding = recipe.encode(sample)
        with stage(_LEARNING_SHARE):
            space = recipe.space(encoding, sample, choice.penalties)
        self._adopt_space(schema, space, column_weights(schema, space, encoding.positions))
        vote = vote_state(rows, sample.targets, classes, choice.kernel, choice.k)
        self._adopt_rows(sample.table, encoding.positions, vote)
        self._adopt_choice(judge.scoring, choice.penalties is not None, choice.error, choice.curve)
        self._adopt_decision(self._decision_state(choice))
        self._reach = self._measure_reach()
        return self

    def _check_parameters(self) -> str:
        if canonical_name(self.metric) not in METRICS:
            raise ValueError(f"An automatic model's metric is one of {', '.join(METRICS)}; got {self.metric!r}.")
        return super()._check_parameters()

    def _make_index(self, coordinates: Singles) -> Index:
        return Index(coordinates, self.metric, self.algorithm, self.n_jobs, p=self.p, copy=False, device=self.device)

    def _embed(self, table: Matrix) -> tuple[Singles, Floats]:
        return self._space.embed(self._space.positions(table))

    def _gaps(self, table: Matrix) -> Gaps:
        positions, power = self._space.positions(table), min(self._voters.search.index.metric.p, 8)
        return lambda queries, neighbors: self._space.column_gaps(
            positions[queries], self._positions[neighbors], self.schema_.owners, power
        )

    def _training_table(self, rows: Any) -> Matrix:
        if self._cells is None:
            raise ValueError("This model's file is of version 1, and holds its training rows only in an encoded form.")
        return self._cells[rows]

    def _comparable_rows(self, table: Matrix) -> tuple[Matrix, Matrix]:
        return table, self._training_table(slice(None))

    def _adopt_rows(self, cells: Matrix | None, positions: Singles, vote: dict[str, Any]) -> None:
        self._cells, self._positions = cells, positions
        coordinates, levels = self._space.embed(positions)
        self._adopt_voters(self._make_index(coordinates), levels, vote)

    def _adopt_choice(self, scoring: str, learned: bool, error: float, curve: Any) -> None:
        self.scoring_, self.learned_, self.curve_ = scoring, learned, curve
        self._error, self.oof_score_ = error, error_of(scoring, error)

    def _stored_state(self) -> dict[str, Any]:
        """The rows are stored once, as cells. Positions follow from them, but for those of cross-fitted means."""
        cells, positions = self._cells, {}
        for place, feature in enumerate(self._space.features):
            own = self._positions[:, place]
            if cells is None or (feature.part == "level" and (feature.positions(cells).astype(own.dtype) != own).any()):
                positions[place] = own
        return {
            **self._space_state(),
            **self._vote_state(),
            "cells": None if cells is None else packed(cells),
            "positions": positions,
            "scoring": self.scoring_,
            "learned": self.learned_,
            "error": self._error,
            "curve": self.curve_,
            "reach": (self._reach or self._measure_reach())._asdict(),
            "decision": self._decision,
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self._restore_space(state)
        space, stored = self._space, state["positions"]
        cells = None if state["cells"] is None else unpacked(state["cells"], self.schema_.matrix_types)
        positions = np.empty((len(state["rows"]), len(space.features)), np.float32)
        for place, feature in enumerate(space.features):
            positions[:, place] = stored[place] if cells is None or place in stored else feature.positions(cells)
        curve = {key: state["curve"][key] for key in ("k", "error", "error_std")}
        if not (
            space.holds(positions)
            and (cells is None or len(cells) == len(positions))
            and (self._task == "regression" or space.loadings.shape[1] == space.rank)
            and all(part.shape == (len(curve["k"]),) and part.dtype.kind in "if" for part in curve.values())
        ):
            raise ValueError("The stored rows, space and curve do not fit together.")
        self._adopt_rows(cells, positions, state)
        scoring = canonical_scoring(state["scoring"], self._task)
        self._adopt_choice(scoring, bool(state["learned"]), float(state["error"]), curve)
        self._adopt_decision(state["decision"])
        self._reach = Reach.from_state(state["reach"], len(self.schema_.owners))

    def _decision_state(self, choice: Choice) -> dict[str, Any]:
        """What turns votes into predictions, in a form that can be stored."""
        return {}

    def _adopt_decision(self, state: dict[str, Any]) -> None:
        self._decision = state
