"""Fast, exact k-nearest neighbours.

Names load on first use, so that ``import nearkin`` and ``nearkin --help`` do not wait for Numba or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin import distributed as distributed
    from nearkin import impute as impute
    from nearkin import neighbors as neighbors
    from nearkin import plot as plot
    from nearkin.auto import AutoKNNClassifier, AutoKNNRegressor, MetricLearner
    from nearkin.compiling import compile as compile  # not in __all__, as it would hide the built-in
    from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from nearkin.patching import patch_sklearn, unpatch_sklearn
    from nearkin.search import Index
    from nearkin.storage import load, save
    from nearkin.tuning import NeighborsSearchCV

__version__ = "0.1.0"

_HOMES = {
    "AutoKNNClassifier": "auto",
    "AutoKNNRegressor": "auto",
    "Index": "search",
    "KNeighborsClassifier": "neighbors",
    "KNeighborsRegressor": "neighbors",
    "MetricLearner": "auto",
    "NeighborsSearchCV": "tuning",
    "compile": "compiling",
    "load": "storage",
    "patch_sklearn": "patching",
    "save": "storage",
    "unpatch_sklearn": "patching",
}
_MODULES = ("distributed", "impute", "neighbors", "plot")

__all__ = [
    "AutoKNNClassifier",
    "AutoKNNRegressor",
    "Index",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "MetricLearner",
    "NeighborsSearchCV",
    "load",
    "patch_sklearn",
    "save",
    "unpatch_sklearn",
]


def _load(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"nearkin.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # a checker that saw it would accept every misspelt name
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_MODULES})
