"""The strings that the public parameters take, as types, so that a type checker finds a misspelt one.

tests/test_types.py holds them to the tables from which the names are read at run time.
"""

from collections.abc import Callable
from typing import Literal

Algorithm = Literal["auto", "brute", "kd_tree", "ball_tree"]
# fmt: off
MetricName = Literal[
    "braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "dice", "dtw", "euclidean", "gower",
    "hamming", "haversine", "infinity", "inner_product", "jaccard", "jensenshannon", "l1", "l2", "mahalanobis",
    "manhattan", "minkowski", "nan_euclidean", "p", "precomputed", "rogerstanimoto", "russellrao", "seuclidean",
    "sokalmichener", "sokalsneath", "sqeuclidean", "yule",
]
Scoring = Literal[
    "accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc", "neg_log_loss", "log_loss",
    "r2", "neg_mean_absolute_error", "mae", "absolute_error",
]
# fmt: on
MetricChoice = MetricName | Callable[..., float]
WeightsName = Literal["uniform", "distance", "triangular", "epanechnikov", "gaussian"]
KernelName = WeightsName | Literal["peaked", "distance_squared", "distance_quartic"]
VoteTies = Literal["lowest", "nearest"]
GraphMode = Literal["distance", "connectivity"]
LearnerTask = Literal["auto", "classification", "regression"]
