"""What each parameter of the estimators may be. Metrics, devices and feature weights are checked by ``Index``."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from nearkin.neighbors.weights import SHAPES
from nearkin.options import GraphMode, VoteTies
from nearkin.search.metric import ALGORITHMS

Constraint = tuple[str, Callable[[Any], Any]]


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value. It is both kinds of error, as in scikit-learn."""


def _one_of(*names: str) -> Constraint:
    return f"one of {', '.join(map(repr, names))}", lambda value: isinstance(value, str) and value in names


def _either(first: Constraint, second: Constraint) -> Constraint:
    return f"{first[0]}, or {second[0]}", lambda value: first[1](value) or second[1](value)


_NONE: Constraint = "None", lambda value: value is None
_BOOLEAN: Constraint = "True or False", lambda value: isinstance(value, bool | np.bool_)
_COUNT: Constraint = (
    "a whole number of at least 1",
    lambda value: isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1,
)
_MAPPINGS: Constraint = (
    "a mapping from class to weight (a list of them for several outputs)",
    lambda value: all(isinstance(item, Mapping) for item in (value if isinstance(value, list) else [value])),
)

_CONSTRAINTS: dict[str, Constraint] = {
    "algorithm": _one_of(*ALGORITHMS),
    "class_weight": _either(_either(_one_of("balanced"), _MAPPINGS), _NONE),
    "contamination": _either(
        _one_of("auto"), ("a number in (0, 0.5]", lambda value: isinstance(value, Real) and 0 < float(value) <= 0.5)
    ),
    "include_self": _either(_BOOLEAN, _one_of("auto")),
    "leaf_size": _COUNT,
    "metric_params": _either(("a dict", lambda value: isinstance(value, dict)), _NONE),
    "mode": _one_of(*get_args(GraphMode)),
    "n_neighbors": _either(_COUNT, _NONE),
    "novelty": _BOOLEAN,
    "p": _either(("a number above 0", lambda value: isinstance(value, Real) and float(value) > 0), _NONE),
    "radius": _either(("a number of at least 0", lambda value: isinstance(value, Real) and float(value) >= 0), _NONE),
    "vote_ties": _one_of(*get_args(VoteTies)),
    "weights": _either(_either(_one_of(*SHAPES), ("a callable", callable)), _NONE),
}


def check_parameters(owner: str, parameters: Mapping[str, Any]) -> None:
    """Raise for the first parameter that breaks its constraint. Names without one are passed over."""
    for name, value in parameters.items():
        if name in _CONSTRAINTS and not _CONSTRAINTS[name][1](value):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {_CONSTRAINTS[name][0]}. Got {value!r} instead."
            )
