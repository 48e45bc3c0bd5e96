"""A caller's table as runs of whole rows, which stay on the cluster."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future, wait

from nearkin.search.frames import unmasked
from nearkin.search.inputs import as_table, is_sparse
from nearkin.search.threads import spans

_CHUNK_CELLS = 1 << 22
#: Each shard costs every query something, so a cluster with no upper limit is planned for so many workers.
_MOST_EXPECTED = 16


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


def expected_workers(client: Client) -> int:
    """The workers that there are, or that an adaptive cluster may grow to."""
    adaptive = getattr(client.cluster, "_adaptive", None)
    return max(1, len(client.nthreads()), 0 if adaptive is None else int(min(adaptive.maximum, _MOST_EXPECTED)))


def is_lazy(X: Any) -> bool:
    return dask.is_dask_collection(X)


def sample(X: Any, name: str) -> Any:
    """A table with X's columns and none of its rows. Nothing is computed."""
    if not is_lazy(X):
        is_sliceable = len(getattr(X, "shape", ())) == 2 and not is_sparse(X)  # spares converting a whole frame
        return as_table(X[:0] if is_sliceable else X, name)[:0]
    if not hasattr(X, "_meta"):
        raise TypeError(f"{name} must be a Dask array or a Dask data frame, not a {type(X).__name__}.")
    if not isinstance(X, da.Array):
        return as_table(X._meta, name)
    if np.isnan(X.shape[1:]).any():
        raise ValueError(f"The number of columns of {name} is unknown. Call {name}.compute_chunk_sizes() first.")
    return as_table(np.empty((0, *X.shape[1:]), X.dtype), name)


def pieces(tables: Sequence[Any], n_workers: int = 1) -> list[list[Any]]:
    """For each table, one Dask task for each run of whole rows.

    Steps that the tables share stay shared. Optimised apart, X and y would each repeat a shuffle or a random draw, and
    their rows would not match.
    """
    arrays = iter(_optimised_together([_whole_rows(X) for X in tables if isinstance(X, da.Array)]))
    tables = [next(arrays) if isinstance(X, da.Array) else X for X in tables]
    return [_tasks(X, n_workers) for X in tables]


def _optimised_together(arrays: list[Any]) -> list[Any]:
    """``dask.optimize`` takes its arguments one by one."""
    graph = da.optimize(HighLevelGraph.merge(*(X.dask for X in arrays)), [X.__dask_keys__() for X in arrays])
    return [da.Array(graph, X.name, X.chunks, meta=X._meta) for X in arrays]


def _whole_rows(X: Any) -> Any:
    # Under a new name: the scheduler keeps these tasks for recovery, and warns if it is sent the same key fused anew.
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).map_blocks(_same, name=f"rows-{uuid4().hex}", meta=X._meta)


def _tasks(X: Any, n_workers: int) -> list[Any]:
    if isinstance(X, da.Array):
        return list(X.to_delayed(optimize_graph=False).ravel())
    if is_lazy(X):
        return X.to_delayed(optimize_graph=False)
    X = X if is_sparse(X) else unmasked(X)
    cells = X.nnz if is_sparse(X) else X.size
    count = n_workers * (1 + cells // (n_workers * _CHUNK_CELLS))  # so that every worker gets some
    return [dask.delayed(X[span], traverse=False) for span in spans(X.shape[0], max(1, -(-X.shape[0] // count)))]


def _same(block: Any) -> Any:
    return block


def as_rows(piece: Any, name: str) -> Any:
    rows = as_table(piece, name)
    return rows if is_sparse(rows) else np.ascontiguousarray(rows)


def load(client: Client, X: Any, name: str, columns: Sequence[Any] = ()) -> list[list[Chunk]]:
    """Compute X, and any ``columns`` that go with its rows, on the workers. Empty chunks are left out."""
    rows, *others = pieces([X if is_lazy(X) else as_table(X, name), *columns], expected_workers(client))
    tasks = [[dask.delayed(as_rows)(piece, name) for piece in rows]]
    tasks += [[dask.delayed(unmasked)(piece) for piece in column] for column in others]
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
