"""What the report draws: the features as plain frames, and a model that takes such frames."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.explaining import examples
from nearkin.analysis.model import TableModel
from nearkin.analysis.projection import needs_projection, project
from nearkin.analysis.scores import Outcome, class_names
from nearkin.analysis.summary import DRAWN_ROWS, Evidence
from nearkin.columns import TypedColumn, TypedTable
from nearkin.columns.names import unique_names
from nearkin.search.results import Floats


def evidence(model: TableModel, train: Dataset, test: Dataset, outcome: Outcome, ids: pl.Series | None) -> Evidence:
    explained, is_projected = examples(model, test, outcome, ids), needs_projection(model)
    if is_projected:  # only the rows that will be drawn
        random = np.random.default_rng(0)
        trained_rows, tested_rows = (random.permutation(len(part))[:DRAWN_ROWS] for part in (train, test))
        train, test, outcome = train.take(trained_rows), test.take(tested_rows), outcome.take(tested_rows)
    trained, truth, predicted = train.y, test.y, outcome.predicted
    if outcome.classes is not None:
        names = np.array(outcome.classes, dtype=object)
        trained, truth, predicted = class_names(trained).to_numpy(), names[outcome.truth], names[predicted]
    if is_projected and (plane := project(model, train, test)):
        return Evidence(plane.model, plane.train, trained, plane.test, truth, predicted, explained, is_projected=True)
    drawn = _Drawn(model.estimator)
    return Evidence(drawn, drawn.frame(train.X), trained, drawn.frame(test.X), truth, predicted, explained)


class _Drawn:
    """An estimator for the plots. Each part of a vector is a column, and classes are text, as in the summary."""

    def __init__(self, estimator: Any) -> None:
        self._estimator, self._types, self.learned_ = estimator, estimator.schema_.types, estimator.learned_
        parts = [(name, part) for name, found in self._types.items() for part in range(found.length)]
        self._names = unique_names(name + f"[{part + 1}]" * (self._types[name].length > 1) for name, part in parts)
        weights = (estimator.feature_weights_[name] / self._types[name].length for name, _ in parts)
        self.feature_weights_ = dict(zip(self._names, weights, strict=True))
        if hasattr(estimator, "classes_"):
            self.classes_ = class_names(estimator.classes_).to_numpy()
            self.predict_proba = lambda X: self.predict_with_proba(X)[1]

    def frame(self, X: TypedTable) -> pl.DataFrame:
        columns: list[pl.Series] = []
        for name, found in self._types.items():
            values = X.columns[name].values
            columns += [values.arr.get(part) for part in range(found.length)] if found.kind == "vector" else [values]
        return pl.DataFrame(dict(zip(self._names, columns, strict=True)))

    def predict(self, X: pl.DataFrame) -> NDArray[Any]:
        predictions = self._estimator.predict(self._typed(X))
        return class_names(predictions).to_numpy() if hasattr(self, "classes_") else predictions

    def predict_with_proba(self, X: pl.DataFrame) -> tuple[NDArray[Any], Floats]:
        predictions, probabilities = self._estimator.predict_with_proba(self._typed(X))
        return class_names(predictions).to_numpy(), probabilities

    def _typed(self, X: pl.DataFrame) -> TypedTable:
        """The values are typed already, so they are not read again."""
        given, columns = iter(X.get_columns()), {}
        for name, found in self._types.items():
            parts = [next(given) for _ in range(found.length)]
            values = pl.Series(np.column_stack(parts)) if found.kind == "vector" else parts[0]
            columns[name] = TypedColumn(values, found)
        return TypedTable(columns)
