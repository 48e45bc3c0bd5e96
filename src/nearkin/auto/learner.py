"""The learned metric on its own, as a transformer."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from nearkin.auto.base import SpaceEstimator, column_weights
from nearkin.auto.features import encode
from nearkin.auto.learning import LIGHT, learn
from nearkin.auto.sample import Sample
from nearkin.auto.targets import as_classes, as_quantities
from nearkin.columns.codes import FEW_CLASSES, are_class_numbers
from nearkin.kernels.learning import Singles

_TASKS = ("auto", "classification", "regression")
_PATIENCE = 0.65  # a pipeline refits its steps many times, and the last third of the steps gains little


class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SpaceEstimator):
    """Map a raw table to coordinates in which near rows have like targets.

    It is the learning step of the automatic models, run once with no cross-validation. The coordinates are learned for
    the Manhattan distance, and serve the Euclidean nearly as well. Beyond reading the rows, its cost is bounded.

    Parameters
    ----------
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" takes text, booleans and whole numbers with few values (at most 20, or the root of the number of rows)
        as classes.
    keep : list of str, optional
        Columns to use even if they look like identifiers or free text.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    task_ : str
    columns_, feature_weights_
        As in ``AutoKNNClassifier``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from nearkin import KNeighborsClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = make_pipeline(MetricLearner(), KNeighborsClassifier(p=1)).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(self, *, task: str = "auto", keep: Any = None, random_state: Any = 0) -> None:
        self.task = task
        self.keep = keep
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the metric. The arguments are those of ``AutoKNNClassifier.fit``."""
        self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Singles:
        """Fit, and give the coordinates of X.

        They differ from ``transform(X)`` if a category has many levels: a row's own target is left out of its level's
        mean here, so that the next step of a pipeline cannot read it off.
        """
        table, rows, fitted = self._fit(X, y, groups)
        positions = self._space.positions(table)
        positions[rows] = fitted
        return self._space.embed(positions)[0]

    def transform(self, X: Any) -> Singles:
        """The float32 coordinates of rows: one for each feature, then those of a projection of all features."""
        table = self._table(X)
        return self._space.embed(self._space.positions(table))[0]

    def _fit(self, X: Any, y: Any, groups: Any) -> tuple[Any, Any, Singles]:
        """The table, the rows of it that have a target, and their positions."""
        if self.task not in _TASKS:
            raise ValueError(f"task must be one of {', '.join(_TASKS)}; got {self.task!r}.")
        schema, table, y, rows, groups = self._read_training(X, y, groups, {})
        task = _guess_task(y) if self.task == "auto" else self.task
        classes, targets = as_classes(y) if task == "classification" else ((), as_quantities(y))
        sample, random = Sample.of(table, rows, targets, len(classes), groups), np.random.default_rng(self._seed())
        encoding = encode(schema, sample, random)
        space = learn(encoding, sample, LIGHT, random, _PATIENCE)
        self._adopt_space(schema, space, column_weights(schema, space, encoding.positions))
        self.task_ = task
        return table, rows, encoding.positions

    @property
    def _n_features_out(self) -> int:
        return len(self._space.features) + self._space.rank

    def _stored_state(self) -> dict[str, Any]:
        return self._space_state() | {"task": self.task_}

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._restore_space(state)
        self.task_ = str(state["task"])


def _guess_task(y: NDArray[Any]) -> str:
    is_amount = y.dtype.kind in "iuf" and not are_class_numbers(pl.Series(y), max(FEW_CLASSES, len(y) ** 0.5))
    return "regression" if is_amount else "classification"
