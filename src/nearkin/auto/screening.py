"""In a table of thousands of columns, the few that get a coordinate of their own."""

import numpy as np

from nearkin.columns.matrix import Matrix
from nearkin.search.results import Floats, Integers

#: A table with more columns than this is screened, and then keeps the second number of them.
WIDE_TABLE, _KEPT_COLUMNS = 300, 100
_MOST_ROWS = 10_000
_BINS = 8
_MOST_LEVELS = 32


def strongest_columns(table: Matrix, columns: Integers, responses: Floats) -> Integers:
    """Those of the columns whose values, each taken alone, best explain the responses (responses × rows)."""
    step = 1 + len(table) // _MOST_ROWS
    responses = responses[:, ::step] - responses[:, ::step].mean(axis=1, keepdims=True)
    strengths = np.array([_strength(table[::step, column], responses) for column in columns])
    return columns[np.sort(np.argsort(-strengths, kind="stable")[:_KEPT_COLUMNS])]


def _strength(cells: Floats, responses: Floats) -> float:
    """How far the variance between the column's bins lies above that of chance, in standard deviations."""
    values, bins, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    if len(values) > _MOST_LEVELS:
        bins = np.where(np.isnan(values), _BINS, (sizes.cumsum() - sizes) * _BINS // len(cells))[bins]
    sizes = np.bincount(bins)
    between = sum((np.bincount(bins, response) ** 2 / sizes.clip(1)).sum() for response in responses)
    freedom = max(1, int(np.count_nonzero(sizes)) - 1)
    return float((between / (responses.var(axis=1).sum() or 1) - freedom) / np.sqrt(2 * freedom))
