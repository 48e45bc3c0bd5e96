"""A model together with what it knows about its table."""

import os
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin import storage
from nearkin.analysis.dataset import Dataset
from nearkin.analysis.scores import scoring_name
from nearkin.analysis.summary import Task
from nearkin.auto import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.plain import PlainKNN, PlainKNNClassifier, PlainKNNRegressor
from nearkin.columns import ColumnType
from nearkin.columns.text import as_text
from nearkin.columns.typed import are_distinct_text
from nearkin.search.catalog import kind_of
from nearkin.wording import quote

#: By the task, and by whether the method is --plain.
ESTIMATORS: dict[tuple[Task, bool], Any] = {
    ("classification", False): AutoKNNClassifier,
    ("regression", False): AutoKNNRegressor,
    ("classification", True): PlainKNNClassifier,
    ("regression", True): PlainKNNRegressor,
}


@dataclass(frozen=True, eq=False)
class TableModel:
    """A fitted estimator, which knows its features and its training rows, and what only a file has beside those.

    Of a column that was set aside, it holds the name alone.
    """

    estimator: Any
    header: list[str]  # all columns of the training file, in order, to place those of a file without a header
    target: str
    target_type: ColumnType
    rows: NDArray[Any]  # positions in the training file, from 0
    id: str | None
    ids: pl.Series | None

    @classmethod
    def of(cls, estimator: Any, data: Dataset, target: str, id: str | None) -> Self:
        """The model of an estimator that was fitted on ``data``."""
        target_type = data.whole.columns[target].take(data.rows).learned()
        ids = None if id is None else as_text(data.table.cells[id].gather(data.rows)).str.strip_chars()
        return cls(estimator, data.table.cells.columns, target, target_type, data.rows, id, ids)

    @property
    def task(self) -> Task:
        return "classification" if hasattr(self.estimator, "classes_") else "regression"

    @property
    def method(self) -> Literal["automatic", "plain"]:
        return "plain" if isinstance(self.estimator, PlainKNN) else "automatic"

    @property
    def scoring(self) -> str:
        return scoring_name(self.estimator.scoring_, self.task)

    @property
    def features(self) -> list[str]:
        return list(self.estimator.schema_.types)

    @property
    def types(self) -> dict[str, ColumnType]:
        """Those of the features and the target."""
        return self.estimator.schema_.types | {self.target: self.target_type}

    @property
    def labels(self) -> list[str]:
        """All that its columns are known to hold, which tells a first row of data from a header."""
        return [label for found in self.types.values() for label in found.labels]

    def describe(self) -> str:
        """One sentence on k, the distance and the votes."""
        estimator = self.estimator
        metric, kind = str(estimator.metric), kind_of(estimator.metric)
        distance = f"{metric.capitalize() if kind.is_proper_name else metric} distance"
        if kind.power is None:
            distance += f" (p = {estimator.p:g})"
        if self.method == "plain":
            distance += " after standard scaling" if kind.wants_scaling else ""
        else:
            distance += " with learned column weights" if estimator.learned_ else " (learning weights did not help)"
        votes = str(estimator.weights_).replace("_", " ")
        return f"k = {estimator.n_neighbors_}, {votes} votes, {distance}. {self.decision()}".strip()

    def decision(self) -> str:
        """A sentence on how probabilities become a prediction; none if the likeliest class is predicted."""
        weights = getattr(self.estimator, "class_weights_", np.ones(1))
        if (weights == weights[0]).all():
            return ""
        if len(weights) > 2:
            return f"For {self.scoring}, a rare class is predicted even where another is likelier."
        favoured, threshold = self.estimator.classes_[weights.argmax()], weights.min() / weights.sum()
        return f"For {self.scoring}, {quote(favoured)} is predicted from a probability of {threshold:.1%} up."

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. ``nearkin.load`` gives its estimator alone, and ``TableModel.load`` all of it."""
        notes = {
            "header": self.header,
            "target": self.target,
            "target_type": self.target_type.state(),
            "rows": self.rows.astype(np.int64),
            "id": self.id,
            "ids": None if self.ids is None else self.ids.fill_null("").to_numpy(),
        }
        storage.save(self.estimator, path, notes=notes)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "cpu") -> Self:
        """Read a file that ``nearkin fit --model`` wrote."""
        estimator, notes = storage.load_with_notes(path, device=device)
        if type(estimator) not in ESTIMATORS.values() or not isinstance(notes, dict) or "target_type" not in notes:
            raise ValueError(
                f"{path} was saved from Python, and does not say what it predicts. "
                "Make a model for this command with nearkin fit --model."
            )
        try:
            return cls._from_notes(estimator, notes)
        except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise storage.ModelFileError(
                f"{path} is damaged: its description of the table is wrong ({error})."
            ) from None

    @classmethod
    def _from_notes(cls, estimator: Any, notes: dict[str, Any]) -> Self:
        target, header, rows = notes["target"], list(notes["header"]), notes["rows"]
        ids = None if notes["id"] is None else pl.Series(notes["ids"], dtype=pl.String)
        model = cls(estimator, header, target, ColumnType.from_state(notes["target_type"]), rows, notes["id"], ids)
        lengths = {len(rows), estimator.n_samples_fit_, len(rows if ids is None else ids)}
        if len(lengths) > 1 or rows.dtype != np.int64 or rows.ndim != 1:
            raise ValueError("its rows are not the estimator's")
        named = {*model.types, notes["id"] or target}
        if not are_distinct_text(header) or not named <= set(header) or target in model.features:
            raise ValueError("its columns are not in its header")
        if not model._has_its_targets():
            raise ValueError("its targets are not the estimator's")
        return model

    def _has_its_targets(self) -> bool:
        found = self.target_type
        if self.task == "regression":
            return found.kind == "number"
        classes = self.estimator.classes_
        return classes.dtype == np.int64 if found.kind == "number" else set(found.labels) == set(classes.tolist())
