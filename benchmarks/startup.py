"""Whole programs in new processes, with no kernel in the cache: ``python -m benchmarks.startup``.

Run it with the Python of an environment in which nearkin was installed from a wheel or from source. An editable install
has no precompiled kernels, and shows what compiling at first use costs.
"""

import os
import subprocess
import sys
import tempfile

from benchmarks.harness import best_time, print_header, print_row

PROGRAM = """
import numpy as np
from {package}.neighbors import KNeighborsClassifier
for n_rows, width, dtype, metric in {tables}:
    X = np.random.default_rng(0).normal(size=(n_rows, width)).astype(dtype)
    KNeighborsClassifier(metric=metric).fit(X, X[:, 0] > 0).predict(X[:500] + 0.1)
"""
FIVE_TABLES = [
    (200, 4, "float64", "euclidean"),
    (2000, 20, "float32", "manhattan"),
    (20_000, 30, "float64", "cosine"),
    (50_000, 64, "float32", "euclidean"),
    (150_000, 3, "float64", "euclidean"),
]


def runs(*arguments):
    """The seconds of the first run and of the second, each the best of three tries from an empty cache."""

    def first_and_second():
        with tempfile.TemporaryDirectory() as folder:
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "cwd": folder, "capture_output": True}
            command = [sys.executable, *arguments]
            return [best_time(lambda: subprocess.run(command, check=True, **options), repeats=1)[0] for _ in range(2)]

    return map(min, zip(*(first_and_second() for _ in range(3)), strict=True))


def main():
    print_header("Program", "First run, s", "Second run, s", "scikit-learn, s")
    for name, tables in (("Five tables, of 200 to 150,000 rows", FIVE_TABLES), ("The first alone", FIVE_TABLES[:1])):
        ours, theirs = (runs("-c", PROGRAM.format(package=each, tables=tables)) for each in ("nearkin", "sklearn"))
        print_row(name, *ours, min(theirs))
    print_row("`nearkin demo`", *runs("-m", "nearkin", "demo"), "")


if __name__ == "__main__":
    main()
