"""Text as TF-IDF vectors of its character n-grams, and the search for the rows with the highest cosine.

All text columns of a row share one vector, so a first name that stands in the column of surnames is still found.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin.kernels.jit import kernel
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run, spans, thread_count

#: Grams are hashed to this many bits, which leaves few of them sharing a number.
_HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
#: Rows without any text share this gram, so that they are near each other and far from the rest.
_NO_TEXT = 1 << _HASH_BITS
#: A character takes up to 16 bytes in a vector, and as many in the inverted index.
_MOST_CHARACTERS, _SHORTEST_CUT = 16_000_000, 24
_ROWS_AT_ONCE = 10_000
_QUERIES_AT_ONCE = 1_000
#: A search visits about this many entries of the inverted index in all, but each query gets at least the second number.
_VISITS, _FEWEST_VISITS = 600_000_000, 2_000
#: So many times more rows than were asked for are measured, since the rare grams alone give only a rough order.
_SHORTLIST_FACTOR = 4


def code_points(text: pl.Series) -> np.ndarray[Any, np.dtype[np.uint32]]:
    """The characters of all cells, laid end to end."""
    return np.frombuffer(text.str.join("").item().encode("utf-32-le"), np.uint32)


def gram_vectors(columns: Sequence[pl.Series], weights: Sequence[float]) -> sparse.csr_array:
    """A unit vector for each row. Grams are numbered from the rarest to the commonest."""
    longest = _longest_cell(columns)
    columns = [column.str.head(longest) for column in columns]
    chunks = [_counts([column[span] for column in columns], weights) for span in spans(len(columns[0]), _ROWS_AT_ONCE)]
    frequencies = np.zeros(_NO_TEXT + 1, np.int64)
    for chunk in chunks:
        frequencies += np.bincount(chunk.indices, minlength=len(frequencies))
    grams = np.flatnonzero(frequencies)
    grams = grams[np.argsort(frequencies[grams], kind="stable")]
    numbers = np.zeros(_NO_TEXT + 1, np.int32)
    numbers[grams] = np.arange(len(grams))
    idf = 1 + np.log((1 + len(columns[0])) / (1 + frequencies))
    for at, chunk in enumerate(chunks):
        values = chunk.data * idf[chunk.indices]
        values /= np.repeat(np.sqrt(np.add.reduceat(values**2, chunk.indptr[:-1])), np.diff(chunk.indptr))
        parts = values.astype(np.float32), numbers[chunk.indices], chunk.indptr.astype(np.int32)
        chunks[at] = sparse.csr_array(parts, shape=(chunk.shape[0], len(grams))).sorted_indices()
    return sparse.vstack(chunks, format="csr")


def _longest_cell(columns: Sequence[pl.Series]) -> int:
    """The length to which cells are cut, so that all of them together have no more than _MOST_CHARACTERS."""
    lengths = np.concatenate([column.str.len_chars().fill_null(0).to_numpy() for column in columns])
    reaching = np.bincount(lengths)[::-1].cumsum()[::-1][1:]  # how many cells have a first character, a second, ...
    return max(_SHORTEST_CUT, int(np.searchsorted(reaching.cumsum(), _MOST_CHARACTERS, "right")))


def _counts(columns: Sequence[pl.Series], weights: Sequence[float]) -> sparse.csr_array:
    """The grams of 2 and 3 characters in each row. A long cell's grams count for less, or it would drown the others."""
    height = len(columns[0])
    blank = np.flatnonzero(np.all([column.is_null().to_numpy() for column in columns], axis=0))
    entries: list[Any] = [(np.ones(len(blank)), blank, np.full(len(blank), _NO_TEXT))]
    for column, weight in zip(columns, weights, strict=True):
        padded = (" " + column + " ").fill_null("")
        lengths = padded.str.len_chars().to_numpy()
        owners, characters = np.repeat(np.arange(height), lengths), code_points(padded).astype(np.uint64)
        hashes = characters * _MULTIPLIER
        for last in (1, 2):
            hashes = (hashes[:-1] + characters[last:]) * _MULTIPLIER
            is_whole = owners[last:] == owners[:-last]
            rows, grams = owners[last:][is_whole], hashes[is_whole] >> np.uint64(64 - _HASH_BITS)
            entries.append((np.sqrt(weight / lengths[rows]), rows, grams.astype(np.int64)))
    values, rows, grams = map(np.concatenate, zip(*entries, strict=True))
    places = rows.astype(np.int32), grams.astype(np.int32)
    return sparse.csr_array((values.astype(np.float32), places), shape=(height, _NO_TEXT + 1))


