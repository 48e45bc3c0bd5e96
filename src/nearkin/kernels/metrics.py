"""The one definition of each compiled distance: float64 direct differences, summed from the first column to the last.

A metric is a named tuple whose class selects the code. A column's ``term`` is folded into a total by ``combine``,
and ``finish`` turns the total into the distance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from nearkin.kernels.columns import Cells, Columns, Computed, Gathered
from nearkin.kernels.simd import (
    FLOAT64,
    INT32,
    INT64,
    Real,
    Value,
    Variable,
    apply,
    constant,
    emitted,
    join,
    loop,
    maximum,
    minimum,
    when,
    where,
)

#: Gives a query's value in a column or, with a number of lanes, its values from there on.
Query = Callable[..., Value]
#: A vector is divided by its length or by this, whose inverse is finite.
SHORTEST = 1e-308


def origin(*_: Any) -> Value:
    return constant(0, FLOAT64)


@emitted
def raised(base: Value, exponent: Value) -> Real:
    """Small whole and half exponents take a few products and a square root, which are far quicker than ``pow``."""
    whole, power = minimum(exponent, 8).to(INT64), Variable(constant(1, FLOAT64, base.lanes))
    fraction = exponent - whole.to(FLOAT64)
    is_simple = (fraction == 0) | (fraction == 0.5)
    with when(fraction == 0.5, rarely=False, is_costly=True):
        power.value = apply("sqrt", base)
    for _ in loop(0, where(is_simple, whole, 0)):
        power.value *= base
    with when(~is_simple, is_costly=True):
        power.value = apply("pow", base, exponent)
    return power.value


class MetricConstants(NamedTuple):
    factors: Any  #: float64, one for each column
    parameter: Any  #: a float64, whose meaning is the metric's

    def term(self, query: Value, values: Value, factor: Value) -> Value:
        return self.power(self.gap(query, values, factor))

    def gap(self, query: Value, values: Value, factor: Value) -> Value:
        return (query - values) * factor

    def combine(self, total: Value, term: Value) -> Value:
        return total + term

    def finish(self, total: Value, columns: Columns, query: Query) -> Value:
        return self.root(total)

    def power(self, length: Value) -> Value:
        """The total that a length amounts to."""
        return abs(length)

    def root(self, total: Value) -> Value:
        return total

    def total(self, columns: Columns, query: Query) -> Value:
        return columns.fold(lambda at: self.term(at.read(query), at.values, at.read(self.factors.load)), self.combine)

    def measure(self, columns: Any, query: Query) -> Value:
        return self.finish(self.total(columns, query), columns, query)

    def measure_within(self, columns: Any, query: Query, bound: Value) -> Value:
        """``measure``, which may give infinity for a distance that is beyond the bound."""
        return self.measure(columns, query)


class Manhattan(MetricConstants):
    pass


class Chebyshev(MetricConstants):
    def combine(self, total: Value, term: Value) -> Value:
        return maximum(term, total)


class _Powers(MetricConstants):
    def finish(self, total: Value, columns: Columns, query: Query) -> Value:
        """Where the powers overflow or lose digits to underflow, sum them again in units of the largest gap."""

        def gap(at: Cells) -> Value:
            return abs(self.gap(at.read(query), at.values, at.read(self.factors.load)))

        distance = Variable(self.root(total))
        unsafe = ~((total > 1e-306) & (total < float("inf")))
        with when(unsafe.any()):
            largest = columns.fold(gap, maximum)
            unsafe &= largest > 0
            with when(unsafe.any()):
                unit = self.unit(largest)
                scaled = columns.plain().fold(lambda at: self.power(gap(at) / unit))
                distance.value = where(unsafe, unit * self.root(scaled), distance.value)
        return distance.value

    def unit(self, largest: Value) -> Value:
        return largest


class Minkowski(_Powers):
    """``parameter`` is p. Gaps are raised as they are combined, when eight rows' are side by side."""

    def term(self, query: Value, values: Value, factor: Value) -> Value:
        return self.gap(query, values, factor)

    def combine(self, total: Value, term: Value) -> Value:
        return total + self.power(term)

    def power(self, length: Value) -> Value:
        return raised.emit(abs(length), self.parameter)

    def root(self, total: Value) -> Value:
        return apply("pow", total, 1 / self.parameter)


class Euclidean(_Powers):
    def power(self, length: Value) -> Value:
        return length * length

    def root(self, total: Value) -> Value:
        return apply("sqrt", total)

    def unit(self, largest: Value) -> Value:
        """A power of two, so that rescaling changes no digit."""
        return maximum((largest.view(INT64) & (0x7FF << 52)).view(FLOAT64), 2.0**-1022)


class NanEuclidean(Euclidean):
    """The sum over the columns that both rows have, scaled up to all. It is NaN, and so last, if there are none.

    ``factors`` goes on with a value that is missing as NaN is, and with 1 if no root is to be taken. ``parameter`` is
    the number of columns whose factor is above 0.
    """

    def _are_shared(self, query: Value, values: Value, factor: Value) -> Value:
        missing = self.factors.load(self.factors.size - 2)
        return (values == values) & ~(values == missing) & ((query == query) & ~(query == missing) & (factor > 0))

    def gap(self, query: Value, values: Value, factor: Value) -> Value:
        return where(self._are_shared(query, values, factor), (query - values) * factor, 0)

    def finish(self, total: Value, columns: Columns, query: Query) -> Value:
        shared = columns.fold(
            lambda at: self._are_shared(at.read(query), at.values, at.read(self.factors.load)).to(FLOAT64)
        )
        squares = total * (scale := self.parameter / shared)
        distance, unsafe = Variable(self.root(squares)), ~((squares > 1e-306) & (squares < float("inf")))
        with when(unsafe.any()):
            rescaled = Euclidean.finish(self, constant(0, FLOAT64, total.lanes), columns.plain(), query) * self.root(
                scale
            )
            distance.value = where(unsafe, rescaled, distance.value)
        return where(self.factors.load(self.factors.size - 1) > 0, squares, distance.value)


