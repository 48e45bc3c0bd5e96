"""Gathering a model's results into the summary, and into what the report draws."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.explaining import examples
from nearkin.analysis.model import TableModel
from nearkin.analysis.roles import Roles
from nearkin.analysis.scores import Outcome, class_names, error_label
from nearkin.analysis.summary import ColumnSummary, Curve, Evidence, Summary
from nearkin.columns import ColumnReader, TableError
from nearkin.wording import counted


def summarize(model: TableModel, data: Dataset, **findings: Any) -> Summary:
    return Summary(
        source=data.table.source,
        reading=data.table.reading,
        rows=len(data),
        target=model.target,
        task=model.task,
        method=model.method,
        model=model.describe(),
        k=int(model.estimator.n_neighbors_),
        train_rows=len(model.y),
        **findings,
    )


def column_summaries(model: TableModel, data: Dataset, roles: Roles) -> list[ColumnSummary]:
    """How each column of the training file was read, and what became of it."""
    reasons = {column.name: column.reason for column in model.estimator.columns_} | roles.left_out
    special = {name: role for role, name in roles.special.items()}
    reader, summaries = ColumnReader(data.table), []
    for name in data.table.cells.columns:
        if name in model.types:
            summaries.append(used_column(model, data, name))
            continue
        try:
            column = data.columns.get(name) or reader.read(name)
        except TableError:  # the user left the column out, perhaps for this very reason
            column = reader.labels(name)
        reason = reasons.get(name) or ""
        kind = "empty" if not column.values.count() else "text" if reason == "free text" else column.type.kind
        summaries.append(ColumnSummary(name, kind, special.get(name, "set aside"), column.values.null_count(), reason))
    return summaries


def used_column(model: TableModel, data: Dataset, name: str) -> ColumnSummary:
    column = data.columns[name]
    kind, missing = column.type.kind, column.values.null_count()
    note = counted(column.values.drop_nulls().n_unique(), "label") if kind == "category" else column.note
    if name == model.target:
        return ColumnSummary(name, kind, "target", missing, note)
    return ColumnSummary(name, kind, "feature", missing, note, float(model.estimator.feature_weights_[name]))


def curve(model: TableModel) -> Curve | None:
    points = model.estimator.curve_
    if not points or len(points["k"]) < 2:
        return None
    return Curve(
        label=error_label(model.scoring),
        method="cross-validation on the training rows",
        k=points["k"].tolist(),
        validation=points["error"].tolist(),
        spread=points["error_std"].tolist(),
        training=points["training_error"].tolist() if "training_error" in points else None,
    )


def evidence(model: TableModel, test: Dataset, outcome: Outcome, ids: pl.Series | None) -> Evidence:
    explained, X = examples(model, test, outcome, ids), test.X[:, model.X.columns]
    if outcome.classes is None:
        return Evidence(model.estimator, model.X, model.y, X, test.y, outcome.predicted, explained)
    names = np.array(outcome.classes, dtype=object)
    trained = class_names(model.y).to_numpy()
    return Evidence(
        _Named(model.estimator), model.X, trained, X, names[outcome.truth], names[outcome.predicted], explained
    )


class _Named:
    """A classifier whose classes are text, as they are in the summary, even if it learned them as numbers."""

    def __init__(self, classifier: Any) -> None:
        self._classifier = classifier
        self.classes_ = class_names(classifier.classes_).to_numpy()
        self.feature_weights_, self.learned_ = classifier.feature_weights_, classifier.learned_
        self.predict_proba = classifier.predict_proba

    def predict(self, X: pl.DataFrame) -> NDArray[np.object_]:
        return class_names(self._classifier.predict(X)).to_numpy()
