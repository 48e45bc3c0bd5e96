"""Checks of targets and weights, and the coding of class labels."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from nearkin.search.frames import as_array, unmasked
from nearkin.search.inputs import check_finite, is_sparse
from nearkin.search.results import Floats, Integers

Classes = list[NDArray[Any]]


def check_targets(y: Any, n_rows: int, owner: str, *, numeric: bool) -> NDArray[Any]:
    """y as an array of one or two dimensions. A single column of labels becomes one-dimensional."""
    if y is None:
        raise ValueError(f"This {owner} estimator requires y to be passed, but the target y is None.")
    y = y if is_sparse(y) else as_array(y, "y") if numeric else unmasked(y) if np.ma.is_masked(y) else y
    if type(y) is np.ndarray and y.dtype.kind in ("biuf" if numeric else "biufOU") and y.ndim in (1, 2) and y.size:
        y = y.astype(np.float64) if numeric else y  # as check_array would, which takes longer than a small fit
    else:
        dtype = np.float64 if numeric else None
        y = check_array(y, ensure_2d=False, dtype=dtype, copy=numeric, ensure_all_finite=False, input_name="y")
    check_finite(y.reshape(len(y), -1), "y")
    if len(y) != n_rows:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: [{n_rows}, {len(y)}]")
    if not numeric and y.shape[1:] == (1,):
        message = (
            "A column-vector y was passed when a 1d array was expected. Please change the shape of y to (n_samples,), "
            "for example using ravel()."
        )
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        return y[:, 0]
    return y


def check_weights(weights: Any, count: int, name: str, first_row: int = 0) -> Floats:
    """A copy of ``count`` weights; a single number stands for all. ``first_row`` is the number of the first."""
    weights = as_array(weights, name).astype(np.float64)
    if weights.shape not in ((), (count,)):
        raise ValueError(f"{name} needs one value for each of the {count} rows, but has shape {weights.shape}.")
    weights = np.broadcast_to(weights, count).copy()
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        place = first_row + bad[0]
        raise ValueError(f"{name} must be finite and not negative, but is {weights[bad[0]]:g} at position {place}.")
    return weights


def classes_in(labels: NDArray[Any]) -> NDArray[Any]:
    """The sorted, distinct labels of one output."""
    if _are_small_numbers(labels):
        return np.flatnonzero(np.bincount(labels)).astype(labels.dtype)
    try:
        classes = np.array(sorted(set(labels)), object) if labels.dtype == object else np.unique(labels)
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(
            f"Unknown label type: y mixes {kinds}. Labels must be all text or all numbers, with none missing (NaN)."
        ) from None
    if not _are_plainly_discrete(classes):
        # Each label three times, as scikit-learn warns of targets in which few repeat.
        kind = type_of_target(np.repeat(classes, 3), input_name="y")
        if kind not in ("binary", "multiclass"):
            raise ValueError(
                f"Unknown label type: {kind}. A classifier needs discrete classes; for a continuous target, use a "
                "regressor."
            )
    return classes


def _are_plainly_discrete(classes: NDArray[Any]) -> bool:
    """Whether sorted classes are text or whole numbers, which spares the slow ``type_of_target``."""
    if classes.dtype.kind == "f":
        return all(label.is_integer() and abs(label) < 2**53 for label in classes.tolist())
    return classes.dtype.kind in "biuSU" or all(isinstance(label, str) for label in classes)


def _are_small_numbers(labels: NDArray[Any]) -> bool:
    """Whether the labels can serve as positions in a table, which is several times faster than sorting them."""
    return labels.dtype.kind == "i" and len(labels) > 1000 and labels.min() >= 0 and labels.max() < len(labels)


def merge_classes(known: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
    """The classes of both, or ``known`` itself if none is new."""
    if (known.dtype.kind in "OUS") != (more.dtype.kind in "OUS"):
        raise ValueError(f"Mix of label input types (string and number): {known[0]!r} and {more[0]!r}.")
    merged = np.union1d(known, more)
    return known if len(merged) == len(known) else merged


def encode(labels: NDArray[Any], classes: Classes) -> Integers:
    """The position of each label among its output's classes, as rows × outputs. Every label must be there."""
    codes = np.empty((len(labels), len(classes)), np.int64)
    for output, (column, known) in enumerate(zip(labels.reshape(len(labels), -1).T, classes, strict=True)):
        if column.dtype == object:  # comparing objects is slow; hashing them is not
            positions = {label: code for code, label in enumerate(known.tolist())}
            codes[:, output] = np.fromiter(map(positions.__getitem__, column), np.int64, len(column))
        elif _are_small_numbers(column):
            codes[:, output] = np.searchsorted(known, np.arange(int(column.max()) + 1)).take(column)
        else:
            codes[:, output] = np.searchsorted(known, column)
    return codes


def has_zero(class_weight: Any) -> bool:
    """Whether a valid ``class_weight`` gives some class the weight 0."""
    mappings = class_weight if isinstance(class_weight, list) else [class_weight]
    return any(0 in mapping.values() for mapping in mappings if isinstance(mapping, Mapping))


def class_factors(class_weight: Any, classes: Classes) -> Floats | str | None:
    """``class_weight`` as ``Rule`` takes it. A class that a mapping leaves out has the weight 1."""
    if class_weight is None or isinstance(class_weight, str):
        return class_weight
    mappings: Sequence[Mapping[Any, float]] = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(mappings) != len(classes):
        raise ValueError(f"class_weight needs one mapping for each of the {len(classes)} outputs.")
    factors = []
    for mapping, known in zip(mappings, classes, strict=True):
        labels = known.tolist()
        # A fold may lack a class that is named, so a name is taken for a mistake only if a class also goes unnamed.
        if (strangers := set(mapping).difference(labels)) and set(labels).difference(mapping):
            raise ValueError(f"class_weight names {min(strangers, key=str)!r}, but the classes are {known}.")
        factors.append(check_weights([mapping.get(label, 1.0) for label in labels], len(labels), "class_weight"))
        if not factors[-1].any():
            raise ValueError("class_weight is zero for every class.")
    return np.concatenate(factors)
