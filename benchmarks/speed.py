"""The headline cases beside the fastest peer: ``python -m benchmarks.speed [WORD ...]`` runs those that name a WORD."""

import sys

from benchmarks.datasets import load
from benchmarks.harness import best_time, print_header, print_row
from benchmarks.peers import THREADS, describe_machine
from benchmarks.race import Case, check, product_seconds, race, seconds

FAISS, SKLEARN = ["FAISS"], ["scikit-learn"]
#: Each case, and the peers that it is held to; None is all of them.
CASES = [
    *((Case("gaussian", 100_000, width, 5000), None) for width in (16, 32, 128, 784)),
    (Case("fashion", 60_000, 784, 10_000), None),
    (Case("fashion-axes", 60_000, 50, 10_000), None),
    (Case("patches", 248_000, 108, 20_000), None),
    (Case("embeddings", 15_000, 384, 5000), None),
    (Case("gaussian", 100_000, 128, 5000, k=100), None),
    (Case("gaussian", 100_000, 128, 5000, dtype="float64"), None),
    *((Case(kind, 100_000, 64, 5000), None) for kind in ("log-normal", "heavy-tailed", "clustered")),
    (Case("decaying", 100_000, 128, 5000), None),
    *((Case("gaussian", 1_000_000, width, 200_000, dtype="float64"), None) for width in (2, 3, 6)),
    (Case("cities", 144_563, 2, 144_563, dtype="float64"), None),
    (Case("fashion-axes", 70_000, 50, 0), None),
    (Case("gaussian", 100_000, 64, 0), None),
    (Case("gaussian", 100_000, 128, 1), FAISS),
    (Case("gaussian", 1_000_000, 3, 1, dtype="float64"), ["SciPy"]),
    (Case("gaussian", 50_000, 64, 2000, metric="manhattan"), FAISS),
    (Case("fashion", 20_000, 784, 1000, metric="manhattan"), FAISS),
    (Case("binary", 100_000, 256, 5000, dtype="uint8", metric="hamming"), FAISS),
    (Case("binary", 200_000, 64, 5000, dtype="uint8", metric="hamming"), FAISS),
    (Case("gaussian", 100_000, 128, 5000, metric="cosine"), FAISS),
    (Case("embeddings", 15_000, 384, 5000, metric="cosine"), FAISS),
    (Case("gaussian", 100_000, 128, 5000, metric="inner_product"), FAISS),
    *(
        (Case("gaussian", n_rows, width, n_queries, metric=metric, p=p), SKLEARN)
        for metric, p in (("chebyshev", 2), ("minkowski", 1.5), ("minkowski", 3))
        for n_rows, width, n_queries in ((20_000, 32, 500), (100_000, 6, 5000))
    ),
    (Case("cities", 144_563, 2, 20_000, dtype="float64", metric="haversine", algorithm="ball_tree"), SKLEARN),
    (Case("cities", 20_000, 2, 20_000, k=1, dtype="float64", metric="haversine"), SKLEARN),
    (Case("gaussian", 200_000, 3, 20_000, dtype="float64", algorithm="ball_tree"), SKLEARN),
    (Case("gaussian", 30_000, 12, 2000, dtype="float64", algorithm="ball_tree"), SKLEARN),
]
#: No exact peer finishes this one in minutes, so it is held to pynndescent, whose graph is approximate.
LARGE_GRAPH = Case("wide clusters", 1_000_000, 50, 0, k=15)


def race_large_graph():
    from pynndescent import NNDescent

    X, _ = load(*LARGE_GRAPH[:4])
    NNDescent(X[:20_000], n_neighbors=LARGE_GRAPH.k, n_jobs=THREADS), LARGE_GRAPH.build(X)(X[:20_000], 15)  # compile
    ours, answer = seconds(LARGE_GRAPH.build, X, X, LARGE_GRAPH.k)
    check(LARGE_GRAPH, X, X, answer)
    theirs, graph = best_time(lambda: NNDescent(X, n_neighbors=LARGE_GRAPH.k, n_jobs=THREADS).neighbor_graph[0])
    recall = (graph[::100, :, None] == answer[1][::100, None, :]).any(axis=1).mean()
    name = f"pynndescent, recall {recall:.2f}"
    print_row(LARGE_GRAPH, round(ours * 1e3), name, round(theirs * 1e3), f"{theirs / ours:.1f}×", "")


def main(words):
    print(describe_machine(), end="\n\n")
    print_header("Case", "nearkin, ms", "Peer", "Peer, ms", "Ratio", "Over the matrix product")
    for case, only in CASES:
        if words and not any(word in str(case) for word in words):
            continue
        if data := load(*case[:4], case.dtype):
            ours, theirs, name = race(case, *data, only)
            is_product = case.metric in ("euclidean", "cosine", "inner_product") and case.width > 8
            print_row(
                case,
                round(ours * 1e3, 3 if ours < 0.01 else None),
                name,
                round(theirs * 1e3, 3 if ours < 0.01 else None),
                f"{theirs / ours:.1f}×",
                f"{product_seconds(*data) / ours:.1f}×" if is_product else "",
            )
    if not words or any(word in str(LARGE_GRAPH) for word in words):
        race_large_graph()


if __name__ == "__main__":
    main(sys.argv[1:])
