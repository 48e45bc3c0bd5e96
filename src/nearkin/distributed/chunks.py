"""A caller's table as runs of whole rows, which stay on the cluster."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, wait

from nearkin.search.inputs import as_table, is_sparse
from nearkin.search.threads import spans

_CHUNK_CELLS = 1 << 22


class Chunk(NamedTuple):
    """The rows ``start:stop`` of a table, in a worker's memory."""

    future: Future
    start: int
    stop: int
    nbytes: int


def current_client() -> Client:
    try:
        return Client.current()
    except ValueError:
        raise RuntimeError(
            "nearkin.distributed needs a Dask client, and there is none. Start one first: "
            "`from distributed import Client; client = Client()` for this machine, or "
            "`Client('tcp://SCHEDULER:8786')` for a running cluster."
        ) from None


def is_lazy(X: Any) -> bool:
    return dask.is_dask_collection(X)


def sample(X: Any, name: str) -> Any:
    """A table with X's columns and none of its rows. Nothing is computed."""
    if not is_lazy(X):
        return as_table(X[:0] if hasattr(X, "shape") and len(X.shape) == 2 and not is_sparse(X) else X, name)[:0]
    if not isinstance(X, da.Array):
        return as_table(X._meta, name)
    if np.isnan(X.shape[1:]).any():
        raise ValueError(f"The number of columns of {name} is unknown. Call {name}.compute_chunk_sizes() first.")
    return as_table(np.empty((0, *X.shape[1:]), X.dtype), name)


def pieces(X: Any, n_workers: int = 1) -> list[Any]:
    """One Dask task for each run of whole rows. A table in this process is cut so that every worker gets some."""
    if isinstance(X, da.Array):
        return list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed(optimize_graph=False).ravel())
    if is_lazy(X):
        # Optimised apart, two selections from one frame would each be shuffled anew, and X would not match y.
        return X.to_delayed(optimize_graph=False)
    X = X if is_sparse(X) else np.asarray(X)
    cells = X.nnz if is_sparse(X) else X.size
    count = n_workers * (1 + cells // (n_workers * _CHUNK_CELLS))
    return [dask.delayed(X[span], traverse=False) for span in spans(X.shape[0], max(1, -(-X.shape[0] // count)))]


def as_rows(piece: Any, name: str) -> Any:
    rows = as_table(piece, name)
    return rows if is_sparse(rows) else np.ascontiguousarray(rows)


def load(client: Client, X: Any, name: str, columns: Sequence[Any] = ()) -> list[list[Chunk]]:
    """Compute X, and any ``columns`` that go with its rows, on the workers. Empty chunks are left out."""
    n_workers = max(1, len(client.nthreads()))
    X = X if is_lazy(X) else as_table(X, name)
    tasks = [[dask.delayed(as_rows)(piece, name) for piece in pieces(X, n_workers)]]
    tasks += [[dask.delayed(np.asarray)(piece) for piece in pieces(column)] for column in columns]
    futures = client.compute([task for table in tasks for task in table])  # one graph, so shared steps run once
    loaded = zip(futures, results(client, client.map(_measure, futures, pure=False)), strict=True)
    tables = []
    for table in tasks:
        parts = [next(loaded) for _ in table]
        stops = accumulate(length for _, (length, _) in parts)
        chunks = zip(parts, stops, strict=True)
        tables.append([Chunk(future, stop - length, stop, size) for (future, (length, size)), stop in chunks if length])
    return tables


def results(client: Client, futures: Sequence[Future]) -> list[Any]:
    settle(futures)
    return client.gather(futures)


def settle(futures: Sequence[Future]) -> None:
    """Wait for all, and raise the error of the first in the list, as a pass over the rows in order would."""
    wait(futures)
    for future in futures:
        if future.status == "error":
            future.result()


def nbytes(rows: Any) -> int:
    return rows.data.nbytes + rows.indices.nbytes if is_sparse(rows) else rows.nbytes


def _measure(rows: Any) -> tuple[int, int]:
    return rows.shape[0], nbytes(rows)
