"""The columns of a table as evidence that two rows are, or are not, one record.

Evidence is in natural-log odds, as in Fellegi and Sunter's model of record linkage. Where two cells differ outright, the
pair loses what agreeing would have told, which is more in a column of many values, and ``_CONFLICT`` on top of that.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from nearkin.analysis.pairing.edits import Spellings, codes_of
from nearkin.analysis.pairing.text import are_words, is_text, plain_text
from nearkin.columns import TypedColumn
from nearkin.columns.text import as_text
from nearkin.search.results import Floats, Integers

#: Words are names, addresses and the like. A code is any other text, such as a telephone number.
FieldKind = Literal["words", "code", "number", "label"]

#: Two entries of one record conflict in about one column in seven.
_CONFLICT = 2.0
#: Names and addresses count so many times as much as other columns with as many values.
_WORDS_FACTOR = 2.0
#: Texts differ outright once this share of their characters has to be edited, or this many.
_UNRELATED, _MOST_EDITS = 0.6, 7
#: What one wrong digit costs. Numbers with fewer digits than the second are too often one edit apart by chance.
_TYPO, _FEWEST_DIGITS = 3.0, 3
#: A gap opposite a value costs this share of a conflict.
_GAP = 0.25


@dataclass(frozen=True, eq=False)
class Field:
    kind: FieldKind
    information: float  # minus the logarithm of the chance that two cells are equal
    codes: Integers  # equal for equal cells, and in the order of numbers; -1 for a gap
    text: pl.Series
    spellings: list[Spellings]  # for words, as they stand and in sorted order
    ranks: Floats | None  # of numbers and dates; NaN where there is none

    @classmethod
    def of(cls, column: TypedColumn, cells: pl.Series) -> Self:
        """``cells`` stand in for the values that could not be read, such as a date with a wrong digit."""
        values, ranks = column.values, None
        if column.type.kind == "category":
            kind: FieldKind = "label" if not is_text(values) else "words" if are_words(values) else "code"
            text = values if kind == "label" else plain_text(values)
        else:
            kind, ranks = "number", values.rank().to_numpy()
            text = as_text(values).fill_null(cells)
            text = text.str.replace_all("[-: ]", "") if column.type.kind == "date" else text
        forms = [text, text.str.split(" ").list.sort().list.join(" ")] if kind == "words" else [text]
        forms = [form.str.replace_all(" ", "", literal=True).replace("", None) for form in forms]
        if len(forms) > 1 and forms[0].equals(forms[1]):
            forms.pop()
        codes = codes_of(text if kind == "label" else forms[0])
        spellings = [] if kind == "label" else list(map(Spellings.of, forms))
        return cls(kind, _information(codes), codes, text, spellings, ranks)

    @property
    def weight(self) -> float:
        """The cost of an outright difference."""
        return (self.information + _CONFLICT) * (_WORDS_FACTOR if self.kind == "words" else 1)

    def costs(self, first: Integers, second: Integers) -> Floats:
        """What this column tells against each pair of rows: from 0 for equal cells up to ``weight``."""
        codes = self.codes[first], self.codes[second]
        costs = np.where(codes[0] == codes[1], 0, _GAP * self.weight)
        differ = np.flatnonzero((codes[0] != codes[1]) & (codes[0] >= 0) & (codes[1] >= 0))
        costs[differ] = np.minimum(self.weight, self._of_different(first[differ], second[differ]))
        return costs

    def _of_different(self, first: Integers, second: Integers) -> Floats | float:
        if self.kind == "label":
            return self.weight
        found = [form.edits(first, second) for form in self.spellings]
        edits, lengths = np.min([edits for edits, _ in found], axis=0), found[0][1]
        if self.kind == "words":
            return self.weight * edits / np.minimum(_UNRELATED * lengths, _MOST_EDITS)
        typos = np.where(lengths >= _FEWEST_DIGITS, _TYPO * np.maximum(edits, 1) ** 2, np.inf)
        if self.ranks is None:
            return typos
        # Numbers are as alike as the rows that lie between them are few.
        between = np.abs(self.ranks[first] - self.ranks[second]) / len(self.ranks)
        return np.fmin(typos, np.maximum(_CONFLICT, self.weight + np.log(2 * between + 1e-12)))


def _information(codes: Integers) -> float:
    counts = np.bincount(codes[codes >= 0])
    return -math.log((counts @ counts) / counts.sum() ** 2) if len(counts) else 0.0
