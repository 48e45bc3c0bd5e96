"""Ids, changes, filters and stored copies, beside a dictionary and the oracle."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearkin
from nearkin import Index
from nearkin.search import answer_size, opener, permits
from nearkin.search.plans import Route
from tests import oracle
from tests.search.cases import indexes, table

NAMERS = {"default": None, "numbers": lambda serial: (serial * 7919) % 100_003 - 50, "strings": "é {}".format}
SETUPS = {
    "auto": {},
    "kd_tree": {"algorithm": "kd_tree"},
    "ball_tree": {"algorithm": "ball_tree", "metric": "manhattan"},
    "sparse": {"metric": "manhattan"},
    "callable": {"metric": lambda a, b: np.abs(a - b).sum()},
    "packed": {"metric": "hamming", "packed": True},
}


class Mirror:
    """An index, and a dictionary that should hold the same rows. Few values make many ties and copies."""

    def __init__(self, setup, naming, seed):
        self.rng, self.setup, self.name, self.rows, self.n_added = (
            np.random.default_rng(seed),
            setup,
            NAMERS[naming],
            {},
            0,
        )
        self.metric = {"packed": "hamming", "auto": "euclidean", "kd_tree": "euclidean"}.get(setup, "manhattan")
        self.index = Index(self.given(self.draw(0)), **SETUPS[setup])

    def draw(self, count):
        return (
            self.rng.integers(2, size=(count, 16))
            if self.setup == "packed"
            else self.rng.integers(4, size=(count, 4)) / 2
        )

    def given(self, rows):
        return (
            np.packbits(rows, axis=1)
            if self.setup == "packed"
            else sparse.csr_array(rows)
            if self.setup == "sparse"
            else rows
        )

    def some_ids(self, share):
        ids = [one for one in self.rows if self.rng.random() < share]
        return [ids[at] for at in self.rng.permutation(len(ids))]

    def add(self):
        rows = self.draw(self.rng.choice([1, 3, 20, 60 if self.setup == "callable" else 900]))
        ids = [self.name(at) if self.name else at for at in range(self.n_added, self.n_added + len(rows))]
        self.index.add(self.given(rows), ids if self.name else None)
        self.rows.update(zip(ids, rows, strict=True))
        self.n_added += len(rows)

    def remove(self):
        self.index.remove(
            ids := self.some_ids(self.rng.choice([0.003, 0.03, 0.03, 0.4, 1], p=[0.3, 0.3, 0.2, 0.15, 0.05]))
        )
        for one in ids:
            del self.rows[one]

    def update(self):
        rows = self.draw(len(ids := self.some_ids(self.rng.choice([0.003, 0.05, 0.5]))))
        self.index.update(ids, self.given(rows))
        self.rows.update(zip(ids, rows, strict=True))

    def ranked(self, Q, is_permitted=lambda query, one: True):
        """For each query, the permitted (distance, id) pairs in order."""
        ids = list(self.rows)
        matrix = oracle.distances(Q, list(self.rows.values()), self.metric) if ids else np.empty((len(Q), 0))
        return [
            [(line[at], ids[at]) for at in np.argsort(line, kind="stable") if is_permitted(query, ids[at])]
            for query, line in enumerate(matrix)
        ]

    def check_search(self):
        Q, k, radius = self.draw(3), int(self.rng.choice([1, 5, 40])), 0.3 if self.setup == "packed" else 1.0
        allowed = self.some_ids(self.rng.choice([0.01, 0.2, 0.9])) if self.rng.random() < 0.6 else None
        excluded = [self.some_ids(self.rng.choice([0, 0.02, 0.9])) for _ in Q] if self.rng.random() < 0.5 else None
        filters, sets = {"allow": allowed, "exclude": excluded}, [set(self.rows if allowed is None else allowed)] * 3
        if allowed is not None and self.rng.random() < 0.5:
            filters["allow"] = np.array([one in sets[0] for one in self.rows], bool)
        sets = [own - set(excluded[query] if excluded else ()) for query, own in enumerate(sets)]
        ranked, asked = self.ranked(Q, lambda query, one: one in sets[query]), self.given(Q)
        distances, ids = self.index.query(asked, k, pad=True, **filters)
        blank = [(np.inf, None if ids.dtype == object else -1)] * k
        assert as_pairs(distances, ids) == [(pairs + blank)[:k] for pairs in ranked]
        if min(map(len, ranked)) < k:
            with pytest.raises(ValueError, match=r"pad=True|number of rows"):
                self.index.query(asked, k, **filters)
        else:
            assert_array_equal(self.index.query(asked, k, **filters)[1], ids)
        inside = [[pair for pair in pairs if pair[0] <= radius] for pairs in ranked]
        assert as_pairs(*self.index.query_radius(asked, radius, **filters)) == inside
        assert self.index.count_within(asked, radius, **filters).tolist() == list(map(len, inside))

    def check_contents(self):
        assert self.index.ids.tolist() == list(self.rows) and len(self.index) == len(self.rows)
        if not 3 < len(self.rows) < (40 if self.setup == "callable" else 200):
            return
        ids, rows = list(self.rows), np.array(list(self.rows.values()))
        assert not (self.index.rows != self.given(rows)).sum()
        ranked = self.ranked(rows, lambda query, one: one != ids[query])
        assert as_pairs(*self.index.graph(3)) == [pairs[:3] for pairs in ranked]
        later = self.ranked(rows, lambda query, one: ids.index(one) > query)
        expected = [(ids[at], one, gap) for at, pairs in enumerate(later) for gap, one in pairs if gap <= 0.5]
        assert list(zip(*self.index.pairs(0.5), strict=True)) == expected


def as_pairs(distances, ids):
    return [list(zip(*line, strict=True)) for line in zip(distances, ids, strict=True)]


@pytest.mark.bounds
@pytest.mark.parametrize("naming", NAMERS)
@pytest.mark.parametrize("setup", SETUPS)
def test_any_history_answers_as_a_dictionary_does(setup, naming, tmp_path):
    mirror = Mirror(setup, naming, seed=len(setup) + len(naming))
    for _ in range(60):
        action = mirror.rng.choice(["add", "remove", "update", "store"], p=[0.3, 0.35, 0.2, 0.15])
        if action != "store":
            getattr(mirror, action)()
        elif setup == "callable":
            mirror.index = copy.copy(mirror.index)
        elif mirror.rng.random() < 0.3:
            mirror.index = pickle.loads(pickle.dumps(mirror.index))
        else:
            nearkin.save(mirror.index, tmp_path / "index")
            mirror.index = nearkin.load(tmp_path / "index", mmap=mirror.rng.random() < 0.5)
        mirror.check_search()
        mirror.check_contents()


@pytest.mark.bounds
@pytest.mark.parametrize("share", [0.002, 0.1, 0.7])
@pytest.mark.parametrize("kind", ["gaussian", "heavy tails", "sorted", "codes"])
def test_every_searcher_finds_only_allowed_rows(kind, share):
    X, Q = table(kind, 9000, 20)
    for allowed in (np.random.default_rng(0).random(len(X)) < share, X[:, 0] >= np.quantile(X[:, 0], 1 - share)):
        numbers, (distances, places) = np.flatnonzero(allowed), oracle.nearest(Q, X[allowed], 9)
        for name, index in indexes(X, "euclidean"):
            for count in (1, len(Q)):
                found = index.query(Q[:count], 9, allow=allowed)
                assert_array_equal(found, (distances[:count], numbers[places[:count]]), name)
            matches = index.matches(Q[:1], distances[0, -1], allow=allowed)
            assert_array_equal(matches.indices[:9], numbers[places[0]], name)


@pytest.mark.bounds
@pytest.mark.parametrize("searcher", ["filter", "blocks"])
@pytest.mark.parametrize("n_allowed", [3, 400])
def test_a_masked_filter_copes_with_few_allowed_rows(searcher, n_allowed, monkeypatch):
    monkeypatch.setattr("nearkin.search.costs.MASKING", -1e9)
    X, Q = table("heavy tails", 6000, 9)
    index = Index(X).force(Route(searcher, sample_step=3))
    assert_array_equal(index.query(Q, 3, allow=range(n_allowed)), oracle.nearest(Q, X[:n_allowed], 3))


@pytest.mark.parametrize(
    "metric", ["cosine", "mahalanobis", "inner_product", "canberra", "nan_euclidean", "precomputed"]
)
def test_filters_give_the_unfiltered_ranking_less_the_other_rows(metric):
    X, Q = table("gaussian", 300, 5)
    X, Q = (oracle.distances(part, X) for part in (X, Q)) if metric == "precomputed" else (X, Q)
    index = Index(X, metric)
    distances, rows = index.query(Q, len(X))
    for step in (2, 20):
        kept = (rows % step == 0) & (rows != 40)
        found = index.query(Q, 4, allow=range(0, 300, step), exclude=np.full((len(Q), 1), 40))
        assert_array_equal(found, [part[kept].reshape(len(Q), -1)[:, :4] for part in (distances, rows)])


@pytest.mark.bounds
def test_queries_in_other_threads_see_whole_changes():
    """Each change moves all of a group of rows to one new place, so an answer with two places is torn."""
    X = np.vstack([np.zeros((8, 3)), 1000 + table("gaussian", 3000, 3)[0]])
    index, is_done = Index(X, ids=np.arange(len(X)) * 3), threading.Event()

    def change(thread):
        for step in range(1, 120):
            index.update(np.arange(8) * 3, np.full((8, 3), step))
            index.add([[2000, thread, step]], ids=[-1000 * thread - step]).remove(3 * (8 + 1000 * thread + step))

    def ask():
        while not is_done.is_set():
            for filters in ({}, {"allow": range(100)}, {"exclude": [[27]]}):
                distances, ids = index.query([[0, 0, 0]], 8, **filters)
                assert np.ptp(distances) == 0 and ids[0].tolist() == list(range(0, 24, 3))

    with ThreadPoolExecutor(4) as pool:
        asking = [pool.submit(ask) for _ in range(2)]
        try:
            list(pool.map(change, range(2)))
        finally:
            is_done.set()
        assert [future.result() for future in asking] == [None, None] and len(index) == len(X)


X, Q = table("gaussian", 40, 3)
NAMES = [f"n{number}" for number in range(40)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.remove(["n1", "nope"]), "'nope' is not in the index"),
        (lambda index: index.remove(["n1", "n2", "n1"]), "'n1' more than once"),
        (lambda index: index.remove([1]), "are strings, but ids has 1"),
        (lambda index: index.update(["n1", "x"], Q[:2]), "'x' is not in"),
        (lambda index: index.update(["n1"], Q[:2]), "1 ids for 2 rows"),
        (lambda index: index.update(["n1"], [[1, np.nan, 2]]), "NaN"),
        (lambda index: index.add(Q[:2], ["new", "n7"]), "'n7' is in the index already"),
        (lambda index: index.add(Q[:2], ["a", "a"]), "'a' more than once"),
        (lambda index: index.add(Q[:2], ["a", 1]), "has both"),
        (lambda index: index.add(Q[:2], {"a", "b"}), "no order"),
        (lambda index: index.add(Q[:2], pd.Series(["a", None])), "has (nan|None)"),
        (lambda index: index.add(Q[:2]), "need them too"),
        (lambda index: index.query(Q, 3, allow=["n1", "n2", "gone"]), "allow= leaves only 2 of the 40"),
        (lambda index: index.query(Q[:2], 39, exclude=[[], ["n1", "n2"]]), "leaves query 1 only 38"),
        (lambda index: index.query(Q, allow=[True, False]), "each of the 40 rows"),
        (lambda index: index.query(Q, allow=[1, 2]), "are strings"),
        (lambda index: index.query(Q, exclude=["n1"]), "each of the 31 queries"),
        (lambda index: index.graph(40), "below the number of rows"),
        (lambda index: Index(X, ids=np.arange(40.0)), "has 0.0"),
        (lambda index: Index(X, ids=[2**64, *range(39)]), "does not fit 64 bits"),
        (lambda index: Index(X).add(Q[:1], ids=[77]), "numbers its rows itself"),
        (lambda index: Index(X).remove(X[:, 0] > 0), "has (True|False)"),
        (lambda index: Index(X[:0], "seuclidean"), "X has none"),
        (lambda index: Index(X, "hamming", packed=True), "packbits"),
        (lambda index: Index(np.eye(3, dtype=np.uint8), packed=True), "hamming and jaccard"),
        (
            lambda index: Index(np.eye(3, dtype=np.uint8), "hamming", packed=True).query([[True, False, True]]),
            "packbits",
        ),
        (lambda index: Index(np.eye(3), "precomputed").remove(1), "precomputed"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, message):
    index = Index(X, ids=NAMES)
    with pytest.raises((TypeError, ValueError), match=message):
        call(index)
    assert index.ids.tolist() == NAMES
    assert_array_equal(index.rows, X)


def test_a_change_that_is_interrupted_removes_nothing(monkeypatch):
    index = Index(table("gaussian", 2000, 3)[0]).remove(0).add(Q)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(opener.Opener, "open", interrupt)
        index.remove([5, *range(2000, 2020)])
    assert 5 in index.remove(6) and len(index) == 2029


def test_a_copy_is_changed_apart():
    index = Index(X).remove(0)
    twin = copy.copy(index).remove(1)
    index.remove(2)
    assert (index.ids[:2].tolist(), twin.ids[:2].tolist()) == ([1, 3], [2, 3])


def test_a_removed_row_leaves_no_trace_and_its_id_is_not_given_again(tmp_path):
    index, named = Index(X).remove(39), Index(X, ids=[*NAMES[:39], "secret"]).remove("secret")
    for each in (index, named):
        nearkin.save(each, tmp_path / "index")
        for content in ((tmp_path / "index").read_bytes(), pickle.dumps(each)):
            assert X[39].tobytes() not in content and b"secret" not in content and X[38].tobytes() in content
    assert pickle.loads(pickle.dumps(index)).add(Q[:1]).ids[-1] == 40


def test_space_is_won_back():
    rows, _ = table("gaussian", 4000, 64)
    index = Index(rows)
    for one in np.random.default_rng(0).permutation(4000)[:2000]:
        index.remove(one)
    assert index.nbytes < 1.3 * Index(rows[:2000]).nbytes


def test_a_large_radius_answer_keeps_its_ids_and_filters(monkeypatch):
    index = Index(X, ids=NAMES).remove("n3")
    filters = {"allow": NAMES[:30], "exclude": [[NAMES[query]] for query in range(len(Q))]}
    expected = index.matches(Q, 2, **filters)
    for module, name in ((answer_size, "SMALL_ANSWER"), (answer_size, "_MOST_UNCOUNTED"), (permits, "SMALL_ANSWER")):
        monkeypatch.setattr(module, name, 20)
    for found, wanted in zip(index.matches(Q, 2, **filters), expected, strict=True):
        assert_array_equal(found, wanted)


@pytest.mark.bounds
@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("n_bytes", [1, 5, 130])
def test_packed_bits_answer_as_the_bits_do(metric, n_bytes):
    bits, asked = (part.astype(bool) for part in table("binary", 700, 8 * n_bytes))
    expected = oracle.nearest(asked, bits, 12, metric)
    for name, index in indexes(np.packbits(bits, axis=1), metric, packed=True):
        assert_array_equal(index.query(np.packbits(asked, axis=1), 12), expected, name)
        assert index.rows.shape == (700, n_bytes)


def test_a_mapped_file_is_searched_in_place_and_can_be_saved_over(tmp_path):
    rows, queries = table("gaussian", 2000, 8)
    nearkin.save(Index(rows), path := tmp_path / "index")
    mapped, untouched = nearkin.load(path, mmap=True), nearkin.load(path, mmap=True)
    assert not mapped.rows.flags.owndata and not mapped.rows.flags.writeable
    nearkin.save(mapped.remove(7).add(queries), path)
    assert_array_equal(untouched.query(queries, 3), oracle.nearest(queries, rows, 3))
    assert_array_equal(nearkin.load(path).query(queries, 3), mapped.query(queries, 3))
    nearkin.save(model := nearkin.KNeighborsRegressor().fit(rows, rows[:, 0]), path)
    assert_allclose(nearkin.load(path, mmap=True).predict(queries), model.predict(queries), rtol=0)


def test_progress_is_shown_only_when_asked(capsys):
    rows, _ = table("gaussian", 3000, 8)
    index, model = Index(rows), nearkin.AutoKNNRegressor()
    for call in (
        lambda **shown: index.query(rows, 2, **shown),
        lambda **shown: index.query_radius(rows, 1, **shown),
        lambda **shown: index.graph(2, **shown),
        lambda **shown: index.pairs(1, **shown),
        lambda **shown: model.fit(rows[:99], rows[:99, 0], **shown),
    ):
        call()
        assert capsys.readouterr() == ("", "")
        call(progress=True)
        assert "100%" in capsys.readouterr().err
