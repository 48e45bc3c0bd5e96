"""The k nearest rows of every row, through a filter of all rows, with each pair scored once.

The rows are cut into runs. Each run first searches itself, which gives its rows their first bounds. Then the runs meet
in a round-robin tournament, so that no two threads ever hold the same run.
"""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Products
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.jit import pinned
from nearkin.kernels.join import CARRIED, STEP, Side, join
from nearkin.kernels.scan import CLOSED, LONGEST_SCAN, Candidates, Mirror, scan_both_ways
from nearkin.kernels.sieve import Batch, Work
from nearkin.search import costs, progress
from nearkin.search.filters import Filter
from nearkin.search.inputs import values_of
from nearkin.search.scratch import Sizes, new_work
from nearkin.search.threads import run, spans

#: A run starts on a panel of any code.
_PANEL_MULTIPLE = 64


class _Lasting(NamedTuple):
    """What a run keeps from one meeting to the next."""

    carried: Candidates
    words: Any
    margins: Any

    @classmethod
    def empty(cls, length: int, sizes: Sizes) -> "_Lasting":
        lines, height = np.empty((2, length, CARRIED), np.int32), length + LANES
        carried = Candidates(lines[0], lines[1], np.zeros(height, np.int64), np.zeros(height, np.int32), 0)
        return cls(carried, np.empty((height, sizes.encoded_length), np.int32), np.empty((3, height)))


def run_length(n_rows: int, k: int, score_cycles: float, threads: int) -> int:
    """The rows of a run, or 0 if the table is too small. Each thread gets a pair of runs in each round."""
    longest = min(costs.LONGEST_RUN, (costs.LONGEST_KERNEL_CALL / score_cycles) ** 0.5)
    wanted = max(n_rows / longest, min(costs.JOIN_RUNS, n_rows / costs.SHORTEST_RUN))
    length = -(-n_rows // (int(-(-wanted // (2 * threads))) * 2 * threads * _PANEL_MULTIPLE)) * _PANEL_MULTIPLE
    return length if length >= max(costs.SHORTEST_RUN / 2, costs.RUN_ROWS_PER_NEIGHBOR * k) else 0


def self_join(rung: Filter, k: int, length: int, allowance: float, threads: int) -> tuple[Collector, Any]:
    """The collector of all rows, and a mask of those that were given up. The filter has them in their own order."""
    space, sieve, height = rung.space, rung.sieve, rung.code.panel_rows()
    collector, given_up = Collector.empty(len(space.rows), k), np.zeros(len(space.rows), bool)
    headers = sieve.panels[:, 0].ravel() if issubclass(rung.code, Products) else np.zeros(len(sieve.numbers), np.int32)
    room = max(CARRIED, costs.JOINED_ROOM_PER_NEIGHBOR * k)
    scratch, runs = threading.local(), spans(len(space.rows), length)
    lasting, meetings = [_Lasting.empty(length, rung.sizes(0)) for _ in runs], [0] * len(runs)

    def search_own_run(rows: slice) -> None:
        own = sieve._replace(
            panels=sieve.panels[rows.start // height : -(-rows.stop // height)],
            numbers=sieve.numbers[rows.start : rows.start + length],
        )
        sized = rung.sampling(own, k, 1)
        for span in spans(rows.stop - rows.start, costs.FILTER_BATCH):
            span = slice(rows.start + span.start, rows.start + span.stop)
            outcome = rung.scan(own, sized, space.prepare(space.rows[span]), collector.part(span), allowance)
            if outcome.given_up is not None:
                given_up[span] = outcome.given_up
                collector.bounds[span][outcome.given_up] = -np.inf

    def side(number: int, work: Work) -> Side:
        """A row's query must have the row's own code, so it is encoded from the row's point."""
        rows, own = runs[number], lasting[number]
        prepared = space.prepare(space.rows[rows])
        points, reach = space.locate(prepared)
        meetings[number] += 1
        if meetings[number] == 1 and space.embeds:
            points = values_of(space.points(rows)).astype(np.float64)
        found = work.found._replace(counts=own.carried.counts, thresholds=own.carried.thresholds)
        work = work._replace(found=found, words=own.words, margins=own.margins)
        batch = Batch(prepared, points, reach, collector.part(rows), work)
        return Side(batch, own.carried, meetings[number] == 1, meetings[number] == len(runs) - 1)

    def meet(pair: tuple[int, int]) -> None:
        if not hasattr(scratch, "works"):
            scratch.works = (
                new_work(rung.sizes(room + LONGEST_SCAN), length, n_lines=STEP),
                new_work(rung.sizes(room + STEP), length),
            )
        queries, rows = map(side, pair, scratch.works)
        first, second = (runs[number].start for number in pair)
        limits = np.full(length, CLOSED, np.int32)
        mirror = Mirror(first, second, headers[first:], headers[second:], limits, rows.batch.work.found)
        pinned(join).call(sieve, scan_both_ways.address(rung.code), queries, rows, mirror, room, allowance)

    run(search_own_run, runs, threads)
    tracked_meet = progress.tracked(meet, len(runs) * (len(runs) - 1) // 2)
    for pairs in _rounds(len(runs)):
        run(tracked_meet, pairs, threads)
    for rows, own in zip(runs, lasting, strict=True):
        given_up[rows] |= own.carried.thresholds[: rows.stop - rows.start] == CLOSED
    return collector, given_up


def _rounds(count: int) -> Iterator[list[tuple[int, int]]]:
    """Every pair of players once, and no player twice in a round: one stays seated while the others move round."""
    moving = count - 1 + count % 2
    for turn in range(moving):
        pairs = [((turn + seat) % moving, (turn - seat) % moving) for seat in range(1, moving // 2 + 1)]
        yield pairs + [(turn, moving)] * (moving < count)
