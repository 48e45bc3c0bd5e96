"""How much each neighbour's vote weighs."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from nearkin.kernels import votes as kernels
from nearkin.search.results import Floats, Integers, Matches, offsets_of

Weights = str | Callable[[Any], Any] | None

SHAPES = {
    "uniform": kernels.UNIFORM,
    "distance": kernels.DISTANCE,
    "triangular": kernels.TRIANGULAR,
    "epanechnikov": kernels.EPANECHNIKOV,
    "gaussian": kernels.GAUSSIAN,
}

#: The k at which every entry has a full place, as in a vote by radius.
EVERY_ROW = 1 << 62


class Entries(Protocol):
    """What ``Neighborhoods`` and ``VoteBatch`` have in common."""

    @property
    def offsets(self) -> Integers: ...
    @property
    def distances(self) -> Floats: ...
    @property
    def counts(self) -> Integers: ...
    @property
    def radius(self) -> float: ...


def shape_of(weights: str | None) -> int:
    if (shape := SHAPES.get("uniform" if weights is None else weights)) is None:
        raise ValueError(f"weights must be a callable or one of {', '.join(SHAPES)}; got {weights!r}.")
    return shape


def row_weights(entries: Entries, k: int, weights: Weights) -> Floats:
    """The weight of one row of each entry: its vote weight times its share of a place among the k."""
    if callable(weights):
        return _called_by_radius(entries, weights) if k == EVERY_ROW else _called(entries, k, weights)
    out = np.zeros(len(entries.distances))
    kernels.weigh(entries.offsets, entries.distances, entries.counts, k, shape_of(weights), entries.radius, out)
    return out


def _called(entries: Entries, k: int, function: Callable[[Any], Any]) -> Floats:
    """Call the function on the queries × k distances. Tied rows share the weights of the places that are left."""
    counts, lengths = entries.counts, np.diff(entries.offsets)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    before = offsets_of(counts)
    k = min(k, int(np.diff(before[entries.offsets]).min()))  # fewer than k rows may have a vote
    places = np.clip(k - (before[:-1] - before[entries.offsets[owners]]), 0, counts)
    holders = np.repeat(np.arange(len(counts)), places)
    weights = np.broadcast_to(function(entries.distances[holders].reshape(-1, k)), (len(lengths), k))
    weights = _finite(weights.ravel(), owners[holders])
    if not weights.reshape(-1, k).any(axis=1).all():
        raise ValueError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this case if you "
            "are using a user-defined function."
        )
    sums, shares = np.bincount(holders, weights, len(counts)), row_weights(entries, k, "uniform")
    tied = np.flatnonzero((shares > 0) & (shares < 1))
    out, owners = sums / counts, owners[tied]
    out[tied] = np.bincount(owners, sums[tied])[owners] / np.bincount(owners, counts[tied])[owners]
    return out


def _called_by_radius(entries: Entries, function: Callable[[Any], Any]) -> Floats:
    """Call the function on an object array that has an array of distances for each query."""
    holders = np.repeat(np.arange(len(entries.counts)), entries.counts)
    rows = Matches(offsets_of(entries.counts)[entries.offsets], entries.distances[holders], holders)
    parts = function(rows.split(rows.distances))
    weights = np.concatenate([np.broadcast_to(part, size) for part, size in zip(parts, rows.counts, strict=True)])
    return np.bincount(holders, _finite(weights, rows.queries), len(entries.counts)) / entries.counts


def _finite(weights: Any, owners: Integers) -> Floats:
    """Where a query has infinite weights, as 1 / 0 gives, those rows take the whole vote."""
    weights = weights.astype(np.float64)
    if len(bad := weights[~(weights >= 0)]):
        raise ValueError(f"The weights function returned {bad[0]:g}, but a weight must be a number and not negative.")
    infinite = weights == np.inf
    return np.where(np.isin(owners, owners[infinite]), infinite, weights)
