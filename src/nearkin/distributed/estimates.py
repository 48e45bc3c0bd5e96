"""What a metric estimates at fit, taken over the rows of all chunks."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client

from nearkin.distributed.chunks import Chunk
from nearkin.search.inputs import is_sparse
from nearkin.search.results import Floats


def needs_estimate(metric: Any, params: Mapping[str, Any] | None) -> bool:
    return metric in ("seuclidean", "mahalanobis") and all(value is None for value in (params or {}).values())


def unit_scatter(metric: str, width: int) -> Floats:
    """A valid ``V``, with which the other arguments can be checked before any row is read."""
    return np.eye(width) if metric == "mahalanobis" else np.ones(width)


def scatter(client: Client, chunks: Sequence[Chunk], metric: str) -> Floats:
    """The metric's ``V``: the sample variances of the columns or, for Mahalanobis, their covariances."""
    if chunks[-1].stop < 2:
        raise ValueError(f"metric={metric!r} needs at least 2 rows to estimate variances, but got 1 sample.")
    # One row is taken off all the others, so that an offset costs no digits and a constant column gives 0.
    origin = client.submit(_first_row, chunks[0].future, pure=False).result()
    blocks = [
        da.from_delayed(dask.delayed(_less)(chunk.future, origin), (chunk.stop - chunk.start, len(origin)), float)
        for chunk in chunks
    ]
    rows = da.concatenate(blocks)
    estimate = da.atleast_2d(da.cov(rows.T)) if metric == "mahalanobis" else rows.var(axis=0, ddof=1)
    return client.compute(estimate).result()


def _less(rows: Any, origin: Floats | float) -> Floats:
    return np.subtract(rows.toarray() if is_sparse(rows) else rows, origin, dtype=np.float64)


def _first_row(rows: Any) -> Floats:
    return _less(rows[:1], 0.0)[0]
