"""Textbook KNN on a raw table, as ``nearkin fit --plain`` fits it. It answers as the automatic models do."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.utils.validation import check_is_fitted

from nearkin.auto.plain_encoding import PlainEncoding
from nearkin.auto.schema import Schema
from nearkin.auto.scoring import canonical_scoring, positive_class
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
from nearkin.search.results import Floats
from nearkin.tuning import NeighborsSearchCV

_FOLDS, _LARGEST_K = 5, 50
_TUNING_ROWS = 20_000  # validation rows in all folds together
_FAR = 2
_SUMMED_METRICS = ("euclidean", "sqeuclidean", "manhattan", "minkowski")


class _PlainKNN(BaseEstimator):
    _model_class: Any
    learned_ = False  # its column weights are given, and say nothing about the data

    def __init__(
        self,
        *,
        scoring: str | None = None,
        n_neighbors: int | None = None,
        weights: str = "uniform",
        metric: str = "euclidean",
        p: float = 2,
        algorithm: str = "auto",
        feature_weights: Mapping[str, float] | None = None,
        keep: Collection[str] | None = None,
        random_state: int = 0,
        device: str = "cpu",
    ) -> None:
        self.scoring = scoring
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.feature_weights = feature_weights
        self.keep = keep
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Scale the columns of the frame X and, if ``n_neighbors`` is None, choose it by 5-fold cross-validation."""
        encoding, points = PlainEncoding.learn(X, self.keep or (), self.feature_weights or {}, self.metric)
        model = self._model_class(
            weights=self.weights,
            metric=self.metric,
            p=self.p,
            algorithm=self.algorithm,
            feature_weights=encoding.feature_weights,
            device=self.device,
        )
        y, k, self.curve_ = np.asarray(y), self.n_neighbors, {}
        if k is None:
            self.curve_ = self._cross_validate(model, points, y, groups)
            k = int(self.curve_["k"][np.argmin(self.curve_["error"])])
        self._adopt(encoding, model.set_params(n_neighbors=k).fit(points, y))
        return self

    def _cross_validate(self, model: Any, points: Floats, y: NDArray[Any], groups: Any) -> dict[str, NDArray[Any]]:
        counts = np.unique(y, return_counts=True)[1] if is_classifier(self) else np.zeros(1)
        if len(y) < 2 * _FOLDS or (groups is not None and len(np.unique(groups)) < _FOLDS):
            raise ValueError(f"Choosing k needs {2 * _FOLDS} training rows, in {_FOLDS} groups if any. Give k instead.")
        splitter = GroupKFold if groups is not None else StratifiedKFold if counts.min() >= _FOLDS else KFold
        folds = list(splitter(_FOLDS, shuffle=True, random_state=self.random_state).split(points, y, groups))
        is_large = len(y) > _TUNING_ROWS
        if is_large:
            random = np.random.default_rng(self.random_state)
            folds = [(train, random.permutation(test)[: _TUNING_ROWS // _FOLDS]) for train, test in folds]
        largest = min(_LARGEST_K, *(len(train) for train, _ in folds))
        ks = np.arange(1, largest + 1, 2 if len(counts) == 2 else 1)
        scoring = canonical_scoring(self.scoring, "classification" if is_classifier(self) else "regression")
        if scoring in ("roc_auc", "neg_log_loss") and counts.min() < _FOLDS:
            raise ValueError(f"Choosing k by {scoring} needs {_FOLDS} training rows of each class. Give k instead.")
        scorer: Any = scoring
        if len(counts) > 2:
            scorer = {"f1": "f1_macro", "roc_auc": "roc_auc_ovr"}.get(scoring, scoring)
        elif scoring == "f1":
            classes = np.unique(y)
            scorer = make_scorer(f1_score, pos_label=classes[positive_class(classes, counts)], zero_division=0)
        grid = {"n_neighbors": ks.tolist()}
        search = NeighborsSearchCV(
            model, grid, scoring=scorer, cv=folds, refit=False, return_train_score=not is_large, error_score="raise"
        )
        results, best = search.fit(points, y).cv_results_, 0 if scoring.startswith("neg_") else 1
        if np.isnan(results["mean_test_score"]).any():
            raise ValueError(f"k cannot be chosen, since {scoring} is undefined on one of the folds. Give k instead.")
        curve = {"k": ks, "error": best - results["mean_test_score"], "error_std": results["std_test_score"]}
        return curve if is_large else curve | {"training_error": best - results["mean_train_score"]}

    def _adopt(self, encoding: PlainEncoding, model: Any) -> None:
        self._encoding, self._model = encoding, model
        self.columns_ = encoding.schema.columns
        self.n_neighbors_, self.weights_, self.n_samples_fit_ = model.n_neighbors, model.weights, model.n_samples_fit_
        shares = encoding.weights / encoding.weights.sum()
        used = {column.name: float(share) for column, share in zip(encoding.schema.used, shares, strict=True)}
        self.feature_weights_ = {column.name: used.get(column.name, 0.0) for column in self.columns_}

    def _points(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._encoding.encode(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the rows of a frame. Columns are matched by name."""
        points = self._points(X)
        return self._model.predict(points)

    def explain(self, X: Any) -> pl.DataFrame:
        """One line for each row of X and each training row that votes on it, as the automatic models give."""
        points, model = self._points(X), self._model
        index, votes = model.index_, model.vote_shares(points)
        votes.eliminate_zeros()
        voters = np.diff(votes.indptr)
        distances, neighbors = index.query(points, int(voters.max()))
        is_far = distances[:, 0] > _FAR * self._usual_gap()
        rows, places = np.nonzero(np.arange(voters.max()) < voters[:, None])
        distances, neighbors = distances[rows, places], neighbors[rows, places]
        targets = model.targets_.values[neighbors, 0]
        lines = {
            "row": rows,
            "prediction": model.predict(points)[rows],
            "far": is_far[rows],
            "neighbor": neighbors,
            "distance": distances,
            "target": model.classes_[targets] if is_classifier(self) else targets,
            "share": votes[rows, neighbors],
        }
        if index.metric.name in _SUMMED_METRICS:
            encoding = self._encoding
            terms = np.abs((points[rows] - index.rows[neighbors]) * encoding.weights[encoding.owners])
            terms = (terms / terms.max(axis=1, keepdims=True).clip(1e-300)) ** index.metric.p
            terms *= (distances / terms.sum(axis=1).clip(1))[:, None]
            for place, column in enumerate(encoding.schema.used):
                lines[f"part:{column.name}"] = terms[:, encoding.owners == place].sum(axis=1)
        return pl.DataFrame(lines)

    def _usual_gap(self) -> float:
        """How far nearly all training rows are, at most, from their nearest other one."""
        index = self._model.index_
        gaps = index.query(index.rows[:: len(index) // 500 + 1], min(2, len(index)))[0][:, -1]
        return float(np.quantile(gaps, 0.99))

    def _stored_state(self) -> dict[str, Any]:
        encoding = self._encoding
        return {
            "schema": encoding.schema.state(),
            "scaling": {name: getattr(encoding, name) for name in ("means", "centres", "spreads", "weights")},
            "model": self._model,
            "curve": self.curve_,
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        schema = Schema.from_state(state["schema"])
        encoding, model = PlainEncoding(schema, **state["scaling"]), state["model"]
        if type(model) is not self._model_class or model.outputs_2d_ or model.n_features_in_ != len(encoding.owners):
            raise ValueError("the model does not fit its columns")
        self.curve_ = state["curve"]
        self._adopt(encoding, model)


class PlainKNNClassifier(ClassifierMixin, _PlainKNN):
    """``KNeighborsClassifier`` on a frame: standard scaling for numbers and dates, 0/1 columns for categories.

    The parameters are those of ``AutoKNNClassifier``. Nothing is learned but the scaling and, if it is not given, k.
    """

    _model_class = KNeighborsClassifier

    @property
    def classes_(self) -> NDArray[Any]:
        return self._model.classes_

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote."""
        points = self._points(X)
        return self._model.predict_proba(points)

    def predict_with_proba(self, X: Any) -> tuple[NDArray[Any], Floats]:
        """``predict`` and ``predict_proba`` from one search. Tied classes have equal bits, and the lowest wins."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)], probabilities


class PlainKNNRegressor(RegressorMixin, _PlainKNN):
    """``KNeighborsRegressor`` on a frame. See ``PlainKNNClassifier``."""

    _model_class = KNeighborsRegressor
