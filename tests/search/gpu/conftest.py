"""Runs the GPU engine on a CUDA device if there is one, and otherwise on the CPU under Triton's interpreter."""

import os
from importlib.util import find_spec

import pytest


def has_gpu():
    if not (find_spec("torch") and find_spec("triton")):
        return False
    import torch

    return torch.cuda.is_available()


def is_interpreted():
    return os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(scope="session")
def torch():
    if not has_gpu():
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it at import
    pytest.importorskip("triton")
    return pytest.importorskip("torch")


@pytest.fixture
def cuda(torch):
    if not has_gpu() or is_interpreted():
        pytest.skip("needs a CUDA device")
    return torch.device("cuda", 0)


@pytest.fixture(params=["interpreter", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, torch):
    if request.param == "cuda":
        return request.getfixturevalue("cuda")
    if not is_interpreted():
        pytest.skip("needs TRITON_INTERPRET=1")
    return torch.device("cpu")


@pytest.fixture
def build(device):
    """Makes an engine from rows, a metric's name, its parameters and column weights."""
    from nearkin.search.gpu.engine import GpuEngine
    from nearkin.search.metric import resolve

    def build(X, metric="euclidean", weights=None, **params):
        return GpuEngine(X, resolve(metric, 2, params, weights, X), device, threads=2)

    return build


@pytest.fixture
def device_name(device, monkeypatch):
    """What to pass as ``device=``. Without a GPU, "cuda" is made to mean the interpreter."""
    if device.type == "cpu":
        monkeypatch.setattr("nearkin.search.gpu.find_device", lambda _: device)
    return "cuda"


@pytest.fixture
def rungs(torch, monkeypatch):
    """Records each attempt as (the kind of filter or None, queries tried, queries answered)."""
    from nearkin.search.gpu.engine import GpuEngine

    log = []

    def spy(method):
        def search(engine, *arguments):
            distances, indices, counts = method(engine, *arguments)
            kind = type(arguments[0]).__name__ if method.__name__ == "_filtered" else None
            log.append((kind, len(counts), int((counts <= engine._capacity(arguments[-2])).sum())))
            return distances, indices, counts

        return search

    for name in ("_filtered", "_unfiltered"):
        monkeypatch.setattr(GpuEngine, name, spy(getattr(GpuEngine, name)))
    return log
