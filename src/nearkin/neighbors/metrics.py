"""scikit-learn's ways of naming a metric, and its rules for them, in the terms of ``Index``."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from nearkin.options import Algorithm
from nearkin.search import Index, catalog
from nearkin.search.catalog import CALLABLE, kind_of
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric, checked_kind


def _names_for(use: str) -> list[str]:
    """The metrics that take a tree, "brute" force or "sparse" rows."""

    def serves(kind: catalog.MetricKind) -> bool:
        return use not in kind.refused_by_drop_in and (use in kind.trees or not use.endswith("tree"))

    return sorted(catalog.names(serves, with_aliases=True) + [CALLABLE.name] * (use in CALLABLE.trees))


#: The names of the metrics that each ``algorithm`` takes.
VALID_METRICS = {algorithm: _names_for(algorithm) for algorithm in ("ball_tree", "kd_tree", "brute")}
#: The same for sparse input.
VALID_METRICS_SPARSE = {"ball_tree": [], "kd_tree": [], "brute": set(_names_for("sparse"))}


def translate(metric: Any, p: float | None, metric_params: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
    """The canonical name or the callable, and its parameters with ``p`` among them."""
    params = dict(metric_params or {})
    if hasattr(metric, "rdist_to_dist"):
        metric, params = _from_object(metric)
    if metric == CALLABLE.name:
        metric = params.pop("func", None)
    if callable(metric):
        return metric, params
    if (kind := checked_kind(metric)).power is None:
        params.setdefault("p", 2 if p is None else p)
    else:
        params.pop("p", None)
    return kind.name, params


def _from_object(metric: Any) -> tuple[Any, dict[str, Any]]:
    """The name and parameters of a ``sklearn.metrics.DistanceMetric``, which shows them only in its pickled state."""
    name = type(metric).__name__.partition("Distance")[0].lower()
    p, vector, matrix, *function = metric.__getstate__()
    if function:
        return function[0], dict(function[1])
    held = {"p": p, "w": vector if len(vector) else None, "V": vector if len(vector) else None, "VI": matrix}
    kind = kind_of(name)
    wanted = ("VI",) if kind.estimate == "covariance" else kind.parameters if kind.estimate or not kind.power else ()
    return name, {key: held[key] for key in wanted or ()}


def build_index(X: Any, metric: Any, params: dict[str, Any], algorithm: Algorithm, **options: Any) -> Index:
    """An index for a translated metric, with the warnings and errors that scikit-learn gives for it."""
    if is_sparse(X):
        if algorithm.endswith("tree"):
            warnings.warn("cannot use tree with sparse input: using brute force", stacklevel=2)
            algorithm = "brute"
        if not callable(metric) and metric not in VALID_METRICS_SPARSE["brute"]:
            raise ValueError(f"Metric {metric!r} not valid for sparse input. Use one of VALID_METRICS_SPARSE['brute'].")
    check_algorithm(metric, params, algorithm)
    if _has_small_power(metric, params):
        warnings.warn(
            "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. Continuing the execution with "
            "`algorithm='brute'`.",
            stacklevel=2,
        )
    if algorithm.endswith("tree") and _is_indefinite(metric, params):
        algorithm = "brute"
    return Index(X, metric, algorithm, metric_params=params, **options)


def check_algorithm(metric: Any, params: dict[str, Any], algorithm: Algorithm) -> None:
    """Raise if the algorithm does not take the translated metric."""
    if not algorithm.endswith("tree"):
        return
    if _has_small_power(metric, params):
        raise ValueError(
            f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. To resolve this problem '
            'either set p >= 1 or algorithm="brute".'
        )
    if kind_of(metric).name not in VALID_METRICS[algorithm]:
        raise ValueError(
            f"Metric {metric!r} not valid for algorithm={algorithm!r}. Use algorithm='auto', or one of "
            f"{', '.join(VALID_METRICS[algorithm])}."
        )
    if algorithm == "kd_tree" and kind_of(metric).power is None and params.get("w") is not None:
        raise ValueError(
            "algorithm='kd_tree' is not valid for metric='minkowski' with a weight parameter 'w'. Use "
            "algorithm='auto', or feature_weights."
        )


def _has_small_power(metric: Any, params: dict[str, Any]) -> bool:
    return kind_of(metric).power is None and isinstance(params["p"], Real) and 0 < float(params["p"]) < 1


def _is_indefinite(metric: Any, params: dict[str, Any]) -> bool:
    inverse = np.asarray(params.get("VI", ()) if kind_of(metric).estimate == "covariance" else ())
    is_square = inverse.ndim == 2 and len(inverse) == len(inverse.T) and np.isfinite(inverse).all()
    return bool(is_square) and not Metric(metric, {"VI": inverse.astype(np.float64)}).is_compiled
