"""The parts of ``fill`` and ``check``, against their slow definitions."""

from collections import Counter

import numpy as np
import pytest

from nearkin.analysis.cleaning.extremes import excess
from nearkin.analysis.cleaning.linear import LinearModel
from nearkin.analysis.cleaning.votes import Votes


def test_votes_equal_a_count_by_hand():
    random = np.random.default_rng(0)
    values, corrections = random.integers(4, size=(50, 9)).astype(float), random.normal(size=(50, 9))
    votes = Votes.of(np.sort(random.random((50, 10)), axis=1), values, corrections, 9)
    (leaders, shares), squares = votes.commonest(), []
    for row, weights in enumerate(votes.weights):
        counts = Counter()
        for value, weight in zip(values[row], weights, strict=True):
            counts[value] += weight
        assert (leaders[row], shares[row]) == pytest.approx(counts.most_common(1)[0])
        assert votes.mean()[row] == pytest.approx(np.average(values[row] + corrections[row], weights=weights))
        squares.append(sum((counts[label] - (label == 2)) ** 2 for label in range(4)))
    assert votes.brier_score(np.full(50, 2.0)) == pytest.approx(np.mean(squares))


@pytest.mark.parametrize("distance", [0, 3])
def test_donors_that_are_equally_far_vote_alike(distance):
    votes = Votes.of(np.full((1, 5), distance), np.arange(4.0)[None], np.zeros((1, 4)), 4)
    assert votes.weights == pytest.approx(0.25)


def test_gaps_are_bridged_by_their_conditional_means():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(300, 5)) @ random.normal(size=(5, 5)) + 1e6
    numbers[random.random(numbers.shape) < 0.2] = np.nan
    model = LinearModel.fit(numbers, np.zeros(300))
    covariance = np.linalg.inv(model.precision.astype(float)) * np.outer(model.spreads, model.spreads)
    for row, bridged in zip(numbers, model.apply(numbers)[0], strict=True):
        seen = ~np.isnan(row)
        expected = model.means + covariance[:, seen] @ np.linalg.solve(
            covariance[seen][:, seen], (row - model.means)[seen]
        )
        assert bridged == pytest.approx(expected, abs=0.02)


SHAPES = {
    "bell": lambda random, count: random.normal(50, 5, count),
    "long tail": lambda random, count: random.lognormal(3, 1.5, count),
    "counts": lambda random, count: random.poisson(0.4, count),
    "mostly zero": lambda random, count: random.lognormal(6, 1, count) * (random.random(count) < 0.1),
    "debts too": lambda random, count: random.laplace(100, 500, count),
    "ratings": lambda random, count: random.integers(-1, 10, count),
    "prices": lambda random, count: random.choice([99, 199, 499, 999], count),
    "two kinds": lambda random, count: random.normal(0, 1, count) + 50 * (random.random(count) < 0.3),
}


@pytest.mark.parametrize("count", [60, 2000])
@pytest.mark.parametrize("shape", SHAPES)
def test_honest_columns_seldom_have_extremes_and_a_wild_number_is_one(shape, count):
    columns = [SHAPES[shape](np.random.default_rng(seed), count).astype(float) for seed in range(20)]
    assert sum(np.count_nonzero(excess(values)) for values in columns) <= 4
    for values in columns:
        values[0] = 1e13
    assert sum(excess(values)[0] > 1 for values in columns) >= 18
