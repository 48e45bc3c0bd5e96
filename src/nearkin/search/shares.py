"""Threads for a search of a few queries: each takes a share of the rows, and their answers are merged."""

from collections.abc import Callable
from typing import TypeVar

from nearkin.kernels.collectors import Collector, absorb
from nearkin.kernels.jit import pinned
from nearkin.search.threads import run, spans

Result = TypeVar("Result")


def in_shares(
    search: Callable[[slice, Collector], Result], size: int, collector: Collector, threads: int
) -> list[Result]:
    """Search a slice of ``range(size)`` on each thread. The empty ``collector`` of k nearest rows gets the best."""
    shares = spans(size, -(-size // threads))
    collectors = [collector, *(Collector.empty(len(collector.counts), collector.k) for _ in shares[1:])]
    results = run(lambda at: search(shares[at], collectors[at]), range(len(shares)), threads)
    for other in collectors[1:]:
        pinned(absorb).call(collector, other)
    return results
