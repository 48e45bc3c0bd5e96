"""Time and peak memory at a usual size and at ten times the rows, each in a new process."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import nearkin
from benchmarks.datasets import synthetic
from benchmarks.harness import best_time, print_header, print_row

GRID = {"n_neighbors": list(range(1, 31)), "weights": ["uniform", "distance"]}
#: Each job takes rows and labels. Where the queries are the rows, brute force needs 100 times the work.
JOBS = {
    "fit and predict 2,000, 32 columns": (
        100_000,
        32,
        lambda X, y: nearkin.KNeighborsClassifier().fit(X, y).predict(X[:2000] + 1),
    ),
    "fit and predict all, 3 columns": (100_000, 3, lambda X, y: nearkin.KNeighborsClassifier().fit(X, y).predict(X)),
    "tune 60 candidates, 4 columns": (
        20_000,
        4,
        lambda X, y: nearkin.NeighborsSearchCV(nearkin.KNeighborsClassifier(), GRID).fit(X, y),
    ),
    "automatic fit, 20 columns": (30_000, 20, lambda X, y: nearkin.AutoKNNClassifier().fit(X, y)),
}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(name, times):
    """Seconds, and the megabytes by which the job raises the peak, its data included."""
    n_rows, width, job = JOBS[name]
    X, _ = synthetic("gaussian", 3000, width, 0)
    job(X, X[:, 0] > 0)
    before = peak_megabytes()
    X, _ = synthetic("gaussian", n_rows * times, width, 0)
    return best_time(lambda: job(X, X[:, 0] * X[:, 1] > 0), repeats=2)[0], round(peak_megabytes() - before)


def main():
    print_header("Job", "Rows", "s", "MB", "s at 10×", "MB at 10×")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, (n_rows, *_) in JOBS.items():
            print_row(
                name, f"{n_rows:,}", *(cell for times in (1, 10) for cell in pool.submit(measure, name, times).result())
            )


if __name__ == "__main__":
    main()
