"""The loops that pair queries with rows at the least total cost. ``analysis.pairing.auction`` explains the auction."""

from typing import Any

import numpy as np

from nearkin.kernels.jit import kernel

NOBODY = -1
#: A kernel returns after so many bids, so that Ctrl-C is prompt.
_BIDS_AT_ONCE = 1_000_000
_ROWS_IN_CACHE = 512


@kernel
def release(by_query: Any, market: Any, step: float) -> None:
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
def bid(by_query: Any, market: Any, step: float, waiting: Any) -> None:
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
def undercut(by_row: Any, market: Any, step: float, waiting: Any) -> None:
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


@kernel
def find_bargains(distances: Any, prices: Any, limits: Any, radius: float, starts: Any, ends: Any, chosen: Any) -> None:
    """For each query and each run of rows, the row whose distance and price are least, if that is under the limit."""
    n_rows = distances.shape[1]
    for query in range(len(distances)):
        begin = 0
        for at, end in enumerate(ends):
            least = limits[query]
            for offset in range(starts[query] + begin, starts[query] + end):
                row = np.uint64(offset if offset < n_rows else offset - n_rows)
                if distances[query, row] + prices[row] < least and distances[query, row] <= radius:
                    chosen[query, at], least = row, distances[query, row] + prices[row]
            begin = end


@kernel
def add_terms(queries: Any, columns: Any, factors: Any, is_squared: bool, totals: Any) -> None:
    """Add the weighted differences, squared or not, between each query and each row of a table in columns."""
    for start in range(0, columns.shape[1], _ROWS_IN_CACHE):
        for query in range(len(queries)):
            sums = totals[query, start : start + _ROWS_IN_CACHE]
            for column in range(len(columns)):
                cells, value = columns[column, start : start + _ROWS_IN_CACHE], queries[query, column]
                factor = factors[column]
                for row in range(len(sums)):
                    gap = factor * (cells[row] - value)
                    sums[row] += gap * gap if is_squared else abs(gap)
