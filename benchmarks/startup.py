"""Import, fit and predict in a new process: with an empty kernel cache, and then beside scikit-learn."""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nearkin
from benchmarks.harness import best_time, print_header, print_row

PROGRAM = """
import numpy as np
from {package}.neighbors import KNeighborsClassifier
X = np.random.default_rng(0).normal(size=({n_rows}, {width}))
KNeighborsClassifier().fit(X, X[:, 0] > 0).predict(X + 0.1)
"""


def seconds(package, shape, cache, repeats):
    command = [sys.executable, "-c", PROGRAM.format(package=package, n_rows=shape[0], width=shape[1])]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return best_time(lambda: subprocess.run(command, env=environment, check=True), repeats=repeats, budget=20)[0]


def main():
    compileall.compile_dir(Path(nearkin.__file__).parent, quiet=1)  # as an installer does
    print_header("Table", "First run, s", "Later runs, s", "scikit-learn, s")
    for shape in ((150, 4), (400, 2), (20_000, 30)):
        with tempfile.TemporaryDirectory() as cache:
            runs = (("nearkin", 1), ("nearkin", 3), ("sklearn", 3))
            print_row(f"{shape[0]:,} × {shape[1]}", *(seconds(name, shape, cache, count) for name, count in runs))


if __name__ == "__main__":
    main()
