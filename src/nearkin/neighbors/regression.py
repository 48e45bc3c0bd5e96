"""The regressors."""

import warnings
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin import sklearn_bases
from nearkin.neighbors.ballots import Targets
from nearkin.neighbors.documentation import documented
from nearkin.neighbors.supervised import NearestVote, RadiusVote, VotingBase, can_grow
from nearkin.neighbors.voting import Rule
from nearkin.options import Algorithm, MetricChoice, WeightsName
from nearkin.search.results import Floats


class RegressorBase(VotingBase):
    """A vote on numbers, which is their weighted mean."""

    _numeric_targets = True

    @can_grow
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add training rows, at a cost that follows their number. What the metric estimated from the first rows stays.

        The parameters are those of ``fit``.
        """
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> Floats:
        """The weighted mean of the neighbours' targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        # partial_fit in another thread does not reach a copy.
        return self._shaped(copy(self)._gather(X, Rule.means))

    def _shaped(self, means: Floats) -> Floats:
        return means if self.outputs_2d_ else means[:, 0]

    def _new_targets(self, y: NDArray[Any], sample_weight: Floats | None, classes: Any) -> Targets:
        return Targets(y.reshape(len(y), -1), None, sample_weight)

    def _more_targets(self, y: NDArray[Any], classes: Any) -> NDArray[Any]:
        return y.reshape(len(y), -1)

    def _rule(self) -> Rule:
        return Rule(None, self.weights, everyone=self.targets_.everyone if self.targets_.is_weighted else None)

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._restore_targets(state, None)
        super()._restore_state(state)


@documented
class KNeighborsRegressor(RegressorBase, NearestVote, sklearn_bases.KNeighborsRegressor):
    """Predict the mean target of the k nearest training rows.

    Rows that tie with the k-th share the places that are left, so the order of the rows never decides a prediction.

    Parameters
    ----------
    n_neighbors : int, default=5
    %(weights)s
    %(search)s
    %(device)s

    Attributes
    ----------
    %(fitted)s

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[1.5]]).tolist()
    [0.5]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: WeightsName | Callable[[Any], Any] | None = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricChoice = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.n_neighbors, self.weights, self.device = n_neighbors, weights, device


@documented
class RadiusNeighborsRegressor(RegressorBase, RadiusVote, sklearn_bases.RadiusNeighborsRegressor):
    """Predict the mean target of the training rows within a radius, or NaN, with a warning, if there is none.

    Parameters
    ----------
    radius : float, default=1.0
    %(weights)s
    %(search)s

    Attributes
    ----------
    %(fitted)s

    Examples
    --------
    >>> RadiusNeighborsRegressor(1.0).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[1.5]]).tolist()
    [0.5]
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: WeightsName | Callable[[Any], Any] | None = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricChoice = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.radius, self.weights = radius, weights

    def _shaped(self, means: Floats) -> Floats:
        if np.isnan(means).any():
            message = "One or more samples have no neighbors within specified radius; predicting NaN."
            warnings.warn(message, stacklevel=3)
        return super()._shaped(means)
