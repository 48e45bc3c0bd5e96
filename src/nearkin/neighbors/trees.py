"""scikit-learn's two tree classes, over ``Index``."""

from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from nearkin.neighbors.labels import check_weights
from nearkin.neighbors.metrics import VALID_METRICS, build_index, translate
from nearkin.neighbors.parameters import check_parameters
from nearkin.neighbors.queries import in_row_order
from nearkin.neighbors.ties import TieSearch
from nearkin.search.results import Floats, offsets_of


class BinaryTree:
    """Searches are those of ``index_``. The density methods go to scikit-learn's tree, built when first needed."""

    valid_metrics: ClassVar[list[str]]
    _algorithm: ClassVar[str]

    def __init__(
        self, X: Any, leaf_size: int = 40, metric: Any = "minkowski", sample_weight: Any = None, **kwargs: Any
    ) -> None:
        check_parameters(type(self).__name__, {"leaf_size": leaf_size})
        X = _numbers(X)
        name, params = translate(metric, 2, kwargs)
        if callable(name) and not isinstance(name(X[0], X[0], **params), Real):
            raise TypeError("Custom distance function must accept two vectors and return a float.")
        self.index_ = build_index(X, name, params, self._algorithm)
        self.sample_weight = None if sample_weight is None else check_weights(sample_weight, len(X), "sample_weight")
        self._leaf_size = leaf_size

    @property
    def data(self) -> Floats:
        """The rows."""
        return self.index_.rows.astype(np.float64, copy=False)

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """The distances and row numbers of the k nearest rows, or the row numbers alone.

        They are always sorted, and the last three parameters have no effect.
        """
        distances, indices = self.index_.query(_numbers(X), k)
        return (distances, indices) if return_distance else indices

    def query_radius(
        self, X: Any, r: Any, return_distance: bool = False, count_only: bool = False, sort_results: bool = False
    ) -> Any:
        """The row numbers of the rows at no more than ``r``, which is one number or one for each query.

        The result has an array for each query, and is followed by the distances if ``return_distance``. Rows come in
        order of distance if ``sort_results``. With ``count_only``, only their numbers are returned.
        """
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        queries, radii = _numbers(X), np.ravel(r)
        if count_only:
            pieces = TieSearch(self.index_).within(queries, radii)
            return np.concatenate([np.diff(offsets_of(piece.counts)[piece.offsets]) for piece in pieces])
        matches = self.index_.matches(queries, radii)
        matches = matches if sort_results else in_row_order(matches, self.index_)
        indices = matches.split(matches.indices)
        return (indices, matches.split(matches.distances)) if return_distance else indices

    def kernel_density(self, X: Any, h: float, *args: Any, **kwargs: Any) -> Any:
        """scikit-learn's kernel density estimate at X, with the bandwidth h."""
        return self._reference.kernel_density(X, h, *args, **kwargs)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Any:
        """scikit-learn's count of the pairs of a query and a row that lie within each of the radii r."""
        return self._reference.two_point_correlation(X, r, dualtree)

    def get_arrays(self) -> Any:
        """The arrays of scikit-learn's tree over the same rows."""
        return self._reference.get_arrays()

    @cached_property
    def _reference(self) -> Any:
        from sklearn import neighbors

        tree, metric = neighbors.KDTree if self._algorithm == "kd_tree" else neighbors.BallTree, self.index_.metric
        params = {"p": metric.p} if "w" in metric.params else {}  # scikit-learn takes w for Minkowski only
        name = "minkowski" if params else metric.name
        return tree(self.data, self._leaf_size, name, sample_weight=self.sample_weight, **params | metric.params)


class KDTree(BinaryTree):
    """A KD-tree, with the methods of ``sklearn.neighbors.KDTree``.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    leaf_size : int, default=40
        Used by the density methods only.
    metric : str or DistanceMetric, default="minkowski"
        One of ``valid_metrics``. Further keywords are its parameters.
    sample_weight : array-like of shape (n_samples,), optional
        Used by the density methods only.

    Examples
    --------
    >>> KDTree([[0], [3], [1]]).query([[0.25]], k=2)
    (array([[0.25, 0.75]]), array([[0, 2]]))
    """

    valid_metrics = VALID_METRICS["kd_tree"]
    _algorithm = "kd_tree"


class BallTree(BinaryTree):
    """A ball tree, with the methods of ``sklearn.neighbors.BallTree``.

    It takes the parameters of ``KDTree``, more metrics, and a callable.
    """

    valid_metrics = VALID_METRICS["ball_tree"]
    _algorithm = "ball_tree"


def _numbers(X: Any) -> NDArray[Any]:
    is_plain = type(X) is np.ndarray and X.dtype.kind in "fiub" and X.ndim == 2 and X.size
    return X if is_plain else check_array(X, dtype=(np.float64, np.float32), ensure_all_finite=False)
