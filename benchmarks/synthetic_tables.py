"""Seeded tables of the kinds on which plain nearest neighbours lose to boosted trees."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Table = tuple[pd.DataFrame, np.ndarray]


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def _labels(log_odds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.where(log_odds + random.logistic(size=len(log_odds)) > 0, "yes", "no")


def _curves(X: np.ndarray) -> np.ndarray:
    x = X.T
    return np.sin(2 * x[0]) + np.abs(x[1]) + (x[2] > 0.5) + 0.4 * x[3] ** 2 + np.tanh(2 * x[4]) + 0.5 * x[5] - 1.5


def additive_regression(rows: int, random: np.random.Generator) -> Table:
    X = random.normal(size=(rows, 14))
    return _frame(X), _curves(X) + 0.5 * random.normal(size=rows)


def additive_classes(rows: int, random: np.random.Generator) -> Table:
    X = random.normal(size=(rows, 14))
    return _frame(X), _labels(2 * _curves(X), random)


def friedman(rows: int, random: np.random.Generator) -> Table:
    x = random.random((10, rows))
    mean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return _frame(x.T), mean + random.normal(size=rows)


def unequal_spread(rows: int, random: np.random.Generator) -> Table:
    y = random.integers(3, size=rows)
    spreads = np.exp(random.normal(scale=0.4, size=(3, 16)))
    return _frame(random.normal(size=(rows, 16)) * spreads[y]), np.array(["a", "b", "c"])[y]


def _categories(rows: int, sizes: list[int], random: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    codes = [random.choice(size, rows, p=random.dirichlet(np.full(size, 2.0))) for size in sizes]
    effects = [random.normal(size=size)[code] for size, code in zip(sizes, codes, strict=True)]
    return _frame(np.char.add("level ", np.transpose(codes).astype(str))), np.array(effects)


def many_categories(rows: int, random: np.random.Generator) -> Table:
    X, effects = _categories(rows, [3, 5, 8, 12, 20] * 5, random)
    log_odds = effects[:14].sum(axis=0) + effects[0] * effects[1]
    return X, _labels(log_odds - np.median(log_odds), random)


def many_levels(rows: int, random: np.random.Generator) -> Table:
    X, effects = _categories(rows, [200, 60, 6, 4, 240, 100], random)
    X["size"] = random.lognormal(size=rows)
    return X, effects[:4].sum(axis=0) + np.log(X["size"].to_numpy()) + 0.7 * random.normal(size=rows)


def noisy_classes(rows: int, random: np.random.Generator) -> Table:
    X = random.normal(size=(rows, 20))
    return _frame(X), _labels(X[:, :5] @ [1.0, -0.8, 0.6, 0.5, -0.3], random)


def noisy_regression(rows: int, random: np.random.Generator) -> Table:
    X = random.normal(size=(rows, 20))
    return _frame(X), X[:, 0] + np.abs(X[:, 1]) + 0.5 * X[:, 2] + 1.3 * random.normal(size=rows)


def rules(rows: int, random: np.random.Generator) -> Table:
    x = random.normal(size=(12, rows))
    holds = np.where(x[0] > 0, (x[1] > 0.3) ^ (x[2] > -0.2), (x[3] > 0) & (x[4] < 0.8))
    return _frame(np.exp(x.T)), _labels(np.where(holds, 2.5, -2.5), random)


#: Each kind's generator and its number of training rows.
KINDS: dict[str, tuple[Callable[[int, np.random.Generator], Table], int]] = {
    make.__name__: (make, rows)
    for make, rows in [
        (additive_regression, 2000),
        (additive_classes, 2000),
        (friedman, 2000),
        (unequal_spread, 2000),
        (many_categories, 2000),
        (many_levels, 2000),
        (noisy_classes, 300),
        (noisy_regression, 300),
        (rules, 2000),
    ]
}
