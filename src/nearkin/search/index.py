"""The public index: checks the arguments, and hands the search to engines."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.search import inputs
from nearkin.search.answer_size import SMALL_ANSWER, check_nearest_fits, matches_that_fit
from nearkin.search.catalog import kind_of
from nearkin.search.contents import Contents, Opener
from nearkin.search.duplicates import Duplicates
from nearkin.search.frames import ColumnNames, as_column_names, column_names_of, in_column_order
from nearkin.search.metric import check_algorithm, check_domain, resolve
from nearkin.search.parts import Part, stack_rows
from nearkin.search.plans import Plan, Route
from nearkin.search.results import Floats, Integers, Matches, Nearest
from nearkin.search.threads import Lock, most_threads, obeying_limits


class Index:
    """Exact nearest-neighbour search over the rows of a table.

    Neighbours are ordered by (distance, row number), and distances are float64 direct differences. The algorithm,
    the threads and the instruction set change no bit of an answer, though another system's ``pow``, ``log``, ``sin``
    and ``cos`` can change the last one. Any number of threads may query one index, and add to it.

    A data frame's columns are matched by name. NaN, None, ``pd.NA`` and masked cells are missing.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (rows, columns)
        Floats, integers or booleans, in any memory order. With ``device="cuda"``, also a CUDA tensor.
    metric : str or callable, default "euclidean"
        See docs/metrics.md.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default "auto"
        ``"auto"`` chooses from the data and the queries, and builds only what the queries repay.
    n_jobs : int, optional
        Threads. None is the cores that the process may use, or fewer under ``OMP_NUM_THREADS`` or
        ``threadpoolctl.threadpool_limits``.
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
    column_names : sequence, optional
        The names by which later data frames are matched. By default, those of X if it is a data frame.

    Examples
    --------
    >>> from nearkin import Index
    >>> distances, indices = Index([[0, 0], [3, 4], [1, 0]]).query([[0, 0]], k=3)
    >>> distances.tolist(), indices.tolist()
    ([[0.0, 1.0, 5.0]], [[0, 2, 1]])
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
        column_names: Sequence[Any] | None = None,
    ) -> None:
        self.algorithm, self.n_jobs, self.device = algorithm, n_jobs, device
        self._threads, self._lock = most_threads(n_jobs), Lock()
        names = column_names_of(X) if column_names is None else column_names
        labels = X.columns if hasattr(X, "iloc") and X.ndim == 2 else names  # as the keys of feature_weights are
        X = inputs.as_table(X, "X", keep_tensor=device != "cpu")
        if not X.shape[0]:
            raise ValueError("X has no rows.")
        self.n_columns: int = X.shape[1]
        kind = kind_of(metric)
        self.name_columns(None if kind.is_precomputed else names)  # the labels of distances name rows
        self._allows_nan = kind.allows_nan
        borrowed = not copy and inputs.can_borrow(X)
        rows = obeying_limits(n_jobs, self._keep, X, "X", borrowed, kind.is_precomputed)
        self.metric = resolve(metric, p, metric_params, feature_weights, rows, labels)
        check_algorithm(self.metric, algorithm, sparse=inputs.is_sparse(X))
        check_domain(self.metric.kind, rows, "X")
        self._opener = Opener(self.metric, algorithm, self._threads, device)
        self._contents = Contents([obeying_limits(n_jobs, self._opener.open, rows, borrowed)])

    def __len__(self) -> int:
        return self._contents.n_rows

    def __repr__(self) -> str:
        return f"<Index of {len(self)} rows × {self.n_columns} columns, metric={self.metric.name!r}>"

    @property
    def rows(self) -> Any:
        """The indexed rows, on the host. Do not write to them."""
        return self._contents.rows

    @property
    def is_sparse(self) -> bool:
        return self._parts[0].is_sparse

    @property
    def nbytes(self) -> int:
        """The memory that the rows take, with all that has been built on them so far."""
        return self._contents.nbytes

    def name_columns(self, names: Sequence[Any] | None) -> None:
        """Set ``column_names``, by which data frames are matched. With None, they go by position."""
        if names is not None and len(names) != self.n_columns:
            raise ValueError(f"There are {len(names)} column names, but the index has {self.n_columns} columns.")
        self.column_names: ColumnNames | None = None if names is None else as_column_names(names)

    def query(self, Q: Any, k: int = 1) -> Nearest:
        """Find each query's k nearest rows.

        Returns
        -------
        distances : float64 array of shape (queries, k)
        indices : int64 array of shape (queries, k)
            Row numbers, ordered by (distance, row number).
        """
        return obeying_limits(self.n_jobs, self._nearest, Q, k)

    def _nearest(self, Q: Any, k: int) -> Nearest:
        contents, Q = self._contents, self._queries(Q)
        k = k if type(k) is int and 0 < k <= contents.n_rows else inputs.check_k(k, contents.n_rows)
        if Q.shape[0] * k > SMALL_ANSWER:
            check_nearest_fits(Q.shape[0], k)
        return contents.nearest(Q, k)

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
        contents = self._contents
        return obeying_limits(self.n_jobs, matches_that_fit, contents.within, contents.count, *self._balls(Q, radius))

    def count_within(self, Q: Any, radius: Any) -> Integers:
        """The number of rows within ``radius`` of each query. The rows themselves are never held."""
        return obeying_limits(self.n_jobs, self._contents.count, *self._balls(Q, radius))

    def _balls(self, Q: Any, radius: Any) -> tuple[Any, Floats]:
        Q = obeying_limits(self.n_jobs, self._queries, Q)
        return Q, inputs.as_radii(radius, Q.shape[0])

    def add(self, rows: Any) -> Self:
        """Append rows, at an amortised cost that follows their number.

        What the metric estimated at fit stays. So does the type of the rows, unless it cannot hold the new values.
        """
        if self.metric.kind.is_precomputed:
            raise ValueError("Rows cannot be added to precomputed distances. Build a new index.")
        with self._lock:
            obeying_limits(self.n_jobs, self._add, rows)
        return self

    def _add(self, rows: Any) -> None:
        rows, parts = self._queries(rows, "rows", on_host=True), list(self._parts)
        if not rows.shape[0]:
            return
        dtype = parts[0].dtype if self.device == "cpu" else parts[0].rows.dtype
        merged = [self._keep(inputs.narrowed(rows, dtype), "rows")]
        # Each part stays over twice the size of the next, so there are few, and a row is copied log n times.
        while parts and (self.device != "cpu" or len(parts[-1]) <= 2 * sum(block.shape[0] for block in merged)):
            merged.insert(0, parts.pop().rows)
        self._contents = Contents([*parts, self._opener.open(stack_rows(merged, sparse=self.is_sparse))])

    def distinct(self) -> tuple["Index", Duplicates | None]:
        """A view of one row of each group of equal rows, and the groups; or itself and None if few repeat."""
        contents, groups = self._contents.distinct(self._opener)
        if groups is None:
            return self, None
        view = copy(self)
        view._contents = contents
        return view, groups

    def plan(self, Q: Any, k: int = 1) -> Plan:
        """What ``query(Q, k)`` would run now, and why. It builds nothing. After ``add``, it is for the largest part.

        Examples
        --------
        >>> Index([[0, 0], [3, 4], [1, 0]]).plan([[0, 0]], k=2).searcher
        'direct'
        """
        part, Q, k = self._parts[0], self._queries(Q), inputs.check_k(k, len(self))
        if self.device != "cpu":
            return Plan("gpu", f"The index is on {self.device}.")
        if not hasattr(part.engine, "planner"):
            return Plan("generic", "Sparse rows, and metrics that are not compiled, have one engine.")
        return part.engine.planner.plan(Q, part.needed(k))

    def force(self, route: Route) -> Self:
        """Make the present rows be searched in one way, whatever it costs. It is for tests and benchmarks."""
        for part in self._parts:
            part.engine.planner.force(route)
        return self

    def settings(self) -> dict[str, Any]:
        """The arguments with which ``Index(index.rows, **settings)`` answers bit for bit as this one does."""
        return {
            "metric": self.metric.name,
            "algorithm": self.algorithm,
            "n_jobs": self.n_jobs,
            "metric_params": self.metric.params,
            "feature_weights": self.metric.feature_weights,
            "device": self.device,
            "column_names": self.column_names,
        }

    def __getstate__(self) -> dict[str, Any]:
        return {"X": self.rows, **self.settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Index.__init__(self, **state)

    def __copy__(self) -> Self:
        """An index that shares all that has been built, and to which rows can be added apart."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _lock=Lock())
        return twin

    @property
    def _parts(self) -> list[Part]:
        return self._contents.parts

    def _keep(self, X: Any, name: str, borrowed: bool = False, is_graph: bool = False) -> Any:
        if self.device != "cpu":
            return X  # the upload is the copy, and the values are checked on the device
        if borrowed:
            self._check_finite(X, name)
            return X
        checks = {"allow_nan": self._allows_nan, "columns": self.column_names}
        return inputs.own_copy(X, name, self._threads, is_graph=is_graph, **checks)

    def _check_finite(self, X: Any, name: str) -> None:
        inputs.check_finite(X, name, allow_nan=self._allows_nan, columns=self.column_names, threads=self._threads)

    def _queries(self, Q: Any, name: str = "Q", *, on_host: bool = False) -> Any:
        on_host = on_host or self.device == "cpu"
        if type(Q) is not np.ndarray:
            Q = in_column_order(Q, self.column_names, name)
        Q = inputs.as_table(Q, name, keep_tensor=not on_host)
        if Q.shape[1] != self.n_columns:
            raise ValueError(f"{name} has {Q.shape[1]} columns, but the index has {self.n_columns}.")
        if on_host:
            self._check_finite(Q, name)
        check_domain(self.metric.kind, Q, name)
        return Q
