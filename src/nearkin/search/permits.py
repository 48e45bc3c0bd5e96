"""Searching only some rows: those that are present, that ``allow`` has, and that a query's ``exclude`` has not.

An engine is narrowed to the allowed rows where that pays. Any other row that may not be returned is dropped from its
answer, and a query that this leaves short asks again for more.
"""

from math import ceil, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.search import costs
from nearkin.search.answer_size import SMALL_ANSWER, Quota, spans_of_matches
from nearkin.search.ids import Ids, as_ids, check_same_type
from nearkin.search.opener import Opener
from nearkin.search.results import Floats, Integers, Matches, Nearest
from nearkin.search.segments import Mask, Segment
from nearkin.search.threads import spans

if TYPE_CHECKING:
    from nearkin.search.contents import Contents


class Permit(NamedTuple):
    """The filters of a call, with an entry for each segment."""

    allowed: list[Mask] | None = None  #: over a part's rows, and false for the removed ones
    excluded: list[Integers] | None = None  #: ascending, each query's number × the part's rows + a row
    queries: Any = None  #: with ``excluded``, the numbers of the queries at hand

    @classmethod
    def read(cls, contents: "Contents", allow: Any, exclude: Any, n_queries: int) -> "Permit":
        """Ids that the index does not have are passed over, as another thread may just have removed them."""
        allowed = None if allow is None else _masks(contents, allow)
        if exclude is None:
            return cls(allowed)
        owners, ids = _exclusions(contents, exclude, n_queries)
        excluded = []
        for at, segment in enumerate(contents.segments):
            rows = segment.find(ids)
            counts = (rows >= 0) & (True if allowed is None else allowed[at][rows])
            excluded.append(np.unique(owners[counts] * len(segment.part) + rows[counts]))
        return cls(allowed, excluded, np.arange(n_queries))

    def of_queries(self, which: Any) -> "Permit":
        return self if self.excluded is None else self._replace(queries=self.queries[which])

    def of_segment(self, at: int, segment: Segment, opener: Opener) -> "Permitted":
        excluded = self.excluded[at] if self.excluded and len(self.excluded[at]) else None
        return Permitted(segment, opener, self.allowed[at] if self.allowed else None, excluded, self.queries)

    def check_enough(self, contents: "Contents", k: int) -> None:
        n_rows = contents.n_rows if self.allowed is None else int(sum(map(np.count_nonzero, self.allowed)))
        whose = "allow= leaves"
        if self.excluded and len(self.queries) and n_rows >= k:
            pairs = zip(self.excluded, contents.segments, strict=True)
            counts = sum(np.bincount(keys // len(at.part), minlength=len(self.queries)) for keys, at in pairs)
            n_rows, whose = n_rows - int(np.max(counts)), f"exclude= leaves query {np.argmax(counts)}"
        if n_rows < k:
            raise ValueError(
                f"k is {k}, but {whose} only {n_rows:,} of the {contents.n_rows:,} rows. Ask for fewer, or pass "
                "pad=True to fill the answer with infinite distances."
            )


EVERY_ROW = Permit()


def _checked_ids(contents: "Contents", values: Any, name: str) -> Ids:
    ids = as_ids(values, name)
    if contents.n_added:
        check_same_type(ids, contents.id_type, name)
    return ids


def _masks(contents: "Contents", allow: Any) -> list[Mask]:
    is_listed_mask = isinstance(allow, list | tuple) and len(allow) and isinstance(allow[0], bool | np.bool_)
    if hasattr(allow, "__array__") or is_listed_mask:
        allow = np.asanyarray(allow)
    masks = []
    if getattr(allow, "dtype", None) != np.dtype(bool):
        ids = _checked_ids(contents, allow, "allow")
        for segment in contents.segments:
            mask = np.zeros(len(segment.part) + 1, bool)  # its last place takes the -1 of the ids that are not here
            mask[segment.find(ids)] = True
            masks.append(mask[:-1])
        return masks
    if allow.shape != (contents.n_rows,):
        raise ValueError(
            f"allow needs one boolean for each of the {contents.n_rows:,} rows, but has shape {allow.shape}."
        )
    for segment, positions in zip(contents.segments, contents.positions, strict=True):
        masks.append(np.array(np.ma.filled(allow[positions], False)))
        if segment.n_removed:
            present = segment.are_present()
            present[present], masks[-1] = masks[-1], present
    return masks


def _exclusions(contents: "Contents", exclude: Any, n_queries: int) -> tuple[Integers, Ids]:
    """The query and the id of each exclusion."""
    if isinstance(exclude, str) or not hasattr(exclude, "__len__") or len(exclude) != n_queries:
        raise ValueError(f"exclude needs a list of ids for each of the {n_queries:,} queries, such as [[3, 7], []].")
    if getattr(exclude, "ndim", 0) == 2:
        table = np.asarray(exclude)
        return np.arange(n_queries).repeat(table.shape[1]), _checked_ids(contents, table.ravel(), "exclude")
    lists: list[Any] = [
        () if own is None else own if np.iterable(own) and not isinstance(own, str) else (own,) for own in exclude
    ]
    ids = _checked_ids(contents, [one for own in lists for one in own], "exclude")
    return np.arange(n_queries).repeat(np.array([len(own) for own in lists], np.int64)), ids


class Permitted:
    """The permitted rows of one segment. Answers are in the row numbers of its part."""

    def __init__(
        self, segment: Segment, opener: Opener, allowed: Mask | None, excluded: Integers | None, queries: Any
    ) -> None:
        self._segment, self._opener, self._allowed, self._queries = segment, opener, allowed, queries
        self.excluded, self._n_rows = excluded, len(segment) if allowed is None else int(np.count_nonzero(allowed))
        #: What is searched. It has ``_n_rows`` or more.
        self._searched: Any = segment.part

    def _narrow(self, Q: Any, k: int) -> None:
        if self._allowed is not None and self._n_rows < len(self._segment):
            self._searched = self._segment.part.among(self._allowed, self._n_rows, Q, k, self._opener.plain)

    @property
    def _drops_rows(self) -> bool:
        return len(self._searched) > self._n_rows or self.excluded is not None

    def _permits(self, queries: Any, rows: Integers) -> Mask:
        if self._allowed is not None:
            kept = self._allowed[rows]
        else:
            kept = self._segment.are_present(rows) if self._segment.n_removed else np.ones(rows.shape, bool)
        if self.excluded is not None:
            keys = self._queries[queries] * len(self._segment.part) + rows
            kept &= self.excluded.take(self.excluded.searchsorted(keys), mode="clip") != keys
        return kept

    def nearest(self, Q: Any, k: int) -> Nearest:
        """Up to k rows for each query. Where exclusions leave one with fewer, the rest are infinity and -1."""
        count, k = Q.shape[0], min(k, self._n_rows)
        if not (k and count):
            return np.empty((count, k)), np.empty((count, k), np.int64)
        self._narrow(Q, k)
        if not self._drops_rows:
            return self._searched.nearest(Q, k)
        n_dropped = len(self._searched) - self._n_rows
        expected = k * n_dropped / self._n_rows
        spare = min(n_dropped, ceil(expected + costs.SAMPLE_DEVIATIONS * sqrt(expected)))
        if self.excluded is not None:
            spare += min(-(-len(self.excluded) // len(self._queries)), k + costs.FIRST_EXCLUDED)
        return self._first_permitted(Q, np.arange(count), k, min(k + spare, len(self._searched)))

    def _first_permitted(self, Q: Any, queries: Integers, k: int, n_asked: int) -> Nearest:
        distances, rows = self._searched.nearest(Q, n_asked)
        kept = self._permits(queries[:, None], rows)
        if kept[:, :k].all():
            return np.ascontiguousarray(distances[:, :k]), np.ascontiguousarray(rows[:, :k])
        places = np.argsort(~kept, kind="stable")[:, :k] + np.arange(0, kept.size, n_asked)[:, None]
        distances, rows, kept = distances.take(places), rows.take(places), kept.take(places)
        if n_asked == len(self._searched):
            distances[~kept], rows[~kept] = np.inf, -1
        elif len(short := np.flatnonzero(~kept[:, -1])):
            n_asked = min(costs.ASKING_GROWTH * n_asked, len(self._searched))
            for span in spans(len(short), SMALL_ANSWER // n_asked + 1):
                some = short[span]
                distances[some], rows[some] = self._first_permitted(Q[some], queries[some], k, n_asked)
        return distances, rows

    def within(self, Q: Any, radii: Floats, quota: Quota, is_sorted: bool) -> Matches:
        if not (self._n_rows and len(radii)):
            return Matches(np.zeros(len(radii) + 1, np.int64), np.empty(0), np.empty(0, np.int64))
        self._narrow(Q, costs.RADIUS_K)
        matches = self._searched.within(Q, radii, quota, is_sorted)
        return matches.where(self._permits(matches.queries, matches.indices)) if self._drops_rows else matches

    def count(self, Q: Any, radii: Floats) -> Integers:
        if not (self._n_rows and len(radii)):
            return np.zeros(len(radii), np.int64)
        self._narrow(Q, costs.RADIUS_K)
        counts = self._searched.count(Q, radii)
        for span in spans_of_matches(counts) if self._drops_rows else ():
            matches = self._searched.within(Q[span], radii[span], Quota(False), False)
            counts[span] = matches.where(self._permits(matches.queries + span.start, matches.indices)).counts
        return counts
