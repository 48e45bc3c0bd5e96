"""The two low-precision scans, and for each the highest score that a row within a given radius can get."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from nearkin.search.gpu.groups import PADDING_SCORE, TILE_ROWS, Minima, store_minima
from nearkin.search.gpu.placement import HALF, SINGLE, Format, Layout, Placement, Points
from nearkin.search.gpu.space import Table


def summation_error(n_terms: int) -> float:
    """A bound on the error of a float32 sum, as a share of the sum of its terms' magnitudes.

    The PTX manual promises tensor cores "at least single precision", but no order or rounding direction. Each step
    is then off by under one unit in the last place, 2^-23. The bound allows twice that, and eight more steps.
    """
    return math.expm1((n_terms + 8) * 2.0**-22)


class Filter(ABC):
    """The rows as points in one format, in the placement's order."""

    form: Format

    def __init__(self, placement: Placement, rows: Table, row_layout: Layout, query_layout: Layout) -> None:
        self.placement, self.query_layout = placement, query_layout
        self.points = self._place(rows, row_layout, placement.order)
        self.largest_norm = self.points.norms.max()
        self.drift = self.points.drift if isinstance(self.points.drift, float) else self.points.drift.max()
        self.n_rows = len(rows.values)

    def place(self, queries: Table) -> Points:
        return self._place(queries, self.query_layout, None)

    def _place(self, table: Table, layout: Layout, order: Tensor | None) -> Points:
        return self.placement.place(table, self.form, layout, order)

    @abstractmethod
    def scan(self, queries: Points, group_size: int) -> Minima:
        """Score every row for every query."""

    def cuts(self, queries: Points, radii: Tensor) -> Tensor:
        """For each query, a float32 score that no row within its radius exceeds."""
        norms = queries.norms[: len(radii)]
        flushed = self.form.floor * self.query_layout.width ** (1 / self.placement.space.power)
        share = self.form.rounding / (1 - self.form.rounding)
        # Rounding moves a point by at most share × its rounded norm + flushed. By the triangle inequality, which
        # also caps the norm of a near row, the rounded points are at most `reach` apart.
        reach = radii * self.placement.scale + share * norms + (queries.drift + self.drift + 3 * flushed)
        row_norms = ((norms + reach) / (1 - share)).minimum(self.largest_norm)
        scores = self._highest_scores(reach + share * row_norms, norms + row_norms)
        return (scores * (1 + 2.0**-20)).float().nan_to_num(torch.inf, torch.inf)

    @abstractmethod
    def _highest_scores(self, reach: Tensor, norm_sums: Tensor) -> Tensor:
        """The most that the scan's own arithmetic can make of two points this far apart, with this sum of norms."""


class _Launch(NamedTuple):
    queries: int  # in a block
    columns: int  # in one matrix product
    tiles: int  # that one program scans
    warps: int
    stages: int


def _tensor_launch(n_rows: int, width: int) -> _Launch:
    """Settings tuned on an H100. Narrow queries are loaded once for a run of tiles, if there are tiles to spare."""
    if width > 128:
        return _Launch(queries=128, columns=64, tiles=1, warps=8, stages=3)
    columns, tiles = max(16, triton.next_power_of_2(width)), 16 if n_rows >= 256 * TILE_ROWS else 1
    if width > 32:
        return _Launch(queries=128, columns=columns, tiles=tiles, warps=8, stages=2)
    return _Launch(queries=64, columns=columns, tiles=tiles, warps=4, stages=2)


