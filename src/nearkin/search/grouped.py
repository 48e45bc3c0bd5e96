"""Searches one row of each group of equal rows, and answers with the groups' members."""

from typing import Any

import numpy as np

from nearkin.kernels.groups import Lists, Members, expand
from nearkin.kernels.jit import pinned
from nearkin.search import costs
from nearkin.search.answer_size import Quota
from nearkin.search.duplicates import Duplicates
from nearkin.search.parts import Part
from nearkin.search.results import Floats, Integers, Matches, Nearest, offsets_of
from nearkin.search.threads import run, spans

#: A query that its groups do not settle asks for this many times more.
_GROWTH = 3


class GroupedPart(Part):
    """``distinct`` has the first row of each group. ``rows`` is the whole table, unless the groups are exact copies."""

    def __init__(self, distinct: Part, duplicates: Duplicates, rows: Any, threads: int) -> None:
        self.distinct, self.duplicates, self._rows, self._threads = distinct, duplicates, rows, threads
        self.n_rows, self.is_sparse, self.dtype = len(duplicates.members), False, distinct.dtype
        self._members = Members(duplicates.offsets, duplicates.members)
        self._usual_size = float(np.partition(duplicates.sizes, len(distinct) // 2)[len(distinct) // 2])

    @property
    def engine(self) -> Any:
        return self.distinct.engine

    @property
    def rows(self) -> Any:
        return self.distinct.rows[self.duplicates.group_of_row] if self._rows is None else self._rows

    def rows_at(self, numbers: Integers) -> Any:
        return self.distinct.rows[self.duplicates.group_of_row[numbers]] if self._rows is None else self._rows[numbers]

    @property
    def nbytes(self) -> int:
        own = sum(array.nbytes for array in self.duplicates) + (0 if self._rows is None else self._rows.nbytes)
        return self.distinct.nbytes + own

    def needed(self, k: int) -> int:
        """The groups that usually settle the k nearest rows. k groups always do."""
        return min(k, len(self.distinct), int(costs.SPARE_GROUP_FACTOR * k / self._usual_size) + costs.SPARE_GROUPS)

    def nearest(self, queries: Any, k: int) -> Nearest:
        count, enough, n_groups = queries.shape[0], min(k, len(self.distinct)), self.needed(k)
        answer, places = (np.empty(count * k), np.empty(count * k, np.int64)), np.arange(count)
        while len(places):
            distances, groups = self.distinct.nearest(queries if len(places) == count else queries[places], n_groups)
            found = Matches(np.arange(0, groups.size + 1, n_groups), distances.ravel(), groups.ravel())
            starts = places * k
            places = places[~self._expand(found, n_groups == enough, Lists(starts, starts + k, *answer), n_groups)]
            n_groups = min(enough, _GROWTH * n_groups)
        return answer[0].reshape(count, k), answer[1].reshape(count, k)

    def within(self, queries: Any, radii: Floats, quota: Quota, is_sorted: bool = True) -> Matches:
        found, offsets = self.distinct.within(queries, radii, quota), self.duplicates.offsets
        ends = offsets_of(offsets[found.indices + 1] - offsets[found.indices])[found.offsets]
        quota.spend(int(ends[-1]) - len(found.indices))
        matches = Matches(ends, np.empty(ends[-1]), np.empty(ends[-1], np.int64))
        self._expand(found, True, Lists(ends[:-1], ends[1:], *matches[1:]), int(found.counts.max(initial=0)))
        return matches

    def count(self, queries: Any, radii: Floats, sizes: Integers | None = None) -> Integers:
        return self.distinct.count(queries, radii, self.duplicates.sizes)

    def _expand(self, found: Matches, are_enough: bool, lists: Lists, most_groups: int) -> Any:
        """Which queries are settled."""
        count = len(lists.starts)
        settled = np.empty(count, np.bool_)

        def task(span: slice) -> None:
            heap = np.empty((2, most_groups), np.int64)
            pinned(expand).call(tuple(found), self._members, are_enough, heap, lists, settled, span.start, span.stop)

        threads = costs.threads_for(costs.MEMBER * len(lists.rows), self._threads)
        run(task, spans(count, count // (4 * threads - 3) + 1), threads)
        return settled
