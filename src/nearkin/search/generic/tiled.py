"""The rarer metrics, on dense tiles of the rows. Sparse rows are made dense one tile at a time."""

from typing import Any

import numpy as np

from nearkin.kernels.jit import kernel
from nearkin.search.generic.measure import Measure, dense, undefined_last
from nearkin.search.inputs import row_blocks
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.threads import checkpoint

#: Metrics that ask only whether a cell is zero.
_BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")


class Tiled(Measure):
    """SciPy's ``cdist``. A feature weight multiplies its column or, under a metric that counts, the column's count."""

    def __init__(self, rows: Any, metric: Metric) -> None:
        self.rows, self.name, self.params, self.weights = rows, metric.name, metric.params, metric.feature_weights
        if self.weights is not None and self.name in (*_BOOLEAN, "hamming"):
            self.params, self.weights = self.params | {"w": self.weights * self.params.get("w", 1)}, None

    def prepare(self, queries: Any) -> Any:
        queries = dense(queries)
        if self.name in _BOOLEAN:
            return queries != 0
        return queries if self.weights is None else queries * self.weights

    def matrix(self, queries: Any) -> Floats:
        distances = np.empty((len(queries), self.rows.shape[0]))
        for span in row_blocks(self.rows):
            checkpoint()
            distances[:, span] = undefined_last(self._tile(queries, self.prepare(self.rows[span])))
        return distances

    def _tile(self, queries: Any, rows: Any) -> Floats:
        from scipy.spatial.distance import cdist

        if self.name == "inner_product":
            return -np.einsum("ik,jk->ij", queries, rows)
        if self.name == "haversine":
            from sklearn.metrics.pairwise import haversine_distances

            return haversine_distances(queries, rows)
        return cdist(queries, rows, "cityblock" if self.name == "manhattan" else self.name, **self.params)


class NanEuclidean(Tiled):
    """Euclidean distance over the columns that both rows have, scaled up to all columns.

    scikit-learn's own function expands the squares, which loses digits and depends on the batch.
    """

    def __init__(self, rows: Any, metric: Metric) -> None:
        if unknown := sorted(set(metric.params) - {"squared", "missing_values", "copy"}):
            raise ValueError(f"metric='nan_euclidean' takes no parameter {unknown[0]!r}.")
        self.rows, self.params = rows, metric.params
        self.weights = np.ones(rows.shape[1]) if metric.feature_weights is None else metric.feature_weights
        self.used = np.flatnonzero(self.weights)

    def prepare(self, queries: Any) -> Floats:
        queries = dense(queries).take(self.used, axis=1)
        queries[queries == self.params.get("missing_values", np.nan)] = np.nan
        return queries

    def _tile(self, queries: Floats, rows: Floats) -> Floats:
        assert self.weights is not None
        totals, counts = np.zeros((2, len(queries), len(rows)))
        _sum_present(queries, np.ascontiguousarray(rows.T), self.weights[self.used], totals, counts)
        with np.errstate(divide="ignore", invalid="ignore"):
            totals *= np.divide(len(self.used), counts, out=counts)
        return totals if self.params.get("squared") else np.sqrt(totals, out=totals)


@kernel
def _sum_present(queries: Floats, columns: Floats, weights: Floats, totals: Floats, counts: Floats) -> None:
    for query in range(len(queries)):
        for column in range(len(columns)):
            value, weight = queries[query, column], weights[column]
            if value == value:
                for row in range(columns.shape[1]):
                    gap = (value - columns[column, row]) * weight
                    totals[query, row] += gap * gap if gap == gap else 0.0
                    counts[query, row] += 1.0 if gap == gap else 0.0
