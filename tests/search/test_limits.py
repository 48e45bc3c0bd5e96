"""The limits on threads and memory that the process has, and counting without storing."""

import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from nearkin import Index
from nearkin.neighbors import KDTree, NearestNeighbors
from nearkin.search import answer_size, resources, results, threads
from tests.search.cases import KINDS, table


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(resources, "core_count", lambda: 8)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(8):
        yield


def test_the_default_follows_omp_num_threads_and_a_number_overrules_it(eight_cores, monkeypatch):
    assert [threads.thread_count(n_jobs) for n_jobs in (None, -1, -3, 11, -999)] == [8, 8, 6, 11, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert [threads.thread_count(n_jobs) for n_jobs in (None, -1, 5)] == [3, 8, 5]


def test_the_cores_are_joblib_s_which_knows_a_container_s_quota(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    resources._core_count.cache_clear()
    try:
        assert threads.thread_count(-1) == 1
    finally:
        resources._core_count.cache_clear()


@pytest.mark.skipif(not resources._pools(True), reason="needs a BLAS or OpenMP that threadpoolctl knows")
def test_threadpool_limits_hold_for_each_call_whenever_the_index_was_built(eight_cores, monkeypatch):
    X, Q = table("gaussian", 20_000, 8, n_queries=3000)
    woken, idle_helper = [], threads._idle_helper
    monkeypatch.setattr(threads, "_idle_helper", lambda: woken.append(1) or idle_helper())
    before = Index(X)
    woken.clear()
    with threadpool_limits(1):
        inside = Index(X, algorithm="kd_tree")
        for index in (before, inside):
            index.query(Q, 3), index.matches(Q, 1), index.count_within(Q, 1), index.add(Q)
        NearestNeighbors().fit(X).radius_neighbors_graph()
        assert not woken
        Index(X, n_jobs=2).query(Q, 3)
        assert woken
    woken.clear()
    inside.query(Q, 3)
    assert woken


def test_a_local_cluster_s_variables_are_not_taken_for_the_user_s():
    pytest.importorskip("distributed")
    program = """
import os, numpy, distributed, threadpoolctl
from nearkin.search import resources, threads
os.environ.pop("OMP_NUM_THREADS", None)
resources.core_count = lambda: 4
threadpoolctl.threadpool_limits(4)
distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None).close()
import sklearn.neighbors
assert os.environ["OMP_NUM_THREADS"] == "1" and threads.thread_count(None) == 4
with threadpoolctl.threadpool_limits(1):
    assert threads.thread_count(None) == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="has no control groups")
@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": "5000"}),
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "5000"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_container_s_memory_limit_is_read(own, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(resources, "_CGROUP_MOUNT", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    assert resources.memory_limit() == 5000
    with pytest.raises(MemoryError, match="may use"):
        Index(np.zeros((3000, 1))).query(np.zeros((3000, 1)), 3000)


@pytest.fixture
def small_memory(monkeypatch):
    """Room for a million neighbours."""
    monkeypatch.setattr(answer_size, "SMALL_ANSWER", 10_000)
    monkeypatch.setattr(answer_size, "memory_limit", lambda: 16_000_000)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("radius", [np.inf, np.where(np.arange(20_000) % 9, 0, 50)], ids=["all queries", "a few"])
@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_a_radius_answer_that_cannot_fit_is_refused_before_it_is_stored(small_memory, algorithm, radius):
    X, _ = table("gaussian", 20_000, 3)
    index = Index(X, algorithm=algorithm, n_jobs=1)

    def refused():
        with pytest.raises(MemoryError, match="GiB"):
            index.query_radius(X, radius)

    refused()  # compiling takes memory too
    assert peak_bytes(refused) < 120e6  # the answer would take 700 MB or more


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kind", ["gaussian", "duplicates"])
def test_a_large_radius_answer_that_fits_is_whole(kind, form, request):
    X, Q = table(kind, 2000, 3, n_queries=700)
    radii = np.where(np.arange(700) % 100 < 20, -1, 2.5)
    index = Index(form(X[:1500])).add(X[1500:])
    expected = index.matches(form(Q), radii)
    request.getfixturevalue("small_memory")
    assert 200_000 < len(expected.indices) < 1_000_000
    for found, wanted in zip(index.matches(form(Q), radii), expected, strict=True):
        assert_array_equal(found, wanted)


@pytest.mark.bounds
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "hamming", "haversine", "cosine"])
def test_counts_are_those_of_the_matches(metric):
    for kind in ["gaussian", "codes", "tiny"] if metric == "haversine" else KINDS:
        X, Q = table(kind, 1500, 2 if metric == "haversine" else 3)
        distances = Index(X, metric, "brute").query(Q, 1500)[0]
        radii = distances[np.arange(31), np.arange(31) * 49]
        radii[1:4] = -1, 0, np.inf
        for algorithm in ("brute", "kd_tree", "ball_tree")[: 3 if metric == "euclidean" else 2]:
            counts = Index(X, metric, algorithm).count_within(Q, radii)
            assert_array_equal(counts, (distances <= radii[:, None]).sum(axis=1), f"{kind}, {algorithm}")


def test_count_only_holds_no_matches():
    X, _ = table("gaussian", 20_000, 2)
    tree = KDTree(X)
    assert tree.query_radius(X[:9], 50, count_only=True).tolist() == [20_000] * 9
    assert peak_bytes(lambda: tree.query_radius(X, 2, count_only=True)) < 5 * X.nbytes


def test_own_rows_are_taken_out_across_the_blocks_that_are_moved(monkeypatch):
    monkeypatch.setattr(results, "_MOVED_AT_ONCE", 7)
    X, _ = table("codes", 60, 2)
    radii = np.resize([1, -1, -1, 0, 9], 60)
    graph = NearestNeighbors().fit(X).radius_neighbors_graph(radius=radii)
    assert_array_equal(
        graph.toarray(), (np.linalg.norm(X[:, None] - X, axis=2) <= radii[:, None]) & ~np.eye(60, dtype=bool)
    )


def test_threads_that_add_rows_lose_none():
    index, start = Index(np.zeros((1, 64))), threading.Barrier(4)

    def add(value):
        start.wait()
        for _ in range(50):
            index.add(np.full((100, 64), value))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(1, 5)))
    assert np.bincount(index.rows[:, 0].astype(int)).tolist() == [1, 5000, 5000, 5000, 5000]
