"""The classifier and the regressor: the local classes, with their rows and targets on the cluster."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, NoReturn, Self

import dask
import dask.array as da
import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin import neighbors
from nearkin.distributed import targets
from nearkin.distributed.chunks import is_lazy, load, pieces, sample
from nearkin.distributed.jobs import Decide, nearest_job, vote_job
from nearkin.distributed.spread import Spread
from nearkin.neighbors.base import NeighborsBase
from nearkin.neighbors.labels import Classes, merge_classes
from nearkin.neighbors.metrics import translate
from nearkin.neighbors.queries import check_enough_voters
from nearkin.neighbors.supervised import NearestVote
from nearkin.options import GraphMode


class ClusterVote(NearestVote):
    """Sends each step that touches rows or targets to the shards. The rules of the vote are inherited."""

    index_: Any
    targets_: Any
    device: str
    _scorer: Callable[..., float]

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """As in the local classes, but X is required. A Dask collection gives lazy Dask arrays."""
        X = self._queries(X)
        k = self._checked_k(self.n_neighbors if n_neighbors is None else n_neighbors, X)
        check_enough_voters(k, self.targets_.n_voters)
        distances, indices = self.index_.answer(nearest_job(k), X, "X")
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: GraphMode = "connectivity") -> Any:
        """As in the local classes, for queries that are in this process."""
        if is_lazy(X):
            raise TypeError("A graph is not lazy. Compute the queries first, or call kneighbors.")
        return super().kneighbors_graph(X, n_neighbors, mode)

    def vote_shares(self, X: Any) -> NoReturn:
        """Only the local classes have this."""
        raise NotImplementedError("Shards return summed votes, so there are no shares by row. Call kneighbors.")

    def to_sklearn(self) -> NoReturn:
        """Only the local classes have this."""
        raise NotImplementedError("The rows are on the cluster, and scikit-learn's estimators hold theirs in memory.")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or R² of a regressor. Only the predictions and y come to this process."""
        columns = [self.predict(X), y, sample_weight]  # type: ignore[attr-defined]
        lazy = [column for column in columns if is_lazy(column)]
        computed = map(np.concatenate, dask.compute(*pieces(lazy)))
        predicted, y, sample_weight = (next(computed) if is_lazy(column) else column for column in columns)
        return float(self._scorer(y, predicted, sample_weight=sample_weight))

    def _fit(self, X: Any, y: Any = None, sample_weight: Any = None, classes: Any = None) -> Self:
        self._check_parameters()
        for name in ("n_samples_fit_", "index_"):  # the old shards leave the workers before the new ones arrive
            self.__dict__.pop(name, None)
        metric, params = translate(self.metric, self.p, self.metric_params)
        spread = Spread(X, metric, 2, params, self.feature_weights)
        self._check_columns(X, reset=True)
        return self._add(spread, X, y, sample_weight, classes)

    def _grow(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        self._check_columns(X, reset=False)
        return self._add(self.index_, self.index_.matched(X, "X"), y, sample_weight, classes)

    def _add(self, spread: Spread, X: Any, y: Any, sample_weight: Any, declared: Any) -> Self:
        """Add shards to ``spread``. Everything is checked first, so a failure leaves a fitted model as it was."""
        client, before = spread.client, self.targets_ if len(spread) else None
        if y is None:
            self._checked_targets(y, None, 0)  # raises the local error
        has_weights = is_lazy(sample_weight) or np.ndim(sample_weight) > 0
        rows, *columns = load(client, X, "X", [y, sample_weight] if has_weights else [y])
        targets.check_lengths([rows, *columns])
        first, constant = self._checked_targets(
            targets.first_target(client, columns[0]), None if has_weights else sample_weight, 1
        )
        if before is None:
            self.outputs_2d_ = first.ndim == 2
        elif first.size != before.n_outputs:
            raise ValueError(f"y has {first.size} outputs, but the model has {before.n_outputs}.")
        any_weight = targets.any_weight(client, columns[1]) if has_weights else constant is None or constant.any()
        if before is None and not any_weight:
            raise ValueError("sample_weight is zero for every row.")
        found = targets.survey_targets(client, columns[0], numeric=self._numeric_targets)
        classes = self._settle_classes(first, found, declared)

        options = {"algorithm": self.algorithm, "n_jobs": self.n_jobs, "device": self.device}
        build = partial(targets.build_voters, options, classes, self._class_factors)
        shards = spread.extend(
            rows, "X", build if has_weights else partial(build, sample_weight=sample_weight), columns
        )
        self.targets_ = targets.Totals(
            first.size,
            None if classes is None else tuple(map(len, classes)),
            targets.sum_ballots(client, shards, before),
            sample_weight is not None or (before is not None and before.is_weighted),
            targets.count_voters(client, shards, before),
        )
        if not self.targets_.n_voters:
            raise ValueError("sample_weight and class_weight leave no row with a weight above 0.")
        self._adopt(spread)
        return self

    def _settle_classes(self, first: Any, found: list[Classes], declared: Any) -> Classes | None:
        """The classes of each output, out of the first target and those that each chunk has; None in regression."""
        return None

    def _adopt(self, index: Any, voters: Any = None) -> None:
        NeighborsBase._adopt(self, index)

    def _check_columns(self, X: Any, *, reset: bool) -> None:
        if is_lazy(X):
            X = sample(X, "X") if isinstance(X, da.Array) else X._meta
        validate_data(self, X, reset=reset, skip_check_array=True)

    def _queries(self, X: Any, *, checks_values: bool = True) -> Any:
        check_is_fitted(self)
        if X is None:
            raise ValueError("A distributed estimator needs the queries X: it does not leave training rows out.")
        if not is_lazy(X):
            return self._table(X, reset=False)
        self._check_columns(X, reset=False)
        return X

    def _gather(self, X: Any, decide: Decide) -> Any:
        X = self._queries(X)
        job = vote_job(self._checked_k(self.n_neighbors, X), self._rule(), decide, self.targets_.n_outputs)
        return self.index_.answer(job, X, "X")[0]


class KNeighborsClassifier(ClusterVote, neighbors.KNeighborsClassifier):
    """:class:`nearkin.neighbors.KNeighborsClassifier`, with its parameters and predictions, on a Dask cluster.

    ``X``, ``y`` and ``sample_weight`` may each be a Dask collection, chunked in its own way, or be in this process.
    Queries that are a Dask collection give lazy Dask arrays. The first call to ``fit`` or ``partial_fit`` settles the
    classes.

    Examples
    --------
    >>> client = distributed.Client()  # doctest: +SKIP
    >>> frame = dask.dataframe.read_parquet("orders/")  # doctest: +SKIP
    >>> model = KNeighborsClassifier(10).fit(frame[["price", "weight"]], frame["returned"])  # doctest: +SKIP
    """

    _scorer = staticmethod(accuracy_score)

    def _settle_classes(self, first: Any, found: list[Classes], declared: Any) -> Classes:
        parts = zip(self._classes_of(first, declared), *found, strict=True)
        classes = [reduce(merge_classes, part) for part in parts]
        if not self.__sklearn_is_fitted__():
            self._set_classes(classes)
        elif any(merge_classes(known, more) is not known for known, more in zip(self._classes, classes, strict=True)):
            raise ValueError("y has a new class. Name all classes in the first call: partial_fit(X, y, classes=...).")
        return self._classes

    def _labels(self, winners: Any) -> Any:
        if not is_lazy(winners):
            return super()._labels(winners)
        local = neighbors.KNeighborsClassifier()
        local.classes_, local.outputs_2d_ = self.classes_, self.outputs_2d_
        empty = local._labels(np.empty((0, winners.shape[1]), np.int64))
        return winners.map_blocks(local._labels, drop_axis=() if self.outputs_2d_ else 1, meta=empty, dtype=empty.dtype)

    def _by_output(self, probabilities: Any) -> Any:
        if not (is_lazy(probabilities) and self.outputs_2d_):
            return super()._by_output(probabilities)
        bounds = accumulate(self.targets_.n_classes, initial=0)
        return [probabilities[:, start:stop] for start, stop in pairwise(bounds)]


class KNeighborsRegressor(ClusterVote, neighbors.KNeighborsRegressor):
    """:class:`nearkin.neighbors.KNeighborsRegressor`, with its parameters and predictions, on a Dask cluster.

    ``X``, ``y`` and ``sample_weight`` may each be a Dask collection, chunked in its own way, or be in this process.
    Queries that are a Dask collection give lazy Dask arrays.
    """

    _scorer = staticmethod(r2_score)
