"""Find rows that repeat, and turn an answer about groups of them into one about rows."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper, kernel
from nearkin.kernels.simd import line


@helper
def _same(words: Any, left: int, right: int) -> bool:
    differences = 0
    for column in range(words.shape[1]):
        differences += words[left, column] != words[right, column]
    return differences == 0


@kernel
def number_groups(words: Any, multipliers: Any, table: Any, groups: Any, start: int, stop: int, count: int) -> int:
    """Give rows [start, stop) with the same words the same group, counting on from ``count``; return the new count.

    ``table`` starts as -1 throughout. Its size is a power of two above the number of rows.
    """
    for row in range(start, stop):
        digest = np.uint64(0)
        for column in range(words.shape[1]):
            word = np.uint64(words[row, column])
            digest += (word ^ (word >> np.uint64(32))) * multipliers[column]
        slot = np.int64(((digest ^ (digest >> np.uint64(32))) * multipliers[0]) >> np.uint64(24)) & (len(table) - 1)
        while table[slot] >= 0 and not _same(words, table[slot], row):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], groups[row] = row, count
            count += 1
        else:
            groups[row] = groups[table[slot]]
    return count


@kernel
def list_members(groups: Any, places: Any, members: Any) -> None:
    """A counting sort: ``places`` has where each group starts, and ends up with where it stops."""
    for row in range(len(groups)):
        members[places[groups[row]]] = row
        places[groups[row]] += 1


class Members(NamedTuple):
    """The rows of group ``g`` are ``rows[offsets[g]:offsets[g + 1]]``, in ascending order."""

    offsets: Any
    rows: Any


class Lists(NamedTuple):
    """Where the answer to query ``i`` goes: ``starts[i]:stops[i]`` of two flat arrays."""

    starts: Any
    stops: Any
    distances: Any
    rows: Any


@helper
def _merge(members: Members, heads: Any, ends: Any, n_groups: int, rows: Any, filled: int, stop: int) -> int:
    """Fill ``rows[filled:stop]`` with the lowest members of some groups, which come ordered by their first.

    ``heads`` and ``ends`` say what is left of each, and are kept as a heap. Returns how far ``rows`` is filled.
    """
    while n_groups > 1 and filled < stop:
        rows[filled], head, end = members.rows[heads[0]], heads[0] + 1, ends[0]
        filled += 1
        if head == end:
            n_groups -= 1
            head, end = heads[n_groups], ends[n_groups]
        at, child = 0, 1
        while child < n_groups:
            child += child + 1 < n_groups and members.rows[heads[child + 1]] < members.rows[heads[child]]
            if members.rows[heads[child]] > members.rows[head]:
                break
            heads[at], ends[at] = heads[child], ends[child]
            at, child = child, 2 * child + 1
        heads[at], ends[at] = head, end
    count, first = min(ends[0] - heads[0], stop - filled), heads[0]
    for place in range(count):
        rows[np.uint64(filled + place)] = members.rows[np.uint64(first + place)]
    return filled + count


@kernel
def expand(
    found: Any, members: Members, are_enough: bool, heap: Any, lists: Lists, settled: Any, first: int, last: int
) -> None:
    """For the queries [first, last), write the members of the groups ``found``, the arrays of sorted ``Matches``.

    Unless a query's groups ``are_enough``, the last must not be among those that fill its list, or else one that was
    not found could tie with it. The query is then not ``settled``.
    """
    (offsets, distances, groups), heads, ends = found, line(heap, 0), line(heap, 1)
    for query in range(first, last):
        slot, n_found = offsets[query], offsets[query + 1]
        filled, stop = lists.starts[query], lists.stops[query]
        while slot < n_found and filled < stop:
            distance, tied = distances[slot], 0
            while slot < n_found and distances[slot] == distance:
                group = groups[slot]
                heads[tied], ends[tied] = members.offsets[group], members.offsets[group + 1]
                slot, tied = slot + 1, tied + 1
            start, filled = filled, _merge(members, heads, ends, tied, lists.rows, filled, stop)
            for place in range(start, filled):
                lists.distances[np.uint64(place)] = distance
        settled[query] = are_enough or slot < n_found
