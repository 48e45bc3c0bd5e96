"""Sparse rows, searched through their columns.

Each of these metrics sums a term over the columns, and the term is 0 where both cells are. So::

    total(q, x) = total(q, 0) + total(0, x) + Σ term(qⱼ, xⱼ) − term(qⱼ, 0) − term(0, xⱼ)

with the last sum over the columns that both rows use, which an inverted index lists. Cancellation makes that an
estimate; less its largest possible error it is a lower bound. The distance itself comes from merging the two rows.
Chebyshev is no sum, so under it every pair is merged.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.kernels.postings import Postings
from nearkin.search import costs
from nearkin.search.generic import cosine, terms
from nearkin.search.generic.measure import BoundedMeasure, canonical, undefined_last
from nearkin.search.generic.select import answer_of
from nearkin.search.generic.terms import MISMATCH, PRODUCT, Lines, Term
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Integers, Nearest

_EPSILON = float(np.finfo(np.float64).eps)
_UNDERFLOW = 1e-290


class Block(NamedTuple):
    """Rows as the metric sees them. ``sizes`` holds each row's total against a row of zeros."""

    lines: Lines
    sizes: Floats
    longest: int
    is_whole: bool


class Inverted(BoundedMeasure):
    cells, keeps_sparse = 1 << 19, True

    def __init__(self, rows: Any, metric: Metric) -> None:
        from scipy.sparse import csr_array

        self.n_rows, self._n_queries = rows.shape[0], 0
        kind, self.ending = (getattr(terms, name) for name in metric.kind.sparse_terms)
        factors, ones = metric.factors(), np.broadcast_to(1.0, rows.shape[1])
        self.weights = ones if factors is None else factors
        # Cosine weighs the columns before it normalises, which leaves no weights for the term.
        self.term = Term(kind, metric.p, ones if self.ending == terms.COSINE else self.weights)
        self.keeps_whole = self.ending not in (terms.MINKOWSKI, terms.CHEBYSHEV, terms.COSINE) and (
            factors is None or _is_whole(factors)
        )
        self.total_weight = rows.shape[1] if factors is None else np.cumsum(factors)[-1]
        self.rows = self.prepare(rows)
        offsets, places, values = self.rows.lines
        # Hashed features leave most columns empty. Those then share one slot, so that memory follows the cells.
        self.used = np.unique(places).astype(np.int64) if rows.shape[1] > 8 * len(places) else None
        shape = rows.shape if self.used is None else (self.n_rows, len(self.used) + 1)
        self.columns = Lines.of(csr_array((values, self._slots(places), offsets), shape=shape).tocsc())

    def prepare(self, queries: Any) -> Block:
        matrix = canonical(queries)
        lines, sizes = Lines.of(matrix), np.empty(matrix.shape[0])
        if self.ending == terms.JACCARD:
            lines.values[:] = 1
        elif self.ending == terms.COSINE:
            terms.normalise(lines, self.weights)
        terms.sum_alone(self.term, lines, sizes)
        is_whole = self.keeps_whole and sizes.max() < 2**50 and (self.term.kind == MISMATCH or _is_whole(lines.values))
        return Block(lines, sizes, int(np.diff(matrix.indptr).max()), is_whole)

    def is_exact(self, queries: Block) -> bool:
        """Small whole numbers add up without rounding, and products need no cancellation."""
        return self.term.kind == PRODUCT or (self.rows.is_whole and queries.is_whole)

    def has_quick_nearest(self, queries: Any) -> bool:
        if self.ending != terms.COSINE or not is_sparse(queries) or queries.data.min(initial=0) < 0:
            return False
        self._n_queries += queries.shape[0]
        return self._n_queries >= costs.FEWEST_POSTINGS_QUERIES and self._postings is not None

    @cached_property
    def _postings(self) -> Postings | None:
        return None if self.columns.values.min(initial=0) < 0 else cosine.postings_of(self.columns, self.n_rows)

    def nearest(self, queries: Block, k: int) -> Nearest:
        assert self._postings
        collector, slots = Collector.empty(len(queries.sizes), k), self._slots(queries.lines.places).astype(np.int64)
        cosine.collect(self.term, self.rows.lines, self._postings, queries.lines, slots, collector)
        return answer_of(collector)

    def matrix(self, queries: Block) -> Floats:
        shape = len(queries.sizes), self.n_rows
        if self.ending == terms.CHEBYSHEV:
            return np.zeros(shape)
        # No partial sum exceeds the total plus twice the sizes, and each term takes a few roundings.
        error = 0.0 if self.is_exact(queries) else 16 * _EPSILON * (queries.longest + self.rows.longest + 4)
        totals, slots = np.empty(shape), self._slots(queries.lines.places).astype(np.int64)
        if self.ending == terms.COSINE:
            terms.sum_shared(self.term._replace(kind=PRODUCT), queries.lines, self.columns, slots, totals)
            terms.bound_cosines(totals, error)
            return totals
        terms.sum_shared(self.term, queries.lines, self.columns, slots, totals)
        if self.term.kind == PRODUCT:
            return undefined_last(totals)
        terms.add_sizes(totals, queries.sizes, self.rows.sizes, 1 - error, _UNDERFLOW if error else 0.0)
        if self.ending == terms.JACCARD:  # a mismatch counts in one of the two sizes, and a match in both
            either = (np.add.outer(queries.sizes, self.rows.sizes) + totals) * ((1 + 4 * error) / 2)
            return np.divide(totals, either, out=totals, where=either > 0)
        if self.ending == terms.MINKOWSKI:
            with np.errstate(over="ignore"):
                return totals ** (1 / self.term.power) * (1 - error)
        return np.sqrt(totals, out=totals) if self.ending == terms.EUCLIDEAN else self._scaled(totals)

    def pairs(self, queries: Block, query_numbers: Integers, row_numbers: Integers) -> Floats:
        distances = np.empty(len(row_numbers))
        terms.measure_pairs(
            self.term, self.ending, queries.lines, self.rows.lines, query_numbers, row_numbers, distances
        )
        return self._scaled(undefined_last(distances))

    def _slots(self, places: Any) -> Any:
        if self.used is None:
            return places
        places = places.astype(np.int64)
        first, after = self.used.searchsorted(places, "left"), self.used.searchsorted(places, "right")
        return np.where(after > first, first, len(self.used))

    def _scaled(self, totals: Floats) -> Floats:
        return np.divide(totals, self.total_weight, out=totals) if self.ending == terms.HAMMING else totals


def _is_whole(values: Floats) -> bool:
    return all(np.array_equal(part, np.rint(part)) for part in (values[:64], values))  # most fail on the first few
