"""Several votes among one query's nearest rows, and their blend.

One search finds a *pool* of nearest rows. Each *member* of the ensemble weighs them in its own way:

    0       the chosen kernel, on the k nearest
    1       a flat kernel on the whole pool, which tells a small risk from a tiny one
    2...    a forest each, by the leaves that a row shares with the query

A blend of those is again a weighted vote of the pool's rows. Without a pool, only the first member votes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.forest import Forest
from nearkin.auto.votes import Kernel
from nearkin.kernels.forest import add_ballots
from nearkin.neighbors.batches import VoteBatch, Voters, collect
from nearkin.neighbors.ties import Neighborhoods
from nearkin.neighbors.weights import row_weights
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import thread_count

KERNEL_MEMBERS = 2
_PROBES = 200
_POOL_KERNEL = Kernel("peaked")


class Tally(NamedTuple):
    """The outcome of the vote on some queries."""

    votes: Floats  # blends × queries × columns: the class shares, or the means of the voters' numbers
    leaders: Integers  # the class that leads the first member's vote; of tied ones, that with the nearest row
    nearest: Floats  # the distance to the nearest row
    remoteness: Floats  # halfway from that to the furthest voter's, in the ensemble's ``unit``
    has_copy: NDArray[np.bool_]  # whether the query's exact copies took the whole vote

    @classmethod
    def join(cls, parts: Sequence["Tally"]) -> "Tally":
        """The tallies of several runs of queries as one."""
        votes, *others = zip(*parts, strict=True)
        return cls(np.concatenate(votes, axis=1), *map(np.concatenate, others))

    def blended(self, blends: Floats) -> "Tally":
        """Blends of the votes that this tally holds."""
        return self._replace(votes=np.einsum("bm,mqc->bqc", blends, self.votes))


class Reasons(NamedTuple):
    """Pairs of a query and a training row that has a vote on it, by query and then by distance."""

    queries: Integers
    neighbors: Integers
    distances: Floats
    shares: Floats

    def total(self, values: Floats) -> Floats:
        """The sum over each query's pairs."""
        return np.asarray(np.bincount(self.queries, values), np.float64)

    def take(self, pairs: NDArray[Any]) -> "Reasons":
        return Reasons(*(part[pairs] for part in self))

    def largest(self, most: int | None) -> "Reasons":
        """Each query's ``most`` largest shares, in that order; with None, all pairs as they are."""
        if most is None:
            return self
        ranks = np.arange(len(self.queries)) - self.queries.searchsorted(self.queries)
        return self.take(np.argsort(self.queries - self.shares / 2, kind="stable")[ranks < most])


