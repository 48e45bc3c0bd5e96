"""Distances among the rows of both tables: between points, or between points with text beside them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nearkin.analysis.pairing.pairs import Pairs
from nearkin.analysis.pairing.texts import Texts
from nearkin.kernels.assignment import add_terms
from nearkin.search import Index
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run, spans, thread_count

#: Gives the distances from some queries to fixed rows, as a matrix.
Measure = Callable[[Integers], Floats]

#: A search with text measures every pair, and so is exact, if there are at most this many.
MOST_MEASURED_PAIRS = 50_000_000
#: A larger one measures so many more rows than were asked for, by the text and again by the other columns.
_SPARE_CANDIDATES = 10
#: It lists at most so many rows within a radius.
MOST_WITHIN = 50
_PAIRS_AT_ONCE, _QUERIES_AT_ONCE = 1 << 20, 1_000
#: The float32 vector of a text gives a cosine with itself that is this near to 1.
_COSINE_ROUNDING = 1e-6


class PairingSpace(Protocol):
    """Pairs are places in ``queries`` and ``rows``, in the order of ``Pairs.by_query``. A row may find itself."""

    def nearest(self, queries: Integers, rows: Integers, k: int) -> Pairs: ...
    def within(self, queries: Integers, rows: Integers, radius: float) -> Pairs: ...
    def measure_to(self, rows: Integers) -> Measure: ...
    def is_exact(self, n_queries: int, n_rows: int) -> bool: ...


def blocks(n_queries: int, n_rows: int) -> list[slice]:
    """Runs of queries whose distances to all rows take little memory."""
    return spans(n_queries, max(1, _PAIRS_AT_ONCE // n_rows))


@dataclass(frozen=True, eq=False)
class PointSpace:
    points: NDArray[Any]
    settings: dict[str, Any]  # the arguments of Index

    def _at(self, rows: Integers) -> NDArray[Any]:
        """The points of some rows, without a copy if those are consecutive."""
        return self.points[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else self.points[rows]

    def _index(self, rows: Integers) -> Index:
        return Index(self._at(rows), copy=False, **self.settings)

    @cached_property
    def metric(self) -> Metric:
        return self._index(np.arange(1)).metric

    def is_exact(self, n_queries: int, n_rows: int) -> bool:
        return True

    def nearest(self, queries: Integers, rows: Integers, k: int) -> Pairs:
        distances, places = self._index(rows).query(self._at(queries), min(k, len(rows)))
        return Pairs.from_lists(places, distances)

    def within(self, queries: Integers, rows: Integers, radius: float) -> Pairs:
        matches = self._index(rows).matches(self._at(queries), radius)
        return Pairs(matches.queries, matches.indices, matches.distances)

    def measure_to(self, rows: Integers) -> Measure:
        if not self.metric.kind.is_minkowski or self.metric.p not in (1, 2):
            return self._measure_by_search(rows)
        columns = np.ascontiguousarray(self.points[rows].T, np.float64)

        def measure(queries: Integers) -> Floats:
            totals, points = np.zeros((len(queries), len(rows))), np.ascontiguousarray(self.points[queries], np.float64)
            add_terms(points, columns, self._factors, self.metric.p == 2, totals)
            return np.sqrt(totals, out=totals) if self.metric.p == 2 else totals

        return measure

    def _measure_by_search(self, rows: Integers) -> Measure:
        index = self._index(rows)

        def measure(queries: Integers) -> Floats:
            distances, places = index.query(self.points[queries], len(rows))
            np.put_along_axis(matrix := np.empty(distances.shape), places, distances, axis=1)
            return matrix

        return measure

    def of_pairs(self, queries: Integers, rows: Integers) -> Floats:
        """The distance of each pair, under a Minkowski metric."""
        parts = (
            np.linalg.norm(
                (self.points[queries[span]] - self.points[rows[span]]) * self._factors, self.metric.p, axis=1
            )
            for span in blocks(len(queries), self.points.shape[1])
        )
        return np.concatenate([np.empty(0), *parts])

    @cached_property
    def _factors(self) -> Floats:
        """What each column is multiplied by."""
        factors = self.metric.factors()
        return np.ones(self.points.shape[1]) if factors is None else np.array(factors, np.float64)


@dataclass(frozen=True, eq=False)
class TextSpace:
    """Text beside other columns, under a Minkowski metric.

    The text adds ``2 * weight * (1 - cosine)`` to the sum of the columns' terms. So cells with nothing in common are as
    far apart as two labels are, with their columns of 0 and 1.
    """

    texts: Texts
    weight: float  # of all text columns together
    others: PointSpace | None
    power: float

    def is_exact(self, n_queries: int, n_rows: int) -> bool:
        return n_queries * n_rows <= MOST_MEASURED_PAIRS

    def nearest(self, queries: Integers, rows: Integers, k: int) -> Pairs:
        k = min(k, len(rows))
        if self.is_exact(len(queries), len(rows)):
            return self._under(queries, rows, lambda distances: np.partition(distances, k - 1)[:, k - 1 : k], k)
        return self._among_candidates(queries, rows, k)

    def within(self, queries: Integers, rows: Integers, radius: float) -> Pairs:
        if self.is_exact(len(queries), len(rows)):
            return self._under(queries, rows, lambda _: radius, len(rows))
        return self.nearest(queries, rows, MOST_WITHIN).within(radius)

    def measure_to(self, rows: Integers) -> Measure:
        cosines_of = self.texts.cosines_to(rows)
        measure_others = self.others.measure_to(rows) if self.others else lambda _: 0.0
        return lambda queries: self._joined(cosines_of(queries), measure_others(queries))

    def _under(self, queries: Integers, rows: Integers, limits: Callable[[Floats], Any], most: int) -> Pairs:
        """Up to ``most`` pairs for each query, at no more than the limit that its distances to all rows give."""
        measure = self.measure_to(rows)

        def search(span: slice) -> Pairs:
            distances = measure(queries[span])
            kept = np.nonzero(distances <= limits(distances))
            pairs = Pairs(span.start + kept[0], kept[1], distances[kept]).by_query()
            return pairs.take(pairs.ranks() <= most)

        return Pairs.chain(run(search, blocks(len(queries), len(rows)), thread_count(None)))

    def _among_candidates(self, queries: Integers, rows: Integers, k: int) -> Pairs:
        lists = [self.texts.shortlists(queries, rows, k + _SPARE_CANDIDATES)]
        if self.others:
            lists.append(self.others.nearest(queries, rows, k + _SPARE_CANDIDATES).rows.reshape(len(queries), -1))

        def search(span: slice) -> Pairs:
            listed = np.hstack([found[span] for found in lists])
            at, places, _ = Pairs.from_lists(listed, np.empty(listed.shape)).distinct()
            asking, found = queries[span][at], rows[places]
            others = self.others.of_pairs(asking, found) if self.others else 0.0
            pairs = Pairs(span.start + at, places, self._joined(self.texts.cosines(asking, found), others)).by_query()
            return pairs.take(pairs.ranks() <= k)

        return Pairs.chain(run(search, spans(len(queries), _QUERIES_AT_ONCE), thread_count(None)))

    def _joined(self, cosine: Floats, others: Any) -> Floats:
        terms = np.where(cosine > 1 - _COSINE_ROUNDING, 0, 2 * self.weight * (1 - cosine))
        return (terms + others**self.power) ** (1 / self.power)
