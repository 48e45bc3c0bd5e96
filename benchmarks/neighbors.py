"""The estimators and the grid search, beside scikit-learn's: ``python -m benchmarks.neighbors [WORD ...]``.

Words choose the cases whose names contain them. Times include the fit unless the name says ``predict``. scikit-learn
gets the better of its default ``n_jobs`` and all cores. Every answer is checked.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.neighbors
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

import nearkin.neighbors
from benchmarks.harness import best_time, data_folder, print_header, print_row
from nearkin import NeighborsSearchCV
from nearkin.search.threads import thread_count

#: Takes the module under test and the value of ``n_jobs``, and returns the call to time.
Setup = Callable[[Any, int | None], Callable[[], Any]]
Case = tuple[str, Setup, Callable[[Any, Any], bool]]

rng = np.random.default_rng(0)


def close(ours: Any, theirs: Any) -> bool:
    return np.allclose(ours, theirs)


def mostly_equal(ours: Any, theirs: Any) -> bool:
    """scikit-learn picks among tied rows where nearkin lets them all vote."""
    return np.mean(ours == theirs) > 0.8


def same_graph(ours: Any, theirs: Any) -> bool:
    return abs(ours - theirs).max() < 1e-6


def same_sizes(ours: Any, theirs: Any) -> bool:
    return list(map(len, ours[1])) == list(map(len, theirs[1]))


def predicting(X: Any, y: Any, Q: Any, calls: int = 1) -> Setup:
    def setup(module: Any, n_jobs: int | None) -> Callable[[], Any]:
        model = module.KNeighborsClassifier(n_jobs=n_jobs).fit(X, y)
        return lambda: [model.predict(Q) for _ in range(calls)][-1]

    return setup


def fitting(name: str, method: str, fit: tuple[Any, ...], call: tuple[Any, ...], **params: Any) -> Setup:
    def setup(module: Any, n_jobs: int | None) -> Callable[[], Any]:
        model = getattr(module, name)(n_jobs=n_jobs, **params)
        return lambda: getattr(model.fit(*fit), method)(*call)

    return setup


def graphing(name: str, X: Any, size: float) -> Setup:
    return lambda module, n_jobs: partial(getattr(module, name), X, size, mode="distance", n_jobs=n_jobs)


def finding_outliers(X: Any) -> Setup:
    return lambda module, n_jobs: lambda: module.LocalOutlierFactor(n_jobs=n_jobs).fit(X).negative_outlier_factor_


def tuning(X: Any, y: Any) -> Setup:
    grid = {"n_neighbors": range(1, 31), "weights": ["uniform", "distance"]}

    def setup(module: Any, n_jobs: int | None) -> Callable[[], Any]:
        kind = NeighborsSearchCV if module is nearkin.neighbors else GridSearchCV
        search = kind(module.KNeighborsClassifier(), grid, cv=5, n_jobs=n_jobs)
        return lambda: search.fit(X, y).cv_results_["mean_test_score"]

    return setup


def labelled(X: Any) -> tuple[Any, Any]:
    sums = X[:, :3].sum(axis=1)
    return X, sums + 0.02 * rng.normal(size=len(X)) > sums.mean()


def predictions() -> Iterator[Case]:
    for rows, columns in ((300, 2), (10_000, 8), (5_000, 30)):
        X, y = labelled(rng.normal(size=(rows, columns)))
        yield f"predict one row 200 times, {rows:,} × {columns}", predicting(X, y, X[:1] + 0.1, 200), close
    X, y = labelled(rng.normal(size=(300, 2)))
    if folder := data_folder():
        ads = np.loadtxt(folder / "Social_Network_Ads.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4))[:300]
        X, y = (ads[:, :2] - ads[:, :2].mean(axis=0)) / ads[:, :2].std(axis=0), ads[:, 2].astype(int)
    grid = np.stack(np.meshgrid(*np.linspace(X.min(axis=0) - 1, X.max(axis=0) + 1, 1000).T), axis=-1).reshape(-1, 2)
    yield "predict a 1,000 × 1,000 grid, 300 × 2", predicting(X, y, grid), mostly_equal
    X, y = labelled(np.eye(30)[rng.integers(0, 30, (25_000, 5))].reshape(25_000, -1))
    setup = fitting("KNeighborsClassifier", "predict", (X[5_000:], y[5_000:]), (X[:5_000],))
    yield "tied, 20,000 × 5 one-hot categories of 30, 5,000 queries", setup, mostly_equal
    for rows, columns, values in ((50_000, 8, 2), (50_000, 20, 2), (20_000, 60, 2), (100_000, 4, 10), (2_000, 6, 3)):
        X, y = labelled(rng.integers(0, values, (rows + 5_000, columns)).astype(float))
        setup = fitting("KNeighborsClassifier", "predict", (X[:rows], y[:rows]), (X[rows:],))
        yield f"tied, {rows:,} × {columns} of {values} values, 5,000 queries", setup, mostly_equal


def searches() -> Iterator[Case]:
    for rows, columns, radius in ((100_000, 3, 0.15), (20_000, 32, 5.2)):
        (X, y), shape = labelled(rng.normal(size=(rows, columns))), f"{rows:,} × {columns}"
        Q = X[: rows // 4] + 0.01
        yield (
            f"radius_neighbors, {shape}",
            fitting("NearestNeighbors", "radius_neighbors", (X,), (Q, radius)),
            same_sizes,
        )
        setup = fitting("RadiusNeighborsClassifier", "predict_proba", (X, y), (Q,), radius=radius)
        yield f"RadiusNeighborsClassifier, {shape}", setup, close
        yield f"radius_neighbors_graph, {shape}", graphing("radius_neighbors_graph", X, radius), same_graph
        yield f"kneighbors_graph, k=10, {shape}", graphing("kneighbors_graph", X, 10), same_graph
        yield f"LocalOutlierFactor, {shape}", finding_outliers(X), close


def grid_searches() -> Iterator[Case]:
    for rows, columns in ((400, 2), (5_000, 8), (20_000, 50)):
        X, y = make_classification(rows, columns, n_informative=min(columns, 10), n_redundant=0, random_state=0)
        yield f"grid search, {rows:,} × {columns}", tuning(X, y), close


def main(words: list[str]) -> None:
    warnings.simplefilter("error")
    print_header("Case", "scikit-learn, ms", "nearkin, ms", "Ratio")
    for name, setup, agree in (*predictions(), *searches(), *grid_searches()):
        if words and not any(word in name for word in words):
            continue
        call = setup(nearkin.neighbors, None)
        call()
        ours, answer = best_time(call, repeats=5)
        runs = [best_time(setup(sklearn.neighbors, n_jobs), budget=4) for n_jobs in (None, thread_count(None))]
        theirs, expected = min(runs, key=lambda run: run[0])
        if not agree(answer, expected):
            raise AssertionError(f"The answers differ on {name}.")
        print_row(name, f"{1000 * theirs:,.1f}", f"{1000 * ours:,.1f}", f"{theirs / ours:.1f}×")


if __name__ == "__main__":
    main(sys.argv[1:])
