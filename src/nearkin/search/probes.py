"""How much of a table a tree would visit. Real data often has far fewer dimensions than columns."""

from math import log2
from typing import Any

import numpy as np

from nearkin.kernels.collectors import Collector
from nearkin.search.grids import nearness
from nearkin.search.inputs import sample_rows, values_of
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.space import Space, space_of
from nearkin.search.trees import PROBED_K, Tree, leaf_rows

_PROBE_ROWS, _PROBE_QUERIES = 2048, 12
#: A look may cost this share of the search that it could replace.
_BUDGET = 0.08


class Prospects:
    """What is known so far: at first nothing, then the dimensions that the columns' spreads imply, then a share."""

    def __init__(self, space: Space, metric: Metric, threads: int) -> None:
        self._space, self._metric, self._threads = space, metric, threads
        self.dimensions: float | None = None
        self.share: float | None = None
        self.is_clustered = False

    def look_closer(self, queries: Any, k: int, radii: Floats | None, search_cycles: float) -> bool:
        """Take the next step, if there is one that a search of so many cycles can afford."""
        n_rows, width = len(self._space.rows), len(self._space.factors)
        if self.dimensions is None and 1e5 + 200 * width < _BUDGET * search_cycles:
            self.dimensions = self._spanned_dimensions()
        elif self.share is None and 4e5 + min(n_rows, 256) * 30 * width < _BUDGET * search_cycles:
            with np.errstate(all="ignore"):
                near = nearness(self._sample(256))
            # Above 12 dimensions a row's nearest is over half as far as the usual one. That spares most wide tables
            # the probe, and on a first run the compilation of a tree that they will not use.
            self.is_clustered, self.share = near < 0.1, 1.0 if near > 0.5 else self._probe(queries, k, radii)
        else:
            return False
        return True

    def _sample(self, size: int) -> Floats:
        """Some points, measured from the first."""
        points = values_of(self._space.points(sample_rows(len(self._space.rows), size))).astype(np.float64)
        return (points - points[0]) * self._space.factors

    def _spanned_dimensions(self) -> float:
        """A tree halves the widest columns until all are as narrow as a leaf. Narrower ones count for less."""
        with np.errstate(all="ignore"):
            points = self._sample(32)
            logs = np.sort(np.log2(np.add.reduce(np.abs(points[1:] - points[:-1]))))[::-1]
            halvings = log2(len(self._space.rows) / leaf_rows(self._space) + 1)
            leaf = np.fmax.reduce((logs.cumsum() - halvings) / np.arange(1, len(logs) + 1))
            return max(1.0, float(np.fmin(4 ** (logs - leaf), 1).sum()))

    def _probe(self, queries: Any, k: int, radii: Floats | None) -> float:
        """The share of the rows that a tree would visit, from a tree on a sample."""
        rows = self._space.rows
        space = space_of(self._metric, rows[sample_rows(len(rows), max(_PROBE_ROWS, len(rows) // 64))])
        some = sample_rows(len(queries), _PROBE_QUERIES)
        collector = Collector.empty(
            len(some), min(k, PROBED_K, len(space.rows)), None if radii is None else radii[some], 1
        )
        visits = Tree(space, self._threads).collect(space.prepare(queries[some]), collector) / len(some)
        share = min(1.0, visits * leaf_rows(space) / len(space.rows))
        # The more of the sample is visited, the further the visits are from levelling off as rows are added.
        return share * (len(rows) / len(space.rows)) ** (share**0.6 - 1)
