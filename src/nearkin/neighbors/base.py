"""What all the estimators share: checking their input, and fitting an ``Index``."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn import neighbors
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative, validate_data

from nearkin.neighbors.conversion import effective_metric, equal_estimator
from nearkin.neighbors.metrics import build_index, translate
from nearkin.neighbors.originals import ORIGINALS
from nearkin.neighbors.parameters import check_parameters
from nearkin.neighbors.trees import BallTree, BinaryTree, KDTree
from nearkin.options import Algorithm
from nearkin.search import Index
from nearkin.search.catalog import MetricKind, kind_of
from nearkin.search.frames import as_array, column_names_of
from nearkin.search.inputs import as_table, check_finite, holds_only_numbers, is_sparse
from nearkin.search.metric import check_domain
from nearkin.search.results import Integers
from nearkin.search.subset import Subset
from nearkin.sklearn_bases import BaseEstimator

#: Values are checked by ``check_finite``, which says where the bad one is.
_TABLE = {"accept_sparse": "csr", "ensure_all_finite": False, "input_name": "X"}
#: scikit-learn's ``algorithm="auto"`` takes a tree for up to so many columns.
_MOST_TREE_COLUMNS = 15


class NeighborsBase(BaseEstimator):
    """The base of the estimators, each of which also derives from the scikit-learn class that it replaces.

    The fitted rows are in ``index_``.
    """

    index_: Index
    # scikit-learn's estimators have both attributes, of which most take only one as a parameter.
    n_neighbors: Any = None
    radius: Any = None

    def __init__(
        self,
        algorithm: Algorithm,
        leaf_size: int,
        metric: Any,
        p: float | None,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
        feature_weights: Any,
    ) -> None:
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.metric, self.p, self.metric_params, self.feature_weights = metric, p, metric_params, feature_weights

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_samples_fit_")

    def __copy__(self) -> Self:
        """An estimator that shares all that has been fitted."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self).copy()
        return twin

    def to_sklearn(self) -> Any:
        """The equal fitted scikit-learn estimator, for tools such as skl2onnx that know only those.

        Its results differ from this one's only as docs/scikit-learn.md says: where rows tie, and by rounding.

        Raises
        ------
        ValueError
            For an option that scikit-learn lacks, such as feature, class or sample weights.
        """
        check_is_fitted(self)
        return equal_estimator(self)

    # What scikit-learn's own modules read from a fitted estimator.

    @property
    def _fit_X(self) -> Any:
        return self.index_.rows

    @property
    def _fit_method(self) -> str:
        """What scikit-learn would choose. One of its estimators that is fitted on this one keeps a tree's metric."""
        index, name = self.index_, self.effective_metric_
        if index.is_sparse or index.metric.p < 1:
            return "brute"
        if index.metric.feature_weights is not None:
            return "ball_tree"  # only through ``_tree`` can the weights be passed on
        if index.algorithm != "auto":
            return index.algorithm
        if index.n_columns > _MOST_TREE_COLUMNS or (self.n_neighbors or 0) >= len(index) // 2:
            return "brute"
        if name in neighbors.VALID_METRICS["kd_tree"] and "w" not in index.metric.params:
            return "kd_tree"
        return "ball_tree" if callable(name) or name in neighbors.VALID_METRICS["ball_tree"] else "brute"

    @property
    def _tree(self) -> BinaryTree | None:
        if (method := self._fit_method) == "brute":
            return None
        return (KDTree if method == "kd_tree" else BallTree).over(self.index_, self.leaf_size)

    def _fit(self, X: Any, y: Any = None) -> Self:
        self._adopt(self._new_index(X))
        return self

    @property
    def _kind(self) -> MetricKind:
        return kind_of(self.metric)

    @property
    def _searched(self) -> Index | Subset:
        """The rows that may be neighbours."""
        return self.index_

    def _is_searched(self, rows: Integers) -> Any:
        return np.isin(rows, self._searched.numbers) if isinstance(self._searched, Subset) else True

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, vars(self))

    def _new_index(self, X: Any) -> Index:
        """Check the parameters and the rows, note the columns, and index the rows."""
        self._check_parameters()
        self.__dict__.pop("n_samples_fit_", None)  # a fit that fails leaves the estimator unfitted, not half refitted
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "device": getattr(self, "device", "cpu")}
        if type(X) is not np.ndarray and (tree := _tree_of(X)) is not None:  # it keeps its metric, as in scikit-learn
            index = _index_like(tree, options)
            self._table(index.rows, reset=True)
            return index
        X = getattr(X, "_fit_X", X) if isinstance(X, BaseEstimator) else X
        if self.p is not None and "p" in (self.metric_params or {}):
            message = "Parameter p is found in metric_params. The corresponding parameter from __init__ is ignored."
            warnings.warn(message, SyntaxWarning, stacklevel=4)
        metric, params = translate(self.metric, self.p, self.metric_params)
        rows = self._table(X, reset=True)
        if self._kind.is_precomputed and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"Precomputed matrix must be square. Input is a {rows.shape[0]}x{rows.shape[1]} matrix.")
        if self._kind.is_spherical and self.algorithm == "brute" and rows.shape[1] != 2 and not is_sparse(rows):
            metric = "euclidean"  # scikit-learn refuses this at the first query, as _queries does
        options |= {"feature_weights": self.feature_weights, "column_names": column_names_of(X)}
        return build_index(rows, metric, params, self.algorithm, **options)

    def _adopt(self, index: Index) -> None:
        """End a fit."""
        self.index_, self.n_samples_fit_ = index, len(index)
        self.effective_metric_, self.effective_metric_params_ = effective_metric(index.metric)

    def _table(self, X: Any, *, reset: bool) -> Any:
        if reset and self._is_plain(X):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
        if self._kind.reads_labels and not holds_only_numbers(X):
            X = X if hasattr(X, "shape") else np.array(X, dtype=object)
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X if reset else as_table(self.index_.encoded(X), "X")
        is_dense = not is_sparse(X) and not (hasattr(X, "iloc") and hasattr(X, "sparse") and X.ndim == 2)
        rows = as_array(X, "X") if is_dense else X
        if not self._kind.is_precomputed:
            rows = rows if self._is_plain(rows) else check_array(rows, estimator=self, **_TABLE)
            validate_data(self, rows if column_names_of(X) is None else X, reset=reset, skip_check_array=True)
            return rows
        if is_sparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
            raise TypeError(
                f"Sparse matrix in {X.format!r} format is not supported due to its handling of explicit zeros"
            )
        # The labels of a frame of distances name rows, so they are no feature names to hold later input to.
        X = check_array(rows, **_TABLE)
        check_finite(X, "X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        check_non_negative(X, "precomputed distance matrix" if is_sparse(X) else "X")
        return X

    def _queries(self, X: Any, *, checks_values: bool = True) -> Any:
        """The checked queries; None stays None."""
        if not hasattr(self, "n_samples_fit_"):
            check_is_fitted(self)
        if X is not None:
            X = as_array(X, "X") if type(X) is list and not self._kind.reads_labels else X
            if not self._is_plain(X) or X.shape[1] != self.n_features_in_ or "feature_names_in_" in self.__dict__:
                X = self._table(X, reset=False)
                if is_sparse(X) and self.algorithm.endswith("tree") and not self.index_.is_sparse:
                    raise ValueError(f"{self.algorithm} does not work with sparse matrices. Set algorithm='auto'.")
            if checks_values:
                check_finite(X, "X", allow_nan=self._kind.allows_nan, columns=self.index_.column_names)
        if self._kind.is_spherical:
            check_domain(self._kind, self.index_.rows[:1] if X is None else X, "X")
        return X

    def _is_plain(self, X: Any) -> bool:
        """Whether ``validate_data``, which takes longer than a whole small query, would return X as it is at fit."""
        return (
            type(X) is np.ndarray
            and X.dtype.kind in "fiub"
            and X.ndim == 2
            and X.size > 0
            and not self._kind.is_precomputed
        )

    def _count(self, queries: Any) -> int:
        return self.n_samples_fit_ if queries is None else queries.shape[0]

    def _stored_state(self) -> dict[str, Any]:
        return {"index": self.index_}

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        if not isinstance(state["index"], Index) or state["index"].n_columns != self.n_features_in_:
            raise ValueError("The index does not have the model's columns.")
        if hasattr(self, "feature_names_in_"):
            state["index"].name_columns(self.feature_names_in_)
        self._adopt(state["index"])


def _tree_of(X: Any) -> Any:
    """The tree that X is or, if X is a fitted estimator of either library, that it searches with. Otherwise None."""
    if isinstance(X, BaseEstimator):
        check_is_fitted(X)
        return getattr(X, "_tree", None)
    return X if isinstance(X, ORIGINALS["KDTree"] | ORIGINALS["BallTree"]) else None


def _index_like(tree: Any, options: dict[str, Any]) -> Index:
    """An index of the rows and the metric of either library's tree."""
    if isinstance(tree, BinaryTree):
        return Index(tree.index_.rows, **tree.index_.settings() | options)
    distance = next(item for item in tree.__getstate__() if hasattr(item, "rdist_to_dist"))  # it is shown only there
    metric, params = translate(distance, None, None)
    return Index(np.asarray(tree.data), metric, metric_params=params, **options)
