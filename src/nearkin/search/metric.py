"""What a metric's name and parameters mean, settled once at fit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from nearkin.options import Algorithm
from nearkin.search import catalog, covariance
from nearkin.search.catalog import MetricKind
from nearkin.search.frames import as_array
from nearkin.search.inputs import dense_block, is_sparse, row_blocks
from nearkin.search.results import Floats

ALGORITHMS = get_args(Algorithm)
#: Time warping keeps a band of twice its window on the stack, at 64 bytes a cell.
_DEFAULT_WINDOW, _WIDEST_WINDOW = 0.1, 8192


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric with nothing left to estimate.

    ``name`` is canonical (Minkowski with p=1 is ``manhattan``) or a callable. ``params`` holds ``p`` for Minkowski,
    ``V`` for ``seuclidean``, ``VI`` for ``mahalanobis``, and SciPy's ``w`` or a callable's arguments if given.
    """

    name: str | Callable[..., float]
    params: dict[str, Any] = field(default_factory=dict)
    feature_weights: Floats | None = None
    #: Whether each byte of a row stands for eight columns of bits.
    is_packed: bool = False

    @cached_property
    def kind(self) -> MetricKind:
        return catalog.kind_of(self.name)

    @property
    def p(self) -> float:
        """The power that each column's difference is raised to."""
        return self.kind.power or float(self.params.get("p", 2.0))

    def factors(self) -> Floats | None:
        """What each column is multiplied by, with ``feature_weights``, ``w`` and ``V`` folded in (compiled metrics)."""
        parts = [] if self.feature_weights is None else [self.feature_weights]
        if "w" in self.params:
            parts.append(_roots(self.params["w"], self.p))
        if self.kind.estimate == "variances":
            parts.append(1 / np.sqrt(self.params["V"]))
        return np.prod(parts, axis=0) if parts else None

    @cached_property
    def whitening(self) -> Floats | None:
        """For Mahalanobis, the matrix W such that the distance is ‖(q − x) W‖; None if ``VI`` is indefinite."""
        root = covariance.square_root(self.params["VI"])
        return root if root is None or self.feature_weights is None else self.feature_weights[:, None] * root

    @property
    def suits_trees(self) -> bool:
        return bool(self.kind.space and self.kind.trees) and self.p >= 1 and not self.is_packed

    @property
    def is_compiled(self) -> bool:
        return bool(self.kind.space) and (self.kind.estimate != "covariance" or self.whitening is not None)


def _roots(w: Any, p: float) -> Floats:
    """Each weight's p-th root, by the system's ``pow``: NumPy's differs between instruction sets."""
    if p == np.inf:
        return (w > 0) * 1.0
    return w if p == 1 else np.sqrt(w) if p == 2 else np.array([weight ** (1 / p) for weight in w.tolist()])


def resolve(
    metric: Any, p: float, params: Mapping[str, Any] | None, feature_weights: Any, X: Any, columns: Any = None
) -> Metric:
    """Check a metric's arguments against the rows X, and estimate from X what was left out."""
    params = {key: value for key, value in (params or {}).items() if value is not None or callable(metric)}
    width = X.shape[1]
    weights = None if feature_weights is None else _column_weights(feature_weights, width, columns)
    if callable(metric):
        return Metric(metric, params, weights)
    kind = checked_kind(metric)
    if kind.parameters is not None:
        _check_parameter_names(kind, params)
    if weights is not None and not kind.takes_feature_weights:
        raise ValueError(f"feature_weights has no meaning for metric={kind.name!r}.")
    if "w" in params:
        params["w"] = _vector(params["w"], width, "metric_params['w']")
    if kind.estimate and not params and not X.shape[0]:
        raise ValueError(f"metric={kind.name!r} is estimated from the rows, but X has none. Pass V in metric_params.")
    if kind.power is None:
        power = params.pop("p", p)
        if not isinstance(power, Real) or not float(power) > 0:
            raise ValueError(f"p must be a number greater than 0 for the Minkowski metric, got {power!r}.")
        kind = next((other for other in catalog.KINDS if other.is_minkowski and other.power == power), kind)
        params |= {} if kind.power else {"p": float(power)}
    elif kind.reads_labels:
        params = _gower_parameters(params, X, columns)
    elif kind.is_series:
        params = {"window": _window_steps(params.get("window", _DEFAULT_WINDOW), width)}
    elif kind.allows_nan:
        params = {
            key: convert(params[key])
            for key, convert in (("missing_values", _as_float), ("squared", bool))
            if key in params
        }
    elif kind.estimate == "variances":
        params = {"V": _variances(params.get("V"), X, kind)}
    elif kind.estimate == "covariance":
        params = {"VI": _inverse_covariance(params, X, kind)}
    resolved = Metric(kind.name, params, weights)
    if (
        kind.space
        and (kind.counts_columns or kind.reads_labels)
        and (factors := resolved.factors()) is not None
        and not factors.any()
    ):
        raise ValueError(f"metric={kind.name!r} needs at least one column with a weight above 0.")
    return resolved


