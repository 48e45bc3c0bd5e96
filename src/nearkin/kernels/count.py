"""Counts the rows within a radius on a tree. A cell that lies inside the radius counts whole, and is not opened."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import GROUP
from nearkin.kernels.columns import LANES, Gathered, Panel
from nearkin.kernels.jit import kernel
from nearkin.kernels.metrics import MetricConstants, query_at
from nearkin.kernels.reach import Reach
from nearkin.kernels.simd import (
    INT64,
    Integer,
    Real,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    loop,
    minimum,
    scratch,
    set_bits,
    stack,
    when,
    where,
)
from nearkin.kernels.walk import LARGEST, ROUNDING, SMALLEST, Tree, outer_limit


class Counting(NamedTuple):
    metric: MetricConstants
    rows: Any
    queries: Any
    points: Any  #: the queries in the tree's coordinates
    reach: Reach
    radii: Any
    inner_lengths: Any  #: for each query, the length in the tree's norm up to which a row is surely within its radius
    rows_before: Any  #: where places stand for groups of equal rows, the rows before each place; otherwise empty
    counts: Any


@emitted
def _inner_limit(tree: Tree, length: Value) -> Real:
    """The highest total that shows a row to be within the radius. It is negative if none does."""
    return where(length > 0, minimum(tree.norm.power(length) * (1 - 4 * ROUNDING) - SMALLEST, LARGEST), -1)


@emitted
def _classify(
    tree: Tree, job: Counting, query: Value, level: Value, node: Value, inner: Value, outer: Value
) -> Integer:
    """Two masks of a node's children: the low LANES bits are those in reach, and the next those wholly inside."""
    panel, point = tree.first_nodes.load(level) + node, query_at(job.points, query)
    children = (constant(1, INT64) << minimum(tree.n_cells.load(level) - node * LANES, LANES)) - 1
    reached = (~(minimum(tree.cells.least_totals(tree.norm, panel, point), LARGEST) > outer)).bits() & children
    return reached | ((tree.cells.most_totals(tree.norm, panel, point) <= inner).bits() & children) << LANES


@emitted
def _rows_between(job: Counting, start: Value, stop: Value) -> Integer:
    """The rows that a run of the tree's places stands for."""
    rows = Variable(stop - start)
    with when(job.rows_before.size > 0):
        rows.value = job.rows_before.load(stop) - job.rows_before.load(start)
    return rows.value


@emitted
def _count_leaf(tree: Tree, job: Counting, query: Value, leaf: Value, inner: Value, outer: Value) -> Integer:
    """The tree's norm decides most rows. Those between the two limits are measured."""
    count, places, numbers = Variable(constant(0, INT64)), scratch(np.int64), scratch(np.int64)
    for first in loop(leaf * tree.leaf_rows, minimum((leaf + 1) * tree.leaf_rows, tree.numbers.size), GROUP):
        totals = tree.norm.total(Panel(tree.panels, first // LANES, GROUP // LANES), query_at(job.points, query))
        held = (constant(1, INT64) << minimum(tree.numbers.size - first, GROUP)) - 1
        inside, n_unsure = Variable((totals <= inner).bits() & held), Variable(constant(0, INT64))
        for lane in set_bits((~(totals > outer)).bits() & held & ~inside.value):
            places.store(n_unsure.value, lane)
            numbers.store(n_unsure.value, tree.numbers.load(first + lane))
            n_unsure.value += 1
        for start in loop(0, n_unsure.value, LANES):
            columns = Gathered.run(job.rows, start, n_unsure.value, numbers)
            distances = minimum(job.metric.measure(columns, query_at(job.queries, query)), np.inf)
            for lane in set_bits((distances <= job.radii.load(query)).bits()):
                inside.value |= constant(1, INT64) << places.load(minimum(start + lane, n_unsure.value - 1))
        count.value += apply("ctpop", inside.value)
        with when(job.rows_before.size > 0):
            for lane in set_bits(inside.value):
                count.value += _rows_between.emit(job, first + lane, first + lane + 1) - 1
    return count.value


@kernel
def count_within(tree: Tree, job: Counting, start: int, budget: int) -> int:
    """Count for the queries from ``start`` until ``budget`` cells have been opened. Returns the next query."""
    levels, nodes = stack(np.int64), stack(np.int64)  # of the nodes that are still to be opened
    visits = 0
    for query in range(start, len(job.queries)):
        if visits > budget:
            return query
        inner, outer = (
            _inner_limit(tree, job.inner_lengths[query]),
            outer_limit(tree, job.reach, query, job.radii[query]),
        )
        levels[0], nodes[0], waiting, count = len(tree.n_cells) - 1, 0, 1, 0
        while waiting:
            waiting -= 1
            level, node = levels[waiting], nodes[waiting]
            masks, cell_rows = _classify(tree, job, query, level, node, inner, outer), tree.leaf_rows << 3 * level
            for child in range(LANES):
                cell = node * LANES + child
                if masks >> (LANES + child) & 1:
                    count += _rows_between(job, cell * cell_rows, min((cell + 1) * cell_rows, len(tree.numbers)))
                elif masks >> child & 1:
                    visits += 1
                    if level == 0:
                        count += _count_leaf(tree, job, query, cell, inner, outer)
                    else:
                        levels[waiting], nodes[waiting], waiting = level - 1, cell, waiting + 1
        job.counts[query] = count
    return len(job.queries)
