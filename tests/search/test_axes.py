import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.search.axes import Axes, count_worth_fitting, fit_axes
from nearkin.search.plans import Route
from tests import oracle
from tests.search.cases import KINDS, table


def on_axes(X, metric, vectors, scale, searcher, **options):
    index = Index(X, metric, **options)
    centre = np.array(index._parts[0].engine.space.points([0])[0], np.float64)
    return index.force(Route(searcher, axes=Axes(centre, scale, vectors, np.zeros(len(vectors)))))


@pytest.mark.bounds
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("searcher", ["filter", "blocks"])
def test_any_axes_give_the_answer_of_measuring_every_row(kind, metric, searcher):
    rng = np.random.default_rng(0)
    X, Q = table(kind, 600, 8)
    options = {"feature_weights": rng.choice([0, 0.1, 1, 30], 8)}
    direct = Index(X, metric, **options).force(Route("direct"))
    expected = direct.query(Q, 9)
    rotation = np.linalg.qr(rng.normal(size=(8, 8)))[0]  # keeps every length, so only the margins hold neighbours in
    for axes, scale in ((rotation, 1.0), (rotation, 1e-42), (rotation, 1e35), (rng.normal(size=(16, 8)), 1.0)):
        index = on_axes(X, metric, axes, scale, searcher, **options)
        assert_array_equal(index.query(Q, 9), expected)
        radii = expected[0][:, -1]
        assert_array_equal(index.matches(Q, radii).indices, direct.matches(Q, radii).indices)


def test_a_long_search_of_few_real_dimensions_finds_their_axes():
    mixing = np.random.default_rng(0).normal(size=(30, 400)) / np.arange(1, 31)[:, None]
    X, Q = (part @ mixing for part in table("gaussian", 10_000, 30, n_queries=4000))
    index = Index(X, algorithm="brute", n_jobs=1)
    assert_array_equal(np.array(index.query(Q, 5))[:, :4], oracle.nearest(Q[:4], X, 5))
    space = index._parts[0].engine.space
    assert count_worth_fitting(space) >= 32 and fit_axes(space, 32).lost[-1] < 1e-3


@pytest.mark.parametrize("kind", ["gaussian", "all equal", "huge", "tiny", "outlier"])
def test_evenly_spread_rows_get_no_axes(kind):
    space = Index(table(kind, 200, 200)[0])._parts[0].engine.space
    assert count_worth_fitting(space) == 0
