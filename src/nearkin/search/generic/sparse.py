"""Sparse rows, searched through their columns.

Each of these metrics sums a term over the columns, and the term is 0 where both cells are. So::

    total(q, x) = total(q, 0) + total(0, x) + Σ term(qⱼ, xⱼ) − term(qⱼ, 0) − term(0, xⱼ)

with the last sum over the columns that both rows use, which an inverted index lists. Cancellation makes that an
estimate; less its largest possible error it is a lower bound. The distance itself comes from merging the two rows,
which adds the terms in the order of the dense kernels.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.jit import helper, kernel
from nearkin.search.generic.measure import BoundedMeasure, canonical, undefined_last
from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Integers

SQUARE, ABSOLUTE, MISMATCH, PRODUCT = range(4)
TERMS = {
    "euclidean": SQUARE,
    "sqeuclidean": SQUARE,
    "seuclidean": SQUARE,
    "cosine": SQUARE,
    "manhattan": ABSOLUTE,
    "hamming": MISMATCH,
    "jaccard": MISMATCH,
    "inner_product": PRODUCT,
}
_EPSILON = float(np.finfo(np.float64).eps)
_UNDERFLOW = 1e-290


class Lines(NamedTuple):
    """The rows of a CSR matrix or the columns of a CSC one, in the one set of types that the kernels take."""

    offsets: NDArray[np.uint64]
    places: NDArray[np.uint32]
    values: Floats

    @classmethod
    def of(cls, matrix: Any) -> "Lines":
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)


class Block(NamedTuple):
    """Rows as the metric sees them. ``sizes`` holds each row's total against a row of zeros."""

    lines: Lines
    sizes: Floats
    longest: int
    is_whole: bool


class Inverted(BoundedMeasure):
    cells = 1 << 19

    def __init__(self, rows: Any, metric: Metric) -> None:
        from scipy.sparse import csr_array

        self.name, self.shape = str(metric.name), rows.shape
        factors = metric.factors()
        self.weights = np.ones(rows.shape[1]) if factors is None else factors
        # Cosine weighs the columns before it normalises, which leaves none for the term.
        self.factors = np.ones(rows.shape[1]) if self.name == "cosine" else self.weights
        self.term, self.has_whole_factors = TERMS[self.name], _is_whole(self.factors)
        self.total_weight = np.cumsum(self.factors)[-1]
        self.rows = self.prepare(rows)
        offsets, places, values = self.rows.lines
        self.columns = Lines.of(csr_array((values, places, offsets), shape=self.shape).tocsc())

    def prepare(self, queries: Any) -> Block:
        matrix = canonical(queries)
        lines, sizes = Lines.of(matrix), np.empty(matrix.shape[0])
        if self.name == "jaccard":
            lines.values[:] = 1
        elif self.name == "cosine":
            _normalise(lines, self.weights)
        _sum_alone(self.term, lines, self.factors, sizes)
        is_whole = self.has_whole_factors and sizes.max() < 2**50 and (self.term == MISMATCH or _is_whole(lines.values))
        return Block(lines, sizes, int(np.diff(matrix.indptr).max()), is_whole)

    def is_exact(self, queries: Block) -> bool:
        """Small whole numbers add up without rounding, and products need no cancellation."""
        return self.term == PRODUCT or (self.rows.is_whole and queries.is_whole)

    def matrix(self, queries: Block) -> Floats:
        # No partial sum exceeds twice the two sizes, and each term takes a few roundings.
        error = 0.0 if self.is_exact(queries) else 16 * _EPSILON * (queries.longest + self.rows.longest + 4)
        totals = np.empty((len(queries.sizes), self.shape[0]))
        if self.name == "cosine":
            _sum_shared(PRODUCT, queries.lines, self.columns, self.factors, totals)
            _bound_cosines(totals, error)
            return totals
        _sum_shared(self.term, queries.lines, self.columns, self.factors, totals)
        if self.term != PRODUCT:
            _add_sizes(totals, queries.sizes, self.rows.sizes, 1 - error, _UNDERFLOW if error else 0.0)
        if self.name == "jaccard":  # a mismatch counts in one of the two sizes, and a match in both
            either = (np.add.outer(queries.sizes, self.rows.sizes) + totals) * ((1 + 2 * error) / 2)
            return _ratio(totals, either)
        return self._finish(totals)

    def pairs(self, queries: Block, query_numbers: Integers, row_numbers: Integers) -> Floats:
        totals, weights, products = np.empty((3, len(row_numbers)))
        numbers = np.ascontiguousarray(query_numbers), np.ascontiguousarray(row_numbers)
        _sum_merged(self.term, queries.lines, self.rows.lines, self.factors, *numbers, totals, weights, products)
        if self.name == "cosine":
            return np.where(products == 0, 1, np.minimum(totals / 2, 2))
        return _ratio(totals, weights) if self.name == "jaccard" else self._finish(totals)

    def _finish(self, totals: Floats) -> Floats:
        if self.name in ("euclidean", "seuclidean"):
            return np.sqrt(totals, out=totals)
        if self.name == "hamming":
            return np.divide(totals, self.total_weight, out=totals)
        return undefined_last(totals) if self.term == PRODUCT else totals


