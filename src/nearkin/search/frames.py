"""What data frames and masked arrays mean as tables of numbers: columns have names, and cells may be missing."""

import sys
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from nearkin.wording import listing, quote

#: Whole numbers stay numbers, as those are the labels that pandas gives to columns that have no names.
ColumnNames = tuple[str | int, ...]


def column_names_of(X: Any) -> ColumnNames | None:
    """The labels of a pandas, polars, Dask or Arrow table, or None for anything else."""
    labels = X.column_names if _is_arrow(X) else getattr(X, "columns", None)
    return None if labels is None else as_column_names(labels)


def as_column_names(labels: Any) -> ColumnNames:
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    return tuple(
        label if type(label) is str else int(label) if isinstance(label, Integral) else str(label) for label in labels
    )


def _is_arrow(X: Any) -> bool:
    return hasattr(type(X), "column_names")


def in_column_order(X: Any, names: ColumnNames | None, name: str) -> Any:
    """A frame's columns that have these names, in their order. Without names on both sides, X goes by position."""
    if names is None or (labels := column_names_of(X)) in (None, names):
        return X
    assert labels is not None
    if missing := [quote(label) for label in names if label not in set(labels)]:
        if not (_are_named(labels) and _are_named(names)):
            return X
        raise ValueError(
            f"{name} lacks the column{'s' * (len(missing) > 1)} {listing(missing)}: it has "
            f"{listing([quote(label) for label in labels])}. Rename its columns, or pass {name}.to_numpy() to match "
            "them by position."
        )
    if repeated := [label for label in names if labels.count(label) > 1 or names.count(label) > 1]:
        raise ValueError(
            f"{name} cannot be matched by name, as there is more than one column {quote(repeated[0])}. Rename them."
        )
    return X.iloc[:, [labels.index(label) for label in names]] if hasattr(X, "iloc") else X.select(list(names))


def _are_named(labels: ColumnNames) -> bool:
    return any(isinstance(label, str) for label in labels)


def describe_column(position: int, names: Sequence[Any] | None) -> str:
    """Such as ``column 2`` or ``column 2, "age"``."""
    is_named = names is not None and isinstance(names[position], str)
    return f"column {position}, {quote(names[position])}" if names is not None and is_named else f"column {position}"


def unmasked(X: Any) -> Any:
    """``np.asarray``, which would drop a mask and use the values under it, but with NaN in the masked cells."""
    if type(X) in (list, tuple) and np.ma.MaskedArray in map(type, X):
        X = np.ma.array(X)
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        return np.ma.filled(X.astype(np.result_type(X, np.float16) if X.dtype.kind in "biuf" else object), np.nan)
    return np.asarray(X)


def as_array(X: Any, name: str) -> Any:
    """Dense input as an array of any shape, in which None, ``pd.NA`` and masked cells have become NaN."""
    try:
        array = X if type(X) is np.ndarray else unmasked(X)
    except ValueError as error:
        raise ValueError(f"{name} must be a table with rows of equal length: {error}") from None
    if array.dtype.kind not in "OUS":
        return array
    if array.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):  # whoever holds pd.NA has imported it
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        numbers = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise _NotNumbersError(f"{name} must hold real numbers only{_first_text(array, X)} ({error})") from None
    return numbers if array.dtype.kind == "O" else array


class _NotNumbersError(ValueError, TypeError):
    """It is both kinds of error, as NumPy raises one for text and the other for other objects."""


def _first_text(array: Any, X: Any) -> str:
    """The end of a sentence that names the first column that is not numbers, and what would take it."""
    for position, column in enumerate(array.T if array.ndim == 2 else ()):
        try:
            column.astype(np.float64)
        except (TypeError, ValueError):
            return (
                f", but {describe_column(position, column_names_of(X))} does not. Turn it into numbers "
                "(metric='hamming' compares category codes), or use metric='gower', AutoKNNClassifier or "
                "AutoKNNRegressor, which take labels and dates."
            )
    return "."
