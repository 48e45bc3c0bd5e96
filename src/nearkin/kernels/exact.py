"""Exact distances from a query to chosen rows. Every search ends here."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import Collector, accept
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.jit import kernel, subroutine
from nearkin.kernels.metrics import Metric, query_at
from nearkin.kernels.simd import (
    INT64,
    STACK_ITEMS,
    Array,
    Integer,
    Value,
    constant,
    emitted,
    loop,
    lowest_bit,
    minimum,
    stack,
)


class Exact(NamedTuple):
    metric: Metric
    rows: Any
    queries: Any  #: float64


@emitted
def _measure(
    exact: Exact, numbers: Array, first: Value, stop: Value, query: Value, bound: Value, out: Array
) -> Integer:
    """Store the distances of up to eight rows, and return a mask of those within the bound."""
    distances = exact.metric.measure(Gathered.run(exact.rows, first, stop, numbers), query_at(exact.queries, query))
    distances = minimum(distances, float("inf"))  # values near the largest float can give NaN
    out.store(0, distances)
    return (distances <= bound).bits() & ((constant(1, INT64) << minimum(stop - first, LANES)) - 1)


@subroutine
def offer(exact: Exact, numbers: Any, count: int, query: int, collector: Collector) -> None:
    """Measure the rows ``numbers[:count]`` from a query, and give its collector those within its bound."""
    distances = stack(np.float64)
    for first in range(0, count, LANES):
        mask = _measure(exact, numbers, first, count, query, collector.bounds[query], distances)
        while mask:
            lane = lowest_bit(mask)
            mask &= mask - 1
            accept(collector, query, distances[np.uint64(lane)], numbers[np.uint64(first + lane)])


@kernel
def scan_exact(metric: Metric, rows: Any, start: int, stop: int, queries: Any, collector: Collector) -> None:
    """Offer the rows [start, stop) to every query."""
    exact, numbers = Exact(metric, rows, queries), stack(np.int64)
    block = min(STACK_ITEMS, LANES * (1 + 2048 // rows.shape[1]))
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for position in range(count):
            numbers[position] = first + position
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
    """The distance of every row from one point."""
    out = np.empty(len(rows) + LANES)
    _distances(metric, rows, point, out)
    return out[: len(rows)]
