"""Exact distances from a query to chosen rows. Every search ends here."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import COLLECTOR, GROUP, Collector, accept_group
from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.metrics import MetricConstants, query_at
from nearkin.kernels.routines import BOOLEAN, INTEGER, REAL, array_of, routine, tuple_of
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


class Rows(NamedTuple):
    """Rows and their metric, in the one form that kernels take for all types and metrics."""

    offer: int  #: the address of the routine that knows both
    metric: MetricConstants  #: of the base class
    values: Any  #: their bytes

    @classmethod
    def of(cls, metric: MetricConstants, rows: Any) -> "Rows":
        return cls(_offer.address(type(metric), rows.dtype.type), MetricConstants(*metric), rows.view(np.uint8))


_ROWS = tuple_of(
    Rows, INTEGER, tuple_of(MetricConstants, array_of(float), REAL), array_of(np.uint8, 2, is_read_only=True)
)


@routine(_ROWS, array_of(float, 2), INTEGER, array_of(np.int64), INTEGER, COLLECTOR, BOOLEAN, array_of(float))
def _offer(
    metric_type: type[MetricConstants],
    row_type: type,
    table: Rows,
    queries: Array,
    query: Value,
    numbers: Array,
    count: Value,
    collector: Collector,
    are_known: Value,
    totals: Array,
) -> None:
    metric, rows = metric_type(*table.metric), table.values.view(row_type)
    distances = scratch(np.float64)
    for first in loop(0, count, GROUP):
        size, mask, bound = minimum(count - first, GROUP), Variable(constant(0, INT64)), collector.bounds.load(query)
        for lane in loop(0, size, LANES):
            found = Variable(constant(0, FLOAT64, LANES))
            with when(~are_known, rarely=False):
                columns = Gathered.run(rows, first + lane, count, numbers)
                found.value = metric.measure_within(columns, query_at(queries, query), bound)
            with when(are_known, rarely=False, is_costly=True):
                found.value = metric.root(totals.load(first + lane, LANES))
            distances.store(lane, finite := minimum(found.value, np.inf))  # overflows can give NaN
            mask.value |= (finite <= bound).bits() << lane
        mask.value &= (constant(1, INT64) << size) - 1
        with when(mask.value != 0, rarely=False):
            accept_group(collector, query, mask.value, distances, numbers, first)


_call_offer = _offer.call


@helper
def offer(rows: Rows, queries: Any, query: int, chosen: Any, collector: Collector, known: Any) -> None:
    """Measure some rows from a query, and give its collector those within its bound.

    ``chosen`` is an array of row numbers, and how many of them count. ``known`` says whether the metric's total for
    each is known already, and holds those totals.
    """
    _call_offer(rows.offer, (rows, queries, query, chosen[0], chosen[1], collector, known[0], known[1]))


@kernel
def scan_exact(rows: Rows, chosen: Any, start: int, stop: int, queries: Any, collector: Collector) -> None:
    """Offer the rows ``chosen[start:stop]`` to every query. If none are chosen, they are the rows [start, stop)."""
    numbers, unknown = stack(np.int64), (False, stack(np.float64))
    block = min(STACK_ITEMS, GROUP * (1 + 512 // queries.shape[1]))
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for position in range(count):
            numbers[position] = chosen[np.uint64(first + position)] if len(chosen) else first + position
        for query in range(len(queries)):
            offer(rows, queries, query, (numbers, count), collector, unknown)


@emitted
def _measure_all(metric: MetricConstants, rows: Array, point: Array, out: Array) -> None:
    for first in loop(0, rows.shape[0], LANES):
        out.store(first, metric.measure(Gathered.run(rows, first, rows.shape[0]), point.load))


@kernel
def _distances(metric: MetricConstants, rows: Any, point: Any, out: Any) -> None:
    _measure_all(metric, rows, point, out)


def distances_from(metric: MetricConstants, rows: Any, point: Any) -> Any:
    """The distance of every row from one point. Not for ``Cosine``, which holds the lengths of one table's rows."""
    out = np.empty(len(rows) + LANES)
    _distances(metric, rows, point, out)
    return out[: len(rows)]
