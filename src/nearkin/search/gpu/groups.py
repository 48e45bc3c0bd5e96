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
_BLOCK_GROUPS, _BLOCK_QUERIES = 8, 32
_BLOCK_SEEDS = 256


def group_size_for(n_rows: int, k: int) -> int:
    """Large groups write less, but a group with two candidates is measured whole. The costs meet near √(n/k)."""
    return min(TILE_ROWS, max(SMALLEST_GROUP, triton.next_power_of_2(math.isqrt(n_rows // k) + 1) // 2))


def rows_behind(counts: Tensor, n_rows: int, group_size: int) -> Tensor:
    """About how many rows were under a cut, where whole groups made up ``counts`` candidates.

    With λ such rows in the average group, a share λ²/2 of the groups has two.
    """
    return (2.0 * n_rows * counts).sqrt() / group_size


class Minima(NamedTuple):
    """A scan's output, as groups × queries (both padded), and the row number of each point."""

    best: Tensor
    runner_up: Tensor
    group_size: int
    order: Tensor

    @classmethod
    def allocate(cls, rows: Tensor, queries: Tensor, group_size: int, order: Tensor) -> "Minima":
        shape = (len(rows) // group_size, len(queries))
        return cls(order.new_empty(shape), order.new_empty(shape), group_size, order)

    def promising(self, n_queries: int, k: int) -> Tensor:
        """For each query, k different rows with low scores."""
        full_tiles, rest = divmod(len(self.order), TILE_ROWS)
        groups_in_tile = TILE_ROWS // self.group_size
        n_groups = full_tiles * groups_in_tile + min(rest, groups_in_tile)
        # Selecting among a few hundred minima of minima is much quicker, and seldom misses one of the k best.
        n_folds = max(1, n_groups // max(256, 16 * k))
        n_slots = n_groups // n_folds
        scores, folds = self.best[: n_folds * n_slots, :n_queries].view(n_folds, n_slots, n_queries).min(0)
        scores, slots = scores.T.contiguous().topk(k, largest=False, sorted=False)
        rows = torch.empty_like(scores)
        _name_rows[(triton.cdiv(n_queries * k, _BLOCK_SEEDS),)](
            *(rows, scores, slots, folds.contiguous(), self.order, n_queries, n_slots, k, groups_in_tile),
            BLOCK=_BLOCK_SEEDS,
            enable_fp_fusion=True,
        )
        return rows

    def under(self, cuts: Tensor, capacity: int) -> tuple[Tensor, Tensor]:
        """For each query, rows that include all with scores up to its float32 cut, and their number.

        A number over ``capacity`` means that the list is incomplete.
        """
        counts = self.order.new_zeros(len(cuts))
        members = self.order.new_empty((len(cuts), capacity))
        n_groups, stride = self.best.shape
        _collect[(triton.cdiv(n_groups, _BLOCK_GROUPS) * triton.cdiv(len(cuts), _BLOCK_QUERIES),)](
            *(members, counts, capacity, self.best, self.runner_up, stride, n_groups),
            *(cuts, len(cuts), self.order, len(self.order)),
            GROUPS_IN_TILE=TILE_ROWS // self.group_size,
            GROUPS=_BLOCK_GROUPS,
            QUERIES=_BLOCK_QUERIES,
            num_warps=1,
            enable_fp_fusion=True,
        )
        return members, counts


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


@triton.jit(do_not_specialize=["n_queries", "n_slots", "k", "groups_in_tile"])
def _name_rows(
    rows: tl.tensor,
    scores: tl.tensor,
    slots: tl.tensor,
    folds: tl.tensor,
    order: tl.tensor,
    n_queries: tl.tensor,
    n_slots: tl.tensor,
    k: tl.tensor,
    groups_in_tile: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """The rows behind queries × k scores, from their slots and the fold that won each slot."""
    cells = tl.minimum(tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), n_queries * k - 1)
    slot = tl.load(slots + cells)
    group = tl.load(folds + slot * n_queries + cells // k) * n_slots + slot
    place = group // groups_in_tile * _TILE_ROWS + (tl.load(scores + cells) & (_TILE_ROWS - 1))
    tl.store(rows + cells, tl.load(order + place))


@triton.jit(do_not_specialize=["capacity", "n_groups", "n_queries", "n_rows"])
def _collect(
    members: tl.tensor,
    counts: tl.tensor,
    capacity: tl.tensor,
    best: tl.tensor,
    runner_up: tl.tensor,
    stride: tl.tensor,
    n_groups: tl.tensor,
    cuts: tl.tensor,
    n_queries: tl.tensor,
    order: tl.tensor,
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
    targets = members + queries.to(tl.int64) * capacity + offsets
    member, longest = 0, tl.max(sizes)
    while member < longest:
        row = tl.load(order + firsts + member * GROUPS_IN_TILE, member < sizes)
        tl.store(targets + member, row, member < sizes)
        member += 1
