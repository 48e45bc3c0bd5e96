"""Chooses how to answer each call, by the estimates in ``costs``. No choice changes an answer.

The choice follows from the rows, the size of the call, what is built, and how many such calls there have been. The
values of past queries play no part, so no history can leave an index slower than a new one.
"""

from collections import Counter
from typing import Any

from nearkin.kernels.codes import MOST_COLUMNS, WordProducts
from nearkin.kernels.collectors import Collector
from nearkin.search import costs, trees
from nearkin.search.direct import Direct
from nearkin.search.ladder import Descent, Ladder
from nearkin.search.layouts import Layout, Layouts
from nearkin.search.metric import Metric
from nearkin.search.plans import Option, Plan, Route
from nearkin.search.results import Floats
from nearkin.search.searchers import Schedule, Searcher
from nearkin.search.space import Space
from nearkin.search.threads import Lock
from nearkin.search.trees import Tree

#: A filter numbers its rows in int32.
_MOST_FILTERED_ROWS = 2**31 - 1024
_MOST_KINDS = 256
#: What is built may take as much memory as the rows do in float32 or wider, and this much more for each.
_SPARE_ROW_BYTES = 32

#: Calls are of one kind if they have the same k and about as many queries.
Kind = tuple[int, int]


class Planner:
    def __init__(self, space: Space, metric: Metric, algorithm: str, threads: int) -> None:
        self.space, self.metric, self.algorithm, self.threads = space, metric, algorithm, threads
        self.direct, self.layouts = Direct(space, threads), Layouts(space, metric)
        self.ladder: Ladder | None = None
        self.tree = Tree(space, threads, balls=algorithm == "ball_tree") if algorithm.endswith("tree") else None
        self._fixed: Searcher | None = self.tree
        self._calls: Counter[Kind] = Counter()
        self._trimmed = 0, 0, 0  #: what was built when its size was last looked at
        self._chosen: dict[Kind, Searcher] = {}
        self._has_dropped, self._is_serving, self._lock = False, False, Lock()

    @property
    def nbytes(self) -> int:
        return sum(built.nbytes for built in (self.ladder, self.tree) if built)

    def choose(self, queries: Any, k: int, radii: Floats | None) -> Searcher:
        """The searcher for a call, ready to use. k is 0 in a radius search."""
        return self._fixed or self._choose(len(queries), k, queries).for_call(queries, k, radii)

    def choose_for(self, count: int, k: int) -> Searcher:
        """The searcher for so many queries that are like the rows."""
        return getattr(self._fixed, "searcher", self._fixed) or self._choose(count, k, None)

    def _choose(self, count: int, k: int, queries: Any) -> Searcher:
        kind = k, count.bit_length()
        n_calls = self._calls[kind] = self._calls[kind] + 1
        searcher = self._chosen.get(kind)
        if searcher is None or n_calls <= costs.PLANNED_CALLS or n_calls.bit_count() == 1:
            with self._lock:
                if len(self._calls) > _MOST_KINDS:
                    self._forget_calls()
                expected = costs.expected_calls(n_calls - 1, self._has_dropped)
                option = self._best(self._options(count, k, expected, queries), expected)
                searcher = self._chosen[kind] = self._ready(option, count, k, expected)
        return searcher

    def build_for_serving(self) -> None:
        """Build what suits a long run of batches and of single queries, and from then on build nothing."""
        for count in () if self._fixed else (costs.SERVED_BATCH, 1):
            with self._lock:
                option = self._best(self._options(count, costs.USUAL_K, costs.SERVED_CALLS, None), costs.SERVED_CALLS)
                searcher = self._ready(option, count, costs.USUAL_K, costs.SERVED_CALLS)
                if isinstance(searcher, Descent):
                    searcher.rung()
            self.trim(searcher)
        self._is_serving = True
        self._forget_calls()

    def for_broad_radius(self, chosen: Searcher) -> Searcher:
        """The searcher for queries that reach much of the table, unless one was forced."""
        return chosen if isinstance(chosen, _Forced) else self.direct

    def plan(self, queries: Any, k: int) -> Plan:
        """What ``choose`` would do now. It may look at a sample of the rows, but builds nothing."""
        if self._fixed:
            route = getattr(self._fixed, "route", None)
            name = self.algorithm if self._fixed is self.tree else route.searcher if route else "direct"
            return Plan(name, "It was asked for.")
        with self._lock:
            expected = costs.expected_calls(self._calls[k, queries.shape[0].bit_length()], self._has_dropped)
            best = self._best(options := self._options(queries.shape[0], k, expected, queries), expected)
        others = {
            option.searcher: self._best([o for o in options if o.searcher == option.searcher], expected)
            for option in options
        }
        calls = "this call" if expected == 1 else f"the {expected:,} such calls that are expected"
        return Plan(best.searcher, f"The quickest for {calls} is {best.subject}.", (*others.values(),))

    def force(self, route: Route) -> None:
        if route.searcher == "direct" and route.row_threads == 1:
            self._fixed = self.direct
            return
        if route.searcher == "blocks" and not self.space.has_boxes:
            raise ValueError(f"No box bounds the distances of metric={self.metric.name!r} here.")
        code, share = WordProducts if route.axes else self.space.ladder[0], 1.0 if route.searcher == "blocks" else None
        self.ladder = Ladder(Layout(self.space, code, route.axes, share), self.layouts.take_survey(), self.direct)
        self._fixed = _Forced(self.ladder, route)

    def trim(self, used: Searcher) -> None:
        """After a call, drop what it did not use while the index is too large."""
        if not (ladder := self.ladder) or self._fixed or self._trimmed == (id(ladder), ladder.n_filters, id(self.tree)):
            return
        rows = self.space.rows
        if self.nbytes > (most := len(rows) * (rows.shape[1] * max(4, rows.itemsize) + _SPARE_ROW_BYTES)):
            with self._lock:
                if self.tree:
                    self.ladder, self.tree = (None, self.tree) if used is self.tree else (ladder, None)
                    self._has_dropped = True
                    self._forget_calls()
                ladder.trim(most)
        self._trimmed = id(ladder), ladder.n_filters, id(self.tree)

    def _forget_calls(self) -> None:
        self._calls.clear()
        self._chosen.clear()

    @staticmethod
    def _best(options: list[Option], expected: int) -> Option:
        """An index that is serving looks further ahead among builds of about one cost, or it would soon build again."""
        best = min(options, key=lambda option: option.build_cycles + expected * option.call_cycles)
        if expected == 1 or not best.build_cycles:
            return best
        alike = [option for option in options if option.build_cycles <= costs.ALIKE_BUILDS * best.build_cycles]
        return min(alike, key=lambda option: option.build_cycles + costs.LOOK_AHEAD * expected * option.call_cycles)

    def _options(self, count: int, k: int, expected: int, queries: Any) -> list[Option]:
        """The ways to search, after all the looks at the rows that the best of them can afford."""
        k = k or costs.RADIUS_K
        direct = Option(
            "direct", "measuring every row", 0.0, costs.elapsed(count * self.direct.query_cycles(k), self.threads)
        )
        if expected * direct.call_cycles < costs.TREE_BUILD and not (self.ladder or self.tree):
            return [direct]  # the estimates themselves would show
        is_self_join = queries is not None and self.space.are_rows(queries)
        while True:
            options = [direct, *self._filter_options(count, k, is_self_join), *self._tree_options(count, k)]
            if self._is_serving:
                return [option for option in options if not option.build_cycles]
            best = self._best(options, expected)
            if not self.layouts.look(best.build_cycles + expected * best.call_cycles):
                return options

    def _filter_options(self, count: int, k: int, is_self_join: bool) -> list[Option]:
        if len(self.space.rows) > _MOST_FILTERED_ROWS or len(self.space.factors) > MOST_COLUMNS:
            return []

        def option(layout: Layout, is_built: bool) -> Option:
            call = layout.call_cycles(count, k, self.threads, is_self_join) * (1 if is_built else costs.UNTRIED)
            build = 0.0 if is_built else layout.build_cycles(self.threads)
            return Option("blocks" if layout.skips(k) else "filter", layout, build, call)

        if not self.ladder:
            return [option(layout, False) for layout in self.layouts.known]
        # A layout gives way only to one that is quicker for the usual call, so two cannot replace each other in turns.
        built = self.ladder.layout
        to_beat = costs.WORTH_REBUILDING * built.query_cycles(costs.USUAL_K)
        quicker = [layout for layout in self.layouts.known if layout.query_cycles(costs.USUAL_K) < to_beat]
        return [option(built, True), *(option(layout, False) for layout in quicker)]

    def _tree_options(self, count: int, k: int) -> list[Option]:
        if self.algorithm != "auto" or not self.metric.suits_trees:
            return []
        call = costs.elapsed(count * trees.query_cycles(self.space, k, self.layouts.probed_share), self.threads)
        return [
            Option("kd_tree", "a KD-tree", 0.0 if self.tree else trees.build_cycles(self.space, self.threads), call)
        ]

    def _ready(self, option: Option, count: int, k: int, expected: int) -> Searcher:
        if option.searcher == "direct":
            return self.direct
        if option.searcher == "kd_tree":
            self.tree = self.tree or Tree(self.space, self.threads)
            return self.tree
        if option.build_cycles or not self.ladder:
            is_first = option.subject is self.layouts.known[0]
            survey, self.ladder, self._chosen, self._trimmed = self.layouts.take_survey(), None, {}, (0, 0, 0)
            self.ladder = Ladder(self.layouts.known[0] if is_first else option.subject, survey, self.direct)
        is_long = expected * option.call_cycles * self.threads > costs.PILOTED_CALL
        if is_long and count < costs.FEWEST_PILOTED <= expected * count:
            self.ladder.try_rows(expected * count)
        return self.ladder.searcher(self.ladder.usual_level or 0)


class _Forced(Searcher):
    def __init__(self, ladder: Ladder, route: Route) -> None:
        super().__init__(ladder.space, ladder.threads)
        self.route, self._descent = route, Descent(ladder, route.level, route.sample_step)
        self.searcher = ladder.direct if route.searcher == "direct" else self._descent

    def schedule(self, count: int, k: int) -> Schedule:
        return (
            Schedule(count, 1, self.route.row_threads)
            if self.route.row_threads > 1
            else self.searcher.schedule(count, k)
        )

    def order(self, queries: Any, k: int) -> Any:
        return self.searcher.order(queries, k)

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> None:
        self.searcher.collect(prepared, collector, threads)

    def join(self, queries: Any, k: int) -> Collector | None:
        is_joined = self.route.run_length and self.space.are_rows(queries)
        return self._descent.join_in_runs(k, self.route.run_length) if is_joined else None
