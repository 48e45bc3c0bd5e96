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

    def distances(self, queries: Table, rows: Table, owners: Tensor, members: Tensor) -> Tensor:
        """The distance from query ``owners[i]`` to row ``members[i]``, for each i."""
        return self._measure(queries, rows, owners, members)

    def all_distances(self, queries: Table, rows: Table) -> Tensor:
        """The queries × rows matrix."""
        return self._measure(queries, rows, None, None).view(len(queries.values), -1)

    def radii(self, distances: Tensor) -> Tensor:
        """How far apart two transformed points can be, given the distance that was computed for them."""
        if self.name in ("cosine", "sqeuclidean"):
            distances = (distances * (2 if self.name == "cosine" else 1)).sqrt()
        return distances * (1 + 2.0**-26) + 1e-150  # the rounding of the sum, and squares that underflowed in it

    def _measure(self, queries: Table, rows: Table, owners: Tensor | None, members: Tensor | None) -> Tensor:
        n_rows, width = rows.values.shape
        n_pairs = len(queries.values) * n_rows if owners is None else len(owners)
        distances = rows.values.new_empty(n_pairs, dtype=torch.float64)
        _measure_pairs[(triton.cdiv(n_pairs, _PAIRS),)](
            *(distances, n_pairs, owners, members, *queries, *rows, n_rows, self.factors, self.whitening),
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


@triton.jit(do_not_specialize=["n_pairs", "n_rows"])
def _measure_pairs(
    distances: tl.tensor,
    n_pairs: tl.tensor,
    owners: tl.tensor,
    members: tl.tensor,
    queries: tl.tensor,
    query_lengths: tl.tensor,
    rows: tl.tensor,
    row_lengths: tl.tensor,
    n_rows: tl.tensor,
    factors: tl.tensor,
    whitening: tl.tensor,
    WIDTH: tl.constexpr,
    POWER: tl.constexpr,
    ROOT: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    """The distances of the listed pairs or, with no lists, of all pairs; with lengths, their cosine distances.

    One thread adds a pair's terms from the first column to the last, as the CPU does, so near ties fall the same way.
    """
    places = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    pairs = tl.minimum(places, n_pairs - 1)
    if owners is None:
        query, row = pairs // n_rows, pairs % n_rows
    else:
        query, row = tl.load(owners + pairs), tl.load(members + pairs)
    total = tl.zeros((PAIRS,), tl.float64)
    for start in tl.range(0, WIDTH, 4, loop_unroll_factor=4 if whitening is None else 1):
        columns = start + tl.arange(0, 4)
        if whitening is None:
            gaps = read_rows(queries, query_lengths, factors, query, columns, WIDTH)
            gaps -= read_rows(rows, row_lengths, factors, row, columns, WIDTH)
            if row_lengths is None:
                gaps = weigh(gaps, factors, columns, WIDTH)
        else:
            gaps = tl.zeros((PAIRS, 4), tl.float64)
            for source in range(WIDTH):
                gap = tl.load(queries + query * WIDTH + source).to(tl.float64)
                gap -= tl.load(rows + row * WIDTH + source).to(tl.float64)
                gaps += gap[:, None] * tl.load(whitening + source * WIDTH + columns, columns < WIDTH, 0)[None, :]
        terms = tl.abs(gaps) if POWER == 1 else gaps * gaps
        even, odd = tl.split(tl.reshape(terms, (PAIRS, 2, 2)))
        first, third = tl.split(even)
        second, fourth = tl.split(odd)
        total = total + first + second + third + fourth
    if row_lengths is not None:  # a zero vector is at a right angle to everything
        total = tl.where((tl.load(query_lengths + query) > 0) & (tl.load(row_lengths + row) > 0), total * 0.5, 1.0)
    elif ROOT:
        total = tl.sqrt(total)
    tl.store(distances + places, total, places < n_pairs)
