"""A list of places, kept as bit masks, so that neither marking places nor visiting them branches on the data."""

from collections.abc import Iterator

from nearkin.kernels.simd import INT32, INT64, Array, Value, Variable, apply, constant, loop, trailing_zeros, where

#: The places of one mask.
STRIDE = 32


class Marks:
    """``words`` is int64 scratch, with one place for each call of ``add`` and one more."""

    def __init__(self, words: Array) -> None:
        self._words, self._size, self._count = words, Variable(constant(0, INT64)), Variable(constant(0, INT64))

    def add(self, first: Value, mask: Value) -> None:
        """Mark ``first + bit`` for each bit of a mask."""
        self._words.store(self._size.value, first << STRIDE | mask)
        self._size.value += (mask != 0).to(INT64)
        self._count.value += apply("ctpop", mask)

    @property
    def count(self) -> Value:
        return self._count.value

    def __iter__(self) -> Iterator[tuple[Value, Value]]:
        """A loop that gives (position in the list, place)."""
        word, following = Variable(self._words.load(0)), Variable(constant(1, INT64))
        for position in loop(0, self.count):
            yield position, (word.value >> STRIDE) + trailing_zeros(word.value)
            rest = word.value & (word.value - 1)
            is_spent = rest.to(INT32) == 0
            word.value = where(is_spent, self._words.load(following.value), rest)
            following.value += is_spent.to(INT64)
