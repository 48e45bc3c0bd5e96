"""One walk for both trees: bound a node's eight children at once, and visit them from the nearest on."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import GROUP, Collector, accept_group, tighten
from nearkin.kernels.columns import LANES, Computed, Panel
from nearkin.kernels.exact import Rows, offer
from nearkin.kernels.jit import kernel
from nearkin.kernels.metrics import MetricConstants, Query, query_at
from nearkin.kernels.reach import Reach
from nearkin.kernels.simd import (
    FLOAT64,
    INT32,
    INT64,
    Array,
    Integer,
    Real,
    Value,
    Variable,
    constant,
    emitted,
    loop,
    maximum,
    minimum,
    scratch,
    set_bits,
    stack,
    when,
    where,
)

ROUNDING = 1e-9  # covers the rounding of a sum of millions of terms
SMALLEST, LARGEST = 1e-305, 1e305


class Boxes(NamedTuple):
    """A KD-tree's cells, in panels of eight siblings."""

    lows: Any
    highs: Any

    def least_totals(self, norm: MetricConstants, node: Value, point: Query) -> Value:
        lows, highs = Panel(self.lows, node), Panel(self.highs, node)
        nearest = Computed(lows.width, lambda j: minimum(maximum(lows.values(j), point(j)), highs.values(j)))
        return norm.total(nearest, point)

    def most_totals(self, norm: MetricConstants, node: Value, point: Query) -> Value:
        def farthest(column: Value) -> Value:
            low, high, own = (
                Panel(self.lows, node).values(column),
                Panel(self.highs, node).values(column),
                point(column),
            )
            return where(own - low > high - own, low, high)

        return norm.total(Computed(self.lows.shape[1], farthest), point)


class Balls(NamedTuple):
    """A ball tree's cells, in panels of eight siblings."""

    centres: Any
    radii: Any

    def least_totals(self, norm: MetricConstants, node: Value, point: Query) -> Value:
        lengths = norm.root(minimum(norm.total(Panel(self.centres, node), point), LARGEST))
        radii = self.radii.load(node * LANES, LANES)
        depths = (1 + minimum(lengths / radii, 1)) * (SMALLEST / 4)  # too small to prune; they order overlapping balls
        return maximum(norm.power(maximum(lengths * (1 - ROUNDING) - radii, 0)), depths)

    def most_totals(self, norm: MetricConstants, node: Value, point: Query) -> Value:
        lengths = norm.root(norm.total(Panel(self.centres, node), point) + SMALLEST)
        return norm.power(lengths + self.radii.load(node * LANES, LANES))


class Tree(NamedTuple):
    rows: Rows
    norm: MetricConstants  #: measures the tree's points
    holds_rows: Any  #: whether the norm is the metric itself, and the points are the rows
    unit: float  #: the most that a length of 1 amounts to in that norm
    cells: Boxes | Balls
    first_nodes: Any  #: for each level from the leaves up, where its cells start in ``cells``, in panels
    n_cells: Any  #: for each level
    panels: Any
    numbers: Any  #: the row at each place in the panels
    leaf_rows: int  #: a multiple of GROUP


@emitted
def outer_limit(tree: Tree, reach: Reach, query: Value, bound: Value) -> Real:
    """The highest total that a wanted row can have."""
    length = where(tree.holds_rows, bound, reach.length(query, bound) * tree.unit)
    return tree.norm.power(length) * (1 + ROUNDING) + SMALLEST


@emitted
def _open(tree: Tree, level: Value, node: Value, points: Array, query: Value, keys: Array) -> None:
    """Store a key for each child of a node: its lower bound, with its number in the lowest bits."""
    totals = tree.cells.least_totals(tree.norm, tree.first_nodes.load(level) + node, query_at(points, query))
    lanes = constant(list(range(LANES)), INT64)
    marked = (minimum(maximum(totals, SMALLEST / 4), LARGEST).view(INT64) & -LANES | lanes).view(FLOAT64)
    keys.store(level * LANES, where(lanes < tree.n_cells.load(level) - node * LANES, marked, float("inf")))


@emitted
def _next_key(keys: Array, level: Value, after: Value) -> Real:
    siblings = keys.load(level * LANES, LANES)
    return where(siblings > after, siblings, float("inf")).reduce(minimum)


@emitted
def _child(key: Value) -> Integer:
    return key.view(INT64) & (LANES - 1)


