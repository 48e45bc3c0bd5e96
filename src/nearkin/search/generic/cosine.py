"""The quick search of sparse rows by cosine, where no value is negative. ``kernels.postings`` has the method."""

from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector, accept, tighten
from nearkin.kernels.jit import kernel
from nearkin.kernels.postings import BLOCK, SMALLEST, UNLISTED, Postings, Sums, choose, first_cut, sum_products
from nearkin.search import costs
from nearkin.search.generic.terms import COSINE, Lines, Term, measure_pair
from nearkin.search.results import Integers, offsets_of

_LARGEST_BYTE, _ABOVE_ALL = 255, 2**31 - 1


def postings_of(columns: Lines, n_rows: int) -> Postings:
    """The columns that are stored whole are the most used, and take no more room than all entries do now."""
    counts: Any = np.diff(columns.offsets.astype(np.int64))
    height = -(-n_rows // BLOCK) * BLOCK
    common = np.flatnonzero(counts > costs.WHOLE_COLUMN_SHARE * height)
    common = common[np.argsort(-counts[common])[: columns.values.nbytes // height]]
    lines, whole, steps = np.full(len(counts), -1), np.zeros((len(common), height), np.uint8), np.empty(len(common))
    lines[common], values = np.arange(len(common)), np.maximum(columns.values, SMALLEST)
    for line, column in enumerate(common):
        entries = slice(*columns.offsets[column : column + 2])
        steps[line] = max(values[entries].max() / (_LARGEST_BYTE - 1), SMALLEST)
        whole[line, columns.places[entries]] = np.ceil(values[entries] / steps[line])
    is_listed = np.repeat(lines < 0, counts)
    offsets = offsets_of(np.where(lines < 0, counts, 0))
    return Postings(offsets, columns.places[is_listed], values[is_listed].astype(np.float32), lines, whole, steps)


def collect(term: Term, rows: Lines, postings: Postings, queries: Lines, slots: Integers, collector: Collector) -> None:
    """``slots`` has the column of ``postings`` for each entry of the queries."""
    _collect(term, rows, postings, queries, slots, Sums.empty(postings), collector)


@kernel
def _collect(
    term: Term, rows: Lines, postings: Postings, queries: Lines, slots: Any, sums: Sums, found: Collector
) -> None:
    n_listed = UNLISTED
    for query in range(len(found.counts)):
        start: Any = np.int64(queries.offsets[query])
        stop: Any = np.int64(queries.offsets[query + 1])
        n_listed = sum_products(postings, slots, queries.values, (start, stop), sums, n_listed)
        low, high, needed = first_cut(sums, n_listed, found.k), _ABOVE_ALL, 0.0
        for _ in range(2):  # the best sums give a bound, and then come any others that it leaves
            for at in range(choose(sums, n_listed, low, high)):
                accept(found, query, measure_pair(term, COSINE, queries, query, rows, sums.chosen[at]), sums.chosen[at])
            tighten(found, query)
            # Each product and each addition rounds by 2⁻²⁴ of the sum, and the distance is far nearer than 1e-9.
            needed = (1 - found.bounds[query] - 1e-9) * max(0.0, 1 - (stop - start + 8) * 2.0**-23)
            low, high = max(1, int(np.float32(max(needed, 0.0)).view(np.int32)) - 1), low
        # The rows that share no column are all at 1, so only the first of them can be among the nearest.
        row, n_left = 0, found.k if needed <= 0 else 0
        while n_left and row < len(rows.offsets) - 1:
            if sums.by_row[row] == 0:
                accept(found, query, 1.0, row)
                n_left -= 1
            row += 1
