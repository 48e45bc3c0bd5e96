"""The compiled loops over sparse rows.

They repeat the definitions of ``kernels.metrics`` for rows that store only some columns, in the same order of
operations, so that sparse and dense input give the same bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.jit import helper, kernel, subroutine
from nearkin.kernels.metrics import SHORTEST, raised
from nearkin.kernels.units import EXTREME_LENGTH
from nearkin.search.results import Floats, Integers

#: The kinds of term.
POWER, MISMATCH, PRODUCT = range(3)
#: How a distance follows from a pair's sums.
EUCLIDEAN, MINKOWSKI, CHEBYSHEV, COSINE, JACCARD, HAMMING, TOTAL = range(7)


class Lines(NamedTuple):
    """The rows of a CSR matrix or the columns of a CSC one. The types are fixed, so that kernels compile once."""

    offsets: NDArray[np.uint64]
    places: NDArray[np.unsignedinteger[Any]]
    values: Floats

    @classmethod
    def of(cls, matrix: Any) -> "Lines":
        places = matrix.indices.astype(np.uint32 if max(matrix.shape) <= 2**32 else np.uint64)
        return cls(matrix.indptr.astype(np.uint64), places, matrix.data)


class Term(NamedTuple):
    """What a column adds to a total. It is 0 where both cells are."""

    kind: int
    power: float
    factors: Floats


@helper
def _term(kind: int, power: float, first: float, second: float, factor: float, unit: float) -> float:
    if kind == PRODUCT:
        return -(first * factor) * (second * factor)
    if kind == MISMATCH:
        return factor if first != second else 0.0
    gap = abs(first - second) * factor
    if unit != 1:
        gap /= unit
    return gap * gap if power == 2 else gap if power == 1 else raised(gap, power)


@helper
def _safe_unit(total: float, largest: float, power: float) -> float:
    """What to divide the gaps by, where their powers overflow or lose digits to underflow."""
    if 1e-306 < total < math.inf or not 0 < largest < math.inf:
        return 1.0
    return math.ldexp(1.0, max(math.frexp(largest)[1] - 1, -1022)) if power == 2 else largest


@helper
def _rescale_if_extreme(rows: Lines, row: int, weights: Floats) -> None:
    """What ``space.embedded.rescaled`` does for dense rows."""
    entries, largest, exponent = range(rows.offsets[row], rows.offsets[row + 1]), 0.0, -4096
    for entry in entries:
        largest = max(largest, abs(rows.values[entry]) * weights[rows.places[entry]])
    if 1 / EXTREME_LENGTH < largest < EXTREME_LENGTH:
        return
    for entry in entries:
        weight = weights[rows.places[entry]]
        if weight > 0:
            exponent = max(exponent, math.frexp(rows.values[entry])[1] + math.frexp(weight)[1])
    for entry in entries:
        rows.values[entry] = math.ldexp(rows.values[entry], -exponent) if weights[rows.places[entry]] > 0 else 0.0


@kernel
def normalise(rows: Lines, weights: Floats) -> None:
    """Weigh the columns, and scale each row to length 1."""
    for row in range(len(rows.offsets) - 1):
        entries = range(rows.offsets[row], rows.offsets[row + 1])
        _rescale_if_extreme(rows, row, weights)
        largest = total = 0.0
        for entry in entries:
            rows.values[entry] *= weights[rows.places[entry]]
            largest, total = max(largest, abs(rows.values[entry])), total + rows.values[entry] ** 2
        unit = _safe_unit(total, largest, 2.0)
        if unit != 1:
            total = 0.0
            for entry in entries:
                total += (rows.values[entry] / unit) ** 2
        inverse = 1 / max(unit * math.sqrt(total), SHORTEST)
        for entry in entries:
            rows.values[entry] *= inverse


@kernel
def sum_alone(term: Term, rows: Lines, sizes: Floats) -> None:
    """Each row's total against a row of zeros."""
    kind, power, factors = term
    for row in range(len(sizes)):
        total = 0.0
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            total += _term(kind, power, rows.values[entry], 0.0, factors[rows.places[entry]], 1.0)
        sizes[row] = total


