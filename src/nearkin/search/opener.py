"""Gives rows to the engine that suits them."""

from typing import Any, NamedTuple

from nearkin.search.duplicates import Duplicates, find_groups
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric
from nearkin.search.parts import CompiledPart, GpuPart, Part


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
        return self.plain(rows)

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

        return GroupedPart(self.plain(rows[duplicates.firsts]), duplicates, kept, self.threads)

    def plain(self, rows: Any) -> Part:
        metric, algorithm, threads, device = self
        if device != "cpu":
            from nearkin.search.gpu import open_engine

            return GpuPart(open_engine(rows, metric, device, threads), rows)
        if metric.is_compiled and not is_sparse(rows):
            from nearkin.search.compiled import CompiledEngine

            return CompiledPart(CompiledEngine(rows, metric, "brute" if metric.is_packed else algorithm, threads), rows)
        from nearkin.search.generic import GenericEngine

        return Part(GenericEngine(rows, metric, threads, true_metric=algorithm == "ball_tree"), rows)
