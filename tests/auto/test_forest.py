import numpy as np
import pytest
from sklearn.metrics import log_loss

from nearkin import AutoKNNClassifier
from nearkin.auto.forest import GROWTHS, Forest, Growth, Trees
from nearkin.auto.sample import Sample


def grown(points, targets, n_classes, growth=GROWTHS[1], rank=0, weights=None, threads=1):
    rows = np.arange(len(points))
    sample = Sample(points, targets, n_classes, rows, rows, weights=weights)
    return Trees.grow(growth, points.astype(np.float32), rank, np.zeros(len(rows)), sample, 0, threads)


def slow_leaf(trees, root, point):
    node = 0
    while right := trees.right_children[root + node]:
        node = node + 1 if point[trees.dimensions[root + node]] <= trees.thresholds[root + node] else int(right)
    return node


@pytest.mark.bounds
@pytest.mark.parametrize("width", [1, 8, 11])
@pytest.mark.parametrize("n_classes", [0, 2, 40])
@pytest.mark.parametrize("rounds", [1, 12])
def test_a_tree_parts_all_rows_whose_targets_differ(width, n_classes, rounds):
    random = np.random.default_rng(width)
    points = random.permuted(np.arange(120.0)[:, None].repeat(width, axis=1), axis=0).astype(np.float32)
    targets = random.integers(n_classes, size=120) if n_classes else random.normal(size=120)
    trees = grown(points, targets, n_classes, Growth(rounds, 0.5, 1.0, True))
    Trees.from_state(trees._asdict(), width)
    leaves = trees.leaves(points)
    assert leaves[:, 3].tolist() == [slow_leaf(trees, trees.roots[3], point) for point in points]
    assert not ((leaves[:, None] == leaves) & (targets[:, None] != targets)[..., None]).any()


@pytest.mark.bounds
def test_equal_rows_end_a_tree_and_the_projection_can_be_left_out():
    targets = np.arange(60) % 2
    points = np.c_[np.ones(60), targets]
    assert not grown(points, targets, 2, rank=1).right_children.any()
    assert len(grown(points, targets, 2, GROWTHS[2], rank=1).dimensions) == 3 * len(grown(points, targets, 2).roots)


def test_many_rounds_find_a_threshold_in_the_tail():
    points = np.random.default_rng(0).normal(size=(2000, 5))
    trees = grown(points, (points[:, 2] > 1.9) * 1, 2, Growth(12, 1.0, 1.0, False))
    assert (trees.dimensions[trees.roots] == 2).all()
    assert np.median(np.abs(trees.thresholds[trees.roots] - 1.9)) < 0.05


@pytest.mark.bounds
def test_each_tree_divides_one_vote_among_the_rows_of_its_leaf():
    random = np.random.default_rng(0)
    points = random.normal(size=(80, 3)).astype(np.float32)
    trees = grown(points, (points[:, 0] > 0) * 1, 2)
    queries, rows = random.normal(size=(2, 3)).astype(np.float32), random.permutation(80)[:50]
    offsets, counts, places = np.array([0, 30, 50]), random.integers(1, 4, 50), np.r_[np.ones(48), 0.5, 0]
    weights = Forest(trees, points).weights(queries, offsets, rows, counts, places)
    for query, span in zip(queries, (slice(0, 30), slice(30, 50)), strict=True):
        expected = np.zeros(span.stop - span.start)
        for root in trees.roots:
            shares = np.array(
                [slow_leaf(trees, root, points[row]) == slow_leaf(trees, root, query) for row in rows[span]]
            )
            expected += shares / max(1, (shares * counts[span] * (places[span] > 0)).sum())
        np.testing.assert_allclose(weights[span], expected * places[span], atol=1e-5)


@pytest.mark.parametrize(
    "damage", [{"right_children": 1}, {"right_children": 60_000}, {"dimensions": 3}, {"roots": 1}, {"roots": -5}]
)
def test_unsound_trees_are_refused(damage):
    points = np.random.default_rng(0).normal(size=(40, 3))
    state = grown(points, np.arange(40) % 2, 2)._asdict()
    [(name, value)] = damage.items()
    state[name][0] = value
    with pytest.raises(ValueError, match="not sound"):
        Trees.from_state(state, 3)


def test_a_sharp_rule_is_learned_better_than_by_the_metric_alone():
    X = np.random.default_rng(0).integers(8, size=(3000, 4))
    y = (X[:, 0] == X[:, 2]) | (X[:, 1] == X[:, 3])  # whether a rook attacks a king
    model = AutoKNNClassifier().fit(X[:1000], y[:1000])
    alone = AutoKNNClassifier(n_neighbors=model.n_neighbors_, weights=model.weights_).fit(X[:1000], y[:1000])
    assert model.forest_share_ > 0.3
    assert (alone.forest_share_, alone.pool_size_) == (0, model.n_neighbors_)
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < 0.8 * log_loss(y[1000:], alone.predict_proba(X[1000:]))
