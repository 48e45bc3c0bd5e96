import os
from unittest import mock

import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package", autouse=True)
def environment():
    """A local cluster leaves its workers' variables in this process's environment, where later tests would see them."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes with Dask's default settings, work stealing among them."""
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client
