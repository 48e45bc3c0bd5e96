"""Time one case beside its fastest peer, and check nearkin's answer."""

import time
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.harness import best_time
from benchmarks.peers import peers
from nearkin import Index
from nearkin.neighbors import NearestNeighbors
from tests import oracle

_PILOT = 128


class Case(NamedTuple):
    kind: str
    n_rows: int
    width: int
    n_queries: int  #: 0 stands for the rows themselves
    k: int = 10
    dtype: str = "float32"
    metric: str = "euclidean"
    p: float = 2
    algorithm: str = "auto"
    through: str = "Index"

    def __str__(self):
        metric = f"p={self.p:g}" if self.metric == "minkowski" else self.metric
        queries = f"{self.n_queries:,} queries" if self.n_queries > 1 else ("its graph", "one query")[self.n_queries]
        notes = [f"k={self.k}", self.dtype, metric, self.algorithm, self.through]
        notes = [note for note in notes if note not in ("k=10", "float32", "euclidean", "auto", "Index")]
        return ", ".join([f"{self.kind} {self.n_rows:,} × {self.width}", queries, *notes])

    def build(self, X):
        if self.through == "Index":
            return Index(X, self.metric, self.algorithm, p=self.p).query
        return NearestNeighbors(metric=self.metric, algorithm=self.algorithm, p=self.p).fit(X).kneighbors


def seconds(build, X, Q, k, budget=1.0):
    """Build plus query or, under 100 queries, the query alone on a built index. Also returns the answer."""
    time.sleep(0.05)  # the last contender's threads are still spinning
    if len(Q) >= 100:
        return best_time(lambda: build(X)(Q, k), repeats=5, budget=budget)
    query = build(X)
    for _ in range(8):  # auto builds once calls keep coming
        query(Q, k)
    return best_time(lambda: query(Q, k), repeats=50, budget=budget / 4)


def check(case, X, Q, answer):
    """Compare a few queries' distances with plain float64 ones."""
    some = np.linspace(0, len(Q) - 1, min(len(Q), 4)).astype(int)
    blocks = np.array_split(X, X.size // 2**20 + 1)
    if case.metric in ("haversine", "inner_product", "minkowski"):
        matrix = np.hstack([oracle.distances(Q[some], block, case.metric, case.p) for block in blocks])
    else:
        name = {"manhattan": "cityblock"}.get(case.metric, case.metric)
        matrix = np.hstack([cdist(Q[some].astype(float), block.astype(float), name) for block in blocks])
        matrix[np.isnan(matrix)] = 1  # the cosine of a zero vector
    distances, indices = (part[some] for part in answer)
    for expected in (np.sort(matrix)[:, : case.k], np.take_along_axis(matrix, indices, 1)):
        np.testing.assert_allclose(distances, expected, rtol=1e-11, atol=1e-13, err_msg=str(case))


def fastest_peer(case, X, Q, only=None, budget=1.0):
    """The seconds and name of the fastest peer. One that a trial shows to be far behind is not run in full."""
    contenders = peers(case.metric, case.p, width=case.width, binary=case.kind == "binary", algorithm=case.algorithm)
    best = np.inf, ""
    for name, build in contenders.items():
        if (only is None or name in only) and not (best[1] and _is_hopeless(build, X, Q, case.k, best[0])):
            best = min(best, (seconds(build, X, Q, case.k, budget)[0], name))
    return best


def _is_hopeless(build, X, Q, k, to_beat):
    """Tries an eighth of the rows, which can only flatter the peer, and then all of them, on a few queries."""
    if to_beat < 0.01 or len(Q) < 100:
        return False
    for rows in (X[::8], X):
        if len(rows) > k:
            build_time, query = best_time(lambda rows=rows: build(rows), repeats=1)
            few, more = (
                best_time(lambda n=n, query=query: query(Q[:n], k), repeats=1)[0] for n in (_PILOT // 2, _PILOT)
            )
            if build_time + max(0, min(more - few, more / 2)) * 2 * len(Q) / _PILOT > 4 * to_beat:
                return True
    return False


def product_seconds(X, Q):
    """What the float32 product of the queries and the rows takes alone, judged from a block of each."""
    rows, queries = np.array(X[:20_000], np.float32), np.array(Q[:1000], np.float32)
    out = np.empty((len(queries), len(rows)), np.float32)
    return best_time(lambda: np.matmul(queries, rows.T, out=out), repeats=5)[0] * len(X) * len(Q) / out.size


def race(case, X, Q, only=None, budget=1.0):
    """nearkin's seconds, and the fastest peer's seconds and name."""
    case.build(X)(Q, case.k)  # compiles what the case needs
    ours, answer = seconds(case.build, X, Q, case.k, budget)
    check(case, X, Q, answer)
    return ours, *fastest_peer(case, X, Q, only, budget)
