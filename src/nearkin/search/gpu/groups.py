"""What a scan keeps of its scores: the best and the runner-up of each group of rows, for each query.

A tile of ``TILE_ROWS`` points is dealt, like cards, into groups. A float32 score is kept as its bits, which order
like the number, with the point's place in its tile in the lowest ones. Negative scores, which only rounding makes,
come out reversed among themselves, but all lie under any cut.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE_ROWS = 128
SMALLEST_GROUP = 8
PADDING_SCORE = 2.0**126  # above any real score

_TILE_ROWS = tl.constexpr(TILE_ROWS)
_BLOCK_GROUPS, _BLOCK_QUERIES = 32, 32


def group_size_for(n_rows: int, k: int) -> int:
    """Large groups write less, but a group with two candidates is measured whole. The costs meet near √(n/k)."""
    return min(TILE_ROWS, max(SMALLEST_GROUP, triton.next_power_of_2(math.isqrt(n_rows // k) + 1) // 2))


class Minima(NamedTuple):
    """A scan's output, as groups × queries. Both are padded."""

    best: Tensor
    runner_up: Tensor
    group_size: int

    @classmethod
    def allocate(cls, rows: Tensor, queries: Tensor, group_size: int) -> "Minima":
        shape = (2, len(rows) // group_size, len(queries))
        best, runner_up = rows.new_empty(shape, dtype=torch.int32)
        return cls(best, runner_up, group_size)

    def promising(self, n_rows: int, n_queries: int, k: int) -> Tensor:
        """The places of k different points with low scores, for each query."""
        groups_in_tile = TILE_ROWS // self.group_size
        n_groups = n_rows // TILE_ROWS * groups_in_tile + min(n_rows % TILE_ROWS, groups_in_tile)
        # Selecting among a few hundred minima of minima is much quicker, and seldom misses one of the k best.
        n_folds = max(1, n_groups // max(256, 16 * k))
        n_slots = n_groups // n_folds
        scores, folds = self.best[: n_folds * n_slots].view(n_folds, n_slots, -1).min(0)
        scores, slots = scores.T[:n_queries].contiguous().topk(k, largest=False, sorted=False)
        groups = folds.T.gather(1, slots) * n_slots + slots
        return groups // groups_in_tile * TILE_ROWS + scores % TILE_ROWS

    def under(self, cuts: Tensor, n_rows: int, capacity: int) -> tuple[Tensor, Tensor]:
        """For each query, places that include all with scores up to its float32 cut, and their number.

        A number over ``capacity`` means that the list is incomplete.
        """
        counts = cuts.new_zeros(len(cuts), dtype=torch.int32)
        places = counts.new_empty((len(cuts), capacity))
        n_groups, stride = self.best.shape
        _collect[(triton.cdiv(n_groups, _BLOCK_GROUPS) * triton.cdiv(len(cuts), _BLOCK_QUERIES),)](
            *(places, counts, capacity, self.best, self.runner_up, stride, cuts, len(cuts), n_groups, n_rows),
            GROUPS_IN_TILE=TILE_ROWS // self.group_size,
            GROUPS=_BLOCK_GROUPS,
            QUERIES=_BLOCK_QUERIES,
        )
        return places, counts


@triton.jit
def store_minima(
    scores: tl.tensor,
    best: tl.tensor,
    runner_up: tl.tensor,
    stride: tl.tensor,
    tile: tl.tensor,
    queries: tl.tensor,
    GROUP_SIZE: tl.constexpr,
) -> None:
    """Reduce a block of queries × one tile of scores."""
    GROUPS: tl.constexpr = _TILE_ROWS // GROUP_SIZE
    tagged = (scores.to(tl.int32, bitcast=True) & -_TILE_ROWS) | tl.arange(0, _TILE_ROWS)[None, :]
    tagged = tl.reshape(tagged, (scores.shape[0], GROUP_SIZE, GROUPS))
    lowest = tl.min(tagged, 1)
    # Taking off lowest + 1 wraps the lowest round to the largest unsigned number, which leaves the second.
    gaps = tl.min((tagged + (~lowest)[:, None, :]).to(tl.uint32, bitcast=True), 1)
    cells = (tile.to(tl.int64) * GROUPS + tl.arange(0, GROUPS))[None, :] * stride + queries[:, None]
    tl.store(best + cells, lowest)
    tl.store(runner_up + cells, gaps.to(tl.int32, bitcast=True) + lowest + 1)


@triton.jit(do_not_specialize=["capacity", "n_queries", "n_groups", "n_rows"])
def _collect(
    places: tl.tensor,
    counts: tl.tensor,
    capacity: tl.tensor,
    best: tl.tensor,
    runner_up: tl.tensor,
    stride: tl.tensor,
    cuts: tl.tensor,
    n_queries: tl.tensor,
    n_groups: tl.tensor,
    n_rows: tl.tensor,
    GROUPS_IN_TILE: tl.constexpr,
    GROUPS: tl.constexpr,
    QUERIES: tl.constexpr,
) -> None:
    """List a group's best point if it alone is under the cut, and the whole group if the runner-up is too."""
    query_blocks = tl.cdiv(n_queries, QUERIES)
    queries = (tl.program_id(0) % query_blocks * QUERIES + tl.arange(0, QUERIES))[None, :]
    groups = (tl.program_id(0) // query_blocks * GROUPS + tl.arange(0, GROUPS))[:, None]
    cells = groups.to(tl.int64) * stride + queries
    cut = tl.load(cuts + queries, queries < n_queries, 0).to(tl.int32, bitcast=True) | (_TILE_ROWS - 1)
    lowest = tl.load(best + cells, groups < n_groups, 0)
    tile_start = groups // GROUPS_IN_TILE * _TILE_ROWS
    group_start = tile_start + groups % GROUPS_IN_TILE
    hit = (lowest <= cut) & (group_start < n_rows) & (queries < n_queries)
    whole = hit & (tl.load(runner_up + cells, hit, 0) <= cut)
    group_size = tl.cdiv(tl.minimum(tile_start + _TILE_ROWS, n_rows) - group_start, GROUPS_IN_TILE)
    sizes = tl.where(whole, group_size, hit.to(tl.int32))
    firsts = tl.where(whole, group_start, tile_start + (lowest & (_TILE_ROWS - 1)))
    offsets = tl.atomic_add(counts + tl.broadcast_to(queries, sizes.shape), sizes, hit, sem="relaxed")
    sizes = tl.where(offsets + sizes <= capacity, sizes, 0)
    targets = places + queries.to(tl.int64) * capacity + offsets
    member, longest = 0, tl.max(sizes)
    while member < longest:
        tl.store(targets + member, firsts + member * GROUPS_IN_TILE, member < sizes)
        member += 1