@dataclass(frozen=True)
class Ensemble:
    """The members that vote on a query. ``pool`` is 0 if only the kernel does."""

    voters: Voters
    kernel: Kernel
    k: int
    pool: int = 0
    forests: Sequence[Forest] = ()
    unit: float = 1.0

    def with_own_unit(self) -> "Ensemble":
        """With the typical distance to the furthest voter as its unit, which makes folds and model comparable."""
        index = self.voters.search.index
        probes = index.rows[:: 1 + len(index) // _PROBES]
        radii = index.query(probes, min(len(index), 1 + (self.pool or self.k)))[0][:, -1]
        return replace(self, unit=float(np.abs(radii).mean()) or 1.0)

    @property
    def n_members(self) -> int:
        return KERNEL_MEMBERS + len(self.forests) if self.pool else 1

    def tally(self, queries: NDArray[Any], blends: Floats) -> Tally:
        """Vote on some points. Each line of ``blends`` has a share for each member, and gives one blend."""
        return self._vote(queries, blends, None)

    def explain(self, queries: NDArray[Any], blends: Floats) -> tuple[Tally, Reasons]:
        """``tally``, and the rows that vote on each query with their shares under the first blend."""
        pieces: list[Reasons] = []
        tally = self._vote(queries, blends, pieces)
        pairs = Reasons(*map(np.concatenate, zip(*pieces, strict=True)))
        return tally, pairs.take(np.argsort(pairs.queries, kind="stable"))

    def _vote(self, queries: NDArray[Any], blends: Floats, reasons: list[Reasons] | None) -> Tally:
        n_classes = (self.voters.targets.n_classes or (0,))[0]

        def decide(batch: VoteBatch) -> Floats:
            piece = batch.neighborhoods
            assert piece is not None
            places = row_weights(batch, self.pool or self.k, "uniform")
            first, leaders = self.kernel.tally(batch, [self.k], n_classes)
            weights = self._pool_weights(piece, queries, places)
            members = [first[:, 0], *(_count(batch, of_member, n_classes) for of_member in weights)]
            # A plain sum, since a matrix product could round differently for another number of queries.
            blended = [sum(share * votes for share, votes in zip(blend, members, strict=True)) for blend in blends]
            if (has_copy := self.kernel.finds_copies(batch)).any():
                blended = [np.where(has_copy[:, None], members[0], votes) for votes in blended]
            if reasons is not None:
                reasons.append(self._reasons(piece, [self.kernel.weights(piece, self.k), *weights], blends[0]))
            starts = batch.offsets[:-1]
            furthest = np.maximum.reduceat(np.where(places > 0, batch.distances, -np.inf), starts)
            return np.column_stack([leaders, batch.distances[starts], furthest, has_copy, *blended])

        threads = 1 if len(queries) == 1 else thread_count(self.voters.search.index.n_jobs)
        decided = collect(self.voters.batches_of(self._search(queries)), len(queries), decide, threads)
        leaders, nearest, furthest, has_copy = decided[:, :4].T
        votes = decided[:, 4:].reshape(len(queries), len(blends), -1).swapaxes(0, 1)
        remoteness = ((nearest + furthest) / (2 * self.unit)).clip(0)
        return Tally(votes, leaders.astype(np.int64), nearest, remoteness, has_copy > 0)

    def _reasons(self, grouped: Neighborhoods, weights: list[Floats], blend: Floats) -> Reasons:
        """Each row's share of the blend, given each member's weight of one row of each entry."""
        piece, members = grouped.by_row(), np.repeat(weights, grouped.counts, axis=1)
        if (sample_weight := self.voters.targets.sample_weight) is not None:
            members *= sample_weight[piece.indices]
        factors = np.where(self.kernel.finds_copies(piece), np.eye(len(blend), 1), blend[:, None])
        factors /= np.add.reduceat(members, piece.offsets[:-1], axis=1)
        owners = piece.owners
        pairs = Reasons(
            piece.queries[owners], piece.indices, piece.distances, (members * factors[:, owners]).sum(axis=0)
        )
        if grouped.groups is not None:  # the rows of two groups at one distance are not in order
            pairs = pairs.take(np.lexsort((pairs.neighbors, pairs.distances, owners)))
        return pairs.take(pairs.shares > 0)

    def _search(self, queries: NDArray[Any]) -> Iterator[Neighborhoods]:
        if self.pool:  # equal rows are then one entry from the first call on, so that no sum depends on earlier calls
            self.voters.search.group_equal_rows()
        return self.voters.search.nearest(queries, self.pool or self.k)

    def _pool_weights(self, piece: Neighborhoods, queries: NDArray[Any], places: Floats) -> list[Floats]:
        """For each member but the first, the weight of one row of each entry."""
        if not self.pool:
            return []
        entries = queries[piece.queries], piece.offsets, piece.first_rows, piece.counts, places
        return [_POOL_KERNEL.weights(piece, self.pool), *(forest.weights(*entries) for forest in self.forests)]


def _count(batch: VoteBatch, weights: Floats, n_classes: int) -> Floats:
    """The class shares or the means, when each entry has its own weight."""
    offsets, _, _, numbers = batch.entries
    totals = np.zeros((len(batch.queries), batch.ballots.n_columns))
    add_ballots(offsets, numbers, weights, batch.ballots, totals)
    return totals / totals.sum(axis=1, keepdims=True) if n_classes else totals[:, :-1] / totals[:, -1:]
