"""Turn the filter's candidates into answers: measure the most promising, and let their distances discard the rest."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.collectors import Collector, tighten
from nearkin.kernels.columns import LANES
from nearkin.kernels.exact import Exact, offer
from nearkin.kernels.jit import helper, subroutine
from nearkin.kernels.reach import Reach, length_of
from nearkin.kernels.scan import CLOSED, OPEN, Candidates
from nearkin.kernels.simd import (
    FLOAT32,
    INT32,
    INT64,
    Array,
    Integer,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    maximum,
    minimum,
    where,
)


class Scoring(NamedTuple):
    """How high a wanted row can score. ``codes`` has the formula."""

    reach: Reach
    unit: float  #: the most that a length of 1 amounts to on the grid
    error: float  #: the longest rounding error of a row
    gain: float
    margins: Any  #: each query's slack, and each query's offset


@emitted
def _float_bits(value: Value) -> Integer:
    return value.to(FLOAT32).view(INT32)


@emitted
def _has_float_score(code: Code) -> Integer:
    return constant(code.has_float_score, INT64)


@helper
def _threshold(code: Code, scoring: Scoring, query: int, bound: float) -> int:
    length = length_of(scoring.reach, query, bound) * scoring.unit + scoring.margins[0, query] + scoring.error
    power = length * length if code.exponent == 2 else length if code.exponent == 1 else length**code.exponent
    score = scoring.gain * power + scoring.margins[1, query]
    if not score < (1e38 if _has_float_score(code) else OPEN - 1):
        return OPEN
    return _float_bits(score) + 1 if _has_float_score(code) else int(np.floor(max(score, CLOSED + 1)))


def _vectors(found: Candidates, query: Value, filler: int) -> Any:
    """A loop over a query's scores, eight at a time, with ``filler`` past the last."""
    count, start = found.counts.load(query), query * found.scores.shape[1]
    for first in loop(0, count, LANES):
        held = constant(list(range(LANES)), INT32) < (count - first).to(INT32)
        yield where(held, found.scores.load(start + first, LANES), filler)


@emitted
def _lowest(found: Candidates, query: Value) -> Integer:
    lowest = Variable(constant(OPEN, INT32, LANES))
    for scores in _vectors(found, query, OPEN):
        lowest.value = minimum(lowest.value, scores)
    return lowest.value.reduce(minimum)


@emitted
def _highest(found: Candidates, query: Value) -> Integer:
    highest = Variable(constant(CLOSED, INT32, LANES))
    for scores in _vectors(found, query, CLOSED):
        highest.value = maximum(highest.value, scores)
    return highest.value.reduce(maximum)


@emitted
def _count_up_to(found: Candidates, query: Value, score: Value) -> Integer:
    counts = Variable(constant(0, INT32, LANES))
    for scores in _vectors(found, query, OPEN):
        counts.value += (scores <= score.to(INT32)).to(INT32)
    return counts.value.reduce(Value.__add__)


@helper
def _cut(found: Candidates, query: int, wanted: int) -> int:
    """A score that at least ``wanted`` candidates reach, and few more: by bisection, which does not branch on data."""
    most = (wanted + wanted // 16 + LANES - 1) // LANES * LANES
    if found.counts[query] <= most:
        return OPEN
    low, high = _lowest(found, query), _highest(found, query)
    while low < high:
        middle = (low + high) >> 1
        count = _count_up_to(found, query, middle)
        if wanted <= count <= most:
            return middle
        low, high = (middle + 1, high) if count < wanted else (low, middle)
    return high


@emitted
def _choose(found: Candidates, query: Value, cut: Value, chosen: Array) -> Integer:
    """Drop the candidates above the threshold, move those up to ``cut`` to ``chosen``, and return how many moved."""
    start, threshold = query * found.scores.shape[1], found.thresholds.load(query)
    kept, moved = Variable(start), Variable(constant(0, INT64))
    for position in loop(start, start + found.counts.load(query)):
        score, row = found.scores.load(position), found.rows.load(position)
        found.scores.store(kept.value, score)
        found.rows.store(kept.value, row)
        chosen.store(moved.value, row.to(INT64))
        kept.value += ((score <= threshold) & (score > cut.to(INT32))).to(INT64)
        moved.value += ((score <= threshold) & (score <= cut.to(INT32))).to(INT64)
    found.counts.store(query, kept.value - start)
    return moved.value


@helper
def discard_best(found: Candidates, query: int, count: int) -> None:
    _choose(found, query, _cut(found, query, count), found.chosen)


@emitted
def _prefetch(rows: Array, chosen: Array, count: Value) -> None:
    for position in loop(0, minimum(count, 32)):
        rows.prefetch(chosen.load(position) * rows.shape[1])


@subroutine
def settle(
    code: Code,
    scoring: Scoring,
    exact: Exact,
    collector: Collector,
    found: Candidates,
    query: int,
    room: int,
    most: int,
) -> int:
    """Measure a query's candidates, the best scores first, until no more than ``room`` still pass its threshold.

    Returns how many were measured. If more than ``most`` of those were not wanted, the query is closed.
    """
    wanted, measured = collector.k or found.counts[query], 0
    while True:
        count = _choose(found, query, _cut(found, query, wanted), found.chosen)
        _prefetch(exact.rows, found.chosen, count)
        offer(exact, found.chosen, count, query, collector)
        measured += count
        if room == 0 == found.counts[query]:  # nothing is left that a tighter bound could discard
            return measured
        tighten(collector, query)
        found.thresholds[query] = threshold = _threshold(code, scoring, query, collector.bounds[query])
        left = _count_up_to(found, query, threshold) if threshold < OPEN else found.counts[query]
        if left and measured > most + collector.counts[query]:
            found.thresholds[query], left = CLOSED, 0
        if left <= room:
            found.counts[query] *= left > 0
            _choose(found, query, CLOSED, found.chosen)
            return measured
        wanted += wanted // 2 + LANES
