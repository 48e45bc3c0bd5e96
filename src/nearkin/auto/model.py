"""The automatic models, but for what differs between classes and numbers."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.auto.base import SpaceEstimator, column_weights
from nearkin.auto.explanation import Reach
from nearkin.auto.recipe import Recipe
from nearkin.auto.schema import ModelInput
from nearkin.auto.scoring import canonical_scoring, error_of
from nearkin.auto.selection import LARGE_TABLE, choose
from nearkin.auto.table_knn import Gaps, TableKNN, voters_state
from nearkin.columns.matrix import Matrix, packed, unpacked
from nearkin.kernels.learning import Singles
from nearkin.options import Algorithm, KernelName, MetricName, Scoring
from nearkin.search import Index, catalog
from nearkin.search.metric import canonical_name
from nearkin.search.progress import showing, stage
from nearkin.search.results import Floats
from nearkin.search.threads import thread_count

METRICS = catalog.names(lambda kind: kind.suits_learned_space)
#: About these shares of a fit go to the choices out of fold, and to learning the metric and the forests on all rows.
_CHOOSING_SHARE, _LEARNING_SHARE, _GROWING_SHARE = 0.7, 0.15, 0.1
#: A classifier of more rows than this learns for longer than its folds did, up to the second number of times, which
#: gains about 1% of the loss. A smaller one would overfit. A regression gains nothing, and would outrun its ranges.
_ROWS_TO_LEARN_LONGER, _MOST_PATIENCE = 800, 2
_SEPARATOR = "\0"  # of the cells of a stored text column, which hold no such character


class AutoKNN(TableKNN, SpaceEstimator):
    """Learning a space, and storing it. A subclass turns votes into predictions."""

    _table: Matrix | None

    def __init__(
        self,
        *,
        scoring: Scoring | None = None,
        n_neighbors: int | None = None,
        weights: KernelName | None = None,
        metric: MetricName = "manhattan",
        p: float = 2,
        algorithm: Algorithm = "auto",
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

    def fit(self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None, progress: bool = False) -> Self:
        """Encode the columns, learn the metric, and choose k and the kernel out of fold.

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_columns)
            Numbers, dates, times, categories, text and vectors, typed or as text, with missing values or without.
        y : array-like of shape (n_rows,)
            Rows whose target is missing are left out, with a warning.
        groups : array-like of shape (n_rows,), optional
            Rows with one label (a patient, a shop) are held out together, so that the choices suit new groups.
            By default, a column of repeated entities gives the groups, if X has one.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts in the learning, the choices and the votes. Rows of weight 0 are left out.
        progress : bool, default=False
            Show a bar for this fit, as the estimator's own ``progress`` does for each.

        Returns
        -------
        self
        """
        with showing("Fitting", progress or self.progress):
            return self._fit(X, y, groups, sample_weight)

    def _fit(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Self:
        training, objective = self._start_fit(X, y, groups, sample_weight)
        schema, sample, factors = training.schema, training.sample, self._factors()
        used_factors = np.array([factors.get(name, 1.0) for name in schema.types])
        recipe = Recipe(schema, used_factors[schema.owners], self._make_index, self._seed(), thread_count(self.n_jobs))
        vote = voters_state(training)
        del training  # its typed columns are a second copy of the table
        with stage(_CHOOSING_SHARE):
            choice = choose(recipe, sample, objective, self.n_neighbors, self.weights)

        encoding, patience = recipe.encode(sample), 1.0
        if sample.n_classes and len(sample) <= LARGE_TABLE:
            patience = min(max(1, len(sample) / _ROWS_TO_LEARN_LONGER), _MOST_PATIENCE)
        with stage(_LEARNING_SHARE):
            space = recipe.space(encoding, sample, choice.penalties, patience)
        self._adopt_space(schema, space, column_weights(schema, space, encoding.positions, sample.table))
        coordinates, levels = space.embed(encoding.positions)
        with stage(_GROWING_SHARE):
            forests = recipe.forests(choice.vote.growths, coordinates, space.rank, levels, sample)
        vote |= {"kernel": choice.kernel._asdict(), "k": choice.k, "pool": choice.pool, "blend": choice.vote.blend}
        vote["forests"] = [forest.trees._asdict() for forest in forests]
        self._table, self._positions = sample.table, encoding.positions
        self._texts = {column: documents.text for column, documents in sample.texts.items()}
        self._adopt_voters(self._make_index(coordinates), levels, vote)
        self._ensemble = self._ensemble.with_own_unit()
        self._adopt_choice(objective.scoring, choice.penalties is not None, choice.vote.error, choice.curve)
        self._adopt_decision(choice.vote.decision)
        self._reach = self._measure_reach()
        return self

    def _check_parameters(self) -> str:
        if canonical_name(self.metric) not in METRICS:
            raise ValueError(f"An automatic model's metric is one of {', '.join(METRICS)}; got {self.metric!r}.")
        return super()._check_parameters()

    def _make_index(self, coordinates: Singles) -> Index:
        return Index(coordinates, self.metric, self.algorithm, self.n_jobs, p=self.p, copy=False, device=self.device)

    def _embed(self, cells: ModelInput) -> tuple[Singles, Floats]:
        return self._space.embed(self._space.positions(*cells))

    def _gaps(self, cells: ModelInput) -> Gaps:
        positions, power = self._space.positions(*cells), min(self._index.metric.p, 8)
        return lambda queries, neighbors: self._space.column_gaps(
            (positions[queries], self._positions[neighbors]),
            lambda: (cells.table[queries], self._training_table(neighbors)),
            self.schema_.owners,
            power,
        )

    def _training_table(self, rows: Any) -> Matrix:
        if self._table is None:
            raise ValueError("This model's file is of version 1, and holds its training rows only in an encoded form.")
        return self._table[rows]

    def _training_texts(self, rows: Any) -> dict[int, pl.Series]:
        return {column: text[rows] for column, text in self._texts.items()}

    def _comparable_rows(self, table: Matrix) -> tuple[Matrix, Matrix]:
        return table, self._training_table(slice(None))

    def _adopt_choice(self, scoring: str, learned: bool, error: float, curve: Any) -> None:
        self.scoring_, self.learned_, self.curve_ = scoring, learned, curve
        self._error, self.oof_score_ = error, error_of(scoring, error)

    def _stored_state(self) -> dict[str, Any]:
        """The rows are stored once, as cells. Positions follow from them, but for those that are cross-fitted."""
        cells, positions = self._table, {}
        for place, feature in enumerate(self._space.features):
            own = self._positions[:, place]
            if (
                cells is None
                or feature.part == "reduced"
                or (feature.part == "level" and (feature.positions(cells).astype(own.dtype) != own).any())
            ):
                positions[place] = own
        return {
            **self._space_state(),
            **self._vote_state(),
            "cells": None if cells is None else packed(cells),
            "texts": {column: _packed_text(text) for column, text in self._texts.items()},
            "positions": positions,
            "scoring": self.scoring_,
            "learned": self.learned_,
            "error": self._error,
            "curve": self.curve_,
            "reach": (self._reach or self._measure_reach())._asdict(),
            "decision": self._decision_state(),
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self._restore_space(state)
        space, stored = self._space, state["positions"]
        cells = None if state["cells"] is None else unpacked(state["cells"], self.schema_.matrix_types)
        positions = np.empty((len(state["rows"]), len(space.features)), np.float32)
        for place, feature in enumerate(space.features):
            positions[:, place] = stored[place] if cells is None or place in stored else feature.positions(cells)
        texts = {column: _unpacked_text(state["texts"][column]) for column in self.schema_.text_columns}
        curve = {key: state["curve"][key] for key in ("k", "error", "error_std")}
        curve |= {key: values for key, values in state["curve"].items() if key == "training_error"}
        if not (
            space.holds(positions)
            and all(part is None or len(part) == len(positions) for part in (cells, *texts.values()))
            and (self._task == "regression" or space.loadings.shape[1] == space.rank)
            and all(part.shape == (len(curve["k"]),) and part.dtype.kind in "if" for part in curve.values())
        ):
            raise ValueError("The stored rows, space and curve do not fit together.")
        self._table, self._texts, self._positions = cells, texts, positions
        coordinates, levels = space.embed(positions)
        self._adopt_voters(self._make_index(coordinates), levels, state)
        scoring = canonical_scoring(state["scoring"], self._task)
        self._adopt_choice(scoring, bool(state["learned"]), float(state["error"]), curve)
        self._adopt_decision(state["decision"])
        self._reach = Reach.from_state(state["reach"], len(self.schema_.owners))


def _packed_text(text: pl.Series) -> NDArray[np.uint8]:
    return np.frombuffer(_SEPARATOR.join(text.fill_null("")).encode(), np.uint8)


def _unpacked_text(packed: NDArray[np.uint8]) -> pl.Series:
    return pl.Series(packed.tobytes().decode().split(_SEPARATOR), dtype=pl.String).replace("", None)
