"""Exact distances. These are the float64 steps of ``kernels.metrics`` in the same order, so near ties fall alike.

One thread measures one pair, from the first column to the last. Launch with ``enable_fp_fusion=False``.
"""

import triton
import triton.language as tl

_INFINITY = tl.constexpr(float("inf"))


@triton.jit
def read_columns(
    starts: tl.tensor, inverses: tl.tensor, factors: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """Columns of the rows at ``starts`` in float64, with zeros past the width. With ``inverses``, of unit vectors."""
    block = tl.load(starts[:, None] + columns[None, :], (columns < WIDTH)[None, :], 0).to(tl.float64)
    if inverses is not None:
        block = weigh(tl.where(inverses[:, None] > 0, block, 0.0), factors, columns, WIDTH) * inverses[:, None]
    return block


@triton.jit
def weigh(block: tl.tensor, factors: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    if factors is not None:
        block *= tl.load(factors + columns, columns < WIDTH, 0)[None, :]
    return block


@triton.jit(do_not_specialize=["n_queries", "capacity", "lanes"])
def measure_lines(
    distances: tl.tensor,
    members: tl.tensor,
    counts: tl.tensor,
    n_queries: tl.tensor,
    capacity: tl.tensor,
    lanes: tl.tensor,
    queries: tl.tensor,
    query_inverses: tl.tensor,
    rows: tl.tensor,
    row_inverses: tl.tensor,
    factors: tl.tensor,
    whitening: tl.tensor,
    WIDTH: tl.constexpr,
    POWER: tl.constexpr,
    ROOT: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    """Fill each query's line of distances, to its ``members`` or else to all rows."""
    threads = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    query, slot = tl.minimum(threads // lanes, n_queries - 1), threads % lanes
    count = capacity if counts is None else tl.load(counts + query)
    count = tl.where((threads // lanes < n_queries) & (count <= capacity), count, 0)
    while tl.max(count - slot) > 0:
        cell, busy = query * capacity + slot, slot < count
        row = tl.where(busy, slot, 0) if members is None else tl.load(members + cell, busy, 0).to(tl.int64)
        left, right = queries + query * WIDTH, rows + row * WIDTH
        if row_inverses is not None:
            distance = _cosine(
                left, tl.load(query_inverses + query), right, tl.load(row_inverses + row), factors, WIDTH
            )
        else:
            distance, largest = _sum_of_powers(left, right, factors, whitening, None, WIDTH, POWER)
            if ROOT:
                # Where squares overflowed or lost digits, sum them again in units of a power of two near the largest.
                unsafe = ~((distance > 1e-306) & (distance < _INFINITY)) & (largest > 0)
                distance = tl.sqrt(distance)
                if tl.max(unsafe.to(tl.int32)) > 0:
                    exponent = largest.to(tl.int64, bitcast=True) >> 52
                    unit = (tl.maximum(exponent, 1) << 52).to(tl.float64, bitcast=True)
                    scaled, _ = _sum_of_powers(left, right, factors, whitening, unit, WIDTH, POWER)
                    distance = tl.where(unsafe, unit * tl.sqrt(scaled), distance)
        distance = tl.where(distance < _INFINITY, distance, _INFINITY)  # values near the largest float can give NaN
        tl.store(distances + cell, distance, busy)
        slot += lanes


@triton.jit
def _sum_of_powers(
    left: tl.tensor,
    right: tl.tensor,
    factors: tl.tensor,
    whitening: tl.tensor,
    unit: tl.tensor,
    WIDTH: tl.constexpr,
    POWER: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Σ |gap / unit|^POWER between the rows that start at ``left`` and ``right``, and the largest gap."""
    total, largest = tl.zeros(left.shape, tl.float64), tl.zeros((left.shape[0], 4), tl.float64)
    for start in tl.range(0, WIDTH, 4, loop_unroll_factor=4 if whitening is None and unit is None else 1):
        columns = start + tl.arange(0, 4)
        if whitening is None:
            gaps = read_columns(left, None, None, columns, WIDTH) - read_columns(right, None, None, columns, WIDTH)
            gaps = weigh(gaps, factors, columns, WIDTH)
        else:
            gaps = tl.zeros(largest.shape, tl.float64)
            for source in range(WIDTH):
                gap = tl.load(left + source).to(tl.float64) - tl.load(right + source).to(tl.float64)
                gaps += gap[:, None] * tl.load(whitening + source * WIDTH + columns, columns < WIDTH, 0)[None, :]
        gaps = tl.abs(gaps if unit is None else gaps / unit[:, None])
        largest = tl.maximum(largest, gaps)
        total = _add_in_order(total, gaps if POWER == 1 else gaps * gaps)
    return total, tl.max(largest, 1)


@triton.jit
def _cosine(
    left: tl.tensor,
    left_inverses: tl.tensor,
    right: tl.tensor,
    right_inverses: tl.tensor,
    factors: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """Half the squared distance between unit vectors, and exactly 1 where their product is 0."""
    squares, product = tl.zeros(left.shape, tl.float64), tl.zeros(left.shape, tl.float64)
    for start in tl.range(0, WIDTH, 4, loop_unroll_factor=4):
        columns = start + tl.arange(0, 4)
        query = read_columns(left, left_inverses, factors, columns, WIDTH)
        row = read_columns(right, right_inverses, factors, columns, WIDTH)
        squares = _add_in_order(squares, (query - row) * (query - row))
        product = _add_in_order(product, query * row)
    return tl.where(product == 0, 1.0, tl.minimum(squares * 0.5, 2.0))


@triton.jit
def _add_in_order(total: tl.tensor, four_columns: tl.tensor) -> tl.tensor:
    even, odd = tl.split(tl.reshape(four_columns, (total.shape[0], 2, 2)))
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return total + first + second + third + fourth
