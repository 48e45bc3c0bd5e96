"""The three questions that shards answer: the nearest rows, the rows within a radius, and a vote."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.distributed.queries import Arrays, Job
from nearkin.distributed.shards import Shard
from nearkin.neighbors.batches import VoteBatch
from nearkin.neighbors.voting import Rule
from nearkin.neighbors.weights import row_weights
from nearkin.search.results import Floats, Matches, Nearest, merge_nearest, merge_within, offsets_of

Decide = Callable[[Rule, VoteBatch, list[int]], NDArray[Any]]

_TYPICAL_MATCHES = 100


def nearest_job(k: int) -> Job:
    empty = np.empty((0, k)), np.empty((0, k), np.int64)
    return Job(partial(_nearest, k), partial(merge_nearest, k=k), tuple, empty, k)


def _nearest(k: int, shard: Shard, queries: Any) -> Nearest:
    if not len(shard.index):  # all its rows have the weight 0
        return np.empty((queries.shape[0], 0)), np.empty((queries.shape[0], 0), np.int64)
    distances, rows = shard.index.query(queries, min(k, len(shard.index)))
    return distances, shard.global_rows(rows)


def radius_job(radius: Floats | None) -> Job:
    """With no ``radius``, each batch brings its queries' own."""
    search = _within if radius is None else partial(_within, radii=radius)
    return Job(search, merge_within, _split, (np.empty(0, object), np.empty(0, object)), _TYPICAL_MATCHES)


def _within(shard: Shard, queries: Any, radii: Floats) -> Matches:
    matches = shard.index.matches(queries, radii)
    return matches._replace(indices=shard.global_rows(matches.indices))


def _split(matches: Matches) -> Arrays:
    return matches.split(matches.distances), matches.split(matches.indices)


def vote_job(k: int, rule: Rule, decide: Decide, n_outputs: int) -> Job:
    """``decide`` is ``Rule.winners``, ``Rule.probabilities`` or ``Rule.means``."""
    n_totals = sum(rule.n_classes or [n_outputs])
    empty = np.empty((0, n_outputs), np.int64) if decide is Rule.winners else np.empty((0, n_totals))
    return Job(
        partial(_batch, k), partial(_merge_batches, k), partial(_decide, k, rule, decide), (empty,), k + n_totals
    )


def _batch(k: int, shard: Shard, queries: Any) -> VoteBatch:
    if not len(shard.index):
        count, none = queries.shape[0], np.empty(0, np.int64)
        return VoteBatch(
            np.arange(count), np.zeros(count + 1, np.int64), np.empty(0), none, shard.voters.targets.ballots(none)
        )
    return VoteBatch.merge(list(shard.voters.batches(queries, k)))


def _merge_batches(k: int, parts: list[VoteBatch]) -> VoteBatch:
    """Keep the entries that have a place among the k, and the next one, which scales a kernel vote.

    More shards can only bring the k-th distance down, so no other entry can come to count.
    """
    batch = VoteBatch.merge(parts)
    kept = row_weights(batch, k, "uniform") > 0
    kept[1:] |= kept[:-1].copy()
    entries = np.flatnonzero(kept)
    ballots = batch.ballots.pooled(np.arange(len(entries) + 1), entries)
    return VoteBatch(batch.queries, offsets_of(kept)[batch.offsets], batch.distances[kept], batch.counts[kept], ballots)


def _decide(k: int, rule: Rule, decide: Decide, batch: VoteBatch) -> Arrays:
    return (decide(rule, batch, [k])[:, 0],)
