"""Distances at the ends of float64, and those that rest on estimates."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nearkin import Index
from nearkin.search import covariance
from nearkin.search.catalog import kind_of
from tests import oracle
from tests.search.cases import indexes

rng = np.random.default_rng(0)
X, Q = (rng.integers(-7, 8, (count, 6)).astype(float) for count in (400, 20))
X[3] = Q[4] = 0
#: Whole numbers below 8 keep all their digits under these.
POWERS = [-1074, -1030, -1000, -600, 0, 600, 1000, 1021]


def stretched(table):
    return np.ldexp(table, np.resize(POWERS, (len(table), 1)))


@pytest.mark.parametrize("weights", [None, np.ldexp([0, 1, 2, 3, 1, 1], -700), np.ldexp([0, 1, 2, 3, 1, 1], 700)])
def test_cosine_ignores_any_length(weights):
    plain = None if weights is None else weights / weights[1]
    expected = Index(X, "cosine", feature_weights=plain).query(Q, 9)
    assert_allclose(expected[0], oracle.nearest(Q, X, 9, "cosine", weights=plain)[0], atol=1e-14)
    for name, index in indexes(stretched(X), "cosine", feature_weights=weights):
        assert_array_equal(index.query(stretched(Q), 9), expected, name)
        assert_array_equal(index.rows, stretched(X))
    index = Index(sparse.csr_array(stretched(X)), "cosine", feature_weights=weights)
    assert_array_equal(index.query(sparse.csr_array(stretched(Q)), 9), expected)


def test_correlation_ignores_any_length():
    assert_array_equal(Index(stretched(X), "correlation").query(stretched(Q), 9), Index(X, "correlation").query(Q, 9))


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e300])
def test_nan_euclidean_neither_overflows_nor_underflows(scale):
    gappy = np.where(X == 5, np.nan, X)
    expected = Index(gappy, "nan_euclidean").query(Q, 9)[0]
    assert_allclose(Index(gappy * scale, "nan_euclidean").query(Q * scale, 9)[0], expected * scale, rtol=1e-14)


@pytest.mark.bounds
@pytest.mark.parametrize(("width", "rank"), [(1, 1), (7, 7), (7, 3), (40, 40), (40, 1)])
def test_covariances_inverses_and_roots(width, rank):
    rows = rng.normal(size=(203, rank)) @ rng.normal(size=(rank, width)) * rng.lognormal(0, 5, width)
    matrix = covariance.scatter(rows, kind_of("mahalanobis"))
    unit = np.outer(rows.std(axis=0), rows.std(axis=0))
    assert_allclose(matrix / unit, np.cov(rows.T) / unit, atol=1e-12)
    root = covariance.square_root(matrix)
    assert_allclose(root @ root.T / unit, matrix / unit, atol=1e-12)
    assert covariance.square_root(matrix - np.diag(np.diag(matrix)) * 1.001) is None
    if rank == width:
        assert_allclose(covariance.inverse(matrix / unit) @ (matrix / unit), np.eye(width), atol=1e-7)


def test_mahalanobis_has_the_same_bits_under_any_blas(tmp_path):
    program = """
import hashlib, sys, numpy as np, nearkin, threadpoolctl
threadpoolctl.threadpool_limits(int(sys.argv[1]))
X = np.random.default_rng(0).normal(size=(1500, 150)).cumsum(axis=1)
nearkin.save(index := nearkin.Index(X, "mahalanobis"), "model")
for each in (index, nearkin.load("model")):
    print(hashlib.sha256(each.query(X[:2] + 1, 5)[0].tobytes()).hexdigest())
"""
    digests = set()
    for threads, kernels in (("1", {}), ("4", {"OPENBLAS_CORETYPE": "Nehalem"})):
        command = [sys.executable, "-c", program, threads]
        digests |= set(subprocess.check_output(command, env=os.environ | kernels, cwd=tmp_path, text=True).split())
    assert len(digests) == 1
