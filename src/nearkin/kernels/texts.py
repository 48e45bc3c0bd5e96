"""The loops that compare short texts, for ``analysis.pairing``: by their edits, and as sparse vectors of grams."""

from typing import Any

import numpy as np

from nearkin.kernels.jit import kernel


@kernel
def count_edits(offsets: Any, characters: Any, first: Any, second: Any, places: Any, found: Any) -> None:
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


@kernel
def pair_products(vectors: Any, queries: Any, rows: Any, spread: Any, found: Any) -> None:
    """The product of each pair of sparse vectors. ``spread`` is zeros, and holds one query's vector at a time."""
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
def all_products(vectors: Any, queries: Any, postings: Any, found: Any) -> None:
    """Add each query's product with every row of an inverted index to ``found`` (queries × rows)."""
    (offsets, grams, values), (starts, rows, weights) = vectors, postings
    for at in range(len(queries)):
        for entry in range(offsets[queries[at]], offsets[queries[at] + 1]):
            sums, value = found[at], np.float64(values[entry])
            for posting in range(np.uint64(starts[grams[entry]]), np.uint64(starts[grams[entry] + 1])):
                sums[np.uint32(rows[posting])] += value * weights[posting]


@kernel
def list_best_rows(vectors: Any, queries: Any, postings: Any, visits: int, scratch: Any, shortlist: Any) -> None:
    """Sum each query's products over its rarest terms, until ``visits`` entries are spent, and list the best rows."""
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
