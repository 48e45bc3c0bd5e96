"""Every searcher × metric × kind of data × type gives the oracle's answer, and all give the same bits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import Index
from nearkin.kernels.collectors import Collector
from nearkin.search.plans import Route
from tests import oracle
from tests.search.cases import KINDS, METRICS, indexes, table

# The oracle computes these with the very operations of the definition.
BIT_EXACT = (
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "hamming",
    "jaccard",
    "inner_product",
    "gower",
    "dtw",
)
# One metric for each kind of score that a self-join turns round.
JOINED = ("euclidean", "manhattan", "cosine", "jaccard")
# One metric for each kind of tile and of gather also runs with bounds checks.
BOUNDS_CHECKED = [
    pytest.param(
        case,
        marks=[pytest.mark.bounds] * (case in ("euclidean", "manhattan", "jaccard", "mahalanobis", "gower", "dtw")),
    )
    for case in METRICS
]


def check(X, Q, case="euclidean", ks=(1, 7, 60), weights=None, **options):
    metric, params = case.partition("-")[0], METRICS[case]
    searchers = dict(indexes(X, metric, feature_weights=weights, **params, **options))
    direct = searchers["direct"]

    distances, rows = direct.query(Q, len(X))
    estimates = {key: value for key, value in direct.metric.params.items() if key != "p"}
    expected = oracle.distances(Q, X, metric, weights=weights, **params, **estimates)
    if metric in BIT_EXACT:
        assert_array_equal(distances, np.take_along_axis(expected, rows, 1))
    else:
        rtol = 1e-6 if metric == "mahalanobis" else 1e-12
        assert_allclose(distances, np.take_along_axis(expected, rows, 1), rtol=rtol, atol=1e-13 * (metric == "cosine"))
    assert_array_equal(np.lexsort((rows, distances)), np.broadcast_to(np.arange(len(X)), rows.shape))
    assert_array_equal(np.sort(rows), np.broadcast_to(np.arange(len(X)), rows.shape))

    radii = distances[np.arange(len(Q)), np.arange(len(Q)) ** 2 % len(X)]  # each reaches a row exactly
    inside = distances <= radii[:, None]
    for name, index in searchers.items():
        for k in {min(k, len(X)) for k in ks}:
            found = index.query(Q, k)
            assert_array_equal(found[1], rows[:, :k], f"{name}, k={k}")
            assert_array_equal(found[0], distances[:, :k], f"{name}, k={k}")
        matches = index.matches(Q, radii)
        assert_array_equal(matches.counts, inside.sum(axis=1), name)
        assert_array_equal(matches.indices, rows[inside], name)
        assert_array_equal(matches.distances, distances[inside], name)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", BOUNDS_CHECKED)
def test_metric_on_kind_of_data(case, kind):
    for width in (2,) if case == "haversine" else (3, 21):
        X, Q = table(kind, 700, width)
        if case == "haversine":
            X, Q = np.fmod(X, 6), np.fmod(Q, 6)
        options = {}
        if case in ("seuclidean", "mahalanobis") and kind in ("all equal", "outlier", "clusters"):  # singular
            options["metric_params"] = {"V": np.arange(1.0, width + 1) if case == "seuclidean" else np.eye(width) + 1}
        check(X, Q, case, **options)


@pytest.mark.parametrize("case", [case for case in METRICS if case not in ("haversine", "dtw")])
def test_feature_weights(case):
    for kind in ("offset", "codes"):
        X, Q = table(kind, 500, 6)
        check(X, Q, case, weights=np.array([0, 1e-3, 1, 2.5, 0, 40]))


@pytest.mark.bounds
@pytest.mark.parametrize("kind", ["gaussian", "offset", "heavy tails", "far queries", "codes"])
@pytest.mark.parametrize("share", [0.03, 0.5])
@pytest.mark.parametrize("case", ["nan_euclidean", "gower"])
def test_rows_with_gaps(case, share, kind):
    X, Q = table(kind, 900, 11)
    rng, options = np.random.default_rng(0), {}
    if case == "gower":
        X[:, 7:], Q[:, 7:] = (rng.integers([1, 3, 9, 70], size=(len(part), 4)) * 0.3 for part in (X, Q))
        options = {"metric_params": {"categorical": [8, 9, 10]}}
        Q[::4, 7:] += 0.1
    complete = X.copy()
    X[rng.random(X.shape) < share] = Q[rng.random(Q.shape) < share] = X[5] = Q[5] = X[:, 2] = np.nan
    check(X, Q, case, **options)
    check(complete, Q, case, **options)
    check(X.astype(np.float32), Q, case, weights=np.arange(11.0) % 4, **options)


@pytest.mark.bounds
@pytest.mark.parametrize(("length", "window"), [(1, 0), (2, 1.0), (40, 0), (40, 3), (41, 0.5), (30, 99)])
def test_time_warping(length, window):
    X, Q = (part.cumsum(axis=1) for part in table("gaussian", 300, length))
    check(X, Q, "dtw", metric_params={"window": window})


@pytest.mark.bounds
@pytest.mark.parametrize("n_rows", [1, 2, 9, 33, 65, 257])
@pytest.mark.parametrize("width", [1, 4, 7])
def test_small_shapes(n_rows, width):
    check(*table("gaussian", n_rows, width), ks=(1, 2, 25, n_rows))


@pytest.mark.bounds
@pytest.mark.parametrize("width", [63, 64, 65, 131, 1030])
@pytest.mark.parametrize(
    ("case", "kind"),
    [("euclidean", "corners"), ("euclidean", "gaussian"), ("manhattan", "corners"), ("hamming", "corners")],
)
def test_wide_rows_do_not_overflow_narrow_sums(case, kind, width):
    X, Q = table(kind, 300, width, n_queries=13)
    check(*((np.sign(X), np.sign(Q)) if case == "hamming" else (X, Q)), case)


@pytest.mark.bounds
@pytest.mark.parametrize("kind", ["gaussian", "sorted", "heavy tails", "binary"])
def test_many_blocks_and_large_k(kind):
    check(*table(kind, 12_000, 14, n_queries=25), ks=(10, 700))


@pytest.mark.bounds
@pytest.mark.parametrize("kind", ["duplicates", "all equal", "binary"])
def test_repeated_rows_are_searched_as_groups(kind):
    X, Q = table(kind, 3000, 6)
    assert Index(X)._parts[0].duplicates
    check(X, Q, ks=(1, 20, 300))
    check(X, Q, weights=np.array([0, 1, 0, 2, 1, 1]))


@pytest.mark.parametrize("spread", [2, 9, 60])
def test_groups_of_uneven_size_that_tie(spread):
    rng = np.random.default_rng(spread)
    X, Q = (rng.geometric(1 / spread, (count, 2)) * 1.0 for count in (5000, 40))
    X[::9] = 0
    assert Index(X)._parts[0].duplicates
    check(X, Q, "manhattan", ks=(1, 3, 40, 900))


def test_multiples_of_a_row_are_one_group_under_cosine():
    X, Q = table("gaussian", 5000, 1)
    X[::100] = 0
    index = Index(X, "cosine")
    assert len(index._parts[0].engine.space.rows) < 10
    assert_array_equal(index.rows, X)
    check(X, Q, "cosine")


@pytest.mark.bounds
@pytest.mark.parametrize("case", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming"])
@pytest.mark.parametrize("flaw", [0, 1e-20, 2.0**-50, 0.5, -7, 1e4])
@pytest.mark.parametrize("most", [1, 5])
def test_scores_stand_for_distances_only_between_exactly_held_points(case, flaw, most):
    X, Q = (np.random.default_rng(count).integers(most + 1, size=(count, 70)) * 1.0 for count in (400, 30))
    Q[:8] = X[:8]
    Q[1, Q[1].argmin()] = Q[20, 3] = flaw
    check(X, Q, case)
    X[2, X[2].argmin()] = flaw
    check(X, Q, case)


@pytest.mark.parametrize("case", ["euclidean", "manhattan", "hamming"])
def test_whole_numbers_are_not_measured(case):
    X, Q = table("codes", 500, 30)
    rung = Index(X, case).force(Route("filter"))._parts[0].engine.planner.ladder.filter(int(case == "hamming"))
    assert rung.scan_all(Q, Collector.empty(len(Q), 20), 0.0, 1).measured == 0


@pytest.mark.bounds
@pytest.mark.parametrize("kind", ["gaussian", "sorted", "heavy tails", "far queries", "codes"])
@pytest.mark.parametrize("level", [None, 0, 1])
def test_threads_share_the_rows_of_a_few_queries(kind, level):
    X, Q = table(kind, 5000, 21, n_queries=5)
    index = Index(X).force(Route("direct" if level is None else "filter", level or 0, sample_step=3, row_threads=3))
    for k in (1, 12, 70):
        assert_array_equal(index.query(Q, k), oracle.nearest(Q, X, k))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", [case for case in BOUNDS_CHECKED if case.values[0] in JOINED])
def test_a_self_join_gives_what_measuring_every_pair_does(case, kind):
    X, _ = table(kind, 1100, 9)
    metric, options = case.partition("-")[0], METRICS[case] | {"n_jobs": 2}
    direct = Index(X, metric, **options).force(Route("direct"))
    for run_length, k in ((128, 1), (256, 7), (512, 60)):
        joined = Index(X, metric, **options).force(Route("filter", run_length=run_length))
        assert_array_equal(joined.query(X, k), direct.query(X, k))


@pytest.mark.parametrize("p", [0.7, 2.5, 4, 8.5, 9])
def test_minkowski_powers_by_product_and_by_pow(p):
    X, Q = table("gaussian", 200, 7)
    distances, rows = Index(X, "minkowski", p=p).query(Q, 9)
    expected = oracle.nearest(Q, X, 9, "minkowski", p=p)
    assert_allclose(distances, expected[0], rtol=1e-14)
    assert_array_equal(rows, expected[1])


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "u1", "i2", "u4", "i8", "?"])
@pytest.mark.parametrize("copy", [True, False])
def test_types(dtype, copy):
    X, Q = table("gaussian", 400, 9)
    X = X > 0 if dtype == "?" else np.abs(X) * 30 if "u" in dtype else X * 30 if "i" in dtype else X**5 / 50
    X = X.astype(dtype)
    check(X, np.vstack([Q, X[:5]]), copy=copy)
    check(np.asfortranarray(X), X[::-20], copy=copy, ks=(3,))


@pytest.mark.parametrize("case", ["cosine", "haversine", "mahalanobis"])
def test_points_kept_as_float32_lose_no_neighbour(case):
    X, Q = table("gaussian", 600, 2)
    X[300:], Q[15:] = 1 + 3e-7 * X[300:], 1 + 3e-7 * Q[15:]
    check(X.astype(np.float32), Q, case)


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e300])
def test_squares_that_leave_float64_are_rescaled(scale):
    X, Q = table("gaussian", 300, 3)
    expected = oracle.nearest(Q, X, 5)
    for name, index in indexes(X * scale, "euclidean"):
        distances, rows = index.query(Q * scale, 5)
        assert_array_equal(rows, expected[1], name)
        assert_allclose(distances, expected[0] * scale, rtol=1e-12)


@pytest.mark.parametrize("case", ["euclidean", "manhattan", "cosine", "inner_product", "minkowski-3"])
def test_largest_floats_give_an_order_and_no_nan(case):
    X, Q = (np.sign(part) * 1.7e308 for part in table("gaussian", 200, 3))
    answers = [index.query(Q, 150) for _, index in indexes(X, case.partition("-")[0], **METRICS[case])]
    assert not np.isnan(answers[0][0]).any()
    for answer in answers[1:]:
        assert_array_equal(answer, answers[0])


@pytest.mark.parametrize("case", METRICS)
def test_a_serving_index_takes_queries_of_any_type_and_layout(case):
    """After some calls, kernels are called without a look-up of their arguments' types."""
    X, Q = table("gaussian", 300, 2 if case == "haversine" else 5)
    Q = Q.astype(np.float16)
    for name, index in indexes(X, case.partition("-")[0], **METRICS[case]):
        expected = np.array(index.query(Q, 3))
        for _ in range(20):
            index.query(Q[:1], 3)
        assert_array_equal(index.query(np.asfortranarray(Q, np.float64), np.int8(3)), expected, name)
        assert_array_equal(index.query(np.asfortranarray(Q, np.float32)[::-2], 3), expected[:, ::-2], name)


