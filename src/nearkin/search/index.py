"""The public index: checks the arguments, and hands the search to an engine."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.search.duplicates import Duplicates, find_duplicates
from nearkin.search.inputs import as_radii, as_table, check_finite, check_k, is_sparse, own_copy
from nearkin.search.metric import TREE_METRICS, check_domain, resolve
from nearkin.search.results import Engine, Matches, Nearest
from nearkin.search.threads import thread_count

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")


class Index:
    """Exact nearest-neighbour search over the rows of a table."""

    def __init__(
        self,
        X: Any,
        metric: str | Callable[..., float] = "euclidean",
        algorithm: str = "auto",
        n_jobs: int | None = None,
        *,
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        copy: bool = True,
        device: str = "cpu",
    ) -> None:
        if algorithm not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}; got {algorithm!r}.")
        self.algorithm, self.n_jobs, self.device = algorithm, n_jobs, device
        self._threads = thread_count(n_jobs)
        columns = getattr(X, "columns", None)
        X = as_table(X, "X")
        if not X.shape[0]:
            raise ValueError("X has no rows.")
        self.rows = own_copy(X, "X", self._threads, allow_nan=metric == "nan_euclidean")
        self.metric = resolve(metric, p, metric_params, feature_weights, self.rows, columns)
        check_domain(self.metric, self.rows, "X")
        if algorithm.endswith("tree") and (self.metric.name not in TREE_METRICS or self.metric.p < 1 or is_sparse(X)):
            raise ValueError(f"algorithm={algorithm!r} cannot serve metric={metric!r} on this input. Use 'brute'.")

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def n_columns(self) -> int:
        return self.rows.shape[1]

    @property
    def _engine(self) -> Engine:
        from nearkin.search.generic import GenericEngine

        return GenericEngine(self.rows, self.metric, self._threads)

    def _queries(self, Q: Any) -> Any:
        Q = as_table(Q, "Q")
        if Q.shape[1] != self.n_columns:
            raise ValueError(f"Q has {Q.shape[1]} columns, but the index has {self.n_columns}.")
        check_finite(Q, "Q", allow_nan=self.metric.name == "nan_euclidean")
        check_domain(self.metric, Q, "Q")
        return Q

    def query(self, Q: Any, k: int = 1) -> Nearest:
        """The distances (float64) and row numbers (int64) of each query's k nearest rows, by (distance, row)."""
        return self._engine.nearest(self._queries(Q), check_k(k, len(self)))

    def query_radius(self, Q: Any, radius: Any) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
        """The distances and row numbers of all rows within ``radius`` (inclusive): one array for each query."""
        matches = self.matches(Q, radius)
        return matches.split(matches.distances), matches.split(matches.indices)

    def matches(self, Q: Any, radius: Any) -> Matches:
        """``query_radius``, with the answers laid end to end."""
        Q = self._queries(Q)
        return self._engine.within(Q, as_radii(radius, Q.shape[0]))

    def add(self, rows: Any) -> Self:
        """Append rows. What the metric estimated at fit stays."""
        self.rows = own_copy(np.vstack([self.rows, self._queries(rows)]), "rows", self._threads)
        return self

    def distinct(self) -> tuple["Index", Duplicates | None]:
        """An index of one row for each group of equal rows, and the groups; or itself and None if few repeat."""
        duplicates = None if self.metric.name == "precomputed" else find_duplicates(self.rows)
        return (self if duplicates is None else Index(self.rows[duplicates.firsts], **self.settings())), duplicates

    def settings(self) -> dict[str, Any]:
        """The arguments with which ``Index(index.rows, **settings)`` answers bit for bit as this one does."""
        return {
            "metric": self.metric.name,
            "algorithm": self.algorithm,
            "n_jobs": self.n_jobs,
            "metric_params": self.metric.params,
            "feature_weights": self.metric.feature_weights,
            "device": self.device,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Index, **self.settings()), (self.rows,)
