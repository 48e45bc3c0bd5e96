"""The second step of a vote: attach the neighbours' ballots to the neighbourhoods."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels import votes as kernels
from nearkin.neighbors.ballots import Ballots, Targets
from nearkin.neighbors.ties import Neighborhoods, TieSearch
from nearkin.neighbors.weights import EVERY_ROW, Weights, row_weights, shape_of
from nearkin.search import Index
from nearkin.search.duplicates import Duplicates
from nearkin.search.results import Floats, Integers, offsets_of
from nearkin.search.subset import Subset
from nearkin.search.threads import run, spans

#: About how many entries and totals a batch has, so that they stay in the processor's cache.
_BATCH_CELLS = 1 << 17
#: With more classes, finding a winner does not keep a total for each.
MANY_CLASSES = 256


class VoteBatch(NamedTuple):
    """The neighbours of some queries with their ballots, which is all that is needed to decide those queries.

    The entries are as in ``Neighborhoods``. Entry ``i`` casts the ballot ``numbers[i]``, or ballot ``i`` if there are
    no numbers. Ballots at one distance are summed exactly before they are weighted, so no bit of a total depends on
    the order of the rows, or on how they were grouped or sharded. In a leave-one-out vote, ``left_out`` has each
    query's own ballot. ``neighborhoods`` says which rows the entries are, until the batch is condensed.
    """

    queries: Integers
    offsets: Integers
    distances: Floats
    counts: Integers
    ballots: Ballots
    numbers: Integers | None = None
    radius: float = np.inf
    left_out: Ballots | None = None
    neighborhoods: Neighborhoods | None = None

    @classmethod
    def merge(cls, parts: Sequence["VoteBatch"]) -> "VoteBatch":
        """One condensed batch, in the order of the queries, out of batches of other queries or other training rows."""
        parts = [part if part.numbers is None else part.condensed() for part in parts]
        owners = np.concatenate([np.repeat(part.queries, np.diff(part.offsets)) for part in parts])
        distances = np.concatenate([part.distances for part in parts])
        counts = np.concatenate([part.counts for part in parts])
        queries = np.unique(np.concatenate([part.queries for part in parts]))
        order = np.lexsort((distances, owners))
        offsets = np.append(np.searchsorted(owners[order], queries), len(order))
        ballots = Ballots.chain([part.ballots for part in parts])
        return cls(queries, offsets, distances[order], counts[order], ballots, order, parts[0].radius).condensed()

    @property
    def entries(self) -> tuple[Integers, Floats, Integers, Integers]:
        """The offsets, distances, counts and ballot numbers, as the kernels take them."""
        numbers = np.arange(len(self.distances)) if self.numbers is None else self.numbers
        return self.offsets, self.distances, self.counts, numbers

    def condensed(self) -> "VoteBatch":
        """The same batch with one entry for each distance, and no ballots but theirs."""
        offsets, distances, counts, numbers = self.entries
        starts = np.ones(len(distances) + 1, bool)
        np.not_equal(distances[1:], distances[:-1], out=starts[1:-1])
        starts[offsets] = True
        runs = np.flatnonzero(starts)
        return self._replace(
            offsets=offsets_of(starts)[offsets],
            distances=distances[runs[:-1]],
            counts=np.diff(offsets_of(counts)[runs]),
            ballots=self.ballots.pooled(runs, numbers),
            numbers=None,
            neighborhoods=None,
        )

    def narrowed(self) -> tuple["VoteBatch", Integers, Integers]:
        """A batch in which each query numbers only the columns that its ballots name, in their order.

        Column ``c`` of query ``i`` was the column ``columns[starts[i] + c]``. Returns the batch, columns and starts.
        """
        batch, width = self.condensed(), self.ballots.n_columns
        owners = np.repeat(np.arange(len(self.queries)), np.diff(batch.ballots.offsets[batch.offsets]))
        named, places = np.unique(owners * width + batch.ballots.columns, return_inverse=True)
        starts = np.searchsorted(named, np.arange(len(self.queries)) * width)
        columns = places - starts[owners]
        ballots = batch.ballots._replace(columns=columns, n_columns=1 + int(columns.max(initial=0)))
        return batch._replace(ballots=ballots), named % width, starts

    def totals(self, ks: Sequence[int] | Integers, weights: Weights) -> Floats:
        """The sums of the weighted ballots, as queries × ks × columns. ``ks`` must ascend."""
        if callable(weights):
            batch = self.condensed()
            weighted = (batch._replace(ballots=batch.ballots.scaled(row_weights(batch, k, weights))) for k in ks)
            return np.concatenate([batch.totals([EVERY_ROW], "uniform") for batch in weighted], axis=1)
        width, shape = self.ballots.n_columns, shape_of(weights)
        totals, scratch = np.zeros((len(self.queries), len(ks), width)), np.zeros((3, width))
        kernels.tally(self.entries, self.ballots, np.array(ks, np.int64), shape, self.radius, scratch, totals.ravel())
        return totals


class Voters:
    """Gathers the ballots of the rows of an index, or a subset of them. Make a new one when rows are added."""

    def __init__(self, index: Index | Subset, targets: Targets) -> None:
        if (n_rows := len(index.whole if isinstance(index, Subset) else index)) != len(targets):
            raise ValueError(f"There are {n_rows} rows, but {len(targets)} targets.")
        self.search, self.targets = TieSearch(index), targets
        self._group_ballots: Ballots | None = None
        #: The same for each part of the index, by its groups and rows. Adding rows leaves most parts as they are.
        self._part_ballots: dict[tuple[int, ...], Ballots] = {}

    @classmethod
    def with_a_vote(cls, index: Index, targets: Targets, class_factors: Any) -> "Voters":
        """Leaves out the rows of weight 0, which would take places among the k and cast no vote."""
        numbers = targets.voting_rows(class_factors)
        return cls(index if numbers is None else Subset(index, numbers), targets)

    def extended(self, index: Index, rows: Any, targets: Targets, class_factors: Any) -> "Voters":
        """``with_a_vote`` for this one's index and targets with ``rows`` added, reusing what has been built."""
        searched, numbers = self.search.index, targets.voting_rows(class_factors, len(self.targets))
        if isinstance(searched, Subset):
            voters = Voters(
                searched.extended(index, rows, np.arange(rows.shape[0]) if numbers is None else numbers), targets
            )
        elif numbers is None:
            voters = Voters(index, targets)
        else:
            return Voters.with_a_vote(index, targets, class_factors)
        if targets.n_classes == self.targets.n_classes:
            voters._part_ballots = self._part_ballots
        return voters

    def __reduce__(self) -> tuple[Any, ...]:
        return Voters, (self.search.index, self.targets)

    def batches(self, queries: Any, k: int, n_ks: int = 1) -> Iterator[VoteBatch]:
        """Batches that serve every k up to this one, each small enough to be tallied for ``n_ks`` of them at once."""
        return self.batches_of(self.search.nearest(queries, k), n_ks)

    def batches_of(self, pieces: Iterable[Neighborhoods], n_ks: int = 1) -> Iterator[VoteBatch]:
        """The batches of neighbourhoods that ``search`` has found."""
        for piece in pieces:
            count, width = len(piece.queries), min(self.targets.n_columns, MANY_CLASSES)
            cells = len(piece.indices) * self.targets.cells_per_row + count * width * n_ks
            parts = (
                [piece] if cells <= _BATCH_CELLS else map(piece.part, spans(count, 1 + count * _BATCH_CELLS // cells))
            )
            for batch in map(self._batch, parts):
                # Many tied rows would be summed again for each k that they tie at.
                yield batch.condensed() if n_ks > 1 and len(batch.distances) > 4 * n_ks * len(batch.queries) else batch

    def _batch(self, piece: Neighborhoods) -> VoteBatch:
        if piece.groups is not None:
            ballots, numbers = self._of_groups(piece.groups), piece.indices
        elif len(self.targets) * self.targets.cells_per_row <= _BATCH_CELLS // 4:
            ballots, numbers = self._of_rows, piece.indices
        else:  # a large table misses the cache at every ballot, which a plain gather hides and the tally does not
            ballots, numbers = self.targets.ballots(piece.indices), np.arange(len(piece.indices))
        own = self.targets.ballots(piece.queries) if piece.leaves_out else None
        entries = piece.queries, piece.offsets, piece.distances, piece.counts
        batch = VoteBatch(*entries, ballots, numbers, piece.radius, own, piece)
        if own is None or piece.groups is None:
            return batch
        # Beside the entry of each query's own group goes one of no rows, which takes the query's ballot off again.
        owners, n_entries = piece.owners, len(piece.indices)
        mine = np.flatnonzero(piece.indices == piece.groups.group_of_row[piece.queries][owners])
        parts = ballots.pooled(np.arange(n_entries + 1), piece.indices), own.scaled(np.full(len(piece.queries), -1.0))
        return batch._replace(
            offsets=piece.offsets + np.searchsorted(mine, piece.offsets),
            distances=np.insert(piece.distances, mine, piece.distances[mine]),
            counts=np.insert(piece.counts, mine, 0),
            ballots=Ballots.chain(parts),
            numbers=np.insert(np.arange(n_entries), mine, n_entries + owners[mine]),
        ).condensed()

    @cached_property
    def _of_rows(self) -> Ballots:
        return self.targets.ballots(np.arange(len(self.targets)))

    def _of_groups(self, groups: Duplicates) -> Ballots:
        if self._group_ballots is None:
            known, self._part_ballots = self._part_ballots, {}
            for first, last in pairwise(groups.part_starts.tolist()):
                offsets = groups.offsets[first : last + 1]
                if (ballots := known.get(key := (first, last, int(offsets[0]), int(offsets[-1])))) is None:
                    rows = self.targets.ballots(groups.members[offsets[0] : offsets[-1]])
                    ballots = rows.pooled(offsets - offsets[0], np.arange(offsets[-1] - offsets[0]))
                self._part_ballots[key] = ballots
            parts = list(self._part_ballots.values())
            self._group_ballots = parts[0] if len(parts) == 1 else Ballots.chain(parts)
        return self._group_ballots


def for_each(batches: Iterable[VoteBatch], task: Callable[[VoteBatch], None], threads: int) -> None:
    """Run a task on every batch, on several threads, while holding only a few batches at a time."""
    waiting, entries = [], 0
    for batch in batches:
        waiting.append(batch)
        entries += len(batch.distances)
        if entries >= 4 * threads * _BATCH_CELLS or len(waiting) == 16 * threads:
            run(task, waiting, threads)
            waiting, entries = [], 0
    run(task, waiting, threads)


def collect(
    batches: Iterable[VoteBatch], n_queries: int, decide: Callable[[VoteBatch], Any], threads: int = 1
) -> NDArray[Any]:
    """``decide(batch)`` for batches that together cover the queries, in the order of the queries."""
    batches = iter(batches)
    first = next(batches)
    decided = decide(first)
    if len(decided) == n_queries:
        return decided
    out = np.empty((n_queries, *decided.shape[1:]), decided.dtype)
    out[first.queries] = decided

    def fill(batch: VoteBatch) -> None:
        out[batch.queries] = decide(batch)

    for_each(batches, fill, threads)
    return out
