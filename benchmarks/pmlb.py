"""The automatic models' test loss and ranges on tables of the Penn Machine Learning Benchmarks, beside CatBoost's.

    OMP_NUM_THREADS=1 NEARKIN_DATA=DIR python -m benchmarks.pmlb {losses,ranges} [--refit-catboost]

DIR/pmlb has NAME.train.csv.gz, NAME.test.csv.gz and a baseline.csv with each table's ``name``, ``task``, the loss of a
``guess``, and that of ``catboost`` with its ``catboost_seconds``. Seconds are the processor time of ``fit``.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.accuracy import Split, prepare, synthetic
from benchmarks.harness import data_folder, print_header, print_row

COVERAGE = 0.9
#: This share of a guess's loss is added to both sides of a ratio, so that solved tables do not decide the mean.
GUESS_SHARE = 1 / 20


def tables() -> Iterator[tuple[Split, Any]]:
    if (folder := data_folder()) is None:
        raise SystemExit("Set NEARKIN_DATA to the folder of real tables.")
    for baseline in pd.read_csv(folder / "pmlb/baseline.csv").itertuples():
        X, X_test = (pd.read_csv(folder / f"pmlb/{baseline.name}.{part}.csv.gz") for part in ("train", "test"))
        yield Split(baseline.name, baseline.task, X, X_test, X.pop("target"), X_test.pop("target")), baseline


def measure(name: str, split: Split) -> tuple[float, float]:
    """The log loss or the RMSE, and the seconds that the fit took."""
    model, X, X_test = prepare(name, split)
    start = time.process_time()
    model.fit(X, split.y)
    seconds = time.process_time() - start
    if split.task == "regression":
        return root_mean_squared_error(split.y_test, model.predict(X_test)), seconds
    return log_loss(split.y_test, model.predict_proba(X_test), labels=model.classes_), seconds


def losses(refit_catboost: bool) -> None:
    for split in list(synthetic())[:2]:  # compiles the kernels
        measure("nearkin", split)
    print_header("Table", "Rows", "Columns", "Ratio", "Fit, s", "CatBoost's, s")
    results = []
    for split, baseline in tables():
        loss, seconds = measure("nearkin", split)
        theirs = measure("CatBoost", split) if refit_catboost else (baseline.catboost, baseline.catboost_seconds)
        margin = GUESS_SHARE * baseline.guess
        results.append(((loss + margin) / (theirs[0] + margin), seconds, theirs[1]))
        print_row(split.name, *split.X.shape, f"{results[-1][0]:.3f}", f"{seconds:.1f}", f"{theirs[1]:.1f}")
    ratios, seconds, their_seconds = np.transpose(results)
    print(
        f"Geometric mean {np.exp(np.log(ratios).mean()):.3f}, worst {ratios.max():.3f}, below 1 on "
        f"{np.sum(ratios < 1)} of {len(ratios)}; {seconds.sum():.0f} s against {their_seconds.sum():.0f} s."
    )


def ranges() -> None:
    """CatBoost is fitted on four fifths of the training rows, and its ranges are calibrated on the rest."""
    print_header("Table", "Test rows", "Coverage", "CatBoost's coverage", "Width over CatBoost's")
    ratios = []
    for split in (split for split, _ in tables() if split.task == "regression"):
        low, high = prepare("nearkin", split)[0].fit(split.X, split.y).predict_interval(split.X_test, COVERAGE).T
        X, X_held, y, y_held = train_test_split(split.X, split.y, test_size=0.2, random_state=0)
        peer = prepare("CatBoost", split)[0].fit(X, y)
        share = COVERAGE * (1 + 1 / len(y_held))
        half_width = np.quantile(np.abs(peer.predict(X_held) - y_held), share, method="inverted_cdf")
        ratios.append(np.mean(high - low) / (2 * half_width))
        covered = split.y_test.between(low, high), np.abs(peer.predict(split.X_test) - split.y_test) <= half_width
        print_row(split.name, len(low), *(f"{part.mean():.1%}" for part in covered), f"{ratios[-1]:.2f}")
    print(f"Mean ratio of the widths {np.mean(ratios):.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["losses", "ranges"])
    parser.add_argument("--refit-catboost", action="store_true", help="do not take its figures from baseline.csv")
    options = parser.parse_args()
    losses(options.refit_catboost) if options.part == "losses" else ranges()
