"""A metric as Euclidean or Manhattan distance after a transform, and its exact float64 value for pairs of rows."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from nearkin.search.metric import Metric

_PAIRS = 128


class Table(NamedTuple):
    """Rows as they were given and, for cosine, their weighted lengths."""

    values: Tensor
    lengths: Tensor | None = None

    def take(self, which: Tensor | slice) -> "Table":
        return Table(self.values[which], None if self.lengths is None else self.lengths[which])


class Space:
    """Measures the distances of one metric on the device."""

    def __init__(self, metric: Metric, device: torch.device) -> None:
        self.name = metric.name
        self.power = int(metric.p)
        whitening = metric.whitening() if metric.name == "mahalanobis" else None
        factors = metric.factors() if whitening is None else None  # the whitening includes them
        self.whitening = None if whitening is None else torch.tensor(whitening, device=device)
        self.factors = None if factors is None else torch.tensor(factors, device=device)

    def table(self, values: Tensor) -> Table:
        if self.name != "cosine":
            return Table(values)
        origin = Table(values.new_zeros((1, values.shape[1])))
        return Table(values, self.all_distances(origin, Table(values))[0])

    def distances(self, queries: Table, rows: Table, members: Tensor, counts: Tensor | None, lanes: int) -> Tensor:
        """The distance from each query to the first ``counts`` rows in its line of ``members``, or to all in it.

        A line whose count exceeds its length is skipped. ``lanes`` threads share each line.
        """
        return self._measure(queries, rows, members, counts, members.shape[1], lanes)

    def all_distances(self, queries: Table, rows: Table) -> Tensor:
        """The queries × rows matrix."""
        return self._measure(queries, rows, None, None, len(rows.values), len(rows.values))

    def radii(self, distances: Tensor) -> Tensor:
        """The Euclidean or Manhattan distances between the transformed points."""
        if self.name == "cosine":
            return (2 * distances).sqrt()
        return distances.sqrt() if self.name == "sqeuclidean" else distances

    def _measure(
        self, queries: Table, rows: Table, members: Tensor | None, counts: Tensor | None, capacity: int, lanes: int
    ) -> Tensor:
        n_queries, width = queries.values.shape
        distances = rows.values.new_empty((n_queries, capacity), dtype=torch.float64)
        _measure_lines[(triton.cdiv(n_queries * lanes, _PAIRS),)](
            *(distances, members, counts, n_queries, capacity, lanes, *queries, *rows, self.factors, self.whitening),
            WIDTH=width,
            POWER=self.power,
            ROOT=self.name not in ("manhattan", "sqeuclidean"),
            PAIRS=_PAIRS,
            enable_fp_fusion=False,  # a fused multiply-add would round differently from the CPU
        )
        return distances


@triton.jit
def read_rows(
    values: tl.tensor, lengths: tl.tensor, factors: tl.tensor, rows: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """A block of a table in float64, with zeros past its width. With ``lengths``, of its weighted unit vectors."""
    inside = (columns < WIDTH)[None, :]
    block = tl.load(values + rows[:, None] * WIDTH + columns[None, :], inside, 0).to(tl.float64)
    if lengths is not None:
        length = tl.load(lengths + rows)
        block = weigh(block, factors, columns, WIDTH) / tl.where(length > 0, length, 1.0)[:, None]
    return block


@triton.jit
def weigh(block: tl.tensor, factors: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    if factors is not None:
        block *= tl.load(factors + columns, columns < WIDTH, 0)[None, :]
    return block


@triton.jit(do_not_specialize=["n_queries", "capacity", "lanes"])
def _measure_lines(
    distances: tl.tensor,
    members: tl.tensor,
    counts: tl.tensor,
    n_queries: tl.tensor,
    capacity: tl.tensor,
    lanes: tl.tensor,
    queries: tl.tensor,
    query_lengths: tl.tensor,
    rows: tl.tensor,
    row_lengths: tl.tensor,
    factors: tl.tensor,
    whitening: tl.tensor,
    WIDTH: tl.constexpr,
    POWER: tl.constexpr,
    ROOT: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    """One thread adds a pair's terms from the first column to the last, as the CPU does, so near ties fall alike."""
    threads = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    query, slot = tl.minimum(threads // lanes, n_queries - 1), threads % lanes
    count = capacity if counts is None else tl.load(counts + query)
    count = tl.where((threads // lanes < n_queries) & (count <= capacity), count, 0)
    while tl.max(count - slot) > 0:
        cell, busy = query * capacity + slot, slot < count
        row = tl.where(busy, slot, 0) if members is None else tl.load(members + cell, busy, 0).to(tl.int64)
        total = tl.zeros((PAIRS,), tl.float64)
        for start in tl.range(0, WIDTH, 4, loop_unroll_factor=4 if whitening is None else 1):
            columns = start + tl.arange(0, 4)
            if whitening is None:
                gaps = read_rows(queries, query_lengths, factors, query, columns, WIDTH)
                gaps -= read_rows(rows, row_lengths, factors, row, columns, WIDTH)
                if row_lengths is None:
                    gaps = weigh(gaps, factors, columns, WIDTH)
            else:
                gaps = _whitened_gaps(queries + query * WIDTH, rows + row * WIDTH, whitening, columns, WIDTH)
            total = _add_in_order(total, tl.abs(gaps) if POWER == 1 else gaps * gaps)
        if row_lengths is not None:  # cosine, where a zero vector is at a right angle to everything
            total = tl.where((tl.load(query_lengths + query) > 0) & (tl.load(row_lengths + row) > 0), total * 0.5, 1.0)
        elif ROOT:
            total = tl.sqrt(total)
        tl.store(distances + cell, total, busy)
        slot += lanes


@triton.jit
def _whitened_gaps(
    queries: tl.tensor, rows: tl.tensor, whitening: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """Some columns of (q − x) W, for pointers to the starts of queries and rows."""
    gaps = tl.zeros((queries.shape[0], columns.shape[0]), tl.float64)
    for source in range(WIDTH):
        gap = tl.load(queries + source).to(tl.float64) - tl.load(rows + source).to(tl.float64)
        gaps += gap[:, None] * tl.load(whitening + source * WIDTH + columns, columns < WIDTH, 0)[None, :]
    return gaps


@triton.jit
def _add_in_order(total: tl.tensor, four_columns: tl.tensor) -> tl.tensor:
    even, odd = tl.split(tl.reshape(four_columns, (total.shape[0], 2, 2)))
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return total + first + second + third + fourth
