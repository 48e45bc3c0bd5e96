"""``sklearn.impute.KNNImputer``, over nearkin's exact search."""

from collections.abc import Callable
from math import ceil, sqrt
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.impute import KNNImputer as _Original
from sklearn.utils._mask import _get_mask
from sklearn.utils.validation import FLOAT_DTYPES, _check_feature_names_in, check_is_fitted, validate_data

from nearkin.neighbors.ballots import Targets
from nearkin.neighbors.batches import Voters, collect
from nearkin.neighbors.voting import Rule
from nearkin.options import MetricChoice
from nearkin.search import Index
from nearkin.search.results import Floats, Integers, Nearest
from nearkin.search.subset import Subset
from nearkin.search.threads import spans

__all__ = ["KNNImputer"]

#: The most neighbours that are held at a time.
_BLOCK_ENTRIES = 1 << 22
#: The search that all columns share is sized for those that at least this share of the rows have, and has room for
#: this many standard deviations of the number that lack one.
_LEAST_SHARE, _DEVIATIONS = 0.25, 3


class KNNImputer(_Original):
    """Fill each gap with the mean of that column over the nearest rows that have it.

    The parameters are scikit-learn's. Rows that tie with the last neighbour share its place, so the order of the rows
    decides nothing. With a callable ``metric``, the work is scikit-learn's own.

    Parameters
    ----------
    missing_values : number, NaN or ``pd.NA``, default=np.nan
    n_neighbors : int, default=5
    weights : {"uniform", "distance"} or callable, default="uniform"
    metric : "nan_euclidean" or callable, default="nan_euclidean"
    copy : bool, default=True
        With False, ``transform`` fills X itself where it can.
    add_indicator : bool, default=False
        Append a column of 0 and 1 for each that had gaps at ``fit``.
    keep_empty_features : bool, default=False
        Fill the columns that had no value at ``fit`` with 0, and do not drop them.
    n_jobs : int, optional
        Threads. None uses all that the process may.

    Examples
    --------
    >>> KNNImputer(n_neighbors=2).fit_transform([[1, 2], [2, 4], [9, 30], [1.5, np.nan]])[-1].tolist()
    [1.5, 3.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {**_Original._parameter_constraints, "n_jobs": [Integral, None]}

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: str | Callable[[Any], Any] = "uniform",
        metric: MetricChoice = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            missing_values=missing_values,
            n_neighbors=n_neighbors,
            weights=weights,
            metric=metric,
            copy=copy,
            add_indicator=add_indicator,
            keep_empty_features=keep_empty_features,
        )
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows that can give values."""
        super().fit(X, y)
        if self.copy and not np.any(self._mask_fit_X & ~np.isnan(self._fit_X)):  # it is ours, and has NaN for its gaps
            rows = self._fit_X
        else:
            rows = np.where(self._mask_fit_X, np.nan, self._fit_X)
        self.index_ = Index(rows, "nan_euclidean", n_jobs=self.n_jobs, copy=False)
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """X with its gaps filled. A row that shares no column with any that has the value gets the column's mean."""
        check_is_fitted(self)
        if callable(self.metric):
            return _Original.transform.__wrapped__(self, X)  # the wrapper would apply set_output a second time
        allows_nan = self.__sklearn_tags__().input_tags.allow_nan
        checks = {
            "dtype": FLOAT_DTYPES,
            "force_writeable": True,
            "ensure_all_finite": "allow-nan" if allows_nan else True,
        }
        X = validate_data(self, X, copy=self.copy, reset=False, **checks)
        gaps = _get_mask(X, self.missing_values)
        indicator, wanted = self._transform_indicator(gaps), gaps & self._valid_mask
        receivers, n_shared = np.flatnonzero(wanted.any(axis=1)), self._shared_count(wanted.any(axis=0))
        for span in spans(len(receivers), _BLOCK_ENTRIES // max(n_shared, X.shape[1]) + 1):
            rows = receivers[span]
            queries = np.where(gaps[rows], np.nan, X[rows])
            shared = self.index_.query(queries, n_shared)
            for column in np.flatnonzero(wanted[rows].any(axis=0)).tolist():
                some = np.flatnonzero(wanted[rows, column])
                X[rows[some], column] = self._fill(column, queries[some], (shared[0][some], shared[1][some]))
        if self.keep_empty_features:
            X[:, ~self._valid_mask] = 0
        elif not self._valid_mask.all():
            X = X[:, self._valid_mask]
        return self._concatenate_indicator(X, indicator)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that ``transform`` gives, with the empty ones if it keeps those."""
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        return self._concatenate_indicator_feature_names_out(names[self._valid_mask | self.keep_empty_features], names)

    def _shared_count(self, is_wanted: NDArray[np.bool_]) -> int:
        """So many neighbours usually hold the row itself, and ``n_neighbors`` + 1 donors for any column."""
        shares, needed = 1 - self._mask_fit_X.mean(axis=0)[is_wanted], self.n_neighbors + 1
        share = shares[shares >= _LEAST_SHARE].min(initial=1)
        return min(len(self.index_), 1 + ceil((needed + _DEVIATIONS * sqrt(needed * (1 - share))) / share))

    def _fill(self, column: int, queries: Any, shared: Nearest) -> Floats:
        """One column's values for some rows."""
        is_donor, values = ~self._mask_fit_X[:, column], self.index_.rows[:, column]
        donors = Subset(self.index_, np.flatnonzero(is_donor))
        distances, rows = self._nearest_donors(queries, shared, is_donor, min(self.n_neighbors + 1, len(donors)))
        voters = Voters(donors, Targets(np.where(is_donor, values, 0).astype(np.float64)[:, None]))
        rule, filled = Rule(None, _or_uniform(self.weights)), np.empty(len(queries))
        # A donor that shares no column with the row has no distance, and so no vote.
        n_voters = np.isfinite(distances[:, : self.n_neighbors]).sum(axis=1)
        for k in np.unique(n_voters).tolist():
            some = np.flatnonzero(n_voters == k)
            if k:
                pieces = voters.search.completed(queries[some], k, (distances[some, : k + 1], rows[some, : k + 1]))
                means = collect(voters.batches_of(pieces), len(some), lambda batch, k=k: rule.means(batch, [k]), 1)  # type: ignore[misc]
            filled[some] = means[:, 0, 0] if k else values[is_donor].mean(dtype=np.float64)
        return filled

    def _nearest_donors(self, queries: Any, shared: Nearest, is_donor: NDArray[np.bool_], count: int) -> Nearest:
        """The first donors among the shared neighbours or, for the rows that have too few there, from a new search."""
        are_donors = is_donor[shared[1]]
        places: Integers = np.argsort(~are_donors, kind="stable")[:, np.arange(count).clip(max=shared[1].shape[1] - 1)]
        distances, rows = np.take_along_axis(shared[0], places, 1), np.take_along_axis(shared[1], places, 1)
        if len(short := np.flatnonzero(are_donors.sum(axis=1) < count)):
            distances[short], rows[short] = self.index_.query(queries[short], count, allow=is_donor)
        return distances, rows

    def _stored_state(self) -> dict[str, Any]:
        return {"rows": self._fit_X}

    def _restore_state(self, state: dict[str, Any]) -> None:
        names = {name: value for name, value in vars(self).items() if name == "feature_names_in_"}
        if state["rows"].shape[1:] != (self.n_features_in_,):
            raise ValueError("The rows do not have the imputer's columns.")
        self.fit(state["rows"]).__dict__.update(names)


def _or_uniform(weights: Any) -> Any:
    """In scikit-learn's imputer, a function that returns None weighs all neighbours alike."""
    if not callable(weights):
        return weights
    return lambda distances: 1.0 if (found := weights(distances)) is None else found
