"""Pairs in which no row is used twice, at the least total distance.

A small problem goes to SciPy as a matrix. A large one is solved by column generation: an auction on each query's
nearest rows gives the rows prices, and all pairs are then searched for any that would be a bargain at those prices.
Those join the next auction. When there is none, the prices prove that no other pairing has a smaller total.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from nearkin.analysis.pairing.auction import auction
from nearkin.analysis.pairing.pairs import Pairs
from nearkin.analysis.pairing.spaces import PairingSpace, blocks
from nearkin.kernels.assignment import NOBODY, find_bargains
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run, thread_count

_LARGEST_MATRIX = 1_000_000
_FIRST_NEIGHBORS = 16
#: Each round offers a query so many of its nearest free rows.
_FREE_ROWS = 4
#: It also offers the best bargain in each of some runs of rows, which end at these shares of them. The runs start at
#: random, and some are short, or queries that are alike would all get the same few rows.
_UNEVEN_RUNS = 0.5 ** np.arange(14, -1, -1)
#: Once bargains are scarce, the best row in each of these runs is offered too, bargain or not. Those are the pairs that
#: a small change of the prices would make bargains, each at the cost of another round.
_EVEN_RUNS = np.arange(1, 41) / 40
#: The total is the least to within this share of the largest distance, for each pair.
_TOLERANCE = 1e-9


def assign(space: PairingSpace, queries: Integers, rows: Integers, radius: float) -> Pairs:
    """As many pairs within the radius as there can be, and of all such pairings the one with the least total."""
    if len(queries) > len(rows):
        return assign(space, rows, queries, radius).swapped()
    if len(queries) * len(rows) > _LARGEST_MATRIX:
        return _Generation(space, queries, rows, radius).solve().named(queries, rows)
    distances = space.measure_to(rows)(queries)
    is_allowed = distances <= radius
    costs = np.where(is_allowed, distances, _forfeit(_largest(distances[is_allowed]), len(queries)))
    asking, found = linear_sum_assignment(costs)
    return Pairs(asking, found, distances[asking, found]).within(radius).named(queries, rows)


def _largest(distances: Floats) -> float:
    return float(np.abs(distances).max(initial=0, where=np.isfinite(distances))) or 1.0


def _forfeit(longest: float, n_queries: int) -> float:
    """The cost of leaving a query without a row. No saving on the other pairs can make up for it."""
    return 2 * (n_queries + 1) * longest


class _Generation:
    """Column generation. Its pairs are places in ``queries`` and ``rows``."""

    def __init__(self, space: PairingSpace, queries: Integers, rows: Integers, radius: float) -> None:
        self.space, self.queries, self.rows, self.radius = space, queries, rows, radius
        self.random = np.random.default_rng(0)
        self.suitors: Pairs | None = None

    def solve(self) -> Pairs:
        n_queries, n_rows = len(self.queries), len(self.rows)
        edges = self.space.nearest(self.queries, self.rows, _FIRST_NEIGHBORS)
        horizons = edges.distances.reshape(n_queries, -1)[:, -1]  # no row that a query has yet to see is nearer
        edges, coarse = edges.within(self.radius).distinct(), _forfeit(self._longest(), n_queries)
        # Beyond the real rows, each query has one of its own that stands for going without.
        exits = Pairs(np.arange(n_queries), n_rows + np.arange(n_queries), np.full(n_queries, coarse))
        prices, held, are_scarce = np.zeros(n_rows + n_queries), np.full(n_queries, NOBODY), False
        while True:
            tolerance = _TOLERANCE * _largest(edges.distances)
            # Steps add up along a chain of bids. Unless they are far below the tolerance, they pass for bargains.
            outlays, step = auction(Pairs.chain([edges, exits]).distinct(), prices, held, coarse, tolerance / n_queries)
            limits = outlays - max(tolerance, 2 * step)
            unsure = np.flatnonzero((limits > horizons) & (horizons <= self.radius))
            offers = self._offers(unsure, limits, prices[:n_rows], held[held < n_rows], widely=are_scarce)
            gains = limits[offers.queries] - offers.distances - prices[offers.rows]
            if not (gains > 0).any():
                return edges.take(edges.rows == held[edges.queries])
            edges, coarse = Pairs.chain([edges, offers]).distinct(), max(gains.max(), tolerance)
            are_scarce = int(np.sum(gains > 0)) < 2 * len(unsure)

    def _longest(self) -> float:
        """No pair is longer: twice the distance from one row to any other bounds a metric, and four times a square."""
        distances = self.space.measure_to(self.queries[:1])(np.concatenate([self.queries, self.rows]))
        return min(4 * _largest(distances), self.radius or 1.0)

    def _offers(self, unsure: Integers, limits: Floats, prices: Floats, taken: Integers, *, widely: bool) -> Pairs:
        """More pairs. They include some bargains, whose distance and price are under the limit, if there are any."""
        if not len(unsure):
            return Pairs.chain([])
        # Only the rows that are taken have a price. The index finds the best of the others.
        measured = np.union1d(taken, self._wanted(limits, taken, len(unsure)))
        found = [self._measured(unsure, self.random.permutation(measured), limits, prices, widely)]
        if len(free := np.setdiff1d(np.arange(len(self.rows)), measured, assume_unique=True)):
            nearest = self.space.nearest(self.queries[unsure], self.rows[free], _FREE_ROWS)
            nearest = nearest.within(self.radius).named(unsure, free)
            found.append(nearest if widely else nearest.take(nearest.distances < limits[nearest.queries]))
        return Pairs.chain(found)

    def _wanted(self, limits: Floats, taken: Integers, most: int) -> Integers:
        """The free rows that are a bargain for their nearest query, the nearest first.

        Queries in a crowd all have the same nearest free rows, and need as many different ones as they number.
        """
        if self.suitors is None:
            suitors = self.space.nearest(self.rows, self.queries, 1).swapped().within(self.radius)
            self.suitors = suitors.take(np.argsort(suitors.distances, kind="stable"))
        queries, rows, distances = self.suitors
        return rows[(distances < limits[queries]) & ~np.isin(rows, taken)][:most]

    def _measured(self, queries: Integers, rows: Integers, limits: Floats, prices: Floats, widely: bool) -> Pairs:
        if not len(rows):
            return Pairs.chain([])
        measure, prices = self.space.measure_to(self.rows[rows]), prices[rows]
        starts = self.random.integers(len(rows), size=len(queries))

        kinds = [(_UNEVEN_RUNS, limits), (_EVEN_RUNS, np.full(len(limits), np.inf))][: 1 + widely]

        def search(span: slice) -> Pairs:
            asking, parts = queries[span], []
            distances = measure(self.queries[asking])
            for shares, bounds in kinds:
                ends, chosen = (shares * len(rows)).astype(np.int64), np.full((len(asking), len(shares)), NOBODY)
                find_bargains(distances, prices, bounds[asking], self.radius, starts[span], ends, chosen)
                at, found = np.nonzero(chosen != NOBODY)[0], chosen[chosen != NOBODY]
                parts.append(Pairs(asking[at], rows[found], distances[at, found]))
            return Pairs.chain(parts)

        return Pairs.chain(run(search, blocks(len(queries), len(rows)), thread_count(None)))
