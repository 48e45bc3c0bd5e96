"""A table spread over a cluster as shards, with the one metric that they all use."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from distributed import Future

from nearkin.distributed.chunks import Chunk, current_client, sample, settle
from nearkin.distributed.estimates import needs_estimate, scatter, unit_scatter
from nearkin.distributed.queries import Job, answer, check_values
from nearkin.distributed.shards import Build, build_shards
from nearkin.search.metric import resolve


class Spread:
    """Starts with no rows: of X it takes only the columns, so that a bad argument is found before X is read."""

    def __init__(self, X: Any, metric: Any, p: float, params: Mapping[str, Any] | None, feature_weights: Any) -> None:
        if metric == "precomputed":
            raise ValueError("metric='precomputed' has no rows to spread over a cluster. Use the local classes.")
        self.client = current_client()
        header, names = sample(X, "X"), getattr(X, "columns", None)
        self.n_columns: int = header.shape[1]
        self._resolve = partial(resolve, metric, p, feature_weights=feature_weights, X=header, columns=names)
        self._estimates = needs_estimate(metric, params)
        self.metric = self._resolve({"V": unit_scatter(metric, self.n_columns)} if self._estimates else params)
        self.shards: list[Future] = []
        self._n_rows = 0

    def __len__(self) -> int:
        return self._n_rows

    def __reduce__(self) -> NoReturn:
        raise TypeError("A distributed index lives on its cluster, and cannot be pickled. Build it again instead.")

    def extend(
        self, chunks: Sequence[Chunk], name: str, build: Build, columns: Sequence[Sequence[Chunk]] = ()
    ) -> list[Future]:
        """Check the chunks, and add them as shards, which are returned. The first chunks settle the metric."""
        check = partial(check_values, name=name, metric=self.metric)
        settle([self.client.submit(check, chunk.future, first_row=chunk.start, pure=False) for chunk in chunks])
        if self._estimates and not self.shards:
            self.metric = self._resolve({"V": scatter(self.client, chunks, str(self.metric.name))})
        shards = build_shards(self.client, chunks, columns, len(self), partial(build, self.metric))
        self.shards, self._n_rows = self.shards + shards, len(self) + chunks[-1].stop
        return shards

    def answer(self, job: Job, Q: Any, name: str, *extras: Any) -> Any:
        self.check_usable(Q, name)
        return answer(self.client, self.shards, self.metric, job, Q, name, *extras)

    def check_usable(self, X: Any, name: str) -> None:
        if self.client.status == "closed":
            raise RuntimeError("The Dask client of this index is closed, and its shards are gone. Build it again.")
        if (width := sample(X, name).shape[1]) != self.n_columns:
            raise ValueError(f"{name} has {width} columns, but the index has {self.n_columns}.")
