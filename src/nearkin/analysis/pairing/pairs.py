"""Pairs of rows with their distances."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearkin.search.results import Floats, Integers


class Pairs(NamedTuple):
    queries: Integers
    rows: Integers
    distances: Floats

    @classmethod
    def from_lists(cls, rows: Integers, distances: Floats) -> "Pairs":
        """From a line of rows, and one of distances, for each query."""
        return cls(np.repeat(np.arange(len(rows)), rows.shape[1]), rows.ravel(), distances.ravel())

    @classmethod
    def chain(cls, parts: Iterable["Pairs"]) -> "Pairs":
        empty = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, which: Any) -> "Pairs":
        return Pairs(self.queries[which], self.rows[which], self.distances[which])

    def within(self, radius: float) -> "Pairs":
        return self.take(self.distances <= radius)

    def named(self, queries: Integers, rows: Integers) -> "Pairs":
        """These pairs of places in two lists, as pairs of what the lists hold."""
        return Pairs(queries[self.queries], rows[self.rows], self.distances)

    def swapped(self) -> "Pairs":
        return Pairs(self.rows, self.queries, self.distances)

    def distinct(self) -> "Pairs":
        """Each pair once, ordered by query and then by row."""
        return self.take(np.unique(self.queries << 32 | self.rows, return_index=True)[1])

    def by_query(self) -> "Pairs":
        """Ordered by query, then by distance, then by row."""
        return self.take(np.lexsort((self.rows, self.distances, self.queries)))

    def ranks(self) -> Integers:
        """Each pair's place among those of its query, from 1. They must be in the order of ``by_query``."""
        return np.arange(1, len(self.queries) + 1) - np.searchsorted(self.queries, self.queries)
