"""Keeps clusters that lie well apart in blocks of their own.

Halving at medians cuts through such clusters. It leaves blocks with rows of several, whose wide boxes every query
visits.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from nearkin.kernels.columns import LANES
from nearkin.search import costs
from nearkin.search.inputs import row_blocks, sample_rows
from nearkin.search.results import Integers, offsets_of
from nearkin.search.space.projected import projected
from nearkin.search.threads import run

#: A run of places in an order of the rows.
Cell = tuple[int, int]


def cluster_cells(points: Any, block_rows: int, threads: int) -> tuple[Integers, list[Cell]] | None:
    """An order of the rows, and a cell of whole blocks for each cluster, with one more for the rows left over.

    It is None unless the clusters lie well apart.
    """
    most = min(costs.MOST_CLUSTERS, len(points) // (costs.BLOCKS_PER_CLUSTER * block_rows))
    if most < 2 or (centres := _centres(points[sample_rows(len(points), costs.CLUSTER_SAMPLE * most)], most)) is None:
        return None
    padded, halves = (
        np.resize(centres, (-(-len(centres) // LANES) * LANES, centres.shape[1])),
        np.vecdot(centres, centres) / 2,
    )

    def nearest_centres(span: slice) -> Any:
        return (halves - projected(points[span], padded)[:, : len(centres)]).argmin(axis=1).astype(np.uint8)

    labels = np.concatenate(run(nearest_centres, row_blocks(points), threads))
    numbers, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    whole = sizes // block_rows * block_rows
    is_left_over = np.repeat(np.tile([False, True], len(sizes)), np.column_stack([whole, sizes - whole]).ravel())
    cells = [(start, stop) for start, stop in pairwise([*offsets_of(whole).tolist(), len(points)]) if start < stop]
    return np.concatenate([numbers[~is_left_over], numbers[is_left_over]]), cells


def _centres(sample: Any, most: int) -> Any:
    """Gonzalez's traversal: each centre is the point furthest from the earlier ones.

    That distance drops sharply once every cluster has a centre. If it never does, the result is None.
    """
    chosen, furthest, gaps = [0], [], np.full(len(sample), np.inf, np.float32)
    squares = np.vecdot(sample, sample)
    for _ in range(most):
        np.minimum(gaps, squares - 2 * np.vecdot(sample, sample[chosen[-1]]) + squares[chosen[-1]], out=gaps)
        chosen.append(int(gaps.argmax()))
        furthest.append(gaps[chosen[-1]])
    drops = np.flatnonzero(np.array(furthest[1:]) * costs.CLUSTER_GAP**2 < furthest[:-1])
    return sample[chosen[: drops[-1] + 2]] if len(drops) else None
