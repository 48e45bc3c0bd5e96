"""The second step of a vote: attach the neighbours' ballots to the neighbourhoods."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.neighbors import kernels
from nearkin.neighbors.ballots import Ballots, Targets
from nearkin.neighbors.ties import Neighborhoods, TieSearch, offsets_of
from nearkin.neighbors.weights import EVERY_ROW, Weights, row_weights, shape_of
from nearkin.search import Index
from nearkin.search.duplicates import Duplicates
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

#: About how many numbers a poll and its totals hold, so that they stay in the processor's cache.
_POLL_CELLS = 1 << 16


class Poll(NamedTuple):
    """All that is needed to decide some queries, with no reference to the training rows.

    The entries are as in ``Neighborhoods``, but that a query has only one at each distance, whose ballot is the sum of
    its rows' ballots. So a poll is the same whatever the order of the rows, and however they were grouped or sharded.
    In a leave-one-out vote, ``left_out`` has each query's own ballot.
    """

    queries: Integers
    offsets: Integers
    distances: Floats
    counts: Integers
    ballots: Ballots
    radius: float = np.inf
    left_out: Ballots | None = None

    @classmethod
    def merge(cls, parts: Sequence["Poll"]) -> "Poll":
        """One poll, in the order of the queries, out of polls of other queries or of other training rows."""
        owners = np.concatenate([np.repeat(part.queries, np.diff(part.offsets)) for part in parts])
        distances = np.concatenate([part.distances for part in parts])
        counts = np.concatenate([part.counts for part in parts])
        queries = np.unique(np.concatenate([part.queries for part in parts]))
        order = np.lexsort((distances, owners))
        offsets = np.append(np.searchsorted(owners[order], queries), len(order))
        entries = Neighborhoods(queries, offsets, distances[order], order, counts[order], radius=parts[0].radius)
        return _pooled(entries, Ballots.chain([part.ballots for part in parts]), order)

    def totals(self, ks: Sequence[int] | Integers, weights: Weights) -> Floats:
        """The sums of the weighted ballots, as queries × ks × columns. ``ks`` must ascend."""
        if callable(weights):
            polls = (self._replace(ballots=self.ballots.scaled(row_weights(self, k, weights))) for k in ks)
            return np.concatenate([poll.totals([EVERY_ROW], "uniform") for poll in polls], axis=1)
        totals = np.empty((len(self.queries), len(ks), self.ballots.n_columns))
        settled = np.empty(self.ballots.n_columns)
        kernels.tally(self.for_kernels(), np.array(ks, np.int64), shape_of(weights), settled, totals.ravel())
        return totals

    def for_kernels(self) -> "Poll":
        """The poll in the one type that kernels are compiled for."""
        return self if self.left_out is None else self._replace(left_out=None)


class Voters:
    """Polls the rows of an index. Make a new one when rows are added."""

    def __init__(self, index: Index, targets: Targets) -> None:
        if len(index) != len(targets):
            raise ValueError(f"There are {len(index)} rows, but {len(targets)} targets.")
        self.search, self.targets = TieSearch(index), targets
        self._group_ballots: Ballots | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Voters, (self.search.index, self.targets)

    def polls(self, queries: Any, k: int, n_ks: int = 1) -> Iterator[Poll]:
        """Polls that serve every k up to this one, each small enough to be tallied for ``n_ks`` of them at once."""
        return self.polls_of(self.search.nearest(queries, k), n_ks)

    def polls_of(self, pieces: Iterable[Neighborhoods], n_ks: int = 1) -> Iterator[Poll]:
        """The polls of neighbourhoods that ``search`` has found."""
        for piece in pieces:
            cells = len(piece.indices) * self.targets.cells_per_row + len(piece.queries) * self.targets.n_columns * n_ks
            if cells <= _POLL_CELLS:
                yield self._poll(piece)
            else:
                size = 1 + len(piece.queries) * _POLL_CELLS // cells
                yield from (self._poll(piece.part(span)) for span in spans(len(piece.queries), size))

    def _poll(self, piece: Neighborhoods) -> Poll:
        own = self.targets.ballots(piece.queries) if piece.leaves_out else None
        if piece.groups is None:
            ballots = self.targets.ballots(piece.indices)
            if not np.count_nonzero(piece.distances[1:] == piece.distances[:-1]):
                return Poll(piece.queries, piece.offsets, piece.distances, piece.counts, ballots, piece.radius, own)
            return _pooled(piece, ballots, np.arange(len(piece.indices)))._replace(left_out=own)
        if own is None:
            return _pooled(piece, self._of_groups(piece.groups), piece.indices)
        return self._poll_without_own(piece, piece.groups, own)

    def _poll_without_own(self, piece: Neighborhoods, groups: Duplicates, own: Ballots) -> Poll:
        """Beside the entry of each query's own group, add one of no rows that takes the query's ballot off again."""
        owners, n_entries = piece.owners, len(piece.indices)
        mine = np.flatnonzero(piece.indices == groups.group_of_row[piece.queries][owners])
        ballots = self._of_groups(groups).pooled(np.arange(n_entries + 1), piece.indices)
        ballots = Ballots.chain([ballots, own.scaled(np.full(len(piece.queries), -1.0))])
        piece = piece._replace(
            offsets=piece.offsets + np.searchsorted(mine, piece.offsets),
            distances=np.insert(piece.distances, mine, piece.distances[mine]),
            counts=np.insert(piece.counts, mine, 0),
        )
        members = np.insert(np.arange(n_entries), mine, n_entries + owners[mine])
        return _pooled(piece, ballots, members)._replace(left_out=own)

    def _of_groups(self, groups: Duplicates) -> Ballots:
        if self._group_ballots is None:
            rows = self.targets.ballots(np.arange(len(self.targets)))
            self._group_ballots = rows.pooled(groups.offsets, groups.members)
        return self._group_ballots


def _pooled(piece: Neighborhoods, ballots: Ballots, members: Integers) -> Poll:
    """Join each query's entries of equal distance. Entry ``i`` has the ballot ``members[i]``."""
    starts = np.ones(len(members) + 1, bool)
    np.not_equal(piece.distances[1:], piece.distances[:-1], out=starts[1:-1])
    starts[piece.offsets] = True
    runs = np.flatnonzero(starts)
    offsets, counts = offsets_of(starts)[piece.offsets], np.diff(offsets_of(piece.counts)[runs])
    return Poll(piece.queries, offsets, piece.distances[runs[:-1]], counts, ballots.pooled(runs, members), piece.radius)


def collect(polls: Iterable[Poll], n_queries: int, decide: Callable[[Poll], NDArray[Any]]) -> NDArray[Any]:
    """``decide(poll)`` for polls that together cover the queries, in the order of the queries."""
    out: Any = None
    for poll in polls:
        decided = decide(poll)
        if len(decided) == n_queries:
            return decided
        if out is None:
            out = np.empty((n_queries, *decided.shape[1:]), decided.dtype)
        out[poll.queries] = decided
    return out
