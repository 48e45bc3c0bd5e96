"""Text as TF-IDF vectors of its terms: the runs of 2 and 3 characters, called grams, or the words."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin.search.threads import spans

#: Terms are hashed to this many bits, which leaves few of them sharing a number.
_HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
#: Rows without any text share this term, so that they are near each other and far from the rest.
_NO_TEXT = 1 << _HASH_BITS
#: A character takes up to 16 bytes in a vector, and as many in the inverted index.
_MOST_CHARACTERS, _SHORTEST_CUT = 16_000_000, 24
_ROWS_AT_ONCE = 10_000

#: The terms in some cells: the cell of each, its hash, and how many grams it stands for.
Terms = tuple[Any, Any, Any]
Split = Callable[[pl.Series], Iterator[Terms]]


def code_points(text: pl.Series) -> np.ndarray[Any, np.dtype[np.uint32]]:
    """The characters of all cells, laid end to end."""
    return np.frombuffer(text.str.join("").item().encode("utf-32-le"), np.uint32)


def gram_vectors(columns: Sequence[pl.Series], weights: Sequence[float]) -> sparse.csr_array:
    return _vectors(columns, weights, _grams)


def word_vectors(columns: Sequence[pl.Series], weights: Sequence[float]) -> sparse.csr_array:
    return _vectors(columns, weights, _words)


def _vectors(columns: Sequence[pl.Series], weights: Sequence[float], split: Split) -> sparse.csr_array:
    """A unit vector for each row. Terms are numbered from the rarest to the commonest."""
    longest = _longest_cell(columns)
    chunks = [
        _counts([column[span].str.head(longest) for column in columns], weights, split)
        for span in spans(len(columns[0]), _ROWS_AT_ONCE)
    ]
    frequencies = np.zeros(_NO_TEXT + 1, np.int64)
    for chunk in chunks:
        frequencies += np.bincount(chunk.indices, minlength=len(frequencies))
    terms = np.flatnonzero(frequencies)
    terms = terms[np.argsort(frequencies[terms], kind="stable")]
    numbers = np.zeros(_NO_TEXT + 1, np.int32)
    numbers[terms] = np.arange(len(terms))
    idf = 1 + np.log((1 + len(columns[0])) / (1 + frequencies))
    for at, chunk in enumerate(chunks):
        values = chunk.data * idf[chunk.indices]
        values /= np.repeat(np.sqrt(np.add.reduceat(values**2, chunk.indptr[:-1])), np.diff(chunk.indptr))
        parts = values.astype(np.float32), numbers[chunk.indices], chunk.indptr.astype(np.int32)
        chunks[at] = sparse.csr_array(parts, shape=(chunk.shape[0], len(terms))).sorted_indices()
    return sparse.vstack(chunks, format="csr")


def _longest_cell(columns: Sequence[pl.Series]) -> int:
    """The length to which cells are cut, so that all of them together have no more than _MOST_CHARACTERS."""
    lengths = np.concatenate([column.str.len_chars().fill_null(0).to_numpy() for column in columns])
    reaching = np.bincount(lengths)[::-1].cumsum()[::-1][1:]  # how many cells have a first character, a second, ...
    return max(_SHORTEST_CUT, int(np.searchsorted(reaching.cumsum(), _MOST_CHARACTERS, "right")))


def _counts(columns: Sequence[pl.Series], weights: Sequence[float], split: Split) -> sparse.csr_array:
    """The terms of each row. Those of a long cell count for less, or it would drown the other cells."""
    blank = np.flatnonzero(np.all([column.is_null().to_numpy() for column in columns], axis=0))
    entries: list[Any] = [(np.ones(len(blank)), blank, np.full(len(blank), _NO_TEXT))]
    for column, weight in zip(columns, weights, strict=True):
        padded = (" " + column + " ").fill_null("")
        lengths = padded.str.len_chars().to_numpy()
        for rows, hashes, sizes in split(padded):
            terms = (hashes >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
            entries.append((np.sqrt(weight * sizes / lengths[rows]), rows, terms))
    values, rows, terms = map(np.concatenate, zip(*entries, strict=True))
    places = rows.astype(np.int32), terms.astype(np.int32)
    return sparse.csr_array((values.astype(np.float32), places), shape=(len(columns[0]), _NO_TEXT + 1))


def _grams(cells: pl.Series) -> Iterator[Terms]:
    owners = np.repeat(np.arange(len(cells)), cells.str.len_chars().to_numpy())
    characters = code_points(cells).astype(np.uint64)
    hashes = characters * _MULTIPLIER
    for last in (1, 2):
        hashes = (hashes[:-1] + characters[last:]) * _MULTIPLIER
        is_whole = owners[last:] == owners[:-last]
        yield owners[last:][is_whole], hashes[is_whole], 1


def _words(cells: pl.Series) -> Iterator[Terms]:
    table = cells.str.split(" ").to_frame("word").with_row_index().explode("word").filter(pl.col("word") != "")
    yield table["index"].to_numpy(), table["word"].hash().to_numpy(), table["word"].str.len_chars().to_numpy()
