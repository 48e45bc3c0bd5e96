"""The engine for whatever the compiled ones do not serve."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from nearkin.search.metric import Metric
from nearkin.search.results import Floats, Matches, Nearest, merge_nearest
from nearkin.search.threads import spans


class GenericEngine:
    """Distances from SciPy, a block of queries at a time."""

    def __init__(self, rows: Any, metric: Metric, threads: int) -> None:
        self.rows, self.metric, self.threads = rows, metric, threads

    def _distances(self, queries: Any) -> Floats:
        rows, name = self.rows, self.metric.name
        if name == "precomputed":
            return queries.astype(np.float64)
        if self.metric.feature_weights is not None:
            rows, queries = rows * self.metric.feature_weights, queries * self.metric.feature_weights
        return cdist(queries, rows, "cityblock" if name == "manhattan" else name, **self.metric.params)

    def _blocks(self, queries: Any) -> list[slice]:
        return spans(queries.shape[0], max(1, (1 << 22) // self.rows.shape[0]))

    def nearest(self, queries: Any, k: int) -> Nearest:
        parts = []
        for span in self._blocks(queries):
            distances = self._distances(queries[span])
            indices = np.sort(np.argpartition(distances, k - 1, axis=1)[:, :k], axis=1)
            kept = np.take_along_axis(distances, indices, 1)
            for query in np.flatnonzero((distances <= kept.max(axis=1, keepdims=True)).sum(axis=1) > k):
                indices[query] = np.argsort(distances[query], kind="stable")[:k]
            parts.append(merge_nearest([(np.take_along_axis(distances, indices, 1), indices)], [0], k))
        return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

    def within(self, queries: Any, radii: Floats) -> Matches:
        parts = []
        for span in self._blocks(queries):
            distances = self._distances(queries[span])
            query, row = np.nonzero(distances <= radii[span, None])
            parts.append(Matches.from_pairs(len(distances), query, distances[query, row], row))
        return Matches.chain(parts)