def on_packed_bits(metric: Metric) -> Metric:
    if not metric.kind.packed_space:
        served = " and ".join(catalog.names(lambda kind: kind.packed_space))
        raise ValueError(f"packed=True is for the metrics {served}, but the metric is {metric.name!r}.")
    if metric.factors() is not None:
        raise ValueError(
            "Packed bits cannot be weighted. Unpack them with numpy.unpackbits, and leave out packed=True."
        )
    return replace(metric, is_packed=True)


def checked_kind(metric: Any) -> MetricKind:
    if (kind := catalog.kind_of(metric)) is catalog.CALLABLE:
        known = sorted(catalog.BY_NAME)
        close = get_close_matches(str(metric).lower(), known, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Pass a callable, or one of {', '.join(known)}."
        raise ValueError(f"Unknown metric {metric!r}. {hint}")
    return kind


def canonical_name(metric: Any) -> str:
    return checked_kind(metric).name


def check_algorithm(metric: Metric, algorithm: str, *, sparse: bool) -> None:
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}; got {algorithm!r}.")
    if not algorithm.endswith("tree"):
        return
    if sparse:
        cause = "sparse rows"
    elif metric.p < 1:
        cause = f"p={metric.p:g}: below 1 there is no triangle inequality"
    elif metric.kind.space and not metric.is_compiled:
        cause = "a VI that is not positive semi-definite"
    elif algorithm in metric.kind.trees:
        return
    else:
        cause = f"metric={metric.name!r}"
    raise ValueError(f"algorithm={algorithm!r} cannot serve {cause}. Use 'auto' or 'brute'.")


def check_domain(kind: MetricKind, X: Any, name: str, first_row: int = 0) -> None:
    """Raise for finite values that the metric cannot take."""
    if not kind.is_spherical:
        return
    if X.shape[1] != 2:
        raise ValueError(
            f"Haversine distance only valid in 2 dimensions (latitude, longitude); {name} has {X.shape[1]}."
        )
    latitudes = dense_block(X, slice(None))[:, 0]
    beyond = np.flatnonzero(np.abs(latitudes.astype(np.float64)) > 2 * np.pi)
    if len(beyond):
        raise ValueError(
            f"The haversine metric takes radians, but row {first_row + beyond[0]} of {name} has the latitude "
            f"{latitudes[beyond[0]]:g}, which can only be degrees. Convert with numpy.radians."
        )


def _check_parameter_names(kind: MetricKind, params: Iterable[str]) -> None:
    name, allowed = kind.name, set(kind.parameters or ())
    if unknown := sorted(set(params) - allowed):
        takes = f"takes only {', '.join(sorted(allowed))}" if allowed else "takes no parameters"
        raise ValueError(f"metric={name!r} {takes}, but metric_params has {', '.join(unknown)}.")


