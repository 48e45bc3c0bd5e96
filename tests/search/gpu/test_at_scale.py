"""A real GPU against the CPU engine, at sizes that reach every launch setting and every rung."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import Index
from nearkin.search.gpu import open_engine

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("cuda")]

KINDS = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape, dtype=np.float32),
    "skewed": lambda rng, shape: rng.lognormal(sigma=2, size=shape),
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e9,
    "tight": lambda rng, shape: (
        rng.normal(size=(9, shape[1]))[rng.integers(9, size=shape[0])]
        + rng.normal(size=shape) * 10.0 ** rng.integers(-9, 0, size=(shape[0], 1))
    ),
    "few values": lambda rng, shape: (rng.random(shape) < 0.2).astype(np.uint8),
    "half": lambda rng, shape: rng.normal(size=shape).astype(np.float16),
}


def compare(values, n_queries, k, metric):
    X, Q = values[n_queries:], values[:n_queries]
    index = Index(X, metric)
    distances, indices = open_engine(X, index.metric, "cuda:0", 4).nearest(Q, k)
    checked = slice(None, None, max(1, n_queries // 60))
    expected, rows = index.query(Q[checked], k)
    assert_allclose(distances[checked], expected, rtol=1e-11)
    assert_array_equal(indices[checked], rows)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("width", [7, 100, 259])
@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_data(kind, width, metric):
    compare(KINDS[kind](np.random.default_rng(width), (70_001, width)), 1001, 10, metric)


@pytest.mark.parametrize("metric", ["sqeuclidean", "seuclidean", "mahalanobis", "cosine"])
@pytest.mark.parametrize("kind", ["gaussian", "skewed"])
def test_metrics(kind, metric):
    compare(KINDS[kind](np.random.default_rng(0), (50_000, 37)), 300, 7, metric)


@pytest.mark.parametrize("k", [1, 100, 3000, 40_000])
def test_any_k(k):
    compare(KINDS["gaussian"](np.random.default_rng(k), (40_200, 24)), 200, k, "euclidean")


def test_very_wide_rows():
    compare(KINDS["gaussian"](np.random.default_rng(0), (2020, 20_001)), 20, 5, "euclidean")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_more_cells_than_int32_counts(torch, metric):
    if torch.cuda.mem_get_info()[0] < 30e9:
        pytest.skip("needs 30 GB of GPU memory")
    X = torch.randn((20_000_000, 128), dtype=torch.float16, device="cuda")
    rows = torch.arange(len(X) - 1, 0, -99_999, device="cuda")
    distances, indices = open_engine(X, Index([[0]], metric).metric, "cuda").nearest(X[rows], 2)
    assert indices[:, 0].equal(rows)
    assert not distances[:, 0].any()
    last = (X[indices[:, 1]].double() - X[rows]).norm(2 if metric == "euclidean" else 1, dim=1)
    assert torch.allclose(distances[:, 1], last, rtol=1e-12, atol=0)
