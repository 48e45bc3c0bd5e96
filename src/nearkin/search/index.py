"""The public index: checks the arguments, and hands the search to engines."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.search import inputs
from nearkin.search.duplicates import Duplicates, find_duplicates
from nearkin.search.metric import check_algorithm, check_domain, resolve
from nearkin.search.parts import Part, open_part, stack_rows
from nearkin.search.results import Matches, Nearest, merge_nearest, merge_within
from nearkin.search.threads import thread_count


class Index:
    """Exact nearest-neighbour search over the rows of a table.

    Neighbours are ordered by (distance, row number), and distances are float64 direct differences. The algorithm,
    the threads and the processor change no bit of an answer. Any number of threads may query one index.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (rows, columns)
        Floats, integers or booleans, in any memory order. With ``device="cuda"``, also a CUDA tensor.
    metric : str or callable, default "euclidean"
        See docs/metrics.md.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default "auto"
        ``"auto"`` chooses from the data and the queries, and builds only what the queries repay.
    n_jobs : int, optional
        Threads. None is the cores that the process may use, or ``OMP_NUM_THREADS`` if that is lower.
    p : float, default 2
        The power of ``metric="minkowski"``.
    metric_params : dict, optional
        ``w``, ``V`` or ``VI`` as in SciPy, or a callable's arguments.
    feature_weights : array or mapping, optional
        A non-negative factor for each column. For a data frame it may map names to factors; other columns get 1.
    copy : bool, default True
        With False, a C-ordered array or memory map of floats, bytes or booleans is searched where it is, and must
        not change afterwards.
    device : str, default "cpu"
        ``"cuda"`` or ``"cuda:N"`` searches on a GPU.

    Examples
    --------
    >>> from nearkin import Index
    >>> distances, indices = Index([[0, 0], [3, 4], [1, 0]]).query([[0, 0]], k=3)
    >>> distances.tolist(), indices.tolist()
    ([[0.0, 1.0, 5.0]], [[0, 2, 1]])
    """

    _distinct: tuple["Index | None", Duplicates | None] | None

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
        self.algorithm, self.n_jobs, self.device = algorithm, n_jobs, device
        self._threads = thread_count(n_jobs)
        columns = getattr(X, "columns", None)
        X = inputs.as_table(X, "X", keep_tensor=device != "cpu")
        if not X.shape[0]:
            raise ValueError("X has no rows.")
        self.n_columns: int = X.shape[1]
        self._allows_nan = metric == "nan_euclidean"
        borrowed = not copy and inputs.can_borrow(X)
        rows = self._keep(X, "X", borrowed, is_graph=metric == "precomputed")
        self.metric = resolve(metric, p, metric_params, feature_weights, rows, columns)
        check_algorithm(self.metric, algorithm, sparse=inputs.is_sparse(X))
        check_domain(self.metric, rows, "X")
        self._set_parts([self._open(rows, borrowed)])

    def __len__(self) -> int:
        return self._contents[1]

    def __repr__(self) -> str:
        return f"<Index of {len(self)} rows × {self.n_columns} columns, metric={self.metric.name!r}>"

    @property
    def rows(self) -> Any:
        """The indexed rows, on the host. Do not write to them."""
        return stack_rows([part.rows for part in self._parts], sparse=self._parts[0].is_sparse)

    @property
    def nbytes(self) -> int:
        """The memory that the rows take, with all that has been built on them so far."""
        return sum(part.nbytes for part in self._parts)

    def query(self, Q: Any, k: int = 1) -> Nearest:
        """Find each query's k nearest rows.

        Returns
        -------
        distances : float64 array of shape (queries, k)
        indices : int64 array of shape (queries, k)
            Row numbers, ordered by (distance, row number).
        """
        parts, n_rows = self._contents
        Q, k = self._queries(Q), k if type(k) is int and 0 < k <= n_rows else inputs.check_k(k, n_rows)
        if Q.shape[0] * k > 1 << 24:
            inputs.check_answer_fits(Q.shape[0], k)
        if len(parts) == 1:
            return parts[0].nearest(Q, k)
        return merge_nearest([part.nearest(Q, min(k, len(part))) for part in parts], _starts(parts), k)

    def query_radius(self, Q: Any, radius: Any) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
        """Find all rows within ``radius`` (inclusive), which is one number or one for each query.

        Returns
        -------
        distances, indices : object arrays of shape (queries,)
            One array for each query, ordered by (distance, row number).
        """
        matches = self.matches(Q, radius)
        return matches.split(matches.distances), matches.split(matches.indices)

    def matches(self, Q: Any, radius: Any) -> Matches:
        """``query_radius`` with the answers laid end to end, as ``offsets``, ``distances`` and ``indices``."""
        Q, parts = self._queries(Q), self._parts
        radii = inputs.as_radii(radius, Q.shape[0])
        found = [part.within(Q, radii) for part in parts]
        return found[0] if len(parts) == 1 else merge_within(found, _starts(parts))

    def add(self, rows: Any) -> Self:
        """Append rows, at an amortised cost that follows their number. What the metric estimated at fit stays."""
        if self.metric.name == "precomputed":
            raise ValueError("Rows cannot be added to precomputed distances. Build a new index.")
        rows = self._keep(self._queries(rows, "rows", on_host=True), "rows")
        if not rows.shape[0]:
            return self
        # Each part stays over twice the size of the next, so there are few, and a row is copied log n times.
        parts, merged = list(self._parts), [rows]
        while parts and (self.device != "cpu" or len(parts[-1]) <= 2 * sum(block.shape[0] for block in merged)):
            merged.insert(0, parts.pop().rows)
        self._set_parts([*parts, self._open(stack_rows(merged, sparse=self._parts[0].is_sparse))])
        return self

    def distinct(self) -> tuple["Index", Duplicates | None]:
        """An index of one row for each group of equal rows, and the groups; or itself and None if few repeat."""
        if self._distinct is None:
            rows = self.rows
            plain = isinstance(rows, np.ndarray) and self.metric.name != "precomputed"
            groups = (
                find_duplicates(rows, self.metric.factors() if self.metric.is_compiled else None) if plain else None
            )
            self._distinct = groups and Index(rows[groups.firsts], **self.settings(), copy=False), groups
        return self._distinct[0] or self, self._distinct[1]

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

    def _keep(self, X: Any, name: str, borrowed: bool = False, *, is_graph: bool = False) -> Any:
        if self.device != "cpu":
            return X  # the upload is the copy, and the values are checked on the device
        if borrowed:
            inputs.check_finite(X, name, allow_nan=self._allows_nan, threads=self._threads)
            return X
        return inputs.own_copy(X, name, self._threads, is_graph=is_graph, allow_nan=self._allows_nan)

    def _open(self, rows: Any, borrowed: bool = False) -> Part:
        return open_part(rows, self.metric, self.algorithm, self._threads, self.device, borrowed=borrowed)

    def _set_parts(self, parts: list[Part]) -> None:
        self._parts, self._contents = parts, (parts, sum(map(len, parts)))  # one read gives a query both
        self._distinct = None

    def _queries(self, Q: Any, name: str = "Q", *, on_host: bool = False) -> Any:
        on_host = on_host or self.device == "cpu"
        Q = inputs.as_table(Q, name, keep_tensor=not on_host)
        if Q.shape[1] != self.n_columns:
            raise ValueError(f"{name} has {Q.shape[1]} columns, but the index has {self.n_columns}.")
        if on_host:
            inputs.check_finite(Q, name, allow_nan=self._allows_nan, threads=self._threads)
        check_domain(self.metric, Q, name)
        return Q


def _starts(parts: list[Part]) -> list[int]:
    return [0, *accumulate(map(len, parts[:-1]))]
