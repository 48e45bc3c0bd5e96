import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearkin
from nearkin.distributed import Index, shards
from tests import oracle

rng = np.random.default_rng(0)
SMOOTH = rng.normal(size=(330, 4))
TIED = rng.integers(0, 3, (330, 4)).astype(float)
CHUNKINGS = [(300,), (150, 150), (1, 0, 2, 200, 0, 97), (20,) * 15]
COVARIANCE = np.cov(rng.normal(size=(4, 9)))
METRICS = [
    *((name, {}) for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming", "jaccard", "cosine")),
    ("inner_product", {}),
    ("haversine", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 0.5}),
    ("euclidean", {"feature_weights": [1, 0, 2.5, 0.1]}),
    ("seuclidean", {"metric_params": {"V": [1, 2, 3, 4]}}),
    ("mahalanobis", {"metric_params": {"V": COVARIANCE}}),
]


def chunked(X, lengths):
    return da.from_array(X, chunks=(lengths, *X.shape[1:]))


def assert_same(found, expected):
    for mine, theirs in zip(found, expected, strict=True):
        assert (type(mine), mine.dtype, mine.shape) == (np.ndarray, theirs.dtype, theirs.shape)
        for first, second in zip(mine, theirs, strict=True):
            assert_array_equal(first, second)


@pytest.mark.parametrize("case", range(len(METRICS)), ids=[name for name, _ in METRICS])
def test_answers_are_the_local_bits(client, case):
    metric, options = METRICS[case]
    for shift, table in enumerate((SMOOTH, TIED)):
        table = table[:, :2] if metric == "haversine" else table
        X, Q = table[:300], table[290:]
        local = nearkin.Index(X, metric, **options)
        index = Index(chunked(X, CHUNKINGS[(case + 2 * shift) % 4]), metric, **options)
        expected = local.query(Q, 9)
        assert_same(index.query(Q, 9), expected)
        assert_same(index.query_radius(Q, expected[0][:, 4]), local.query_radius(Q, expected[0][:, 4]))


def test_many_shards_with_fewer_rows_than_k(client, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_BYTES", 1)
    index = Index(da.from_array(TIED[:60], chunks=(3, 2)))
    assert (len(index), len(index.shards)) == (60, 20)
    for k in (7, 60):
        assert_same(index.query(TIED[300:], k), oracle.nearest(TIED[300:], TIED[:60], k))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_variances_are_estimated_over_all_shards(client, metric):
    table = np.sort(SMOOTH, axis=0) * [1, 10, 100, 1] + SMOOTH[::-1] + [0, 0, 0, 1e9]
    X, Q = table[:300], table[300:]
    distances, indices = Index(chunked(X, CHUNKINGS[2]), metric).query(Q, 5)
    expected = nearkin.Index(X, metric).query(Q, 5)
    assert_allclose(distances, expected[0], rtol=1e-12)
    assert_array_equal(indices, expected[1])
    with pytest.raises(ValueError, match=r"constant|variances"):
        Index(chunked(X * [1, 1, 0, 1] + 0.1, CHUNKINGS[2]), metric)


def test_dask_queries_give_lazy_results(client):
    X, Q = TIED[:300], TIED[300:]
    index, local = Index(chunked(X, CHUNKINGS[3])), nearkin.Index(X)
    known = chunked(Q, (10, 0, 20))
    for queries in (known, known[known[:, 0] > -1], dd.from_pandas(pd.DataFrame(Q), npartitions=3)):
        lazy = index.query(queries, 4)
        assert all(isinstance(part, da.Array) and part.shape[1] == 4 for part in lazy)
        assert_same(dask.compute(*lazy), local.query(Q, 4))
    assert index.query(chunked(Q, (10, 20)), 4)[0].chunks == ((10, 20), (4,))
    assert_same(dask.compute(*index.query_radius(known, 1)), local.query_radius(Q, 1))
    assert_same(index.query(Q[:0], 4), (np.empty((0, 4)), np.empty((0, 4), np.int64)))


def test_filtered_parquet_files_with_weights_by_name(client, tmp_path):
    frame = pd.DataFrame(SMOOTH, columns=list("abcd")).sort_values("a").astype({"b": "float32"})
    dd.from_pandas(frame.reset_index(drop=True), npartitions=6).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    index = Index(rows[rows.a > 0], feature_weights={"c": 3})
    assert_same(index.query(frame, 3), nearkin.Index(frame[frame.a > 0], feature_weights={"c": 3}).query(frame, 3))


def test_rows_in_memory_sparse_rows_and_added_rows(client):
    X, Q = TIED[:300], TIED[300:]
    expected = oracle.nearest(Q, X, 6)
    assert_same(Index(X[:200].tolist()).add(chunked(X[200:], (30, 70))).add(X[:0]).query(Q.tolist(), 6), expected)
    assert_same(Index(chunked(X, CHUNKINGS[2]).map_blocks(sparse.csr_array)).query(sparse.csr_array(Q), 6), expected)


@pytest.mark.parametrize(("metric", "value"), [("euclidean", np.nan), ("seuclidean", np.inf), ("haversine", 50)])
def test_a_bad_value_gives_the_local_error(client, metric, value):
    X = TIED[:300, :2].copy()
    index = Index(X, metric)
    X[[237, 290], 0] = value
    rows = chunked(X, CHUNKINGS[3])
    for attempt, local_attempt in [
        (lambda: Index(rows[rows[:, 1] > -1], metric), lambda: nearkin.Index(X, metric)),
        (lambda: index.query(X), lambda: nearkin.Index(TIED[:, :2], metric).query(X)),
        (lambda: index.query(rows[:250])[0].compute(), lambda: nearkin.Index(TIED[:, :2], metric).query(X)),
    ]:
        with pytest.raises(ValueError, match="row 237") as error:
            attempt()
        with pytest.raises(ValueError, match="row 237") as local_error:
            local_attempt()
        assert str(error.value) == str(local_error.value)


def test_bad_arguments(client):
    rows = chunked(TIED[:300], CHUNKINGS[1])
    index = Index(rows)
    for attempt, message in [
        (lambda: Index(rows[rows[:, 0] > 9]), "X has no rows"),
        (lambda: Index(rows[:, 0]), "two-dimensional"),
        (lambda: Index(rows, "euclidian"), "Did you mean 'euclidean'"),
        (lambda: Index(rows, "precomputed"), "local classes"),
        (lambda: Index(rows, algorithm="octree"), "algorithm must be"),
        (lambda: Index(dd.from_pandas(pd.DataFrame({"a": ["x", "y"]}), npartitions=2)), "numbers only"),
        (lambda: index.query(rows[:, :3]), "Q has 3 columns, but the index has 4"),
        (lambda: index.query(rows, 301), r"number of rows \(300\)"),
        (lambda: index.query_radius(rows, np.ones(300)), "one number"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(index)
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        index.query(TIED)


def test_without_a_client_the_error_says_how_to_start_one():
    with pytest.raises(RuntimeError, match=r"client = Client\(\)"):
        Index(chunked(TIED[:300], CHUNKINGS[1]))
