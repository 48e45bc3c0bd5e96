"""The headline cases beside the fastest peer: ``python -m benchmarks.speed [WORD ...]`` runs those that name a WORD."""

import sys

from benchmarks.datasets import load
from benchmarks.harness import print_header, print_row
from benchmarks.race import Case, race

FAISS, SKLEARN = ["FAISS"], ["scikit-learn"]
#: Each case, and the peers that it is held to; None is all of them.
CASES = [
    *((Case("gaussian", 100_000, width, 5000), None) for width in (16, 32, 128, 784)),
    (Case("fashion", 60_000, 784, 5000), None),
    (Case("embeddings", 15_000, 384, 5000), None),
    (Case("gaussian", 100_000, 128, 5000, k=100), None),
    (Case("gaussian", 100_000, 128, 5000, dtype="float64"), None),
    *((Case(kind, 100_000, 64, 5000), None) for kind in ("log-normal", "heavy-tailed", "clustered")),
    (Case("decaying", 100_000, 128, 5000), None),
    *((Case("gaussian", 1_000_000, width, 200_000, dtype="float64"), None) for width in (2, 3, 6)),
    (Case("cities", 144_563, 2, 144_563, dtype="float64"), None),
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


def main(words):
    print_header("Case", "nearkin, ms", "Peer", "Peer, ms", "Ratio")
    for case, only in CASES:
        if words and not any(word in str(case) for word in words):
            continue
        if data := load(*case[:4], case.dtype):
            ours, theirs, name = race(case, *data, only)
            print_row(
                case,
                round(ours * 1e3, 3 if ours < 0.01 else None),
                name,
                round(theirs * 1e3, 3 if ours < 0.01 else None),
                f"{theirs / ours:.1f}×",
            )


if __name__ == "__main__":
    main(sys.argv[1:])
