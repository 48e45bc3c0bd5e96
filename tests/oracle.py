"""Slow, plain float64 definitions to test against. Nothing here imports nearkin."""

from functools import reduce

import numpy as np


def total(terms):
    """Sum over the last axis, from the first column to the last."""
    return np.cumsum(terms, axis=-1)[..., -1]


def distances(Q, X, metric="euclidean", p=2, weights=None, V=None, VI=None, window=None, ranges=None):
    """The queries × rows matrix."""
    Q, X = np.asarray(Q, np.float64)[:, None, :], np.asarray(X, np.float64)[None, :, :]
    weights = np.ones(X.shape[-1]) if weights is None else np.asarray(weights, np.float64)
    gaps = np.abs(Q - X) * weights
    match metric:
        case "euclidean":
            return np.sqrt(total(gaps**2))
        case "sqeuclidean":
            return total(gaps**2)
        case "manhattan":
            return total(gaps)
        case "chebyshev":
            return gaps.max(axis=-1)
        case "minkowski":
            largest = gaps.max(axis=-1)
            return largest * total((gaps / np.where(largest > 0, largest, 1)[..., None]) ** p) ** (1 / p)
        case "seuclidean":
            return np.sqrt(total(gaps**2 / (X[0].var(axis=0, ddof=1) if V is None else V)))
        case "mahalanobis":
            VI = np.linalg.inv(np.atleast_2d(np.cov(X[0].T))) if VI is None else VI
            signed = (Q - X) * weights
            return np.sqrt(total(signed @ VI * signed))
        case "hamming":
            return total((Q != X) * weights) / total(weights)
        case "jaccard":
            either = total(((Q != 0) | (X != 0)) * weights)
            return total(((Q != 0) != (X != 0)) * weights) / np.where(either > 0, either, 1)
        case "cosine":
            Q, X = Q * weights, X * weights
            lengths = np.sqrt(total(Q**2)) * np.sqrt(total(X**2))
            return 1 - total(Q * X) / np.where(lengths > 0, lengths, 1)
        case "inner_product":
            return -total((Q * weights) * (X * weights))
        case "nan_euclidean":
            shared = ~np.isnan(gaps) & (weights > 0)
            with np.errstate(all="ignore"):
                squares = total(np.where(shared, gaps, 0) ** 2) * (np.count_nonzero(weights) / shared.sum(axis=-1))
            return np.where(shared.any(axis=-1), np.sqrt(squares), np.inf)
        case "gower":
            ranges = np.nanmax(X[0], axis=0) - np.nanmin(X[0], axis=0) if ranges is None else np.asarray(ranges)
            counted = np.where(np.isnan(Q - X), 0, weights)
            with np.errstate(all="ignore"):
                terms = np.where(counted > 0, np.where(ranges > 0, np.abs(Q - X) / ranges, Q != X) * counted, 0)
                return np.where(counted.any(axis=-1), total(terms) / total(counted), np.inf)
        case "dtw":
            length = X.shape[-1]
            cells = {(-1, -1): 0.0}
            for i in range(length):
                for j in range(max(0, i - window), min(length, i + window + 1)):
                    before = [cells[at] for at in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if at in cells]
                    cells[i, j] = (Q[..., i] - X[..., j]) ** 2 + reduce(np.minimum, before)
            return np.sqrt(cells[length - 1, length - 1])
        case "haversine":
            sines = np.sin(gaps / 2) ** 2
            half_chords = sines[..., 0] + np.cos(Q[..., 0]) * np.cos(X[..., 0]) * sines[..., 1]
            return 2 * np.arcsin(np.sqrt(half_chords.clip(0, 1)))
    raise ValueError(metric)


def nearest(Q, X, k, metric="euclidean", **params):
    """The k first rows by (distance, row number)."""
    matrix = distances(Q, X, metric, **params)
    order = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, order, 1), order
