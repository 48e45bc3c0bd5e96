import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import nan_euclidean_distances

from nearkin import Index
from nearkin.search.answer_size import Quota
from nearkin.search.generic import GenericEngine
from nearkin.search.inputs import as_table
from nearkin.search.metric import resolve
from tests import oracle

SUMMED = ["euclidean", "sqeuclidean", "manhattan", "hamming", "jaccard", "inner_product", "chebyshev"]


def engine(rows, metric, params=None, weights=None, threads=1, **options):
    rows = as_table(rows, "X")
    return GenericEngine(rows, resolve(metric, 2, params, weights, rows), threads, **options)


def table(kind, n_rows, seed, width=24):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, width))
    if kind == "counts":
        values = np.rint(values)
    elif kind == "tenths":
        values = np.sign(values) / 10
    values *= rng.random(values.shape) < 0.15
    values[::17] = 0
    if kind == "offset":
        values[:, 3] += 1e9
    return values * {"huge": 1e200, "tiny": 1e-162}.get(kind, 1)


def assert_answers(searcher, queries, matrix, rtol=0.0):
    """Both kinds of query agree with a full matrix of distances; to the bit, ties included, unless rtol is given."""
    order = np.argsort(matrix, axis=1, kind="stable")
    expected = np.take_along_axis(matrix, order, 1)
    for k in (1, 7, matrix.shape[1]):
        distances, indices = searcher.nearest(queries, k)
        assert_allclose(distances, expected[:, :k], rtol=rtol, atol=rtol)
        assert_allclose(np.take_along_axis(matrix, indices, 1), distances, rtol=rtol, atol=rtol)
        if not rtol:
            assert_array_equal(indices, order[:, :k])
    assert_array_equal(np.lexsort((indices, distances)), np.indices(indices.shape)[1])
    for k in (1, 7):
        first = searcher.nearest(queries, k)
        assert_array_equal(first[1], indices[:, :k])
    inside = distances <= distances[:, [5]]
    matches = searcher.within(queries, distances[:, 5].copy(), Quota())
    assert_array_equal(matches.counts, inside.sum(axis=1))
    assert_array_equal(matches.indices, indices[inside])
    assert_array_equal(matches.distances, distances[inside])


