"""Sending batches of queries to every shard, and merging what comes back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from nearkin.distributed.chunks import as_rows, is_lazy, nbytes, pieces
from nearkin.distributed.shards import Shard
from nearkin.search.frames import ColumnNames
from nearkin.search.inputs import as_table, check_finite
from nearkin.search.metric import Metric, check_domain
from nearkin.search.threads import spans

Arrays = tuple[NDArray[Any], ...]
#: ``check_values`` for one metric and one set of columns.
Check = Callable[..., None]

_BATCH_BYTES = 1 << 22
_BATCH_NEIGHBORS = 1 << 20
_FAN_IN = 8


class Job(NamedTuple):
    """One kind of question. The three functions run on the workers."""

    #: ``(shard, queries)``, and the queries' ``extras`` if there are any, to one shard's part of the answer.
    search: Callable[..., Any]
    #: A list of parts to one part.
    merge: Callable[[list[Any]], Any]
    #: The part for all shards to arrays with a row for each query.
    finish: Callable[[Any], Arrays]
    #: The answer to no queries, which gives the types and shapes.
    empty: Arrays
    #: About how many neighbours a part holds for each query.
    neighbors: int


def check_values(rows: Any, name: str, first_row: int = 0, *, metric: Metric, columns: ColumnNames | None) -> None:
    check_finite(rows, name, allow_nan=metric.kind.allows_nan, first_row=first_row, columns=columns)
    check_domain(metric.kind, rows, name, first_row)


def answer(
    client: Client, shards: Sequence[Future], check: Check, job: Job, Q: Any, name: str, *extras: NDArray[Any]
) -> tuple[Any, ...]:
    """NumPy arrays for queries in this process, lazy Dask arrays for Dask ones. ``extras`` hold a value a query."""
    if is_lazy(Q):
        return _answer_lazily(shards, check, job, Q, name)
    Q = as_table(Q, name)
    check(Q, name)
    count = Q.shape[0]
    if not count:
        return job.empty
    threads = max(client.nthreads().values(), default=1)
    size = min(-(-count // threads), _BATCH_BYTES * count // max(1, nbytes(Q)), _BATCH_NEIGHBORS // job.neighbors)
    futures: list[Future] = []
    try:
        for span in spans(count, max(1, size)):
            with dask.annotate(priority=1):  # or it waits behind one worker's searches while the others idle
                batch = dask.delayed(tuple(values[span] for values in (Q, *extras)), traverse=False)
            futures.append(client.compute(_fan_out(shards, job, batch), optimize_graph=False))
        return tuple(np.concatenate(arrays) for arrays in zip(*client.gather(futures), strict=True))
    finally:
        for future in futures:  # stops the work after Ctrl-C, when a traceback keeps this frame alive
            future.release()


def _answer_lazily(shards: Sequence[Future], check: Check, job: Job, Q: Any, name: str) -> tuple[Any, ...]:
    [batches] = pieces([Q])
    lengths = Q.chunks[0] if isinstance(Q, da.Array) else [np.nan] * len(batches)
    blocks = []
    start: Any = 0  # NaN from the first chunk of unknown size on
    for number, (piece, length) in enumerate(zip(batches, lengths, strict=True)):
        place = (f"{name} (chunk {number})", 0) if np.isnan(start) else (name, start)
        arrays = _fan_out(shards, job, dask.delayed(partial(_checked, check))(piece, *place))
        blocks.append(
            [da.from_delayed(arrays[i], (length, *empty.shape[1:]), meta=empty) for i, empty in enumerate(job.empty)]
        )
        start += length
    return tuple(da.concatenate(column) for column in zip(*blocks, strict=True))


def _fan_out(shards: Sequence[Future], job: Job, batch: Any) -> Any:
    parts = [dask.delayed(_search)(job.search, shard, batch) for shard in shards]
    while len(parts) > _FAN_IN:
        parts = [dask.delayed(_merge)(job.merge, parts[span]) for span in spans(len(parts), _FAN_IN)]
    return dask.delayed(_finish)(job.merge, job.finish, job.empty, parts)


def _checked(check: Check, piece: Any, name: str, first_row: int) -> tuple[Any, ...]:
    queries = as_rows(piece, name)
    check(queries, name, first_row)
    return (queries,)


def _search(search: Callable[..., Any], shard: Shard, batch: tuple[Any, ...]) -> Any:
    return search(shard, *batch) if batch[0].shape[0] else None


def _merge(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    return parts[0] if parts[0] is None or len(parts) == 1 else merge(parts)


def _finish(
    merge: Callable[[list[Any]], Any], finish: Callable[[Any], Arrays], empty: Arrays, parts: list[Any]
) -> Arrays:
    return empty if parts[0] is None else finish(_merge(merge, parts))
