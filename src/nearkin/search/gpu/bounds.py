"""The highest score that a filter can give to a row within a given radius of a query. Exactness rests on this."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from nearkin.search.gpu.placement import HALF, Format, Placement, Points

_BLOCK_QUERIES = 128


def summation_error(n_terms: int) -> float:
    """A bound on the error of a float32 sum, as a share of the sum of its terms' magnitudes.

    The PTX manual promises tensor cores "at least single precision", but no order or rounding direction. Each step
    is then off by under one unit in the last place, 2^-23. The bound allows twice that, and eight more steps.
    """
    return math.expm1((n_terms + 8) * 2.0**-22)


class Bound:
    """For rows in one format. Float16 is scored by products, and float32 by direct differences."""

    def __init__(self, placement: Placement, form: Format, rows: Points) -> None:
        self.scale = placement.scale
        self.largest_norm = rows.norms.max()
        self.largest_drift = None if rows.drift is None else rows.drift.max()
        width, power = rows.coordinates.shape[1], placement.measure.power
        self.constants = {
            "ROUNDING": form.rounding / (1 - form.rounding),
            "FLUSHED": 1.01 * form.floor * width ** (1 / power),
            "SUMMATION": summation_error(width),
            "POWER": power,
            "PRODUCTS": form is HALF,
        }

    def cuts(self, queries: Points, radii: Tensor) -> Tensor:
        """For each query, a float32 score that no row within its radius exceeds."""
        cuts = torch.empty_like(radii, dtype=torch.float32)
        _cuts[(triton.cdiv(len(radii), _BLOCK_QUERIES),)](
            *(cuts, radii, len(radii), self.scale, queries.norms, queries.drift, self.largest_norm, self.largest_drift),
            **self.constants,
            QUERIES=_BLOCK_QUERIES,
            enable_fp_fusion=True,
        )
        return cuts


@triton.jit(do_not_specialize=["n_queries"])
def _cuts(
    cuts: tl.tensor,
    radii: tl.tensor,
    n_queries: tl.tensor,
    scale: tl.tensor,
    norms: tl.tensor,
    drifts: tl.tensor,
    largest_norm: tl.tensor,
    largest_drift: tl.tensor,
    ROUNDING: tl.constexpr,
    FLUSHED: tl.constexpr,
    SUMMATION: tl.constexpr,
    POWER: tl.constexpr,
    PRODUCTS: tl.constexpr,
    QUERIES: tl.constexpr,
) -> None:
    queries = tl.minimum(tl.program_id(0) * QUERIES + tl.arange(0, QUERIES), n_queries - 1)
    # The radius is itself a float64 sum, which was rounded.
    reach = (tl.load(radii + queries) * (1 + 2.0**-22) + 1e-305) * tl.load(scale)
    if drifts is not None:
        reach += tl.load(drifts + queries) + tl.load(largest_drift)
    # Rounding moved each point by at most ROUNDING × its norm + FLUSHED. By the triangle inequality, which also
    # caps the norm of a near row, the rounded points end up at most `reach` apart.
    norm = tl.load(norms + queries)
    reach += ROUNDING * norm + 2 * FLUSHED
    row_norm = tl.minimum((norm + reach) / (1 - ROUNDING), tl.load(largest_norm))
    reach += ROUNDING * row_norm
    if PRODUCTS:  # those of float16 are exact in float32, and all terms' magnitudes sum to at most (‖q‖ + ‖x‖)²/2
        score = (reach * reach + SUMMATION * (norm + row_norm) * (norm + row_norm)) * 0.5
    else:
        score = (reach if POWER == 1 else reach * reach) * (1 + SUMMATION)
    score = tl.where(score < 2.0**127, score * (1 + 2.0**-20), 2.0**127)  # NaN and overflow keep every row
    tl.store(cuts + queries, score.to(tl.float32))
