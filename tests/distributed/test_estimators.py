import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError

import nearkin
from nearkin import distributed, neighbors

rng = np.random.default_rng(0)
# Tenths tie only up to rounding; the last column leaves some queries with no tie at all.
TABLE = np.c_[rng.integers(0, 3, (360, 3)) / 10, rng.normal(size=360) * (rng.random(360) < 0.3)]
X, Q = TABLE[:300], TABLE[300:]
LABELS = np.r_[rng.choice(["fig", "plum"], 290), ["quince"] * 10]
NUMBERS = rng.normal(size=300) * 10.0 ** rng.integers(-3, 4, 300)
WEIGHTS = rng.random(300) * (rng.random(300) < 0.7)
CHUNKINGS = [(150, 150), (1, 0, 2, 200, 0, 97), (25,) * 12]


def chunked(values, lengths):
    return da.from_array(values, chunks=(lengths, *values.shape[1:]))


def assert_same(found, expected):
    assert_array_equal(found, expected, strict=True)


CLASSIFIERS = [
    {},
    {"n_neighbors": 4, "vote_ties": "nearest", "p": 1},
    {"n_neighbors": 25, "weights": "distance", "class_weight": "balanced"},
    {"n_neighbors": 9, "weights": "triangular", "metric": "chebyshev", "class_weight": {"fig": 0.3}},
    {"n_neighbors": 300, "weights": "gaussian", "metric": "hamming"},
    {"weights": lambda distances: 1 / (1 + distances), "metric": "cosine"},
]


@pytest.mark.parametrize("case", range(len(CLASSIFIERS)))
def test_classifier_gives_the_local_bits(client, case):
    weights = WEIGHTS if case % 2 else None
    local = neighbors.KNeighborsClassifier(**CLASSIFIERS[case]).fit(X, LABELS, weights)
    labels, probabilities = local.predict(Q), local.predict_proba(Q)  # first, so that the workers find kernels cached
    model = distributed.KNeighborsClassifier(**CLASSIFIERS[case])
    model.fit(chunked(X, CHUNKINGS[case % 3]), chunked(LABELS, CHUNKINGS[(case + 1) % 3]), weights)
    assert_same(model.classes_, local.classes_)
    assert_same(model.predict(Q), labels)
    assert_same(model.predict_proba(Q), probabilities)


@pytest.mark.parametrize("weights", ["uniform", "distance", "epanechnikov"])
def test_regressor_gives_the_local_bits_over_many_small_shards(client, weights, monkeypatch):
    monkeypatch.setattr("nearkin.distributed.shards._SHARD_BYTES", 1)
    lengths = (1, 2, 3, 4, *(29,) * 10)
    local = neighbors.KNeighborsRegressor(7, weights=weights).fit(X, NUMBERS, WEIGHTS)
    model = distributed.KNeighborsRegressor(7, weights=weights)
    model.fit(chunked(X, lengths), NUMBERS, chunked(WEIGHTS, CHUNKINGS[1]))
    assert len(model.index_.shards) == len(lengths)
    assert_same(model.predict(Q), local.predict(Q))


def test_a_tie_across_shards_is_shared(client):
    rows, y = np.r_[np.zeros((2, 1)), np.ones((30, 1))], np.r_[0, 0, np.ones(20), np.zeros(10)].astype(int)
    model = distributed.KNeighborsClassifier(5).fit(chunked(rows, (16, 16)), y)
    assert model.predict_proba([[0]]) == pytest.approx(np.array([[(2 + 10 * 3 / 30) / 5, 20 * 3 / 30 / 5]]))


@pytest.mark.parametrize("outputs", [1, 2])
def test_dask_queries_give_lazy_predictions(client, outputs):
    queries = chunked(Q, (20, 0, 40))
    queries = queries[queries[:, 0] > -1]
    for name, y in (("KNeighborsClassifier", LABELS), ("KNeighborsRegressor", NUMBERS)):
        y = np.c_[y, np.repeat(y[:2], 150)] if outputs == 2 else y
        local = getattr(neighbors, name)().fit(X, y)
        model = getattr(distributed, name)().fit(chunked(X, CHUNKINGS[0]), chunked(y, CHUNKINGS[0]))
        lazy, expected = model.predict(queries), local.predict(Q)
        assert (type(lazy), lazy.dtype, lazy.shape[1:]) == (da.Array, expected.dtype, expected.shape[1:])
        assert_same(lazy.compute(), expected)
        assert_same(model.kneighbors(queries, 3, return_distance=False).compute(), local.kneighbors(Q, 3)[1])
        if name == "KNeighborsClassifier":
            for found, expected in zip(
                dask.compute(model.predict_proba(queries))[0], local.predict_proba(Q), strict=True
            ):
                assert_same(found, expected)


