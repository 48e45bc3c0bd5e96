"""The edit distance between short texts, where swapping two adjacent characters is one edit."""

from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.pairing.grams import code_points
from nearkin.kernels.jit import kernel
from nearkin.search.results import Floats, Integers, offsets_of

#: The characters of a text that are compared: one for each bit of a word.
_LONGEST = 64


class Spellings(NamedTuple):
    """A column of text. Its distinct cells are laid end to end, with their characters numbered from 0."""

    codes: Integers  # each row's distinct cell; -1 for a gap
    offsets: Integers
    characters: NDArray[np.int32]
    n_characters: int

    @classmethod
    def of(cls, codes: Integers, distinct: pl.Series) -> Self:
        distinct = distinct.str.head(_LONGEST)
        points = code_points(distinct)
        numbers = np.cumsum(np.bincount(points, minlength=1) > 0, dtype=np.int32)
        return cls(codes, offsets_of(distinct.str.len_chars().to_numpy()), numbers[points], int(numbers[-1]) + 1)

    def edits(self, first: Integers, second: Integers) -> tuple[Floats, Floats]:
        """For pairs of rows that both have a cell, the number of edits, and the length of the longer cell."""
        first, second, found = self.codes[first], self.codes[second], np.zeros((2, len(first)))
        _count_edits(self.offsets, self.characters, first, second, np.zeros(self.n_characters, np.uint64), found)
        return found[0], found[1]


@kernel
def _count_edits(offsets: Any, characters: Any, first: Any, second: Any, places: Any, found: Any) -> None:
    """Hyyrö's bit-parallel algorithm. A word holds one column of the usual table, as the signs of its differences.

    ``places`` is zeros, and for each character gets the bits of its places in the first text.
    """
    one = np.uint64(1)
    for pair in range(len(first)):
        pattern = characters[offsets[first[pair]] : offsets[first[pair] + 1]]
        text = characters[offsets[second[pair]] : offsets[second[pair] + 1]]
        found[1, pair] = max(len(pattern), len(text))
        if first[pair] == second[pair]:
            continue
        for at in range(len(pattern)):
            places[pattern[at]] |= one << np.uint64(at)
        count, last = len(pattern), one << np.uint64(len(pattern) - 1)
        rises = ~np.uint64(0)
        falls = unchanged = matches_before = np.uint64(0)
        for character in text:
            matches = places[character]
            swaps = ((~unchanged & matches) << one) & matches_before
            unchanged = (((matches & rises) + rises) ^ rises) | matches | falls | swaps
            grows, shrinks = falls | ~(unchanged | rises), unchanged & rises
            count += ((grows & last) != 0) - ((shrinks & last) != 0)
            grows, shrinks, matches_before = grows << one | one, shrinks << one, matches
            rises, falls = shrinks | ~(unchanged | grows), grows & unchanged
        found[0, pair] = count
        for character in pattern:
            places[character] = 0
