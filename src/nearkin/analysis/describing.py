"""Gathering a model's results into the summary, and into what the report draws."""

from typing import Any

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.model import TableModel
from nearkin.analysis.roles import Roles
from nearkin.analysis.scores import error_label
from nearkin.analysis.summary import ColumnSummary, Curve, Summary
from nearkin.columns import ColumnReader
from nearkin.wording import counted, quote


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
        train_rows=len(model.rows),
        **findings,
    )


def column_summaries(model: TableModel, data: Dataset, roles: Roles, reader: ColumnReader) -> list[ColumnSummary]:
    """How each column of the training file was read, and what became of it."""
    reasons = {column.name: column.reason for column in model.estimator.columns_} | roles.left_out
    special, types, summaries = {name: role for role, name in roles.special.items()}, model.types, []
    for name in data.table.cells.columns:
        if name in types:
            summaries.append(used_column(model, data, name))
            continue
        # The user may have left a column out because it can be read in two ways.
        column, reason = data.whole.columns.get(name) or reader.read_or_labels(name), reasons.get(name) or ""
        kind = "empty" if not column.values.count() else "text" if reason == "free text" else column.type.kind
        summaries.append(ColumnSummary(name, kind, special.get(name, "set aside"), int(column.gaps.sum()), reason))
    return summaries


def used_column(model: TableModel, data: Dataset, name: str) -> ColumnSummary:
    column = data.whole.columns[name]
    kind, missing = column.type.kind, int(column.gaps.sum())
    if model.types[name].kind == "text":
        return ColumnSummary(
            name, "text", "feature", missing, "read by its words", float(model.estimator.feature_weights_[name])
        )
    note = counted(column.values.drop_nulls().n_unique(), "label") if kind == "category" else column.note
    spellings = {merge.label: merge.spellings for merge in column.merges}
    if name == model.target:
        return ColumnSummary(name, kind, "target", missing, note, spellings=spellings)
    if missing and column.type.gap_label:
        note += f", gaps count as {quote(column.type.gap_label)}"
    return ColumnSummary(name, kind, "feature", missing, note, float(model.estimator.feature_weights_[name]), spellings)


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
