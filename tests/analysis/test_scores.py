import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from nearkin.analysis.scores import Outcome, rare_codes, score


def classified(n_classes, count=300, seed=0, groups=None):
    random = np.random.default_rng(seed)
    truth = random.integers(n_classes, size=count)
    votes = random.integers(1, 5, (count, n_classes)) + 2 * np.eye(n_classes)[truth]
    chances, frequencies = votes / votes.sum(axis=1, keepdims=True), np.full(n_classes, 1 / n_classes)
    return Outcome(
        truth, chances.argmax(axis=1), 0, list("abc")[:n_classes], chances, frequencies, groups, {2: 1}.get(n_classes)
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_scores_are_scikit_learns(n_classes):
    outcome = classified(n_classes)
    truth, predicted, chances = outcome.truth, outcome.predicted, outcome.probabilities
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "f1": metrics.f1_score(truth, predicted, average="binary" if n_classes == 2 else "macro"),
        "f1_macro": metrics.f1_score(truth, predicted, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, chances[:, 1] if n_classes == 2 else chances, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, chances),
    }
    for name, value in expected.items():
        result, beats_guessing = score(outcome, name, "", 0)
        assert result.low < result.value == pytest.approx(value)
        assert result.high > value
        assert beats_guessing
        assert not score(outcome.guessed(), name, "", 0)[1]


def test_regression_scores_are_scikit_learns_even_with_an_offset():
    truth, noise = np.random.default_rng(0).normal(size=(2, 200))
    outcome = Outcome(truth + 1e9, truth + 1e9 + noise / 2, 1e9)
    assert score(outcome, "r2", "", 0)[0].value == pytest.approx(metrics.r2_score(truth, truth + noise / 2))
    result, beats_guessing = score(outcome, "mae", "", 0)
    assert (result.value, result.baseline) == pytest.approx((np.abs(noise / 2).mean(), np.abs(truth).mean()))
    assert beats_guessing


@pytest.mark.parametrize("right", [0, 17, 20])
def test_the_interval_of_an_accuracy_is_wilsons(right):
    outcome = Outcome(np.zeros(20, int), (np.arange(20) >= right) * 1, 0, ["a", "b"])
    result = score(outcome, "accuracy", "", 0)[0]
    assert (result.low, result.high) == pytest.approx(binomtest(right, 20).proportion_ci(method="wilson"), abs=1e-6)


def test_copies_within_a_group_do_not_narrow_the_interval():
    single = classified(2, count=60, groups=np.arange(60))
    once, copied = (score(single.take(np.tile(np.arange(60), n)), "balanced_accuracy", "", 0)[0] for n in (1, 10))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(
    ("counts", "rare"),
    [
        ([60, 40], []),
        ([3, 7], [0]),
        ([5, 90, 2, 3], [0, 3]),
        ([48, 4, 48], [1]),
        ([50, 50, 0], []),
        ([30, 30, 30, 5, 5], []),
    ],
)
def test_which_classes_lead_as_rare(counts, rare):
    assert rare_codes(np.array(counts) / sum(counts)) == rare
