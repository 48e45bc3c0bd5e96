"""The columns of a table as evidence that two rows are, or are not, one record.

Evidence is in natural-log odds, as in Fellegi and Sunter's model of record linkage. Where two cells differ outright,
the pair loses what agreeing would have told, which is more in a column of many values, and ``_CONFLICT`` beyond that.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from nearkin.analysis.pairing.edits import Spellings
from nearkin.analysis.pairing.text_columns import are_words, is_text, plain_text
from nearkin.columns import TypedColumn
from nearkin.columns.labels import without_gaps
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
_FEW_LABELS = 10


@dataclass(frozen=True, eq=False)
class Field:
    kind: FieldKind
    information: float  # minus the logarithm of the chance that two cells are equal
    codes: Integers  # equal for equal cells; -1 for a gap
    text: pl.Series
    spellings: list[Spellings]  # for words, as they stand and in sorted order
    ranks: Floats | None  # of numbers and dates, from 0 to 1; NaN where there is none

    @classmethod
    def of(cls, column: TypedColumn, cells: pl.Series) -> Self:
        """``cells`` stand in for the values that could not be read, such as a date with a wrong digit."""
        values, ranks = column.values, None
        if column.type.kind == "category":
            kind = _kind_of_labels(values)
            text = values if kind == "label" else plain_text(values)
        else:
            kind, ranks = "number", (values.rank() / values.count()).to_numpy()
            text = as_text(values).fill_null(without_gaps(cells)) if values.has_nulls() else as_text(values)
            text = text.str.replace_all(r"\b[-:]\b| ", "") if column.type.kind == "date" else text
        is_spaced = kind in ("words", "code")
        codes, distinct = _factorised(text.str.replace_all(" ", "", literal=True) if is_spaced else text)
        spellings = [] if kind == "label" else [Spellings.of(codes, distinct)]
        if kind == "words" and text.str.contains(" ", literal=True).any():
            order, phrases = _factorised(text)
            spellings.append(Spellings.of(order, phrases.str.split(" ").list.sort().list.join("")))
        return cls(kind, _information(text), codes, text, spellings, ranks)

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
        between = np.abs(self.ranks[first] - self.ranks[second])
        return np.fmin(typos, np.maximum(_CONFLICT, self.weight + np.log(2 * between + 1e-12)))


def _kind_of_labels(labels: pl.Series) -> FieldKind:
    """A few common labels stay labels, however many misspellings stand among them."""
    if not is_text(labels) or _information(labels) < math.log(min(_FEW_LABELS, math.sqrt(labels.count()))):
        return "label"
    return "words" if are_words(labels) else "code"


def _factorised(text: pl.Series) -> tuple[Integers, pl.Series]:
    """Each cell's place among the distinct cells, or -1 for a gap; and those."""
    distinct = text.drop_nulls().unique().sort()
    return text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy(), distinct


def _information(values: pl.Series) -> float:
    shares = values.drop_nulls().unique_counts().to_numpy() / max(1, values.count())
    return -math.log(np.sum(shares**2) or 1)
