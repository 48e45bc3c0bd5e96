"""The first step of a vote: find each query's neighbours, with every row that ties with the last of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.neighbors import kernels
from nearkin.search import Index
from nearkin.search.duplicates import Duplicates
from nearkin.search.inputs import as_radii, is_sparse, sample_rows
from nearkin.search.results import Floats, Integers, Matches
from nearkin.search.threads import spans

#: The most neighbours that one search returns, over all its queries.
_BLOCK_ENTRIES = 1 << 20
#: The fewest queries from which the needs of the others are estimated.
_PROBE = 256
_NO_GROUPS = np.empty(0, np.int64)


def offsets_of(lengths: NDArray[Any]) -> Integers:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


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

    It asks for one row more than it needs, and goes back with a larger k for the queries at which that row ties. Once
    it has met a tie it searches groups of equal rows, so that a row with a million copies costs as much as any other.
    Queries are a checked array or CSR matrix, or None for the training rows, each without itself.
    """

    def __init__(self, index: Index) -> None:
        self.index = index
        self._grouped: tuple[Index, Duplicates | None] | None = None

    def nearest(self, queries: Any, k: int) -> Iterator[Neighborhoods]:
        """All rows that are nearer than the k-th or tied with it, and at least one more if there is one."""
        leave_out = queries is None
        queries, k = (self.index.rows, k + 1) if leave_out else (queries, k)
        if self.index.metric.name == "precomputed" and is_sparse(queries):
            pieces = self._stored(queries, k)
        elif queries.shape[0] * k < _PROBE:
            pieces = self._complete(queries, np.arange(queries.shape[0]), k, k + 1)
        else:
            pieces = self._blocks(queries, k)
        return map(Neighborhoods.without_own_rows, pieces) if leave_out else pieces

    def within(self, queries: Any, radius: Any) -> Iterator[Neighborhoods]:
        """All rows at no more than ``radius``, which may differ from query to query. The pieces come in order."""
        leave_out = queries is None
        queries = self.index.rows if leave_out else queries
        start, size, radii = 0, _PROBE, as_radii(radius, queries.shape[0])
        while start < queries.shape[0]:
            index, groups = self._grouped or (self.index, None)
            matches = index.matches(queries[start : start + size], radii[start : start + size])
            piece = _from_matches(matches, start, groups)._replace(radius=float(radii[start]))
            yield piece.without_own_rows() if leave_out else piece
            found = 1 + len(matches.indices) // size
            if found > _PROBE:
                self._group()
            start, size = start + size, min(16 * size, 1 + _BLOCK_ENTRIES // found)

    def _group(self) -> None:
        if self._grouped is None:
            self._grouped = self.index.distinct()

    def _stored(self, graph: Any, k: int) -> Iterator[Neighborhoods]:
        """A graph of distances holds its neighbourhoods already, and there is nothing to go back for."""
        self.index.query(graph[[np.diff(graph.indptr).argmin()]], k)  # raises if a row has too few
        yield _from_matches(self.index.matches(graph, np.inf), 0, None)

    def _blocks(self, queries: Any, k: int) -> Iterator[Neighborhoods]:
        """Search block by block, each time asking for as many rows as nine in ten queries of the last block needed."""
        n_queries, start, width = queries.shape[0], 0, k + 1
        size = max(_PROBE, n_queries // 16) if n_queries >= 4 * _PROBE and _is_coarse(queries) else n_queries
        while start < n_queries:
            stop = min(n_queries, start + size, start + 1 + _BLOCK_ENTRIES // width)
            offsets = []
            for piece in self._complete(queries[start:stop], np.arange(start, stop), k, width):
                offsets.append(piece.offsets)
                yield piece
            if stop < n_queries:
                needed = np.bincount(np.concatenate([np.diff(part) for part in offsets])).cumsum()
                width = max(k + 1, int(np.searchsorted(needed, 0.9 * needed[-1])))
            start, size = stop, n_queries

    def _complete(self, queries: Any, positions: Integers, k: int, width: int) -> Iterator[Neighborhoods]:
        """Search ``width`` entries for each query, and again with more for those whose last entry still ties."""
        index, groups = self._grouped or (self.index, None)
        count, width = len(positions), min(width, len(index))
        found = index.query(queries, width)
        distances, indices = found[0].ravel(), found[1].ravel()
        offsets, counts, order = out = (
            np.empty(count + 1, np.int64),
            np.empty(count * width, np.int64),
            positions.copy(),
        )
        bounds = _NO_GROUPS if groups is None else groups.offsets
        kept = kernels.sift(distances, indices, width, bounds, k, width == len(index), out)
        if kept:
            used = slice(offsets[kept])
            closed = positions if kept == count else positions[order[:kept]]
            yield Neighborhoods(closed, offsets[: kept + 1], distances[used], indices[used], counts[used], groups)
        if kept < count:
            self._group()
            again, width = order[kept:][::-1], max(32, 4 * width)
            cells = width if is_sparse(queries) else max(width, queries.shape[1] // 4)
            for span in spans(len(again), 1 + _BLOCK_ENTRIES // cells):
                yield from self._complete(queries[again[span]], positions[again[span]], k, width)


def _is_coarse(queries: Any) -> bool:
    """Whether values repeat so much that distances are likely to tie."""
    sample = queries[sample_rows(queries.shape[0], _PROBE)]
    return is_sparse(sample) or 2 * len(np.unique(sample[:, :16])) < sample[:, :16].size


def _from_matches(matches: Matches, start: int, groups: Duplicates | None) -> Neighborhoods:
    positions = np.arange(start, start + len(matches.offsets) - 1)
    rows = matches.indices
    counts = np.ones_like(rows) if groups is None else groups.offsets[rows + 1] - groups.offsets[rows]
    return Neighborhoods(positions, *matches, counts, groups)