def _column_weights(weights: Any, width: int, columns: Any) -> Floats:
    if hasattr(weights, "keys") and (columns is not None or isinstance(weights, Mapping)):
        if columns is None:
            raise ValueError("feature_weights by name needs a data frame with named columns. Pass an array instead.")
        names, weights = list(columns), dict(weights)
        for key in weights:
            if key not in names:
                close = get_close_matches(str(key), [str(name) for name in names], 1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise ValueError(f"feature_weights names {key!r}, which is not a column.{hint}")
        weights = [weights.get(name, 1.0) for name in names]
    return _vector(weights, width, "feature_weights")


def _vector(values: Any, width: int, name: str) -> Floats:
    vector = np.array(values, dtype=np.float64)
    if vector.shape != (width,):
        raise ValueError(f"{name} needs one value for each of the {width} columns, but has shape {vector.shape}.")
    if len(bad := np.flatnonzero(~(np.isfinite(vector) & (vector >= 0)))):
        raise ValueError(f"{name} must be finite and not negative, but is {vector[bad[0]]:g} for column {bad[0]}.")
    return vector


def _as_float(missing: Any) -> float:
    return float(as_array([missing], "missing_values")[0])


def _window_steps(window: Any, length: int) -> int:
    if (
        isinstance(window, bool)
        or not isinstance(window, Real)
        or not (0 <= float(window) <= 1 or float(window).is_integer())
        or float(window) < 0
    ):
        raise ValueError(
            f"window must be a whole number of steps, or a share of the length from 0.0 to 1.0; got {window!r}."
        )
    is_share = not isinstance(window, Integral) and float(window) <= 1
    steps = min(length - 1, int(round(float(window) * length, 9) if is_share else float(window)))
    if steps > _WIDEST_WINDOW:
        raise ValueError(
            f"The window is {steps:,} steps, but at most {_WIDEST_WINDOW:,} are served. Pass a narrower one."
        )
    return steps


def _gower_parameters(params: Mapping[str, Any], X: Any, columns: Any) -> dict[str, Any]:
    """A range of 0 stands for a category. So a column that is constant or empty here is compared as one."""
    if "ranges" in params:
        ranges = _vector(params["ranges"], X.shape[1], "metric_params['ranges']")
    elif not X.shape[0]:
        raise ValueError(
            "metric='gower' takes the columns' ranges from the rows, but X has none. Pass ranges in metric_params."
        )
    else:
        blocks = [dense_block(X, span).astype(np.float64) for span in row_blocks(X)] if is_sparse(X) else [X]
        low, high = (extreme.reduce([extreme.reduce(block) for block in blocks]) for extreme in (np.fmin, np.fmax))
        with np.errstate(over="ignore"):
            ranges = np.nan_to_num(high.astype(np.float64) - low.astype(np.float64))
    for column in _chosen_columns(params.get("categorical", ()), X.shape[1], columns):
        ranges[column] = 0
    if "types" not in params:
        return {"ranges": ranges}
    ranges[np.array([found["kind"] == "category" for found in params["types"].values()])] = 0
    return {"ranges": ranges, "types": params["types"]}


def _chosen_columns(chosen: Any, width: int, columns: Any) -> Any:
    """The positions of some columns, which are given by name, by position or as a mask."""
    chosen, names = [chosen] if isinstance(chosen, str) else list(chosen), [] if columns is None else list(columns)
    if len(chosen) == width and all(isinstance(each, bool | np.bool_) for each in chosen):
        return np.flatnonzero(chosen)
    for each in chosen:
        if isinstance(each, bool | np.bool_) or not (each in names if isinstance(each, str) else each in range(width)):
            raise ValueError(f"metric_params['categorical'] has {each!r}, which is no column's name or position.")
    return [names.index(each) if isinstance(each, str) else int(each) for each in chosen]


def _variances(given: Any, X: Any, kind: MetricKind) -> Floats:
    variances = _vector(covariance.scatter(X, kind) if given is None else given, X.shape[1], "V")
    if len(constant := np.flatnonzero(variances == 0)):
        raise ValueError(f"metric={kind.name!r} divides by variances, but that of column {constant[0]} is 0. Drop it.")
    return variances


def _inverse_covariance(params: Mapping[str, Any], X: Any, kind: MetricKind) -> Floats:
    key = "VI" if "VI" in params else "V"
    matrix = np.array(params[key], dtype=np.float64) if params else covariance.scatter(X, kind)
    if matrix.shape != (X.shape[1],) * 2 or not np.isfinite(matrix).all():
        raise ValueError(f"{key} must be a finite {X.shape[1]} × {X.shape[1]} matrix, but has shape {matrix.shape}.")
    if key == "VI":
        return matrix
    deviations = np.sqrt(np.abs(np.diag(matrix)))
    scale = np.outer(deviations, deviations)
    if not deviations.all() or np.linalg.cond(matrix / scale) > 1e13:
        raise ValueError(
            f"metric={kind.name!r} inverts the covariance matrix, which is singular: a column is constant or follows "
            "from others, or there are too few rows. Drop such columns, or pass metric_params={'VI': ...}."
        )
    return covariance.inverse(matrix / scale) / scale
