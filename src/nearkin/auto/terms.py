"""Text as sparse vectors, in any script and with no model to download.

A document is the TF-IDF of its *terms*: its tokens, and the pairs of adjacent ones. Each term then stands for some
*attributes*: itself and, if it is a word, its runs of characters, through which inflected and misspelt words meet.
The two steps stay two sparse factors, which is several times smaller than their product.
Terms and attributes are known by their hashes alone.
"""

import zlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nearkin.columns.prose import tokens
from nearkin.kernels.learning import Singles

Hashes = NDArray[np.uint32]

_MOST_TOKENS = 1000  # of one cell
_MOST_ATTRIBUTES = 60_000
_RUN_LENGTHS = (3, 4, 5)
_LONGEST_WORD = 30  # only its start gives runs
#: The length of the vector of a word's runs, where the word itself has 1. Likewise, the weight of a pair of tokens.
_RUNS_WEIGHT, _PAIR_WEIGHT = 1.0, 0.5
_PAIR_MULTIPLIER = np.uint32(0x9E3779B1)


@dataclass(frozen=True)
class Documents:
    """The cells of a text column, and what can be counted in them without looking at other rows."""

    text: pl.Series
    counts: csr_array  # cells × terms; damped, and weighted for pairs
    terms: Hashes
    runs: csr_array  # terms × runs
    run_hashes: Hashes

    @classmethod
    def of(cls, text: pl.Series) -> Self:
        lists = tokens(text).list.head(_MOST_TOKENS)
        flat, cells = lists.explode().drop_nulls(), np.repeat(np.arange(len(text)), lists.list.len().to_numpy())
        words = flat.unique()
        word_hashes = _hashes(words.to_list())
        singles = word_hashes[flat.cast(pl.Enum(words)).to_physical().to_numpy()] if len(flat) else word_hashes
        follows = cells[1:] == cells[:-1]
        pairs = (singles[:-1] * _PAIR_MULTIPLIER + singles[1:])[follows]
        terms, places = np.unique(np.concatenate([singles, pairs]), return_inverse=True)
        counts = _counts(np.concatenate([cells, cells[1:][follows]]), places, (len(text), len(terms)))
        word_places, weights = terms.searchsorted(word_hashes), np.full(len(terms), _PAIR_WEIGHT, np.float32)
        weights[word_places] = 1
        counts.data = (1 + np.log(counts.data)) * weights[counts.indices]

        of_words = [_runs(word) for word in words]
        run_hashes, places = np.unique(_hashes([run for runs in of_words for run in runs]), return_inverse=True)
        owners = np.repeat(word_places, np.array([len(runs) for runs in of_words], np.int64))
        return cls(text, counts, terms, _counts(owners, places, (len(terms), len(run_hashes))), run_hashes)

    def take(self, rows: Any) -> Self:
        return replace(self, text=self.text[rows], counts=self.counts[rows])


class Vocabulary(NamedTuple):
    """The commonest attributes of the training rows, in ascending order, and their inverse document frequencies."""

    column: int
    hashes: Hashes
    rarities: Singles

    @classmethod
    def learn(cls, column: int, documents: Documents) -> Self:
        n_cells = documents.counts.shape[0]
        of_terms = np.bincount(documents.counts.indices, minlength=len(documents.terms))
        hashes, places = np.unique(np.concatenate([documents.terms, documents.run_hashes]), return_inverse=True)
        frequencies = np.bincount(places, np.concatenate([of_terms, of_terms @ documents.runs])).clip(0, n_cells)
        kept = np.sort(np.argsort(-frequencies, kind="stable")[: min(_MOST_ATTRIBUTES, np.count_nonzero(frequencies))])
        return cls(column, hashes[kept], (1 + np.log((1 + n_cells) / (1 + frequencies[kept]))).astype(np.float32))

    def __len__(self) -> int:
        return len(self.hashes)

    def factors(self, documents: Documents) -> list[csr_array]:
        """ModelInput × terms, with rows of length 1, and terms × attributes."""
        own, runs = self._one_hot(documents.terms), self._one_hot(documents.run_hashes)
        rarities = own @ self.rarities
        rarities[rarities == 0] = self.rarities.max(initial=1)  # an unknown term is as rare as the rarest
        runs.data *= self.rarities[runs.indices]
        attributes = own + _RUNS_WEIGHT * _unit_rows(documents.runs @ runs)
        attributes.sort_indices()  # so that the order of a sum does not depend on the other cells
        weighted = documents.counts.copy()
        weighted.data *= rarities[weighted.indices]
        return [_unit_rows(weighted), attributes]

    def _one_hot(self, hashes: Hashes) -> csr_array:
        """Hashes × attributes. An unknown hash has an empty row."""
        places = self.hashes.searchsorted(hashes)
        is_known = np.append(self.hashes, 0)[places] == hashes
        is_known &= places < len(self)
        return _counts(np.flatnonzero(is_known), places[is_known], (len(hashes), len(self)))


def _runs(word: str) -> list[str]:
    """Marked so that none hashes like a word. Numbers have none, as a shared run of digits means little."""
    padded = "" if word.isdigit() or len(word) < _RUN_LENGTHS[0] else f"<{word[:_LONGEST_WORD]}>"
    return [" " + padded[start : start + size] for size in _RUN_LENGTHS for start in range(len(padded) - size + 1)]


def _hashes(strings: list[str]) -> Hashes:
    return np.array([zlib.crc32(string.encode()) for string in strings], np.uint32)


def _counts(rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _unit_rows(matrix: csr_array) -> csr_array:
    """Scale each row to a length of 1, in place."""
    matrix.sort_indices()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2, matrix.shape[0])).astype(np.float32)[rows]
    return matrix
