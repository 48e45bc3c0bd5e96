"""The rows of an index at one moment, as a few parts, each with its engine."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from nearkin.search.answer_size import Quota
from nearkin.search.duplicates import Duplicates, find_groups
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric
from nearkin.search.parts import CompiledPart, GpuPart, Part, stack_rows
from nearkin.search.results import Floats, Integers, Matches, Nearest, merge_nearest, merge_within


class Opener(NamedTuple):
    """Makes the parts of one index. Each engine is imported when it is first needed, as each takes a while."""

    metric: Metric
    algorithm: str
    threads: int
    device: str

    def open(self, rows: Any, borrowed: bool = False) -> Part:
        """The compiled engine searches repeated rows once, unless that would copy most of a borrowed table."""
        if self.device == "cpu" and self.metric.is_compiled and not is_sparse(rows):
            duplicates, are_copies = find_groups(rows, self.metric, is_eager=True)
            if duplicates and not (borrowed and 4 * len(duplicates.offsets) > len(rows)):
                return self._grouped(rows, duplicates, None if are_copies and not borrowed else rows)
        return self._plain(rows)

    def groups_of(self, part: Part) -> Any:
        """The part as a ``GroupedPart``, or None if few of its rows repeat. It is looked for once."""
        if hasattr(part, "duplicates"):
            return part
        if part.grouped is None:
            rows = None if part.is_sparse or self.metric.kind.is_precomputed else part.rows
            duplicates = None if rows is None else find_groups(rows, self.metric, is_eager=False)[0]
            part.grouped = (duplicates and self._grouped(rows, duplicates, None),)
        return part.grouped[0]

    def _grouped(self, rows: Any, duplicates: Duplicates, kept: Any) -> Part:
        from nearkin.search.grouped import GroupedPart

        return GroupedPart(self._plain(rows[duplicates.firsts]), duplicates, kept, self.threads)

    def _plain(self, rows: Any) -> Part:
        metric, algorithm, threads, device = self
        if device != "cpu":
            from nearkin.search.gpu import open_engine

            return GpuPart(open_engine(rows, metric, device, threads), rows)
        if metric.is_compiled and not is_sparse(rows):
            from nearkin.search.compiled import CompiledEngine

            return CompiledPart(CompiledEngine(rows, metric, algorithm, threads), rows)
        from nearkin.search.generic import GenericEngine

        return Part(GenericEngine(rows, metric, threads, true_metric=algorithm == "ball_tree"), rows)


class Contents:
    """A change replaces all of it at once, so a query sees the index before or after."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts, self.n_rows = parts, sum(map(len, parts))
        self.starts = [0, *accumulate(map(len, parts[:-1]))]
        self._distinct: tuple[Contents, Duplicates | None] | None = None

    @property
    def rows(self) -> Any:
        return stack_rows([part.rows for part in self.parts], sparse=self.parts[0].is_sparse)

    @property
    def nbytes(self) -> int:
        later = [part.grouped[0] for part in self.parts if part.grouped and part.grouped[0]]
        joined = self._distinct[1] if self._distinct and len(self.parts) > 1 else None
        return sum(held.nbytes for held in (*self.parts, *later, *(joined or ())))

    def nearest(self, Q: Any, k: int) -> Nearest:
        if len(self.parts) == 1:
            return self.parts[0].nearest(Q, k)
        return merge_nearest([part.nearest(Q, min(k, len(part))) for part in self.parts], self.starts, k)

    def within(self, Q: Any, radii: Floats, quota: Quota) -> Matches:
        found = [part.within(Q, radii, quota) for part in self.parts]
        return found[0] if len(found) == 1 else merge_within(found, self.starts)

    def count(self, Q: Any, radii: Floats) -> Integers:
        return np.sum([part.count(Q, radii) for part in self.parts], axis=0)

    def distinct(self, opener: Opener) -> tuple["Contents", Duplicates | None]:
        """The parts' distinct rows, on the engines that search them anyway, and the groups if there are any."""
        if self._distinct is None:
            grouped = [opener.groups_of(part) for part in self.parts]
            pairs = list(zip(self.parts, grouped, strict=True))
            groups = [each.duplicates if each else len(part) for part, each in pairs]
            searched = [each.distinct if each else part for part, each in pairs]
            self._distinct = Contents(searched), Duplicates.chain(groups) if any(grouped) else None
        return self._distinct
