import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import AutoKNNClassifier, KNeighborsClassifier, KNeighborsRegressor, NeighborsSearchCV, plot


def test_tied_rows_share_the_last_place(drawn):
    X, y = [[0, 1], [2, 0], [-2, 0], [9, 9]], ["$x^$", "_a", "$x^$", "_a"]
    display = plot.neighbors(KNeighborsClassifier(2).fit(X, y), X, y, [0, 0])
    assert display.indices_.tolist() == [0, 1, 2]
    assert display.shares_ == pytest.approx([0.5, 0.25, 0.25])
    assert [link.tolist() for link in display.links_.get_segments()] == [[[0, 0], row] for row in X[:3]]
    assert {"Prediction: $x^$", "$x^$: 75%", "_a: 25%", "50%", "25%"} <= set(drawn(display))


def test_a_search_around_a_pipeline_is_drawn_in_the_original_units(drawn):
    X = np.random.default_rng(0).normal(size=(100, 3)) * [1, 1000, 1]
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor(weights="distance"))
    search = NeighborsSearchCV(pipeline, {"kneighborsregressor__n_neighbors": [4]}).fit(X, y := X[:, 0])
    display = plot.neighbors(search, X, y, query := [[0.5, 300, 0]], features=[0, 1])
    assert display.shares_ @ y[display.indices_] == pytest.approx(search.predict(query)[0])
    assert display.query_.get_xydata().tolist() == [[0.5, 300]]
    assert "all 3 columns" in " ".join(drawn(display))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_query_may_be_a_table_a_mapping_or_a_list(frame):
    rows, y = load_iris(return_X_y=True)
    X = frame(dict(zip("abcd", rows.T, strict=True)))
    model = AutoKNNClassifier().fit(X, y)
    explanation = model.explain(X[70:71])
    values = dict(zip("abcd", rows[70], strict=True))
    for query in X[70:71][list("dcba")], list(rows[70]), values, pd.Series(values):
        display = plot.neighbors(model, X, y, query)
        assert display.shares_.sum() == pytest.approx(explanation["share"].sum())
        assert set(display.indices_) <= set(explanation["neighbor"])


def test_thousands_of_tied_rows_are_counted_but_not_all_drawn():
    X, y = np.ones((3000, 2)), np.arange(3000) % 3
    display = plot.neighbors(KNeighborsClassifier().fit(X, y), X, y, [1, 1])
    assert len(display.links_.get_segments()) == 200
    assert [text.get_text() for text in display.legend_.get_texts()] == ["Query", "0: 33%", "1: 33%", "2: 33%"]


def test_other_rows_than_the_training_rows_are_refused():
    X, y = load_iris(return_X_y=True)
    model = KNeighborsClassifier().fit(X, y)
    with pytest.raises(ValueError, match="150 rows that the model was fitted on"):
        plot.neighbors(model, X[:99], y[:99], X[0])
    with pytest.raises(ValueError, match="one row"):
        plot.neighbors(model, X, y, X[:2])
