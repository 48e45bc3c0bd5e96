"""The learned metric on its own, as a transformer."""

from typing import Any, Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import Tags

from nearkin.auto.base import SpaceEstimator, Training, column_weights
from nearkin.auto.features import encode
from nearkin.auto.learning import LIGHT, learn
from nearkin.columns.codes import FEW_CLASSES, are_class_numbers
from nearkin.kernels.learning import Singles
from nearkin.options import LearnerTask
from nearkin.sklearn_bases import ClassNamePrefixFeaturesOutMixin, TransformerMixin

_TASKS = get_args(LearnerTask)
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

    def __init__(self, *, task: LearnerTask = "auto", keep: Any = None, random_state: Any = 0) -> None:
        self.task = task
        self.keep = keep
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """Learn the metric. The arguments are those of ``AutoKNNClassifier.fit``."""
        self._fit(X, y, groups, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, *, sample_weight: Any = None) -> Singles:
        """Fit, and give the coordinates of X.

        They differ from ``transform(X)`` for a text, a long vector or a category with many levels: a row's own target
        is left out of its scores and means here, so that the next step of a pipeline cannot read it off.
        """
        training, positions = self._fit(X, y, groups, sample_weight)
        if len(training.rows) < len(training.typed):
            fitted, positions = positions, self._space.positions(*self._cells_of(training.typed))
            positions[training.rows] = fitted
        return self._space.embed(positions)[0]

    def transform(self, X: Any) -> Singles:
        """The float32 coordinates of rows: one for each feature, then those of a projection of all features."""
        cells = self._cells_of(X)
        return self._space.embed(self._space.positions(*cells))[0]

    def _fit(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> tuple[Training, Singles]:
        """What was read, and the positions of the rows that were learned from."""
        if self.task not in _TASKS:
            raise ValueError(f"task must be one of {', '.join(_TASKS)}; got {self.task!r}.")
        training = self._read_training(X, y, groups, sample_weight, {})
        schema, sample, random = training.schema, training.sample, np.random.default_rng(self._seed())
        encoding = encode(schema, sample, random)
        space = learn(encoding, sample, LIGHT, random, _PATIENCE)
        self._adopt_space(schema, space, column_weights(schema, space, encoding.positions, sample.table))
        self.task_ = "classification" if sample.n_classes else "regression"
        return training, encoding.positions

    def _task_for(self, y: NDArray[Any]) -> str:
        if self.task != "auto":
            return self.task
        is_amount = y.dtype.kind in "iuf" and not are_class_numbers(pl.Series(y), max(FEW_CLASSES, len(y) ** 0.5))
        return "regression" if is_amount else "classification"

    @property
    def _n_features_out(self) -> int:
        return len(self._space.features) + self._space.rank

    def _stored_state(self) -> dict[str, Any]:
        return self._space_state() | {"task": self.task_}

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._restore_space(state)
        self.task_ = str(state["task"])
