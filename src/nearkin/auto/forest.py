"""Decision trees as a measure of likeness: two rows are alike if they end in the same leaves.

A learned metric changes smoothly, so near a sharp rule it finds neighbours on both sides. The trees find the rule, and
the neighbours on the query's side get the vote. The trees predict nothing themselves, and keep no targets.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.sample import Sample
from nearkin.kernels.forest import Leaves, find_leaves, weigh_by_leaves
from nearkin.kernels.growing import MOST_DEPTH, N_DRAWS, N_LINES, Scratch, grow_tree
from nearkin.kernels.learning import Singles
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import checkpoint, run_tracked, spans

_TREES = 48
_MOST_TREES = 127  # see weigh_by_leaves
#: A tree is grown on no more rows than this. Its nodes can then be numbered in 16 bits.
_MOST_ROWS = 20_000
#: From this many rows on, a leaf holds two or more, which halves the size of a tree.
_ROWS_FOR_PAIRS = 3000
#: A regression votes on the targets less their levels. Its trees take off only this share, to see the large steps too.
_LEVEL_SHARE = 0.75
#: Rows are padded to a multiple of this many dimensions, so that the kernel's loops have no remainder.
_LANES = 8
_ROWS_IN_CACHE = 1024


class Growth(NamedTuple):
    """How the trees of one forest are grown."""

    rounds: int  # how many thresholds a node tries in each dimension
    dimension_share: float  # of the dimensions, how many a node chooses among
    row_share: float  # of the rows, how many a tree sees
    uses_projection: bool  # whether it splits on the metric's projection too, which gives oblique rules


#: A random forest places thresholds closely. Extremely randomised trees suit interactions.
GROWTHS = (Growth(12, 0.3, 0.6, False), Growth(1, 0.8, 1.0, False), Growth(1, 0.8, 1.0, True))


class Trees(NamedTuple):
    """The nodes of all trees of a forest, each tree in depth-first order from its place in ``roots``."""

    roots: Integers
    dimensions: NDArray[np.uint16]
    thresholds: Singles
    right_children: NDArray[np.uint16]  # counted from the root; 0 in a leaf

    @classmethod
    def grow(
        cls, growth: Growth, points: Singles, rank: int, levels: Floats, sample: Sample, seed: int, threads: int
    ) -> Self:
        """``points`` and ``levels`` are those of the sample's rows. The last ``rank`` dimensions are the projection."""
        random, width = np.random.default_rng(seed), points.shape[1] - (0 if growth.uses_projection else rank)
        n_rows = min(_MOST_ROWS, max(1, round(growth.row_share * len(points))))
        settings = growth.rounds, np.float32(growth.dimension_share), 1 if len(points) < _ROWS_FOR_PAIRS else 2
        if sample.n_classes:
            columns, values = sample.targets.astype(np.uint32), np.ones(len(points), np.float32)
        else:
            standard, scale = sample.standard_targets()
            columns, values = (
                np.zeros(len(points), np.uint32),
                (standard - _LEVEL_SHARE * levels / scale).astype(np.float32),
            )
        cumulative = None if sample.weights is None else np.cumsum(sample.weights)

        def grow(random: np.random.Generator) -> list[NDArray[Any]]:
            checkpoint()
            if cumulative is None:
                rows = np.sort(random.choice(len(points), n_rows, replace=False, shuffle=False))
            else:
                rows = cumulative[:-1].searchsorted(np.sort(random.random(n_rows)) * cumulative[-1])
            return _grow(
                points[rows, :width], (columns[rows], values[rows]), max(1, sample.n_classes), settings, random
            )

        dimensions, thresholds, right_children = zip(*run_tracked(grow, random.spawn(_TREES), threads), strict=True)
        return cls(
            np.cumsum([0, *map(len, dimensions[:-1])], dtype=np.int64),
            *map(np.concatenate, (dimensions, thresholds, right_children)),
        )

    @classmethod
    def from_state(cls, state: dict[str, Any], n_dimensions: int) -> Self:
        """Rebuild stored trees, and check that every way down ends in a leaf of its own tree."""
        types = {"roots": np.int64, "dimensions": np.uint16, "thresholds": np.float32, "right_children": np.uint16}
        trees = cls(**{name: np.array(state[name], dtype).ravel() for name, dtype in types.items()})
        n_nodes, right = len(trees.dimensions), trees.right_children
        sizes = np.diff(trees.roots, append=n_nodes)
        is_sound = (
            0 < len(sizes) <= _MOST_TREES
            and trees.roots[0] == 0
            and ((trees.roots >= 0) & (trees.roots < n_nodes) & (sizes > 0)).all()
            and len(trees.thresholds) == len(right) == n_nodes
            and trees.dimensions.max() < n_dimensions
        )
        if is_sound:
            numbers = np.arange(n_nodes) - np.repeat(trees.roots, sizes)
            is_sound = ((right == 0) | ((right > numbers + 1) & (right < np.repeat(sizes, sizes)))).all()
        if not is_sound:
            raise ValueError("The stored trees are not sound.")
        return trees

    def leaves(self, points: Singles) -> Leaves:
        leaves, points = np.empty((len(points), len(self.roots)), np.uint16), np.require(points, np.float32, ("C", "W"))
        for span in spans(len(points), _ROWS_IN_CACHE):
            find_leaves(points[span], tuple(self), np.empty((2, _ROWS_IN_CACHE), np.uint32), leaves[span])
        return leaves


def _grow(
    points: Singles, targets: Any, n_columns: int, settings: Any, random: np.random.Generator
) -> list[NDArray[Any]]:
    """The dimensions, thresholds and right children of one tree on all of these points."""
    points = np.pad(points, [(0, 0), (0, -points.shape[1] % _LANES)])
    n_rows, width = points.shape
    scratch = Scratch(
        by_dimension=np.zeros((N_LINES, width), np.float32),
        left_totals=np.empty((n_columns, width), np.float32),
        totals=np.zeros(n_columns, np.float32),
        present=np.empty(n_columns, np.uint32),
        waiting=np.empty((MOST_DEPTH + 1, 4), np.int64),
    )
    nodes = tuple(np.empty(2 * n_rows, dtype) for dtype in (np.uint16, np.float32, np.uint16))
    draws, rows = random.random(N_DRAWS + width, np.float32), np.arange(n_rows, dtype=np.uint32)
    n_nodes = grow_tree(np.ascontiguousarray(points), rows, targets, settings, draws, scratch, nodes)
    return [part[:n_nodes] for part in nodes]


class Forest:
    """Trees with the training rows' leaves. Those are found as they are needed, so that a large model opens quickly."""

    def __init__(self, trees: Trees, points: Singles) -> None:
        self.trees, self._points = trees, points
        self._leaves = np.zeros((len(points), len(trees.roots)), np.uint16)
        self._has_leaves = np.zeros(len(points), bool)

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, (self.trees, self._points)

    def weights(self, queries: Singles, offsets: Integers, rows: Integers, counts: Integers, places: Floats) -> Floats:
        """The weight of one row of each entry: its votes from the trees in which it shares the query's leaf."""
        if len(new := rows[~self._has_leaves[rows]]):
            new = np.unique(new)
            self._leaves[new] = self.trees.leaves(self._points[new])
            self._has_leaves[new] = True
        weights, scratch = np.empty(len(rows)), np.empty(len(self.trees.roots), np.int32)
        weigh_by_leaves((offsets, rows, counts, places), self._leaves, self.trees.leaves(queries), scratch, weights)
        return weights
