"""The numpydoc entries that several estimators share."""

from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)

_ENTRIES = {
    "weights": """weights : {"uniform", "distance", "triangular", "epanechnikov", "gaussian"} or callable
        How a vote falls with the distance d: not at all (the default), or as 1/d, 1 - d/h, 1 - (d/h)² or
        exp(-(d/h)²/2). The bandwidth h is the distance of neighbour k + 1, or the radius. A callable takes an array of
        distances, and returns the weights.""",
    "search": """algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        It changes the time that a search takes, never its result.
    leaf_size : int, default=30
        Accepted, and without effect.
    metric : str, callable or DistanceMetric, default="minkowski"
        See ``VALID_METRICS``.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict, optional
        ``w``, ``V``, ``VI``, or the keyword arguments of a callable.
    n_jobs : int, optional
        The number of threads. By default, all cores that the process may use, within ``threadpool_limits``.
    feature_weights : array-like of shape (n_features,), or mapping by column name, optional
        A non-negative factor for each column.""",
    "device": """device : str, default="cpu"
        ``"cuda"`` searches on a GPU.""",
    "classes": """class_weight : "balanced", mapping from class to weight, or list of mappings, optional
        Scales each class's votes, and with 0 keeps its rows from being neighbours.
        ``"balanced"`` gives all classes the same total weight in the training data.
    vote_ties : {"lowest", "nearest"}, default="lowest"
        Which of the classes with equal totals wins: the first in ``classes_``, or the one with the nearest member.""",
    "fitted": """index_ : nearkin.Index
        The training rows.
    effective_metric_ : str or callable
    effective_metric_params_ : dict
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    n_samples_fit_ : int""",
}


def documented(estimator: Estimator) -> Estimator:
    """Fill in each ``%(name)s`` of a class's docstring."""
    if docstring := estimator.__doc__:
        # From Python 3.13 on, docstrings are stored without their indentation.
        indent = "\n    " if "\n    Parameters" in docstring else "\n"
        estimator.__doc__ = docstring % {name: entry.replace("\n    ", indent) for name, entry in _ENTRIES.items()}
    return estimator
