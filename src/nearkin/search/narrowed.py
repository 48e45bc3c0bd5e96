"""The compiled engine on some of its rows, where they lie. It serves calls too short to repay a copy of those."""

from copy import copy
from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.search import costs
from nearkin.search.compiled import CompiledEngine
from nearkin.search.direct import Direct
from nearkin.search.filters import Filter
from nearkin.search.ladder import Descent
from nearkin.search.results import Floats
from nearkin.search.searchers import Searcher
from nearkin.search.trees import Tree


def narrowed(engine: CompiledEngine, allowed: Any, n_allowed: int, queries: Any, k: int) -> CompiledEngine | None:
    """The quickest for a call: an engine that finds only allowed rows, the engine itself, or None for a new index."""
    space, count, share = engine.space, queries.shape[0], n_allowed / len(allowed)
    usual = engine.planner.choose_for(count, k)
    if isinstance(usual, Tree) and share >= costs.LEAST_DROPPING_SHARE_IN_TREE:
        return engine
    row_bytes, masked = space.rows[0].nbytes, np.inf
    direct = n_allowed * max(
        count * (space.exact_cycles + costs.NEAR_FETCH), costs.streaming(row_bytes, space.rows.nbytes)
    )
    if isinstance(usual, Descent):
        scanned = usual.rung().nbytes * (usual.layout.share or 1)
        masked = max(count * usual.query_cycles(k), costs.streaming(scanned, scanned)) + len(allowed) * costs.MASKING
    anew = costs.gathering(n_allowed, space.width) + count * usual.query_cycles(k) * max(share, costs.LEAST_QUERY_SHARE)
    if anew < min(direct, masked):
        return None
    view = copy(engine)
    searcher = _among(usual, allowed) if direct <= masked else _MaskedDescent(usual, allowed)
    view.planner = _Fixed(searcher)  # type: ignore[assignment]
    return view


def _among(searcher: Searcher, allowed: Any) -> Direct:
    return Direct(searcher.space, searcher.threads, np.flatnonzero(allowed))


class _MaskedDescent(Descent):
    """Its filter passes only the allowed rows. A query that the filter gives up measures all of those."""

    def __init__(self, whole: Searcher, allowed: Any) -> None:
        vars(self).update(vars(whole))
        self._allowed, self._masked = allowed, super().rung().among(allowed)

    def rung(self) -> Filter:
        return self._masked

    def finer(self, n_queries: int) -> Searcher:
        return _among(self, self._allowed)

    def join(self, queries: Any, k: int) -> Collector | None:
        return None


class _Fixed:
    """Stands in for the planner."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher

    def choose(self, queries: Any, k: int, radii: Floats | None) -> Searcher:
        return self._searcher

    def for_broad_radius(self, chosen: Searcher) -> Searcher:
        return chosen

    def trim(self, used: Searcher) -> None:
        pass
