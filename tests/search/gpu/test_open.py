"""What opening an engine says when something is missing. Most of this needs no torch."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

from nearkin.search import gpu
from nearkin.search.metric import Metric

X = np.eye(2)
EUCLIDEAN = Metric("euclidean")


def test_importing_the_package_imports_no_torch():
    code = "import sys, nearkin.search.gpu; assert not {'torch', 'triton'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["chebyshev", "haversine", max])
def test_other_metrics_are_told_the_served_ones(name):
    with pytest.raises(ValueError, match="serves euclidean, sqeuclidean, seuclidean, mahalanobis, cosine, manhattan"):
        gpu.open_engine(X, Metric(name), "cuda")


def test_an_indefinite_matrix_is_refused():
    with pytest.raises(ValueError, match="positive semi-definite"):
        gpu.open_engine(X, Metric("mahalanobis", {"VI": np.diag([1.0, -1])}), "cuda")


def test_sparse_rows_are_refused():
    with pytest.raises(TypeError, match="X is sparse"):
        gpu.open_engine(csr_array(X), EUCLIDEAN, "cuda")


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "mps", 0, None])
def test_unknown_devices(name):
    with pytest.raises(ValueError, match="device must be 'cpu', 'cuda' or"):
        gpu.open_engine(X, EUCLIDEAN, name)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(gpu, "find_spec", lambda name: None if name == "triton" else object())
    with pytest.raises(ImportError, match=r"not installed: triton.*nearkin\[gpu\]"):
        gpu.open_engine(X, EUCLIDEAN, "cuda")


@pytest.mark.parametrize(
    ("version", "count", "message"),
    [
        (None, 0, "built without CUDA"),
        ("13.0", 0, "none was found"),
        ("13.0", 1, "the last GPU here is 'cuda:0'"),
        ("13.0", 2, "Tesla T4, but Triton needs compute capability 8.0"),
        ("13.0", 3, "needs a C compiler"),
    ],
)
def test_a_missing_gpu_is_named(torch, monkeypatch, version, count, message):
    monkeypatch.setattr(torch.version, "cuda", version)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5) if count == 2 else (9, 0))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla T4")
    with pytest.raises(ValueError, match=message):
        gpu.open_engine(X, EUCLIDEAN, "cuda:1")
