"""Rows as the low-precision points that a filter scans: transformed, centred, scaled, clamped and rounded.

Centre and scale are medians of a sample, so an outlier cannot move them. It is clamped instead. Clamping never
lengthens a distance, and a filter needs no more than that: it must keep near rows, and may keep far ones.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from nearkin.search.gpu.distances import DeviceDistances, DeviceRows
from nearkin.search.gpu.exact import read_columns, weigh

_SAMPLE_ROWS = 512
_TYPICAL = 32.0  # a typical row's largest coordinate: 2^11 under float16's ceiling and 2^19 over its floor
_BLOCK_ROWS = 16


class Format(NamedTuple):
    """A type for points. Coordinates are clamped to ``ceiling``, and those under ``floor`` become 0."""

    dtype: torch.dtype
    ceiling: float
    floor: float
    rounding: float  # the relative error of a coordinate, with a margin


# What tensor cores do with subnormal numbers is unspecified, so they get none.
HALF = Format(torch.float16, 60000.0, 2.0**-14, 1.01 * 2.0**-11)
SINGLE = Format(torch.float32, 2.0**48, 2.0**-48, 1.01 * 2.0**-24)


class Layout(NamedTuple):
    """Points are padded with zeros to a multiple of ``rows`` and to ``width``, in column-major panels of ``panel``."""

    rows: int
    width: int
    panel: int = 1


class Points(NamedTuple):
    coordinates: Tensor
    norms: Tensor  # float64, of the rounded coordinates; 0 for padding
    drift: Tensor | None  # how far rounding in the whitening can have moved each point


class Placement:
    """One centre and scale for the rows and their queries, and an order of the rows that breaks up sorted input."""

    def __init__(self, measure: DeviceDistances, rows: DeviceRows) -> None:
        self.measure = measure
        device = rows.values.device
        generator = torch.Generator(device).manual_seed(0)
        self.order = torch.randperm(len(rows.values), generator=generator, dtype=torch.int32, device=device)
        sample = rows.take(self.order[:_SAMPLE_ROWS])
        values, factors = sample.values.double(), 1.0 if measure.factors is None else measure.factors
        if sample.inverses is not None:
            values, factors = values * sample.inverses[:, None] * factors, 1.0
        self.centre = values.sort(0).values[len(values) // 2].contiguous()
        values = (values - self.centre) * factors
        sizes = (values if measure.whitening is None else values @ measure.whitening).abs().amax(1)
        typical = sizes.where(sizes > 0, torch.nan).nanmedian().nan_to_num(1.0)
        self.scale = _TYPICAL / typical.clamp(1e-280, 1e280)

    def place(self, table: DeviceRows, form: Format, layout: Layout, order: Tensor | None = None) -> Points:
        count, width = table.values.shape
        centre, drift = self.centre, None
        if (whitening := self.measure.whitening) is not None:
            centred = table.values - centre
            table, centre = DeviceRows(centred @ whitening), torch.zeros_like(centre)
            # A product's error scales with its terms, not with their sum. Twice that covers the exact distance's too.
            drift = centred.abs_() @ whitening.norm(dim=1) * self.scale * (width + 2) * 2.0**-51
        padded = triton.cdiv(count, layout.rows) * layout.rows
        coordinates = table.values.new_empty((padded, layout.width), dtype=form.dtype)
        norms = table.values.new_empty(padded, dtype=torch.float64)
        _place[(padded // _BLOCK_ROWS,)](
            *(coordinates, norms, *table, count, order, self.measure.factors, centre, self.scale),
            WIDTH=width,
            PADDED_WIDTH=layout.width,
            PANEL=layout.panel,
            POWER=self.measure.power,
            CEILING=form.ceiling,
            FLOOR=form.floor,
            ROWS=_BLOCK_ROWS,
            COLUMNS=min(64, triton.next_power_of_2(layout.width)),
            enable_fp_fusion=False,  # unit vectors must round as they do in the exact distance
        )
        return Points(coordinates, norms, drift)


@triton.jit(do_not_specialize=["count"])
def _place(
    coordinates: tl.tensor,
    norms: tl.tensor,
    values: tl.tensor,
    inverses: tl.tensor,
    count: tl.tensor,
    order: tl.tensor,
    factors: tl.tensor,
    centre: tl.tensor,
    scale: tl.tensor,
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    PANEL: tl.constexpr,
    POWER: tl.constexpr,
    CEILING: tl.constexpr,
    FLOOR: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    places = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    rows = tl.minimum(places, count - 1)
    if order is not None:
        rows = tl.load(order + rows).to(tl.int64)
    inverse = None if inverses is None else tl.load(inverses + rows)
    starts = coordinates + places // PANEL * (PANEL * PADDED_WIDTH) + places % PANEL
    terms = tl.zeros((ROWS, COLUMNS), tl.float64)
    for start in range(0, PADDED_WIDTH, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        exact = read_columns(values + rows * WIDTH, inverse, factors, columns, WIDTH)
        halves = exact * 0.5 - tl.load(centre + columns, columns < WIDTH, 0)[None, :] * 0.5  # cannot overflow
        if inverses is None:
            halves = weigh(halves, factors, columns, WIDTH)
        single = tl.minimum(tl.maximum((halves * (2 * tl.load(scale))).to(tl.float32), -CEILING), CEILING)
        single = tl.where((places < count)[:, None] & (tl.abs(single) >= FLOOR), single, 0.0)
        rounded = single.to(coordinates.dtype.element_ty)
        tl.store(starts[:, None] + columns[None, :] * PANEL, rounded, (columns < PADDED_WIDTH)[None, :])
        wide = rounded.to(tl.float64)
        terms += tl.abs(wide) if POWER == 1 else wide * wide
    total = tl.sum(terms, 1)
    tl.store(norms + places, total if POWER == 1 else tl.sqrt(total))
