"""Sparse rows, precomputed distances and callables beside scikit-learn: fit plus kneighbors, k=10.

Run as ``python -m benchmarks.generic [WORD]``, where WORD picks the cases whose names hold it.
"""

import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from benchmarks.harness import best_time, print_header, print_row
from nearkin import neighbors
from nearkin.search.threads import thread_count

K = 10
rng = np.random.default_rng(0)


def documents(count: int, words: int, length: int) -> Any:
    """TF-IDF rows whose words follow Zipf's law."""
    shares = 1 / np.arange(1, words + 1)
    places = np.repeat(np.arange(count), length), rng.choice(words, count * length, p=shares / shares.sum())
    return TfidfTransformer().fit_transform(sparse.csr_matrix((np.ones(count * length), places)))


def cases() -> Iterator[tuple[str, Any, Any, Any, str]]:
    text = documents(20_300, 50_000, 80)
    scattered = sparse.csr_matrix(sparse.random_array((50_300, 200), density=0.05, rng=0))
    for metric in ("euclidean", "cosine", "manhattan"):
        yield f"sparse TF-IDF 20k × 50k, {metric}", text[300:], text[:300], metric, "brute"
        yield f"sparse 5% 50k × 200, {metric}", scattered[300:], scattered[:300], metric, "brute"
    for count in (1000, 5000):
        points = rng.normal(size=(count, 4))
        matrix = cdist(points, points)
        yield f"precomputed {count} × {count}", matrix, matrix, "precomputed", "brute"
    for count, stored in ((20_000, 100), (100_000, 15)):
        graph = kneighbors_graph(rng.normal(size=(count, 2)), stored, mode="distance")
        yield f"precomputed graph {count} × {stored}", graph, graph, "precomputed", "brute"
    for count, width, algorithm in (
        (2000, 32, "auto"),
        (2000, 3, "auto"),
        (1000, 4, "brute"),
        (5000, 3, "ball_tree"),
        (2000, 10, "ball_tree"),
    ):
        points = rng.normal(size=(count + 50, width))
        yield f"callable {count} × {width}, {algorithm}", points[50:], points[:50], euclidean, algorithm
    points = np.where(rng.random((20_300, 30)) < 0.1, np.nan, rng.normal(size=(20_300, 30)))
    yield "nan_euclidean 20k × 30", points[300:], points[:300], "nan_euclidean", "brute"


def euclidean(first: Any, second: Any) -> float:
    gaps = first - second
    return math.sqrt(gaps @ gaps)


def ours(X: Any, Q: Any, metric: Any, algorithm: str) -> Any:
    return neighbors.NearestNeighbors(n_neighbors=K, metric=metric, algorithm=algorithm).fit(X).kneighbors(Q)[0]


def theirs(X: Any, Q: Any, metric: Any, algorithm: str) -> Any:
    # Threads only slow a Python function down, so scikit-learn gets its better setting.
    n_jobs = 1 if callable(metric) else thread_count(None)
    return NearestNeighbors(n_neighbors=K, metric=metric, algorithm=algorithm, n_jobs=n_jobs).fit(X).kneighbors(Q)[0]


def main() -> None:
    print_header("Case", "Queries", "nearkin, s", "scikit-learn, s", "Ratio")
    for name, *case in cases():
        if all(word in name for word in sys.argv[1:]):
            our_time, found = best_time(partial(ours, *case))
            their_time, expected = best_time(partial(theirs, *case), budget=1)
            np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)
            print_row(name, len(found), our_time, their_time, their_time / our_time)


if __name__ == "__main__":
    main()
