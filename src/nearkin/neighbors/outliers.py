"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from nearkin import sklearn_bases
from nearkin.neighbors.documentation import documented
from nearkin.neighbors.queries import KNeighborsMixin
from nearkin.neighbors.ties import TieSearch
from nearkin.neighbors.weights import row_weights
from nearkin.options import Algorithm, MetricChoice
from nearkin.search import Index
from nearkin.search.results import Floats, Integers, offsets_of

#: scikit-learn adds this to each mean distance, so that a row with k copies has a finite density.
_FLOOR = 1e-10


class _Surroundings(NamedTuple):
    """The neighbours of some queries. Each entry has one of its equal ``rows``, and its ``shares`` of the k places."""

    queries: Integers
    starts: Integers
    distances: Floats
    rows: Integers
    shares: Floats
    kth_distances: Floats

    def mean(self, values: Floats) -> Floats:
        return np.add.reduceat(np.where(self.shares > 0, values, 0) * self.shares, self.starts)

    def densities(self, kth_distances: Floats) -> Floats:
        """The local reachability densities, given each training row's distance to its k-th neighbour."""
        return 1 / (self.mean(np.maximum(self.distances, kth_distances[self.rows])) + _FLOOR)


def _only_with(novelty: bool, method: str) -> Callable[[Any], Any]:
    def check(model: "LocalOutlierFactor") -> bool:
        if bool(model.novelty) != novelty:
            raise AttributeError(
                f"{method} is not available when novelty={not novelty}. Use novelty=True to judge new rows, and "
                "novelty=False with fit_predict or negative_outlier_factor_ to judge the training rows."
            )
        return True

    return available_if(check)


@documented
class LocalOutlierFactor(KNeighborsMixin, sklearn_bases.LocalOutlierFactor):
    """Find the rows that lie in a thinner region than their neighbours do.

    Rows that tie with the k-th neighbour share the places that are left, as they do in a vote.

    Parameters
    ----------
    n_neighbors : int, default=20
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of the training rows that are outliers. ``"auto"`` takes those with a factor above 1.5.
    novelty : bool, default=False
        Whether to judge new rows (``predict``, ``decision_function``, ``score_samples``) rather than the training rows
        (``fit_predict``).
    %(search)s
    %(device)s

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Near -1 for an ordinary row, and lower for an outlier.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int
    %(fitted)s

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[-1.1], [0.2], [101.1], [0.3]]).tolist()
    [1, 1, -1, 1]
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: MetricChoice = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        feature_weights: Any = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.n_neighbors, self.contamination, self.novelty, self.device = n_neighbors, contamination, novelty, device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X, and find the outlier factor of each; y is ignored."""
        self._fit(X)
        if self.n_neighbors > self.n_samples_fit_:
            warnings.warn(
                f"n_neighbors ({self.n_neighbors}) is greater than the total number of samples "
                f"({self.n_samples_fit_}). n_neighbors will be set to (n_samples - 1) for estimation.",
                stacklevel=2,
            )
        self.negative_outlier_factor_ = _like(X, self._fit_densities())
        if self.contamination == "auto":
            self.offset_ = -1.5
        else:
            self.offset_ = np.percentile(self.negative_outlier_factor_, 100 * float(self.contamination))
        if self.negative_outlier_factor_.min() < -1e7:
            warnings.warn(
                "Duplicate values are leading to incorrect results. Increase the number of neighbors for more accurate "
                "results.",
                stacklevel=2,
            )
        return self

    @_only_with(False, "fit_predict")
    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        """Fit, and return -1 for each outlier among the rows of X and 1 for the others."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_only_with(True, "predict")
    def predict(self, X: Any = None) -> Integers:
        """-1 for each outlier among new rows, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @_only_with(True, "decision_function")
    def decision_function(self, X: Any) -> Floats:
        """``score_samples`` less ``offset_``: negative for outliers."""
        return self.score_samples(X) - self.offset_

    @_only_with(True, "score_samples")
    def score_samples(self, X: Any) -> Floats:
        """The negated outlier factor of each new row."""
        if (queries := self._queries(X)) is None:
            return self.negative_outlier_factor_
        scores = np.empty(queries.shape[0])
        for part in self._surroundings(queries):
            scores[part.queries] = -part.mean(self._densities[part.rows]) / part.densities(self._kth_distances)
        return _like(X, scores)

    def _adopt(self, index: Index) -> None:
        self.n_neighbors_ = max(1, min(self.n_neighbors, len(index) - 1))
        super()._adopt(index)

    def _surroundings(self, queries: Any) -> Iterator[_Surroundings]:
        k = self._checked_k(self.n_neighbors_, queries)
        for piece in TieSearch(self.index_).nearest(queries, k):
            starts, before = piece.offsets[:-1], offsets_of(piece.counts)
            rows = piece.indices if piece.groups is None else piece.groups.members[piece.groups.offsets[piece.indices]]
            shares = row_weights(piece, k, "uniform") * piece.counts / k
            kth_distances = piece.distances[np.searchsorted(before, before[starts] + k) - 1]
            yield _Surroundings(piece.queries, starts, piece.distances, rows, shares, kth_distances)

    def _fit_densities(self) -> Floats:
        """Three passes over the training rows' neighbours, which are searched again only if ties make them too many."""
        self._kth_distances, self._densities, scores = np.empty((3, self.n_samples_fit_))
        kept, room = [], 8 * self.n_samples_fit_ * (self.n_neighbors_ + 1)
        for part in self._surroundings(self._queries(None)):
            self._kth_distances[part.queries] = part.kth_distances
            if (room := room - len(part.rows)) >= 0:
                kept.append(part)

        def parts() -> Iterable[_Surroundings]:
            return kept if room >= 0 else self._surroundings(None)

        for part in parts():
            self._densities[part.queries] = part.densities(self._kth_distances)
        for part in parts():
            scores[part.queries] = -part.mean(self._densities[part.rows]) / self._densities[part.queries]
        return scores

    def _stored_state(self) -> dict[str, Any]:
        return super()._stored_state() | {
            "kth_distances": self._kth_distances,
            "densities": self._densities,
            "negative_outlier_factor": self.negative_outlier_factor_,
            "offset": self.offset_,
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        super()._restore_state(state)
        columns = state["kth_distances"], state["densities"], state["negative_outlier_factor"]
        if any(column.shape != (self.n_samples_fit_,) or column.dtype.kind != "f" for column in columns):
            raise ValueError("The densities do not match the rows.")
        self._kth_distances, self._densities, self.negative_outlier_factor_ = columns
        self.offset_ = float(state["offset"])


def _like(X: Any, scores: Floats) -> Any:
    """Scores are worked out in float64, and returned as float32 for float32 rows, as scikit-learn's are."""
    return scores.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else scores
