"""The edit distance between short texts, where swapping two adjacent characters is one edit."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.pairing.grams import code_points
from nearkin.kernels.texts import count_edits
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
        count_edits(self.offsets, self.characters, first, second, np.zeros(self.n_characters, np.uint64), found)
        return found[0], found[1]
