import datetime

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import AutoKNNClassifier, KNeighborsClassifier, KNeighborsRegressor, plot
from nearkin.neighbors import RadiusNeighborsClassifier, RadiusNeighborsRegressor


def table(n_rows=200, n_columns=2):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


class Recorder:
    """A regressor that keeps the last table it was asked about."""

    def predict(self, X):
        self.asked = X
        return np.arange(len(X)) * 1.0


def test_regions_are_the_pipelines_predictions_in_the_original_units():
    X = table() * [10, 20_000] + [40, 70_000]
    model = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X, (X[:, 1] > 70_000) * 1)
    display = plot.decision_boundary(model, X, resolution=20)
    regions = display.regions_
    expected = [model.predict([[x, y] for x in regions.xs]) for y in regions.ys]
    np.testing.assert_array_equal(regions.predictions, expected)
    low, high = display.ax_.get_ylim()
    assert low < X[:, 1].min() < X[:, 1].max() < high < 200_000
    assert display.wrong_ is None
    assert display.caption_ is None


def test_the_wrong_rows_are_ringed_by_their_own_predictions():
    X, y = table(n_columns=4), np.arange(200) % 2
    model = KNeighborsClassifier().fit(X, y)
    display = plot.decision_boundary(model, X, y, features=[3, 0], resolution=5)
    wrong = model.predict(X) != y
    np.testing.assert_array_equal(display.wrong_.get_offsets(), X[wrong][:, [3, 0]])
    assert display.legend_.get_texts()[-1].get_text() == f"Predicted wrongly: {wrong.sum()} of 200"


@pytest.mark.parametrize("model", [make_pipeline(StandardScaler(), KNeighborsClassifier(1)), AutoKNNClassifier()])
def test_training_rows_are_not_passed_off_as_a_test(model):
    X = table()
    y = (X[:, 0] > 0) * 1
    model.fit(X[:150], y[:150])
    trained, tested = (plot.decision_boundary(model, X[part], y[part], resolution=5) for part in np.s_[:150, 150:])
    assert "vote for themselves" in trained.caption_.get_text().replace("\n", " ")
    assert "wrongly: 0" not in trained.legend_.get_texts()[-1].get_text()
    assert tested.caption_ is None
    given = plot.decision_boundary(model, X[:150], y[:150], y_pred=1 - y[:150], resolution=5)
    assert given.legend_.get_texts()[-1].get_text() == "Predicted wrongly: 150 of 150"


def test_a_class_that_is_predicted_nowhere_shows_by_its_probability(drawn):
    X = table(2000)
    y = np.where(np.random.default_rng(1).random(2000) < 0.25 * (X[:, 0] > 0), "rare", "usual")
    model = KNeighborsClassifier(150).fit(X, y)
    display = plot.decision_boundary(model, X, y, resolution=12)
    regions = display.regions_
    expected = np.array([model.predict_proba([[x, y] for x in regions.xs])[:, 1] for y in regions.ys])
    assert regions.probabilities == pytest.approx(expected)
    assert display.surfaces_[0].levels[[0, -1]] == pytest.approx([0, 1 - expected.min()], abs=0.05)
    assert 'Probability of "rare"' in drawn(display)
    assert "There is no boundary" in display.caption_.get_text()


def test_the_plane_passes_over_a_column_whose_rows_cannot_be_drawn():
    a, b, noise = table(1200, 3).T
    X = pl.DataFrame({"shop": [f"shop {int(100 * value)}" for value in a], "noise": noise, "b": b, "a": a + noise / 3})
    model = AutoKNNClassifier(keep=["shop"]).fit(X, a + b > 1.5)
    assert sorted(plot.decision_boundary(model, X, resolution=5).features_) == ["a", "b"]


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, pd.DataFrame, lambda X: pl.DataFrame(X, orient="row")])
def test_the_two_columns_that_matter_are_found(estimator, kind):
    X = table(600, 5)
    y = (X[:, 1] * X[:, 3] > 0) * 1  # neither column says anything alone
    display = plot.decision_boundary(estimator().fit(kind(X), y), kind(X), y, resolution=5)
    assert sorted(str(name)[-1] for name in display.features_) == ["1", "3"]
    assert "other 3 columns are set to what is typical" in display.caption_.get_text().replace("\n", " ")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_other_columns_take_values_that_are_typical_at_each_spot(frame):
    a, b, unrelated = table(2000, 3).T
    towns = ["x", None, "y", "y"] * 500
    X = frame({"a": a, "b": b, "rooms": (3 * np.exp(a)).astype(int), "unrelated": unrelated, "town": towns})
    plot.decision_boundary(model := Recorder(), X, features=["a", "b"], resolution=9)
    asked = model.asked
    assert (type(asked), len(asked), asked["rooms"].dtype) == (frame, 81, X["rooms"].dtype)
    middle = abs(asked["a"].to_numpy()) < 1.2
    assert asked["rooms"].to_numpy()[middle] == pytest.approx(3 * np.exp(asked["a"].to_numpy()[middle]), abs=1.5)
    assert asked["unrelated"].to_numpy() == pytest.approx(0, abs=0.2)
    assert set(asked["town"]) == {"y"}


