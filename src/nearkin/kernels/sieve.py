"""A search of a batch of queries through a filter of all rows.

First the scores of a sample of the rows are stored and settled. Where the rows are few, or k is a large share of
them, the sample is all the rows and that is the answer. Otherwise it gives a first bound, and the rows are then
scanned and settled in turns.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector
from nearkin.kernels.encode import Grid, call_encode_queries, encode_queries
from nearkin.kernels.exact import Rows
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.reach import Reach
from nearkin.kernels.scan import (
    CLOSED,
    OPEN,
    Candidates,
    Chosen,
    Pairs,
    call_scan,
    call_store_scores,
    scan,
    store_scores,
)
from nearkin.kernels.settle import Pass, Scoring, Scratch, settle

#: Rows are measured eight at a time and near misses come with them, so even k=1 takes about this many.
_SPARE_ROWS = 32


class Scorer(NamedTuple):
    """A code, in the one form that kernels take for all of them."""

    code: Code  #: of the base class
    panel_rows: int
    has_float_score: bool
    # The addresses of its routines.
    encode_queries: int
    scan: int
    store_scores: int

    @classmethod
    def of(cls, code: Code) -> "Scorer":
        addresses = (routine.address(type(code)) for routine in (encode_queries, scan, store_scores))
        return cls(Code(*code), code.panel_rows(), code.has_float_score, *addresses)


class Sieve(NamedTuple):
    """Rows, and the same rows in one code."""

    rows: Rows
    scorer: Scorer
    grid: Grid
    panels: Any  #: int32
    numbers: Any  #: int32: the row at each place of the panels, or -1 where there is none that may be returned
    runs: Any  #: the order in which a scan of all rows takes the runs of panels that fit the cache
    run_panels: int
    unit: float
    error: float
    gain: float
    exact_unit: float


class Sampling(NamedTuple):
    step: int  #: every so many panels are sampled
    rows: Any  #: int32: the rows of those panels; none in a search that starts with its bound
    rank: int  #: the distance of this neighbour in the sample is the first bound
    room: int  #: the candidates that a query may have before a run of panels is scanned


class Work(NamedTuple):
    """Scratch, with spare places for a whole vector after the last query."""

    found: Candidates
    everyone: Any  #: int32: 0, 1, 2 and so on
    sample_scores: Any  #: a line for each query of a few tiles
    sample_rows: Any
    held: Any  #: int32, for the scores of a tile of queries and a run of panels
    scratch: Scratch
    cells: Any  #: starts as 0
    words: Any
    margins: Any


class Batch(NamedTuple):
    """Queries, and all that is kept for them."""

    queries: Any  #: as the exact distance takes them
    points: Any  #: as the filter takes them
    reach: Reach
    collector: Collector
    work: Work


@helper
def begin(sieve: Sieve, batch: Batch) -> None:
    """Encode the queries, each of which then has no candidates and lets any score pass."""
    work = batch.work
    arguments = sieve.scorer.code.exponent, sieve.grid, batch.points, work.cells, work.words, work.margins
    call_encode_queries(sieve.scorer.encode_queries, arguments)
    for query in range(len(batch.queries)):
        work.found.thresholds[query], work.found.counts[query], work.scratch.measured[query] = OPEN, 0, 0


@helper
def pairs_of(sieve: Sieve, batch: Batch) -> Pairs:
    return Pairs(sieve.scorer.code, batch.work.words, sieve.panels, sieve.numbers)


@helper
def settle_batch(sieve: Sieve, batch: Batch, collector: Collector, found: Candidates, sampled: Any, task: Pass) -> None:
    (code, _, is_float), margins = sieve.scorer[:3], batch.work.margins
    scoring = Scoring(code, is_float, batch.reach, sieve.unit, sieve.error, sieve.gain, sieve.exact_unit, margins)
    settle(scoring, sieve.rows, batch.queries, collector, found, sampled, task, batch.work.scratch)


@helper
def outcome(batch: Batch) -> tuple[int, int, int]:
    """How many queries are closed, how many are short of k rows, and how many rows have been measured."""
    closed = short = measured = 0
    for query in range(len(batch.queries)):
        closed += batch.work.found.thresholds[query] == CLOSED
        short += batch.collector.counts[query] < batch.collector.k
        measured += batch.work.scratch.measured[query]
    return closed, short, measured


@helper
def _search_sample(sieve: Sieve, sampling: Sampling, batch: Batch, allowance: float) -> None:
    work, collector, n_queries, n_panels = batch.work, batch.collector, len(batch.queries), len(sieve.panels)
    ranked = Collector(collector.distances, collector.rows, collector.counts, collector.bounds, sampling.rank)
    span, is_whole = sieve.run_panels * sampling.step, sampling.step == 1
    for query in range(n_queries):
        work.found.counts[query] = len(sampling.rows)
    for first in range(0, n_queries, len(work.sample_scores)):
        chosen = Chosen(work.everyone, first, min(first + len(work.sample_scores), n_queries))
        sample = Candidates(work.sample_scores, work.sample_rows, work.found.counts, work.found.thresholds, first)
        for panel in range(0, n_panels if len(sampling.rows) else 0, span):
            place = panel // sampling.step * sieve.scorer.panel_rows
            panels = panel, min(panel + span, n_panels), sampling.step
            call_store_scores(sieve.scorer.store_scores, (pairs_of(sieve, batch), chosen, panels, sample, place))
        allowed = collector.k + _SPARE_ROWS + int(allowance * len(sieve.numbers))
        task = Pass(first, chosen.stop, True, -1, 0 if is_whole else -1, allowed)
        settle_batch(sieve, batch, ranked, sample, sampling.rows, task)
    for query in range(0 if is_whole else n_queries):  # only the bound is kept, as the scan meets these rows again
        collector.counts[query] = work.scratch.measured[query] = 0


@helper
def usual_backlog(k: int) -> int:
    """So many candidates hold enough new neighbours for their distances to tighten a bound."""
    return 3 * k + _SPARE_ROWS


@helper
def allowed_rows(k: int, allowance: float, n_scanned: float) -> int:
    """The rows that a query may measure in vain: those that any search takes, and a share of those that it scans."""
    return 8 * k + 2 * _SPARE_ROWS + int(allowance * n_scanned)


@kernel
def sift(
    sieve: Sieve, sampling: Sampling, batch: Batch, allowance: float, start: int, stop: int
) -> tuple[int, int, int]:
    """Search the sample if ``start`` is 0, and then the runs [start, stop). Returns the ``outcome`` so far."""
    work, n_queries, k, total = batch.work, len(batch.queries), batch.collector.k, len(sieve.runs)
    if start == 0:
        begin(sieve, batch)
        _search_sample(sieve, sampling, batch, allowance)
    for position in range(start, stop):
        panel = sieve.runs[position] * sieve.run_panels
        panels = panel, min(panel + sieve.run_panels, len(sieve.panels))
        everyone = Chosen(work.everyone, np.int64(0), n_queries)
        call_scan(sieve.scorer.scan, (pairs_of(sieve, batch), everyone, panels, work.held, work.found))
        # A tighter bound is worth most early on, while most of the scan is still to come.
        is_last, is_early = position + 1 == total, position == total // 8 or position == total // 3
        backlog = 0 if is_last else usual_backlog(k) if is_early else sampling.room
        allowed = allowed_rows(k, allowance, len(sieve.numbers) * np.sqrt((position + 1) / total))
        task = Pass(0, n_queries, False, backlog, 0 if is_last else sampling.room // 2, allowed)
        settle_batch(sieve, batch, batch.collector, work.found, sampling.rows, task)
        closed = 0
        while closed < n_queries and work.found.thresholds[closed] == CLOSED:
            closed += 1
        if closed == n_queries:
            break
    return outcome(batch)