@pytest.mark.parametrize("kind", ["normal", "counts", "tenths", "offset"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", SUMMED)
def test_sparse_rows_give_the_bits_of_the_definition(metric, weighted, kind):
    X = table(kind, 150, 0)
    Q = np.vstack([table(kind, 20, 1), X[:5]])
    weights = np.random.default_rng(2).random(24) * (np.arange(24) % 5 > 0) if weighted else None
    searcher = engine(sparse.csr_array(X), metric, weights=weights)
    for queries in (Q, sparse.csr_array(Q)):
        assert_answers(searcher, queries, oracle.distances(Q, X, metric, weights=weights))


@pytest.mark.parametrize(
    ("metric", "p"),
    [
        *((name, 2) for name in ("euclidean", "cosine", "seuclidean", "mahalanobis")),
        *(("minkowski", p) for p in (0.5, 3, 200)),
    ],
)
def test_sparse_and_dense_rows_give_the_same_bits(metric, p):
    extremes = ["huge", "tiny"] if metric in ("euclidean", "cosine", "minkowski") else []
    for kind in ["normal", "counts", "tenths", "offset", *extremes]:
        X = table(kind, 150, 0)
        Q = np.vstack([table(kind, 20, 1), X[:5]])
        dense = Index(X, metric, p=p, feature_weights=np.linspace(0, 2, 24))
        distances, indices = dense.query(Q, len(X))
        matrix = np.take_along_axis(distances, np.argsort(indices), 1)
        assert_answers(GenericEngine(sparse.csr_array(X), dense.metric, 1), sparse.csr_array(Q), matrix)


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_sparse_cosine_is_0_for_a_copy_and_1_without_shared_columns(scale):
    X = sparse.csr_array(np.array([[0, 0, 0, 0], [0, 0, 0.3, 0.7], [0.1, 0.9, 0, 0], [0, 0, 3, 0]]) * scale)
    distances, indices = engine(X, "cosine").nearest(X[[2, 0]], 4)
    assert_array_equal(distances, [[0, 1, 1, 1], [1, 1, 1, 1]])
    assert_array_equal(indices, [[2, 0, 1, 3], [0, 1, 2, 3]])


def test_untidy_sparse_queries_are_read_rightly_and_left_alone():
    X = table("normal", 50, 0, width=4)
    Q = sparse.csr_array(([1.0, 0.0, 2.0, 3.0], [3, 1, 0, 3], [0, 4]), shape=(1, 4))
    for metric in ("euclidean", "jaccard"):
        assert_answers(engine(sparse.csr_array(X), metric), Q, oracle.distances([[2, 0, 0, 4]], X, metric))
    assert_array_equal(Q.indices, [3, 1, 0, 3])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_search_holds_neither_dense_rows_nor_all_distances(metric):
    X = sparse.random_array((6000, 200_000), density=1e-4, format="csr", rng=0)
    engine(X[:9], metric).nearest(X[:9], 3)
    tracemalloc.start()
    distances, indices = engine(X, metric).nearest(X[:3000], 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the distances would take 144 MB
    assert_array_equal(indices[:, 0], np.arange(3000))
    assert not distances[:, 0].any()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "jaccard"])
def test_memory_follows_the_stored_cells_and_not_the_width(metric):
    X, Q = table("normal", 12, 0), table("normal", 9, 1)
    X[:, ::5] = 0  # columns that only the queries use
    wide = [
        sparse.csr_array((rows.data, rows.indices.astype(np.int64) << 35, rows.indptr), shape=(rows.shape[0], 2**40))
        for rows in map(sparse.csr_array, (X, Q))
    ]
    assert_answers(engine(wide[0], metric), wide[1], oracle.distances(Q, X, metric))
    assert_array_equal(Index(wide[0] * 0, metric).query(wide[1], 3), oracle.nearest(Q, X * 0, 3, metric))


@pytest.mark.parametrize(
    "metric", ["braycurtis", "canberra", "correlation", "jensenshannon", "dice", "russellrao", "sokalsneath", "yule"]
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rarer_metrics_agree_with_scipy(metric, container):
    X, Q, weights = np.abs(table("normal", 90, 0)), np.abs(table("normal", 20, 1)), np.linspace(0.5, 2, 24)
    if metric in ("dice", "russellrao", "sokalsneath", "yule"):
        matrix = cdist(Q != 0, X != 0, metric, w=weights)
    else:
        matrix = cdist(Q * weights, X * weights, metric)
    matrix[np.isnan(matrix)] = np.inf
    assert_answers(engine(container(X), metric, weights=weights), container(Q), matrix, rtol=1e-12)


def test_correlation_is_0_for_a_copy_and_takes_scipy_s_weights():
    X, w = np.random.default_rng(0).normal(size=(50, 7)), np.arange(7.0)
    assert not engine(X, "correlation").nearest(X, 1)[0].any()
    assert_answers(engine(X, "correlation", {"w": w}), X[:9], cdist(X[:9], X, "correlation", w=w), rtol=1e-12)


def test_indefinite_inverse_covariance_puts_undefined_distances_last():
    X = np.array([[0.0, 3], [2, 1], [1, 0]])
    distances, indices = engine(X, "mahalanobis", {"VI": np.diag([1.0, -1])}).nearest(np.zeros((1, 2)), 3)
    assert_array_equal(distances, [[1, np.sqrt(3), np.inf]])
    assert_array_equal(indices, [[2, 1, 0]])


def test_nan_euclidean_agrees_with_scikit_learn_and_ignores_an_offset():
    rng = np.random.default_rng(0)
    X, Q = (np.where(rng.random((n, 4)) < 0.3, np.nan, rng.integers(0, 9, (n, 4))) for n in (80, 30))
    matrix = np.nan_to_num(nan_euclidean_distances(Q, X), nan=np.inf)
    assert_answers(engine(X + 1e9, "nan_euclidean"), Q + 1e9, matrix, rtol=1e-12)
    marked = engine(np.nan_to_num(X, nan=-1), "nan_euclidean", {"missing_values": -1, "squared": True})
    assert_answers(marked, np.nan_to_num(Q, nan=-1), matrix**2, rtol=1e-12)
    matrix = np.nan_to_num(nan_euclidean_distances(Q[:, 1:] * [1, 2, 3], X[:, 1:] * [1, 2, 3]), nan=np.inf)
    assert_answers(engine(X, "nan_euclidean", weights=[0, 1, 2, 3]), Q, matrix, rtol=1e-12)


def test_callable_gets_float_vectors_in_order_with_its_parameters():
    rng = np.random.default_rng(0)
    X, Q = rng.integers(0, 5, (2, 30, 3)).astype(np.uint8)

    def excess(query, row, floor):
        return np.maximum(query - row, floor).sum()

    matrix = np.maximum((Q[:, None].astype(float) - X) * [1, 2, 4], -1).sum(axis=2)
    assert_answers(engine(X, excess, {"floor": -1}, [1, 2, 4]), Q, matrix)


def test_callable_gets_sparse_rows():
    X, Q = table("counts", 12, 0), table("counts", 3, 1)
    searcher = engine(sparse.csr_array(X), lambda query, row: np.abs(query.toarray() - row.toarray()).sum())
    assert_answers(searcher, Q, oracle.distances(Q, X, "manhattan"))


@pytest.mark.parametrize("tied", [False, True])
def test_true_metric_spares_calls_and_changes_no_answer(tied):
    rng = np.random.default_rng(0)
    X, Q = (np.round(rng.normal(size=(n, 2)), 1 if tied else 9) for n in (600, 40))
    calls = []

    def manhattan(query, row):
        calls.append(1)
        return abs(query[0] - row[0]) + abs(query[1] - row[1])

    searcher = engine(X, manhattan, true_metric=True)
    searcher.nearest(Q, 5)
    assert len(calls) < len(X) * len(Q) / 4
    assert_answers(searcher, Q, oracle.distances(Q, X, "manhattan"))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_precomputed_matrix(dtype):
    matrix = np.asfortranarray(np.random.default_rng(0).integers(0, 9, (20, 60)).astype(dtype))
    assert_answers(engine(np.zeros((60, 60)), "precomputed"), matrix, matrix.astype(float))


def test_precomputed_graph_has_only_its_stored_entries():
    graph = sparse.csr_array(([2.0, 0.0, 2.0, 5.0, 1.0], [3, 2, 0, 1, 3], [0, 3, 5]), shape=(2, 4))
    searcher = engine(np.zeros((4, 4)), "precomputed")
    assert_array_equal(searcher.nearest(graph, 2), [[[0, 2], [1, 5]], [[2, 0], [3, 1]]])
    matches = searcher.within(graph, np.array([2, 0.5]), Quota())
    assert (matches.counts.tolist(), matches.indices.tolist()) == ([3, 0], [2, 0, 3])
    assert_array_equal(graph.indices, [3, 2, 0, 1, 3])
    with pytest.raises(ValueError, match="3 neighbors per samples are required, but some samples have only 2"):
        searcher.nearest(graph, 3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_negative_precomputed_distances_are_refused(container):
    searcher, queries = engine(np.zeros((2, 2)), "precomputed"), container([[1.0, -1.0]])
    with pytest.raises(ValueError, match="Negative values"):
        searcher.nearest(queries, 1)
    with pytest.raises(ValueError, match="Negative values"):
        searcher.within(queries, np.ones(1), Quota())


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "canberra", "nan_euclidean"])
def test_batch_size_and_threads_change_no_bit(metric):
    X, Q = sparse.csr_array(table("tenths", 6000, 0)), table("tenths", 100, 1)
    together = engine(X, metric, threads=3).nearest(Q, 5)
    searcher = engine(X, metric)
    for number in (0, 1, 50, 99):
        assert_array_equal(searcher.nearest(Q[[number]], 5), [part[[number]] for part in together])
