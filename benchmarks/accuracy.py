"""Test error of the automatic models, beside a grid-searched KNN and boosted trees with their defaults.

    OMP_NUM_THREADS=1 python -m benchmarks.accuracy {splits,public,synthetic} [--peers ...] [--cache FILE]

Error is 1 − accuracy or 1 − R². Seconds are the processor time of ``fit``. "splits" reads NEARKIN_DATA/splits.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, neighbors
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin
from benchmarks import public_tables, synthetic_tables
from benchmarks.harness import data_folder, print_header, print_row

GRID = {"knn__n_neighbors": [1, 3, 5, 9, 15, 25], "knn__weights": ["uniform", "distance"], "knn__p": [1, 2]}


class Split(NamedTuple):
    name: str
    task: str
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: Any
    y_test: Any


def splits() -> Iterator[Split]:
    if (folder := data_folder()) is None:
        raise SystemExit("Set NEARKIN_DATA to the folder of real tables.")
    for table in pd.read_csv(folder / "baseline.csv").itertuples():
        X, X_test = (pd.read_csv(folder / "splits" / f"{table.name}.{part}.csv") for part in ("train", "test"))
        yield Split(table.name, table.task, X, X_test, X.pop(table.target), X_test.pop(table.target))


def public() -> Iterator[Split]:
    for name in public_tables.NAMES:
        X, y, task = public_tables.load(name)
        rows = min(4000, len(y) * 2 // 3)
        parts = train_test_split(X, y, train_size=rows, test_size=min(5000, len(y) - rows), random_state=0)
        yield Split(name.split("/")[-1], task, *parts)


def synthetic() -> Iterator[Split]:
    for name, (make, rows) in synthetic_tables.KINDS.items():
        X, y = make(rows + 5000, np.random.default_rng(0))
        task = "regression" if y.dtype.kind == "f" else "classification"
        yield Split(name, task, X[:rows], X[rows:], y[:rows], y[rows:])


def prepare(name: str, split: Split, seed: int = 0) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """A model, and the training and test rows in the form that it takes."""
    suffix = "Classifier" if split.task == "classification" else "Regressor"
    frames = split.X, split.X_test
    text = list(split.X.select_dtypes(exclude=["number", "bool"]))
    if name == "nearkin":
        return getattr(nearkin, f"AutoKNN{suffix}")(random_state=seed), *frames
    if name == "HGB":
        model = getattr(ensemble, f"HistGradientBoosting{suffix}")(random_state=0)
        return model, *(X.astype(dict.fromkeys(text, "category")) for X in frames)
    if name == "CatBoost":
        import catboost

        options = {"cat_features": text, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
        return getattr(catboost, f"CatBoost{suffix}")(**options), *(X.fillna(dict.fromkeys(text, "")) for X in frames)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    return GridSearchCV(
        Pipeline([("columns", columns), ("knn", getattr(neighbors, f"KNeighbors{suffix}")())]), GRID
    ), *frames


def measure(name: str, split: Split, seed: int = 0) -> tuple[float, float]:
    """The test error, and the seconds that the fit took."""
    model, X, X_test = prepare(name, split, seed)
    start = time.process_time()
    model.fit(X, split.y)
    seconds = time.process_time() - start
    return 1 - float(model.score(X_test, split.y_test)), seconds


def main() -> None:
    suites = {suite.__name__: suite for suite in (splits, public, synthetic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--peers", nargs="*", default=["HGB", "CatBoost"], choices=["grid", "HGB", "CatBoost"])
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results between runs")
    parser.add_argument("--seed", type=int, default=0, help="nearkin's random_state")
    options = parser.parse_args()
    cache = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    measure("nearkin", next(synthetic()))  # compiles the kernels
    print_header("Table", "Rows", "Columns", "nearkin", *options.peers, "Seconds")
    results = []
    for split in suites[options.suite]():
        for peer in options.peers:
            if (key := f"{split.name} {peer}") not in cache:
                cache[key] = measure(peer, split)
        if options.cache:
            options.cache.write_text(json.dumps(cache))
        ours = measure("nearkin", split, options.seed)
        results.append([ours, *(cache[f"{split.name} {peer}"] for peer in options.peers)])
        print_row(split.name, *split.X.shape, *(f"{error:.4f}" for error, _ in results[-1]), f"{ours[1]:.1f}")
    errors, seconds = np.transpose(results)
    errors = errors.clip(0.001)  # a table without a mistake must not decide a geometric mean
    for peer, theirs, their_seconds in zip(options.peers, errors[1:], seconds[1:], strict=True):
        print(
            f"Against {peer}: error ratio {np.exp(np.log(errors[0] / theirs).mean()):.3f} "
            f"(median {np.median(errors[0] / theirs):.3f}), better on {np.sum(errors[0] < theirs)} and worse on "
            f"{np.sum(errors[0] > theirs)}; {seconds[0].sum():.0f} s against {their_seconds.sum():.0f} s."
        )


if __name__ == "__main__":
    main()
