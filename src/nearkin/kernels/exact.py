"""Exact distances from a query to chosen rows. Every search ends here."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import GROUP, Collector, accept_group
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.metrics import Metric, query_at
from nearkin.kernels.simd import (
    FLOAT64,
    INT64,
    STACK_ITEMS,
    Array,
    Integer,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    minimum,
    stack,
    when,
)


class Exact(NamedTuple):
    metric: Metric
    rows: Any
    queries: Any  #: float64


class Chosen(NamedTuple):
    numbers: Any
    size: Any
    are_known: Any  #: whether ``totals`` holds the metric's own total for each row, so that none need be measured
    totals: Any


@emitted
def _measure(exact: Exact, chosen: Chosen, first: Value, query: Value, bound: Value, out: Array) -> Integer:
    """Store the distances of a group of the chosen rows, and return a mask of those within the bound."""
    count, mask = minimum(chosen.size - first, GROUP), Variable(constant(0, INT64))
    for lane in loop(0, count, LANES):
        found = Variable(constant(0, FLOAT64, LANES))
        with when(chosen.are_known, rarely=False):
            found.value = exact.metric.root(chosen.totals.load(first + lane, LANES))
        with when(~chosen.are_known, rarely=False):
            columns = Gathered.run(exact.rows, first + lane, chosen.size, chosen.numbers)
            found.value = exact.metric.measure(columns, query_at(exact.queries, query))
        out.store(lane, distances := minimum(found.value, np.inf))  # overflows can give NaN
        mask.value |= (distances <= bound).bits() << lane
    return mask.value & ((constant(1, INT64) << count) - 1)


@helper
def offer(exact: Exact, chosen: Chosen, query: int, collector: Collector) -> None:
    """Measure some rows from a query, and give its collector those within its bound."""
    distances = stack(np.float64)
    for first in range(0, chosen.size, GROUP):
        mask = _measure(exact, chosen, first, query, collector.bounds[query], distances)
        if mask:
            accept_group(collector, query, mask, distances, chosen.numbers, first, False)


@kernel
def scan_exact(metric: Metric, rows: Any, start: int, stop: int, queries: Any, collector: Collector) -> None:
    """Offer the rows [start, stop) to every query."""
    exact, numbers, unused = Exact(metric, rows, queries), stack(np.int64), stack(np.float64)
    block = min(STACK_ITEMS, GROUP * (1 + 512 // rows.shape[1]))
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for position in range(count):
            numbers[position] = first + position
        for query in range(len(queries)):
            offer(exact, Chosen(numbers, count, False, unused), query, collector)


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