def test_regions_agree_with_the_rows_when_many_columns_move_together():
    noise = table(400, 12)
    X = np.column_stack([noise[:, :1] + 0.1 * noise[:, 1:11], noise[:, 11]])
    display = plot.decision_boundary(KNeighborsRegressor().fit(X, noise[:, 0] + noise[:, 11]), X, resolution=20)
    assert "x10" in display.features_  # and not a second copy of the first
    regions, middle = display.regions_, slice(7, 13)
    expected = regions.xs[middle] + regions.ys[middle, None]
    assert regions.predictions[middle, middle] == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_categories_dates_and_missing_values(frame, drawn):
    days = [datetime.datetime(2024, 1, 1) + datetime.timedelta(day) for day in range(120)]
    towns = ["north", "south", "_east"] * 39 + [None] * 3
    X = frame({"day": [*days[1:], None], "town": towns, "flag": [True, False] * 60})
    y = np.array([town == "north" for town in towns])
    display = plot.decision_boundary(AutoKNNClassifier().fit(X, y), X, y, features=["town", "day"], resolution=10)
    assert {"(missing)", "_east", "north", "south"} <= set(drawn(display))
    assert display.regions_.predictions[5, 2:].tolist() == [False, False, True, True, False, False]
    assert "1 of 120 rows" in display.caption_.get_text().replace("\n", " ")


@pytest.mark.parametrize("far", [datetime.date.min, datetime.date.max])
@pytest.mark.parametrize("other", [datetime.date(2024, 1, 1), None])
def test_dates_at_the_ends_of_the_calendar(far, other, drawn):
    X = pl.DataFrame({"valid to": [far, other] * 20, "size": np.arange(40.0)})
    display = plot.decision_boundary(Recorder(), X, resolution=5)
    assert "valid to" in drawn(display)
    low, high = display.ax_.get_xlim()
    assert low <= display.scatters_[0].get_offsets()[0, 0] <= high


def test_test_rows_go_on_the_training_map_without_a_second_grid(drawn):
    X, (_, (left, right)) = pd.DataFrame(table(), columns=["a", "b"]), plt.subplots(1, 2, figsize=(9, 5))
    train = plot.decision_boundary(model := Recorder(), X, resolution=5, ax=left)
    test = plot.decision_boundary(model, X[["b", "a"]][:7], np.arange(7), like=train, ax=right)
    assert test.ax_ is right
    assert len(model.asked) == 7
    assert right.get_xlim() == left.get_xlim()
    np.testing.assert_array_equal(test.scatters_[0].get_offsets(), X[:7])
    assert "Largest 5% of errors" in drawn(test)


def test_labels_are_drawn_as_typed(drawn):
    names = ["$x^$", "_a", "\\$5 <b>", "$1 or $2"]
    X, y = pd.DataFrame(table(), columns=["$a_$", "_b"]), np.resize(names, 200)
    texts = drawn(plot.decision_boundary(KNeighborsClassifier().fit(X, y), X, y, resolution=10))
    assert {*names, "$a_$", "_b"} <= set(texts)
    y = pd.Series(X["_b"], name="$y^$")
    assert "$y^$" in drawn(plot.decision_boundary(KNeighborsRegressor().fit(X, y), X, y, resolution=10))


def test_26_classes_with_long_names_all_look_different(drawn):
    X, y = table(260), np.resize([f"{'a very long name ' * 5}{i}" for i in range(26)], 260)
    display = plot.decision_boundary(KNeighborsClassifier().fit(X, y), X, y, resolution=10)
    assert len({(key.get_color(), key.get_marker()) for key in display.legend_.legend_handles[:26]}) == 26
    assert len({text.get_text() for text in display.legend_.get_texts()}) == 27
    drawn(display)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("X", [table(20, 1), np.ones((20, 2)), np.ones((20, 3)), table(20) * 1e-9 + 1e6, table(20) > 0])
def test_tables_with_little_to_draw(estimator, X, drawn):
    y = np.ones(20, int)
    display = plot.decision_boundary(estimator().fit(X, y), X, y, resolution=5)
    assert (display.regions_.predictions == 1).all()
    assert "x0" in drawn(display)


@pytest.mark.filterwarnings("ignore")
def test_ground_with_no_row_within_the_radius(drawn):
    X, y = table(30), np.arange(30) % 2
    classes = plot.decision_boundary(RadiusNeighborsClassifier(0.3, outlier_label=-7).fit(X, y), X, y, resolution=9)
    assert "-7" in drawn(classes)
    amounts = plot.decision_boundary(RadiusNeighborsRegressor(0.3).fit(X, y), X, y, resolution=9)
    assert amounts.regions_.color_range == (0, 1)


def test_an_outlier_and_a_sample_are_owned_up_to():
    X = table(600)
    X[7, 0] = 1e6
    display = plot.decision_boundary(Recorder(), X, resolution=5)
    assert display.ax_.get_xlim()[1] < 10
    assert "1 of 600 rows" in display.caption_.get_text()
    assert "50 of the 600 rows" in plot.decision_boundary(Recorder(), X, resolution=5, max_rows=50).caption_.get_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": ["age", "sallary"]}, "Did you mean 'salary'"),
        ({"features": ["age"]}, "two different columns"),
        ({"features": ["age", 0]}, "two different columns"),
        ({"y": [1, 2]}, "2 values for 200 rows"),
        ({"y": np.ones((200, 2))}, "one value for each row"),
        ({"y": [None, "a"] * 100}, "missing values"),
        ({"y": ["1"] * 200}, "numbers and the other text"),
        ({"resolution": 1}, "resolution"),
    ],
)
def test_mistakes_are_named_before_a_figure_opens(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot.decision_boundary(Recorder(), pd.DataFrame(table(), columns=["age", "salary"]), **arguments)
    assert not plt.get_fignums()
