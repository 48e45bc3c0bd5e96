"""The methods that return neighbours, as arrays and as graphs."""

from numbers import Integral
from typing import Any, Literal, overload

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config

from nearkin.neighbors.base import NeighborsBase
from nearkin.neighbors.trees import in_row_order
from nearkin.options import GraphMode
from nearkin.search.results import Floats, Integers, Matches, without_own


class KNeighborsMixin(NeighborsBase):
    """``kneighbors`` and ``kneighbors_graph``."""

    n_neighbors: int

    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: Literal[True] = True
    ) -> tuple[Floats, Integers]: ...
    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, *, return_distance: Literal[False]
    ) -> Integers: ...
    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Integers] | Integers: ...
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find the nearest training rows of each query, ordered by distance and then by row number.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries. By default they are the training rows, and none counts as its own neighbour.
        n_neighbors : int, optional
            The estimator's own, by default.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with ``return_distance``.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        queries = self._queries(X, checks_values=False)  # the index does
        k = self._checked_k(self.n_neighbors if n_neighbors is None else n_neighbors, queries)
        searched = self._searched
        check_enough_voters(k + (queries is None), len(searched))
        if queries is None:
            # A row that is not found was crowded out by its own copies, of which scikit-learn drops the first, or else
            # it has the weight 0.
            spare = np.where(self._is_searched(np.arange(self.n_samples_fit_)), 0, k)
            distances, indices = without_own(searched.query(self.index_.rows, k + 1), spare)
        else:
            try:
                distances, indices = searched.query(queries, k)
            except ValueError:
                self._queries(X)  # a bad value is reported again, under the name that the caller knows
                raise
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: GraphMode = "connectivity") -> Any:
        """``kneighbors`` as a CSR matrix of shape (n_queries, n_samples_fit).

        Its entries are ones if ``mode`` is ``"connectivity"``, and distances if it is ``"distance"``.
        """
        distances, indices = self.kneighbors(X, n_neighbors)
        offsets = np.arange(0, indices.size + 1, indices.shape[1])
        return _graph(Matches(offsets, distances.ravel(), indices.ravel()), self.n_samples_fit_, mode)

    def _checked_k(self, k: Any, queries: Any) -> int:
        if type(k) is not int and not isinstance(k, Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        if (k := int(k)) < 1:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        if k > self.n_samples_fit_ - (queries is None):
            raise ValueError(
                f"Expected n_neighbors {'<' if queries is None else '<='} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {self.n_samples_fit_}, n_samples = {self._count(queries)}"
            )
        return k


class RadiusNeighborsMixin(NeighborsBase):
    """``radius_neighbors`` and ``radius_neighbors_graph``."""

    radius: float

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """Find the training rows at no more than a radius from each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries. By default they are the training rows, and none counts as its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            The estimator's own, by default.
        return_distance : bool, default=True
        sort_results : bool, default=False
            Order the neighbours by distance rather than by row number.

        Returns
        -------
        distances : ndarray of shape (n_queries,) of arrays
            Only with ``return_distance``.
        indices : ndarray of shape (n_queries,) of arrays
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        matches = self._matches(X, radius, sort_results)
        indices = matches.split(matches.indices)
        return (matches.split(matches.distances), indices) if return_distance else indices

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: GraphMode = "connectivity", sort_results: bool = False
    ) -> Any:
        """``radius_neighbors`` as a CSR matrix of shape (n_queries, n_samples_fit).

        Its entries are ones if ``mode`` is ``"connectivity"``, and distances if it is ``"distance"``.
        """
        return _graph(self._matches(X, radius, sort_results and mode == "distance"), self.n_samples_fit_, mode)

    def _matches(self, X: Any, radius: Any, by_distance: bool) -> Matches:
        queries = self._queries(X)
        rows = self.index_.rows if queries is None else queries
        matches = self._searched.matches(rows, self.radius if radius is None else radius, sort=by_distance)
        matches = matches.without_own_rows() if queries is None else matches
        return matches if by_distance else in_row_order(matches, self.index_)


def check_enough_voters(k: int, n_voters: int) -> None:
    if k > n_voters:
        raise ValueError(f"{k} rows are needed, but only {n_voters} have a weight above 0. No other is a neighbour.")


def _graph(matches: Matches, n_rows: int, mode: str) -> Any:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead')
    if mode == "connectivity":
        matches.distances.fill(1)
    container = csr_array if get_config()["sparse_interface"] == "sparray" else csr_matrix
    return container((matches.distances, matches.indices, matches.offsets), shape=(len(matches.offsets) - 1, n_rows))
