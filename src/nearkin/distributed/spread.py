"""A table spread over a cluster as shards, with the one metric that they all use."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from distributed import Future

from nearkin.distributed.chunks import Chunk, current_client, sample, settle
from nearkin.distributed.estimates import needs_estimate, scatter, unit_scatter
from nearkin.distributed.queries import Job, answer, check_values
from nearkin.distributed.shards import Build, build_shards
from nearkin.search.catalog import kind_of
from nearkin.search.frames import column_names_of, in_column_order
from nearkin.search.metric import resolve
from nearkin.search.threads import Lock


class Spread:
    """Starts with no rows: of X it takes only the columns, so that a bad argument is found before X is read."""

    def __init__(self, X: Any, metric: Any, p: float, params: Mapping[str, Any] | None, feature_weights: Any) -> None:
        if (kind := kind_of(metric)).is_precomputed:
            raise ValueError("metric='precomputed' has no rows to spread over a cluster. Use the local classes.")
        if kind.reads_labels:
            raise ValueError(f"metric={metric!r} does not work on a Dask cluster. Use the local classes.")
        self.client = current_client()
        header, self.column_names = sample(X, "X"), column_names_of(X)
        self.n_columns: int = header.shape[1]
        self._resolve = partial(
            resolve, metric, p, feature_weights=feature_weights, X=header, columns=self.column_names
        )
        self._estimates = needs_estimate(kind, params)
        self.metric = self._resolve({"V": unit_scatter(kind, self.n_columns)} if self._estimates else params)
        self.shards: list[Future] = []
        self._n_rows, self._lock = 0, Lock()

    def __len__(self) -> int:
        return self._n_rows

    def __reduce__(self) -> NoReturn:
        raise TypeError("A distributed index lives on its cluster, and cannot be pickled. Build it again instead.")

    def extend(
        self, chunks: Sequence[Chunk], name: str, build: Build, columns: Sequence[Sequence[Chunk]] = ()
    ) -> list[Future]:
        """Check the chunks, and add them as shards, which are returned. The first chunks settle the metric."""
        check = partial(check_values, name=name, metric=self.metric, columns=self.column_names)
        settle([self.client.submit(check, chunk.future, first_row=chunk.start, pure=False) for chunk in chunks])
        with self._lock:
            if self._estimates and not self.shards:
                self.metric = self._resolve({"V": scatter(self.client, chunks, self.metric.kind)})
            shards = build_shards(self.client, chunks, columns, len(self), partial(build, self.metric))
            self.shards, self._n_rows = self.shards + shards, len(self) + chunks[-1].stop
        return shards

    def answer(self, job: Job, Q: Any, name: str, *extras: Any) -> Any:
        check = partial(check_values, metric=self.metric, columns=self.column_names)
        return answer(self.client, self.shards, check, job, self.matched(Q, name), name, *extras)

    def matched(self, X: Any, name: str) -> Any:
        """X with the index's columns, in their order."""
        X = in_column_order(X, self.column_names, name)
        if self.client.status == "closed":
            raise RuntimeError("The Dask client of this index is closed, and its shards are gone. Build it again.")
        if (width := sample(X, name).shape[1]) != self.n_columns:
            raise ValueError(f"{name} has {width} columns, but the index has {self.n_columns}.")
        return X
