import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import Index
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor, ties
from nearkin.neighbors.ballots import Ballots, Targets
from nearkin.neighbors.batches import VoteBatch, Voters, collect
from nearkin.neighbors.voting import Rule
from tests.neighbors import slow_vote
from tests.neighbors.slow_vote import KINDS, WEIGHTS, table

rng = np.random.default_rng(0)
LABELS, NUMBERS, SAMPLE_WEIGHT = rng.integers(0, 3, 300), rng.normal(size=300), rng.uniform(0.1, 2, 300)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", KINDS)
def test_votes_follow_the_definition(kind, weights):
    X, Q = table(kind, 300), table(kind, 40, seed=1)
    for k in (1, 2, 7, 60, 300):
        expected = slow_vote.shares(Q, X, k, weights, SAMPLE_WEIGHT)
        regressor = KNeighborsRegressor(k, weights=weights).fit(X, NUMBERS, SAMPLE_WEIGHT)
        assert_allclose(regressor.predict(Q), expected @ NUMBERS, atol=1e-12)
        assert_allclose(regressor.vote_shares(Q).toarray(), expected, atol=1e-12)

        expected = slow_vote.shares(Q, X, k, weights, 1 / np.bincount(LABELS)[LABELS])
        classifier = KNeighborsClassifier(k, weights=weights, class_weight="balanced").fit(X, LABELS)
        assert_allclose(classifier.predict_proba(Q), expected @ np.eye(3)[LABELS], atol=1e-12)
        assert_allclose(classifier.vote_shares(Q).toarray(), expected, atol=1e-12)
        assert_array_equal(classifier.predict(Q), classifier.predict_proba(Q).argmax(axis=1))


def test_thirty_tied_rows_share_three_places():
    X = np.r_[[[0.1], [0.2]], np.tile([[1.0], [-1.0]], (15, 1)), [[5.0]]]
    shares = KNeighborsRegressor(5).fit(X, np.zeros(33)).vote_shares([[0.0]]).toarray()[0]
    assert_allclose(5 * shares, [1, 1, *[3 / 30] * 30, 0])


