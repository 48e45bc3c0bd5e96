"""A compiled metric as the engines see it: an exact kernel, and a space in which a simple norm bounds it.

Filters and trees know only a few norms. Every other metric maps rows to points, so that a row within a distance of
a query lies within a known length of the query's point. Points only ever discard rows: distances come from the rows.
"""

from collections.abc import Callable
from typing import Any

from nearkin.kernels import metrics
from nearkin.search.metric import Metric
from nearkin.search.space.embedded import CosineSpace, HaversineSpace, MahalanobisSpace, ProductSpace, unit_vectors
from nearkin.search.space.norms import HammingSpace, JaccardSpace, MinkowskiSpace, Space, SquaredSpace

__all__ = ["Space", "space_of", "unit_vectors"]

_SPACES: dict[Any, Callable[[Metric, Any], Space]] = {
    "euclidean": lambda metric, rows: Space(metric, rows, metrics.Euclidean, "euclidean"),
    "seuclidean": lambda metric, rows: Space(metric, rows, metrics.Euclidean, "euclidean"),
    "sqeuclidean": lambda metric, rows: SquaredSpace(metric, rows, metrics.SquaredEuclidean, "euclidean"),
    "manhattan": lambda metric, rows: Space(metric, rows, metrics.Manhattan, "manhattan"),
    "chebyshev": lambda metric, rows: Space(metric, rows, metrics.Chebyshev, "chebyshev"),
    "minkowski": MinkowskiSpace,
    "hamming": HammingSpace,
    "jaccard": JaccardSpace,
    "haversine": HaversineSpace,
    "mahalanobis": MahalanobisSpace,
    "inner_product": ProductSpace,
}


def space_of(metric: Metric, rows: Any, threads: int = 1) -> Space:
    return CosineSpace(metric, rows, threads) if metric.name == "cosine" else _SPACES[metric.name](metric, rows)
