"""A good guest: many threads, forks, worker processes and Ctrl-C."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import AutoKNNRegressor, Index
from nearkin.kernels import build, jit, walk
from nearkin.search import direct, filters, threads
from nearkin.search.plans import Route
from tests import oracle
from tests.search.cases import table


@pytest.mark.parametrize(("algorithm", "width"), [("auto", 3), ("auto", 30), ("kd_tree", 3)])
def test_many_threads_on_one_index(algorithm, width):
    X, Q = table("heavy tails", 8000, width, n_queries=600)
    expected = np.array(Index(X, algorithm="kd_tree", n_jobs=1).query(Q, 30))
    index = Index(X, algorithm=algorithm, n_jobs=2)

    def ask(number):
        count, k = (1, 7, 600)[number % 3], (1, 30)[number % 2]
        assert_array_equal(index.query(Q[:count], k), expected[:, :count, :k])

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(ask, range(96)))


def test_queries_during_adds_see_a_whole_index():
    X, Q = table("gaussian", 2000, 3)
    index = Index(X[:100])
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(lambda: [index.add(block) for block in np.split(X[100:], 19)])
        answers = [index.query(Q, 3)[1]]
        while not adding.done() and len(answers) < 200:
            answers.append(index.query(Q, 3)[1])
    possible = {oracle.nearest(Q, X[:count], 3)[1].tobytes() for count in range(100, 2001, 100)}
    assert {answer.tobytes() for answer in answers} <= possible


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_after_use_and_while_a_lock_is_held():
    X, Q = table("gaussian", 20_000, 16, n_queries=1000)
    index = Index(X, n_jobs=2)
    expected = index.query(Q, 4)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(index.query(Q[:500], 4), np.array(expected)[:, :500]), daemon=True
    )
    with index._parts[0].engine.planner._lock:
        child.start()
    child.join(120)
    assert child.exitcode == 0


def test_joblib_workers():
    X, Q = table("gaussian", 50_000, 3)  # large enough for joblib to pass a read-only memory map
    index = Index(X)
    expected = index.query(Q, 3)
    with joblib.parallel_config("loky", n_jobs=2, inner_max_num_threads=1):
        parts = joblib.Parallel()(joblib.delayed(index.query)(part, 3) for part in np.array_split(Q, 4))
        assert joblib.Parallel()(joblib.delayed(threads.thread_count)(None) for _ in range(2)) == [1, 1]
    assert_array_equal(np.hstack(parts), expected)


def interrupt_at_second_call(monkeypatch, module, name):
    """Press Ctrl-C during a kernel's second call. Returns the list of calls."""
    calls, kernel, lock = [], getattr(module, name), threading.Lock()

    def counted(*arguments):
        with lock:
            calls.append(name)
            if len(calls) == 2:
                signal.raise_signal(signal.SIGINT)
        return kernel(*arguments)

    monkeypatch.setattr(module, name, counted)
    monkeypatch.setattr(jit, "PINNED_AFTER", np.inf)
    return calls


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(("module", "name"), [(direct, "scan_exact"), (filters, "sift"), (walk, "walk")])
def test_ctrl_c_stops_a_long_query_and_leaves_the_index_whole(monkeypatch, module, name, n_jobs):
    X, Q = table("gaussian", 100_000, 48, n_queries=150_000)
    calls = interrupt_at_second_call(monkeypatch, module, name)
    index = Index(X, algorithm="kd_tree" if module is walk else "brute", n_jobs=n_jobs)
    if module is not walk:
        index.force(Route("filter" if module is filters else "direct"))
    with pytest.raises(KeyboardInterrupt):
        index.query(Q, 3)
    assert len(calls) < 12  # of hundreds
    assert_array_equal(index.query(Q[:2], 3), oracle.nearest(Q[:2], X, 3))


def test_ctrl_c_stops_a_build_that_the_next_query_repeats(monkeypatch):
    X, Q = table("gaussian", 1_000_000, 2, n_queries=5000)
    index = Index(X, n_jobs=2)
    with monkeypatch.context() as patch:
        calls = interrupt_at_second_call(patch, build, "split")
        with pytest.raises(KeyboardInterrupt):
            index.query(Q, 3)
    assert len(calls) < 8
    assert_array_equal(np.array(index.query(Q, 3))[:, :3], oracle.nearest(Q[:3], X, 3))


def test_ctrl_c_stops_an_automatic_fit(monkeypatch):
    X, _ = table("gaussian", 500, 4)
    model = AutoKNNRegressor(random_state=0, n_jobs=2)
    with monkeypatch.context() as patch:
        interrupt_at_second_call(patch, Index, "query")
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, X[:, 0])
    assert model.fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9


def test_a_failing_task_stops_the_others():
    started = []

    def task(number):
        started.append(number)
        if number == 1:
            raise OSError("broken")
        while True:
            threads.checkpoint()

    with pytest.raises(OSError, match="broken"):
        threads.run(task, range(100), 2)
    assert len(started) == 2
