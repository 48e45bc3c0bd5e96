"""A local Dask cluster of one-thread worker processes, beside the local index.

``python -m benchmarks.cluster scaling`` times a large batch on one worker, on two, and locally on two threads.
``python -m benchmarks.cluster parquet FOLDER`` writes 4 GB of rows to Parquet files in a temporary folder under
FOLDER, searches them, and prints the memory of the client and the workers.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import psutil
from distributed import Client, LocalCluster

import nearkin
from benchmarks.harness import best_time, print_header, print_row
from nearkin.distributed import Index

K = 10


@contextmanager
def workers(count: int) -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def gaussian(count: int, width: int, chunk: int) -> da.Array:
    return da.random.default_rng(0).standard_normal((count, width), dtype=np.float32, chunks=(chunk, width))


def queries(count: int, width: int) -> np.ndarray:
    return np.random.default_rng(1).standard_normal((count, width), dtype=np.float32)


def scaling() -> None:
    print_header("Rows", "Queries", "Local, s", "1 worker, s", "2 workers, s", "1 ÷ 2 workers", "2 workers ÷ local")
    for count, width, n_queries in ((1_000_000, 64, 5000), (500_000, 128, 5000), (200_000, 128, 15_000)):
        X, Q = gaussian(count, width, count // 10), queries(n_queries, width)
        local = nearkin.Index(X.compute(), n_jobs=2)
        local.query(Q[:200], K)
        local_time, expected = best_time(partial(local.query, Q, K), budget=4)
        times = []
        for n_workers in (1, 2):
            with workers(n_workers):
                index = Index(X)
                index.query(Q[:200], K)
                seconds, found = best_time(partial(index.query, Q, K), budget=4)
            np.testing.assert_array_equal(found, expected)
            times.append(seconds)
        one, two = times
        print_row(f"{count:,} × {width}", f"{n_queries:,}", local_time, one, two, one / two, two / local_time)


def memory() -> tuple[float, float]:
    """This process's present and peak resident memory, in MB."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return psutil.Process().memory_info().rss / 1e6, peak / 1e6


def parquet(parent: str) -> None:
    count, width = 16_000_000, 64
    X, Q = gaussian(count, width, 250_000), queries(1000, width)
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        with workers(2):
            frame = dd.from_dask_array(X, columns=[f"x{column}" for column in range(width)])
            frame.to_parquet(folder, write_index=False, compression=None, use_dictionary=False)
        with workers(2) as client:
            start = time.perf_counter()
            index = Index(dd.read_parquet(folder))
            print(f"Fit on {X.nbytes / 1e9:.1f} GB: {time.perf_counter() - start:.1f} s, {len(index.shards)} shards")
            distances, rows = index.query(X[-3:].compute(), 1)
            assert not distances.any() and rows.ravel().tolist() == list(range(count - 3, count))
            for size in (1, len(Q)):
                print(f"{size} queries: {best_time(partial(index.query, Q[:size], K), budget=7)[0]:.3f} s")
            print("Most copies of a shard:", max(map(len, client.who_has(index.shards).values())))
            print_header("Process", "MB now", "Peak MB")
            for name, figures in [("client and scheduler", memory()), *client.run(memory).items()]:
                print_row(name, *map(round, figures))


if __name__ == "__main__":
    {"scaling": scaling, "parquet": parquet}[sys.argv[1]](*sys.argv[2:])
