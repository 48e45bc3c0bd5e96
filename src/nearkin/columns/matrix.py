"""Typed columns as a matrix of numbers, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.prose import fingerprints, text_of
from nearkin.columns.typed import ColumnType, TypedColumn

#: The used columns side by side, with NaN for missing. A category is its place among its labels, or ``UNSEEN``, and a
#: date is seconds since 1970. A vector has a column for each part, and numbers have one more for each of their words.
#: A text is only its fingerprint here, which tells whether two cells are equal.
Matrix = NDArray[np.float64]
#: The code of a category that the training rows did not have.
UNSEEN = -1

_SMALLEST, _LARGEST = 1e-140, 1e150  # between these, the ratio of two differences stays finite
_MICROSECONDS = 1e6


def width_of(found: ColumnType) -> int:
    """How many columns of the matrix a column takes."""
    return 1 + len(found.labels) if found.kind == "number" else found.length


def as_numbers(column: TypedColumn, learned: ColumnType) -> Matrix:
    values = column.values
    if learned.kind == "category":
        values = values.fill_null(learned.gap_label) if learned.gap_label else values
        codes = values.cast(pl.Enum(learned.labels), strict=False).to_physical().cast(pl.Float64).fill_null(UNSEEN)
        return np.where(values.is_null().to_numpy(), np.nan, codes.to_numpy())[:, None]
    if learned.kind == "text":
        return fingerprints(text_of(column))[:, None]
    if learned.kind == "date":
        return (values.to_physical().to_numpy() / _MICROSECONDS)[:, None]
    numbers = within_limits(values.to_numpy().reshape(len(values), learned.length))
    words = pl.Series(dtype=pl.String).clear(len(values)) if learned.labels and column.words is None else column.words
    flags = [words.eq_missing(word).to_numpy() for word in learned.labels if words is not None]
    return np.column_stack([numbers, *flags]) if flags else numbers


def within_limits(numbers: Matrix) -> Matrix:
    """Numbers of sizes that the models can compute with. An infinite one is missing."""
    sizes = np.abs(numbers)
    return np.where(sizes < _SMALLEST, 0, np.where(sizes < np.inf, numbers.clip(-_LARGEST, _LARGEST), np.nan))


def from_numbers(block: Matrix, learned: ColumnType) -> TypedColumn:
    first = pl.Series(block[:, 0], nan_to_null=True)
    if learned.kind == "category":
        labels = pl.Series([*learned.labels, ""], dtype=pl.String)  # the last is for UNSEEN
        return TypedColumn(labels.gather(first.cast(pl.Int64)), learned)
    if learned.kind == "date":
        ticks = (first * _MICROSECONDS).round().cast(pl.Int64, strict=False)
        return TypedColumn(ticks.cast(pl.Datetime("us")), learned)
    if learned.kind == "vector":
        present = pl.Series(np.sum(~np.isnan(block), axis=1) > 0)
        return TypedColumn(pl.select(pl.when(present).then(pl.Series(block))).to_series(), learned)
    column = TypedColumn(first, learned)
    if learned.labels:
        flags = block[:, 1:] > 0.5
        words = pl.Series([None, *learned.labels]).gather(flags.any(axis=1) * (1 + flags.argmax(axis=1)))
        column = replace(column, values=first.set(words.is_not_null(), None), words=words)
    return column


def moments(matrix: Matrix) -> tuple[Matrix, Matrix]:
    """Each column's mean and variance, without its gaps. Both are 0 for a column of gaps alone."""
    counts = np.maximum(np.sum(~np.isnan(matrix), axis=0), 1)
    means = np.nansum(matrix, axis=0) / counts
    return means, np.nansum((matrix - means) ** 2, axis=0) / counts


def row_hashes(matrix: NDArray[Any]) -> NDArray[np.uint64]:
    """A number for each row, which it shares with the rows that equal it."""
    return pl.from_numpy(matrix, orient="row").fill_nan(None).hash_rows().to_numpy()


def packed(matrix: Matrix) -> list[NDArray[Any]]:
    """Each column in the narrowest type that holds it exactly, for a model file."""

    def narrowest(cells: Matrix) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            narrow = (cells.astype(dtype) for dtype in (np.float16, np.float32))
            return next((one for one in narrow if np.array_equal(one, cells, equal_nan=True)), cells)

    return [narrowest(cells) for cells in matrix.T]


def unpacked(columns: list[NDArray[Any]], types: list[ColumnType]) -> Matrix:
    """The matrix of stored columns, which may have been made up by anyone."""
    matrix = np.array(columns, np.float64).T
    if matrix.shape[1:] != (len(types),):
        raise ValueError("The stored rows do not fit their columns.")
    for cells, found in zip(matrix.T, types, strict=True):
        low, high = (0, len(found.labels) - 1) if found.kind == "category" else (-_LARGEST, _LARGEST)
        if ((cells < low) | (cells > high)).any():
            raise ValueError("The stored rows do not fit their columns.")
    return matrix
