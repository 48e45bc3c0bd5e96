"""Two runs of a table's rows search each other, and each pair is scored once."""

from typing import Any, NamedTuple

from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.marks import STRIDE
from nearkin.kernels.scan import CLOSED, OPEN, Candidates, Chosen, Mirror, call_scan_both_ways
from nearkin.kernels.settle import Pass
from nearkin.kernels.sieve import Batch, Sieve, allowed_rows, begin, pairs_of, settle_batch
from nearkin.kernels.simd import Value, emitted, loop

#: The queries that pass over the other run before its candidates are looked at. Each can add one to every list.
STEP = 120
#: A row may take so many candidates on to its next meeting, as measuring a few costs nearly as much as measuring many.
CARRIED = STRIDE


class Side(NamedTuple):
    """A run at a meeting. Its encoded queries, counts and thresholds last from one meeting to the next."""

    batch: Batch
    carried: Candidates  #: lines of CARRIED places
    is_first: bool  #: whether this is its first meeting
    is_last: bool


@emitted
def _copy_lines(source: Candidates, target: Candidates, start: Value, stop: Value) -> None:
    for query in loop(start, stop):
        for old, new in ((source.scores, target.scores), (source.rows, target.rows)):
            new.line(query - target.first).store(0, old.line(query - source.first).load(0, CARRIED))


@helper
def _settle(sieve: Sieve, side: Side, found: Candidates, task: Pass) -> None:
    settle_batch(sieve, side.batch, side.batch.collector, found, sieve.numbers, task)


@helper
def _resume(sieve: Sieve, side: Side, found: Candidates, start: int, stop: int) -> None:
    """Give some rows their candidates back or, at their first meeting, their thresholds."""
    _copy_lines(side.carried, found, start, stop)
    for query in range(start, stop):
        side.batch.work.scratch.measured[query] = 0
    _settle(sieve, side, found, Pass(start, stop if side.is_first else start, False, -1, 0, 0))


@helper
def _suspend(sieve: Sieve, side: Side, found: Candidates, start: int, stop: int, allowed: int) -> None:
    _settle(sieve, side, found, Pass(start, stop, False, 0 if side.is_last else CARRIED, 0, allowed))
    _copy_lines(found, side.carried, start, stop)


@helper
def _set_limits(mirror: Any, n_rows: int) -> None:
    """The limits of the places that pad the last panel stay CLOSED."""
    for row in range(n_rows):
        threshold = mirror.found.thresholds[row]
        mirror.limits[row] = CLOSED if threshold == CLOSED else min(threshold + mirror.row_headers[row], OPEN)


@kernel
def join(sieve: Sieve, scan: int, queries: Side, rows: Side, mirror: Mirror, room: int, allowance: float) -> None:
    """Both sides are rows of the sieve, in the order of its places, and their collectors hold first bounds.

    ``scan`` is the address of the code's ``scan_both_ways``.
    """
    n_queries, n_rows, work = len(queries.batch.queries), len(rows.batch.queries), queries.batch.work
    allowed, height = allowed_rows(queries.batch.collector.k, allowance, n_rows), sieve.scorer.panel_rows
    first_panel, last_panel = mirror.first_row // height, (mirror.first_row + n_rows - 1) // height + 1
    for side in (queries, rows):
        if side.is_first:
            begin(sieve, side.batch)
    _resume(sieve, rows, mirror.found, 0, n_rows)
    for first in range(0, n_queries, STEP):
        chosen = Chosen(work.everyone, first, min(first + STEP, n_queries))
        found = Candidates(work.found.scores, work.found.rows, work.found.counts, work.found.thresholds, first)
        _resume(sieve, queries, found, first, chosen.stop)
        _set_limits(mirror, n_rows)
        for panel in range(first_panel, last_panel, sieve.run_panels):
            panels = panel, min(panel + sieve.run_panels, last_panel)
            call_scan_both_ways(scan, (pairs_of(sieve, queries.batch), chosen, panels, work.held, found, mirror))
            _settle(sieve, queries, found, Pass(first, chosen.stop, False, room, room // 2, allowed))
        _suspend(sieve, queries, found, first, chosen.stop, allowed)
        _settle(sieve, rows, mirror.found, Pass(0, n_rows, False, room, room // 2, allowed))
    _suspend(sieve, rows, mirror.found, 0, n_rows, allowed)
