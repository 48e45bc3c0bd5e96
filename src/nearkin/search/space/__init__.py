"""A compiled metric as the engines see it: an exact kernel, and a space in which a simple norm bounds it.

Filters and trees know only a few norms. Every other metric maps rows to points, so that a row within a distance of
a query lies within a known length of the query's point. Points only ever discard rows: distances come from the rows.
"""

from importlib import import_module
from typing import Any

from nearkin.search.metric import Metric
from nearkin.search.space.embedded import unit_vectors
from nearkin.search.space.norms import Space

__all__ = ["Space", "space_of", "unit_vectors"]


def space_of(metric: Metric, rows: Any, threads: int = 1) -> Space:
    """The space that the metric's record names."""
    module, _, name = str(metric.kind.packed_space if metric.is_packed else metric.kind.space).partition(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(metric, rows, threads)