@pytest.mark.parametrize("weights", [*WEIGHTS, lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("kind", KINDS)
def test_row_order_and_batch_size_change_no_bit(kind, weights):
    X, Q, order = table(kind, 300), table(kind, 20, seed=1), np.random.default_rng(2).permutation(300)
    expected = KNeighborsRegressor(6, weights=weights).fit(X, NUMBERS, SAMPLE_WEIGHT).predict(Q)
    shuffled = KNeighborsRegressor(6, weights=weights).fit(X[order], NUMBERS[order], SAMPLE_WEIGHT[order])
    assert_array_equal([shuffled.predict(query[None])[0] for query in Q], expected)


@pytest.mark.parametrize("crowd", [8, 1000], ids=["by radius", "by a larger k"])
@pytest.mark.parametrize("kind", KINDS)
def test_small_blocks_change_no_bit(kind, crowd, monkeypatch):
    X, Q = table(kind, 300), table(kind, 150, seed=1)
    expected = KNeighborsRegressor(4).fit(X, NUMBERS).predict(Q), KNeighborsRegressor(4).fit(X, NUMBERS).predict(None)
    monkeypatch.setattr(ties, "_BLOCK_ENTRIES", 200)
    monkeypatch.setattr(ties, "_PIECE_ENTRIES", 70)
    monkeypatch.setattr(ties, "_CROWD", crowd)
    monkeypatch.setattr("nearkin.neighbors.batches._BATCH_CELLS", 100)
    assert_array_equal(KNeighborsRegressor(4).fit(X, NUMBERS).predict(Q), expected[0])
    assert_array_equal(KNeighborsRegressor(4).fit(X, NUMBERS).predict(None), expected[1])


@pytest.mark.parametrize("weights", ["uniform", "distance", "triangular"])
@pytest.mark.parametrize("kind", KINDS)
def test_leave_one_out_equals_refitting(kind, weights):
    X, labels, sample_weight = table(kind, 300), LABELS, SAMPLE_WEIGHT
    model = KNeighborsClassifier(4, weights=weights, class_weight="balanced")
    expected = [
        model.fit(X[others], labels[others], sample_weight[others]).predict_proba(X[~others])[0]
        for others in ~np.eye(20, 300, dtype=bool)
    ]
    model.fit(X, labels, sample_weight)
    assert_allclose(model.predict_proba(None)[:20], expected, atol=1e-12)
    assert_allclose(model.vote_shares(None)[:20] @ np.eye(3)[labels], expected, atol=1e-12)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", KINDS)
def test_one_batch_serves_every_smaller_k(kind, weights):
    X, Q, ks = table(kind, 300), table(kind, 30, seed=1), [1, 2, 3, 8, 21]
    voters = Voters(Index(X), Targets(LABELS[:, None], (3,)))
    rule = Rule((3,), weights, vote_ties="nearest")
    probabilities = collect(voters.batches(Q, 21), 30, lambda batch: rule.probabilities(batch, ks))
    winners = collect(voters.batches(Q, 21), 30, lambda batch: rule.winners(batch, ks))
    for step, k in enumerate(ks):
        model = KNeighborsClassifier(k, weights=weights, vote_ties="nearest").fit(X, LABELS)
        assert_array_equal(probabilities[:, step], model.predict_proba(Q))
        assert_array_equal(winners[:, step, 0], model.predict(Q))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", KINDS)
def test_batches_of_shards_merge_into_the_same_bits(kind, weights):
    X, Q = table(kind, 300), table(kind, 30, seed=1)
    shards = [
        Voters(Index(X[span]), Targets(NUMBERS[span, None], None, SAMPLE_WEIGHT[span]))
        for span in (slice(0, 3), slice(3, 270), slice(270, 300))
    ]
    batches = [pickle.loads(pickle.dumps(VoteBatch.merge(list(shard.batches(Q, 7))))) for shard in shards]
    rule = Rule(None, weights, everyone=Ballots.chain([shard.targets.everyone for shard in shards]).total())
    expected = KNeighborsRegressor(7, weights=weights).fit(X, NUMBERS, SAMPLE_WEIGHT).predict(Q)
    assert_array_equal(rule.means(VoteBatch.merge(batches), [7])[:, 0, 0], expected)


def test_tied_votes_go_by_the_rule():
    X, y = [[1.0], [2.0], [3.0], [4.0], [5.0]], ["c", "b", "a", "a", "b"]
    assert KNeighborsClassifier(5).fit(X, y).predict([[0.0]]) == "a"
    assert KNeighborsClassifier(5, vote_ties="nearest").fit(X, y).predict([[0.0]]) == "b"  # c is nearer, but not tied
    assert KNeighborsClassifier(2, vote_ties="nearest").fit([[1.0], [-1.0]], ["b", "a"]).predict([[0.0]]) == "a"


def test_totals_that_differ_by_rounding_are_tied():
    model = KNeighborsClassifier(3).fit([[1.0], [2.0], [3.0]], [0, 1, 1], sample_weight=[0.3, 0.1, 0.2])
    assert model.predict([[0.0]]) == 0
    assert_array_equal(model.predict_proba([[0.0]]), [[0.5, 0.5]])


@pytest.mark.parametrize("kind", KINDS)
def test_a_callable_agrees_with_the_named_weights(kind):
    X, Q = table(kind, 300), table(kind, 30, seed=1)
    with np.errstate(divide="ignore"):
        called = KNeighborsRegressor(6, weights=lambda distances: 1 / distances).fit(X, NUMBERS).predict(Q)
    assert_allclose(called, KNeighborsRegressor(6, weights="distance").fit(X, NUMBERS).predict(Q), atol=1e-12)


def test_tied_rows_share_the_weights_that_a_callable_gives_by_rank():
    model = KNeighborsRegressor(3, weights=lambda distances: np.broadcast_to([4, 3, 1], distances.shape))
    shares = model.fit([[0.0], [1], [1], [-1], [-1], [9]], np.zeros(6)).vote_shares([[0.0]])
    assert_allclose(8 * shares.toarray(), [[4, 1, 1, 1, 1, 0]])


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_distance_weights_hold_at_any_scale(scale):
    X, Q, model = table("smooth", 300), table("smooth", 9, seed=1), KNeighborsRegressor(weights="distance")
    assert_allclose(model.fit(X * scale, NUMBERS).predict(Q * scale), model.fit(X, NUMBERS).predict(Q))


@pytest.mark.parametrize("vote_ties", ["lowest", "nearest"])
@pytest.mark.parametrize("kind", ["smooth", "tenths"])
def test_many_classes_have_the_same_winners(kind, vote_ties):
    X, Q, y = table(kind, 2000), table(kind, 200, seed=1), np.random.default_rng(3).integers(0, 400, 2000) * 2
    model = KNeighborsClassifier(9, vote_ties=vote_ties)
    assert_array_equal(model.fit(X, y).predict(Q), model.fit(X, y.astype(float), sample_weight=1).predict(Q))


def test_copies_are_searched_once():
    X = np.repeat([[0.0], [1.0]], 20_000, axis=0)
    pieces = list(ties.TieSearch(Index(X)).nearest(X[::100], 5))
    assert sum(len(piece.indices) for piece in pieces) == 400


def test_ties_among_distinct_rows_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(ties, "_BLOCK_ENTRIES", 1 << 13)
    monkeypatch.setattr("nearkin.neighbors.batches._BATCH_CELLS", 1 << 10)
    angles = np.linspace(0, 6, 1000)
    model = KNeighborsRegressor(algorithm="kd_tree", n_jobs=2).fit(np.c_[np.cos(angles), np.sin(angles)], angles)
    model.predict(np.zeros((50, 2)))
    tracemalloc.start()
    predictions = model.predict(np.zeros((1500, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(predictions, 3)
    assert peak < 1500 * 1000 * 8
