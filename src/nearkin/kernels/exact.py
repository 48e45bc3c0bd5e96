"""Exact distances from a query to chosen rows. Every search ends here."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import GROUP, Collector, accept_group
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.jit import kernel
from nearkin.kernels.metrics import Metric, query_at
from nearkin.kernels.simd import (
    FLOAT64,
    INT64,
    STACK_ITEMS,
    Array,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    minimum,
    scratch,
    stack,
    when,
)


class Exact(NamedTuple):
    metric: Metric
    rows: Any
    queries: Any  #: float64


@emitted
def offer(exact: Exact, numbers: Array, count: Value, query: Value, collector: Collector, known: Any = None) -> None:
    """Measure the rows ``numbers[:count]`` from a query, and give its collector those within its bound.

    ``known`` may say that the metric's total for each row is known already, and hold those totals.
    """
    distances = scratch(np.float64)
    for first in loop(0, count, GROUP):
        size, mask, bound = minimum(count - first, GROUP), Variable(constant(0, INT64)), collector.bounds.load(query)
        for lane in loop(0, size, LANES):
            found = Variable(constant(0, FLOAT64, LANES))
            with when(~known[0], rarely=False) if known else nullcontext():
                columns = Gathered.run(exact.rows, first + lane, count, numbers)
                found.value = exact.metric.measure(columns, query_at(exact.queries, query))
            if known:
                with when(known[0], rarely=False, is_costly=True):
                    found.value = exact.metric.root(known[1].load(first + lane, LANES))
            distances.store(lane, finite := minimum(found.value, np.inf))  # overflows can give NaN
            mask.value |= (finite <= bound).bits() << lane
        mask.value &= (constant(1, INT64) << size) - 1
        with when(mask.value != 0, rarely=False):
            accept_group(collector, query, mask.value, distances, numbers, first)


@kernel
def scan_exact(
    metric: Metric, rows: Any, chosen: Any, start: int, stop: int, queries: Any, collector: Collector
) -> None:
    """Offer the rows ``chosen[start:stop]`` to every query. If none are chosen, they are the rows [start, stop)."""
    exact, numbers = Exact(metric, rows, queries), stack(np.int64)
    block = min(STACK_ITEMS, GROUP * (1 + 512 // rows.shape[1]))
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for position in range(count):
            numbers[position] = chosen[np.uint64(first + position)] if len(chosen) else first + position
        for query in range(len(queries)):
            offer(exact, numbers, count, query, collector)


@emitted
def _measure_all(metric: Metric, rows: Array, point: Array, out: Array) -> None:
    for first in loop(0, rows.shape[0], LANES):
        out.store(first, metric.measure(Gathered.run(rows, first, rows.shape[0]), point.load))


@kernel
def _distances(metric: Metric, rows: Any, point: Any, out: Any) -> None:
    _measure_all(metric, rows, point, out)


def distances_from(metric: Metric, rows: Any, point: Any) -> Any:
    """The distance of every row from one point. Not for ``Cosine``, which holds the lengths of one table's rows."""
    out = np.empty(len(rows) + LANES)
    _distances(metric, rows, point, out)
    return out[: len(rows)]
