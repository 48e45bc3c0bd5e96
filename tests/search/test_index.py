"""What ``Index`` promises beyond its answers: errors, memory, ownership and plans."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from nearkin import Index
from nearkin.kernels.collectors import Collector
from tests import oracle
from tests.search.cases import table

X, Q = table("gaussian", 50, 3)


def changed(table, row, column, value):
    table = table.copy()
    table[row, column] = value
    return table


def planner(index):
    return index._parts[0].engine.planner


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Index(changed(X, 7, 2, np.nan)), "X contains NaN at row 7, column 2"),
        (lambda: Index(changed(X, 7, 2, np.inf), copy=False), "X contains infinity at row 7, column 2"),
        (lambda: Index(changed(np.ones((90_000, 3)), 80_000, 1, np.nan)), "row 80000, column 1"),
        (lambda: Index(X).query(changed(Q, 4, 0, -np.inf)), "Q contains infinity at row 4, column 0"),
        (lambda: Index(X).query(changed(Q, 4, 0, np.nan).astype("f2")), "Q contains NaN at row 4"),
        (lambda: Index(X).add(changed(Q, 4, 0, np.nan)), "rows contains NaN at row 4"),
        (lambda: Index(np.ma.masked_less(X, 0)), "masked"),
        (lambda: Index(X[:0]).query(Q), "no rows"),
        (lambda: Index(X[:, :0]), "no columns"),
        (lambda: Index(X[0]), "two-dimensional"),
        (lambda: Index([[1, 2], [3]]), "equal length"),
        (lambda: Index([["a"]]), "real numbers"),
        (lambda: Index(X * 1j), "real numbers"),
        (lambda: Index(pd.DataFrame({"a": [1], "b": ["x"]})), "numbers only"),
        (lambda: Index(X).query(Q, 0), r"between 1 and the number of rows \(50\), got 0"),
        (lambda: Index(X).query(Q, 51), "got 51"),
        (lambda: Index(X).query(Q, 2.0), "whole number"),
        (lambda: Index(X).query(Q[:, :2]), "2 columns, but the index has 3"),
        (lambda: Index(X).query_radius(Q, [1, 2]), "one for each of the 31 queries"),
        (lambda: Index(X).query_radius(Q, np.nan), "NaN"),
        (lambda: Index(X, "euclidian"), "Did you mean 'euclidean'"),
        (lambda: Index(X, algorithm="kdtree"), "algorithm must be one of"),
        (lambda: Index(X, n_jobs=0), "n_jobs"),
        (lambda: Index(X, "minkowski", p=0), "greater than 0"),
        (lambda: Index(X, "minkowski", "kd_tree", p=0.5), "triangle inequality"),
        (lambda: Index(X, "inner_product", "ball_tree"), "cannot serve metric='inner_product'"),
        (lambda: Index(sparse.csr_array(X), algorithm="kd_tree"), "sparse"),
        (lambda: Index(X, metric_params={"VI": 1}), "takes only w"),
        (lambda: Index(X, feature_weights=[1, -1, 1]), "-1 for column 1"),
        (lambda: Index(X, feature_weights=[1, 1]), "each of the 3 columns"),
        (lambda: Index(X, feature_weights={"a": 1}), "needs a data frame"),
        (lambda: Index(pd.DataFrame(X, columns=["age", "b", "c"]), feature_weights={"agee": 2}), "mean 'age'"),
        (lambda: Index(X, "hamming", feature_weights=[0, 0, 0]), "weight above 0"),
        (lambda: Index(X[:, [0, 1, 1]], "mahalanobis"), "singular"),
        (lambda: Index(X * [1, 0, 1] + 0.1, "seuclidean"), "column 1 is 0"),
        (lambda: Index(X, "haversine"), "2 dimensions"),
        (lambda: Index([[0.5, 1], [48.9, 2.3]], "haversine"), "row 1 of X has the latitude 48.9"),
        (lambda: Index(X[:, :2], "haversine").query([[48.9, 2.3]]), "degrees"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_answer_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="GiB"):
        Index(np.arange(2e6)[:, None]).query(np.zeros((2_000_000, 1)), 2_000_000)


def test_types_and_no_queries():
    for count, k in ((0, 3), (1, 3), (31, 40)):
        distances, rows = Index(X.tolist()).query(Q[:count], k)
        assert (distances.dtype, rows.dtype, rows.shape) == (np.float64, np.int64, (count, k))
        assert distances.flags.c_contiguous and distances.flags.writeable
    assert [len(part) for part in Index(X).query_radius(Q[:0], 1)] == [0, 0]


def test_query_radius_gives_an_array_for_each_query():
    distances, rows = Index([[0], [1], [2], [1]]).query_radius([[1], [9], [0]], [1, 1, np.inf])
    assert [part.tolist() for part in rows] == [[1, 3, 0, 2], [], [0, 1, 3, 2]]
    assert distances[0].tolist() == [0, 0, 1, 1]


def test_sparse_queries_against_dense_rows():
    assert_array_equal(Index(X).query(sparse.csr_array(Q), 4), Index(X).query(Q, 4))
    assert_array_equal(Index(X).matches(sparse.csr_array(Q), 1).indices, Index(X).matches(Q, 1).indices)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_scipy_w_is_feature_weights_to_the_power_p(p):
    w = np.array([4, 0, 0.25])
    distances, _ = Index(X, "minkowski", p=p, metric_params={"w": w}).query(Q, 5)
    assert_allclose(distances, np.sort(cdist(Q, X, "minkowski", p=p, w=w))[:, :5], rtol=1e-13)


def test_feature_weights_by_name():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    assert_array_equal(Index(frame, feature_weights={"c": 3}).query(Q, 4), oracle.nearest(Q, X, 4, weights=[1, 1, 3]))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_estimates_are_those_of_the_fitted_rows_and_stay(metric):
    more = Q * [1, 50, 3]
    estimates = {"V": X.var(axis=0, ddof=1)} if metric == "seuclidean" else {"VI": np.linalg.inv(np.cov(X.T))}
    index = Index(X, metric).add(more)
    expected = np.sort(cdist(Q, np.vstack([X, more]), metric, **estimates))[:, :60]
    assert_allclose(index.query(Q, 60)[0], expected, rtol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(index)).query(Q, 60), index.query(Q, 60))


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree"])
def test_add_answers_as_one_index_and_keeps_few_parts(algorithm):
    rows, queries = table("codes", 3000, 4)
    index = Index(rows[:5].astype(np.int8), algorithm=algorithm)
    for block in np.split(rows[5:], np.arange(0, 2995, 13)):
        index.add(block)
    assert len(index) == 3000 and 1 < len(index._parts) <= 8
    assert_array_equal(index.rows, rows)
    assert_array_equal(index.query(queries, 40), oracle.nearest(queries, rows, 40))
    for own, whole in zip(index.matches(queries, 1.5), Index(rows).matches(queries, 1.5), strict=True):
        assert_array_equal(own, whole)


def test_callers_arrays_are_neither_kept_nor_changed():
    rows, queries = X.copy(), Q.copy()
    index = Index(rows)
    rows[:] = 0
    assert_array_equal(index.query(queries, 3), oracle.nearest(Q, X, 3))
    Index(rows, copy=False).query(queries)
    assert_array_equal(queries, Q)
    assert rows.flags.writeable and queries.flags.writeable


def test_copy_false_searches_a_memory_map_in_place(tmp_path):
    rows, queries = table("gaussian", 5000, 64, n_queries=200)
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    index = Index(mapped, algorithm="brute", n_jobs=1, copy=False)
    assert_array_equal(index.query(queries, 3)[1][:9], oracle.nearest(queries[:9], rows, 3)[1])
    assert np.shares_memory(index.rows, mapped)
    assert 0 < planner(index).nbytes < rows.nbytes / 4


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize(
    ("kind", "width"), [("gaussian", 1), ("heavy tails", 40), ("duplicates", 300), ("clusters", 300)]
)
def test_index_is_at_most_twice_the_data(algorithm, kind, width):
    rows, queries = table(kind, 6000, width, n_queries=300)
    rows = rows.astype(np.float32)
    index = Index(rows, algorithm=algorithm)
    index.query(queries, 5)
    assert index.nbytes <= 2 * rows.nbytes + 32 * len(rows)
    assert_array_equal(index.rows, rows)


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
@pytest.mark.parametrize("kind", ["gaussian", "sorted", "offset", "tiny", "clusters"])
def test_trees_prune(algorithm, kind):
    rows, queries = table(kind, 50_000, 2)
    visits = planner(Index(rows, algorithm=algorithm)).tree.collect(queries, Collector.empty(len(queries), 5))
    assert visits < 40 * len(queries)


def test_one_large_group_of_equal_rows_is_searched_once():
    rows, _ = table("gaussian", 20_000, 3)
    rows[::7] = 0
    distinct, groups = Index(rows).distinct()
    assert len(distinct) == 20_000 - len(rows[::7]) + 1
    assert_array_equal(distinct.rows[groups.group_of_row], rows)
    assert_array_equal(Index(rows).query([[0, 0, 0]], 4)[1], [[0, 7, 14, 21]])


def test_index_imports_neither_scikit_learn_nor_torch():
    code = (
        "import nearkin, sys; nearkin.Index([[1.0]]).query([[2.0]]); assert not {'sklearn', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("place", [(0, 0), (1500, 3), (2999, 6)])
def test_a_bad_value_is_found_anywhere_and_a_huge_one_is_not_bad(order, place):
    rows = np.full((3000, 7), 1e30, np.float32, order)
    index = Index(rows)
    rows[place] = np.nan
    for call in (Index, index.query):
        with pytest.raises(ValueError, match=f"NaN at row {place[0]}, column {place[1]}"):
            call(rows)


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_a_long_radius_search(algorithm):
    rows, queries = table("gaussian", 20_000, 12, n_queries=1000)
    matches, inside = Index(rows, algorithm=algorithm).matches(queries, 2), oracle.distances(queries[:9], rows) <= 2
    assert_array_equal(matches.counts[:9], inside.sum(axis=1))
