"""Where shards live, and what happens when their workers die."""

import os
import time

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.distributed import Index
from tests import oracle

rng = np.random.default_rng(0)
X, Q = rng.integers(0, 4, (400, 3)), rng.integers(0, 4, (30, 3))


def holders(client, index):
    found = client.who_has(index.shards)
    return [list(found[shard.key]) for shard in index.shards]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_rows_on_one_worker_are_shared_out_and_held_once(client):
    first = next(iter(client.nthreads()))
    rows = client.persist(da.from_array(X, chunks=(50, 3)) + 0, workers=[first])
    index = Index(rows)
    assert sorted(holders(client, index)) == sorted([worker] for worker in client.nthreads())
    assert [len(shard.index) for shard in client.gather(index.shards)] == [200, 200]
    keys = {shard.key for shard in index.shards}
    del rows
    wait_until(lambda: set().union(*client.has_what().values()) == keys)
    del index
    wait_until(lambda: not any(client.has_what().values()))


@pytest.mark.parametrize("lazy", [False, True])
def test_an_idle_worker_takes_no_copy_of_a_busy_one_s_shard(client, lazy, monkeypatch):
    def slow(query, row):
        time.sleep(0.2)
        return abs(query[0] - row[0])

    monkeypatch.setattr("nearkin.distributed.queries._BATCH_NEIGHBORS", 1)
    index = Index(np.zeros((1, 3)), slow)
    before = holders(client, index)
    client.amm.stop()  # it would tidy the evidence away
    try:
        distances = dask.compute(*index.query(da.from_array(Q[:10], chunks=(1, 3)) if lazy else Q[:10]))[0]
        assert holders(client, index) == before
    finally:
        client.amm.start()
    assert_array_equal(distances, Q[:10, :1])


def test_workers_die_between_queries_and_during_one(client, tmp_path):
    trigger = tmp_path / "die"

    def manhattan(query, row):
        try:
            trigger.unlink()
        except FileNotFoundError:
            return np.abs(query - row).sum()
        os._exit(1)

    index = Index(da.from_array(X, chunks=(50, 3)), manhattan)
    expected = oracle.nearest(Q, X, 5, "manhattan")
    lazy = index.query(da.from_array(Q, chunks=(10, 3)), 5)
    victim = holders(client, index)[0][0]
    client.restart_workers([victim])
    assert_array_equal(index.query(Q, 5), expected)

    trigger.touch()
    assert_array_equal(index.query(Q, 5), expected)
    assert not trigger.exists()
    assert_array_equal(dask.compute(*lazy), expected)
    assert all(len(workers) == 1 for workers in holders(client, index))


def test_searches_follow_shards_that_dask_moves():
    """On a cluster of its own, as a retired worker does not reliably come back."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        index = Index(da.from_array(X, chunks=(50, 3)))
        first, second = holders(client, index)
        client.retire_workers(first, close_workers=False, remove=False)
        assert_array_equal(index.query(Q, 5), oracle.nearest(Q, X, 5))
        assert all(second[0] in workers for workers in holders(client, index))


def test_workers_that_an_adaptive_cluster_adds_take_their_share_of_the_shards():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        cluster.adapt(minimum=1, maximum=2, interval="1h")
        index, expected = Index(da.from_array(X, chunks=(50, 3))), oracle.nearest(Q, X, 5)
        lazy = index.query(da.from_array(Q, chunks=(3, 3)), 5)
        cluster.scale(2)
        client.wait_for_workers(2, timeout=120)
        wait_until(lambda: sorted(holders(client, index)) == sorted([worker] for worker in client.nthreads()))
        assert_array_equal(dask.compute(*lazy), expected)
        assert_array_equal(index.query(Q, 5), expected)
        assert all(len(workers) == 1 for workers in holders(client, index))
