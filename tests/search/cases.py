"""Seeded tables, and a way to make an index use each of its searchers, however small the table."""

import numpy as np

from nearkin import Index
from nearkin.search.plans import Route
from nearkin.search.space import space_of

METRICS = {
    "euclidean": {},
    "sqeuclidean": {},
    "manhattan": {},
    "chebyshev": {},
    "minkowski-0.5": {"p": 0.5},
    "minkowski-1.5": {"p": 1.5},
    "minkowski-3": {"p": 3},
    "minkowski-200": {"p": 200},
    "hamming": {},
    "jaccard": {},
    "cosine": {},
    "haversine": {},
    "seuclidean": {},
    "mahalanobis": {},
    "inner_product": {},
    "nan_euclidean": {},
    "gower": {},
    "dtw": {},
}


def _outlier(rng, shape):
    table = rng.normal(size=shape)
    table[rng.integers(len(table), size=2)] *= 1e12
    return table


def _far_queries(rng, shape):
    table = rng.normal(size=shape)
    table[-30::2] += rng.choice([5, 1e3, 1e9], size=(len(table[-30::2]), 1))
    return table


def _clusters(rng, shape):
    return rng.normal(size=(5, shape[1]))[rng.integers(5, size=shape[0])] + 1e-8 * rng.normal(size=shape)


KINDS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e9,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-150,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e150,
    "outlier": _outlier,
    "far queries": _far_queries,
    "heavy tails": lambda rng, shape: rng.standard_cauchy(size=shape),
    "clusters": _clusters,
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
    "corners": lambda rng, shape: rng.choice([-1.0, 1.0], size=(shape[0], 1)) * (1 + 0.01 * rng.random(shape)),
    "binary": lambda rng, shape: (rng.random(shape) < 0.3) * 1.0,
    "codes": lambda rng, shape: rng.integers(-2, 3, size=shape) * 1.0,
    "duplicates": lambda rng, shape: rng.normal(size=(40, shape[1]))[rng.integers(40, size=shape[0])],
    "all equal": lambda rng, shape: np.full(shape, 0.1),
}


def table(kind, n_rows, width, n_queries=31, seed=0):
    """Rows and queries. The first query is a copy of the last row."""
    both = KINDS[kind](np.random.default_rng(seed), (n_rows + n_queries, width))
    both[n_rows] = both[n_rows - 1]
    return both[:n_rows], both[n_rows:]


def indexes(X, metric, trees=True, **options):
    """An index for each searcher that serves the metric, by name."""
    direct = Index(X, metric, "brute", **options).force(Route("direct"))
    yield "direct", direct
    space = space_of(direct.metric, direct.rows[:1])
    for level, code in enumerate(space.ladder):
        routes = {"": Route("filter", level), ", sampled": Route("filter", level, sample_step=3)}
        for name, route in (routes | ({", in blocks": Route("blocks", level)} if space.has_boxes else {})).items():
            yield code.__name__ + name, Index(X, metric, "brute", **options).force(route)
    for algorithm in ("kd_tree", "ball_tree") * (trees and direct.metric.suits_trees):
        yield algorithm, Index(X, metric, algorithm, **options)
