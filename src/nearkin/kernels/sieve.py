"""A whole brute-force search of a batch of queries: sample for a first bound, then scan and settle in turns."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.encode import Grid, encode_queries
from nearkin.kernels.exact import Exact
from nearkin.kernels.jit import kernel
from nearkin.kernels.metrics import Metric
from nearkin.kernels.reach import Reach
from nearkin.kernels.scan import CLOSED, OPEN, Candidates, Pairs, sample, scan
from nearkin.kernels.settle import Scoring, discard_best, settle


class Sieve(NamedTuple):
    """Rows, and the same rows in one code."""

    metric: Metric
    rows: Any
    code: Code
    grid: Grid
    panels: Any
    blocks: Any  #: the order in which blocks of panels are scanned
    block_panels: int
    unit: float
    error: float
    gain: float


class Plan(NamedTuple):
    step: int  #: every so many panels are sampled
    rank: int  #: the distance of this neighbour in the sample is the first bound
    n_slots: int  #: 0 if there is no sample
    room: int  #: the candidates that a query may have before a block is scanned


class Work(NamedTuple):
    """Scratch, with spare places for a whole tile after the last query. Counts and cells start as 0."""

    found: Candidates
    cells: Any
    words: Any
    margins: Any
    measured: Any


@kernel
def sift(
    sieve: Sieve,
    plan: Plan,
    queries: Any,
    points: Any,
    reach: Reach,
    collector: Collector,
    work: Work,
    allowance: float,
    start: int,
    stop: int,
) -> int:
    """Search the blocks [start, stop). Returns how many queries are closed or, at the end, short of k rows."""
    code, found, n_queries, n_rows, k = sieve.code, work.found, len(queries), len(sieve.rows), collector.k
    pairs = Pairs(code, work.words, sieve.panels, n_queries, n_rows)
    scoring = Scoring(reach, sieve.unit, sieve.error, sieve.gain, work.margins)
    exact = Exact(sieve.metric, sieve.rows, queries)
    if start == 0:
        encode_queries(code, sieve.grid, points, work.cells, work.words, work.margins)
        for query in range(len(found.thresholds)):
            found.thresholds[query] = OPEN if query < n_queries else CLOSED
        if plan.n_slots:
            sample(pairs, plan.step, plan.n_slots, found)
        skipped = plan.rank - LANES if plan.rank > 2 * LANES else 0  # the last few tell the distance at the rank
        first = Collector(collector.distances, collector.rows, collector.counts, collector.bounds, plan.rank - skipped)
        for query in range(n_queries):  # only the bound and its threshold are kept, as the scan meets these rows again
            if skipped:
                discard_best(found, query, skipped)
            settle(code, scoring, exact, first, found, query, plan.room, n_rows)
            found.counts[query] = collector.counts[query] = 0

    total, unfinished = len(sieve.blocks), 0
    for position in range(start, stop):
        panel = sieve.blocks[position] * sieve.block_panels
        scan(pairs, panel, min(panel + sieve.block_panels, len(sieve.panels)), found)
        is_last = position + 1 == total
        # A tighter bound is worth most early on, while most of the scan is still to come.
        backlog = -1 if is_last else 3 * k + 32 if position == total // 8 or position == total // 3 else plan.room
        allowed = 8 * k + 64 + int(allowance * n_rows * np.sqrt((position + 1) / total))
        unfinished = 0
        for query in range(n_queries):
            if found.counts[query] > backlog and found.thresholds[query] != CLOSED:
                room, most = 0 if is_last else plan.room // 2, allowed - work.measured[query]
                work.measured[query] += settle(code, scoring, exact, collector, found, query, room, most)
            unfinished += found.thresholds[query] == CLOSED or (is_last and collector.counts[query] < k)
        if unfinished == n_queries:
            break
    return unfinished
