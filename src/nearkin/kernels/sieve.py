"""A whole brute-force search of a batch of queries.

First the scores of a sample of the rows are stored and settled. Where the rows are few, or k is a large share of
them, the sample is all the rows and that is the answer. Otherwise it gives a first bound, and the rows are then
scanned and settled in turns.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.encode import Grid, encode_queries
from nearkin.kernels.exact import Exact
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.jit import kernel
from nearkin.kernels.metrics import Metric
from nearkin.kernels.reach import Reach
from nearkin.kernels.scan import CLOSED, OPEN, Candidates, Pairs, scan, store_scores
from nearkin.kernels.settle import Bench, Pass, Scoring, settle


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
    exact_unit: float


class Plan(NamedTuple):
    step: int  #: every so many panels are sampled
    sampled: Any  #: int32: the rows of those panels; none in a search that starts with its bound
    rank: int  #: the distance of this neighbour in the sample is the first bound
    room: int  #: the candidates that a query may have before a block is scanned


class Work(NamedTuple):
    """Scratch, with spare places for a whole tile after the last query."""

    found: Candidates
    sample_scores: Any  #: a line for each query of a few tiles
    sample_rows: Any
    held: Any  #: int32, for the scores of a tile of queries and a block
    bench: Bench
    cells: Any  #: starts as 0
    words: Any
    margins: Any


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
) -> tuple[int, int, int]:
    """Search the sample if ``start`` is 0, and then the blocks [start, stop).

    Returns how many queries are closed, how many are short of k rows, and how many rows have been measured.
    """
    found, n_queries, n_rows, n_panels, k = work.found, len(queries), len(sieve.rows), len(sieve.panels), collector.k
    pairs = Pairs(sieve.code, work.words, sieve.panels, n_queries, n_rows)
    scoring = Scoring(sieve.code, reach, sieve.unit, sieve.error, sieve.gain, sieve.exact_unit, work.margins)
    exact, is_whole = Exact(sieve.metric, sieve.rows, queries), plan.step == 1
    if start == 0:
        encode_queries(sieve.code, sieve.grid, points, work.cells, work.words, work.margins)
        for query in range(n_queries + TILE_QUERIES):
            found.thresholds[query] = OPEN if query < n_queries else CLOSED
            found.counts[query], work.bench.measured[query] = len(plan.sampled) * (query < n_queries), 0
        sample = Candidates(work.sample_scores, work.sample_rows, found.counts, found.thresholds)
        ranked = Collector(collector.distances, collector.rows, collector.counts, collector.bounds, plan.rank)
        span = sieve.block_panels * plan.step
        for first in range(0, n_queries, len(sample.scores)):
            last = min(first + len(sample.scores), n_queries)
            for panel in range(0, n_panels if len(plan.sampled) else 0, span):
                store_scores(pairs, (first, last), (panel, min(panel + span, n_panels), plan.step), sample.scores)
            task = Pass(first, last, True, -1, 0 if is_whole else -1, k + 32 + int(allowance * n_rows))
            settle(scoring, exact, ranked, sample, plan.sampled, task, work.bench)
        for query in range(0 if is_whole else n_queries):  # only the bound is kept, as the scan meets these rows again
            collector.counts[query] = work.bench.measured[query] = 0

    total = len(sieve.blocks)
    for position in range(start, stop):
        panel = sieve.blocks[position] * sieve.block_panels
        scan(pairs, panel, min(panel + sieve.block_panels, n_panels), work.held, found)
        is_last = position + 1 == total
        # A tighter bound is worth most early on, while most of the scan is still to come.
        backlog = 0 if is_last else 3 * k + 32 if position == total // 8 or position == total // 3 else plan.room
        allowed = 8 * k + 64 + int(allowance * n_rows * np.sqrt((position + 1) / total))
        task = Pass(0, n_queries, False, backlog, 0 if is_last else plan.room // 2, allowed)
        settle(scoring, exact, collector, found, plan.sampled, task, work.bench)
        closed = 0
        while closed < n_queries and found.thresholds[closed] == CLOSED:
            closed += 1
        if closed == n_queries:
            break

    closed = short = measured = 0
    for query in range(n_queries):
        closed += found.thresholds[query] == CLOSED
        short += collector.counts[query] < k
        measured += work.bench.measured[query]
    return closed, short, measured
