"""The searches behind neighbors and duplicates, against slow definitions."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer

from nearkin.analysis.pairing import assignment, spaces
from nearkin.analysis.pairing.edits import Spellings
from nearkin.analysis.pairing.spaces import PointSpace, TextSpace
from nearkin.analysis.pairing.texts import Texts

CROWDS = {
    "alike": lambda random, n: random.normal(size=(n, 3)),
    "shifted": lambda random, n: random.normal(1.5, 1, (n, 3)),
    "tight": lambda random, n: random.normal(0, 0.01, (n, 3)),
    "one point": lambda random, n: np.ones((n, 3)),
    "outlier": lambda random, n: random.normal(1, 1, (n, 3)) * np.where(np.arange(n), 1, 1e4)[:, None],
}


def check_assignment(space, distances, radius):
    n_queries, n_rows = distances.shape
    asking, found, lengths = assignment.assign(space, n_rows + np.arange(n_queries), np.arange(n_rows), radius)
    best = distances[linear_sum_assignment(np.where(distances <= radius, distances, 1e7))]
    best = best[best <= radius]
    assert len(set(asking)) == len(set(found)) == len(found) == len(best)
    assert lengths == pytest.approx(distances[asking - n_rows, found])
    assert lengths.sum() == pytest.approx(best.sum(), rel=1e-8)


@pytest.fixture(params=[0, 10**9], ids=["auction", "matrix"])
def solver(request, monkeypatch):
    monkeypatch.setattr(assignment, "_LARGEST_MATRIX", request.param)


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("shape", [(150, 900), (200, 200), (300, 120)])
@pytest.mark.parametrize("is_tied", [False, True])
def test_the_assignment_has_the_least_total(solver, crowd, shape, is_tied):
    random = np.random.default_rng(0)
    Q, X = (
        points.round(0 if is_tied else 9)
        for points in (CROWDS[crowd](random, shape[0]), random.normal(size=(shape[1], 3)))
    )
    for radius in (np.inf, 0.8, 0):
        check_assignment(PointSpace(np.vstack([X, Q]), {}), cdist(Q, X), radius)


@pytest.mark.parametrize("metric", ["cityblock", "cosine", "sqeuclidean", "chebyshev"])
def test_the_assignment_under_other_metrics(solver, metric):
    random, weights = np.random.default_rng(1), np.array([1, 2, 0.5])
    Q, X = random.normal(1, 0.3, (120, 3)), random.normal(size=(400, 3))
    space = PointSpace(np.vstack([X, Q]), {"metric": metric, "feature_weights": weights})
    check_assignment(space, cdist(Q * weights, X * weights, metric), np.inf)


def words(count, letters, longest, seed=0):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), random.integers(1, longest + 1))) for _ in range(count)]


def slow_edits(first, second):
    table = np.add.outer(np.arange(len(first) + 1), np.arange(len(second) + 1))
    for i, j in np.ndindex(len(first), len(second)):
        table[i + 1, j + 1] = min(table[i, j + 1] + 1, table[i + 1, j] + 1, table[i, j] + (first[i] != second[j]))
        if i and j and (first[i], first[i - 1]) == (second[j - 1], second[j]):
            table[i + 1, j + 1] = min(table[i + 1, j + 1], table[i - 1, j - 1] + 1)
    return table[-1, -1]


def test_edits():
    texts = words(200, "abé山", 7) + words(20, "ab", 80)
    first, second = np.arange(219), np.arange(1, 220)
    edits, _ = Spellings.of(np.arange(220), pl.Series(texts)).edits(first, second)
    assert edits.tolist() == [slow_edits(texts[at][:64], texts[at + 1][:64]) for at in first]


def test_grams_are_those_of_tf_idf():
    texts, rows = words(100, "abcdé", 12), np.arange(100)
    expected = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit_transform(texts).toarray()
    found = Texts([pl.Series(texts)], [1]).cosines_to(rows)(rows)
    assert found == pytest.approx(expected @ expected.T, abs=1e-6)


@pytest.mark.parametrize("is_exact", [True, False])
def test_text_beside_numbers(monkeypatch, solver, is_exact):
    monkeypatch.setattr(spaces, "MOST_MEASURED_PAIRS", 10**9 * is_exact)
    texts, points = words(300, "abcdefghijklmnop", 14), np.random.default_rng(0).normal(size=(300, 2))
    texts, points = [*texts, *(text + "x" for text in texts[:59]), None], np.vstack([points, points[:60] + 0.1])
    vectors, queries, rows = Texts([pl.Series(texts)], [1]), np.arange(300, 360), np.arange(300)
    distances = np.sqrt(
        cdist(vectors.grams[queries].toarray(), vectors.grams[rows].toarray()) ** 2
        + cdist(points[300:], points[:300]) ** 2
    )
    space = TextSpace(vectors, 1, PointSpace(points, {}), 2)
    found = space.nearest(queries, rows, 2)
    assert found.distances == pytest.approx(distances[found.queries, found.rows], rel=1e-5)
    assert np.isclose(found.distances, np.sort(distances)[:, :2].ravel()).mean() >= (1 if is_exact else 0.95)
    assert set(zip(*space.within(queries, rows, 1.2)[:2], strict=True)) == set(
        zip(*np.nonzero(distances <= 1.2), strict=True)
    )
    check_assignment(space, space.measure_to(rows)(queries), np.inf)