@kernel
def sum_shared(term: Term, queries: Lines, columns: Lines, slots: Integers, totals: Floats) -> None:
    """What the columns that both use add to each pair's total. An entry's column is ``columns[slots[entry]]``."""
    kind, power, factors = term
    for query in range(len(totals)):
        for row in range(totals.shape[1]):
            totals[query, row] = 0.0
        for entry in range(queries.offsets[query], queries.offsets[query + 1]):
            value, factor = queries.values[entry], factors[queries.places[entry]]
            cells = range(columns.offsets[slots[entry]], columns.offsets[slots[entry] + 1])
            if kind == PRODUCT or (kind == POWER and power == 2):
                scaled = value * factor * (1.0 if kind == PRODUCT else 2.0)
                for cell in cells:
                    totals[query, columns.places[cell]] -= scaled * (columns.values[cell] * factor)
            else:
                alone = _term(kind, power, value, 0.0, factor, 1.0)
                for cell in cells:
                    both = _term(kind, power, value, columns.values[cell], factor, 1.0)
                    other = _term(kind, power, 0.0, columns.values[cell], factor, 1.0)
                    totals[query, columns.places[cell]] += both - alone - other


@kernel
def add_sizes(totals: Floats, query_sizes: Floats, row_sizes: Floats, share: float, margin: float) -> None:
    for query in range(len(totals)):
        for row in range(totals.shape[1]):
            bound = ((query_sizes[query] + row_sizes[row]) * share + totals[query, row]) * share - margin
            totals[query, row] = bound if 0 < bound < math.inf else 0.0  # an overflow excludes nothing


@kernel
def bound_cosines(totals: Floats, error: float) -> None:
    """Rows that share no column are at exactly 1, so that however many there are, they tie without being measured."""
    for query in range(len(totals)):
        for row in range(totals.shape[1]):
            totals[query, row] = 1.0 if totals[query, row] == 0 else 1 + totals[query, row] - error


@subroutine
def _merge(term: Term, queries: Lines, query: int, rows: Lines, row: int, unit: float) -> tuple[float, ...]:
    kind, power, factors = term
    entry, entries_end = queries.offsets[query], queries.offsets[query + 1]
    cell, cells_end = rows.offsets[row], rows.offsets[row + 1]
    past_end = np.uint64(2**62)
    total = largest = weight = product = 0.0
    while entry < entries_end or cell < cells_end:
        query_column = queries.places[entry] if entry < entries_end else past_end
        row_column = rows.places[cell] if cell < cells_end else past_end
        column = min(query_column, row_column)
        first = queries.values[entry] if query_column == column else 0.0
        second = rows.values[cell] if row_column == column else 0.0
        entry += np.uint64(query_column == column)
        cell += np.uint64(row_column == column)
        total += _term(kind, power, first, second, factors[column], unit)
        largest = max(largest, abs(first - second) * factors[column])
        weight += factors[column]
        product += first * second
    return total, largest, weight, product


@helper
def measure_pair(term: Term, ending: int, queries: Lines, query: int, rows: Lines, row: int) -> float:
    """The distance of a pair, by merging its two rows."""
    total, largest, weight, product = _merge(term, queries, query, rows, row, np.float64(1))
    if ending in (EUCLIDEAN, MINKOWSKI):
        unit = _safe_unit(total, largest, term.power)
        if unit != 1:
            total = _merge(term, queries, query, rows, row, unit)[0]
        return unit * (math.sqrt(total) if ending == EUCLIDEAN else total ** (1 / term.power))
    if ending == CHEBYSHEV:
        return largest
    if ending == COSINE:
        return 1.0 if product == 0 else min(total / 2, 2.0)
    return total / weight if ending == JACCARD and weight > 0 else total


@kernel
def measure_pairs(
    term: Term, ending: int, queries: Lines, rows: Lines, query_numbers: Integers, row_numbers: Integers, out: Floats
) -> None:
    for pair in range(len(out)):
        out[pair] = measure_pair(term, ending, queries, query_numbers[pair], rows, row_numbers[pair])
