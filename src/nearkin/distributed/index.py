"""The index whose rows are spread over a cluster."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np

from nearkin import search
from nearkin.distributed.chunks import is_lazy, load
from nearkin.distributed.jobs import nearest_job, radius_job
from nearkin.distributed.spread import Spread
from nearkin.options import Algorithm, MetricChoice
from nearkin.search.inputs import as_radii, check_k
from nearkin.search.metric import Metric, check_algorithm

_LOCAL_ONLY = "{} does not work on a Dask index. Use nearkin.Index, on one machine."


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(_LOCAL_ONLY.format(f"{name}="))


def _lacking(name: str) -> Callable[..., NoReturn]:
    def method(*_: Any, **__: Any) -> NoReturn:
        """Raises ``ValueError``: only :class:`nearkin.Index` can do this."""
        raise ValueError(_LOCAL_ONLY.format(name))

    return method


class Index(Spread):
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
    ids, packed
        Errors here, as are filters, ``progress``, ``remove``, ``update``, ``graph`` and ``pairs``.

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
        metric: MetricChoice = "euclidean",
        algorithm: Algorithm = "auto",
        n_jobs: int | None = None,
        *,
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        copy: bool = True,
        device: str = "cpu",
        ids: Any = None,
        packed: bool = False,
    ) -> None:
        _refuse(ids=ids, packed=packed)
        super().__init__(X, metric, p, metric_params, feature_weights)
        check_algorithm(self.metric, algorithm, sparse=False)
        self.algorithm, self.n_jobs, self.device = algorithm, n_jobs, device
        self._add(X, "X")
        if not len(self):
            raise ValueError("X has no rows.")

    def query(
        self, Q: Any, k: int = 1, *, allow: Any = None, exclude: Any = None, pad: bool = False, progress: bool = False
    ) -> tuple[Any, Any]:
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
        _refuse(allow=allow, exclude=exclude, pad=pad, progress=progress)
        return self.answer(nearest_job(check_k(k, len(self))), Q, "Q")

    def query_radius(
        self, Q: Any, radius: Any, *, allow: Any = None, exclude: Any = None, progress: bool = False
    ) -> tuple[Any, Any]:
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
        _refuse(allow=allow, exclude=exclude, progress=progress)
        if np.size(radius) == 1:
            return self.answer(radius_job(as_radii(radius, 1)), Q, "Q")
        if is_lazy(Q):
            raise ValueError("radius must be one number when the queries are a Dask collection.")
        return self.answer(radius_job(None), Q, "Q", as_radii(radius, np.shape(Q)[0]))

    def add(self, rows: Any, ids: Any = None) -> Self:
        """Append rows, as new shards. What the metric estimated at fit stays."""
        _refuse(ids=ids)
        self._add(self.matched(rows, "rows"), "rows")
        return self

    remove, update, graph, pairs = map(_lacking, ("remove", "update", "graph", "pairs"))

    def _add(self, rows: Any, name: str) -> None:
        if chunks := load(self.client, rows, name)[0]:
            self.extend(chunks, name, partial(_build, self.algorithm, self.n_jobs, self.device))


def _build(
    algorithm: Algorithm, n_jobs: int | None, device: str, metric: Metric, rows: Any
) -> tuple[search.Index, None]:
    settings: dict[str, Any] = {"metric_params": metric.params, "feature_weights": metric.feature_weights}
    name: Any = metric.name  # it was checked when the metric was resolved
    return search.Index(rows, name, algorithm, n_jobs, device=device, **settings), None
