import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.search.axes import principal_space
from nearkin.search.space.projected import ProjectedSpace
from tests import oracle
from tests.search.cases import KINDS, forced, table


def on_axes(X, metric, axes, scale, **options):
    index = forced(Index(X, metric, "brute", **options), 0)
    ladder = index._parts[0].engine.planner.choose()
    space = ProjectedSpace(ladder.space, np.array(ladder.space.points([0])[0], np.float64), scale, axes)
    ladder._set_rungs([(space, space.ladder[0])])
    ladder._needed, ladder._allowance = [10**9] * 2, lambda level: 1.0
    return index


@pytest.mark.bounds
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_any_axes_give_the_answer_of_measuring_every_row(kind, metric):
    rng = np.random.default_rng(0)
    X, Q = table(kind, 600, 8)
    options = {"feature_weights": rng.choice([0, 0.1, 1, 30], 8)}
    direct = forced(Index(X, metric, "brute", **options), None)
    expected = direct.query(Q, 9)
    rotation = np.linalg.qr(rng.normal(size=(8, 8)))[0]  # keeps every length, so only the margins hold neighbours in
    for axes, scale in ((rotation, 1.0), (rotation, 1e-42), (rotation, 1e35), (rng.normal(size=(16, 8)), 1.0)):
        index = on_axes(X, metric, axes, scale, **options)
        assert_array_equal(index.query(Q, 9), expected)
        radii = expected[0][:, -1]
        assert_array_equal(index.matches(Q, radii).indices, direct.matches(Q, radii).indices)


def test_a_long_search_of_few_real_dimensions_runs_on_their_axes():
    mixing = np.random.default_rng(0).normal(size=(30, 400)) / np.arange(1, 31)[:, None]
    X, Q = (part @ mixing for part in table("gaussian", 10_000, 30, n_queries=4000))
    index = Index(X, algorithm="brute", n_jobs=1)
    assert_array_equal(np.array(index.query(Q, 5))[:, :4], oracle.nearest(Q[:4], X, 5))
    ladder = index._parts[0].engine.planner.ladder
    assert ladder._first == 0 and len(ladder._rungs[0][0].factors) <= 32


@pytest.mark.parametrize("kind", ["gaussian", "all equal", "huge", "tiny", "outlier"])
def test_evenly_spread_rows_get_no_axes(kind):
    space = Index(table(kind, 200, 200)[0])._parts[0].engine.space
    assert principal_space(space, 5, 50.0, 1e9, 1) is None
