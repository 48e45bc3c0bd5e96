"""A model together with what it knows about its table."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin import storage
from nearkin.analysis.dataset import Dataset
from nearkin.analysis.scores import scoring_name
from nearkin.analysis.summary import Task
from nearkin.auto import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.plain import PlainKNNClassifier, PlainKNNRegressor
from nearkin.auto.plain_encoding import UNSCALED_METRICS
from nearkin.columns import ColumnType, ReadOptions, Table
from nearkin.columns.reader import as_text
from nearkin.tables import read_table

_DTYPES = {"number": np.dtype(np.float64), "date": np.dtype("datetime64[us]")}
#: By the task, and by whether the method is --plain.
ESTIMATORS: dict[tuple[Task, bool], Any] = {
    ("classification", False): AutoKNNClassifier,
    ("regression", False): AutoKNNRegressor,
    ("classification", True): PlainKNNClassifier,
    ("regression", True): PlainKNNRegressor,
}


@dataclass(frozen=True, eq=False)
class TableModel:
    """A fitted estimator, the types of its columns, and the training rows that explanations show.

    Of a column that was set aside, it holds the name alone.
    """

    estimator: Any
    scoring: str
    header: list[str]  # all columns of the training file, in order, to place those of a file without a header
    target: str
    types: dict[str, ColumnType]  # of the features and the target
    X: pl.DataFrame
    y: NDArray[Any]
    rows: NDArray[Any]  # positions in the training file, from 0
    id: str | None
    ids: pl.Series | None

    @classmethod
    def of(cls, estimator: Any, data: Dataset, target: str, id: str | None, scoring: str) -> Self:
        """The model of an estimator that was fitted on ``data``."""
        X = data.X[:, _used_columns(estimator)]
        types = {name: data.columns[name].type.knowing(data.values(name)) for name in (*X.columns, target)}
        ids = None if id is None else as_text(data.table.cells[id].gather(data.rows)).str.strip_chars()
        return cls(estimator, scoring, data.table.cells.columns, target, types, X, data.y, data.rows, id, ids)

    @property
    def task(self) -> Task:
        return "classification" if hasattr(self.estimator, "classes_") else "regression"

    @property
    def method(self) -> Literal["automatic", "plain"]:
        return "plain" if isinstance(self.estimator, PlainKNNClassifier | PlainKNNRegressor) else "automatic"

    def read(self, path: Path, options: ReadOptions) -> Table:
        """Read a file that should have this model's columns."""
        labels = [label for found in self.types.values() for label in found.labels]
        return read_table(path, options, list(self.types), labels)

    def describe(self) -> str:
        """One sentence on k, the distance and the votes."""
        estimator = self.estimator
        metric = str(estimator.metric)
        distance = f"{metric if metric in ('cosine', 'haversine') else metric.capitalize()} distance"
        if metric == "minkowski":
            distance += f" (p = {estimator.p:g})"
        if self.method == "plain":
            distance += "" if metric in UNSCALED_METRICS else " after standard scaling"
        else:
            distance += " with learned column weights" if estimator.learned_ else " (learning weights did not help)"
        votes = str(estimator.weights_).replace("_", " ")
        return f"k = {estimator.n_neighbors_}, {votes} votes, {distance}."

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. ``nearkin.load`` gives its estimator alone, and ``TableModel.load`` all of it."""
        notes = {
            "scoring": self.scoring,
            "header": self.header,
            "target": self.target,
            "types": {name: asdict(found) for name, found in self.types.items()},
            "features": {values.name: _packed(values, self.types[values.name]) for values in self.X},
            "targets": _packed(pl.Series(self.y), self.types[self.target]),
            "rows": self.rows.astype(np.int64),
            "id": self.id,
            "ids": None if self.ids is None else self.ids.fill_null("").to_numpy(),
        }
        storage.save(self.estimator, path, notes=notes)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "cpu") -> Self:
        """Read a file that ``nearkin fit --model`` wrote."""
        estimator, notes = storage.load_with_notes(path, device=device)
        if type(estimator) not in ESTIMATORS.values() or not isinstance(notes, dict) or "types" not in notes:
            raise ValueError(
                f"{path} was saved from Python, and does not say how to read a table. "
                "Open it with nearkin.load, or make a model with nearkin fit --model."
            )
        try:
            return cls._from_notes(estimator, notes)
        except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise storage.ModelFileError(
                f"{path} is damaged: its description of the table is wrong ({error})."
            ) from None

    @classmethod
    def _from_notes(cls, estimator: Any, notes: dict[str, Any]) -> Self:
        types = {name: _checked_type(ColumnType(**found)) for name, found in notes["types"].items()}
        X = pl.DataFrame({name: _unpacked(cells, types[name]) for name, cells in notes["features"].items()})
        target, header, rows = notes["target"], list(notes["header"]), notes["rows"]
        y = _unpacked(notes["targets"], types[target]).to_numpy()
        ids = None if notes["id"] is None else pl.Series(notes["ids"], dtype=pl.String)
        model = cls(estimator, notes["scoring"], header, target, types, X, y, rows, notes["id"], ids)
        if model.task == "classification" and types[target].kind == "number":
            model = replace(model, y=pl.Series(y).cast(pl.Int64).to_numpy())
        lengths = {X.height, len(y), len(rows), estimator.n_samples_fit_, len(y if ids is None else ids)}
        if len(lengths) > 1 or rows.dtype != np.int64 or rows.ndim != 1 or X.columns != _used_columns(estimator):
            raise ValueError("its rows and columns are not the estimator's")
        if not _are_text(header) or not {*types, notes["id"] or target} <= set(header) or target in X.columns:
            raise ValueError("its columns are not in its header")
        if scoring_name(model.scoring, model.task) != model.scoring or not _has_targets(model):
            raise ValueError("its targets are not the estimator's")
        return model


def _used_columns(estimator: Any) -> list[str]:
    return [column.name for column in estimator.columns_ if column.reason is None]


def _packed(values: pl.Series, found: ColumnType) -> NDArray[Any]:
    """A column as one array. Categories become positions among the labels, and -1 where missing."""
    if found.kind == "category":
        return values.cast(pl.Enum(found.labels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return values.to_numpy().astype(_DTYPES[found.kind])


def _unpacked(cells: NDArray[Any], found: ColumnType) -> pl.Series:
    if cells.ndim != 1 or cells.dtype != _DTYPES.get(found.kind, np.int32):
        raise ValueError("a column has the wrong type")
    if found.kind == "category":
        return pl.Series([None, *found.labels], dtype=pl.String).gather(cells.astype(np.int64) + 1)
    return pl.Series(cells, nan_to_null=True)


def _checked_type(found: ColumnType) -> ColumnType:
    conventions = {"number": (".", ","), "date": ("dmy", "mdy"), "category": ()}[found.kind]
    is_size = found.typical is None or (isinstance(found.typical, float) and 0 < found.typical < np.inf)
    if found.convention not in (None, *conventions) or not is_size or not isinstance(found.unit, str | None):
        raise ValueError("a column's type is unknown")
    if not isinstance(found.labels, list) or not _are_text(found.labels) or len(set(found.labels)) < len(found.labels):
        raise ValueError("a column's labels are not distinct text")
    return found


def _has_targets(model: TableModel) -> bool:
    if model.task == "regression":
        return model.types[model.target].kind == "number" and bool(np.isfinite(model.y).all())
    return set(pl.Series(model.y).unique()) == set(model.estimator.classes_.tolist())


def _are_text(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