class TensorFilter(Filter):
    """Scores ‖q‖²/2 + ‖x‖²/2 − q·x on tensor cores. It is fast, but its error grows with the norms."""

    form = HALF

    def __init__(self, placement: Placement, rows: Table) -> None:
        n_rows, width = rows.values.shape
        self.described = rows.values.is_cuda and torch.cuda.get_device_capability() >= (9, 0)
        self.launch = launch = _tensor_launch(n_rows, width)
        width = triton.cdiv(width, launch.columns) * launch.columns
        super().__init__(placement, rows, Layout(TILE_ROWS * launch.tiles, width), Layout(launch.queries, width))
        if rows.lengths is not None:
            # A zero vector is √2 from all unit vectors, but the origin is only 1 from them, and would pass for near.
            # It gets one more coordinate, which is 0 for all others and so shows in its norm alone.
            lift = (rows.lengths[placement.order] == 0) * placement.scale.clamp(max=HALF.ceiling)
            self.points.norms[:n_rows].hypot_(lift)
            self.largest_norm = self.points.norms.max()
        self.half_squares = _half_squares(self.points)
        self.half_squares[n_rows:] = PADDING_SCORE

    def scan(self, queries: Points, group_size: int) -> Minima:
        launch, rows = self.launch, self.points.coordinates
        minima = Minima.allocate(rows, queries.coordinates, group_size)
        n_queries, width = queries.coordinates.shape
        operands = [-queries.coordinates, rows]
        if self.described:
            heights = (launch.queries, TILE_ROWS)
            operands = [TensorDescriptor.from_tensor(x, [h, launch.columns]) for x, h in zip(operands, heights)]
        _scan_products[(n_queries // launch.queries * (len(rows) // (TILE_ROWS * launch.tiles)),)](
            *operands,
            *(_half_squares(queries), self.half_squares, minima.best, minima.runner_up, n_queries),
            WIDTH=width,
            QUERIES=launch.queries,
            ROWS=TILE_ROWS,
            COLUMNS=launch.columns,
            TILES=launch.tiles,
            DESCRIBED=self.described,
            GROUP_SIZE=group_size,
            num_warps=launch.warps,
            num_stages=launch.stages,
        )
        return minima

    def _highest_scores(self, reach: Tensor, norm_sums: Tensor) -> Tensor:
        # Products of float16 are exact in float32, and the magnitudes of all terms sum to at most (‖q‖ + ‖x‖)²/2.
        return (reach.square() + summation_error(self.query_layout.width) * norm_sums.square()) / 2


def _half_squares(points: Points) -> Tensor:
    return (points.norms.square() / 2).float()


@triton.jit
def _scan_products(
    negated_queries: tl.tensor,
    rows: tl.tensor,
    query_half_squares: tl.tensor,
    row_half_squares: tl.tensor,
    best: tl.tensor,
    runner_up: tl.tensor,
    n_queries: tl.tensor,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TILES: tl.constexpr,
    DESCRIBED: tl.constexpr,
    GROUP_SIZE: tl.constexpr,
) -> None:
    # Programs that run together share their rows, which are then read from memory once.
    first_query = tl.program_id(0) % (n_queries // QUERIES) * QUERIES
    first_tile = tl.program_id(0) // (n_queries // QUERIES) * TILES
    queries = first_query + tl.arange(0, QUERIES)
    half_squares = tl.load(query_half_squares + queries)
    if WIDTH == COLUMNS:
        block = _block(negated_queries, first_query, 0, QUERIES, COLUMNS, WIDTH, DESCRIBED)
    for step in range(TILES):
        tile = first_tile + step
        scores = half_squares[:, None] + tl.load(row_half_squares + tile * ROWS + tl.arange(0, ROWS))[None, :]
        if WIDTH == COLUMNS:
            scores = tl.dot(block, _block(rows, tile * ROWS, 0, ROWS, COLUMNS, WIDTH, DESCRIBED).T, scores)
        else:
            for start in range(0, WIDTH, COLUMNS):
                part = _block(negated_queries, first_query, start, QUERIES, COLUMNS, WIDTH, DESCRIBED)
                scores = tl.dot(part, _block(rows, tile * ROWS, start, ROWS, COLUMNS, WIDTH, DESCRIBED).T, scores)
        store_minima(scores, best, runner_up, n_queries, tile, queries, GROUP_SIZE)


@triton.jit
def _block(
    points: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
    DESCRIBED: tl.constexpr,
) -> tl.tensor:
    if DESCRIBED:
        block = points.load([row, column])
    else:
        corner = points + row.to(tl.int64) * WIDTH + column
        block = tl.load(corner + (tl.arange(0, ROWS)[:, None] * WIDTH + tl.arange(0, COLUMNS)[None, :]))
    return block


class DirectFilter(Filter):
    """Scores Σ |q − x|^p in float32. Nothing cancels, so it tells apart rows that are close and far from the centre."""

    form = SINGLE
    _QUERIES = 32

    def __init__(self, placement: Placement, rows: Table) -> None:
        width = triton.cdiv(rows.values.shape[1], 2) * 2
        super().__init__(
            placement, rows, Layout(TILE_ROWS, width, TILE_ROWS), Layout(self._QUERIES, width, self._QUERIES)
        )

    def scan(self, queries: Points, group_size: int) -> Minima:
        rows = self.points.coordinates
        minima = Minima.allocate(rows, queries.coordinates, group_size)
        n_queries, width = queries.coordinates.shape
        _scan_differences[(n_queries // self._QUERIES * (len(rows) // TILE_ROWS),)](
            *(queries.coordinates, rows, minima.best, minima.runner_up, n_queries, self.n_rows),
            WIDTH=width,
            QUERIES=self._QUERIES,
            ROWS=TILE_ROWS,
            POWER=self.placement.space.power,
            PADDING=PADDING_SCORE,
            GROUP_SIZE=group_size,
            num_warps=1,
            num_stages=1,
        )
        return minima

    def _highest_scores(self, reach: Tensor, norm_sums: Tensor) -> Tensor:
        return reach**self.placement.space.power * (1 + summation_error(self.query_layout.width))


@triton.jit(do_not_specialize=["n_rows"])
def _scan_differences(
    queries: tl.tensor,
    rows: tl.tensor,
    best: tl.tensor,
    runner_up: tl.tensor,
    n_queries: tl.tensor,
    n_rows: tl.tensor,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    POWER: tl.constexpr,
    PADDING: tl.constexpr,
    GROUP_SIZE: tl.constexpr,
) -> None:
    first_query = tl.program_id(0) % (n_queries // QUERIES) * QUERIES
    tile = tl.program_id(0) // (n_queries // QUERIES)
    query_panel = queries + first_query.to(tl.int64) * WIDTH + tl.arange(0, QUERIES)[:, None]
    row_panel = rows + tile.to(tl.int64) * (ROWS * WIDTH) + tl.arange(0, ROWS)[None, :]
    padding = tl.where(tile * ROWS + tl.arange(0, ROWS) < n_rows, 0.0, PADDING)
    scores = tl.zeros((QUERIES, ROWS), tl.float32) + padding[None, :]
    for start in range(0, WIDTH, 2):
        for step in tl.static_range(2):
            gaps = tl.load(query_panel + (start + step) * QUERIES) - tl.load(row_panel + (start + step) * ROWS)
            scores += tl.abs(gaps) if POWER == 1 else gaps * gaps
    store_minima(scores, best, runner_up, n_queries, tile, first_query + tl.arange(0, QUERIES), GROUP_SIZE)
