"""The public index: checks the arguments, and hands the search to engines."""

from collections.abc import Callable, Mapping, Sequence, Set
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.options import Algorithm, MetricChoice
from nearkin.search import changes, inputs
from nearkin.search.answer_size import SMALL_ANSWER, check_nearest_fits
from nearkin.search.catalog import kind_of
from nearkin.search.contents import Contents
from nearkin.search.duplicates import Duplicates
from nearkin.search.frames import ColumnNames, as_column_names, column_names_of, in_column_order
from nearkin.search.graphs import graph_of, pairs_of
from nearkin.search.ids import Ids, as_ids
from nearkin.search.metric import check_algorithm, check_domain, on_packed_bits, resolve
from nearkin.search.opener import Opener
from nearkin.search.parts import Part
from nearkin.search.permits import EVERY_ROW, Permit
from nearkin.search.plans import Plan, Route
from nearkin.search.progress import showing
from nearkin.search.results import Floats, Integers, Matches
from nearkin.search.threads import Lock, most_threads, obeying_limits

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Index:
    """Exact nearest-neighbour search over the rows of a table.

    Neighbours are ordered by (distance, order of adding), and distances are float64 direct differences. The algorithm,
    the threads and the instruction set change no bit of an answer, though another system's ``pow``, ``log``, ``sin``
    and ``cos`` can change the last one. Any number of threads may query one index, and change it.

    A data frame's columns are matched by name. NaN, None, ``pd.NA`` and masked cells are missing.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (rows, columns)
        Floats, integers or booleans, in any memory order. With ``device="cuda"``, also a CUDA tensor. It may have no
        rows.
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
    ids : sequence of int or of str, optional
        The names that answers give to the rows. By default a row's id is its number in the order of adding.
    packed : bool, default False
        For Hamming and Jaccard: rows and queries are the bytes of ``numpy.packbits(bits, axis=1)``. Without it, each
        byte would count as one column.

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
        metric: MetricChoice = "euclidean",
        algorithm: Algorithm = "auto",
        n_jobs: int | None = None,
        *,
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        copy: bool = True,
        device: str = "cpu",
        column_names: Sequence[Any] | None = None,
        ids: Any = None,
        packed: bool = False,
    ) -> None:
        self.algorithm, self.n_jobs, self.device = algorithm, n_jobs, device
        self._threads, self._lock = most_threads(n_jobs), Lock()
        names = column_names_of(X) if column_names is None else column_names
        labels = X.columns if hasattr(X, "iloc") and X.ndim == 2 else names  # as the keys of feature_weights are
        kind = kind_of(metric)
        if kind.reads_labels and not inputs.holds_only_numbers(X):
            from nearkin.search.mixed import read_first

            X, metric_params = read_first(X, metric_params or {})
        X = inputs.as_table(X, "X", keep_tensor=device != "cpu")
        X = inputs.as_packed(X, "X") if packed else X
        if device != "cpu" and (ids is not None or not X.shape[0]):
            self._need_cpu("X has no rows. Starting empty" if ids is None else "ids=")
        self.n_columns: int = X.shape[1]
        self.name_columns(None if kind.is_precomputed else names)  # the labels of distances name rows
        self._allows_nan = kind.allows_nan
        borrowed = not copy and inputs.can_borrow(X)
        rows = obeying_limits(n_jobs, self._keep, X, "X", borrowed, kind.is_precomputed)
        self.metric = resolve(metric, p, metric_params, feature_weights, rows, labels)
        self.metric = on_packed_bits(self.metric) if packed else self.metric
        check_algorithm(self.metric, algorithm, sparse=inputs.is_sparse(X))
        check_domain(self.metric.kind, rows, "X")
        opener = Opener(self.metric, algorithm, self._threads, device)
        self._contents = obeying_limits(n_jobs, changes.first_contents, opener, rows, _own_ids(ids), borrowed)

    def __len__(self) -> int:
        return self._contents.n_rows

    def __contains__(self, id: int | str) -> bool:
        contents, ids = self._contents, as_ids([id], "The id")
        return ids.dtype == contents.id_type and any(segment.find(ids)[0] >= 0 for segment in contents.segments)

    def __repr__(self) -> str:
        return f"<Index of {len(self)} rows × {self.n_columns} columns, metric={self.metric.name!r}>"

    @property
    def rows(self) -> "NDArray[Any] | csr_array":
        """The indexed rows in their order, on the host. Do not write to them."""
        return self._contents.rows

    @property
    def ids(self) -> Ids:
        """The id of each of ``rows``."""
        return self._contents.ids

    @property
    def is_sparse(self) -> bool:
        return inputs.is_sparse(self._contents.blank.rows)

    @property
    def nbytes(self) -> int:
        """The memory that the rows take, with all that has been built on them so far."""
        return self._contents.nbytes

    def name_columns(self, names: Sequence[Any] | NDArray[Any] | None) -> None:
        """Set ``column_names``, by which data frames are matched. With None, they go by position."""
        if names is not None and len(names) != self.n_columns:
            raise ValueError(f"There are {len(names)} column names, but the index has {self.n_columns} columns.")
        self.column_names: ColumnNames | None = None if names is None else as_column_names(names)

    def query(
        self, Q: Any, k: int = 1, *, allow: Any = None, exclude: Any = None, pad: bool = False, progress: bool = False
    ) -> tuple[Floats, Ids]:
        """Find each query's k nearest rows.

        Parameters
        ----------
        Q : array, data frame or sparse matrix of shape (queries, columns)
        k : int, default 1
        allow : ids, or a boolean for each of ``rows``, optional
            The only rows that any query may find. Ids that are not in the index are passed over.
        exclude : a list of ids for each query, optional
            The rows that it may not find.
        pad : bool, default False
            Where fewer than k rows are permitted, fill the answer with infinite distances, and raise no error. Their
            ids are -1, or None among strings.
        progress : bool, default False
            Show a bar.

        Returns
        -------
        distances : float64 array of shape (queries, k)
        ids : array of shape (queries, k)
            Of int64, or of objects if the ids are strings.
        """
        if progress:
            with showing("Searching", progress):
                return self.query(Q, k, allow=allow, exclude=exclude, pad=pad)
        return obeying_limits(self.n_jobs, self._nearest, Q, k, allow, exclude, pad)

    def _nearest(self, Q: Any, k: int, allow: Any, exclude: Any, pad: bool) -> tuple[Floats, Ids]:
        contents, Q = self._contents, self._queries(Q)
        k = k if type(k) is int and 0 < k <= contents.n_rows else inputs.check_k(k, None if pad else contents.n_rows)
        if Q.shape[0] * k > SMALL_ANSWER:
            check_nearest_fits(Q.shape[0], k)
        if allow is None and exclude is None and k <= contents.n_rows:
            part = contents.only_part
            return contents.nearest(Q, k, EVERY_ROW) if part is None else part.nearest(Q, k)
        self._need_cpu("A search with allow=, exclude= or pad=")
        permit = Permit.read(contents, allow, exclude, Q.shape[0])
        if not pad:
            permit.check_enough(contents, k)
        return contents.nearest(Q, k, permit)

    def query_radius(
        self, Q: Any, radius: Any, *, allow: Any = None, exclude: Any = None, progress: bool = False
    ) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
        """Find all rows within ``radius`` (inclusive), which is one number or one for each query.

        The other arguments are those of ``query``.

        Returns
        -------
        distances, ids : object arrays of shape (queries,)
            One array for each query, from the nearest row on.
        """
        matches = self.matches(Q, radius, allow=allow, exclude=exclude, progress=progress)
        return matches.split(matches.distances), matches.split(matches.indices)

    def matches(
        self, Q: Any, radius: Any, *, allow: Any = None, exclude: Any = None, progress: bool = False, sort: bool = True
    ) -> Matches:
        """``query_radius`` with the answers laid end to end, as ``offsets``, ``distances`` and the ids as ``indices``.

        With ``sort=False``, which is quicker, each query's matches come in no fixed order.
        """
        contents, Q, radii, permit = self._balls(Q, radius, allow, exclude)
        with showing("Searching", progress):
            return obeying_limits(self.n_jobs, contents.matches, Q, radii, permit, sort)

    def count_within(self, Q: Any, radius: Any, *, allow: Any = None, exclude: Any = None) -> Integers:
        """The number of rows within ``radius`` of each query. They are never all held at once."""
        contents, *arguments = self._balls(Q, radius, allow, exclude)
        return obeying_limits(self.n_jobs, contents.count, *arguments)

    def _balls(self, Q: Any, radius: Any, allow: Any, exclude: Any) -> tuple[Contents, Any, Floats, Permit]:
        self._need_cpu("A radius query")
        contents, Q = self._contents, obeying_limits(self.n_jobs, self._queries, Q)
        return contents, Q, inputs.as_radii(radius, Q.shape[0]), Permit.read(contents, allow, exclude, Q.shape[0])

    def graph(self, k: int = 1, *, progress: bool = False) -> tuple[Floats, Ids]:
        """Each row's k nearest other rows, as ``query`` gives them, with a line for each of ``ids``.

        A row's copies count, and it does not.

        Examples
        --------
        >>> Index([[0], [0], [5]], ids=["a", "b", "c"]).graph(1)[1].tolist()
        [['b'], ['a'], ['a']]
        """
        with showing("Searching", progress):
            return obeying_limits(self.n_jobs, graph_of, self._contents, k)

    def pairs(self, radius: float, *, progress: bool = False) -> tuple[Ids, Ids, Floats]:
        """Each pair of rows within ``radius`` (inclusive) of each other, once.

        Returns
        -------
        first, second : arrays of ids
            The first was added before the second. Pairs are in the order of their first rows, and then by distance.
        distances : float64 array
        """
        self._need_cpu("A radius query")
        with showing("Searching", progress):
            return obeying_limits(self.n_jobs, pairs_of, self._contents, radius)

    def add(self, rows: Any, ids: Any = None) -> Self:
        """Append rows, at an amortised cost that follows their number. They need ``ids`` if the earlier rows have them.

        What the metric estimated at fit stays. So does the type of the rows, unless it cannot hold the new values.
        """
        if ids is not None:
            self._need_cpu("ids=")
        return self._change(lambda contents: changes.added(contents, self._new_rows(rows), _own_ids(ids)))

    def remove(self, ids: Any) -> Self:
        """Remove the rows that have these ids, or this one. An unknown or repeated id is an error, and none goes."""
        self._need_cpu("remove")
        return self._change(lambda contents: changes.removed(contents, as_ids(ids, "ids")))

    def update(self, ids: Any, rows: Any) -> Self:
        """Give new values to the rows that have these ids. Each keeps its id and its place in the order."""
        self._need_cpu("update")
        return self._change(lambda contents: changes.updated(contents, as_ids(ids, "ids").copy(), self._new_rows(rows)))

    def _change(self, changed: Callable[[Contents], Contents]) -> Self:
        if self.metric.kind.is_precomputed:
            raise ValueError("Rows cannot be added to precomputed distances, or removed or updated. Build a new index.")
        with self._lock:
            self._contents = obeying_limits(self.n_jobs, changed, self._contents)
        return self

    def _new_rows(self, rows: Any) -> Any:
        rows = self._queries(rows, "rows", on_host=True)
        for part in self._parts[:1]:
            rows = inputs.narrowed(rows, part.dtype if self.device == "cpu" else part.rows.dtype)
        return self._keep(rows, "rows")

    def _need_cpu(self, subject: str) -> None:
        if self.device != "cpu":
            raise ValueError(f"{subject} does not work on the GPU. Use device='cpu'.")

    def distinct(self) -> tuple["Index", Duplicates | None]:
        """A view of one row of each group of equal rows, and the groups; or itself and None if few repeat."""
        contents, groups = self._contents.distinct
        if groups is None:
            return self, None
        view = copy(self)
        view._contents = contents
        return view, groups

    def warm_up(self) -> Self:
        """Build and load all that later calls can need, so that none of them waits. A service calls it as it starts.

        The present rows then keep the searchers that suit a long run of calls, and no call builds another for them.
        """
        from nearkin.search.warming import warm_up

        obeying_limits(self.n_jobs, warm_up, self)
        return self

    def plan(self, Q: Any, k: int = 1) -> Plan:
        """What ``query(Q, k)`` would run now, and why. It builds nothing. After ``add``, it is for the largest part.

        Examples
        --------
        >>> Index([[0, 0], [3, 4], [1, 0]]).plan([[0, 0]], k=2).searcher
        'direct'
        """
        Q, k, part = self._queries(Q), inputs.check_k(k, len(self)), self._parts[0]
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
        } | ({"packed": True} if self.metric.is_packed else {})

    def stored(self) -> dict[str, Any]:
        """The ``rows`` and whatever else, beside the settings, ``restored`` needs."""
        contents = self._contents
        if contents.only_part is not None and contents.n_added == contents.n_rows:
            return {"rows": contents.rows}
        rows, serials, ids = contents.records()
        if ids is not None:
            return {"rows": rows, "ids": ids}
        return {"rows": rows} | (
            {"serials": serials, "n_added": contents.n_added} if contents.n_added > len(serials) else {}
        )

    @classmethod
    def restored(cls, stored: Mapping[str, Any], **settings: Any) -> Self:
        index = cls(stored["rows"], **settings, ids=stored.get("ids"))
        if "serials" in stored:
            index._need_cpu("An index from which rows were removed")
            index._contents = changes.renumbered(index._contents, stored["serials"], stored["n_added"])
        return index

    def __getstate__(self) -> dict[str, Any]:
        stored = self.stored()
        return {"X": stored.pop("rows"), "stored": stored, **self.settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = {"rows": state.pop("X"), **state.pop("stored", {})}
        vars(self).update(vars(Index.restored(stored, **state)))

    def __copy__(self) -> Self:
        """An index that shares all that has been built, and that can be changed apart."""
        twin = object.__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self), _lock=Lock(), _contents=self._contents.apart())
        return twin

    @property
    def _parts(self) -> list[Part]:
        return [segment.part for segment in self._contents.segments]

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

    def encoded(self, X: Any) -> Any:
        """For Gower's distance, a table with labels or dates as the numbers that ``rows`` has for them."""
        if "types" not in self.metric.params or inputs.holds_only_numbers(X):
            return X
        from nearkin.search.mixed import read_later

        return read_later(X, self.metric.params["types"])

    def _queries(self, Q: Any, name: str = "Q", *, on_host: bool = False) -> Any:
        on_host = on_host or self.device == "cpu"
        if type(Q) is not np.ndarray:
            Q = in_column_order(Q, self.column_names, name)
        if self.metric.kind.reads_labels:
            Q = self.encoded(Q)
        Q = inputs.as_table(Q, name, keep_tensor=not on_host)
        if self.metric.is_packed:
            Q = inputs.as_packed(Q, name)
        if Q.shape[1] != self.n_columns:
            raise ValueError(f"{name} has {Q.shape[1]} columns, but the index has {self.n_columns}.")
        if on_host:
            self._check_finite(Q, name)
        check_domain(self.metric.kind, Q, name)
        return Q


def _own_ids(ids: Any) -> Ids | None:
    if isinstance(ids, Set):
        raise TypeError("ids must be in the order of the rows, but a set has no order.")
    return None if ids is None else as_ids(ids, "ids").copy()