def cosines(vectors: sparse.csr_array, queries: Integers, rows: Integers) -> Floats:
    """The cosine of each pair. It is quickest where the pairs of one query stand together."""
    found = np.empty(len(queries))

    def measure(span: slice) -> None:
        _products(_parts(vectors), queries[span], rows[span], np.zeros(vectors.shape[1]), found[span])

    run(measure, spans(len(queries), 100 * _QUERIES_AT_ONCE), thread_count(None))
    return found


def cosines_to(vectors: sparse.csr_array, rows: Integers) -> Callable[[Integers], Floats]:
    """A function that gives the cosines of some queries with all of these rows, as a matrix."""
    postings = _parts(vectors[rows].tocsc())

    def measure(queries: Integers) -> Floats:
        _all_products(_parts(vectors), queries, postings, found := np.zeros((len(queries), len(rows))))
        return found

    return measure


def most_alike(vectors: sparse.csr_array, queries: Integers, rows: Integers, k: int) -> Integers:
    """For each query, the places of the k ``rows`` with the highest cosine, of those that share its rarer grams.

    The search is not exact: the more queries there are, the fewer of each one's grams are looked up.
    """
    postings, visits = _parts(vectors[rows].tocsc()), max(_FEWEST_VISITS, _VISITS // len(queries))
    width = min(_SHORTLIST_FACTOR * k, len(rows))

    def search(span: slice) -> Integers:
        asked = queries[span]
        shortlist = np.tile(np.arange(width), (len(asked), 1))  # these stay where too few rows share a gram
        scratch = np.zeros(len(rows), np.float32), np.empty(len(rows) + 1, np.int64), np.empty(width, np.float32)
        _shortlist(_parts(vectors), asked, postings, visits, scratch, shortlist)
        listed, found = rows[shortlist], np.empty(shortlist.shape)
        _products(_parts(vectors), np.repeat(asked, width), listed.ravel(), np.zeros(vectors.shape[1]), found.ravel())
        return np.take_along_axis(shortlist, np.argsort(-found, kind="stable")[:, :k], axis=1)

    return np.concatenate(run(search, spans(len(queries), _QUERIES_AT_ONCE), thread_count(None)))


def _parts(matrix: Any) -> tuple[Any, Any, Any]:
    return matrix.indptr, matrix.indices, matrix.data


@kernel
def _products(vectors: Any, queries: Any, rows: Any, spread: Any, found: Any) -> None:
    """``spread`` is zeros, and holds one query's vector at a time."""
    offsets, grams, values = vectors
    for pair in range(len(queries)):
        query, total = queries[pair], 0.0
        if pair == 0 or queries[pair - 1] != query:
            for entry in range(offsets[query], offsets[query + 1]):
                spread[grams[entry]] = values[entry]
        for at in range(np.uint64(offsets[rows[pair]]), np.uint64(offsets[rows[pair] + 1])):
            total += spread[np.uint32(grams[at])] * values[at]
        found[pair] = total
        if pair + 1 == len(queries) or queries[pair + 1] != query:
            for entry in range(offsets[query], offsets[query + 1]):
                spread[grams[entry]] = 0


@kernel
def _all_products(vectors: Any, queries: Any, postings: Any, found: Any) -> None:
    (offsets, grams, values), (starts, rows, weights) = vectors, postings
    for at in range(len(queries)):
        for entry in range(offsets[queries[at]], offsets[queries[at] + 1]):
            sums, value = found[at], np.float64(values[entry])
            for posting in range(np.uint64(starts[grams[entry]]), np.uint64(starts[grams[entry] + 1])):
                sums[np.uint32(rows[posting])] += value * weights[posting]


@kernel
def _shortlist(vectors: Any, queries: Any, postings: Any, visits: int, scratch: Any, shortlist: Any) -> None:
    """Sum each query's products over its rarest grams, until ``visits`` entries are spent, and list the best rows."""
    (offsets, grams, values), (starts, rows, weights), (sums, reached, best) = vectors, postings, scratch
    for at in range(len(queries)):
        left, n_reached = visits, 0
        for entry in range(offsets[queries[at]], offsets[queries[at] + 1]):
            start, value = starts[grams[entry]], values[entry]
            count = starts[grams[entry] + 1] - start
            if count > left and n_reached >= len(best):
                break
            for posting in range(np.uint64(start), np.uint64(start + min(count, visits))):
                reached[np.uint64(n_reached)] = row = np.uint32(rows[posting])
                n_reached += sums[row] == 0
                sums[row] += value * weights[posting]
            left -= count
        best[:] = 0
        for row in reached[:n_reached]:
            total, sums[row], place = sums[row], 0, len(best) - 1
            if total > best[place]:
                while place and total > best[place - 1]:
                    best[place], shortlist[at, place] = best[place - 1], shortlist[at, place - 1]
                    place -= 1
                best[place], shortlist[at, place] = total, row