@pytest.mark.parametrize("case", [case for case in METRICS if case != "inner_product"])
def test_a_copy_is_at_distance_zero(case):
    X, _ = table("gaussian", 300, 2 if case == "haversine" else 11)
    assert not Index(X, case.partition("-")[0], **METRICS[case]).query(X.copy(), 1)[0].any()


@pytest.mark.bounds
@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("width", [3, 24])
def test_threads_and_batches_change_no_bit(algorithm, width):
    X, Q = table("heavy tails", 50_000 if width == 3 else 4000, width, n_queries=2500)
    whole = Index(X, algorithm=algorithm, n_jobs=1).query(Q, 6)
    assert_array_equal(np.array(whole)[:, :20], oracle.nearest(Q[:20], X, 6))
    index = Index(X, algorithm=algorithm, n_jobs=3)
    assert_array_equal(index.query(Q, 6), whole)
    assert_array_equal(np.hstack([index.query(part, 6) for part in np.split(Q, [1, 3, 10, 500])]), whole)


@pytest.mark.parametrize("seed", range(60))
def test_auto_on_a_random_case(seed):
    rng = np.random.default_rng(seed)
    n_rows, width, n_queries, k = np.exp(rng.uniform(0, np.log([20_000, 100, 1000, 500]))).astype(int).tolist()
    X, Q = table(rng.choice(list(KINDS)), n_rows, width, n_queries, seed)
    metric, k = str(rng.choice(["euclidean", "manhattan", "hamming"])), min(k, n_rows)
    index, expected = Index(X, metric, n_jobs=int(rng.choice([1, 2, 9]))), oracle.nearest(Q[-3:], X, k, metric)
    for _ in range(4):  # the plan changes as calls keep coming
        assert_array_equal(np.array(index.query(Q, k))[:, -3:], expected)
