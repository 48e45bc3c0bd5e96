"""A search of a batch of nearby queries that skips the blocks which their boxes rule out.

1. Each query's home, its nearest block, is searched whole. That gives a first bound.
2. Each query lists the blocks within its bound, by ``boxes.list_blocks``.
3. They are visited in rounds, the nearest first. In a round, each block is scanned once for all the queries that
   want it, so it stays in the cache and no query scores a block that only its neighbour needs.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.boxes import BlockLists, highest_total
from nearkin.kernels.codes import Code
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.reach import Reach
from nearkin.kernels.scan import CLOSED, Chosen, call_scan, call_store_scores
from nearkin.kernels.settle import Pass
from nearkin.kernels.sieve import Batch, Sieve, allowed_rows, begin, outcome, pairs_of, settle_batch, usual_backlog
from nearkin.kernels.simd import line

#: A round takes the blocks whose totals are up to this share of the highest that is wanted.
_ROUNDS = (0.1, 0.35, 1.0)
#: Within a round, a query tightens its bound each time that the blocks which it has visited grow by this factor.
_GROWTH = 4


class Tour(NamedTuple):
    """The blocks, and how far the queries look as the boxes measure it."""

    code: Code  #: that of the boxes, but of the base class
    unit: float  #: that of the boxes
    reach: Reach
    block_panels: int
    home_blocks: int  #: the adjacent blocks that make a home; none in a radius search
    room: int  #: the candidates that a query may have before a block is scanned


class Visits(NamedTuple):
    """Scratch."""

    lists: BlockLists  #: the blocks that each query has still to visit
    homes: Any  #: each query's nearest block, and then the first block of its home
    n_visited: Any
    next_settling: Any  #: the number of visits at which each query next tightens its bound
    visitors: Any  #: int32, a line for each block: the queries that visit it in this round
    n_visitors: Any  #: the length of each line; 0 between rounds
    wanted: Any  #: the blocks that have visitors


@helper
def _add_visitor(visits: Visits, block: int, query: int, n_wanted: int) -> int:
    at = np.uint64(block)
    visits.wanted[n_wanted], visits.visitors[at, np.uint64(visits.n_visitors[at])] = block, query
    visits.n_visitors[at] += 1
    return n_wanted + (visits.n_visitors[at] == 1)


@helper
def _take_visitors(visits: Visits, block: int) -> Chosen:
    count, visits.n_visitors[block] = visits.n_visitors[block], 0
    return Chosen(line(visits.visitors, block), np.int64(0), count)


@helper
def _limit(tour: Tour, batch: Batch, visits: Visits, query: int) -> float:
    if batch.work.found.thresholds[query] == CLOSED:
        return -1.0
    return highest_total(
        tour.code, tour.unit, tour.reach, query, batch.collector.bounds[query], visits.lists.slacks[query]
    )


@helper
def _settle(sieve: Sieve, batch: Batch, start: int, stop: int, backlog: int, room: int, allowed: int) -> None:
    settle_batch(
        sieve, batch, batch.collector, batch.work.found, sieve.numbers, Pass(start, stop, False, backlog, room, allowed)
    )


@kernel
def search_homes(sieve: Sieve, tour: Tour, batch: Batch, visits: Visits, allowance: float) -> None:
    found, n_wanted, height = batch.work.found, 0, sieve.scorer.panel_rows
    n_whole, allowed = (
        len(sieve.panels) // tour.block_panels,
        allowed_rows(batch.collector.k, allowance, len(sieve.numbers)),
    )
    begin(sieve, batch)
    for query in range(len(batch.queries) if tour.home_blocks else 0):
        home = visits.homes[query] // tour.home_blocks * tour.home_blocks
        visits.homes[query] = home = max(0, min(home, n_whole - tour.home_blocks))
        n_wanted = _add_visitor(visits, home, query, n_wanted)
    for position in range(n_wanted):
        home = visits.wanted[position]
        first, last = home * tour.block_panels, min((home + tour.home_blocks) * tour.block_panels, len(sieve.panels))
        chosen = _take_visitors(visits, home)
        panels = first, last, np.int64(1)
        call_store_scores(sieve.scorer.store_scores, (pairs_of(sieve, batch), chosen, panels, found, np.int64(0)))
        for visitor in range(chosen.stop):
            query = chosen.numbers[visitor] + 0  # which widens it
            rows, found.counts[query] = line(found.rows, query), (last - first) * height
            for at in range(found.counts[query]):
                rows[at] = sieve.numbers[np.uint64(first * height + at)]
    _settle(sieve, batch, 0, len(batch.queries), -1, tour.room // 2, allowed)


@helper
def _drop_homes(tour: Tour, batch: Batch, visits: Visits) -> None:
    lists = visits.lists
    for query in range(len(batch.queries)):
        home, blocks, totals = visits.homes[query], line(lists.blocks, query), line(lists.totals, query)
        for at in range(lists.lengths[query] if tour.home_blocks else 0):
            totals[at] = np.nan if home <= blocks[at] < home + tour.home_blocks else totals[at]
        visits.n_visited[query] = tour.home_blocks
        visits.next_settling[query] = _GROWTH * tour.home_blocks


@helper
def _gather_visitors(tour: Tour, batch: Batch, visits: Visits, share: float) -> int:
    """Move the blocks of a round from the queries' lists to the blocks' own, and drop those that are out of reach."""
    n_wanted = 0
    for query in range(len(batch.queries)):
        blocks, totals, kept = line(visits.lists.blocks, query), line(visits.lists.totals, query), np.uint64(0)
        limit = _limit(tour, batch, visits, query)
        for at in range(visits.lists.lengths[query]):
            if totals[at] <= share * limit:
                n_wanted = _add_visitor(visits, blocks[at], query, n_wanted)
            else:
                blocks[kept], totals[kept] = blocks[at], totals[at]
                kept += np.uint64(totals[at] <= limit)
        visits.lists.lengths[query] = kept
    return n_wanted


@kernel
def visit_blocks(sieve: Sieve, tour: Tour, batch: Batch, visits: Visits, allowance: float) -> tuple[int, int, int, int]:
    """Search the blocks that are listed. Returns the ``outcome``, and how many blocks the queries have visited."""
    found, n_queries, k = batch.work.found, len(batch.queries), batch.collector.k
    allowed = allowed_rows(k, allowance, len(sieve.numbers))
    _drop_homes(tour, batch, visits)
    for share in _ROUNDS:
        if not k and share < 1:  # a radius does not shrink, so the order does not matter
            continue
        for position in range(_gather_visitors(tour, batch, visits, share)):
            block = visits.wanted[position]
            panels = block * tour.block_panels, min((block + 1) * tour.block_panels, len(sieve.panels))
            chosen = _take_visitors(visits, block)
            call_scan(sieve.scorer.scan, (pairs_of(sieve, batch), chosen, panels, batch.work.held, found))
            for visitor in range(chosen.stop):
                query = chosen.numbers[visitor] + 0
                visits.n_visited[query] += 1
                is_due = k and visits.n_visited[query] >= visits.next_settling[query]
                if found.counts[query] > (usual_backlog(k) if is_due else tour.room):
                    visits.next_settling[query] = _GROWTH * visits.n_visited[query]
                    _settle(sieve, batch, query, query + 1, 0, tour.room // 2, allowed)
        is_last = share == 1
        _settle(
            sieve, batch, 0, n_queries, 0 if is_last else usual_backlog(k), 0 if is_last else tour.room // 2, allowed
        )
    closed, short, measured = outcome(batch)
    n_visited = 0
    for query in range(n_queries):
        n_visited += visits.n_visited[query]
    return closed, short, measured, n_visited
