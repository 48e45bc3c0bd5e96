"""The scikit-learn estimator that equals a fitted one of ours."""

from typing import Any

import numpy as np
from sklearn import neighbors

from nearkin.neighbors.originals import ORIGINALS
from nearkin.search.catalog import kind_of
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric

#: The parameters that scikit-learn lacks, with the values at which they do nothing.
_NEUTRAL = {"feature_weights": None, "class_weight": None, "vote_ties": "lowest"}


def effective_metric(metric: Metric) -> tuple[Any, dict[str, Any]]:
    """A metric's name and parameters as ``sklearn.metrics.pairwise_distances`` takes them."""
    if metric.kind.is_minkowski and metric.params:
        return "minkowski", {"p": metric.p, "w": metric.params.get("w")}
    return metric.name, dict(metric.params)


def equal_estimator(model: Any, *targets: Any) -> Any:
    """scikit-learn's class of the same name, with the model's settings, fitted on its rows and these targets."""
    kind = next(kind for kind in type(model).__mro__ if ORIGINALS.get(kind.__name__) is kind)
    name, params = effective_metric(model.index_.metric)
    sparse = is_sparse(model.index_.rows)
    for parameter, neutral in _NEUTRAL.items():
        value = getattr(model, parameter, neutral)
        if not isinstance(value, type(neutral)) or value != neutral:
            raise no_equal(f"{parameter}={value!r}")
    if isinstance(weights := getattr(model, "weights", None), str) and weights not in ("uniform", "distance"):
        raise no_equal(f"weights={weights!r}")
    known = (neighbors.VALID_METRICS_SPARSE if sparse else neighbors.VALID_METRICS)["brute"]
    if not callable(name) and name not in known:
        raise no_equal(f"metric={name!r}" + " on sparse rows" * sparse)
    if "w" in params and not (callable(name) or model.index_.metric.kind.is_minkowski):
        raise no_equal(f"metric_params['w'] with metric={name!r}")

    settings = {parameter: getattr(model, parameter) for parameter in kind().get_params()}
    if model.index_.metric.kind.is_minkowski:
        settings["p"] = params.pop("p", model.index_.metric.p)
    settings["metric"] = name if params or kind_of(model.metric).power else kind_of(model.metric).name
    settings["metric_params"] = {key: value for key, value in params.items() if value is not None} or None
    if model.algorithm != "auto" and (sparse or name not in neighbors.VALID_METRICS[model.algorithm]):
        settings["algorithm"] = "auto"
    rows = model.index_.rows
    equal = kind(**settings).fit(rows.astype(np.result_type(rows.dtype, np.float32)), *targets)
    if hasattr(model, "feature_names_in_"):
        equal.feature_names_in_ = model.feature_names_in_
    return equal


def no_equal(option: str) -> ValueError:
    return ValueError(f"scikit-learn has no equal of {option}. Fit without it, or keep the model with nearkin.save.")
