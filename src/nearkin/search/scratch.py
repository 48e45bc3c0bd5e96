"""The memory that a filtered search works in."""

import threading
from math import prod
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.columns import LANES
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.kernels.marks import STRIDE
from nearkin.kernels.scan import LONGEST_SCAN, Candidates
from nearkin.kernels.settle import Scratch
from nearkin.kernels.sieve import Work

_MOST_KEPT, _LARGEST_KEPT = 3, 1 << 21  # sets of scratch, and the words of one


class _Kept(threading.local):
    def __init__(self) -> None:
        self.works: dict[Sizes, Work] = {}


_kept = _Kept()


class Sizes(NamedTuple):
    """What the scratch of a search depends on, but for the number of queries."""

    capacity: int  #: the candidates of a query
    sample: tuple[int, int]  #: the queries whose scores are stored at a time, and the places for each
    width: int
    cells: int  #: the width, padded to whole words
    encoded_length: int  #: that of a query, in int32


def aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """An empty array that starts on a cache line."""
    memory = np.empty(prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)


def new_cells(count: int) -> Any:
    """Where the encoder places eight points."""
    return np.zeros((count, LANES), np.float32)


def work_for(sizes: Sizes, count: int) -> Work:
    """Scratch for ``count`` queries. A thread keeps its last few, as new scratch costs as much as a small search."""
    kept = _kept.works
    if (work := kept.get(sizes)) and count + LANES <= len(work.found.counts):
        return work
    work = new_work(sizes, count)
    if len(kept) >= _MOST_KEPT:
        kept.clear()
    if 2 * (work.found.scores.size + work.sample_scores.size) + work.words.size <= _LARGEST_KEPT:
        kept[sizes] = work
    return work


def new_work(sizes: Sizes, count: int, n_lines: int | None = None) -> Work:
    """``n_lines`` of the queries, or all, have candidates at one time."""
    height, longest = count + LANES, max(sizes.capacity, sizes.sample[1])
    lists, sample = aligned((2, n_lines or count, sizes.capacity), np.int32), aligned((2, *sizes.sample), np.int32)
    masks, chosen, counts, measured = (
        np.empty(size, np.int64) for size in (longest // STRIDE + 2, longest, height, height)
    )
    return Work(
        found=Candidates(lists[0], lists[1], counts, np.empty(height, np.int32), 0),
        everyone=np.arange(count, dtype=np.int32),
        sample_scores=sample[0],
        sample_rows=sample[1],
        held=aligned((TILE_QUERIES * LONGEST_SCAN,), np.int32),
        scratch=Scratch(aligned((longest,), np.int32), masks, chosen, np.empty(longest), measured),
        cells=new_cells(sizes.cells),
        words=np.empty((height, sizes.encoded_length), np.int32),
        margins=np.empty((3, height)),
    )
