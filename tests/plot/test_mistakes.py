import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from nearkin import plot


@pytest.mark.parametrize("n_classes", [1, 2, 26])
def test_counts_equal_scikit_learns_and_are_written_in_their_cells(n_classes, drawn):
    true, predicted = np.random.default_rng(0).integers(n_classes, size=(2, 100))
    display = plot.confusion_matrix(true, predicted)
    expected = [[100]] if n_classes == 1 else metrics.confusion_matrix(true, predicted)
    np.testing.assert_array_equal(display.confusion_matrix, expected)
    for (row, column), text in np.ndenumerate(display.text_):
        assert expected[row][column] == (int(text.get_text()) if text else 0)
        assert text is None or text.get_position() == (column, row)
    assert {"True class", "Predicted class"} <= set(drawn(display))


def test_labels_set_the_order_and_shade_follows_the_whole_true_class():
    display = plot.confusion_matrix(pd.Series(list("aaaab")), list("abccb"), labels=["b", "a", "z"])
    assert display.confusion_matrix.tolist() == [[1, 0, 0], [1, 1, 0], [0, 0, 0]]
    assert display.im_.get_array().tolist() == [[1, 0, 0], [0.25, 0.25, 0], [0, 0, 0]]


def test_names_are_drawn_as_typed_and_fit(drawn):
    names = ["$x^$", "_a", "bell\a", "long " * 30 + "north", "long " * 30 + "south"]
    texts = drawn(plot.confusion_matrix(names, names[::-1]))
    assert [texts.count(name) for name in ["$x^$", "_a", "bell\\x07"]] == [2, 2, 2]
    assert sum(text.endswith("south") for text in texts) == 2


def test_thousands_of_classes_are_cut_to_the_largest():
    true = np.r_[np.arange(5000), 4999]
    display = plot.confusion_matrix(true, true)
    assert display.display_labels[-1] == 4999
    assert "60 largest of 5,000" in display.caption_.get_text()


def test_numbers_and_text_are_not_compared():
    with pytest.raises(ValueError, match="numbers"):
        plot.confusion_matrix([0, 1], ["0", "1"])


@pytest.mark.parametrize("labels", [[], [0, 0]])
def test_labels_must_be_distinct(labels):
    with pytest.raises(ValueError, match="each once"):
        plot.confusion_matrix([0, 1], [0, 1], labels=labels)


def test_a_sample_of_residuals_keeps_the_largest(drawn):
    predicted = np.arange(1000.0)
    true = predicted + np.eye(1000)[17] * 50 - np.eye(1000)[400] * 30
    display = plot.residuals(true, predicted, max_rows=10)
    assert {(17, 50), (400, -30)} <= set(map(tuple, display.scatter_.get_offsets().tolist()))
    assert "of 1,000 rows" in " ".join(drawn(display))
