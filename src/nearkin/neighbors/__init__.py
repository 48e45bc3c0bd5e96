"""Every public name of ``sklearn.neighbors``, over nearkin's exact search.

A prediction takes three steps, which tuning, the automatic models and the Dask estimators take too::

    ties.TieSearch   Index   -> Neighborhoods   the k nearest rows, and all that tie with the last
    batches.Voters     Targets -> VoteBatch            the neighbours' ballots, by distance
    voting.Rule      VoteBatch    -> predictions     for any number of ks at once

Each class derives from the scikit-learn class that it replaces. ``tunable`` is what a parameter search may use.
"""

from sklearn.neighbors import KernelDensity, NearestCentroid, NeighborhoodComponentsAnalysis, sort_graph_by_row_values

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
