"""Saving and loading a classifier, beside pickle of scikit-learn's: ``python -m benchmarks.storage``."""

import os
import pickle
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn import neighbors

import nearkin
from benchmarks.harness import best_time, print_header, print_row


def peak_megabytes(call) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def dump(model, path: Path) -> None:
    with open(path, "wb") as file:
        pickle.dump(model, file, protocol=5)
        file.flush()
        os.fsync(file.fileno())


def measure(n_rows: int, n_columns: int, dtype: str, folder: Path) -> None:
    random = np.random.default_rng(0)
    X, y = random.standard_normal((n_rows, n_columns), dtype), random.integers(3, size=n_rows)
    model, peer = nearkin.KNeighborsClassifier().fit(X, y), neighbors.KNeighborsClassifier(algorithm="brute").fit(X, y)
    ours, theirs = folder / "model.nearkin", folder / "model.pickle"
    saving, _ = best_time(lambda: nearkin.save(model, ours))
    loading, loaded = best_time(lambda: nearkin.load(ours))
    assert np.array_equal(loaded.predict_proba(X[:20]), model.predict_proba(X[:20]))
    print_row(
        f"{n_rows:,} × {n_columns}, {dtype}",
        ours.stat().st_size / 1e6,
        saving,
        best_time(lambda: dump(peer, theirs))[0],
        loading,
        best_time(lambda: pickle.loads(theirs.read_bytes()))[0],
        peak_megabytes(lambda: nearkin.save(model, ours)),
        peak_megabytes(lambda: nearkin.load(ours)),
    )


if __name__ == "__main__":
    print_header("Rows", "File, MB", "Save, s", "pickle, s", "Load, s", "pickle, s", "Save, MB", "Load, MB")
    with tempfile.TemporaryDirectory() as folder:
        for shape in (10_000, 20, "float64"), (1_000_000, 20, "float64"), (200_000, 768, "float32"):
            measure(*shape, Path(folder))
