"""Refuses at once an answer that the operating system would promise and then kill the process for."""

from collections.abc import Callable
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from nearkin.search.inputs import sample_rows
from nearkin.search.resources import memory_limit
from nearkin.search.results import Floats, Integers, Matches, offsets_of
from nearkin.search.threads import spans

#: A float64 distance and an int64 row number.
_NEIGHBOR_BYTES = 16
#: An answer of up to so many neighbours is made without asking how much memory there is.
SMALL_ANSWER = 1 << 22
#: A radius search that finds more than this, or than would fill this share of the memory, counts before it stores.
_MOST_UNCOUNTED, _UNCOUNTED_SHARE = 1 << 25, 1 / 8
_SAMPLED_QUERIES = 256
_ADVICE = "Ask for fewer, or pass the queries in parts."


class _QuotaError(Exception):
    """A radius search has found more than its quota."""


class Quota:
    """Stops a radius search whose answer grows large. Engines call ``spend`` before they store what they found."""

    def __init__(self, is_limited: bool = True) -> None:
        self._amounts: list[int] = []  # appending is atomic, so threads share a quota without a lock
        self._most = SMALL_ANSWER if is_limited else inf

    def spend(self, n_matches: int) -> None:
        self._amounts.append(n_matches)
        if (found := sum(self._amounts)) > self._most:
            self._most = min(_MOST_UNCOUNTED, _UNCOUNTED_SHARE * memory_limit() / _NEIGHBOR_BYTES)
            if found > self._most:
                raise _QuotaError


def check_nearest_fits(n_queries: int, k: int) -> None:
    _check_fits(n_queries * k, f"{k:,} neighbours for each of {n_queries:,} queries need")


def matches_that_fit(
    search: Callable[[Any, Floats, Quota], Matches], count: Callable[[Any, Floats], Integers], Q: Any, radii: Floats
) -> Matches:
    """The answer of a radius search. A large one is counted first, and then written straight into its place."""
    try:
        return search(Q, radii, Quota())
    except _QuotaError:
        pass
    offsets = offsets_of(_counts_that_fit(count, Q, radii))
    distances, indices = np.empty(offsets[-1]), np.empty(offsets[-1], np.int64)
    firsts = np.searchsorted(offsets, np.arange(0, offsets[-1], SMALL_ANSWER))
    for start, stop in pairwise(np.unique([*firsts, len(radii)])):
        block, entries = search(Q[start:stop], radii[start:stop], Quota(False)), slice(offsets[start], offsets[stop])
        distances[entries], indices[entries] = block.distances, block.indices
    return Matches(offsets, distances, indices)


def _counts_that_fit(count: Callable[[Any, Floats], Integers], Q: Any, radii: Floats) -> Integers:
    """Each query's number of matches. Counting stops as soon as they are known to be too many."""
    subject, some = "The rows within this radius need at least", sample_rows(len(radii), _SAMPLED_QUERIES)
    # Half of the sample reaches its median. The chance that less than a quarter of all queries do is below 1e-15.
    _check_fits(int(np.median(count(Q[some], radii[some]))) * len(radii) // 4, subject)
    counts = np.zeros(len(radii), np.int64)
    for span in spans(len(radii), max(_SAMPLED_QUERIES, len(radii) // 64)):
        counts[span] = count(Q[span], radii[span])
        _check_fits(int(counts.sum()), subject)
    return counts


def _check_fits(n_neighbors: int, subject: str) -> None:
    if (needed := n_neighbors * _NEIGHBOR_BYTES) > (limit := memory_limit()):
        raise MemoryError(
            f"{subject} {needed / 2**30:,.1f} GiB, but this process may use {limit / 2**30:,.1f} GiB. {_ADVICE}"
        )
