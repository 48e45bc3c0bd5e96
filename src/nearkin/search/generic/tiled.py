"""The rarer metrics, on dense tiles of the rows. Sparse rows are made dense one tile at a time."""

from abc import abstractmethod
from typing import Any

import numpy as np

from nearkin.kernels.exact import distances_from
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
    """Sparse rows under a metric that is no plain sum over their columns, by the kernels for dense rows."""

    def __init__(self, rows: Any, metric: Metric) -> None:
        self.rows, self._space = rows, space_of(metric, dense(rows[:1]))

    def _tile(self, queries: Floats, rows: Floats) -> Floats:
        rows = as_kernel_array(rows)
        prepared = as_kernel_array(self._space.prepare(queries))
        return np.array([distances_from(self._space.kernel, rows, query) for query in prepared])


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
