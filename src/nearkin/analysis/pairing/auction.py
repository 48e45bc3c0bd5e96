"""Bertsekas's auction for the assignment problem, on a sparse graph with more rows than queries.

A query's *outlay* for a row is its cost plus the row's price. If each query holds a row whose outlay is within ε of its
least, and each free row has the price 0, the total cost is within ε for each query of the least that is possible.
"""

from typing import Any

import numpy as np

from nearkin.analysis.pairing.pairs import Pairs
from nearkin.kernels.jit import kernel
from nearkin.search.results import Floats, Integers, offsets_of

NOBODY = -1
#: ε is divided by this after each auction, which starts from the prices of the one before.
_SCALING = 5
#: A smaller step than this share of the highest outlay could be lost in rounding.
_PRECISION = 1e-14
#: A kernel returns after so many bids, so that Ctrl-C is prompt.
_BIDS_AT_ONCE = 1_000_000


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
        _release(by_query, market, step)
        while len(waiting := np.flatnonzero(held == NOBODY)):
            _bid(by_query, market, step, waiting)
        while len(waiting := np.flatnonzero((holders == NOBODY) & (prices > 0))):
            _undercut(by_row, market, step, waiting)
        if step <= (finest := max(fine, _PRECISION * np.abs(outlays).max())) * 2:
            return outlays, step
        step = max(step / _SCALING, finest)


@kernel
def _release(by_query: Any, market: Any, step: float) -> None:
    """Free the queries whose row is not within ``step`` of their best."""
    (offsets, rows, costs), (prices, outlays, held, holders) = by_query, market
    holders[:] = NOBODY
    for query in range(len(held)):
        least = outlays[query] = np.inf
        for edge in range(offsets[query], offsets[query + 1]):
            least = min(least, costs[edge] + prices[rows[edge]])
            if rows[edge] == held[query]:
                outlays[query] = costs[edge] + prices[rows[edge]]
        if outlays[query] <= least + step:
            holders[held[query]] = query
        else:
            held[query] = NOBODY


@kernel
def _bid(by_query: Any, market: Any, step: float, waiting: Any) -> None:
    """Each query without a row takes its best one, and raises the price until its second best is better by ``step``."""
    (offsets, rows, costs), (prices, outlays, held, holders) = by_query, market
    n_bids = 0
    for query in waiting:
        while query != NOBODY and n_bids < _BIDS_AT_ONCE:
            best, least, second = NOBODY, np.inf, np.inf
            for edge in range(offsets[query], offsets[query + 1]):
                outlay = costs[edge] + prices[rows[edge]]
                second = min(second, max(least, outlay))
                if outlay < least:
                    best, least = rows[edge], outlay
            rise = step + (second - least if second < np.inf else 0.0)
            prices[best] += rise
            outlays[query], held[query], outbid = least + rise, best, holders[best]
            holders[best], query, n_bids = query, outbid, n_bids + 1
            if outbid != NOBODY:
                held[outbid] = NOBODY


@kernel
def _undercut(by_row: Any, market: Any, step: float, waiting: Any) -> None:
    """Each free row with a price lowers it, until it wins a query or costs nothing."""
    (offsets, queries, costs), (prices, outlays, held, holders) = by_row, market
    n_bids = 0
    for row in waiting:
        while prices[row] > 0 and n_bids < _BIDS_AT_ONCE:
            best, most, second = NOBODY, -np.inf, -np.inf
            for edge in range(offsets[row], offsets[row + 1]):
                saving = outlays[queries[edge]] - costs[edge]
                second = max(second, min(most, saving))
                if saving > most:
                    best, most = edge, saving
            if most <= step:
                prices[row] = 0
                break
            query, prices[row] = queries[best], max(0.0, second - step)
            outlays[query], left = costs[best] + prices[row], held[query]
            holders[left], holders[row], held[query] = NOBODY, query, row
            row, n_bids = left, n_bids + 1
