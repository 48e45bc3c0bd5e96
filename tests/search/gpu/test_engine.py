"""The engine against the oracle, on cases small enough for the interpreter."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered", "ignore:invalid value encountered")

BIT_FOR_BIT = ("euclidean", "sqeuclidean", "manhattan")


def gaussian(n_rows, width, n_queries=9, dtype=np.float64):
    values = np.random.default_rng(n_rows + width).normal(size=(n_rows + n_queries, width)).astype(dtype)
    return values[:n_rows], values[n_rows:]


def check(build, X, Q, k, metric="euclidean", **params):
    distances, indices = build(X, metric, **params).nearest(Q, k)
    expected, rows = oracle.nearest(Q, X, k, metric, **params)
    assert (distances.dtype, indices.dtype) == (np.float64, np.int64)
    assert_array_equal(indices, rows)
    if metric in BIT_FOR_BIT:
        assert_array_equal(distances, expected)
    else:
        assert_allclose(distances, expected, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("width", [1, 17, 131])
def test_odd_widths_are_answered_by_the_first_filter(build, rungs, metric, width):
    check(build, *gaussian(301, width, dtype=np.float32), 4, metric)
    assert rungs == [("TensorFilter" if metric == "euclidean" else "DirectFilter", 9, 9)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["sqeuclidean", "seuclidean", "mahalanobis", "cosine", "manhattan"])
def test_metrics(build, rungs, metric, weighted):
    X, Q = (values * [1, 50, 0.1, 3, 1] + 2 for values in gaussian(300, 5))
    check(build, X, Q, 5, metric, weights=np.array([2, 0.1, 7, 0, 1]) if weighted else None)
    assert len(rungs) == 1


@pytest.mark.parametrize(
    ("row_type", "query_type"),
    [("float16", "float16"), ("float32", "float64"), ("uint8", "float32"), ("int64", "int8"), ("bool", ">f4")],
)
def test_types(build, row_type, query_type):
    X, Q = (np.abs(values) * 20 * (values > -0.3) for values in gaussian(200, 12))
    check(build, X.astype(row_type), Q.astype(query_type), 3)


@pytest.mark.parametrize(("n_rows", "k"), [(1, 1), (16, 1), (129, 8), (129, 9), (140, 140), (700, 40)])
def test_any_k(build, n_rows, k):
    check(build, *gaussian(n_rows, 3, n_queries=3), k)


def test_several_blocks_of_queries_and_runs_of_tiles(build, monkeypatch):
    from nearkin.search.gpu import filters

    launch = filters._tensor_launch(1 << 20, 3)._replace(tiles=2)
    monkeypatch.setattr(filters, "_tensor_launch", lambda *_: launch)
    for metric in ("euclidean", "manhattan"):
        check(build, *gaussian(600, 3, n_queries=70), 2, metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "mahalanobis"])
def test_an_offset_costs_neither_digits_nor_the_filter(build, rungs, metric):
    X, Q = gaussian(300, 3)
    params = {"VI": np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2.0]])} if metric == "mahalanobis" else {}
    check(build, X + 1e9, Q + 1e9, 4, metric, **params)
    assert len(rungs) == 1


def test_mahalanobis_keeps_neighbours_that_differ_where_it_does_not_look(build):
    X, Q = gaussian(300, 2)
    X += np.random.default_rng(0).normal(size=(300, 1)) * 1e15
    engine = build(X, "mahalanobis", VI=np.array([[1, -1], [-1, 1.0]]))
    assert_array_equal(engine.nearest(Q, 3)[1], engine.nearest(Q, 300)[1][:, :3])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_scales_whose_squares_leave_float64(build, rungs, metric, scale):
    X, Q = gaussian(200, 3, n_queries=3)
    distances, indices = build(X * scale, metric).nearest(Q * scale, 3)
    expected, rows = oracle.nearest(Q, X, 3, metric)
    assert_array_equal(indices, rows)
    assert_allclose(distances, expected * (1 if metric == "cosine" else scale), rtol=1e-11)
    assert len(rungs) == 1


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_squared_distances_that_leave_float64_tie(build, scale):
    X, Q = gaussian(200, 3, n_queries=2)
    check(build, X * scale, Q * scale, 3, "sqeuclidean")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_outliers_slow_only_themselves(build, rungs, metric):
    X, Q = gaussian(300, 3)
    X[[5, 77, 200]] *= [[1e6], [1e30], [-1e100]]
    Q[:2] = X[77] * 1.5, X[5] + 1
    check(build, X, Q, 3, metric)
    assert rungs[0][2] >= 7


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_ties_go_by_row_number(build, metric):
    rng = np.random.default_rng(0)
    check(build, rng.integers(4, size=(500, 5)) / 10, rng.integers(4, size=(9, 5)) / 10, 7, metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_equal_rows_overflow_every_filter(build, rungs, metric):
    check(build, np.full((200, 2), 0.3), np.array([[0.3, 0.3], [1, 2]]), 3, metric)
    assert rungs[-1] == (None, 2, 2)


def test_tight_clusters_go_down_the_ladder_and_get_the_same_bits(build, rungs):
    X, Q = gaussian(1200, 3, n_queries=6)
    for values in (X, Q):
        values[0::3] = values[0::3] * 1e-4 + 5
        values[1::3] = values[1::3] * 1e-12 - 5
    check(build, X, Q, 2)
    assert rungs == [("TensorFilter", 6, 2), ("TensorFilter", 4, 0), ("DirectFilter", 4, 2), (None, 2, 2)]


def test_crowded_groups_are_tried_again_smaller(build, rungs):
    X, Q = gaussian(4200, 2, n_queries=2)
    X[:150] = X[:150] * 1e-5 + Q[0]
    check(build, X, Q, 1)
    assert rungs == [("TensorFilter", 2, 1), ("TensorFilter", 1, 1)]


def test_a_column_of_weight_zero_may_hold_anything(build):
    X, Q = gaussian(200, 3)
    X[:, 0], Q[:, 0] = np.where(X[:, 0] < 0.5, -1e308, 1e308), 0
    check(build, X, Q, 3, weights=np.array([0, 1, 1]))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis", "manhattan"])
def test_a_row_is_at_zero_from_its_copy(build, metric):
    X = gaussian(200, 5, dtype=np.float32)[0] + 100
    distances, indices = build(X, metric).nearest(X[::20].astype(np.float64), 1)
    assert_array_equal(distances, 0)
    assert_array_equal(indices[:, 0], range(0, 200, 20))


def test_zero_vectors_are_at_cosine_distance_one_and_do_not_pass_for_near(build, rungs):
    X, Q = gaussian(600, 33, n_queries=4)
    X[::50] = Q[0] = 0
    check(build, X, Q, 3, "cosine")
    assert rungs[0] == ("TensorFilter", 4, 3)


def test_zero_vectors_can_be_the_nearest(build):
    X, Q = gaussian(200, 3)
    X[[7, 150]] = 0
    check(build, np.abs(X), -np.abs(Q), 3, "cosine")


def test_tensors_give_tensors_on_their_device(build, torch, device):
    X, Q = (torch.tensor(values, device=device).bfloat16() for values in gaussian(200, 3))
    distances, indices = build(X.T.contiguous().T.requires_grad_()).nearest(Q.requires_grad_(), 3)
    assert distances.device == indices.device == device
    expected = oracle.nearest(Q.tolist(), X.tolist(), 3)
    assert (distances.tolist(), indices.tolist()) == (expected[0].tolist(), expected[1].tolist())


def test_the_engine_owns_its_rows_and_leaves_the_random_state_alone(build, torch, device):
    rows = gaussian(50, 3)[0]
    X = torch.tensor(rows, device=device)
    torch.manual_seed(1)
    expected = torch.rand(1, device=device)
    torch.manual_seed(1)
    engine = build(X)
    X.zero_()
    engine.host_rows().fill(0)
    assert_array_equal(engine.host_rows(), rows)
    assert torch.rand(1, device=device) == expected


def test_no_queries(build):
    distances, indices = build(np.ones((5, 3))).nearest(np.ones((0, 3)), 2)
    assert distances.shape == indices.shape == (0, 2)


def test_threads_share_an_engine(build):
    X, Q = gaussian(200, 3)
    engine = build(X)
    with ThreadPoolExecutor(3) as pool:
        parts = list(pool.map(lambda part: engine.nearest(part, 2)[1], np.split(Q, 3)))
    assert_array_equal(np.vstack(parts), oracle.nearest(Q, X, 2)[1])
