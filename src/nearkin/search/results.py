"""The shapes of answers, and how the answers of several parts of the data merge."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Nearest = tuple[Floats, Integers]

_MOVED_AT_ONCE = 1 << 16


def offsets_of(lengths: NDArray[Any]) -> Integers:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


class Matches(NamedTuple):
    """Any number of neighbours for each query, laid end to end and ordered by (distance, row).

    Those of query ``i`` are at ``offsets[i]:offsets[i + 1]``.
    """

    offsets: Integers
    distances: Floats
    indices: Integers

    @classmethod
    def from_counts(cls, counts: NDArray[Any], distances: Floats, indices: Integers) -> "Matches":
        return cls(offsets_of(counts), distances, indices)

    @classmethod
    def from_pairs(cls, n_queries: int, queries: NDArray[Any], distances: Floats, indices: Integers) -> "Matches":
        """Order (query, distance, row) triples that come in any order."""
        order = np.lexsort((indices, distances, queries))
        return cls.from_counts(np.bincount(queries, minlength=n_queries), distances[order], indices[order])

    @classmethod
    def chain(cls, parts: Sequence["Matches"]) -> "Matches":
        """Join the answers to consecutive blocks of queries."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((part.counts, part.distances, part.indices) for part in parts), strict=True)
        return cls.from_counts(*map(np.concatenate, columns))

    @classmethod
    def scattered(cls, parts: Sequence["Matches"], order: Integers) -> "Matches":
        """Join the answers to consecutive blocks of the queries ``order``, in the order of the queries' numbers."""
        counts, start = np.empty(len(order), np.int64), 0
        counts[order] = np.concatenate([part.counts for part in parts])
        whole = cls.from_counts(counts, np.empty(counts.sum()), np.empty(counts.sum(), np.int64))
        for part in parts:
            shifts = whole.offsets[order[start : (start := start + len(part.offsets) - 1)]] - part.offsets[:-1]
            places = np.arange(len(part.indices)) + np.repeat(shifts, part.counts)
            whole.distances[places], whole.indices[places] = part.distances, part.indices
        return whole

    @property
    def counts(self) -> Integers:
        return np.diff(self.offsets)

    @property
    def queries(self) -> Integers:
        """The query that each match belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.counts)

    def where(self, kept: NDArray[np.bool_]) -> "Matches":
        return Matches(offsets_of(kept)[self.offsets], self.distances[kept], self.indices[kept])

    def filled(self, which: NDArray[np.bool_], others: "Matches") -> "Matches":
        """These matches, with ``others`` given to the queries ``which``, which have none."""
        counts = self.counts
        counts[which] = others.counts
        from_others = np.repeat(which, counts)
        merged = Matches.from_counts(counts, np.empty(len(from_others)), np.empty(len(from_others), np.int64))
        for column, own, other in zip(merged[1:], self[1:], others[1:], strict=True):
            column[from_others], column[~from_others] = other, own
        return merged

    def without_own_rows(self) -> "Matches":
        """For queries that are the rows themselves, the matches with other rows. They are moved together in place."""
        counts, used = self.counts, 0
        for start in range(0, len(self.indices), _MOVED_AT_ONCE):
            entries = slice(start, start + _MOVED_AT_ONCE)
            first, last = np.searchsorted(self.offsets, [start, entries.stop], "right")
            lengths = np.diff(self.offsets[first - 1 : last + 1].clip(start, entries.stop))
            owners = np.repeat(np.arange(first - 1, first - 1 + len(lengths)), lengths)
            kept = self.indices[entries] != owners
            counts[owners[~kept]] -= 1
            for column in (self.distances, self.indices):
                others = column[entries][kept]
                column[used : used + len(others)] = others
            used += len(others)
        return Matches.from_counts(counts, self.distances[:used], self.indices[:used])

    def split(self, values: NDArray[Any]) -> NDArray[np.object_]:
        """One array for each query, out of ``distances``, ``indices`` or anything aligned with them."""
        pieces = (values[start:stop] for start, stop in pairwise(self.offsets.tolist()))
        return np.fromiter(pieces, dtype=object, count=len(self.offsets) - 1)


def merge_nearest(parts: Sequence[Nearest], k: int) -> Nearest:
    """The k nearest over several parts of the data, which answer in the row numbers of the whole."""
    distances = np.hstack([distances for distances, _ in parts])
    indices = np.hstack([indices for _, indices in parts])
    places = first_in_order(distances, indices, k)
    return distances.take(places), indices.take(places)


def first_in_order(distances: Floats, rows: Integers, k: int) -> Integers:
    """The flat places of the first k of each line, by (distance, row)."""
    return np.lexsort((rows, distances))[:, :k] + np.arange(len(rows))[:, None] * rows.shape[1]


def without_own(nearest: Nearest, spare: Any) -> Nearest:
    """The k + 1 nearest of all rows, less each row itself or, where it is not among them, the one at ``spare``."""
    (distances, found), own = nearest, np.arange(len(nearest[0]))
    kept = found != own[:, None]
    kept[own, spare] &= ~kept.all(axis=1)
    shape = len(own), found.shape[1] - 1
    return distances[kept].reshape(shape), found[kept].reshape(shape)


def merge_within(parts: Sequence[Matches]) -> Matches:
    """All matches over several parts of the data, which answer in the row numbers of the whole."""
    return Matches.from_pairs(
        len(parts[0].counts),
        np.concatenate([part.queries for part in parts]),
        np.concatenate([part.distances for part in parts]),
        np.concatenate([part.indices for part in parts]),
    )
