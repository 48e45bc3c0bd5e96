"""Reading y: which rows have a target, and the targets as classes or as numbers."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from nearkin.columns.frames import is_missing
from nearkin.neighbors.labels import check_weights
from nearkin.search.results import Floats, Integers

#: A row with less than this share of the largest weight counts as having none.
_LEAST_WEIGHT = 1e-30


def read_labels(values: Any, n_rows: int, name: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """One value for each row, and which of them are present."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):  # without its gaps, a column of integers or booleans keeps its type
        present = ~series.is_null().to_numpy()
        known = series.drop_nulls().to_numpy()
        values = np.zeros(len(present), known.dtype)
        values[present] = known
    else:
        if isinstance(values, list | tuple) and any(map(is_missing, values)):
            values = np.array(values, dtype=object)
        masked = np.ma.getmask(values)
        values = column_or_1d(values, warn=True, input_name=name)
        present = np.broadcast_to(~np.ravel(masked), len(values))
    if len(values) != n_rows:
        raise ValueError(f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(values)}.")
    if values.dtype.kind == "O":
        return values, present & ~np.fromiter(map(is_missing, values), bool, n_rows)
    return values, present & (values == values)


def read_targets(y: Any, n_rows: int, owner: str) -> tuple[NDArray[Any], Integers]:
    """The targets that are present, and the numbers of their rows."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    y, present = read_labels(y, n_rows, "y")
    if not present.any():
        raise ValueError("Input y contains NaN or missing values only: there is nothing to learn from.")
    if not present.all():
        warnings.warn(f"{np.sum(~present):,} of {n_rows:,} rows have no target and are left out.", stacklevel=5)
    y = y[present]
    if y.dtype.kind == "O" and not any(isinstance(value, str) for value in y):
        y = np.array(y.tolist())
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError(f"Input y contains infinity, in row {np.flatnonzero(present)[np.isinf(y)][0]}.")
    if len(y) < 2:
        raise ValueError(f"{owner} needs at least 2 rows with a target, but got 1 sample.")
    return y, np.flatnonzero(present)


def with_weights(
    y: NDArray[Any], rows: Integers, sample_weight: Any, n_rows: int
) -> tuple[NDArray[Any], Integers, Floats | None]:
    """The targets and rows whose weight is above 0, and those weights with a mean of 1; None if they are all equal."""
    if sample_weight is None:
        return y, rows, None
    weights = check_weights(sample_weight, n_rows, "sample_weight")[rows]
    if not weights.any():
        raise ValueError("sample_weight is zero for every row that has a target.")
    weights = weights / weights.max()
    counts = weights > _LEAST_WEIGHT
    if counts.sum() < 2:
        raise ValueError("At least 2 rows need a weight above zero, but only 1 sample has one.")
    y, rows, weights = y[counts], rows[counts], weights[counts]
    return y, rows, None if weights.min() == 1 else weights / weights.mean()


def as_classes(y: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """The sorted classes, and each row's place among them."""
    if y.dtype.kind == "O" and not all(isinstance(value, str) for value in y):
        raise ValueError("y mixes text and other values. Give all classes as text, or all as numbers.")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has one class only ({classes.tolist()[0]!r}). A classifier needs at least two.")
    return classes, codes


def as_quantities(y: NDArray[Any]) -> NDArray[np.float64]:
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Convert them to numbers, such as days.")
    try:
        quantities = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regression needs numbers in y ({error}). For classes, use a classifier.") from None
    if not np.abs(quantities).max() < 1e150:
        raise ValueError("y has values that are not finite, or too large to square (above 1e150).")
    return quantities
