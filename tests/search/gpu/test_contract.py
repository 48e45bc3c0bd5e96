"""A real GPU gives the CPU engine's bits, on the contract's kinds of data and at sizes that reach every launch."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.search import catalog
from tests.search.cases import KINDS, table

GPU_METRICS = catalog.names(lambda kind: kind.runs_on_gpu)

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("cuda")]


def compare(X, Q, ks, metric="euclidean", **options):
    cpu, gpu = Index(X, metric, "brute", **options), Index(X, metric, device="cuda:0", **options)
    checked = slice(None, None, max(1, len(Q) // 60))
    for k in ks:
        for found, expected in zip(gpu.query(Q, k), cpu.query(Q[checked], k), strict=True):
            assert_array_equal(found[checked], expected, f"k={k}")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", GPU_METRICS)
def test_metric_on_kind_of_data(metric, kind):
    options = {}
    if metric in ("seuclidean", "mahalanobis") and kind in ("all equal", "outlier", "clusters"):  # singular
        options["metric_params"] = {"V": np.arange(1.0, 22) if metric == "seuclidean" else np.eye(21) + 1}
    compare(*table(kind, 2100, 21), (1, 7, 60, 2100), metric, **options)


@pytest.mark.parametrize("metric", GPU_METRICS)
def test_feature_weights(metric):
    for kind in ("offset", "codes"):
        compare(*table(kind, 500, 6), [7], metric, feature_weights=[0, 1e-3, 1, 2.5, 0, 40])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("scale", [1e-320, 1e-170, 1e170, 4e307])
def test_the_ends_of_float64(metric, scale):
    X, Q = table("gaussian", 300, 3)
    compare(X * scale, Q * scale, [5], metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("width", "dtype"), [(7, "f8"), (100, "f4"), (259, "f2")])
def test_many_rows_and_queries(metric, width, dtype):
    for kind in ("gaussian", "sorted", "corners", "duplicates", "binary"):
        compare(*(part.astype(dtype) for part in table(kind, 70_001, width, n_queries=1001)), [10], metric)


def test_any_k():
    compare(*table("gaussian", 40_000, 24, n_queries=200), (1, 100, 2500, 2501, 40_000))


def test_very_wide_rows():
    compare(*table("gaussian", 2000, 20_001), [5])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_more_cells_than_int32_counts(torch, metric):
    if torch.cuda.mem_get_info()[0] < 30e9:
        pytest.skip("needs 30 GB of GPU memory")
    X = torch.randn((20_000_000, 128), dtype=torch.float16, device="cuda")
    rows = torch.arange(len(X) - 1, 0, -99_999, device="cuda")
    distances, indices = Index(X, metric, device="cuda").query(X[rows], 2)
    assert indices[:, 0].equal(rows)
    assert not distances[:, 0].any()
    last = (X[indices[:, 1]].double() - X[rows]).norm(2 if metric == "euclidean" else 1, dim=1)
    assert torch.allclose(distances[:, 1], last, rtol=1e-12, atol=0)
