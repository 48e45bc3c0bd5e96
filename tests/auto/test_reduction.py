"""Text, long vectors and thousands of columns."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from nearkin import AutoKNNClassifier, AutoKNNRegressor, MetricLearner, load, save
from nearkin.auto import reduction

ALPHABETS = {
    "Latin": ("abcdefghijklmnop", " "),
    "Cyrillic": ("абвгдежзиклмнопр", " "),
    "Arabic": ("ابتثجحخدذرزسشصضط", " "),
    "Devanagari": (["कि", "खा", "गु", "घे", "चो", "छ", "ज", "टी", "ड", "त"], " "),
    "Han": ([chr(0x4E00 + 7 * place) for place in range(200)], ""),
}


def remarks(n_rows, script="Latin", seed=0):
    """Seven words, of which two come from the vocabulary of the row's class."""
    random, (letters, space) = np.random.default_rng(seed), ALPHABETS[script]
    words = np.array(["".join(random.choice(list(letters), 5 if space else 2)) for _ in range(160)])
    classes = random.integers(3, size=n_rows)
    cells = [
        random.permutation([*random.choice(words[60:], 5), *random.choice(words[20 * code :][:20], 2)])
        for code in classes
    ]
    return [space.join(cell) for cell in cells], classes


@pytest.fixture(scope="module")
def tickets():
    text, classes = remarks(400)
    text = [
        f"{cell} ann.lee{row}@example.org +44 20 7946 0{row:03}" if row % 5 == 0 else cell
        for row, cell in enumerate(text)
    ]
    X = pl.DataFrame({"what": text, "noise": np.random.default_rng(1).normal(size=400)})
    return X, classes, AutoKNNClassifier().fit(X[:300], classes[:300])


@pytest.mark.parametrize("script", ALPHABETS)
def test_text_is_read_in_any_script(script):
    text, classes = remarks(400, script)
    X = pl.DataFrame({"column": text})
    model = AutoKNNClassifier(n_neighbors=10).fit(X[:300], classes[:300])
    assert model.columns_ == [("column", "text", None)]
    assert model.score(X[300:], classes[300:]) > 0.9


def test_text_is_explained_as_one_column(tickets):
    X, _, model = tickets
    lines = model.explain(X[300:310])
    np.testing.assert_allclose(lines["part:what"] + lines["part:noise"], lines["distance"])
    assert model.feature_weights_["what"] > 0.8
    assert model.training_rows([1]).frame["what"].to_list() == [X["what"][1]]
    assert model.is_training_row(X[298:302]).tolist() == [True, True, False, False]


def test_a_text_gets_the_same_bits_alone_in_other_spellings_and_from_a_file(tickets, tmp_path):
    X, _, model = tickets
    together = model.predict_proba(X[300:])
    np.testing.assert_array_equal(model.predict_proba(X[303:304]), together[3:4])
    shouted = X[300:].with_columns(pl.col("what").str.to_uppercase().str.replace_all(" ", "\u00a0 ", literal=True))
    np.testing.assert_array_equal(model.predict_proba(shouted.to_pandas()), together)
    save(model, path := tmp_path / "model")
    np.testing.assert_array_equal(load(path).predict_proba(X[300:]), together)
    assert b"example.org" not in path.read_bytes()
    assert b"7946" not in path.read_bytes()


@pytest.mark.parametrize("cell", [None, "", "N/A", "?!", "entirely unknown words", "x" * 100_000])
def test_a_text_with_nothing_known_gets_a_prediction(tickets, cell):
    row = pl.DataFrame({"what": [cell], "noise": [0.0]}, {"what": pl.String, "noise": pl.Float64})
    assert tickets[2].predict_proba(row).sum() == pytest.approx(1)


def test_random_words_change_nothing_and_are_not_kept():
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)))
    y, worded = X[:, 0] > 0, X.with_columns(remarks=pl.Series(remarks(200)[0]))
    model = AutoKNNClassifier().fit(worded, y)
    assert model.columns_[2] == ("remarks", "text", "free text")
    np.testing.assert_array_equal(model.predict_proba(X), AutoKNNClassifier().fit(X, y).predict_proba(X))
    assert MetricLearner(keep=["remarks"]).fit(worded, y).columns_[2].reason is None


def test_a_row_s_own_target_is_not_in_its_scores():
    X = pl.DataFrame({"remarks": remarks(300)[0]})
    assert AutoKNNRegressor().fit(X, np.random.default_rng(5).normal(size=300)).oof_score_ < 0.04


def test_the_ridge_scores_are_those_of_the_other_folds(monkeypatch):
    monkeypatch.setattr(reduction, "_PENALTY", 20.0)  # more than is best, so that the error falls to the end
    random = np.random.default_rng(0)
    inputs, numbers = random.normal(size=(100, 3)).astype(np.float32), np.arange(100) % 5
    responses = (inputs @ random.normal(size=(3, 2))).astype(np.float32)
    scores = reduction._cross_fitted_ridge([inputs], responses, reduction._Folds(numbers, np.arange(100)))[1]
    for fold in range(5):
        ridge = Ridge(20, fit_intercept=False).fit(inputs[numbers != fold], responses[numbers != fold])
        np.testing.assert_allclose(scores[numbers == fold], ridge.predict(inputs[numbers == fold]), atol=0.03)


@pytest.mark.parametrize("as_vector", [True, False])
def test_a_signal_that_is_spread_over_hundreds_of_parts_is_found(as_vector, tmp_path):
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    parts = random.normal(size=(400, 320)) + 0.12 * (2 * y[:, None] - 1) * random.choice([-1, 1], 320)
    X = pl.DataFrame({"embedding": parts}) if as_vector else pl.DataFrame(parts)
    model = AutoKNNClassifier(n_neighbors=20).fit(X[:250], y[:250])
    assert model.score(X[250:], y[250:]) > 0.88
    assert model.transform_rows(X[:1]).shape[1] < 160
    lines = model.explain(X[250:253])
    assert sum(name.startswith("part:") for name in lines.columns) == X.width
    np.testing.assert_allclose(lines.select(pl.sum_horizontal("^part:.*$")).to_series(), lines["distance"])
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X[255:256]), model.predict_proba(X)[255:256])


def test_a_wide_table_keeps_a_column_whose_effect_is_not_linear():
    X = np.random.default_rng(0).normal(size=(400, 320))
    model = AutoKNNRegressor(n_neighbors=10).fit(X[:300], X[:300, 77] ** 2)
    assert model.score(X[300:], X[300:, 77] ** 2) > 0.7
    assert max(model.feature_weights_, key=model.feature_weights_.get) == "x77"
