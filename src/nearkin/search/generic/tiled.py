"""The rarer metrics, on dense tiles of the rows. Sparse rows are made dense one tile at a time."""

from abc import abstractmethod
from typing import Any

import numpy as np

from nearkin.kernels.exact import distances_from
from nearkin.kernels.jit import kernel
from nearkin.search.generic.measure import Measure, dense, undefined_last
from nearkin.search.inputs import as_kernel_array, row_blocks
from nearkin.search.metric import Metric
from nearkin.search.results import Floats
from nearkin.search.space import space_of
from nearkin.search.space.embedded import rescaled
from nearkin.search.threads import checkpoint


class Tiled(Measure):
    """Prepares the rows as it does the queries, a tile at a time."""

    rows: Any

    def matrix(self, queries: Any) -> Floats:
        distances = np.empty((len(queries), self.rows.shape[0]))
        for span in row_blocks(self.rows):
            checkpoint()
            distances[:, span] = undefined_last(self._tile(queries, self.prepare(self.rows[span])))
        return distances

    @abstractmethod
    def _tile(self, queries: Any, rows: Any) -> Floats: ...


class Compiled(Tiled):
    """Sparse rows under Mahalanobis and haversine, which mix the columns, by the kernels for dense rows."""

    def __init__(self, rows: Any, metric: Metric) -> None:
        self.rows, self.kernel = rows, space_of(metric, dense(rows[:1])).kernel

    def _tile(self, queries: Floats, rows: Floats) -> Floats:
        rows = as_kernel_array(rows)
        return np.array([distances_from(self.kernel, rows, query) for query in as_kernel_array(queries)])


class FromSciPy(Tiled):
    """A feature weight multiplies its column or, under a metric that counts columns, the column's count."""

    def __init__(self, rows: Any, metric: Metric) -> None:
        self.rows, self.name, self.params, self.weights = rows, metric.name, metric.params, metric.feature_weights
        self.is_boolean = metric.kind.counts_columns
        if self.weights is not None and self.is_boolean:
            self.params = self.params | {"w": self.weights * self.params.get("w", 1)}

    def prepare(self, queries: Any) -> Any:
        queries = dense(queries)
        return queries != 0 if self.is_boolean else queries if self.weights is None else queries * self.weights

    def _tile(self, queries: Any, rows: Any) -> Floats:
        from scipy.spatial.distance import cdist

        return cdist(queries, rows, self.name, **self.params)


class Correlation(FromSciPy):
    """As with cosine, half the squared gap between unit vectors is exact near 0, where 1 − r is not."""

    def prepare(self, queries: Any) -> Any:
        factors = np.ones(queries.shape[1]) if self.weights is None else self.weights
        queries = rescaled(dense(queries), factors) * factors  # so that no square overflows or underflows
        w = self.params.get("w", np.ones(queries.shape[1]))
        centred = queries - queries[:, [w.argmax()]]
        centred -= (centred * w).sum(axis=1, keepdims=True) / w.sum()
        with np.errstate(invalid="ignore"):
            return centred * np.sqrt(w) / np.sqrt((centred**2 * w).sum(axis=1, keepdims=True))

    def _tile(self, queries: Any, rows: Any) -> Floats:
        from scipy.spatial.distance import cdist

        return cdist(queries, rows, "sqeuclidean") / 2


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
        totals, counts = np.zeros((2, len(queries), len(rows)))
        weights = self.weights[self.used]
        _sum_present(queries, np.ascontiguousarray(rows.T), weights, totals, counts)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            totals *= np.divide(len(self.used), counts, out=counts)
            if self.params.get("squared"):
                return totals
            distances = np.sqrt(totals)
            if _has_extremes(queries * weights) or _has_extremes(rows * weights):
                for query, unsafe in enumerate(~((totals > 1e-306) & (totals < np.inf))):
                    gaps = np.nan_to_num((rows[unsafe] - queries[query]) * weights, posinf=np.inf, neginf=np.inf)
                    distances[query, unsafe] = np.hypot.reduce(gaps, axis=1, initial=0) * np.sqrt(counts[query, unsafe])
        return distances


def _has_extremes(values: Floats) -> bool:
    """Whether the square of a difference of such values may overflow or underflow."""
    sizes = np.abs(values)
    return bool(((sizes > 1e135) | ((sizes < 1e-135) & (sizes > 0))).any())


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
