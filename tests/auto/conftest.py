import numpy as np
import pandas as pd
import pytest

from nearkin import AutoKNNClassifier, AutoKNNRegressor


@pytest.fixture(scope="session")
def shop():
    """A frame with every type of column, and what its customers spend."""
    random, n = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "customer_id": random.permutation(n) + 7000,
            "income": random.lognormal(10, 1, n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n)),
            "region": random.choice(["north", "south", "east", "west", "coast", "isles"], n),
            "plan": random.choice(["basic", "plus", "pro"], n),
            "member": random.random(n) < 0.4,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 1500, n), "D"),
            "noise": random.normal(size=n),
            "country": "Peru",
            "note": [f"secret remark number {row} here" for row in range(n)],
        }
    )
    spend = np.log(X["income"]) + 1.5 * X["region"].isin(["north", "coast"]) + X["member"] + random.normal(0, 0.3, n)
    return X, spend.to_numpy()


@pytest.fixture(scope="session")
def classifier(shop):
    X, spend = shop
    labels = np.array(["low", "middle", "high"])[np.digitize(spend, [11, 12.3])]
    return AutoKNNClassifier(scoring="balanced_accuracy").fit(X[:200], labels[:200])


@pytest.fixture(scope="session")
def regressor(shop):
    X, spend = shop
    return AutoKNNRegressor().fit(X[:200], spend[:200])
