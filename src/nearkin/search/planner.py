"""Chooses how to answer each call, from estimates in processor cycles. No choice changes an answer."""

from math import inf
from typing import Any

from nearkin.kernels.codes import MOST_COLUMNS
from nearkin.search import trees
from nearkin.search.brute import LADDER_BUILD_CYCLES, Direct, Ladder
from nearkin.search.metric import Metric
from nearkin.search.probes import Prospects
from nearkin.search.results import Floats
from nearkin.search.searchers import RADIUS_K, Searcher
from nearkin.search.space import Space
from nearkin.search.threads import Lock, elapsed
from nearkin.search.trees import Tree

_NEGLIGIBLE_CYCLES, _LONG_CYCLES = 3e3, 3e7


class Planner:
    """Builds a filter or a tree only once the queries, past and expected, repay it. It keeps one of the two."""

    def __init__(self, space: Space, metric: Metric, algorithm: str, threads: int) -> None:
        self.space, self.metric, self.algorithm, self.threads = space, metric, algorithm, threads
        self.direct = Direct(space, threads)
        self.ladder: Ladder | None = None
        self.tree = Tree(space, threads, balls=algorithm == "ball_tree") if algorithm.endswith("tree") else None
        self._calls = self._queries = self._reversals = 0
        self._prospects = Prospects(space, metric, threads)
        self._settled: dict[tuple[int, int], Searcher] = {}
        self._lock = Lock()

    @property
    def nbytes(self) -> int:
        return sum(searcher.nbytes for searcher in (self.ladder, self.tree) if searcher)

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
            searcher = self._make_ready(choice, queries, k, radii, repeats)
            is_fastest = options[choice][1] <= min(call for _, call in options.values()) + _NEGLIGIBLE_CYCLES
            if (is_fastest or self._reversals) and self._calls > 1 and len(self._settled) < 256:
                self._settled[kind] = searcher
            return searcher

    def _make_ready(self, choice: str, queries: Any, k: int, radii: Floats | None, repeats: float) -> Searcher:
        if choice == "direct":
            return self.direct
        if choice == "tree":
            if not self.tree:
                self.ladder, self._settled = None, {}
                self.tree = Tree(self.space, self.threads, share=self._prospects.share)
            return self.tree
        if self.tree:
            self.tree, self._settled, self._reversals = None, {}, self._reversals + 1
        self._ladder().prepare(queries, k, radii, repeats)
        return self._ladder()

    def _ladder(self) -> Ladder:
        self.ladder = self.ladder or Ladder(self.direct)
        return self.ladder

    def _options(self, queries: Any, k: int, radii: Floats | None, repeats: float) -> dict[str, tuple[float, float]]:
        """For each way to search, the cycles to build it and the cycles for this call."""
        count, wanted = len(queries), k or RADIUS_K
        options = {"direct": (0.0, self.direct.call_cycles(count, wanted))}
        is_tiny = self._calls == 1 and options["direct"][1] < LADDER_BUILD_CYCLES  # the estimate itself would show
        fits = len(self.space.rows) < 2**31 - 64 and len(self.space.factors) <= MOST_COLUMNS  # rows, scores: int32
        if fits and (self.ladder or not is_tiny):
            ladder = self._ladder()
            options["ladder"] = 0.0 if ladder.nbytes else ladder.build_cycles(), ladder.call_cycles(count, wanted)
        if self.algorithm != "auto" or not self.metric.suits_trees:
            return options
        build = 0.0 if self.tree else trees.build_cycles(self.space, self.threads)
        to_beat = min(build + repeats * call for build, call in options.values())

        def call_cycles(dimensions: float | None, share: float | None = None) -> float:
            visited = trees.visited_rows(self.space, wanted, share, dimensions)
            return elapsed(count * trees.walk_cycles(self.space, wanted, visited), self.threads)

        prospects, at_best = self._prospects, call_cycles(2) * (0.5 if to_beat > _LONG_CYCLES else 1)
        call = call_cycles(prospects.dimensions, prospects.share)
        while build + repeats * at_best < to_beat < build + repeats * call:
            if not prospects.look_closer(queries, k, radii, to_beat):
                break
            call = call_cycles(prospects.dimensions, prospects.share)
        if prospects.is_clustered and "ladder" in options and not self._ladder().nbytes:  # bytes will be too coarse
            options["ladder"] = options["ladder"][0], 2 * options["ladder"][1]
        if prospects.share is None and call > min(call for _, call in options.values()):
            options["unprobed tree"] = inf, at_best  # never chosen, but no other is known to be the fastest
        return options | {"tree": (build, call)}
