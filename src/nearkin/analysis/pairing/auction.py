"""Bertsekas's auction for the assignment problem, on a sparse graph with more rows than queries.

A query's *outlay* for a row is its cost plus the row's price. If each query holds a row whose outlay is within ε of its
least, and each free row has the price 0, the total cost is within ε for each query of the least that is possible.
"""

import numpy as np

from nearkin.analysis.pairing.pairs import Pairs
from nearkin.kernels.assignment import NOBODY, bid, release, undercut
from nearkin.search.results import Floats, Integers, offsets_of

#: ε is divided by this after each auction, which starts from the prices of the one before.
_SCALING = 5
#: A smaller step than this share of the highest outlay could be lost in rounding.
_PRECISION = 1e-14


def auction(edges: Pairs, prices: Floats, held: Integers, coarse: float, fine: float) -> tuple[Floats, float]:
    """Update ``prices`` and the row ``held`` by each query, as ε falls from ``coarse`` to ``fine``.

    ``edges`` are ordered by query, and each query has a row that no other can take. Returns the outlays and the last ε.
    """
    by_query = offsets_of(np.bincount(edges.queries)), edges.rows, edges.distances
    order = np.argsort(edges.rows, kind="stable")
    by_row = offsets_of(np.bincount(edges.rows, minlength=len(prices))), edges.queries[order], edges.distances[order]
    holders, outlays, step = np.empty(len(prices), np.int64), np.zeros(len(held)), coarse
    market = prices, outlays, held, holders
    while True:
        release(by_query, market, step)
        while len(waiting := np.flatnonzero(held == NOBODY)):
            bid(by_query, market, step, waiting)
        while len(waiting := np.flatnonzero((holders == NOBODY) & (prices > 0))):
            undercut(by_row, market, step, waiting)
        if step <= (finest := max(fine, _PRECISION * np.abs(outlays).max())) * 2:
            return outlays, step
        step = max(step / _SCALING, finest)
