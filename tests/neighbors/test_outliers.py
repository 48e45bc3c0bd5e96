import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearkin.neighbors import LocalOutlierFactor
from tests import oracle
from tests.neighbors.slow_vote import KINDS, row_shares, table


def slow_factors(X, k):
    distances = oracle.distances(X, X) + np.diag(np.full(len(X), 1e99))
    shares = np.array([row_shares(line, k) for line in distances]) / k
    densities = 1 / ((shares * np.maximum(distances, np.sort(distances)[:, k - 1])).sum(axis=1) + 1e-10)
    return shares @ densities / densities


@pytest.mark.filterwarnings("ignore:Duplicate values")
@pytest.mark.parametrize("k", [1, 5, 40])
@pytest.mark.parametrize("X", [*(table(kind, 300) for kind in KINDS), np.eye(80)], ids=[*KINDS, "equidistant"])
def test_tied_rows_share_the_places(X, k):
    assert_allclose(-LocalOutlierFactor(k, novelty=True).fit(X).negative_outlier_factor_, slow_factors(X, k))


def test_row_order_changes_no_score():
    X, order = table("binary", 300), np.random.default_rng(0).permutation(300)
    scores = [LocalOutlierFactor(novelty=True).fit(rows).score_samples(X[:50]) for rows in (X, X[order])]
    assert_allclose(*scores, rtol=1e-12)


@pytest.mark.parametrize("novelty", [False, True])
def test_more_copies_than_neighbours_draw_a_warning(novelty):
    with pytest.warns(UserWarning, match="Duplicate values"):
        LocalOutlierFactor(3, novelty=novelty).fit([[0.0]] * 9 + [[1.0], [2.5]])
