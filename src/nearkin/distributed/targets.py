"""Targets and sample weights, which stay on the cluster beside their rows. The client sees only summaries."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from nearkin.distributed.chunks import Chunk, results
from nearkin.distributed.shards import Shard
from nearkin.neighbors.ballots import Ballots, Targets
from nearkin.neighbors.batches import Voters
from nearkin.neighbors.labels import Classes, check_targets, check_weights, classes_in, encode
from nearkin.neighbors.metrics import build_index
from nearkin.search import Index
from nearkin.search.metric import Metric
from nearkin.search.subset import Subset


class Totals(NamedTuple):
    """As much of ``Targets`` as the rule of a vote needs."""

    n_outputs: int
    n_classes: tuple[int, ...] | None
    everyone: Ballots
    is_weighted: bool
    #: The rows that may be neighbours: those of a weight above 0.
    n_voters: int


def check_lengths(tables: Sequence[Sequence[Chunk]]) -> None:
    lengths = [chunks[-1].stop if chunks else 0 for chunks in tables]
    if len(set(lengths)) > 1:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {lengths}")
    if not lengths[0]:
        raise ValueError("X has no rows.")


def first_target(client: Client, y: Sequence[Chunk]) -> NDArray[Any]:
    return client.submit(np.take, y[0].future, [0], axis=0, pure=False).result()


def survey_targets(client: Client, y: Sequence[Chunk], *, numeric: bool) -> list[Classes]:
    """Check each chunk, and find its classes."""
    return results(client, client.map(partial(_survey, numeric), [chunk.future for chunk in y], pure=False))


def any_weight(client: Client, weights: Sequence[Chunk]) -> bool:
    """Check each chunk, and find whether any weight is above 0."""
    return any(results(client, [client.submit(_any_weight, part.future, part.start, pure=False) for part in weights]))


def sum_ballots(client: Client, shards: Sequence[Future], before: Totals | None) -> Ballots:
    parts = results(client, client.map(_everyone, shards, pure=False))
    return Ballots.chain(parts if before is None else [before.everyone, *parts]).total()


def count_voters(client: Client, shards: Sequence[Future], before: Totals | None) -> int:
    return sum(results(client, client.map(_n_voters, shards, pure=False))) + (before.n_voters if before else 0)


def build_voters(
    options: dict[str, Any],
    classes: Classes | None,
    class_factors: Any,
    metric: Metric,
    rows: Any,
    y: Any,
    sample_weight: Any = None,
) -> tuple[Index | Subset, Voters]:
    index = build_index(rows, metric.name, metric.params, feature_weights=metric.feature_weights, **options)
    weights = None if sample_weight is None else check_weights(sample_weight, len(y), "sample_weight")
    values = y.reshape(len(y), -1) if classes is None else encode(y, classes)
    targets = Targets(values, None if classes is None else tuple(map(len, classes)), weights)
    voters = Voters.with_a_vote(index, targets, class_factors)
    return voters.search.index, voters


def _survey(numeric: bool, y: NDArray[Any]) -> Classes:
    # The client has warned of a column vector already.
    y = check_targets(y[:, 0] if y.shape[1:] == (1,) else y, len(y), "distributed", numeric=numeric)
    return [] if numeric else [classes_in(column) for column in y.reshape(len(y), -1).T]


def _any_weight(weights: NDArray[Any], first_row: int) -> bool:
    return bool(check_weights(weights, len(weights), "sample_weight", first_row=first_row).any())


def _n_voters(shard: Shard) -> int:
    return len(shard.index)


def _everyone(shard: Shard) -> Ballots:
    return shard.voters.targets.everyone
