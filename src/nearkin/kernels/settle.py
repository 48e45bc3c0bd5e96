"""Turn the filter's candidates into answers: measure the most promising, and let their distances discard the rest."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import Collector, tighten
from nearkin.kernels.columns import LANES
from nearkin.kernels.exact import offer
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.metrics import Metric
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
    """The highest score of a row within a length on the grid is gain · length ** exponent + the query's offset."""

    reach: Reach
    gain: float
    exponent: float
    offsets: Any
    is_float: bool


class Progress(NamedTuple):
    measured: Any  #: rows measured for each query
    allowance: int  #: a query that needs more is closed, and left to a finer filter
    room: int  #: a query is settled until it has no more candidates than this
    backlog: int  #: a query with fewer candidates can wait
    chosen: Any  #: scratch, with room for a query's candidates


@emitted
def _float_bits(value: Value) -> Integer:
    return value.to(FLOAT32).view(INT32)


@helper
def _threshold(scoring: Scoring, query: int, bound: float) -> int:
    length, exponent = length_of(scoring.reach, query, bound), scoring.exponent
    power = length * length if exponent == 2 else length if exponent == 1 else length**exponent
    score = scoring.gain * power + scoring.offsets[query]
    if not score < (1e38 if scoring.is_float else OPEN - 1):
        return OPEN
    return _float_bits(score) + 1 if scoring.is_float else int(np.floor(max(score, CLOSED + 1)))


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
def _sift(found: Candidates, query: Value, cut: Value, chosen: Array) -> Integer:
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


@emitted
def _prefetch(rows: Array, chosen: Array, count: Value) -> None:
    for position in loop(0, minimum(count, 32)):
        rows.prefetch(chosen.load(position) * rows.shape[1])


@kernel
def settle(
    metric: Metric,
    rows: Any,
    queries: Any,
    collector: Collector,
    found: Candidates,
    scoring: Scoring,
    progress: Progress,
) -> None:
    """Measure each query's candidates, the best scores first, and lower its threshold to match its bound."""
    for query in range(len(queries)):
        if found.thresholds[query] == CLOSED or found.counts[query] < progress.backlog:
            continue
        wanted = collector.k or found.counts[query]
        while True:
            count = _sift(found, query, _cut(found, query, wanted), progress.chosen)
            _prefetch(rows, progress.chosen, count)
            offer(metric, rows, progress.chosen, count, queries, query, collector)
            tighten(collector, query)
            found.thresholds[query] = threshold = _threshold(scoring, query, collector.bounds[query])
            progress.measured[query] += count
            left = _count_up_to(found, query, min(threshold, OPEN - 1))
            if progress.measured[query] > progress.allowance + collector.counts[query] and left:
                found.thresholds[query], found.counts[query] = CLOSED, 0
                break
            if left <= progress.room:
                found.counts[query] *= left > 0
                _sift(found, query, CLOSED, progress.chosen)
                break
            wanted += wanted // 2 + LANES
