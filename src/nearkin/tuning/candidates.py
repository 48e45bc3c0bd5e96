"""Sorting the candidates of a grid into families, each of which needs one search."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from numbers import Number
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from nearkin.neighbors.tunable import VOTE_PARAMETERS, Tunable, can_change_after_fit, check_settings


class Variant(NamedTuple):
    """The candidates of a family that differ in k alone: their ``settings``, and their numbers in the grid by k."""

    settings: dict[str, Any]
    by_k: dict[int | None, list[int]]


class Family(NamedTuple):
    """An unfitted estimator or pipeline, and the variants of its last step that one search of it serves."""

    estimator: Any
    variants: list[Variant]

    @property
    def candidates(self) -> list[int]:
        return [number for variant in self.variants for numbers in variant.by_k.values() for number in numbers]

    @property
    def largest_k(self) -> int:
        return max(k or 0 for variant in self.variants for k in variant.by_k)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the last step's parameters, and that step."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def earlier_steps(estimator: Any) -> list[Any]:
    """The estimators that come before the last step."""
    if not isinstance(estimator, Pipeline):
        return []
    *earlier, last = (step for _, step in estimator.steps)
    return [step for step in earlier if hasattr(step, "fit")] + earlier_steps(last)


def with_settings(estimator: Any, settings: Mapping[str, Any], leaves_out: bool = False) -> Any:
    """A copy whose last step is a ``Tunable.variant``. It shares all that has been fitted."""
    if not isinstance(estimator, Pipeline):
        return Tunable(estimator).variant(settings, leaves_out=leaves_out)
    changed, (name, step) = copy(estimator), estimator.steps[-1]
    changed.steps = [*estimator.steps[:-1], (name, with_settings(step, settings, leaves_out))]
    return changed


def find_families(estimator: Any, grid: Iterable[Mapping[str, Any]]) -> list[Family]:
    """Group the candidates, and check the parameters of their last steps."""
    prefix = last_step(estimator)[0]
    shared = {prefix + name: name for name in VOTE_PARAMETERS}
    found: dict[Hashable, tuple[Any, dict[Hashable, Variant]]] = {}

    def family_of(parameters: Mapping[str, Any]) -> tuple[Any, dict[Hashable, Variant]]:
        """The last step under these parameters, and the variants that it has so far."""
        if (key := _key(parameters)) not in found:
            found[key] = clone(estimator).set_params(**clone(dict(parameters), safe=False)), {}
        return last_step(found[key][0])[1], found[key][1]

    for number, candidate in enumerate(grid):
        settings = {shared[name]: value for name, value in candidate.items() if name in shared}
        model, variants = family_of({name: value for name, value in candidate.items() if name not in shared})
        check_settings(model, settings)
        if not can_change_after_fit(model, settings):
            (model, variants), settings = family_of(candidate), {}
        k = settings.pop("n_neighbors", model.n_neighbors)
        variants.setdefault(_key(settings), Variant(settings, {})).by_k.setdefault(k, []).append(number)
    return [Family(member, list(variants.values())) for member, variants in found.values() if variants]


def _key(parameters: Mapping[str, Any]) -> Hashable:
    """Numbers and texts are the same if equal. Arrays, estimators and the like are the same only if identical."""
    return frozenset(
        (name, type(value), value if isinstance(value, str | Number) else id(value))
        for name, value in parameters.items()
    )
