"""Chooses how to answer each call, from estimates in processor cycles. No choice changes an answer."""

from math import log2
from typing import Any

import numpy as np

from nearkin.kernels.codes import MOST_COLUMNS
from nearkin.kernels.collectors import Collector
from nearkin.search.brute import Ladder
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.searchers import Searcher
from nearkin.search.space import Space, space_of
from nearkin.search.threads import Lock
from nearkin.search.trees import Tree, leaf_rows

# What a call costs in Python, beyond what a direct scan does.
_LADDER_CALL_CYCLES, _TREE_CALL_CYCLES = 3e4, 5e3
_PROBE_ROWS, _PROBE_QUERIES = 4096, 16


class Planner:
    """Builds a filter or a tree only once the queries, past and expected, repay it. It keeps one of the two."""

    def __init__(self, space: Space, metric: Metric, algorithm: str, threads: int) -> None:
        self.space, self.metric, self.algorithm, self.threads = space, metric, algorithm, threads
        self.ladder = Ladder(space, threads)
        self.direct = self.ladder.direct
        self.tree = Tree(space, threads, balls=algorithm == "ball_tree") if algorithm.endswith("tree") else None
        self._calls = self._queries = self._reversals = 0
        self._visited_share: float | None = None
        self._settled: dict[tuple[int, int], Searcher] = {}
        self._lock = Lock()

    @property
    def nbytes(self) -> int:
        return self.ladder.nbytes + (self.tree.nbytes if self.tree else 0)

    def choose(self, queries: Any, k: int, radii: Floats | None) -> Searcher:
        """The searcher for a call, ready to use. k is 0 in a radius search."""
        if self.tree and self.algorithm != "auto":
            return self.tree
        kind = k, len(queries).bit_length()
        if settled := self._settled.get(kind):
            return settled
        with self._lock:
            self._calls, self._queries = self._calls + 1, self._queries + len(queries)
            # Each call is more evidence that the index is serving, and that many times its queries are to come.
            # Each change of mind raises the bar, or calls of two kinds would rebuild in turns.
            serving = min(2 * self._calls**3, 4096) if self._calls > 1 else 0
            expected = serving * self._queries / 100_000**self._reversals
            repeats = max(1.0, expected / len(queries))
            options = self._options(queries, k, radii, repeats)
            choice = min(options, key=lambda name: options[name][0] + repeats * options[name][1])
            searcher = self._make_ready(choice, queries, k, radii)
            is_fastest = choice == min(options, key=lambda name: options[name][1])
            if is_fastest and self._calls > 1 and len(self._settled) < 256:
                self._settled[kind] = searcher
            return searcher

    def _make_ready(self, choice: str, queries: Any, k: int, radii: Floats | None) -> Searcher:
        if choice == "direct":
            return self.direct
        if choice == "tree":
            if not self.tree:
                self.ladder, self._settled = Ladder(self.space, self.threads), {}
                self.tree = Tree(self.space, self.threads)
            return self.tree
        if self.tree:
            self.tree, self._settled, self._reversals = None, {}, self._reversals + 1
        self.ladder.prepare(queries, k, radii)
        return self.ladder

    def _options(self, queries: Any, k: int, radii: Floats | None, repeats: float) -> dict[str, tuple[float, float]]:
        """For each way to search, the cycles to build it and the cycles for this call."""
        count, wanted = len(queries), k or 32
        options = {"direct": (0.0, count * self.direct.query_cycles(wanted))}
        if len(self.space.rows) < 2**31 - 64 and len(self.space.factors) <= MOST_COLUMNS:  # candidates are int32
            build = 0.0 if self.ladder.nbytes else self.ladder.build_cycles()
            options["ladder"] = build, _LADDER_CALL_CYCLES + (count + 1) * self.ladder.query_cycles(wanted)
        if self.algorithm != "auto" or not self.metric.suits_trees:
            return options
        n_rows, width, leaf = len(self.space.rows), len(self.space.factors), leaf_rows(self.space)
        build = 0.0 if self.tree else 3e5 + n_rows * (14 * log2(n_rows / leaf + 1) + 3 * width + 20)

        holds_rows = type(self.space.tree_norm[0]) is type(self.space.kernel)
        measured = 0 if holds_rows else min(n_rows, (4 * wanted + 8) * self.space.looseness)
        fixed = 400 + 60 * wanted + measured * (self.space.exact_cycles + 8)

        def tree_cycles(visited: float) -> float:
            return _TREE_CALL_CYCLES + count * (min(visited, n_rows) * (0.35 * width + 3.5) + fixed)

        # Rows that fill all their dimensions are the worst case: the leaves that a ball of k rows touches.
        worst = 2.0 ** min(64, width * log2(wanted ** (1 / width) + leaf ** (1 / width)))
        to_beat = min(build + repeats * call for build, call in options.values())
        could_win = (
            build + repeats * tree_cycles(4 * leaf + 2 * wanted) < to_beat < build + repeats * tree_cycles(worst)
        )
        if self._visited_share is None and could_win and to_beat > 12 * _PROBE_ROWS * (120 + 10 * width):
            self._visited_share = self._probe(queries, k, radii)
        visited = worst if self._visited_share is None else self._visited_share * n_rows + 2 * wanted
        return options | {"tree": (build, tree_cycles(visited))}

    def _probe(self, queries: Any, k: int, radii: Floats | None) -> float:
        """The share of the rows that a tree would visit, from a tree on a sample. It finds data of few dimensions."""
        n_rows = len(self.space.rows)
        if self._is_evenly_spread():
            return 1.0
        space = space_of(self.metric, self.space.rows[sample_rows(n_rows, max(_PROBE_ROWS, n_rows // 64))])
        some = sample_rows(len(queries), _PROBE_QUERIES)
        collector = Collector.empty(len(some), min(k, 10, len(space.rows)), None if radii is None else radii[some], 1)
        visits = Tree(space, self.threads).collect(space.prepare(queries[some]), collector) / len(some)
        share = min(1.0, visits * leaf_rows(space) / len(space.rows))
        # The more of the sample is visited, the further the visits are from levelling off as rows are added.
        return share * (n_rows / len(space.rows)) ** (share**0.6 - 1)

    def _is_evenly_spread(self) -> bool:
        """Whether a row's nearest in a sample is over half as far as the typical one, as it is above 12 dimensions.

        This spares most wide tables the probe, and on a first run the compilation of a tree that they will not use.
        """
        points = values_of(self.space.points(sample_rows(len(self.space.rows), 512)))
        with np.errstate(all="ignore"):
            points = (points.astype(np.float64) - points[0]) * self.space.factors
            some, squares = slice(None, None, len(points) // 8 + 1), np.einsum("ij,ij->i", points, points)
            gaps = np.sort(squares[some, None] + squares - 2 * np.einsum("ij,kj->ik", points[some], points))
            return bool(np.median(gaps[:, min(1, len(points) - 1)] / gaps[:, len(points) // 2]) > 0.25)
