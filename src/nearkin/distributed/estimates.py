"""What a metric estimates at fit, taken over the rows of all chunks."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from distributed import Client

from nearkin.distributed.chunks import Chunk
from nearkin.search import covariance
from nearkin.search.catalog import MetricKind
from nearkin.search.results import Floats


def needs_estimate(metric: MetricKind, params: Mapping[str, Any] | None) -> bool:
    return bool(metric.estimate) and all(value is None for value in (params or {}).values())


def unit_scatter(metric: MetricKind, width: int) -> Floats:
    """A valid ``V``, with which the other arguments can be checked before any row is read."""
    return np.eye(width) if metric.estimate == "covariance" else np.ones(width)


def scatter(client: Client, chunks: Sequence[Chunk], metric: MetricKind) -> Floats:
    """``covariance.scatter``, with each sum taken chunk by chunk and then added in the chunks' order."""
    covariance.check_row_count(n_rows := chunks[-1].stop, metric)

    def total(function: Callable[..., Floats], *arguments: Any) -> Floats:
        parts = [client.submit(function, chunk.future, *arguments, pure=False) for chunk in chunks]
        return reduce(np.add, (parts.pop(0).result() for _ in chunks))

    origin = client.submit(covariance.first_row, chunks[0].future, pure=False).result()
    mean_gap = total(covariance.sum_of_gaps, origin) / n_rows
    return total(covariance.sum_of_products, origin, mean_gap, metric) / (n_rows - 1)
