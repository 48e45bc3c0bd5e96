"""What every code defines."""

from typing import Any, NamedTuple

from nearkin.kernels import instructions as cpu
from nearkin.kernels.metrics import raised
from nearkin.kernels.simd import (
    INT32,
    Array,
    Value,
    constant,
)

#: The sums of wider rows could overflow.
MOST_COLUMNS = 1 << 20


class _Fields(NamedTuple):
    exponent: Any


class Code(_Fields):
    word = INT32
    columns_per_word = 4
    #: Coordinates are clipped to ± this.
    limit = 127.0
    #: What is added to a coordinate of a row, and of a query, to make it unsigned.
    row_zero = query_zero = 0
    #: Narrow sums can take this many words; 0 if there are none.
    chunk = 0
    #: Whether rows may be longer than that. Without chunks, sums never leave the registers.
    has_chunks = False
    #: Each of ``parts`` equal shares of the words of a chunk is held to this length; 0 if any length will do.
    radius, parts = 0.0, 1
    #: Queries are stored negated, so that their products with rows are added.
    query_sign = 1
    is_float = has_float_score = False
    #: What a coordinate that is NaN becomes. It is the centre, unless the code passes over such columns.
    missing = 0.0
    #: The vector instructions that ``step`` takes.
    instructions = 2

    @classmethod
    def register_rows(cls) -> int:
        return int(cpu.REGISTER_BITS // cls.word.width)

    @classmethod
    def panel_rows(cls) -> int:
        return cls.register_rows() * cpu.TILE_REGISTERS

    def words(self, array: Array) -> Array:
        """Encoded points are stored as int32, whatever the size of a word."""
        return array.view(f"i{self.word.width // 8}")

    def shift(self, position: int) -> int:
        """The lowest bit of a word's column."""
        return int(position * self.word.width // self.columns_per_word)

    @classmethod
    def gain(cls, width: int, exponent: float) -> float:
        return 1 + 1e-9

    @classmethod
    def lowest(cls) -> float:
        return -cls.limit

    def error_term(self, error: Value) -> Value:
        """What a column's rounding error adds to a point's."""
        return abs(error)

    def join_errors(self, left: Value, right: Value) -> Value:
        return left + right

    def error(self, total: Value, squares: Value, width: Value) -> Value:
        """The length of a point's rounding error, with a margin for the encoder's float32 arithmetic."""
        return total * (1 + width * 2.0**-22) + width * (self.limit * 2.0**-23) + 1e-4

    def slack(self, error: Value, squares: Value, width: Value) -> Value:
        return error

    def offset(self, squares: Value, width: Value) -> Value:
        return (width * 0).repeat(squares.lanes)

    def power(self, length: Value) -> Value:
        return raised.emit(length, self.exponent)

    def header(self, squares: Value) -> Value:
        """The header of a point with this int32 sum of squared coordinates."""
        return squares

    def start(self, query_header: Value, row_header: Value) -> Value:
        """A chunk's sums are started, stepped through its words, and widened. Their total with a base is finished."""
        return constant(0, self.word, self.register_rows())

    def step(self, partial: Value, query: Value, rows: Value) -> Value:
        raise NotImplementedError

    def widen(self, partial: Value) -> Value:
        return partial

    def base(self, row_header: Value) -> Value:
        return row_header * 0

    def finish(self, total: Value, query_header: Value, row_header: Value) -> Value:
        return total
