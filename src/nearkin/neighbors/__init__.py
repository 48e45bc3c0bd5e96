"""Every public name of ``sklearn.neighbors``, over nearkin's exact search.

A prediction takes three steps, which tuning, the automatic models and the Dask estimators take too::

    ties.TieSearch   Index   -> Neighborhoods   the k nearest rows, and all that tie with the last
    polls.Voters     Targets -> Poll            the neighbours' ballots, by distance
    voting.Rule      Poll    -> predictions     for any number of ks at once
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.neighbors.classification import KNeighborsClassifier, RadiusNeighborsClassifier
from nearkin.neighbors.graphs import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from nearkin.neighbors.metrics import VALID_METRICS, VALID_METRICS_SPARSE
from nearkin.neighbors.outliers import LocalOutlierFactor
from nearkin.neighbors.regression import KNeighborsRegressor, RadiusNeighborsRegressor
from nearkin.neighbors.trees import BallTree, KDTree
from nearkin.neighbors.unsupervised import NearestNeighbors

if TYPE_CHECKING:
    from sklearn.neighbors import (
        KernelDensity,
        NearestCentroid,
        NeighborhoodComponentsAnalysis,
        sort_graph_by_row_values,
    )

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]


def __getattr__(name: str) -> Any:
    """The names that are scikit-learn's own load on first use, as importing them is slow."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("sklearn.neighbors"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
