"""Categories as points: the 2d points that lie ±½ along d axes are all 1 apart in the Manhattan norm."""

from typing import Any

import numpy as np

from nearkin.kernels.jit import kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def embed_mixed(rows: Any, lows: Any, scales: Any, starts: Any, levels: Any, points: Any) -> None:
    """Write each row's column j to ``points[:, starts[j]:starts[j + 1]]``, which start as 0. Gaps stay NaN.

    A number becomes (value − lows[j]) · scales[j]. A category has NaN for its low, and goes ±scales[j] along one axis.
    ``levels`` has two values for each axis, or NaN. Any other value shares a point with one of those.
    """
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value, start, stop = rows[row, column], starts[column], starts[column + 1]
            if value != value:
                for axis in range(start, stop):
                    points[row, np.uint64(axis)] = np.nan
            elif lows[column] == lows[column]:
                points[row, np.uint64(start)] = (value - lows[column]) * scales[column]
            else:
                found = -1
                for level in range(2 * start, 2 * stop):
                    found = level if levels[np.uint64(level)] == value else found
                if found < 0:
                    mixed = np.float64(value + 0.0).view(np.uint64) * _MULTIPLIER >> np.uint64(40)
                    found = 2 * start + np.int64(mixed) % (2 * (stop - start))
                points[row, np.uint64(found >> 1)] = scales[column] * (1 - 2 * (found & 1))
