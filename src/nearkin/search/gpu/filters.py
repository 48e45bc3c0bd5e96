"""The two low-precision scans, which score every row for every query and keep the minima of each group."""

from typing import NamedTuple

import triton
import triton.language as tl

from nearkin.search.gpu.bounds import Bound
from nearkin.search.gpu.distances import DeviceRows
from nearkin.search.gpu.groups import PADDING_SCORE, TILE_ROWS, Minima, store_minima
from nearkin.search.gpu.placement import HALF, SINGLE, Layout, Placement, Points

_DIRECT_QUERIES = 32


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
    return _Launch(queries=128 if width > 64 else 64, columns=columns, tiles=tiles, warps=4, stages=2)


class TensorFilter:
    """Scores ‖q‖²/2 + ‖x‖²/2 − q·x on tensor cores. It is fast, but its error grows with the norms."""

    def __init__(self, placement: Placement, rows: DeviceRows) -> None:
        n_rows, width = rows.values.shape
        self.placement, self.launch = placement, _tensor_launch(n_rows, width)
        self.width = triton.cdiv(width, self.launch.columns) * self.launch.columns
        points = placement.place(rows, HALF, Layout(TILE_ROWS * self.launch.tiles, self.width), placement.order)
        if rows.inverses is not None:
            # A zero vector is √2 from all unit vectors, but the origin is only 1 from them, and would pass for near.
            # It gets one more coordinate, which is 0 for all others and so shows in its norm alone.
            lift = (rows.inverses[placement.order] == 0) * placement.scale.clamp(max=HALF.ceiling)
            points.norms[:n_rows].hypot_(lift)
        self.rows, self.bound = points.coordinates, Bound(placement, HALF, points)
        self.half_squares = (points.norms.square() / 2).float()
        self.half_squares[n_rows:] = PADDING_SCORE

    def place(self, queries: DeviceRows) -> Points:
        return self.placement.place(queries, HALF, Layout(self.launch.queries, self.width))

    def scan(self, queries: Points, group_size: int) -> Minima:
        launch, n_queries = self.launch, len(queries.coordinates)
        minima = Minima.allocate(self.rows, queries.coordinates, group_size, self.placement.order)
        _scan_products[(n_queries // launch.queries * (len(self.rows) // (TILE_ROWS * launch.tiles)),)](
            *(-queries.coordinates, self.rows, queries.norms, self.half_squares),
            *(minima.best, minima.runner_up, n_queries),
            WIDTH=self.width,
            QUERIES=launch.queries,
            ROWS=TILE_ROWS,
            COLUMNS=launch.columns,
            TILES=launch.tiles,
            GROUP_SIZE=group_size,
            num_warps=launch.warps,
            num_stages=launch.stages,
            enable_fp_fusion=True,
        )
        return minima


@triton.jit
def _scan_products(
    negated_queries: tl.tensor,
    rows: tl.tensor,
    query_norms: tl.tensor,
    row_half_squares: tl.tensor,
    best: tl.tensor,
    runner_up: tl.tensor,
    n_queries: tl.tensor,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TILES: tl.constexpr,
    GROUP_SIZE: tl.constexpr,
) -> None:
    # Programs that run together share their rows, which are then read from memory once.
    first_query = tl.program_id(0) % (n_queries // QUERIES) * QUERIES
    first_tile = tl.program_id(0) // (n_queries // QUERIES) * TILES
    queries = first_query + tl.arange(0, QUERIES)
    norms = tl.load(query_norms + queries)
    half_squares = (norms * norms * 0.5).to(tl.float32)
    if WIDTH == COLUMNS:
        block = _block(negated_queries, first_query, 0, QUERIES, COLUMNS, WIDTH)
    for step in range(TILES):
        tile = first_tile + step
        scores = half_squares[:, None] + tl.load(row_half_squares + tile * ROWS + tl.arange(0, ROWS))[None, :]
        if WIDTH == COLUMNS:
            scores = tl.dot(block, _block(rows, tile * ROWS, 0, ROWS, COLUMNS, WIDTH).T, scores)
        else:
            for start in range(0, WIDTH, COLUMNS):
                part = _block(negated_queries, first_query, start, QUERIES, COLUMNS, WIDTH)
                scores = tl.dot(part, _block(rows, tile * ROWS, start, ROWS, COLUMNS, WIDTH).T, scores)
        store_minima(scores, best, runner_up, n_queries, tile, queries, GROUP_SIZE)


@triton.jit
def _block(
    points: tl.tensor, row: tl.tensor, column: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    corner = points + row.to(tl.int64) * WIDTH + column
    return tl.load(corner + (tl.arange(0, ROWS)[:, None] * WIDTH + tl.arange(0, COLUMNS)[None, :]))


class DirectFilter:
    """Scores Σ |q − x|^p in float32. Nothing cancels, so it tells apart rows that are close and far from the centre."""

    def __init__(self, placement: Placement, rows: DeviceRows) -> None:
        self.placement, self.width = placement, triton.cdiv(rows.values.shape[1], 2) * 2
        points = placement.place(rows, SINGLE, Layout(TILE_ROWS, self.width, panel=TILE_ROWS), placement.order)
        self.rows, self.bound = points.coordinates, Bound(placement, SINGLE, points)

    def place(self, queries: DeviceRows) -> Points:
        return self.placement.place(queries, SINGLE, Layout(_DIRECT_QUERIES, self.width, panel=_DIRECT_QUERIES))

    def scan(self, queries: Points, group_size: int) -> Minima:
        n_queries, order = len(queries.coordinates), self.placement.order
        minima = Minima.allocate(self.rows, queries.coordinates, group_size, order)
        _scan_differences[(n_queries // _DIRECT_QUERIES * (len(self.rows) // TILE_ROWS),)](
            *(queries.coordinates, self.rows, minima.best, minima.runner_up, n_queries, len(order)),
            WIDTH=self.width,
            QUERIES=_DIRECT_QUERIES,
            ROWS=TILE_ROWS,
            POWER=self.placement.measure.power,
            PADDING=PADDING_SCORE,
            GROUP_SIZE=group_size,
            num_warps=1,
            num_stages=1,
            enable_fp_fusion=True,
        )
        return minima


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
