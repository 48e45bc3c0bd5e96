"""A search of some of an index's rows, which answers in the row numbers of the whole."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearkin.search.duplicates import Duplicates
from nearkin.search.index import Index
from nearkin.search.results import Integers, Matches, Nearest


class Subset:
    """Has the search methods of ``Index``. ``numbers`` are the ascending rows that may be found, and can be none.

    ``rows`` stays the whole table, so that any row can still be a query.
    """

    def __init__(self, whole: Index, numbers: Integers) -> None:
        self.whole, self.numbers = whole, numbers
        self.metric, self.device, self.n_jobs = whole.metric, whole.device, whole.n_jobs
        self._are_columns = whole.metric.kind.is_precomputed  # a query then has a column for each row

    @cached_property
    def _index(self) -> Index:
        return Index(self._narrowed(self.whole.rows[self.numbers]), **self.whole.settings(), copy=False)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def rows(self) -> Any:
        return self.whole.rows

    @property
    def nbytes(self) -> int:
        return self.whole.nbytes + (self._index.nbytes if "_index" in vars(self) else 0)

    def extended(self, whole: Index, rows: Any, kept: Integers) -> Self:
        """The subset of ``whole``, which is this one's table followed by ``rows``, that also has ``rows[kept]``."""
        larger = copy(self)
        larger.whole, larger.numbers = whole, np.concatenate([self.numbers, len(self.whole) + kept])
        larger._index = copy(self._index).add(rows[kept])
        return larger

    def query(self, Q: Any, k: int) -> Nearest:
        distances, indices = self._index.query(self._narrowed(Q), k)
        return distances, self.numbers[indices]

    def matches(self, Q: Any, radius: Any, *, sort: bool = True) -> Matches:
        matches = self._index.matches(self._narrowed(Q), radius, sort=sort)
        np.take(self.numbers, matches.indices, out=matches.indices, mode="clip")  # other modes would make a copy
        return matches

    def distinct(self) -> tuple["Index | Subset", Duplicates | None]:
        """As ``Index.distinct``. A row that is not in the subset is in the group -1."""
        index, groups = self._index.distinct()
        if groups is None:
            return self, None
        group_of_row = np.full(len(self.whole), -1)
        group_of_row[self.numbers] = groups.group_of_row
        return index, groups._replace(group_of_row=group_of_row, members=self.numbers[groups.members])

    def _narrowed(self, Q: Any) -> Any:
        return Q[:, self.numbers] if self._are_columns else Q
