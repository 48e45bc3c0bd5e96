"""This checkout beside another version of nearkin: ``python -m benchmarks.versus PYTHON [WORD ...]``.

PYTHON is the interpreter of an environment in which the other version is installed. The two take turns at each case,
and their answers must be the same bits. Words choose the cases whose names contain them.
"""

import hashlib
import subprocess
import sys
import time
from functools import lru_cache

import numpy as np
from sklearn.datasets import make_classification

import nearkin
from benchmarks import speed
from benchmarks.datasets import load
from benchmarks.harness import best_time, print_header, print_row
from benchmarks.race import seconds

AUTOMATIC = "automatic classifier, 1,000,000 × 20, predicting 50,000 rows"
CASES = {str(case): case for case, _ in [*speed.CASES, (speed.LARGE_GRAPH, None)]} | {AUTOMATIC: None}
#: Each version is timed so many times, or until the case has taken so many seconds.
TURNS, BUDGET = 5, 3


@lru_cache(1)
def timer(name):
    """A function that runs a case, and gives its time and its answer. It is None if the data is not here."""
    if name == AUTOMATIC:
        X, y = make_classification(1_050_000, 20, n_informative=8, n_clusters_per_class=4, random_state=0)
        model = nearkin.AutoKNNClassifier().fit(X[:1_000_000], y[:1_000_000])
        # The versions may learn different metrics, so their predictions are not compared.
        return lambda: (best_time(lambda: model.predict(X[1_000_000:]), repeats=1)[0], [])
    case = CASES[name]
    if not (data := load(*case[:4], case.dtype)):
        return None
    case.build(data[0])(data[1][:20_000], case.k)  # compiles
    return lambda: seconds(case.build, *data, case.k, 0.2)


def serve():
    for name in sys.stdin:
        taken, answer = run() if (run := timer(name.strip())) else (np.nan, [])
        print(taken, hashlib.sha256(b"".join(part.tobytes() for part in answer)).hexdigest(), flush=True)


def ask(worker, name):
    print(name, file=worker.stdin, flush=True)
    taken, digest = worker.stdout.readline().split()
    return float(taken), digest


def main(other_python, *words):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    command = "-X", "utf8", "-m", "benchmarks.versus"
    with (
        subprocess.Popen([sys.executable, *command], **pipes) as ours,
        subprocess.Popen([other_python, *command], **pipes) as other,
    ):
        print_header("Case", "This, ms", "The other, ms", "Ratio")
        for name in CASES:
            if words and not any(word in name for word in words):
                continue
            turns = [(ask(ours, name), ask(other, name))]
            end = time.perf_counter() + BUDGET
            while len(turns) < TURNS and time.perf_counter() + turns[-1][1][0] / 4 < end:
                turns.append((ask(ours, name), ask(other, name)))
            (this, digest), (that, other_digest) = map(min, zip(*turns, strict=True))
            if digest != other_digest:
                raise AssertionError(f"The answers differ on {name}.")
            if not np.isnan(this):
                print_row(name, f"{this * 1e3:,.3f}", f"{that * 1e3:,.3f}", f"{that / this:.2f}×")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
