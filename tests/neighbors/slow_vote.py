"""The vote, written out query by query and row by row."""

import numpy as np

from tests import oracle


def row_shares(distances, k, weights="uniform"):
    """Each training row's weight in one query's vote, before sample and class weights."""
    ordered = np.sort(distances)
    tied = np.abs(distances - ordered[k - 1]) <= 1e-9 * ordered[k - 1]
    nearer = (distances < ordered[k - 1]) & ~tied
    places = nearer + tied * (k - nearer.sum()) / tied.sum()
    if weights == "distance":
        return places * ((distances == 0) if ordered[0] == 0 else 1 / distances)
    if weights == "uniform" or k == len(distances) or ordered[k] == 0:
        return places
    ratios = distances / ordered[k]
    inside = ratios < 1 - 1e-9
    kernel = {
        "triangular": (1 - ratios) * inside,
        "epanechnikov": (1 - ratios**2) * inside,
        "gaussian": np.exp(-(ratios**2) / 2),
    }[weights]
    return places * kernel if (places * kernel).any() else places


def shares(Q, X, k, weights="uniform", row_factors=1.0, metric="euclidean"):
    """Queries × rows, each line summing to 1."""
    matrix = np.array([row_shares(line, k, weights) for line in oracle.distances(Q, X, metric)]) * row_factors
    return matrix / matrix.sum(axis=1, keepdims=True)


def table(kind, n_rows, seed=0):
    """Rows with no ties, with ties among distinct rows, with ties up to rounding, or with many copies."""
    rng = np.random.default_rng(seed)
    return {
        "smooth": lambda: rng.normal(size=(n_rows, 3)),
        "binary": lambda: rng.integers(0, 2, (n_rows, 14)).astype(float),
        "tenths": lambda: rng.integers(0, 12, (n_rows, 3)) / 10,
        "copies": lambda: rng.integers(0, 3, (n_rows, 2)).astype(float),
        "equal": lambda: np.ones((n_rows, 2)),
    }[kind]()


KINDS = ("smooth", "binary", "tenths", "copies", "equal")
WEIGHTS = ("uniform", "distance", "triangular", "epanechnikov", "gaussian")
