"""What all the estimators share: checking their input, and fitting an ``Index``."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative, validate_data

from nearkin.neighbors.metrics import build_index, translate
from nearkin.neighbors.parameters import check_parameters
from nearkin.search import Index
from nearkin.search.inputs import check_finite, is_sparse
from nearkin.search.metric import Metric, check_domain

#: Values are checked by ``check_finite``, which says where the bad one is.
TABLE = {"accept_sparse": "csr", "ensure_all_finite": False}


class NeighborsBase(MultiOutputMixin, BaseEstimator):
    """The base of the estimators. The fitted rows are in ``index_``."""

    index_: Index

    def __init__(
        self,
        algorithm: str,
        leaf_size: int,
        metric: Any,
        p: float | None,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
        feature_weights: Any,
    ) -> None:
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.metric, self.p, self.metric_params, self.feature_weights = metric, p, metric_params, feature_weights

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_samples_fit_")

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, vars(self))

    def _new_index(self, X: Any) -> Index:
        """Check the parameters and the rows, note the columns, and index the rows."""
        self._check_parameters()
        self.__dict__.pop("n_samples_fit_", None)  # a fit that fails leaves the estimator unfitted, not half refitted
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "device": getattr(self, "device", "cpu")}
        if isinstance(source := getattr(X, "index_", None), Index):  # an estimator or a tree, which keeps its metric
            validate_data(self, source.rows, skip_check_array=True)
            return Index(source.rows, **source.settings() | options)
        if self.p is not None and "p" in (self.metric_params or {}):
            message = "Parameter p is found in metric_params. The corresponding parameter from __init__ is ignored."
            warnings.warn(message, SyntaxWarning, stacklevel=3)
        metric, params = translate(self.metric, self.p, self.metric_params)
        rows = self._table(X, reset=True)
        if metric == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"Precomputed matrix must be square. Input is a {rows.shape[0]}x{rows.shape[1]} matrix.")
        if metric == "haversine" and self.algorithm == "brute" and rows.shape[1] != 2 and not is_sparse(rows):
            metric = "euclidean"  # scikit-learn refuses this at the first query, as _queries does
        if hasattr(self.feature_weights, "keys") and hasattr(X, "columns"):
            rows = X  # weights by name need the names
        return build_index(rows, metric, params, self.algorithm, feature_weights=self.feature_weights, **options)

    def _adopt(self, index: Index) -> None:
        """End a fit."""
        self.index_, self.n_samples_fit_ = index, len(index)
        self.effective_metric_, self.effective_metric_params_ = index.metric.name, dict(index.metric.params)

    def _table(self, X: Any, *, reset: bool) -> Any:
        if reset and self._is_plain(X):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
        if self.metric != "precomputed":
            return validate_data(self, X, reset=reset, **TABLE)
        if is_sparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
            raise TypeError(
                f"Sparse matrix in {X.format!r} format is not supported due to its handling of explicit zeros"
            )
        # The labels of a frame of distances name rows, so they are no feature names to hold later input to.
        X = check_array(X, input_name="X", **TABLE)
        check_finite(X, "X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        check_non_negative(X, "precomputed distance matrix" if is_sparse(X) else "X")
        return X

    def _queries(self, X: Any, *, checks_values: bool = True) -> Any:
        """The checked queries; None stays None."""
        if not hasattr(self, "n_samples_fit_"):
            check_is_fitted(self)
        if X is not None:
            X = np.asarray(X) if type(X) is list else X
            if not self._is_plain(X) or X.shape[1] != self.n_features_in_ or "feature_names_in_" in self.__dict__:
                X = self._table(X, reset=False)
                if is_sparse(X) and self.algorithm.endswith("tree") and not is_sparse(self.index_.rows):
                    raise ValueError(f"{self.algorithm} does not work with sparse matrices. Set algorithm='auto'.")
            if checks_values:
                check_finite(X, "X", allow_nan=self.metric == "nan_euclidean")
        if self.metric == "haversine":
            check_domain(Metric("haversine"), self.index_.rows[:1] if X is None else X, "X")
        return X

    def _is_plain(self, X: Any) -> bool:
        """Whether ``validate_data``, which takes longer than a whole small query, would return X as it is at fit."""
        return (
            type(X) is np.ndarray
            and X.dtype.kind in "fiub"
            and X.ndim == 2
            and X.size > 0
            and self.metric != "precomputed"
        )

    def _count(self, queries: Any) -> int:
        return self.n_samples_fit_ if queries is None else queries.shape[0]

    def _stored_state(self) -> dict[str, Any]:
        return {"index": self.index_}

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        if not isinstance(state["index"], Index) or state["index"].n_columns != self.n_features_in_:
            raise ValueError("The index does not have the model's columns.")
        self._adopt(state["index"])