def _trusted(tree: Tree, first: Value, mask: Value, totals: Value, point: Query) -> Value:
    """The part of a group's mask whose totals lost nothing to overflow or underflow."""
    leading, width = (totals.view(INT64) >> 32).to(INT32), tree.panels.shape[1]  # twice as many fit a register
    low, high = (int(np.float64(end).view(np.int64)) >> 32 for end in (SMALLEST, LARGEST))
    trusted = Variable(mask & ((leading > low) & (leading < high)).bits())
    for lane in set_bits(mask & ~trusted.value):  # nearly always a copy of the query
        place, is_copy = first + lane, Variable(constant(1, INT64))
        for column in loop(0, width):
            value = tree.panels.load((place // LANES * width + column) * LANES + place % LANES).to(FLOAT64)
            is_copy.value &= (value == point(column)).to(INT64)
        trusted.value |= is_copy.value << lane
    return trusted.value


@emitted
def _scan_group(
    tree: Tree, points: Array, first: Value, query: Value, limit: Value, collector: Collector, unsure: Array
) -> Integer:
    """Accept a group's rows that are within the limit. Those that must be measured first are listed, and counted."""
    stored, point = scratch(np.float64), query_at(points, query)
    totals = tree.norm.total(Panel(tree.panels, first // LANES, GROUP // LANES), point)
    held = (constant(1, INT64) << minimum(tree.numbers.size - first, GROUP)) - 1
    mask, count = Variable((~(totals > limit)).bits() & held), Variable(constant(0, INT64))
    with when(tree.holds_rows & (mask.value != 0), rarely=False):
        stored.store(0, totals)
        trusted = _trusted(tree, first, mask.value, totals, point)
        accept_group(collector, query, trusted, stored, tree.numbers, first, tree.norm.root)
        mask.value &= ~trusted
    for lane in set_bits(mask.value):
        unsure.store(count.value, tree.numbers.load(first + lane))
        count.value += 1
    return count.value


@emitted
def _inherit_bound(tree: Tree, points: Array, query: Value, collector: Collector) -> None:
    """The previous query's neighbours are no further than its bound and the step from it."""
    with when(tree.holds_rows & (collector.k > 0) & (query > 0), rarely=False):
        previous = query_at(points, query - 1)
        columns = Computed(points.shape[1], lambda column: previous(column).repeat(LANES))
        step = tree.norm.root(tree.norm.total(columns, query_at(points, query)).lane(0) + SMALLEST)
        collector.bounds.store(query, minimum((collector.bounds.load(query - 1) + step) * (1 + ROUNDING), np.inf))


@kernel
def walk(
    tree: Tree, queries: Any, points: Any, reach: Reach, collector: Collector, start: int, budget: int
) -> tuple[int, int]:
    """Answer queries from ``start`` until ``budget`` cells have been visited. Returns the next query and the visits.

    ``points`` are the queries in the tree's coordinates.
    """
    keys, taken, unsure = stack(np.float64), stack(np.float64), stack(np.int64)
    unknown = False, keys
    top, visits = len(tree.n_cells) - 1, 0
    for query in range(start, len(queries)):
        if visits > budget:
            return query, visits
        _inherit_bound(tree, points, query, collector)
        limit, is_loose = outer_limit(tree, reach, query, collector.bounds[query]), True
        level, node, key = top, 0, 0.0
        _open(tree, level, node, points, query, keys)
        while level <= top:
            key = _next_key(keys, level, key)
            if key > min(limit, 2 * LARGEST):
                level, node = level + 1, node // LANES
                key = taken[np.uint64(level)]
                continue
            visits += 1
            cell = node * LANES + _child(key)
            if level == 0:
                for first in range(cell * tree.leaf_rows, min((cell + 1) * tree.leaf_rows, len(tree.numbers)), GROUP):
                    n_unsure = _scan_group(tree, points, first, query, limit, collector, unsure)
                    if n_unsure:
                        offer(tree.rows, queries, query, (unsure, n_unsure), collector, unknown)
                if is_loose and collector.counts[query] >= collector.k:
                    tighten(collector, query)
                    is_loose = False
                limit = outer_limit(tree, reach, query, collector.bounds[query])
            else:
                taken[np.uint64(level)] = key
                level, node, key = level - 1, cell, 0.0
                _open(tree, level, node, points, query, keys)
    return len(queries), visits
