"""The index whose rows are spread over a cluster."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from distributed import Future

from nearkin.distributed.chunks import Chunk, current_client, is_lazy, load, sample, settle
from nearkin.distributed.estimates import needs_estimate, scatter, unit_scatter
from nearkin.distributed.queries import Arrays, Job, answer, check_values, check_width
from nearkin.distributed.shards import Shard, build_shards
from nearkin.search.inputs import as_radii, check_k
from nearkin.search.metric import resolve
from nearkin.search.results import Floats, Matches, Nearest, merge_within

_TYPICAL_MATCHES = 100


class Index:
    """Exact nearest-neighbour search over a table that is spread over the current Dask cluster.

    The answers are those of :class:`nearkin.Index`, whose arguments it takes. Rows are numbered from 0 in the order of
    the chunks; a data frame's own index plays no part.

    Parameters
    ----------
    X : Dask array or Dask data frame of shape (n_rows, n_columns)
        Chunks may be uneven, empty or of unknown size. The workers read them now, and again if a worker is lost, so
        X must give the same rows each time. A table in this process is sent to the cluster.
    metric, algorithm, p, metric_params, feature_weights, device
        As for :class:`nearkin.Index`, but for ``metric="precomputed"``. Variances are estimated over all rows.
    n_jobs : int, optional
        Threads for each task. By default one on Dask's worker processes, which run several tasks at once.
    copy : bool
        Has no effect: the shards own their rows.

    Attributes
    ----------
    shards : list of distributed.Future
        The local indexes. They leave the workers' memory when this object and its lazy results are dropped.

    Examples
    --------
    >>> client = distributed.Client()  # doctest: +SKIP
    >>> index = Index(dask.dataframe.read_parquet("rows/"))  # doctest: +SKIP
    >>> distances, rows = index.query(queries, k=10)  # doctest: +SKIP
    """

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
        self._configure(X, metric, algorithm, n_jobs, p, metric_params, feature_weights, device)
        self._extend(load(self.client, X, "X")[0], "X")

    def __len__(self) -> int:
        return self._n_rows

    def query(self, Q: Any, k: int = 1) -> tuple[Any, Any]:
        """The distances and row numbers of each query's k nearest rows, by (distance, row).

        Parameters
        ----------
        Q : array-like, Dask array or Dask data frame of shape (n_queries, n_columns)
        k : int

        Returns
        -------
        distances, indices : arrays of shape (n_queries, k)
            Lazy Dask arrays, chunked like Q, if Q is a Dask collection.
        """
        k = check_k(k, len(self))
        empty = np.empty((0, k)), np.empty((0, k), np.int64)
        return self._answer(Job(partial(_nearest, k), partial(_merge_nearest, k), tuple, empty, k), Q, "Q")

    def query_radius(self, Q: Any, radius: Any) -> tuple[Any, Any]:
        """The distances and row numbers of all rows within ``radius`` (inclusive): one array for each query.

        Parameters
        ----------
        Q : array-like, Dask array or Dask data frame of shape (n_queries, n_columns)
        radius : float or array-like of shape (n_queries,)
            One number, if Q is a Dask collection.

        Returns
        -------
        distances, indices : object arrays of shape (n_queries,)
            Lazy Dask arrays if Q is a Dask collection.
        """
        job = Job(_within, _merge_within, _split, (np.empty(0, object),) * 2, _TYPICAL_MATCHES)
        if np.size(radius) == 1:
            return self._answer(job._replace(search=partial(_within, radii=as_radii(radius, 1))), Q, "Q")
        if is_lazy(Q):
            raise ValueError("radius must be one number when the queries are a Dask collection.")
        return self._answer(job, Q, "Q", as_radii(radius, np.shape(Q)[0]))

    def add(self, rows: Any) -> Self:
        """Append rows, as new shards. What the metric estimated at fit stays."""
        check_width(rows, "rows", self.n_columns)
        if chunks := load(self.client, rows, "rows")[0]:
            self._extend(chunks, "rows")
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A distributed index lives on its cluster, and cannot be pickled. Build it again from its rows."
        )

    def _configure(
        self, X: Any, metric: Any, algorithm: str, n_jobs: int | None, p: float, params: Any, weights: Any, device: str
    ) -> None:
        """Check what can be checked before the rows are read."""
        if metric == "precomputed":
            raise ValueError("metric='precomputed' has no rows to spread over a cluster. Use the local classes.")
        self.client = current_client()
        self.algorithm, self.n_jobs, self.device = algorithm, n_jobs, device
        header = sample(X, "X")
        self.n_columns = header.shape[1]
        self._resolve = partial(
            resolve, metric, p, feature_weights=weights, X=header, columns=getattr(X, "columns", None)
        )
        self._estimates = needs_estimate(metric, params)
        self.metric = self._resolve({"V": unit_scatter(metric, self.n_columns)} if self._estimates else params)
        self.shards: list[Future] = []
        self._n_rows = 0

    def _extend(
        self,
        chunks: Sequence[Chunk],
        name: str,
        columns: Sequence[Sequence[Chunk]] = (),
        make_voters: Callable[..., Any] | None = None,
    ) -> None:
        if not chunks:
            raise ValueError(f"{name} has no rows.")
        check = partial(check_values, name=name, metric=self.metric)
        settle([self.client.submit(check, chunk.future, first_row=chunk.start, pure=False) for chunk in chunks])
        if self._estimates and not self.shards:
            self.metric = self._resolve({"V": scatter(self.client, chunks, str(self.metric.name))})
        settings = {
            "metric": self.metric.name,
            "metric_params": self.metric.params,
            "feature_weights": self.metric.feature_weights,
            "algorithm": self.algorithm,
            "n_jobs": self.n_jobs,
            "device": self.device,
        }
        self.shards = self.shards + build_shards(self.client, chunks, len(self), settings, columns, make_voters)
        self._n_rows += chunks[-1].stop

    def _answer(self, job: Job, Q: Any, name: str, *extras: Any) -> Any:
        if self.client.status == "closed":
            raise RuntimeError("The Dask client of this index is closed, and its shards are gone. Build it again.")
        check_width(Q, name, self.n_columns)
        return answer(self.client, self.shards, self.metric, job, Q, name, *extras)


def _nearest(k: int, shard: Shard, queries: Any) -> Nearest:
    distances, rows = shard.index.query(queries, min(k, len(shard.index)))
    return distances, shard.global_rows(rows)


def _merge_nearest(k: int, parts: list[Nearest]) -> Nearest:
    distances, indices = map(np.hstack, zip(*parts, strict=True))
    order = np.lexsort((indices, distances))[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _within(shard: Shard, queries: Any, radii: Floats) -> Matches:
    matches = shard.index.matches(queries, radii)
    return matches._replace(indices=shard.global_rows(matches.indices))


def _merge_within(parts: list[Matches]) -> Matches:
    return merge_within(parts, [0] * len(parts))


def _split(matches: Matches) -> Arrays:
    return matches.split(matches.distances), matches.split(matches.indices)