def _is_whole(values: Floats) -> bool:
    return all(np.array_equal(part, np.rint(part)) for part in (values[:64], values))  # most fail on the first few


def _ratio(totals: Floats, either: Floats) -> Floats:
    return np.divide(totals, either, out=totals, where=either > 0)


@helper
def _term(term: int, first: float, second: float, factor: float) -> float:
    if term == PRODUCT:
        return -(first * factor) * (second * factor)
    if term == MISMATCH:
        return factor if first != second else 0.0
    gap = abs(first - second) * factor
    return gap * gap if term == SQUARE else gap


@kernel
def _normalise(rows: Lines, weights: Floats) -> None:
    for row in range(len(rows.offsets) - 1):
        entries = range(rows.offsets[row], rows.offsets[row + 1])
        largest = total = 0.0
        for entry in entries:
            rows.values[entry] *= weights[rows.places[entry]]
            largest = max(largest, abs(rows.values[entry]))
        if largest > 0:
            scale = 1.0 if 1e-100 < largest < 1e100 else largest  # keeps the squares in range
            for entry in entries:
                total += (rows.values[entry] / scale) ** 2
            for entry in entries:
                rows.values[entry] = rows.values[entry] / scale / np.sqrt(total)


@kernel
def _sum_alone(term: int, rows: Lines, factors: Floats, sizes: Floats) -> None:
    for row in range(len(sizes)):
        total = 0.0
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            total += _term(term, rows.values[entry], 0.0, factors[rows.places[entry]])
        sizes[row] = total


@kernel
def _sum_shared(term: int, queries: Lines, columns: Lines, factors: Floats, totals: Floats) -> None:
    for query in range(len(totals)):
        for row in range(totals.shape[1]):
            totals[query, row] = 0.0
        for entry in range(queries.offsets[query], queries.offsets[query + 1]):
            column, value = queries.places[entry], queries.values[entry]
            factor, cells = factors[column], range(columns.offsets[column], columns.offsets[column + 1])
            if term in (SQUARE, PRODUCT):
                scaled = value * factor * (2.0 if term == SQUARE else 1.0)
                for cell in cells:
                    totals[query, columns.places[cell]] -= scaled * (columns.values[cell] * factor)
            else:
                alone = _term(term, value, 0.0, factor)
                for cell in cells:
                    other = columns.values[cell]
                    change = _term(term, value, other, factor) - alone - _term(term, 0.0, other, factor)
                    totals[query, columns.places[cell]] += change


@kernel
def _add_sizes(totals: Floats, query_sizes: Floats, row_sizes: Floats, share: float, margin: float) -> None:
    for query in range(len(totals)):
        for row in range(totals.shape[1]):
            bound = (query_sizes[query] + row_sizes[row]) * share + totals[query, row] - margin
            totals[query, row] = bound if 0 < bound < np.inf else 0.0  # an overflow excludes nothing


@kernel
def _bound_cosines(totals: Floats, error: float) -> None:
    """Rows that share no column are at exactly 1, so that however many there are, they tie without being measured."""
    for query in range(len(totals)):
        for row in range(totals.shape[1]):
            totals[query, row] = 1.0 if totals[query, row] == 0 else 1 + totals[query, row] - error


@kernel
def _sum_merged(
    term: int,
    queries: Lines,
    rows: Lines,
    factors: Floats,
    query_numbers: Integers,
    row_numbers: Integers,
    totals: Floats,
    weights: Floats,
    products: Floats,
) -> None:
    """For each pair: the total, the weight of the columns that either row uses, and the inner product."""
    past_end = np.uint32(0xFFFFFFFF)
    for pair in range(len(totals)):
        query, row = query_numbers[pair], row_numbers[pair]
        entry, entries_end = queries.offsets[query], queries.offsets[query + 1]
        cell, cells_end = rows.offsets[row], rows.offsets[row + 1]
        total = weight = product = 0.0
        while entry < entries_end or cell < cells_end:
            query_column = queries.places[entry] if entry < entries_end else past_end
            row_column = rows.places[cell] if cell < cells_end else past_end
            column = min(query_column, row_column)
            first = queries.values[entry] if query_column == column else 0.0
            second = rows.values[cell] if row_column == column else 0.0
            entry += np.uint64(query_column == column)
            cell += np.uint64(row_column == column)
            total += _term(term, first, second, factors[column])
            weight += factors[column]
            product += first * second
        totals[pair], weights[pair], products[pair] = total, weight, product
