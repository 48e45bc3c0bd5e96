"""Graphs of neighbours, from functions and from transformers."""

from copy import copy
from typing import Any, Self

from nearkin import sklearn_bases
from nearkin.neighbors.base import NeighborsBase
from nearkin.neighbors.documentation import documented
from nearkin.neighbors.parameters import check_parameters
from nearkin.neighbors.queries import KNeighborsMixin, RadiusNeighborsMixin
from nearkin.neighbors.unsupervised import NearestNeighbors
from nearkin.options import Algorithm, GraphMode, MetricChoice
from nearkin.sklearn_bases import BaseEstimator


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: GraphMode = "connectivity",
    metric: MetricChoice = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """The graph that joins each row to its k nearest.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or a fitted estimator
    n_neighbors : int
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether the entries are ones or distances.
    metric, p, metric_params, n_jobs
        As in ``NearestNeighbors``.
    include_self : bool or "auto", default=False
        Whether a row counts as its own neighbour. ``"auto"`` means that it does in connectivity mode.

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
    """
    model, queries = _prepare(
        X, "kneighbors", mode, include_self, n_jobs, metric=metric, p=p, metric_params=metric_params
    )
    return model.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: GraphMode = "connectivity",
    metric: MetricChoice = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """The graph that joins the rows at no more than ``radius`` from each other.

    The other parameters and the result are those of ``kneighbors_graph``.
    """
    check_parameters("radius_neighbors_graph", {"radius": radius})
    model, queries = _prepare(
        X, "radius_neighbors", mode, include_self, n_jobs, metric=metric, p=p, metric_params=metric_params
    )
    return model.radius_neighbors_graph(queries, radius, mode)


def _prepare(
    X: Any, method: str, mode: str, include_self: bool | str, n_jobs: int | None, **metric: Any
) -> tuple[Any, Any]:
    """A fitted estimator that has the method, and the queries that make its graph."""
    check_parameters("a neighbours graph", {"mode": mode, "include_self": include_self})
    if isinstance(X, BaseEstimator):
        for name, value in metric.items():
            if value != getattr(X, name):
                raise ValueError(f"Got {value} for {name}, while the estimator has {getattr(X, name)}.")
    is_ours = isinstance(X, NeighborsBase) and hasattr(X, method)
    model = X if is_ours else NearestNeighbors(n_jobs=n_jobs, **metric).fit(X)
    if not (mode == "connectivity" if include_self == "auto" else include_self):
        return model, None
    if hasattr(model, "feature_names_in_"):  # its own rows come without them, which would draw a warning
        model = copy(model)
        del model.feature_names_in_
    return model, model.index_.rows


class GraphTransformer(NeighborsBase):
    """The base of the transformers, whose output has a column for each training row."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X; y is ignored."""
        return self._fit(X)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


@documented
class KNeighborsTransformer(GraphTransformer, KNeighborsMixin, sklearn_bases.KNeighborsTransformer):
    """Turn rows into the sparse graph of their k nearest training rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
    n_neighbors : int, default=5
        Distance mode gives one more, since a training row is its own nearest neighbour.
    %(search)s
    %(device)s

    Attributes
    ----------
    %(fitted)s
    """

    def __init__(
        self,
        *,
        mode: GraphMode = "distance",
        n_neighbors: int = 5,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: MetricChoice = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.mode, self.n_neighbors, self.device = mode, n_neighbors, device

    def transform(self, X: Any) -> Any:
        """The CSR matrix of shape (n_queries, n_samples_fit), with each row's entries ordered by distance."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


@documented
class RadiusNeighborsTransformer(GraphTransformer, RadiusNeighborsMixin, sklearn_bases.RadiusNeighborsTransformer):
    """Turn rows into the sparse graph of the training rows within a radius.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
    radius : float, default=1.0
    %(search)s

    Attributes
    ----------
    %(fitted)s
    """

    def __init__(
        self,
        *,
        mode: GraphMode = "distance",
        radius: float = 1.0,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: MetricChoice = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.mode, self.radius = mode, radius

    def transform(self, X: Any) -> Any:
        """The CSR matrix of shape (n_queries, n_samples_fit), with each row's distances in ascending order."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
