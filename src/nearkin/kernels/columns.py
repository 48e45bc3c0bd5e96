"""Eight rows seen one column at a time, as float64 vectors with a lane for each row.

Sums run down the lanes, from the first column to the last. So a distance has the bits of the plain loop, whatever
the vector width, and wherever its row is stored.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nearkin.kernels.simd import (
    FLOAT32,
    FLOAT64,
    INT32,
    Array,
    Value,
    Variable,
    constant,
    join,
    loop,
    minimum,
    when,
    where,
)

LANES = 8
_LINE_BYTES, _CACHE_BYTES = 64, 1 << 19


class Cells(NamedTuple):
    """The values of one column of the eight rows or, where ``row`` is given, of a few columns of that row."""

    values: Value
    column: Value
    row: int | None = None

    def read(self, by_column: Callable[..., Value], start: Any = 0) -> Value:
        """What goes with these cells, out of something that has a value for each column from ``start`` on."""
        return by_column(start + self.column) if self.row is None else by_column(start + self.column, self.values.lanes)

    def pick(self, by_row: Value) -> Value:
        """What goes with these cells, out of a vector that has a lane for each row."""
        return by_row if self.row is None else by_row.lane(self.row)


Term = Callable[[Cells], Value]


class Columns:
    lanes = LANES

    def terms(self, term: Term) -> Iterator[tuple[Value, Value]]:
        """A loop that gives (column number, the eight rows' terms). Its body may be written out several times."""
        raise NotImplementedError

    def fold(self, term: Term, combine: Callable[[Value, Value], Value] = Value.__add__) -> Value:
        total = Variable(constant(0, FLOAT64, self.lanes))
        for _, terms in self.terms(term):
            total.value = combine(total.value, terms)
        return total.value

    def plain(self) -> "Columns":
        """The same columns in less code, for a path that is rarely taken."""
        return self


class Computed(Columns):
    """Columns whose values a function of the column number gives."""

    def __init__(self, width: Value, values: Callable[[Value], Value]) -> None:
        self.width, self.values = width, values

    def terms(self, term: Term) -> Iterator[tuple[Value, Value]]:
        for column in loop(0, self.width, at_least_once=True):
            yield column, term(Cells(self.values(column), column))


class Panel(Computed):
    """One panel, or a few side by side, of an array shaped (panels, columns, LANES)."""

    def __init__(self, panels: Array, first: Value, count: int = 1) -> None:
        width, self.lanes = panels.shape[1], count * LANES

        def values(column: Value) -> Value:
            return join(
                [panels.load(((first + at) * width + column) * LANES, LANES).to(FLOAT64) for at in range(count)]
            )

        super().__init__(width, values)


class Gathered(Columns):
    """Any eight rows of a row-major table. Terms are computed along the rows, and then transposed in registers."""

    def __init__(self, rows: Array, numbers: list[Value], following: Callable[[], list[Value]] = list) -> None:
        self.rows, self.width, self.numbers, self._following = rows, rows.shape[1], numbers, following
        self.starts = [number * self.width for number in numbers]

    @classmethod
    def run(cls, rows: Array, first: Value, stop: Value, numbers: Array | None = None) -> "Gathered":
        """The rows at positions ``first`` onwards, of the table or of ``numbers``. The last before ``stop`` repeats."""

        def numbers_from(first: Value) -> list[Value]:
            positions = [minimum(first + lane, stop - 1) for lane in range(LANES)]
            return positions if numbers is None else [numbers.load(position) for position in positions]

        return cls(rows, numbers_from(first), lambda: numbers_from(first + LANES))

    def column(self, column: Any) -> Value:
        return widened(self.rows, join([self.rows.load(start + column, 1) for start in self.starts]))

    def plain(self) -> Columns:
        return Computed(self.width, self.column)

    def terms(self, term: Term) -> Iterator[tuple[Value, Value]]:
        whole, size = self.width & -4, self.rows.dtype.itemsize
        is_large = self.rows.size * size > _CACHE_BYTES
        for first in loop(0, whole, 4):
            with when(is_large & (first * size % _LINE_BYTES == 0)):  # the next eight rows arrive meanwhile
                for number in self._following():
                    self.rows.prefetch(number * self.width + first)
            quads = [
                term(Cells(widened(self.rows, self.rows.load(start + first, 4)), first, row))
                for row, start in enumerate(self.starts)
            ]
            for offset, terms in enumerate(_transposed(quads)):
                yield first + offset, terms
        for column in loop(whole, self.width):
            yield column, term(Cells(self.column(column), column))


def widened(rows: Array, values: Value) -> Value:
    """Values that were loaded from ``rows``, as float64."""
    if rows.dtype.itemsize < 4:
        words = values.to(INT32, signed=rows.dtype.kind == "i")
        values = _half_to_single(words) if rows.dtype == "uint16" else words
    return values.to(FLOAT64)


def _transposed(quads: list[Value]) -> list[Value]:
    """Eight vectors of four lanes as four of eight, by the shuffles that x86 has for their type."""

    def shuffled(vectors: list[Value], inner: list[list[int]], outer: list[list[int]]) -> list[list[Value]]:
        a, b, c, d = vectors
        return [[a.pick(first, b).pick(second, c.pick(first, d)) for second in outer] for first in inner]

    if quads[0].element == FLOAT32:
        rows = [join([quads[row], quads[row + 4]]) for row in range(4)]
        inner = [[0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]]
        low, high = shuffled(rows, inner, [[0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]])
        return low + high
    halves = [shuffled(quads[at : at + 4], [[0, 4, 2, 6], [1, 5, 3, 7]], [[0, 1, 4, 5], [2, 3, 6, 7]]) for at in (0, 4)]
    return [join([half[column % 2][column // 2] for half in halves]) for column in range(4)]


def _half_to_single(bits: Value) -> Value:
    """Numba has no float16, so such rows come as uint16. Not every processor converts them."""
    magnitude = bits & 0x7FFF
    normal = ((magnitude << 13) + (112 << 23)).view(FLOAT32)
    value = where(magnitude < 0x400, magnitude.to(FLOAT32) * 2.0**-24, normal)
    return (value.view(INT32) | ((bits & 0x8000) << 16)).view(FLOAT32)
