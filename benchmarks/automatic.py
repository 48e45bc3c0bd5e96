"""The automatic models under strain, and MetricLearner beside scikit-learn's NCA.

    python -m benchmarks.automatic {large,learner,noise,rare,shuffled}

All but "large" and "learner" read NEARKIN_DATA/splits.
"""

import argparse
import resource
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy import Split, measure, prepare, splits
from benchmarks.harness import best_time, data_folder, print_header, print_row
from nearkin import AutoKNNClassifier, MetricLearner


def named(*names: str) -> list[Split]:
    return [split for split in splits() if split.name in names]


def large() -> None:
    """Time and peak memory of the whole process at 1M × 20."""
    rows = 1_000_000
    X, y = make_classification(rows + 5000, 20, n_informative=8, n_clusters_per_class=4, random_state=0)
    AutoKNNClassifier().fit(X[:2000], y[:2000])
    print_header("Model", "Fit, s", "Predict 5,000 rows, s", "Error", "Peak so far, GB")
    for model in (AutoKNNClassifier(), HistGradientBoostingClassifier(random_state=0)):
        fitting, _ = best_time(partial(model.fit, X[:rows], y[:rows]), repeats=1)
        predicting, score = best_time(partial(model.score, X[rows:], y[rows:]), repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print_row(type(model).__name__, fitting, predicting, 1 - score, peak)


def learner() -> None:
    """Processor time of a fit on 2,000 standardised rows, and the accuracy of a default (Euclidean) KNN after each."""
    tables = {"synthetic": make_classification(4000, 20, n_informative=8, n_classes=3, random_state=0)}
    if data_folder():
        tables |= {one.name: (one.X, one.y) for one in named("letter", "satimage", "spambase", "phoneme", "magic")}
    else:
        tables["digits"] = load_digits(return_X_y=True)
    MetricLearner().fit(*load_digits(return_X_y=True))  # compiles the kernels
    print_header("Table", "nearkin, s", "NCA, s", "Ratio", "Accuracy after nearkin", "Accuracy after NCA")
    for name, (X, y) in tables.items():
        X, y, rows = StandardScaler().fit_transform(X), np.asarray(y), min(2000, len(y) * 3 // 4)
        seconds, scores = [], []
        for step in (MetricLearner(), NeighborhoodComponentsAnalysis(random_state=0)):
            start = time.process_time()
            step.fit(X[:rows], y[:rows])
            seconds.append(time.process_time() - start)
            Z = step.transform(X)
            scores.append(KNeighborsClassifier().fit(Z[:rows], y[:rows]).score(Z[rows:], y[rows:]))
        print_row(name, *seconds, seconds[1] / seconds[0], *scores)


def noise() -> None:
    """Test scores with and without 50 columns of Gaussian noise."""
    print_header("Table", "Score", "With noise, three draws")
    for split in named("phoneme", "auto_mpg"):
        scores = []
        for seed in range(3):
            random = np.random.default_rng(seed)
            X, X_test = (
                frame.join(pd.DataFrame(random.normal(size=(len(frame), 50))).add_prefix("noise"))
                for frame in (split.X, split.X_test)
            )
            scores.append(f"{1 - measure('nearkin', split._replace(X=X, X_test=X_test))[0]:.3f}")
        print_row(split.name, 1 - measure("nearkin", split)[0], ", ".join(scores))


def rare() -> None:
    """Balanced accuracy on the test rows, when ``scoring`` asks for it."""
    print_header("Table", "Out of fold", "Test")
    for split in named("bank", "caravan"):
        model = AutoKNNClassifier(scoring="balanced_accuracy").fit(split.X, split.y)
        print_row(split.name, model.oof_score_, balanced_accuracy_score(split.y_test, model.predict(split.X_test)))


def shuffled() -> None:
    """The out-of-fold score that the model reports when the targets are shuffled."""
    print_header("Table", "Reported", "Chance")
    for split in named("titanic", "credit_g", "phoneme", "auto_mpg", "ames"):
        model = prepare("nearkin", split)[0].fit(split.X, np.random.default_rng(0).permutation(split.y))
        chance = split.y.value_counts(normalize=True).max() if split.task == "classification" else 0.0
        print_row(split.name, model.oof_score_, float(chance))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, learner, noise, rare, shuffled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
