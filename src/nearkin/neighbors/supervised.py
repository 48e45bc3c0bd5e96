"""What the classifiers and regressors share: fitting targets beside the rows, and gathering the neighbours' votes."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearkin.neighbors.ballots import Targets
from nearkin.neighbors.base import NeighborsBase
from nearkin.neighbors.batches import VoteBatch, Voters, collect
from nearkin.neighbors.conversion import equal_estimator, no_equal
from nearkin.neighbors.labels import check_targets, check_weights
from nearkin.neighbors.queries import KNeighborsMixin, RadiusNeighborsMixin
from nearkin.neighbors.ties import Neighborhoods
from nearkin.neighbors.voting import Rule
from nearkin.neighbors.weights import EVERY_ROW, Weights, row_weights
from nearkin.search import Index
from nearkin.search.catalog import kind_of
from nearkin.search.inputs import is_sparse
from nearkin.search.results import Floats
from nearkin.search.subset import Subset
from nearkin.search.threads import Lock, thread_count

#: One ``partial_fit`` at a time changes a model. The locks are kept apart, as an estimator's attributes are copied.
_GROWING: WeakKeyDictionary[Any, Lock] = WeakKeyDictionary()


class LeakError(ValueError):
    """Leave-one-out would not be honest."""


@available_if
def can_grow(estimator: Any) -> bool:
    """Decorates ``partial_fit``."""
    if kind_of(estimator.metric).is_precomputed:
        raise AttributeError("partial_fit cannot add to a matrix of precomputed distances. Call fit again.")
    return True


class VotingBase(NeighborsBase):
    """The base of the classifiers and regressors.

    One subclass says who votes (``_k``, ``_neighborhoods``), and another what on and how (``_new_targets``,
    ``_more_targets``, ``_rule``).
    """

    weights: Weights
    targets_: Targets
    outputs_2d_: bool
    _numeric_targets: bool
    #: Whether any queries must be the training rows, which are then each answered from the others.
    _leaves_out = False
    # scikit-learn's classes take no weights, so a program written for them routes its weights to other steps.
    __metadata_request__fit = {"sample_weight": False, "check_input": UNUSED}  # noqa: RUF012

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, check_input: bool | None = None) -> Self:
        """Index the training rows, and keep their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``metric="precomputed"``, the square matrix of distances.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            Scales each row's vote. A row of weight 0 is never a neighbour.
        check_input : bool, optional
            For scikit-learn's bagging, which is known by passing it. Its weights say how often it drew each row, so
            rows are then repeated, and each copy takes a place among the k as it does in scikit-learn's own classes.

        Returns
        -------
        self
        """
        if check_input is not None and _are_draws(sample_weight) and not self._kind.is_precomputed:
            drawn = np.repeat(np.arange(len(sample_weight)), sample_weight)
            X, y, sample_weight = _safe_indexing(X, drawn), _safe_indexing(y, drawn), None
        return self._fit(X, y, sample_weight)

    def to_sklearn(self) -> Any:
        check_is_fitted(self)
        if (weights := self.targets_.sample_weight) is not None and weights.min() < weights.max():
            raise no_equal("sample_weight")
        return equal_estimator(self, self._training_targets())

    @property
    def _y(self) -> NDArray[Any]:
        """The targets or class codes, in scikit-learn's shape."""
        return self.targets_.values if self.outputs_2d_ else self.targets_.values[:, 0]

    def _training_targets(self) -> NDArray[Any]:
        return self._y.copy()

    def vote_shares(self, X: Any) -> csr_array:
        """Each training row's part in the vote on each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None for leave-one-out

        Returns
        -------
        csr_array of shape (n_queries, n_samples_fit)
            Ties and all weights are taken into account (of class weights, those of the first output). A row sums to 1,
            and is empty if no neighbour has a vote.
        """
        model = copy(self)  # partial_fit in another thread does not reach a copy
        queries = model._queries(X)
        parts = [model._shares(piece.by_row()) for piece in model._neighborhoods(queries)]
        owners, rows, shares = map(np.concatenate, zip(*parts, strict=True))
        return csr_array((shares, (owners, rows)), shape=(model._count(queries), model.n_samples_fit_))

    def _shares(self, piece: Neighborhoods) -> tuple[NDArray[Any], ...]:
        rule, owners, ballots = self._rule(), piece.owners, self.targets_.ballots(piece.indices)
        # A ballot's weight stands in its last cell in regression, and in every cell in classification.
        cells = ballots.offsets[1:] - 1 if rule.n_classes is None else ballots.offsets[:-1]
        own = ballots.values[cells]
        if rule.class_weight is not None:
            training_totals = rule.training_totals(self.targets_.ballots(piece.queries) if piece.leaves_out else None)
            factors = np.broadcast_to(rule.class_factors(training_totals), (len(piece.queries), 1, ballots.n_columns))
            own = own * factors[owners, 0, ballots.columns[cells]]
        weights = own * row_weights(piece, self._k, self.weights)
        silent = np.bincount(owners, weights)[owners] == 0
        weights[silent] = (own * row_weights(piece, self._k, "uniform"))[silent]
        votes = weights > 0
        owners, rows, weights = owners[votes], piece.indices[votes], weights[votes]
        return piece.queries[owners], rows, weights / np.bincount(owners, weights)[owners]

    @property
    def _k(self) -> int:
        raise NotImplementedError

    def _neighborhoods(self, queries: Any) -> Iterator[Neighborhoods]:
        raise NotImplementedError

    def _new_targets(self, y: NDArray[Any], sample_weight: Floats | None, classes: Any) -> Targets:
        raise NotImplementedError

    def _more_targets(self, y: NDArray[Any], classes: Any) -> NDArray[Any]:
        raise NotImplementedError

    def _rule(self) -> Rule:
        raise NotImplementedError

    @property
    def _class_factors(self) -> Floats | str | None:
        return None

    @property
    def _searched(self) -> Index | Subset:
        return self._voters.search.index

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_voters"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._adopt(self.index_)

    def _queries(self, X: Any, *, checks_values: bool = True) -> Any:
        queries = super()._queries(X, checks_values=checks_values)
        if self._leaves_out and queries is not None:
            if not _are_equal(queries, self.index_.rows):
                raise LeakError(
                    'cv="loo" can hide each row from its own prediction only if all rows are asked for at once, but a '
                    "scorer asked for others. Let it predict all of X as it was given and then pick rows, or use "
                    "k-fold, such as cv=5."
                )
            return None
        if queries is None and len(self._searched) == 1 < self.n_samples_fit_:
            raise ValueError("Only one row has a weight above 0, so no other can be its neighbour.")
        return queries

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._kind.can_be_negative and not callable(self.weights) and self.weights not in (None, "uniform"):
            raise ValueError(f"weights={self.weights!r} needs distances, but metric={self.metric!r} can be negative.")

    def _checked_targets(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[NDArray[Any], Floats | None]:
        y = check_targets(y, n_rows, type(self).__name__, numeric=self._numeric_targets)
        return y, None if sample_weight is None else check_weights(sample_weight, n_rows, "sample_weight")

    def _fit(self, X: Any, y: Any = None, sample_weight: Any = None, classes: Any = None) -> Self:
        index = self._new_index(X)
        y, sample_weight = self._checked_targets(y, sample_weight, len(index))
        if sample_weight is not None and not sample_weight.any():
            raise ValueError("sample_weight is zero for every row.")
        self.outputs_2d_ = y.ndim == 2
        self.targets_ = self._new_targets(y, sample_weight, classes)
        self._adopt(index)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        """A copy is changed, and then taken over in one step. Other threads see the model before or after."""
        with _GROWING.setdefault(self, Lock()):
            model = copy(self)
            (model._grow if model.__sklearn_is_fitted__() else model._fit)(X, y, sample_weight, classes)
            self.__dict__.update(vars(model))
        return self

    def _grow(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        rows = self._queries(np.asarray(X) if X is None else X)
        y, sample_weight = self._checked_targets(y, sample_weight, rows.shape[0])
        if (outputs := y[:1].size) != self.targets_.values.shape[1]:
            raise ValueError(f"y has {outputs} outputs, but the model has {self.targets_.values.shape[1]}.")
        values, index = self._more_targets(y, classes), copy(self.index_).add(rows)
        self.targets_ = self.targets_.extended(values, sample_weight)
        self._adopt(index, self._voters.extended(index, rows, self.targets_, self._class_factors))
        return self

    def _adopt(self, index: Index, voters: Voters | None = None) -> None:
        self._voters = voters or Voters.with_a_vote(index, self.targets_, self._class_factors)
        if not len(self._searched):
            raise ValueError("sample_weight and class_weight leave no row with a weight above 0.")
        super()._adopt(index)

    def _gather(self, X: Any, decide: Callable[[Rule, VoteBatch, list[int]], NDArray[Any]]) -> NDArray[Any]:
        """What a method of ``Rule`` decides for each query, without the axis of ks."""
        queries = self._queries(X)
        batches, rule, ks = self._voters.batches_of(self._neighborhoods(queries)), self._rule(), [self._k]
        count = self._count(queries)
        threads = 1 if count == 1 or callable(self.weights) else thread_count(self.n_jobs)
        return collect(batches, count, lambda batch: decide(rule, batch, ks), threads)[:, 0]

    def _stored_state(self) -> dict[str, Any]:
        return super()._stored_state() | {
            "targets": self.targets_.values,
            "sample_weight": self.targets_.sample_weight,
            "outputs_2d": self.outputs_2d_,
        }

    def _restore_targets(self, state: dict[str, Any], n_classes: tuple[int, ...] | None) -> None:
        values, weights, self.outputs_2d_ = state["targets"], state["sample_weight"], bool(state["outputs_2d"])
        if values.ndim != 2 or not values.size or (values.shape[1] > 1 and not self.outputs_2d_):
            raise ValueError(f"The targets have the shape {values.shape}.")
        if n_classes is None:
            valid = values.dtype == np.float64 and np.isfinite(values).all()
        else:
            valid = values.dtype == np.int64 and values.shape[1] == len(n_classes)
            valid = valid and ((values >= 0) & (values < n_classes)).all()
        if not valid:
            raise ValueError("The targets are out of range.")
        weights = None if weights is None else check_weights(weights, len(values), "sample_weight")
        self.targets_ = Targets(values, n_classes, weights)


def _are_draws(weights: Any) -> bool:
    return isinstance(weights, np.ndarray) and weights.dtype.kind == "i"


def _are_equal(first: Any, second: Any) -> bool:
    if is_sparse(first) or is_sparse(second):
        return first.shape == second.shape and not (csr_array(first) != csr_array(second)).nnz
    return np.array_equal(first, second, equal_nan=True)


class NearestVote(KNeighborsMixin, VotingBase):
    """The k nearest rows vote."""

    @property
    def _k(self) -> int:
        return int(self.n_neighbors)

    def _neighborhoods(self, queries: Any) -> Iterator[Neighborhoods]:
        return self._voters.search.nearest(queries, self._checked_k(self.n_neighbors, queries))


class RadiusVote(RadiusNeighborsMixin, VotingBase):
    """The rows within a radius vote."""

    @property
    def _k(self) -> int:
        return EVERY_ROW

    def _neighborhoods(self, queries: Any) -> Iterator[Neighborhoods]:
        return self._voters.search.within(queries, self.radius)
