"""Eight rows seen one column at a time, as float64 vectors with a lane for each row.

Sums run down the lanes, from the first column to the last. So a distance has the bits of the plain loop, whatever
the vector width, and wherever its row is stored.
"""

from collections.abc import Callable, Iterator
from typing import Any

from nearkin.kernels.simd import FLOAT32, FLOAT64, INT32, Array, Value, Variable, constant, join, loop, minimum, where

LANES = 8
Column = tuple[Value, Value]


class Columns:
    """Iterating gives (column number, the eight rows' values). A loop's body may be written out several times."""

    def __iter__(self) -> Iterator[Column]:
        raise NotImplementedError

    def fold(
        self, term: Callable[[Value, Value], Value], combine: Callable[[Value, Value], Value] = Value.__add__
    ) -> Value:
        total = Variable(constant(0, FLOAT64, LANES))
        for column, values in self:
            total.value = combine(total.value, term(column, values))
        return total.value


class Computed(Columns):
    """Columns whose values a function of the column number gives."""

    def __init__(self, width: Value, values: Callable[[Value], Value]) -> None:
        self.width, self.values = width, values

    def __iter__(self) -> Iterator[Column]:
        for column in loop(0, self.width):
            yield column, self.values(column)


class Panel(Computed):
    """One panel of an array shaped (panels, columns, LANES)."""

    def __init__(self, panels: Array, panel: Value) -> None:
        width = panels.shape[1]
        super().__init__(width, lambda column: panels.load((panel * width + column) * LANES, LANES).to(FLOAT64))


class Gathered(Columns):
    """Any eight rows of a row-major table, transposed in registers."""

    def __init__(self, rows: Array, numbers: list[Value]) -> None:
        self.rows, self.width, self.numbers = rows, rows.shape[1], numbers
        self.starts = [number * self.width for number in numbers]

    @classmethod
    def run(cls, rows: Array, first: Value, stop: Value, numbers: Array | None = None) -> "Gathered":
        """The rows at positions ``first`` onwards, of the table or of ``numbers``. The last before ``stop`` repeats."""
        positions = [minimum(first + lane, stop - 1) for lane in range(LANES)]
        return cls(rows, positions if numbers is None else [numbers.load(position) for position in positions])

    def _widened(self, values: Value) -> Value:
        if self.rows.dtype.itemsize >= 4:
            return values
        words = values.to(INT32, signed=self.rows.dtype.kind == "i")
        return _half_to_single(words) if self.rows.dtype == "uint16" else words

    def column(self, column: Any) -> Value:
        return self._widened(join([self.rows.load(start + column, 1) for start in self.starts])).to(FLOAT64)

    def __iter__(self) -> Iterator[Column]:
        whole = self.width & -4
        for first in loop(0, whole, 4):
            quads = [self.rows.load(start + first, 4) for start in self.starts]
            a, b, c, d = (self._widened(join([quads[lane], quads[lane + 4]])) for lane in range(4))
            for pair, lanes in enumerate(([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])):
                upper, lower = a.pick(lanes, b), c.pick(lanes, d)
                yield first + 2 * pair, upper.pick([0, 1, 8, 9, 4, 5, 12, 13], lower).to(FLOAT64)
                yield first + (2 * pair + 1), upper.pick([2, 3, 10, 11, 6, 7, 14, 15], lower).to(FLOAT64)
        for column in loop(whole, self.width):
            yield column, self.column(column)


def _half_to_single(bits: Value) -> Value:
    """Numba has no float16, so such rows come as uint16. Not every processor converts them."""
    magnitude = bits & 0x7FFF
    normal = ((magnitude << 13) + (112 << 23)).view(FLOAT32)
    value = where(magnitude < 0x400, magnitude.to(FLOAT32) * 2.0**-24, normal)
    return (value.view(INT32) | ((bits & 0x8000) << 16)).view(FLOAT32)
