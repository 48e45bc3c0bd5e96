"""Shards: local indexes of the chunks that one worker holds."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client, Future

from nearkin.distributed.chunks import Chunk, expected_workers, settle
from nearkin.distributed.pinning import SHARD, Pinning
from nearkin.search import Index
from nearkin.search.inputs import is_sparse
from nearkin.search.parts import stack_rows
from nearkin.search.results import Integers
from nearkin.search.subset import Subset

#: Makes a shard's index and, for an estimator, its ``Voters``.
Build = Callable[..., tuple[Index | Subset, Any]]

#: Each shard costs every query something, so chunks are joined; but building a shard copies its rows twice.
_SHARD_BYTES = 1 << 28


@dataclass
class Shard:
    """An index of some chunks, in their order. Chunk i begins at ``local_starts[i]`` here, ``starts[i]`` in all."""

    index: Index | Subset
    voters: Any
    local_starts: Integers
    starts: Integers

    def global_rows(self, rows: Integers) -> Integers:
        return rows + (self.starts - self.local_starts)[np.searchsorted(self.local_starts, rows, side="right") - 1]

    def __sizeof__(self) -> int:
        """What Dask counts towards a worker's memory, and as the cost of moving the shard."""
        return self.index.nbytes


def build_shards(
    client: Client, chunks: Sequence[Chunk], columns: Sequence[Sequence[Chunk]], first_row: int, build: Build
) -> list[Future]:
    """Use the chunks up, and wait for the shards. ``build`` gets a shard's rows, and its part of each column."""
    client.register_plugin(Pinning())
    held_by, room = _share_out(client, chunks), _SHARD_BYTES
    if (expected := expected_workers(client)) > len(held_by):  # workers that join later can take only whole shards
        room = min(room, -(-sum(chunk.nbytes for chunk in chunks) // expected))
    shards = [
        client.submit(
            _build,
            build,
            [chunk.future for chunk in group],
            np.array([(chunk.start, chunk.stop) for chunk in group]) + first_row,
            [[part for chunk in group for part in _overlaps(column, chunk)] for column in columns],
            key=f"{SHARD}-{uuid4().hex}",
            workers=worker and [worker],
            allow_other_workers=worker is not None,
        )
        for worker, held in held_by.items()
        for group in _groups(held, room)
    ]
    for chunk in chain(chunks, *columns):  # so that each leaves memory as soon as its shard is built
        chunk.future.release()
    settle(shards)
    return shards


def _share_out(client: Client, chunks: Sequence[Chunk]) -> dict[str | None, list[Chunk]]:
    """Leave each chunk on its worker, unless that one has its share of the rows: the fullest sets the pace."""
    holders = client.who_has([chunk.future for chunk in chunks])
    loads: dict[str | None, int] = dict.fromkeys(client.nthreads() or [None], 0)
    held: dict[str | None, list[Chunk]] = {worker: [] for worker in loads}
    share, homeless = sum(chunk.nbytes for chunk in chunks) / len(loads), []

    def give(chunk: Chunk, worker: str | None) -> None:
        held[worker].append(chunk)
        loads[worker] += chunk.nbytes

    for chunk in sorted(chunks, key=attrgetter("nbytes"), reverse=True):
        worker = next(iter(holders.get(chunk.future.key, ())), None)
        if worker in loads and (not held[worker] or loads[worker] + chunk.nbytes <= share):
            give(chunk, worker)
        else:
            homeless.append((chunk, worker))
    for chunk, worker in homeless:
        give(chunk, min(loads, key=lambda other: (loads[other], other != worker)))
    return held


def _groups(chunks: Sequence[Chunk], most_bytes: int) -> list[list[Chunk]]:
    groups: list[list[Chunk]] = []
    room = -1
    for chunk in sorted(chunks, key=attrgetter("start")):
        if chunk.nbytes > room:
            groups.append([])
            room = most_bytes
        groups[-1].append(chunk)
        room -= chunk.nbytes
    return groups


def _overlaps(column: Sequence[Chunk], chunk: Chunk) -> list[tuple[Future, int, int]]:
    """Where a chunk's rows are in a column that may be cut differently."""
    first = bisect_right(column, chunk.start, key=attrgetter("stop"))
    last = bisect_left(column, chunk.stop, key=attrgetter("start"))
    return [(part.future, max(0, chunk.start - part.start), chunk.stop - part.start) for part in column[first:last]]


def _build(build: Build, chunks: list[Any], bounds: Integers, columns: list[list[tuple[Any, int, int]]]) -> Shard:
    starts, lengths = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
    if [chunk.shape[0] for chunk in chunks] != lengths.tolist():
        raise RuntimeError("A lost shard cannot be rebuilt, because its input has changed since the fit. Fit again.")
    rows = stack_rows(chunks, sparse=is_sparse(chunks[0]))
    index, voters = build(
        rows, *(np.concatenate([part[start:stop] for part, start, stop in column]) for column in columns)
    )
    return Shard(index, voters, np.cumsum(lengths) - lengths, starts)
