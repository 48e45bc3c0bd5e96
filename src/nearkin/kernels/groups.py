"""Find rows that repeat, and turn an answer about groups of them into one about rows."""

from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector, accept
from nearkin.kernels.jit import helper, kernel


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


@kernel
def expand(found: Collector, offsets: Any, members: Any, collector: Collector) -> None:
    """Offer the rows of the groups in ``found``, which is sorted. No more than k rows of a group can be wanted."""
    for query in range(len(found.counts)):
        if found.counts[query] > found.rows.shape[1]:
            collector.counts[query] = found.counts[query]
            continue
        for slot in range(found.counts[query]):
            distance, group = found.distances[query, slot], found.rows[query, slot]
            if distance > collector.bounds[query]:
                break
            stop = min(offsets[group + 1], offsets[group] + collector.k) if collector.k else offsets[group + 1]
            for member in range(offsets[group], stop):
                accept(collector, query, distance, members[member])
