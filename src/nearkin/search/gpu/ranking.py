"""Picks each query's k first candidates by (distance, row number)."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 32


def first_k(distances: Tensor, members: Tensor, counts: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """From lines of ``counts`` candidates in any order. Lines whose count exceeds their length get no answer."""
    n_queries, capacity = members.shape
    nearest = distances.new_empty((n_queries, k))
    indices = members.new_empty((n_queries, k), dtype=torch.int64)
    _rank[(n_queries, triton.cdiv(2 * k, _BLOCK))](
        *(nearest, indices, k, distances, members, counts, capacity), BLOCK=_BLOCK, num_warps=1, enable_fp_fusion=True
    )
    return nearest, indices


def first_k_of_all(distances: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """From a queries × rows matrix."""
    n_queries, n_rows = distances.shape
    run = math.isqrt(n_rows // k)
    if run < 4:
        nearest, rows = distances.sort(dim=1, stable=True)
        return nearest[:, :k].clone(), rows[:, :k].clone()  # a view would keep the whole matrix
    # Take runs of rows by (minimum, position). Each of the first k holds a row that beats all in the later ones.
    distances = torch.nn.functional.pad(distances, (0, -n_rows % run), value=torch.inf)
    runs = distances.view(n_queries, -1, run).amin(2).argsort(dim=1, stable=True)[:, :k].sort(1).values
    rows = (runs[:, :, None] * run + torch.arange(run, device=runs.device)).flatten(1)
    nearest, places = first_k_of_all(distances.gather(1, rows), k)
    return nearest, rows.gather(1, places)


@triton.jit(do_not_specialize=["k", "capacity"])
def _rank(
    nearest: tl.tensor,
    indices: tl.tensor,
    k: tl.tensor,
    distances: tl.tensor,
    members: tl.tensor,
    counts: tl.tensor,
    capacity: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """A candidate's rank is the number that come before it. Counting stops once a whole block is past k."""
    query = tl.program_id(0).to(tl.int64)
    distances, members = distances + query * capacity, members + query * capacity
    count = tl.load(counts + query)
    start = tl.program_id(1) * BLOCK
    while (start < count) & (count <= capacity):
        distance, key, row = _candidates(distances, members, start, count, BLOCK)
        rank = tl.where(start + tl.arange(0, BLOCK) < count, 0, k)
        other = 0
        while (other < count) & (tl.min(rank) < k):
            _, other_key, other_row = _candidates(distances, members, other, count, BLOCK)
            tied = (other_key[:, None] == key[None, :]) & (other_row[:, None] < row[None, :])
            rank += tl.sum(((other_key[:, None] < key[None, :]) | tied).to(tl.int32), 0)
            other += BLOCK
        tl.store(nearest + query * k + rank, distance, rank < k)
        tl.store(indices + query * k + rank, row, rank < k)
        start += tl.num_programs(1) * BLOCK


@triton.jit
def _candidates(
    distances: tl.tensor, members: tl.tensor, start: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Distances, their bits (which order alike, and compare faster on most cards) and rows. Padding comes last."""
    slots = start + tl.arange(0, BLOCK)
    distance = tl.load(distances + slots, slots < count, 0)
    key = tl.where(slots < count, distance.to(tl.int64, bitcast=True), -1).to(tl.uint64, bitcast=True)
    return distance, key, tl.load(members + slots, slots < count, 0)
