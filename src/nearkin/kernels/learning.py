"""The loops of the learned metric. They check nothing: ``LearnedSpace`` and ``learning`` hand them sound arrays.

Coordinates are laid out as (dimensions, rows), so that the inner loops run along rows.
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.kernels.jit import kernel

Singles = NDArray[np.float32]


@kernel
def look_up(
    positions: Singles, starts: NDArray[np.int64], axes: Singles, loadings: Singles, on_axes: Singles, sums: Singles
) -> None:
    """Interpolate both tables at each position. No fast math, so equal rows get equal bits on any processor."""
    for row in range(positions.shape[0]):
        for feature in range(positions.shape[1]):
            whole = int(positions[row, feature])
            upper = positions[row, feature] - np.float32(whole)
            lower = np.float32(1) - upper
            slot, following = np.uint64(starts[feature] + whole), np.uint64(starts[feature] + whole + 1)
            on_axes[feature, row] = axes[slot] * lower + axes[following] * upper
            for output in range(loadings.shape[1]):
                sums[row, output] += loadings[slot, output] * lower + loadings[following, output] * upper


@kernel
def look_up_gradient(
    positions: Singles, starts: NDArray[np.int64], axes: Singles, loadings: Singles, on_axes: Singles, sums: Singles
) -> None:
    """``look_up`` backwards: add the gradients ``on_axes`` and ``sums`` to those of the two tables."""
    for row in range(positions.shape[0]):
        for feature in range(positions.shape[1]):
            whole = int(positions[row, feature])
            upper = positions[row, feature] - np.float32(whole)
            for side in range(2 if upper else 1):
                slot, share = np.uint64(starts[feature] + whole + side), upper if side else np.float32(1) - upper
                axes[slot] += on_axes[feature, row] * share
                for output in range(loadings.shape[1]):
                    loadings[slot, output] += sums[row, output] * share


@kernel(fastmath=True)
def add_distances(coordinates: Singles, distances: Singles) -> None:
    """Add the Manhattan distances from the first ``len(distances)`` rows to all rows."""
    odd = coordinates.shape[0] % 4
    for query in range(distances.shape[0]):
        for dimension in range(odd):
            own = coordinates[dimension, query]
            for row in range(distances.shape[1]):
                distances[query, row] += abs(coordinates[dimension, row] - own)
        for at in range(odd, coordinates.shape[0], 4):  # four at a time, as storing the sums is the main cost
            first, second = coordinates[at, query], coordinates[at + 1, query]
            third, fourth = coordinates[at + 2, query], coordinates[at + 3, query]
            for row in range(distances.shape[1]):
                gaps = abs(coordinates[at, row] - first) + abs(coordinates[at + 1, row] - second)
                gaps += abs(coordinates[at + 2, row] - third) + abs(coordinates[at + 3, row] - fourth)
                distances[query, row] += gaps


@kernel(fastmath=True)
def distance_gradient(coordinates: Singles, pulls: Singles, gradient: Singles) -> None:
    """``add_distances`` backwards: add to ``gradient`` what the distances' gradient ``pulls`` asks of coordinates."""
    zero = np.float32(0)
    for dimension in range(coordinates.shape[0]):
        for query in range(pulls.shape[0]):
            own, total = coordinates[dimension, query], zero
            for row in range(pulls.shape[1]):
                other, pull = coordinates[dimension, row], pulls[query, row]
                signed = (pull if other > own else zero) - (pull if other < own else zero)
                gradient[dimension, row] += signed
                total += signed
            gradient[dimension, query] -= total
