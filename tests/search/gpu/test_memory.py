import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import oracle


@pytest.fixture
def memory(torch):
    from nearkin.search.gpu import memory

    return memory


def fail_like_a_full_device(torch):
    def fail(*_):
        raise torch.OutOfMemoryError

    return fail


def test_upload_takes_any_layout_in_pieces(memory, device, monkeypatch):
    monkeypatch.setattr(memory, "_STAGING_BYTES", 100)
    X = np.arange(600.0).reshape(100, 6)
    for view in (X, X.T, X[::-1, ::2], np.broadcast_to(X[0], (9, 6)), X.astype(">i4")):
        assert_array_equal(memory.upload(view, device, 3).cpu().numpy(), view)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_bad_values_are_named_as_on_the_cpu(build, memory, monkeypatch, value, word):
    monkeypatch.setattr(memory, "_CHUNK_BYTES", 3000)
    X = np.ones((40, 3), np.float32)
    engine = build(X[:5])
    X[33, 2] = X[35, 0] = value
    with pytest.raises(ValueError, match=f"Input X contains {word} at row 33, column 2"):
        build(X)
    with pytest.raises(ValueError, match=f"Input Q contains {word} at row 33, column 2"):
        engine.nearest(X, 1)


def test_chunks_shrink_until_they_fit(memory, torch):
    done = []

    def task(span):
        if span.stop - span.start > 30:
            raise torch.OutOfMemoryError
        done.extend(range(span.start, span.stop))

    memory.in_chunks(task, 101, 1)
    assert done == list(range(101))


def test_chunks_change_no_answer(build, memory, monkeypatch):
    X, Q = np.split(np.random.default_rng(0).normal(size=(207, 3)), [200])
    monkeypatch.setattr(memory, "_CHUNK_BYTES", 1500)
    assert_array_equal(build(X).nearest(Q, 2), oracle.nearest(Q, X, 2))


def test_rows_that_do_not_fit_state_the_memory_needed(build, torch, monkeypatch):
    monkeypatch.setattr("nearkin.search.gpu.engine.upload", fail_like_a_full_device(torch))
    with pytest.raises(MemoryError, match=r"An index of 1,000,000 × 1,024 values needs about 5\.77 GiB of GPU memory"):
        build(np.broadcast_to(np.float32(1), (1_000_000, 1024)))


def test_a_second_filter_that_does_not_fit_is_skipped(build, torch, monkeypatch):
    engine = build(np.ones((200, 2)))
    monkeypatch.setattr("nearkin.search.gpu.engine.DirectFilter", fail_like_a_full_device(torch))
    assert engine.nearest(np.ones((1, 2)), 2)[1].tolist() == [[0, 1]]


@pytest.mark.gpu
def test_a_small_device(torch, cuda):
    from nearkin.search.gpu import open_engine
    from nearkin.search.metric import Metric

    X, Q = np.split(np.random.default_rng(0).standard_normal((530_000, 32), dtype=np.float32), [500_000])
    engine = open_engine(X, Metric("euclidean"), "cuda")
    expected = engine.nearest(Q, 10)
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 100e6
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.get_device_properties(cuda).total_memory)
    try:
        assert_array_equal(engine.nearest(Q, 10), expected)
        with pytest.raises(MemoryError, match=r"needs about 5\.77 GiB"):
            open_engine(np.broadcast_to(np.float32(1), (1_000_000, 1024)), Metric("euclidean"), "cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
