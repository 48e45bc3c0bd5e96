"""What the estimators for raw tables share: reading the training rows, and reading new rows as those were read."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from nearkin.auto.inputs import chosen_features, kept_names
from nearkin.auto.reduction import evidence_of_text
from nearkin.auto.sample import Sample
from nearkin.auto.schema import ModelInput, Schema
from nearkin.auto.space import LearnedSpace, shares_of
from nearkin.auto.targets import as_classes, as_quantities, read_targets, with_weights
from nearkin.columns import TypedTable
from nearkin.columns.entities import entity_numbers, find_entity
from nearkin.columns.matching import typed_rows
from nearkin.columns.matrix import Matrix
from nearkin.columns.prose import with_prose
from nearkin.columns.usage import REPEATED_ENTITY
from nearkin.kernels.learning import Singles
from nearkin.search.results import Integers
from nearkin.sklearn_bases import BaseEstimator

_PAIRS = 2000
#: A text column is used if its held-out scores agree with the target by this many standard errors.
_EVIDENCE_FOR_TEXT = 3


class Training(NamedTuple):
    """What ``fit`` was given: the ``sample`` of the ``rows`` that have a target and a weight, and all rows, typed."""

    schema: Schema
    sample: Sample
    rows: Integers
    classes: NDArray[Any]  # empty in a regression
    typed: TypedTable


class TableEstimator(BaseEstimator):
    """An estimator that takes raw tables. What it learns of their columns is its ``schema_``."""

    keep: Any
    random_state: Any
    _reads_text: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(1 << 31, dtype=np.int64))

    def _task_for(self, y: NDArray[Any]) -> str:
        """Whether these targets call for "classification" or for "regression"."""
        raise NotImplementedError

    def _read_training(self, X: Any, y: Any, groups: Any, sample_weight: Any, factors: Mapping[str, float]) -> Training:
        """Type and choose the columns, unless the command has. Repeated entities serve as groups, if none are given."""
        typed = typed_rows(X)
        y, rows = read_targets(y, len(typed), type(self).__name__)
        y, rows, weights = with_weights(y, rows, sample_weight, len(typed))
        if typed.set_aside is None:
            labelled = typed if len(rows) == len(typed) else typed.take(rows)
            entity = find_entity(labelled.columns, pl.Series(y.astype(str) if y.dtype == object else y))
            typed = chosen_features(typed, self.keep, factors, entity)
            if groups is None and entity and (typed.set_aside or {}).get(entity) in (REPEATED_ENTITY, "weight 0"):
                groups = entity_numbers(typed.columns[entity].values)
        classes, targets = as_classes(y) if self._task_for(y) == "classification" else (np.empty(0), as_quantities(y))

        def read(typed: TypedTable) -> Training:
            schema, table = Schema.read(typed)
            sample = Sample.of(table, rows, targets, len(classes), groups)
            texts = {column: documents.take(rows) for column, documents in schema.documents(typed).items()}
            return Training(schema, replace(sample, texts=texts, weights=weights), rows, classes, typed)

        if not self._reads_text:
            return read(typed)
        kept = kept_names(self.keep, typed)
        training = read(with_prose(typed, kept))
        useless = _useless_texts(training, kept, self._seed())
        if not useless or len(useless) == len(training.schema.types):
            return training
        return read(with_prose(typed, kept, without=useless))

    def _adopt_schema(self, schema: Schema, column_weights: Any) -> None:
        """Set what follows from a schema. ``column_weights`` has a value for each used column."""
        self.schema_, self.columns_ = schema, schema.columns
        names = [column.name for column in schema.columns]
        self.n_features_in_ = len(names)
        if schema.named:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        used = zip(schema.types, map(float, column_weights), strict=True)
        self.feature_weights_ = dict.fromkeys(names, 0.0) | dict(used)

    def _cells_of(self, X: Any) -> ModelInput:
        check_is_fitted(self)
        return self.schema_.cells(X, type(self).__name__)


class SpaceEstimator(TableEstimator):
    """An estimator that maps raw rows into a learned space."""

    _reads_text = True

    def _adopt_space(self, schema: Schema, space: LearnedSpace, column_weights: Any) -> None:
        self._space = space
        self._adopt_schema(schema, column_weights)

    def _space_state(self) -> dict[str, Any]:
        weights = np.array([self.feature_weights_[name] for name in self.schema_.types])
        return {"schema": self.schema_.state(), "space": self._space.state(), "column_weights": weights}

    def _restore_space(self, state: dict[str, Any]) -> None:
        schema = Schema.from_state(state["schema"])
        self._adopt_space(schema, LearnedSpace.from_state(state["space"], schema), state["column_weights"])


def column_weights(schema: Schema, space: LearnedSpace, positions: Singles, table: Matrix) -> Any:
    """Each used column's share of the mean distance between two training rows."""
    first, second = np.random.default_rng(0).integers(len(positions), size=(2, _PAIRS))
    gaps = space.column_gaps(
        (positions[first], positions[second]), lambda: (table[first], table[second]), schema.owners
    )
    return shares_of(gaps.sum(axis=0))


def _useless_texts(training: Training, kept: Collection[str], seed: int) -> list[str]:
    """The text columns that say nothing of the target out of fold, and that the caller has not asked for."""
    return [
        name
        for column, name in training.schema.text_columns.items()
        if name not in kept
        and evidence_of_text(column, training.sample, np.random.default_rng(seed)) < _EVIDENCE_FOR_TEXT
    ]
