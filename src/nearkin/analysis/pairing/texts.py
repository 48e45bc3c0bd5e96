"""The texts of all rows: their cosines, and the search for the rows with the highest."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin.analysis.pairing.grams import gram_vectors, word_vectors
from nearkin.kernels.texts import all_products, list_best_rows, pair_products
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run, spans, thread_count

_QUERIES_AT_ONCE = 1_000
#: A search visits about this many entries of an inverted index, but each query gets at least the second number.
_VISITS, _FEWEST_VISITS = 400_000_000, 2_000
#: That of words may get so many times more, which a common first name needs. Most queries use far fewer.
_WORDS_FACTOR = 4
#: An index lists so many times more rows than were asked for, since its rare terms alone give only a rough order.
_SHORTLIST_FACTOR = 2


class Texts:
    """All text columns of a row share one vector, so a first name in the column of surnames is still found.

    ``effort`` scales the work of a search that does not measure every pair.
    """

    def __init__(self, columns: Sequence[pl.Series], weights: Sequence[float], effort: float = 1) -> None:
        self._columns, self._weights, self._effort = columns, weights, effort
        self.grams = gram_vectors(columns, weights)

    @cached_property
    def _words(self) -> sparse.csr_array:
        return word_vectors(self._columns, self._weights)

    def cosines(self, queries: Integers, rows: Integers) -> Floats:
        """The cosine of each pair. It is quickest where the pairs of one query stand together."""
        found = np.empty(len(queries))
        pair_products(_parts(self.grams), queries, rows, np.zeros(self.grams.shape[1]), found)
        return found

    def cosines_to(self, rows: Integers) -> Callable[[Integers], Floats]:
        """A function that gives the cosines of some queries with all of these rows, as a matrix."""
        postings = _parts(self.grams[rows].tocsc())

        def measure(queries: Integers) -> Floats:
            all_products(_parts(self.grams), queries, postings, found := np.zeros((len(queries), len(rows))))
            return found

        return measure

    def shortlists(self, queries: Integers, rows: Integers, k: int) -> Integers:
        """For each query, the places of some ``rows`` among which its k most alike are likely to be. Some may repeat.

        They share its rarer grams, which survive a misspelling, or its words, which reach all of its cells at little
        cost. The more queries there are, the fewer of each one's terms are looked up.
        """
        width = min(max(k, int(self._effort * _SHORTLIST_FACTOR * k)), len(rows))
        visits = int(self._effort * max(_FEWEST_VISITS, _VISITS // len(queries)))
        indexes = (self.grams, visits), (self._words, _WORDS_FACTOR * visits)
        return np.hstack([_sharing_terms(*index, queries, rows, width) for index in indexes])


def _sharing_terms(vectors: sparse.csr_array, visits: int, queries: Integers, rows: Integers, width: int) -> Integers:
    postings = _parts(vectors[rows].tocsc())
    shortlist = np.tile(np.arange(width), (len(queries), 1))  # these stay where too few rows share a term

    def search(span: slice) -> None:
        scratch = np.zeros(len(rows), np.float32), np.empty(len(rows) + 1, np.int64), np.empty(width, np.float32)
        list_best_rows(_parts(vectors), queries[span], postings, visits, scratch, shortlist[span])

    run(search, spans(len(queries), _QUERIES_AT_ONCE), thread_count(None))
    return shortlist


def _parts(matrix: Any) -> tuple[Any, Any, Any]:
    return matrix.indptr, matrix.indices, matrix.data
