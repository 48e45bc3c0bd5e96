"""Neighbour search with no targets."""

from typing import Any, Self

from nearkin import sklearn_bases
from nearkin.neighbors.documentation import documented
from nearkin.neighbors.queries import KNeighborsMixin, RadiusNeighborsMixin
from nearkin.options import Algorithm, MetricChoice


@documented
class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, sklearn_bases.NearestNeighbors):
    """Find the k nearest training rows, or those within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    %(search)s
    %(device)s

    Attributes
    ----------
    %(fitted)s

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [3], [1]]).kneighbors([[0.25]])
    (array([[0.25, 0.75]]), array([[0, 2]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: MetricChoice = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.n_neighbors, self.radius, self.device = n_neighbors, radius, device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X; y is ignored."""
        return self._fit(X)
