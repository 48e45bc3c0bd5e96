"""Search one row of each group of equal rows, and answer with the groups' members."""

from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector, finish
from nearkin.kernels.groups import Members, expand
from nearkin.kernels.jit import pinned
from nearkin.search.duplicates import Duplicates
from nearkin.search.results import Floats, Integers, Nearest
from nearkin.search.searchers import Searcher


class GroupSearch:
    def __init__(self, duplicates: Duplicates) -> None:
        self._members = Members(duplicates.offsets, duplicates.members)
        self._n_groups = len(duplicates.offsets) - 1
        self._usual_size = float(np.partition(duplicates.sizes, self._n_groups // 2)[self._n_groups // 2])
        self._spare = 2  # groups, for those that tie with the last one that is needed

    def needed(self, k: int) -> int:
        """The groups that usually settle the k nearest rows. k groups always do."""
        return min(k, self._n_groups, int(1.25 * k / self._usual_size) + self._spare)

    def nearest(
        self, searcher: Searcher, prepared: Floats, n_groups: int, places: Integers, answer: Nearest, threads: int
    ) -> None:
        """Fill the lines ``places`` of an answer. Queries that ``n_groups`` do not settle go again with more."""
        k = answer[1].shape[1]
        n_groups = max(n_groups, self.needed(k))  # earlier batches may have met more ties
        enough = min(k, self._n_groups)
        searcher.collect(prepared, found := Collector.empty(len(prepared), n_groups), threads)
        finish(found)
        if unsettled := self._expand(found, n_groups == enough, places, *answer):
            if 8 * unsettled > len(prepared):
                self._spare = max(self._spare, n_groups + 2)
            again = found.counts < 0
            self.nearest(searcher, prepared[again], min(enough, 3 * n_groups), places[again], answer, threads)

    def within(self, found: Collector) -> Collector:
        """The rows of the groups that a radius search found and sorted."""
        collector = found._replace(distances=np.empty_like(found.distances), rows=np.empty_like(found.rows))
        self._expand(found, True, np.arange(len(found.counts)), collector.distances, collector.rows)
        return collector

    def _expand(self, found: Collector, are_enough: bool, places: Integers, distances: Any, rows: Any) -> int:
        return pinned(expand).call(
            found, self._members, are_enough, np.empty((2, found.rows.shape[1]), np.int64), places, distances, rows
        )
