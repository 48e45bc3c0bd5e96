"""A model together with what it knows about its table."""

import os
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin import storage
from nearkin.analysis.dataset import Dataset
from nearkin.analysis.scores import score_label, scoring_name
from nearkin.analysis.summary import Task
from nearkin.auto import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.plain import PlainKNN, PlainKNNClassifier, PlainKNNRegressor
from nearkin.columns import ColumnType, TypedTable
from nearkin.columns.text import as_text
from nearkin.columns.typed import are_distinct_text
from nearkin.search.catalog import kind_of
from nearkin.search.results import Floats
from nearkin.wording import lower_first, quote

#: By the task, and by whether the method is --plain.
ESTIMATORS: dict[tuple[Task, bool], Any] = {
    ("classification", False): AutoKNNClassifier,
    ("regression", False): AutoKNNRegressor,
    ("classification", True): PlainKNNClassifier,
    ("regression", True): PlainKNNRegressor,
}
#: The share of true values that the ranges in a summary and an explanation are meant to hold.
RANGE_COVERAGE = 0.9
#: How each kind of vote weighs the neighbours. Under all others, nearer rows count more.
_VOTES = {
    "uniform": "which count equally",
    "distance_squared": "of which the nearer count much more",
    "distance_quartic": "of which the nearest count by far the most",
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

    def ranges(self, X: TypedTable) -> Floats | None:
        """The low and the high end around each row's prediction; None if the model predicts classes."""
        return self.estimator.predict_interval(X, RANGE_COVERAGE) if self.task == "regression" else None

    def describe(self, said: str = "") -> str:
        """A few sentences on k, the votes and the distance, without those that are in ``said`` already."""
        sentences = [self._voting(), self._comparing(), self.decision()]
        return " ".join(sentence for sentence in sentences if sentence not in said)

    def _voting(self) -> str:
        k, pool = int(self.estimator.n_neighbors_), self.estimator.pool_size_
        pooled = "a vote" if self.task == "classification" else "an average"
        if pool > k or self.estimator.forest_share_:
            rules = ", and so do those that fall under the same learned rules" * bool(self.estimator.forest_share_)
            voters = f"Each prediction is {pooled} of the {pool:,} most similar training rows."
            return f"{voters} Nearer rows count more (k = {k:,}){rules}."
        if k == 1:
            return "Each prediction comes from the most similar training row (k = 1)."
        votes = _VOTES.get(self.estimator.weights_, "of which the nearer count more")
        return f"Each prediction is {pooled} of the k = {k:,} most similar training rows, {votes}."

    def _comparing(self) -> str:
        estimator = self.estimator
        metric, kind = str(estimator.metric), kind_of(estimator.metric)
        distance = f"{metric.capitalize() if kind.is_proper_name else metric} distance"
        if kind.power is None:
            distance += f" (p = {estimator.p:g})"
        if self.method == "plain":
            distance += ", with all columns brought to one scale" if kind.wants_scaling else ""
        elif estimator.learned_:
            distance += ", with more weight on the columns that proved useful"
        else:
            distance += ", with no column favoured, as favouring some did not help"
        return f"Rows are compared by {distance}."

    def decision(self) -> str:
        """A sentence on how probabilities become a prediction; none if the likeliest class is predicted."""
        weights = getattr(self.estimator, "class_weights_", np.ones(1))
        if (weights == weights[0]).all():
            return ""
        aim = f"To raise {lower_first(score_label(self.scoring))}"
        if len(weights) > 2:
            return f"{aim}, a rare class is predicted even where another is likelier."
        favoured, threshold = self.estimator.classes_[weights.argmax()], weights.min() / weights.sum()
        return f"{aim}, {quote(favoured)} is predicted from a probability of {threshold:.1%} up."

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
