"""The classes that a model file may hold, and how each is taken apart and rebuilt.

A file names a class, and never a module: only what is listed here is ever imported or called. An estimator of ours
gives what it learned in ``_stored_state()``, and checks and takes it back in ``_restore_state(state)``.
"""

from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

from nearkin.search import Index

#: What each of scikit-learn's scalers learns, by its public attribute without the last underscore.
_SCALERS = {
    "MaxAbsScaler": ("scale", "max_abs", "n_samples_seen"),
    "MinMaxScaler": ("scale", "min", "data_min", "data_max", "data_range", "n_samples_seen"),
    "Normalizer": (),
    "RobustScaler": ("scale", "center"),
    "StandardScaler": ("scale", "mean", "var", "n_samples_seen"),
}
_TREES = ("BallTree", "KDTree")
_CLASSES = {
    "nearkin.search": ("Index",),
    "nearkin.neighbors": (
        *_TREES,
        "KNeighborsClassifier",
        "KNeighborsRegressor",
        "KNeighborsTransformer",
        "LocalOutlierFactor",
        "NearestNeighbors",
        "RadiusNeighborsClassifier",
        "RadiusNeighborsRegressor",
        "RadiusNeighborsTransformer",
    ),
    "nearkin.impute": ("KNNImputer",),
    "nearkin.tuning": ("NeighborsSearchCV",),
    "nearkin.auto": ("AutoKNNClassifier", "AutoKNNRegressor", "MetricLearner"),
    "nearkin.auto.plain": ("PlainKNNClassifier", "PlainKNNRegressor"),
    "sklearn.pipeline": ("Pipeline",),
    "sklearn.preprocessing": tuple(_SCALERS),
}
_HOMES = {name: module for module, names in _CLASSES.items() for name in names}


def _listed_class(name: str) -> Any:
    return getattr(import_module(_HOMES[name]), name) if name in _HOMES else None


def is_model(value: Any) -> bool:
    """Whether the value is of a listed class. A subclass is not, as it would load without its own behaviour."""
    return type(value) is _listed_class(type(value).__name__)


def refusal(value: Any, place: str) -> TypeError:
    """The error for a value that cannot be stored, with the way out."""
    if place in ("NeighborsSearchCV.cv", "NeighborsSearchCV.refit") or place.startswith("NeighborsSearchCV.scoring"):
        return TypeError(f"Cannot save {place}: a model file holds no code. Save the search's best_estimator_ instead.")
    if callable(value) and not hasattr(value, "fit"):
        return TypeError(
            f"Cannot save {place}: it is a callable, and a model file holds no code. Use a built-in choice by its "
            "name, or pickle the model if only you will open it."
        )
    return TypeError(
        f"Cannot save {place}: a model file cannot hold a {type(value).__module__}.{type(value).__name__}. It holds "
        "nearkin's indexes and estimators, pipelines of those and scikit-learn's scalers, and plain values."
    )


def take_apart(model: Any, place: str) -> tuple[str, dict[str, Any]]:
    """The name of a model's class, and the fields that ``rebuild`` needs. No field names a device."""
    if not is_model(model):
        raise refusal(model, place)
    name = type(model).__name__
    if isinstance(model, Index):
        return name, {"settings": _without_device(model.settings()), **model.stored()}
    if name in _TREES:
        metric = model.index_.metric
        settings = {"leaf_size": model._leaf_size, "metric": metric.name, "sample_weight": model.sample_weight}
        return name, {
            "settings": settings | metric.params,
            "rows": model.index_.rows,
            "column_names": model.index_.column_names,
        }
    if name == "Pipeline":
        return name, {"steps": model.steps}  # not its cache folder, from which joblib would load pickles
    fields: dict[str, Any] = {"settings": _without_device(model.get_params(deep=False))}
    if output := getattr(model, "_sklearn_output_config", {}).get("transform"):  # set_output has no public getter
        fields["output"] = output
    if any(attribute.endswith("_") for attribute in vars(model)):  # a search's own estimator is not fitted
        fields["n_columns"] = vars(model).get("n_features_in_")
        fields["column_names"] = vars(model).get("feature_names_in_")
        fields["state"] = _scaler_state(model) if name in _SCALERS else model._stored_state()
    return name, fields


def _without_device(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != "device"}


def rebuild(name: str, fields: dict[str, Any], device: str) -> Any:
    """A model from unchecked fields."""
    if (model_class := _listed_class(name)) is None:
        raise ValueError(f"it holds an unknown kind of model, {name[:40]!r}")
    if name == "Pipeline":
        return model_class(_checked_steps(fields["steps"]))
    settings = _without_device(fields["settings"])
    if model_class is Index:
        return Index.restored(fields, **settings, copy=False, device=device)
    if "device" in signature(model_class).parameters:
        settings["device"] = device
    elif device != "cpu" and _HOMES[name] == "nearkin.neighbors":
        raise ValueError(f"{name} searches on the CPU only, so it cannot be loaded with device={device!r}.")
    if name in _TREES:
        tree = model_class(fields["rows"], **settings)
        tree.index_.name_columns(fields.get("column_names"))
        return tree
    model = model_class(**settings)
    if "output" in fields:
        model.set_output(transform=fields["output"])
    if "state" in fields:
        _restore_columns(model, fields["n_columns"], fields["column_names"])
        if name in _SCALERS:
            _restore_scaler(model, fields["state"])
        else:
            model._restore_state(fields["state"])
    return model


def _checked_steps(steps: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    if not steps or not all(hasattr(step, "fit") or step in (None, "passthrough") for _, step in steps):
        raise ValueError("a pipeline needs steps that are estimators")
    return steps


def _restore_columns(model: Any, count: Any, names: Any) -> None:
    if count is not None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError("the number of columns must be a whole number above 0")
        model.n_features_in_ = count
    if names is not None:
        if names.shape != (count,) or not all(isinstance(name, str) for name in names):
            raise ValueError("the names of the columns do not match their number")
        model.feature_names_in_ = names


def _scaler_state(scaler: Any) -> dict[str, Any]:
    return {key: getattr(scaler, f"{key}_") for key in _SCALERS[type(scaler).__name__]}


def _restore_scaler(scaler: Any, state: dict[str, Any]) -> None:
    learns_all = all(on for setting, on in scaler.get_params().items() if setting.startswith("with_"))
    for key in _SCALERS[type(scaler).__name__]:
        value = state[key]
        fits = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.shape == (scaler.n_features_in_,)
        if not (fits or key == "n_samples_seen" or (value is None and not learns_all)):
            raise ValueError(f"a scaler's {key} needs one number for each column")
        setattr(scaler, f"{key}_", value)