def test_data_frame_from_parquet(client, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(fruit=LABELS, weight=WEIGHTS)
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    rows, names = dd.read_parquet(tmp_path), list("abcd")
    local = neighbors.KNeighborsClassifier(feature_weights={"d": 2}).fit(frame[names], frame.fruit, frame.weight)
    model = distributed.KNeighborsClassifier(feature_weights={"d": 2})
    shuffled = rows.shuffle("d")  # its order differs each time that it is computed
    model.fit(shuffled[names], shuffled.fruit, shuffled.weight)
    assert_same(model.feature_names_in_, local.feature_names_in_)
    assert_same(model.predict_proba(frame[names]), local.predict_proba(frame[names]))
    assert model.score(shuffled[names], shuffled.fruit) == local.score(frame[names], frame.fruit)
    predicted = rows.assign(predicted=model.predict(rows[names])).compute().predicted
    assert predicted.tolist() == local.predict(frame[names]).tolist()
    with pytest.raises(ValueError, match="same order"):
        model.predict(rows[names[::-1]])
    assert clone(model).get_params() == local.get_params()


def test_rows_and_targets_come_from_one_pass_and_stay_usable(client):
    drawn = da.zeros((40, 2), chunks=(10, 2)).map_blocks(lambda block: np.random.default_rng().random(block.shape))
    rows, y = drawn * 2, drawn[:, 0] * 2
    model = distributed.KNeighborsRegressor(1).fit(rows, y)
    held = np.vstack([shard.index.rows for shard in client.gather(model.index_.shards)])
    assert_same(model.predict(held), held[:, 0])
    dask.compute(rows, y)
    assert not [line for _, line in client.get_scheduler_logs() if "`run_spec`" in line and y.name in line]


def test_partial_fit(client):
    local = neighbors.KNeighborsClassifier(class_weight="balanced").fit(X, LABELS, np.r_[[2] * 200, [1] * 100])
    model = distributed.KNeighborsClassifier(class_weight="balanced")
    model.partial_fit(chunked(X[:200], (90, 110)), LABELS[:200], classes=["quince"], sample_weight=2)
    with pytest.raises(ValueError, match="new class"):
        model.partial_fit(X[:1], ["pear"])
    model.partial_fit(X[200:], LABELS[200:])
    assert_same(model.predict_proba(Q), local.predict_proba(Q))
    assert (model.kneighbors_graph(Q, mode="distance") != local.kneighbors_graph(Q, mode="distance")).nnz == 0


def test_bad_input(client):
    rows, model = chunked(X, CHUNKINGS[0]), distributed.KNeighborsClassifier()
    late = np.arange(300) == 237
    for arguments, message in [
        ((rows, LABELS[:299]), r"inconsistent numbers of samples: \[300, 299\]"),
        ((rows, None), "requires y"),
        ((rows, chunked(np.where(late, 0.5, 1), CHUNKINGS[0])), "continuous"),
        ((rows, chunked(np.where(late, np.nan, 1), CHUNKINGS[0])), "y contains NaN"),
        ((rows, LABELS, chunked(np.where(late, -1, 1), CHUNKINGS[0])), "is -1 at position 237"),
        ((rows, LABELS, np.zeros(300)), "zero for every row"),
        ((chunked(np.where(late[:, None], np.nan, X), CHUNKINGS[0]), LABELS), "NaN at row 237"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(Q)
    with pytest.warns(DataConversionWarning):
        model.fit(rows, chunked(LABELS[:, None], CHUNKINGS[0]))
    assert model.predict(Q).shape == (60,)
    for queries, message in [(None, "needs the queries"), (rows[:, :3], "X has 3 features")]:
        with pytest.raises(ValueError, match=message):
            model.predict(queries)
    with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
        model.set_params(n_neighbors=301).predict(Q)


def test_rows_of_weight_0_are_no_neighbours_even_where_they_fill_a_shard(client):
    weights = WEIGHTS * (np.arange(300) >= 150)
    for k in (3, 200):
        local = neighbors.KNeighborsRegressor(k).fit(X, NUMBERS, weights)
        spread = distributed.KNeighborsRegressor(k).fit(chunked(X, (150, 150)), NUMBERS, weights)
        assert_same(spread.predict(Q), local.predict(Q))
        assert_same(spread.kneighbors(Q, 4)[1], local.kneighbors(Q, 4)[1])
    with pytest.raises(ValueError, match="have a weight above 0"):
        spread.kneighbors(Q)


def test_names_and_gaps_mean_what_they_do_locally(client):
    frame = pd.DataFrame(X, columns=list("abcd"))
    lazy, backwards = dd.from_pandas(frame, 2), list("dcba")
    index = distributed.Index(lazy).add(lazy[backwards])
    expected = nearkin.Index(np.tile(X, (2, 1))).query(X, 3)
    assert_array_equal(index.query(frame[backwards], 3), expected)
    assert_array_equal(dask.compute(*index.query(lazy[backwards], 3)), expected)
    with pytest.raises(ValueError, match='lacks the column "b"'):
        index.query(lazy.rename(columns={"b": "e"}))
    model = distributed.KNeighborsRegressor().fit(lazy, NUMBERS)
    with pytest.raises(ValueError, match="same order as they were in fit"):
        model.predict(lazy[backwards])

    missing = np.zeros(X.shape, bool)
    missing[200, 1] = True
    masked, nullable = np.ma.masked_array(X, missing), frame.astype("Float64").mask(missing)
    expected = nearkin.Index(masked, "nan_euclidean").query(masked, 3)
    for gappy in (masked, chunked(masked, (150, 150)), nullable, dd.from_pandas(nullable, 2)):
        with pytest.raises(ValueError, match=r"NaN at row 200, column 1.*nan_euclidean"):
            distributed.Index(gappy)
        assert_array_equal(dask.compute(*distributed.Index(gappy, "nan_euclidean").query(gappy, 3)), expected)
    for y in (masked[:, 1], chunked(masked[:, 1], (150, 150))):
        with pytest.raises(ValueError, match="y contains NaN"):
            distributed.KNeighborsRegressor().fit(X, y)


def test_mahalanobis_with_a_given_matrix_has_the_local_bits(client):
    local = nearkin.Index(X, "mahalanobis")
    spread = distributed.Index(chunked(X, (100, 200)), "mahalanobis", metric_params=local.metric.params)
    assert_array_equal(spread.query(Q, 5), local.query(Q, 5))
