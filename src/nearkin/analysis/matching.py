"""Reading another file as a model's training file was read."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin.analysis.dataset import Dataset, labelled, remarks, require_complete
from nearkin.analysis.model import TableModel
from nearkin.columns import Finding, Table, TypedTable
from nearkin.columns.matching import empty_columns, other_scales, place_columns, read_like, unseen_labels
from nearkin.wording import counted


@dataclass(frozen=True, eq=False)
class NewRows:
    """A table's columns, under the names and as the types that a model learned."""

    table: Table
    places: dict[str, str]  # the table's name for each column of the training file that it has
    whole: TypedTable  # the features, and the target if it was asked for
    X: TypedTable
    ids: pl.Series | None
    warnings: list[Finding]
    notes: list[str]

    def labelled(self, model: TableModel) -> Dataset:
        return labelled(self.table, self.whole, model.features, model.target, model.task)


def read_new_rows(model: TableModel, table: Table, *, with_target: bool) -> NewRows:
    types = model.types if with_target else model.estimator.schema_.types
    places, placing = place_columns(table, model.header, list(types), model.target)
    whole = read_like(table, places, types)
    X = whole.select(model.features)
    if model.method == "plain":
        require_complete(table, X)
    warnings, notes = remarks(table, whole)
    warnings += unseen_labels(whole, types) + other_scales(whole, types) + empty_columns(whole)
    if len(blank := np.flatnonzero(X.blank_rows())):
        message = (
            f"{table.source} has {counted(len(blank), 'row')} with no value in any column that the model uses "
            f"({table.places(blank)}). With nothing to compare on, the prediction is only a guess."
        )
        warnings.append(Finding("blank_rows", message))
    ids = table.cells[places[model.id]] if model.id in places else None
    return NewRows(table, places, whole, X, ids, warnings, placing + notes)
