"""The first step of a vote: find each query's neighbours, with every row that ties with the last of them."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels import votes as kernels
from nearkin.search import Index
from nearkin.search.duplicates import Duplicates
from nearkin.search.inputs import as_radii, is_sparse
from nearkin.search.results import Floats, Integers, Nearest, offsets_of
from nearkin.search.subset import Subset
from nearkin.search.threads import run, spans, thread_count

#: The most neighbours that one search returns, over all its queries.
_BLOCK_ENTRIES = 1 << 20
#: A search of all rows for themselves is quicker in one piece, so it may return more.
_SELF_JOIN_ENTRIES = 1 << 25
#: They are handed on in pieces that fit the processor's cache.
_PIECE_ENTRIES = 1 << 16
#: So many neighbours for one query suggest that rows repeat, or that they tie in great numbers.
_CROWD = 256
_NO_GROUPS = np.empty(0, np.int64)


class Neighborhoods(NamedTuple):
    """The neighbours of some of the queries.

    Those of query ``queries[i]`` are the entries ``offsets[i]:offsets[i + 1]``, ordered by distance. An entry is the
    training row ``indices[entry]`` or, if ``groups`` is set, ``counts[entry]`` rows of that group of equal rows.
    With ``leaves_out``, the queries are the training rows, and none is among its own neighbours.
    """

    queries: Integers
    offsets: Integers
    distances: Floats
    indices: Integers
    counts: Integers
    groups: Duplicates | None = None
    leaves_out: bool = False
    radius: float = np.inf

    @property
    def owners(self) -> Integers:
        """For each entry, the position in ``queries`` of the query that it belongs to."""
        return np.repeat(np.arange(len(self.queries)), np.diff(self.offsets))

    @property
    def first_rows(self) -> Integers:
        """For each entry, its training row, or the first of its group."""
        return self.indices if self.groups is None else self.groups.members[self.groups.offsets[self.indices]]

    def part(self, span: slice) -> "Neighborhoods":
        """The neighbourhoods of a run of the queries."""
        offsets = self.offsets[span.start : span.stop + 1]
        return self._select(slice(offsets[0], offsets[-1]), offsets - offsets[0])._replace(queries=self.queries[span])

    def without_own_rows(self) -> "Neighborhoods":
        own = self.queries if self.groups is None else self.groups.group_of_row[self.queries]
        counts = self.counts - (self.indices == np.repeat(own, np.diff(self.offsets)))
        kept = counts > 0
        return self._replace(counts=counts, leaves_out=True)._select(kept, offsets_of(kept)[self.offsets])

    def by_row(self) -> "Neighborhoods":
        """The same neighbourhoods with one entry for each row, however many rows the groups have."""
        if self.groups is None:
            return self
        starts = self.groups.offsets[self.indices]
        sizes = self.groups.offsets[self.indices + 1] - starts
        offsets = offsets_of(sizes)
        rows = self.groups.members[np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)]
        expanded = Neighborhoods(
            self.queries, offsets[self.offsets], np.repeat(self.distances, sizes), rows, np.ones_like(rows)
        )._replace(radius=self.radius)
        return expanded.without_own_rows() if self.leaves_out else expanded

    def _select(self, entries: Any, offsets: Integers) -> "Neighborhoods":
        distances, indices, counts = self.distances[entries], self.indices[entries], self.counts[entries]
        return self._replace(offsets=offsets, distances=distances, indices=indices, counts=counts)


class TieSearch:
    """Finds neighbourhoods that cut no tie, in pieces of bounded size.

    It asks for one row more than it needs, and goes back for the queries at which that row ties. Once it has met a tie
    it searches groups of equal rows, so that a row with a million copies costs as much as any other.
    Queries are a checked array or CSR matrix, or None for the training rows, each without itself.
    """

    def __init__(self, index: Index | Subset) -> None:
        self.index: Any = index
        self._grouped: tuple[Index | Subset, Duplicates | None] | None = None

    def nearest(self, queries: Any, k: int) -> Iterator[Neighborhoods]:
        """All rows that are nearer than the k-th or tied with it, and row k + 1 if there is one."""
        leave_out = queries is None
        queries, k = (self.index.rows, k + 1) if leave_out else (queries, k)
        if self.index.metric.kind.is_precomputed and is_sparse(queries):
            pieces = self._stored(queries, k)
        elif queries.shape[0] * k <= (_SELF_JOIN_ENTRIES if queries.shape[0] == len(self.index) else _BLOCK_ENTRIES):
            pieces = self._complete(queries, np.arange(queries.shape[0]), k, k + 1)
        else:
            pieces = self._blocks(queries, k)
        return map(Neighborhoods.without_own_rows, pieces) if leave_out else pieces

    def completed(self, queries: Any, k: int, nearest: Nearest) -> Iterator[Neighborhoods]:
        """``nearest``, for queries whose k + 1 nearest rows are known, or all rows if there are no more."""
        return self._cut(queries, np.arange(queries.shape[0]), k, nearest, None)

    def within(self, queries: Any, radius: Any) -> Iterator[Neighborhoods]:
        """All rows at no more than ``radius``, which may differ from query to query. The pieces come in order."""
        leave_out = queries is None
        queries = self.index.rows if leave_out else queries
        positions, radii = np.arange(queries.shape[0]), as_radii(radius, queries.shape[0])
        for piece in self._by_radius(queries, positions, positions, radii, len(positions)):
            piece = piece._replace(radius=float(radii[0]))
            yield piece.without_own_rows() if leave_out else piece

    def _by_radius(
        self, queries: Any, positions: Integers, chosen: Integers, radii: Floats, most: int
    ) -> Iterator[Neighborhoods]:
        """Search the chosen queries in blocks of at most ``most``, each sized by what the one before it found."""
        start, size = 0, self._safe_count()
        while start < len(chosen):
            which = chosen[start : start + min(size, most, _copied_at_once(queries))]
            piece = self._matches(queries[which], positions[which], radii[which])
            yield piece
            found = 1 + len(piece.indices) // len(which)
            if found > _CROWD:
                self.group_equal_rows()
            start, size = start + len(which), min(16 * size, 1 + _BLOCK_ENTRIES // found)

    def group_equal_rows(self) -> None:
        """Search groups of equal rows from now on, if many rows repeat."""
        if self._grouped is None:
            self._grouped = self.index.distinct()

    def _safe_count(self) -> int:
        """How many queries a radius search can take at once, even if each finds every row."""
        return 1 + 4 * _BLOCK_ENTRIES // len(self._grouped[0] if self._grouped else self.index)

    def _matches(self, queries: Any, positions: Integers, radii: Any) -> Neighborhoods:
        index, groups = self._grouped or (self.index, None)
        offsets, distances, found = index.matches(queries, radii)
        counts = np.ones_like(found) if groups is None else groups.offsets[found + 1] - groups.offsets[found]
        return Neighborhoods(positions, offsets, distances, found, counts, groups)

    def _stored(self, graph: Any, k: int) -> Iterator[Neighborhoods]:
        """A graph of distances holds its neighbourhoods already, and there is nothing to go back for."""
        piece = self._matches(graph, np.arange(graph.shape[0]), np.inf)
        self.index.query(graph[[np.diff(piece.offsets).argmin()]], min(k, len(self.index)))  # raises if it has too few
        yield piece

    def _blocks(self, queries: Any, k: int) -> Iterator[Neighborhoods]:
        for span in spans(queries.shape[0], 1 + _BLOCK_ENTRIES // k):
            yield from self._complete(queries[span], np.arange(span.start, span.stop), k, k + 1)

    def _complete(self, queries: Any, positions: Integers, k: int, width: int) -> Iterator[Neighborhoods]:
        """Search ``width`` entries for each query, and go back for the queries whose last entry still ties."""
        index, groups = self._grouped or (self.index, None)
        yield from self._cut(queries, positions, k, index.query(queries, min(width, len(index))), groups)

    def _cut(
        self, queries: Any, positions: Integers, k: int, nearest: Nearest, groups: Duplicates | None
    ) -> Iterator[Neighborhoods]:
        width, limits = nearest[1].shape[1], np.empty(len(positions))
        found: tuple[Any, ...] = (*map(np.ascontiguousarray, nearest), positions, limits)
        sift = partial(_sift, groups, k, width == (len(self.index) if groups is None else len(groups.offsets) - 1))
        if len(positions) * width <= _PIECE_ENTRIES:
            piece, again = sift(*found)
            pieces = [piece]
        else:
            parts = spans(len(positions), 1 + _PIECE_ENTRIES // width)
            sifted = run(lambda span: sift(*(array[span] for array in found)), parts, thread_count(self.index.n_jobs))
            pieces = [piece for piece, _ in sifted]
            again = np.concatenate([span.start + cut for span, (_, cut) in zip(parts, sifted, strict=True)])
        for piece in pieces:
            if len(piece.queries):
                yield piece
        if len(again):
            yield from self._go_back(queries, positions, again, limits, k, width)

    def _go_back(
        self, queries: Any, positions: Integers, again: Integers, limits: Floats, k: int, width: int
    ) -> Iterator[Neighborhoods]:
        """Fetch the rest of the ties: by radius, which is fastest, or else with a larger k.

        A GPU has no radius search. In a large index one can take only a few queries at once, which pays only after a
        larger k has failed.
        """
        self.group_equal_rows()
        safe, width = self._safe_count(), max(32, 4 * width)
        if self.index.device == "cpu" and (safe > 16 or width > _CROWD):
            yield from self._by_radius(queries, positions, again, limits, 8 * safe)
            return
        for span in spans(len(again), min(1 + _BLOCK_ENTRIES // width, _copied_at_once(queries))):
            yield from self._complete(queries[again[span]], positions[again[span]], k, width)


def _sift(
    groups: Duplicates | None,
    k: int,
    is_all: bool,
    distances: Floats,
    indices: Integers,
    positions: Integers,
    limits: Floats,
) -> tuple[Neighborhoods, Integers]:
    """The neighbourhoods that a search completed, and which queries are left. It writes where their ties end."""
    count, width = distances.shape
    distances, indices, bounds = distances.ravel(), indices.ravel(), _NO_GROUPS if groups is None else groups.offsets
    offsets, counts, order = np.empty(count + 1, np.int64), np.empty(count * width, np.int64), np.empty(count, np.int64)
    kept = kernels.sift(distances, indices, width, bounds, k, is_all, (offsets, counts, order, limits))
    used, closed = slice(offsets[kept]), positions if kept == count else positions.take(order[:kept])
    piece = Neighborhoods(closed, offsets[: kept + 1], distances[used], indices[used], counts[used], groups)
    return piece, order[kept:][::-1]


def _copied_at_once(queries: Any) -> int:
    return queries.shape[0] if is_sparse(queries) else 1 + 4 * _BLOCK_ENTRIES // queries.shape[1]
