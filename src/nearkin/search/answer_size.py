"""Refuses at once an answer that the operating system would promise and then kill the process for."""

from collections.abc import Callable
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from nearkin.search.inputs import sample_rows
from nearkin.search.resources import memory_limit
from nearkin.search.results import Integers, Matches, offsets_of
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
    search: Callable[[Any, Quota], Matches], count: Callable[[Any], Integers], n_queries: int
) -> Matches:
    """The answer of a radius search. A large one is counted first, and then written straight into its place.

    ``search`` and ``count`` take a slice or the numbers of the queries.
    """
    try:
        return search(slice(None), Quota())
    except _QuotaError:
        pass
    offsets = offsets_of(counts := _counts_that_fit(count, n_queries))
    distances, indices = np.empty(offsets[-1]), np.empty(offsets[-1], search(slice(0), Quota()).indices.dtype)
    for span in spans_of_matches(counts):
        block, entries = search(span, Quota(False)), slice(offsets[span.start], offsets[span.stop])
        distances[entries], indices[entries] = block.distances, block.indices
    return Matches(offsets, distances, indices)


def spans_of_matches(counts: Integers) -> list[slice]:
    """Runs of the queries that each have about SMALL_ANSWER matches."""
    offsets = offsets_of(counts)
    firsts = np.searchsorted(offsets, np.arange(0, offsets[-1], SMALL_ANSWER))
    return [slice(*ends) for ends in pairwise(np.unique([*firsts, len(counts)]).tolist())]


def _counts_that_fit(count: Callable[[Any], Integers], n_queries: int) -> Integers:
    """Each query's number of matches. Counting stops as soon as they are known to be too many."""
    subject, some = "The rows within this radius need at least", sample_rows(n_queries, _SAMPLED_QUERIES)
    # Half of the sample reaches its median. The chance that less than a quarter of all queries do is below 1e-15.
    _check_fits(int(np.median(count(some))) * n_queries // 4, subject)
    counts = np.zeros(n_queries, np.int64)
    for span in spans(n_queries, max(_SAMPLED_QUERIES, n_queries // 64)):
        counts[span] = count(span)
        _check_fits(int(counts.sum()), subject)
    return counts


def _check_fits(n_neighbors: int, subject: str) -> None:
    if (needed := n_neighbors * _NEIGHBOR_BYTES) > (limit := memory_limit()):
        raise MemoryError(
            f"{subject} {needed / 2**30:,.1f} GiB, but this process may use {limit / 2**30:,.1f} GiB. {_ADVICE}"
        )