class Gower(MetricConstants):
    """The weighted mean over the columns that both rows have. ``factors`` goes on with the ranges, 0 for a category."""

    def measure(self, columns: Gathered, query: Query) -> Value:
        def weight(at: Cells) -> Value:
            return where((at.values == at.values) & (at.read(query) == at.read(query)), at.read(self.factors.load), 0)

        def term(at: Cells) -> Value:
            gap, extent = abs(at.read(query) - at.values), at.read(self.factors.load, columns.width)
            return where(weight(at) > 0, where(extent > 0, gap / extent, (gap > 0).to(FLOAT64)) * weight(at), 0)

        return columns.fold(term) / columns.fold(weight)


class SquaredEuclidean(MetricConstants):
    def power(self, length: Value) -> Value:
        return length * length


class InnerProduct(MetricConstants):
    def term(self, query: Value, values: Value, factor: Value) -> Value:
        return (query * factor) * (values * factor)

    def combine(self, total: Value, term: Value) -> Value:
        return total - term


class Hamming(MetricConstants):
    """``parameter`` is the sum of the factors."""

    def term(self, query: Value, values: Value, factor: Value) -> Value:
        return where(values != query, factor, 0)

    def power(self, length: Value) -> Value:
        return length * self.parameter

    def root(self, total: Value) -> Value:
        return total / self.parameter


class Jaccard(MetricConstants):
    def term(self, query: Value, values: Value, factor: Value) -> Value:
        return where((values != 0) ^ (query != 0), factor, 0)

    def either(self, query: Value, values: Value, factor: Value) -> Value:
        return where((values != 0) | (query != 0), factor, 0)

    def finish(self, total: Value, columns: Columns, query: Query) -> Value:
        either = columns.fold(lambda at: self.either(at.read(query), at.values, at.read(self.factors.load)))
        return where(either > 0, total / either, 0)


def _set_bits(byte: Value) -> Value:
    return apply("ctpop", byte).to(FLOAT64)


class PackedHamming(Hamming):
    """Each column is a byte of eight bits, and ``parameter`` is the number of bits."""

    def term(self, query: Value, values: Value, factor: Value) -> Value:
        return _set_bits(values.to(INT32) ^ query.to(INT32))


class PackedJaccard(Jaccard):
    term = PackedHamming.term

    def either(self, query: Value, values: Value, factor: Value) -> Value:
        return _set_bits(values.to(INT32) | query.to(INT32))


class Cosine(MetricConstants):
    """Half the squared distance between unit vectors, which unlike 1 − cos is exact near 0.

    ``factors`` goes on with the inverse of each row's length, and a query comes as its unit vector.
    Where the product is 0, as with a zero vector, the distance is exactly 1.
    """

    def measure(self, columns: Gathered, query: Query) -> Value:
        inverse = join([self.factors.load(columns.width + number, 1) for number in columns.numbers])

        def unit(at: Cells) -> Value:
            return at.values * at.read(self.factors.load) * at.pick(inverse)

        squares = columns.fold(lambda at: (gap := at.read(query) - unit(at)) * gap)
        distance = Variable(minimum(squares * 0.5, 2))
        # With a product of 0, the squares are those of the two vectors themselves: 1 for each that is not zero.
        suspect = (abs(abs(squares - 1.5) - 0.5) < 1e-6) | (inverse >= 1 / SHORTEST)
        with when(suspect.any()):
            product = columns.fold(lambda at: at.read(query) * unit(at))
            distance.value = where(suspect & (product == 0), 1, distance.value)
        return distance.value


class Mahalanobis(MetricConstants):
    """``factors`` is a row of ones, followed by the rows of the transposed whitening matrix."""

    def measure(self, columns: Gathered, query: Query) -> Value:
        def whitened(axis: Value) -> Value:
            first = (axis + 1) * columns.width
            return columns.fold(lambda at: (at.read(query) - at.values) * at.read(self.factors.load, first))

        return Euclidean(*self).measure(Computed(columns.width, whitened), origin)


class Haversine(MetricConstants):
    def measure(self, columns: Gathered, query: Query) -> Value:
        latitudes = columns.column(0)
        north, east = (apply("sin", (query(axis) - columns.column(axis)) * 0.5) for axis in (0, 1))
        half_chord = north * north + apply("cos", query(0)) * apply("cos", latitudes) * (east * east)
        return 2 * apply("asin", apply("sqrt", minimum(maximum(half_chord, 0), 1)))


def query_at(queries: Any, query: Value) -> Query:
    """Reads one row of a float64 table."""
    assert queries.element == FLOAT64
    first = query * queries.shape[1]
    return lambda column, lanes=None: queries.load(first + column, lanes)
