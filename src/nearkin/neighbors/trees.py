"""scikit-learn's two tree classes, over ``Index``."""

from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_array

from nearkin import sklearn_bases
from nearkin.neighbors.conversion import effective_metric
from nearkin.neighbors.labels import check_weights
from nearkin.neighbors.metrics import VALID_METRICS, build_index, translate
from nearkin.neighbors.originals import ORIGINALS
from nearkin.neighbors.parameters import check_parameters
from nearkin.options import Algorithm, MetricChoice
from nearkin.search import Index
from nearkin.search.frames import as_array, column_names_of, in_column_order
from nearkin.search.inputs import is_sparse
from nearkin.search.results import Floats, Matches
from nearkin.search.threads import run, spans, thread_count

_SORTED_AT_ONCE = 1 << 15


class BinaryTree:
    """Searches are those of ``index_``. The density methods go to scikit-learn's tree, built when first needed."""

    valid_metrics: ClassVar[list[str]]
    _algorithm: Algorithm
    sample_weight: Any = None  # in scikit-learn's classes it cannot be assigned

    def __init__(
        self, X: Any, leaf_size: int = 40, metric: MetricChoice = "minkowski", sample_weight: Any = None, **kwargs: Any
    ) -> None:
        check_parameters(type(self).__name__, {"leaf_size": leaf_size})
        names, X = column_names_of(X), _numbers(X)
        if not len(X):
            raise ValueError("X has no rows.")
        name, params = translate(metric, 2, kwargs)
        if callable(name) and not isinstance(name(X[0], X[0], **params), Real):
            raise TypeError("Custom distance function must accept two vectors and return a float.")
        self.index_ = build_index(X, name, params, self._algorithm, column_names=names)
        self.sample_weight = None if sample_weight is None else check_weights(sample_weight, len(X), "sample_weight")
        self._leaf_size = leaf_size

    @classmethod
    def over(cls, index: Index, leaf_size: int) -> Self:
        """A tree that searches an index which exists already."""
        tree = cls.__new__(cls)
        tree.index_, tree._leaf_size = index, leaf_size
        return tree

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reference"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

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
        distances, indices = self.index_.query(self._queries(X), k)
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
        queries, radii = self._queries(X), as_array(r, "r").ravel()
        if count_only:
            return self.index_.count_within(queries, radii)
        matches = self.index_.matches(queries, radii, sort=sort_results)
        matches = matches if sort_results else in_row_order(matches, self.index_)
        indices = matches.split(matches.indices)
        return (indices, matches.split(matches.distances)) if return_distance else indices

    def kernel_density(self, X: Any, h: float, *args: Any, **kwargs: Any) -> Any:
        """scikit-learn's kernel density estimate at X, with the bandwidth h."""
        return self._reference.kernel_density(self._queries(X), h, *args, **kwargs)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Any:
        """scikit-learn's count of the pairs of a query and a row that lie within each of the radii r."""
        return self._reference.two_point_correlation(self._queries(X), r, dualtree)

    def get_arrays(self) -> Any:
        """The arrays of scikit-learn's tree over the same rows."""
        return self._reference.get_arrays()

    idx_array = property(lambda self: self._reference.idx_array)
    node_data = property(lambda self: self._reference.node_data)
    node_bounds = property(lambda self: self._reference.node_bounds)
    sum_weight = property(lambda self: self._reference.sum_weight)

    @property
    def _no_counter(self) -> NoReturn:
        raise AttributeError("nearkin's trees do not count their calls, leaves or splits.")

    get_n_calls = reset_n_calls = get_tree_stats = _no_counter

    def _queries(self, X: Any) -> NDArray[Any]:
        """A frame is matched by name. One that shares no name with the rows goes by position, as in scikit-learn."""
        names = self.index_.column_names
        if type(X) is not np.ndarray and names and not set(names).isdisjoint(column_names_of(X) or ()):
            X = in_column_order(X, names, "X")
        return _numbers(X)

    @cached_property
    def _reference(self) -> Any:
        tree = ORIGINALS["KDTree" if self._algorithm == "kd_tree" else "BallTree"]
        name, params = effective_metric(self.index_.metric)
        return tree(self.data, self._leaf_size, name, sample_weight=self.sample_weight, **params)


class KDTree(BinaryTree, sklearn_bases.KDTree):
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


class BallTree(BinaryTree, sklearn_bases.BallTree):
    """A ball tree, with the methods of ``sklearn.neighbors.BallTree``.

    It takes the parameters of ``KDTree``, more metrics, and a callable.
    """

    valid_metrics = VALID_METRICS["ball_tree"]
    _algorithm = "ball_tree"


def _blank(kind: type[BinaryTree]) -> BinaryTree:
    return kind.__new__(kind)


def _numbers(X: Any) -> NDArray[Any]:
    X = X if is_sparse(X) else as_array(X, "X")
    is_plain = type(X) is np.ndarray and X.dtype.kind in "fiub" and X.ndim == 2 and X.size
    return X if is_plain else check_array(X, dtype=(np.float64, np.float32), ensure_all_finite=False)


def in_row_order(matches: Matches, index: Index) -> Matches:
    """Sort each query's matches by row number, in place."""

    def sort(span: slice) -> None:
        offsets = matches.offsets[span.start : span.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        arrays = matches.distances[entries], matches.indices[entries], offsets - offsets[0]
        graph = csr_array(arrays, (len(offsets) - 1, len(index)))
        if not graph.has_sorted_indices:
            graph.sort_indices()
            matches.distances[entries], matches.indices[entries] = graph.data, graph.indices

    count = len(matches.offsets) - 1
    run(sort, spans(count, 1 + count * _SORTED_AT_ONCE // (1 + len(matches.indices))), thread_count(index.n_jobs))
    return matches
