"""The rows of an index at one moment, as a few segments, and the search of all of those together."""

from functools import cached_property
from typing import Any

import numpy as np

from nearkin.search import progress
from nearkin.search.answer_size import Quota, matches_that_fit
from nearkin.search.duplicates import Duplicates
from nearkin.search.ids import Ids
from nearkin.search.opener import Opener
from nearkin.search.permits import Permit, Permitted
from nearkin.search.results import Floats, Integers, Matches, first_in_order, offsets_of
from nearkin.search.segments import Records, Segment

_LAST_SERIAL = np.iinfo(np.int64).max


class Contents:
    """A change replaces all of it at once, so a query sees the index before or after.

    ``blank`` is a table of no rows, with no ids of the index's type or None. ``n_added`` is the next row's serial.
    """

    def __init__(self, segments: list[Segment], blank: Records, n_added: int, opener: Opener) -> None:
        self.segments, self.blank, self.n_added, self.opener = segments, blank, n_added, opener
        self.n_rows = sum(map(len, segments))
        #: The one part, if its own answers are those of the index.
        self.only_part = segments[0].part if len(segments) == 1 and segments[0].is_numbered_from(0) else None

    def apart(self) -> "Contents":
        """Equal contents that can be changed without changing these."""
        if not any(segment.n_removed for segment in self.segments):
            return self
        return Contents([segment.apart() for segment in self.segments], self.blank, self.n_added, self.opener)

    def by_place(self) -> "Contents":
        """The one segment, from which nothing is removed, with its row numbers for ids."""
        segments = [Segment(self.segments[0].part, range(self.n_rows), None)]
        return Contents(segments, self.blank._replace(ids=None), self.n_rows, self.opener)

    @property
    def id_type(self) -> np.dtype[Any]:
        return (self.blank.serials if self.blank.ids is None else self.blank.ids).dtype

    @property
    def rows(self) -> Any:
        return self.records().rows if self.only_part is None else self.only_part.rows

    def records(self) -> Records:
        parts = [segment.records() for segment in self.segments]
        return Records.joined(parts, sparse=self.segments[0].part.is_sparse) if parts else self.blank

    @property
    def ids(self) -> Ids:
        ids = np.empty(self.n_rows, self.id_type)
        for segment, positions in zip(self.segments, self.positions, strict=True):
            ids[positions] = segment.ids_of(segment.present())
        return ids

    @cached_property
    def positions(self) -> list[Any]:
        """For each segment, the places of its present rows in the order of all rows."""
        if len(self.segments) < 2:
            return [slice(None)] * len(self.segments)
        serials = np.concatenate([segment.serials_of(segment.present()) for segment in self.segments])
        starts = offsets_of(np.array([len(segment) for segment in self.segments]))
        if (serials[1:] > serials[:-1]).all():
            return list(map(slice, starts[:-1], starts[1:]))
        places = np.empty(self.n_rows, np.int64)
        places[np.argsort(serials, kind="stable")] = np.arange(self.n_rows)
        return np.split(places, starts[1:-1])

    @property
    def nbytes(self) -> int:
        parts = [segment.part for segment in self.segments]
        later = [part.grouped[0] for part in parts if part.grouped and part.grouped[0]]
        joined = vars(self)["distinct"][1] if "distinct" in vars(self) and len(parts) > 1 else None
        held: list[Any] = [*self.segments, *parts, *later, *(joined or ())]
        return sum(each.nbytes for each in held)

    def nearest(self, Q: Any, k: int, permit: Permit) -> tuple[Floats, Ids]:
        """Distances and ids. Where a query has fewer than k rows, the rest are infinity with -1 or None."""
        count, n_found = Q.shape[0], 0
        found: list[tuple[Floats, Integers, Ids]] = []
        for segment, permitted in self._permitted(permit):
            with progress.stage(len(segment) / self.n_rows):
                distances, rows = permitted.nearest(Q, k)
            serials, ids = segment.serials_of(rows), segment.ids_of(rows)
            if permitted.excluded is not None:  # only then can the queries have different numbers of rows
                serials[rows < 0], ids[rows < 0] = _LAST_SERIAL, self._no_id
            found.append((distances, serials, ids))
            n_found += rows.shape[1]
        if n_found < k:
            fills = (np.inf, float), (_LAST_SERIAL, np.int64), (self._no_id, self.id_type)
            found.append(tuple(np.full((count, k - n_found), *fill) for fill in fills))  # type: ignore[arg-type]
        if len(found) == 1:
            return found[0][0], found[0][2]
        distances, serials, ids = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
        places = first_in_order(distances, serials, k)
        return distances.take(places), ids.take(places)

    @property
    def _no_id(self) -> int | None:
        return None if self.id_type.kind == "O" else -1

    def within(self, Q: Any, radii: Floats, quota: Quota, permit: Permit, is_sorted: bool = True) -> Matches:
        """The matches, with ids for indices."""
        found = []
        for segment, permitted in self._permitted(permit):
            with progress.stage(len(segment) / self.n_rows):
                found.append((segment, permitted.within(Q, radii, quota, is_sorted)))
        if self.only_part is not None:
            return found[0][1]
        named = [matches._replace(indices=segment.ids_of(matches.indices)) for segment, matches in found]
        if len(named) < 2:
            nothing = Matches(np.zeros(len(radii) + 1, np.int64), np.empty(0), np.empty(0, self.id_type))
            return named[0] if named else nothing
        serials = np.concatenate([segment.serials_of(matches.indices) for segment, matches in found])
        queries, distances, ids = map(np.concatenate, zip(*((part.queries, *part[1:]) for part in named), strict=True))
        order = np.lexsort((serials, distances, queries))
        return Matches.from_counts(np.bincount(queries, minlength=len(radii)), distances[order], ids[order])

    def matches(self, Q: Any, radii: Floats, permit: Permit, is_sorted: bool = True) -> Matches:
        """``within``, which refuses an answer that cannot fit."""
        return matches_that_fit(
            lambda at, quota: self.within(Q[at], radii[at], quota, permit.of_queries(at), is_sorted),
            lambda at: self.count(Q[at], radii[at], permit.of_queries(at)),
            len(radii),
        )

    def count(self, Q: Any, radii: Floats, permit: Permit) -> Integers:
        counts = np.zeros(len(radii), np.int64)
        for _, permitted in self._permitted(permit):
            counts += permitted.count(Q, radii)
        return counts

    def _permitted(self, permit: Permit) -> list[tuple[Segment, Permitted]]:
        return [(segment, permit.of_segment(at, segment, self.opener)) for at, segment in enumerate(self.segments)]

    @cached_property
    def distinct(self) -> tuple["Contents", Duplicates | None]:
        """The parts' distinct rows, on the engines that search them anyway, and the groups if there are any."""
        segments, groups, n_rows, n_distinct = [], list[Duplicates | int](), 0, 0
        for segment in self.segments:
            if not segment.is_numbered_from(n_rows):
                raise ValueError("An estimator's index cannot have ids or removed rows. Fit the estimator again.")
            grouped = self.opener.groups_of(segment.part)
            part = grouped.distinct if grouped else segment.part
            groups.append(grouped.duplicates if grouped else len(part))
            segments.append(Segment(part, range(n_distinct, n_distinct + len(part)), None))
            n_rows, n_distinct = n_rows + len(segment), n_distinct + len(part)
        has_groups = any(isinstance(each, Duplicates) for each in groups)
        return Contents(segments, self.blank, n_distinct, self.opener), Duplicates.chain(groups) if has_groups else None
