"""Straight lines between columns of numbers. They bridge the gaps in the columns by which rows are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.columns.matrix import Matrix, moments
from nearkin.kernels.learning import Singles
from nearkin.search.results import Floats
from nearkin.search.threads import spans

_ROUNDS = 3  # of estimating the correlations, and the gaps from them
_GRADIENT_STEPS = 5  # conjugate gradients are exact for a row with up to this many gaps
_LEAST_RIDGE = 1e-4
_BLOCK_ROWS = 4096
_MOST_DEVIATIONS = 1e6  # keeps the squares of standardised numbers within float32


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A normal distribution of some columns, and a ridge regression of a target on them."""

    means: Floats
    spreads: Floats
    precision: Singles
    slopes: Floats

    @classmethod
    def fit(cls, numbers: Matrix, target: Floats) -> Self:
        """``numbers`` may have gaps."""
        means, variances = moments(numbers)
        spreads = np.sqrt(np.where(variances > 0, variances, 1))
        count, width = numbers.shape
        precision, ridge = np.eye(width), (_LEAST_RIDGE + width / count / 2) * np.eye(width)
        for _ in range(_ROUNDS):
            scores = _completed((numbers - means) / spreads, precision.astype(np.float32)).astype(np.float64)
            precision = np.linalg.inv(scores.T @ scores / count + ridge)
        slopes = precision @ (scores.T @ (target - target.mean())) / count
        return cls(means, spreads, precision.astype(np.float32), slopes)

    def apply(self, numbers: Matrix) -> tuple[Matrix, Floats]:
        """The rows with their gaps bridged, and each one's predicted target less the mean target."""
        scores = _completed((numbers - self.means) / self.spreads, self.precision)
        return np.where(np.isnan(numbers), scores * self.spreads + self.means, numbers), scores @ self.slopes


def _completed(standardised: Matrix, precision: Singles) -> Singles:
    """Each gap as its expected value given the rest of its row, which is where z' P z is least."""
    gaps = np.isnan(standardised)
    scores = np.where(gaps, 0, standardised.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)).astype(np.float32, order="C")
    incomplete, tiny = np.flatnonzero(gaps.any(axis=1)), np.float32(1e-12)
    for span in spans(len(incomplete), _BLOCK_ROWS):
        rows = incomplete[span]
        free, block = gaps[rows].astype(np.float32), scores[rows]
        direction = residual = -(block @ precision) * free
        size = _row_products(residual, residual)
        for _ in range(_GRADIENT_STEPS):
            change = (direction @ precision) * free
            step = size / (_row_products(direction, change) + tiny)
            block += step * direction
            residual = residual - step * change
            size, before = _row_products(residual, residual), size
            direction = residual + size / (before + tiny) * direction
        scores[rows] = block
    return scores


def _row_products(first: Singles, second: Singles) -> Singles:
    return np.einsum("rc,rc->r", first, second)[:, None]
