"""What the ways to search have in common: an estimate of their cost, and a schedule that follows from it."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.collectors import SORTED_K, Collector
from nearkin.search import costs
from nearkin.search.results import Floats, Integers, offsets_of
from nearkin.search.space import Space
from nearkin.search.threads import spans

#: The most neighbours that a batch holds.
COLLECTOR_SLOTS = 1 << 21
_MOST_SCHEDULES = 1000


class Schedule(NamedTuple):
    batch_size: int
    threads: int  #: each takes a batch at a time
    row_threads: int = 1  #: they share the rows of the one batch
    lead: int = 0  #: the further queries of the first batch, which starts while the other threads are waking

    def batches(self, count: int) -> list[slice]:
        return [
            slice(*ends) for ends in pairwise([0, *range(self.batch_size + self.lead, count, self.batch_size), count])
        ]


class Searcher:
    def __init__(self, space: Space, threads: int) -> None:
        self.space, self.threads = space, threads
        self._schedules: dict[tuple[int, int], Schedule] = {}

    def query_cycles(self, k: int) -> float:
        raise NotImplementedError

    def for_call(self, queries: Any, k: int, radii: Floats | None) -> "Searcher":
        """This searcher, or a form of it that suits these queries better."""
        return self

    def order(self, queries: Any, k: int) -> Integers | None:
        """An order in which consecutive queries visit the same rows, if that is worth finding."""
        return None

    def collect(self, prepared: Floats, collector: Collector, threads: int = 1) -> Any:
        """Fill an empty collector."""
        raise NotImplementedError

    def join(self, queries: Any, k: int) -> Collector | None:
        """The filled collector of all queries, if they are the rows themselves and that makes the search quicker."""
        return None

    def counter(self, sizes: Integers | None) -> Callable[[Floats, Floats], Integers]:
        """A function of prepared queries and their radii that counts their matches. Row i counts ``sizes[i]`` times."""

        def count(prepared: Floats, radii: Floats) -> Integers:
            capacity, counts = 1 if sizes is None else len(sizes), np.empty(len(radii), np.int64)
            for span in spans(len(radii), max(1, COLLECTOR_SLOTS // capacity)):
                self.collect(prepared[span], found := Collector.empty(len(radii[span]), 0, radii[span], capacity))
                if sizes is None:
                    counts[span] = found.counts
                else:
                    counts[span] = np.diff(offsets_of(sizes[found.held()[1]])[offsets_of(found.counts)])
            return counts

        return count

    def schedule(self, count: int, k: int) -> Schedule:
        """How to run ``count`` queries. It is remembered, as working it out takes as long as a small search."""
        if not (schedule := self._schedules.get((count, k))):
            if len(self._schedules) > _MOST_SCHEDULES:
                self._schedules.clear()
            schedule = self._schedules[count, k] = self._schedule(count, k)
        return schedule

    def _schedule(self, count: int, k: int) -> Schedule:
        most = min(costs.MOST_IN_BATCH, costs.BATCH_CELLS // self.space.width, costs.BATCH_NEIGHBORS // (k + 1))
        return self._batched(count, k, max(costs.FEWEST_IN_BATCH, most))

    def _batched(self, count: int, k: int, most: int, multiple: int = 1) -> Schedule:
        """Batches of up to ``most`` queries that give equal work to the threads that are worth waking."""
        cycles, most = self.query_cycles(k), max(1, min(most, COLLECTOR_SLOTS // (2 * k)))
        threads = costs.threads_for(count * cycles, self.threads)
        lead = int(min(costs.WAKING / 2 / cycles, most, count // 2)) if threads > 1 else 0
        size = -(-(count - lead) // (-(-(count - lead) // (most * threads)) * threads))
        multiple = multiple if size > 2 * multiple else min(2, multiple, size)
        return Schedule(-(-size // multiple) * multiple, threads, lead=lead // multiple * multiple)


def keeping_cycles(k: int, offered: float) -> float:
    return costs.keeping(k, offered, k <= SORTED_K)
