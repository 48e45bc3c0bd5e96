"""Makes scikit-learn, and libraries that are built on it, search with nearkin."""

import inspect
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

import sklearn.cluster
import sklearn.impute
import sklearn.neighbors

from nearkin import impute, neighbors
from nearkin.neighbors.originals import ORIGINALS

#: By name, scikit-learn's class or function and ours. The lists of metrics stay as they are.
_PAIRS = {
    name: (original, getattr(neighbors, name))
    for name, original in ORIGINALS.items()
    if callable(original) and getattr(neighbors, name, original) is not original
} | {"KNNImputer": (sklearn.impute.KNNImputer, impute.KNNImputer)}
#: The modules that define the originals, and go on using each other's.
_HOMES = ("sklearn.neighbors._", "sklearn.impute._")
#: HDBSCAN reads the trees' lists of metrics to learn what its own compiled code can measure, and ours list more.
_KEPT = {("sklearn.cluster._hdbscan.hdbscan", tree) for tree in ("BallTree", "KDTree")}


def patch_sklearn() -> None:
    """Replace scikit-learn's neighbour searches and its ``KNNImputer`` with nearkin's, in this process.

    scikit-learn's own modules then search with them, and so does whatever imports them later. Another library that
    has imported them already keeps the originals, so call this first. Worker processes need a call of their own.

    Examples
    --------
    >>> import nearkin
    >>> nearkin.patch_sklearn()
    >>> from sklearn.neighbors import NearestNeighbors
    >>> NearestNeighbors is nearkin.neighbors.NearestNeighbors
    True
    >>> nearkin.unpatch_sklearn()
    """
    for name, module in _modules():
        if name.partition(".")[0] == "sklearn" and not name.startswith(_HOMES):
            for key, (original, ours) in _PAIRS.items():
                if _has(module, key, original) and (name, key) not in _KEPT:
                    setattr(module, key, ours)


def unpatch_sklearn() -> None:
    """Undo ``patch_sklearn``, also in the libraries that were imported since. Existing estimators stay ours."""
    if sklearn.neighbors.NearestNeighbors is not neighbors.NearestNeighbors:
        return
    for name, module in _modules():
        patched = {key: original for key, (original, ours) in _PAIRS.items() if _has(module, key, ours)}
        if patched and (name.partition(".")[0] == "sklearn" or not _knows_nearkin(module)):
            vars(module).update(patched)


def _modules() -> list[tuple[str, ModuleType]]:
    return [(name, module) for name, module in list(sys.modules.items()) if type(module) is ModuleType]


def _has(module: ModuleType, name: str, value: Any) -> bool:
    return vars(module).get(name) is value


def _knows_nearkin(module: ModuleType) -> bool:
    """A module whose source names nearkin may have asked for our classes itself. So may a notebook, which has none."""
    with suppress(OSError, TypeError):
        return "nearkin" in inspect.getsource(module)
    return True
