import numpy as np
import polars as pl

from nearkin.analysis.checks import leaking_columns, rare_classes

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=1000)


def leaks(y, task="classification", **columns):
    return leaking_columns(pl.DataFrame(columns, nan_to_null=True), y, task, 0)


def test_leaks_of_each_form_are_found_and_good_predictors_are_not():
    y = RANDOM.random(1000) < 0.06
    columns = {
        "copy": y * 1.0,
        "amount": y * 10 + NOISE,
        "gaps": np.where(y, NOISE, np.nan),
        "office": np.char.add(np.where(y, "a", "b"), RANDOM.integers(40, size=1000).astype(str)),
    }
    others = {"good": y * 3 + NOISE, "noise": NOISE, "names": np.arange(1000).astype(str), "rare": NOISE > 3}
    assert leaks(y * 1, **columns, **others) == list(columns)


def test_regression_leaks_need_not_be_linear():
    good = NOISE + RANDOM.normal(size=1000) / 3
    assert leaks(np.exp(3 * NOISE), "regression", logarithm=NOISE, good=good) == ["logarithm"]


def test_repeated_rows_make_no_leak():
    y = RANDOM.integers(2, size=100)
    assert leaks(np.tile(y, 30), x=np.tile(NOISE[:100], 30)) == []


def test_a_class_is_rare_by_its_count_or_beside_its_fair_share():
    assert rare_classes(np.repeat(np.arange(100), 20), "y") == []
    assert '"1" (9 rows)' in rare_classes(np.repeat([0, 1], [20, 9]), "y")[0].message
    assert '"1" (50 rows)' in rare_classes(np.repeat([0, 1], [5000, 50]), "y")[0].message
