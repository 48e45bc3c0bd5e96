"""Turn the filter's candidates into answers: measure the most promising, and let their distances discard the rest."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector, tighten
from nearkin.kernels.columns import LANES
from nearkin.kernels.exact import Rows, offer
from nearkin.kernels.jit import subroutine
from nearkin.kernels.marks import STRIDE, Marks
from nearkin.kernels.reach import Reach
from nearkin.kernels.scan import CLOSED, OPEN, Candidates
from nearkin.kernels.select import find_limit
from nearkin.kernels.simd import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Array,
    Integer,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    line,
    loop,
    maximum,
    minimum,
    when,
    where,
)


class Scoring(NamedTuple):
    """How high a wanted row can score. ``codes`` has the formula."""

    code: Code  #: of the base class
    has_float_score: Any
    reach: Reach
    unit: float  #: the most that a length of 1 amounts to on the grid
    error: float  #: the longest rounding error of a row
    gain: float
    #: If the grid holds every row exactly, what a total of 1 scores; else 0. Whole queries then need no measuring.
    exact_unit: Any
    margins: Any  #: three lines: each query's slack, its offset, and 1 if it is whole numbers within the grid


class Scratch(NamedTuple):
    """Scratch for one query. Each array but the last is as long as a line of candidates."""

    minima: Any  #: int32
    masks: Any  #: int64
    chosen: Any  #: int64
    totals: Any  #: float64
    measured: Any  #: for each query, the rows measured so far, with the idle lanes beside them


class Pass(NamedTuple):
    """Which queries to settle, and how far."""

    start: int
    stop: int
    is_sample: bool
    backlog: int  #: those with no more candidates than this are passed over
    room: int  #: the candidates that may be left; if negative, the best few are measured and the rest forgotten
    allowed: int  #: a query that has measured more rows than this in vain is closed


@emitted
def _threshold(scoring: Scoring, query: Value, bound: Value) -> Integer:
    """The highest score that a row within a distance can have."""
    code, threshold = scoring.code, Variable(constant(OPEN - 1, INT32))  # no row scores OPEN, which pads a line
    with when(bound < np.inf, rarely=False):
        slack, offset = (scoring.margins.load(line * scoring.margins.shape[1] + query) for line in range(2))
        length = scoring.reach.length(query, bound) * scoring.unit + slack + scoring.error
        score = scoring.gain * code.power(length) + offset
        with when(score < where(scoring.has_float_score, constant(1e38, FLOAT64), OPEN - 1), rarely=False):
            whole = apply("floor", maximum(score, CLOSED + 1))
            threshold.value = where(scoring.has_float_score, score.to(FLOAT32).view(INT32) + 1, whole.to(INT32))
    return threshold.value


@emitted
def find_cut(scores: Array, count: Value, wanted: Value, grain: Value, minima: Array) -> Integer:
    """A score that at least ``wanted`` candidates reach, and few more, from the minima of interleaved groups."""
    fewest = maximum(wanted, LANES // 2)  # rows are measured eight at a time, so a few more are free
    most, cut = fewest + fewest // 16 + 3, Variable(constant(OPEN, INT32))
    scores.store(count, constant(OPEN, INT32, STRIDE))
    with when(count > (most + (LANES - 1)) & -LANES, rarely=False):
        groups = (6 * most + (STRIDE - 1)) & -STRIDE
        for first in loop(0, minimum(groups, count), STRIDE):
            least = Variable(scores.load(first, STRIDE))
            for position in loop(first + groups, count, groups):
                least.value = minimum(least.value, scores.load(position, STRIDE))
            minima.store(first, least.value)
        cut.value = find_limit(minima, minimum(groups, count), fewest, most, grain.to(INT32))[0]
    return cut.value


def _between(scores: Array, count: Value, low: Value | None, high: Value, scratch: Scratch) -> Marks:
    """The places whose scores are above ``low`` and at most ``high``."""
    marks = Marks(scratch.masks)
    for first in loop(0, count, STRIDE):
        some = scores.load(first, STRIDE)
        above_low = (1 << STRIDE) - 1 if low is None else (some > low.to(INT32)).bits()
        marks.add(first, (some > high.to(INT32)).bits() ^ above_low)
    return marks


@emitted
def _choose(scoring: Scoring, query: Value, source: list[Any], cut: Value, rows: Array, scratch: Scratch) -> Integer:
    """List the rows that score up to ``cut`` in ``scratch.chosen``, with the totals that their scores stand for."""
    scores, numbers, count = source
    marks = _between(scores, count, None, cut, scratch)
    with when(scoring.exact_unit > 0, rarely=False):
        offset = scoring.margins.load(scoring.margins.shape[1] + query)
        for position, place in marks:
            scratch.chosen.store(position, numbers.load(place).to(INT64))
            scratch.totals.store(position, (scores.load(place).to(FLOAT64) - offset) / scoring.exact_unit)
    with when(scoring.exact_unit == 0, rarely=False):
        for position, place in marks:
            scratch.chosen.store(position, number := numbers.load(place).to(INT64))
            rows.prefetch(number * rows.shape[1])
    return marks.count


@emitted
def _keep(source: list[Any], low: Value, high: Value, kept_rows: Array, scratch: Scratch) -> Integer:
    """Move the candidates that score above ``low`` and at most ``high`` to the front, and return their number."""
    scores, numbers, count = source
    marks = _between(scores, count, low, high, scratch)
    for position, place in marks:
        scores.store(position, scores.load(place))
        kept_rows.store(position, numbers.load(place))
    return marks.count


@subroutine
def settle(
    scoring: Scoring,
    table: Rows,
    queries: Any,
    collector: Collector,
    found: Candidates,
    sampled: Any,
    task: Pass,
    scratch: Scratch,
) -> None:
    """Measure each query's candidates, the best scores first, until few enough still pass its threshold.

    With ``task.is_sample``, every line starts as the scores of the rows ``sampled``.
    """
    for query in range(task.start, task.stop):
        at = np.uint64(query)
        count = found.counts[at]
        if count <= task.backlog or found.thresholds[at] == CLOSED:
            continue
        scores, rows = line(found.scores, query - found.first), line(found.rows, query - found.first)
        numbers, wanted = sampled if task.is_sample else rows, collector.k or count
        are_known = scoring.exact_unit > 0 and scoring.margins[2, at] > 0
        threshold = _threshold(scoring, query, collector.bounds[at])
        while True:
            cut = min(find_cut(scores, count, wanted, scoring.exact_unit / 2, scratch.minima), threshold)
            size = _choose(scoring, query, (scores, numbers, count), cut, table.values, scratch)
            offer(table, queries, query, (scratch.chosen, size), collector, (are_known, scratch.totals))
            scratch.measured[at] += 0 if are_known else (size + LANES - 1) & -LANES
            if task.room == 0 and (cut == threshold or size == count):  # a tighter bound would discard nothing
                count = 0
                break
            tighten(collector, query)
            threshold = _threshold(scoring, query, collector.bounds[at])
            is_done = threshold <= cut or task.room < 0
            count = 0 if is_done else _keep((scores, numbers, count), cut, threshold, rows, scratch)
            to_come = 0 if are_known or not collector.k else (count - task.room) // 2
            if count and scratch.measured[at] + to_come > task.allowed + collector.counts[at]:
                threshold, count = CLOSED, 0
            if count <= max(task.room, 0):
                break
            numbers, wanted = rows, wanted + wanted // 2 + LANES
        found.counts[at], found.thresholds[at] = count, threshold
