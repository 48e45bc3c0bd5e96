"""Which columns say most about another. A wide table is compared on those alone, and a reason names them."""

import numpy as np
from numpy.typing import NDArray

from nearkin.analysis.cleaning.cells import Cells
from nearkin.search.results import Floats, Integers

_SAMPLE_ROWS = 4000
_BINS = 12
_GAP_BIN = _BINS - 1


class Relations:
    """The mutual information between columns, each cut into a few bins, less what chance would give."""

    def __init__(self, cells: Cells) -> None:
        self._bins = np.array([_binned(values, cells.holds_labels(at)) for at, values in enumerate(cells.matrix.T)])

    def strongest(self, column: int, others: Integers, rows: Integers, count: int) -> Integers:
        """So many of the other columns, the most telling first, judged on some rows that have a value in ``column``."""
        others, rows = others[others != column], rows[:_SAMPLE_ROWS]
        tables = _BINS**2 * np.arange(len(others))[:, None]
        pairs = tables + _BINS * self._bins[column, rows] + self._bins[np.ix_(others, rows)]
        counts = np.bincount(pairs.ravel(), minlength=len(others) * _BINS**2).reshape(-1, _BINS, _BINS)
        down, across = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
        lifts = np.maximum(counts, 1) * len(rows) / np.maximum(down * across, 1)
        by_chance = (np.count_nonzero(down, axis=(1, 2)) - 1) * (np.count_nonzero(across, axis=(1, 2)) - 1) / 2
        return others[np.argsort(by_chance - np.sum(counts * np.log(lifts), axis=(1, 2)), kind="stable")[:count]]


def _binned(values: Floats, are_labels: bool) -> NDArray[np.uint8]:
    """Numbers by their quantiles. The commonest labels have a bin each, and the others share one."""
    known, bins = ~np.isnan(values), np.full(len(values), _GAP_BIN, np.uint8)
    if are_labels:
        codes = values[known].astype(np.intp)
        bins[known] = np.argsort(-np.bincount(codes), kind="stable").argsort()[codes].clip(max=_GAP_BIN - 1)
    elif known.any():
        edges = np.quantile(values[known][:_SAMPLE_ROWS], np.linspace(0, 1, _BINS)[1:-1])
        # A value that fills several quantiles gets the middle one of their bins, and so stays apart from both sides.
        bins[known] = (edges.searchsorted(values[known]) + edges.searchsorted(values[known], "right")) // 2
    return bins
