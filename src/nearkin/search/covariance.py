"""Variances, covariances and their factors, for the standardised Euclidean and Mahalanobis distances.

BLAS and LAPACK sum in an order that depends on their threads and on the processor, which would change the last bits
of every distance. All arithmetic here has one fixed order.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.search.catalog import MetricKind
from nearkin.search.inputs import dense_block, row_blocks
from nearkin.search.results import Floats

#: In a matrix with ones on its diagonal, what is left below this after elimination is rounding error.
_ROUNDING_PER_COLUMN = 2.0**-50
#: Such a matrix is indefinite if elimination leaves an entry above this that it cannot take.
_INDEFINITE = 1e-12


def check_row_count(n_rows: int, metric: MetricKind) -> None:
    if n_rows < 2:
        raise ValueError(f"metric={metric.name!r} needs at least 2 rows to estimate variances, but got 1 sample.")


def scatter(X: Any, metric: MetricKind) -> Floats:
    """The sample covariance of X's columns for Mahalanobis, and only its diagonal otherwise."""
    check_row_count(X.shape[0], metric)
    origin = first_row(X)
    return sum_of_products(X, origin, sum_of_gaps(X, origin) / X.shape[0], metric) / (X.shape[0] - 1)


def first_row(X: Any) -> Floats:
    """It is taken off all rows as their ``origin``, so that an offset costs no digits and a constant column gives 0."""
    return np.array(dense_block(X, slice(1))[0], np.float64)


def _gaps(X: Any, origin: Floats) -> Iterator[Floats]:
    return (np.subtract(dense_block(X, span), origin, dtype=np.float64, order="C") for span in row_blocks(X))


def sum_of_gaps(X: Any, origin: Floats) -> Floats:
    return np.asarray(sum(block.sum(axis=0) for block in _gaps(X, origin)))


def sum_of_products(X: Any, origin: Floats, mean_gap: Floats, metric: MetricKind) -> Floats:
    """The sum over the centred rows of their outer products for Mahalanobis, and of their squares otherwise."""
    centred = (block - mean_gap for block in _gaps(X, origin))
    if metric.estimate != "covariance":
        return np.asarray(sum((block * block).sum(axis=0) for block in centred))
    from nearkin.kernels.matrices import add_outer_products

    lower = np.zeros((len(origin), len(origin)))
    for block in centred:
        add_outer_products(block, lower)
    return lower + np.tril(lower, -1).T


def inverse(matrix: Floats) -> Floats:
    """The inverse of a matrix that is not singular, by Gauss-Jordan elimination with partial pivoting."""
    from nearkin.kernels.matrices import eliminate

    width = len(matrix)
    both = np.hstack([matrix, np.eye(width)])
    for column in range(width):
        pivot = column + int(np.abs(both[column:, column]).argmax())
        both[[column, pivot]] = both[[pivot, column]]
        row = both[column] / both[column, column]
        eliminate(both, both[:, column].copy(), row)
        both[column] = row
    return both[:, width:].copy()


def square_root(matrix: Floats) -> Floats | None:
    """A square W with W Wᵀ equal to the matrix's symmetric part, by pivoted Cholesky; None if that is indefinite."""
    from nearkin.kernels.matrices import eliminate

    width, scale = len(matrix), np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    rest = np.ascontiguousarray((matrix + matrix.T) / 2 / np.outer(scale, scale))
    columns = np.zeros((width, width))
    for column in columns:
        pivot = int(np.diag(rest).argmax())
        if rest[pivot, pivot] <= width * _ROUNDING_PER_COLUMN:
            break
        column[:] = rest[pivot] / np.sqrt(rest[pivot, pivot])
        eliminate(rest, column, column)
        rest[pivot] = rest[:, pivot] = 0
    return np.ascontiguousarray(scale[:, None] * columns.T) if np.abs(rest).max() <= width * _INDEFINITE else None
