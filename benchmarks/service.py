"""An index as a service keeps it: ``python -m benchmarks.service [filters] [changes] [opening] [warm_up] [packed]``."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import nearkin
from benchmarks.datasets import load
from benchmarks.harness import best_time, print_header, print_row
from benchmarks.peers import faiss
from nearkin import Index

K = 10
rng = np.random.default_rng(0)

OPENING = """
import sys, time
start = time.perf_counter()
import numpy as np, nearkin
index = nearkin.load(sys.argv[1], mmap=sys.argv[2] == "True")
index.query(np.zeros((1, index.n_columns)), 10)
taken = time.perf_counter() - start
print(taken, next(line.split()[1] for line in open("/proc/self/status") if line.startswith("RssAnon")))
"""


def median_ms(call, arguments):
    """Each call has arguments of its own, so that no cache holds the rows that it needs."""
    time.sleep(0.05)  # the last contender's threads are still spinning
    return 1e3 * float(np.median([best_time(lambda each=each: call(*each), repeats=1)[0] for each in arguments]))


def filters():
    X, Q = load("gaussian", 250_000, 384, 40)
    index, flat, queries = Index(X).warm_up(), faiss.IndexFlatL2(X.shape[1]), Q[:, None]
    flat.add(X)

    def by_faiss(query, selector, *_):
        return flat.search(query, K, params=faiss.SearchParameters(sel=selector))

    print_header("Allowed", "By mask, ms", "By ids, ms", "FAISS, ms", "Ratio", "Over unfiltered")
    for share in (0.5, 0.1, 0.01):
        masks = rng.random((len(Q), len(X))) < share
        ids, bitmaps = list(map(np.flatnonzero, masks)), np.packbits(masks, axis=1, bitorder="little")
        selectors = [
            [faiss.IDSelectorBitmap(bitmap) for bitmap in bitmaps],
            [faiss.IDSelectorArray(own) for own in ids],
        ]
        assert (by_faiss(queries[0], selectors[0][0])[1] == index.query(queries[0], K, allow=masks[0])[1]).all()
        theirs = min(median_ms(by_faiss, zip(queries, kind, strict=True)) for kind in selectors)
        unfiltered = median_ms(lambda query: index.query(query, K), zip(queries))
        ours = [
            median_ms(lambda q, own: index.query(q, K, allow=own), zip(queries, by, strict=True)) for by in (masks, ids)
        ]
        print_row(f"{share:.0%}", *ours, theirs, f"{theirs / ours[0]:.1f}×", f"{max(ours) / unfiltered:.2f}×")


def changes():
    print_header("Rows", "Queries, s", "With changes, s", "Ratio", "Half removed: time", "Memory")
    for n_rows, width in ((250_000, 384), (100_000, 64)):
        X, Q = load("gaussian", n_rows, width, 10_000)
        index, gone = Index(X).warm_up(), rng.permutation(n_rows)
        start = time.perf_counter()
        for query in Q[:2000, None]:
            index.query(query, K)
        alone, start = 5 * (time.perf_counter() - start), time.perf_counter()
        for step, query in enumerate(Q[:, None]):
            change(index, step, gone[step], query)
            index.query(query + 1, K)
        changing = time.perf_counter() - start
        halved, fresh = Index(X), Index(X[np.sort(gone[n_rows // 2 :])])
        for some in np.array_split(gone[: n_rows // 2], 100):
            halved.remove(some)
        times = [median_ms(lambda query, at=at: at.query(query, K), zip(Q[:200, None])) for at in (halved, fresh)]
        ratios = (changing / alone, times[0] / times[1], halved.nbytes / fresh.nbytes)
        print_row(f"{n_rows:,} × {width}", alone, changing, *(f"{ratio:.2f}×" for ratio in ratios))


def change(index, step, id, row):
    """An addition, a removal and an update in turns."""
    if step % 3 == 0:
        index.add(row)
    elif step % 3 == 1:
        index.remove(id)
    else:
        index.update(id, row)


def opening():
    with tempfile.TemporaryDirectory() as folder:
        nearkin.save(Index(rng.random((660_000, 384), np.float32), copy=False), path := Path(folder, "index"))
        print_header(f"A file of {path.stat().st_size / 1e9:.2f} GB", "To the first answer, s", "Private memory, MB")
        for is_mapped in (True, False):
            command = [sys.executable, "-c", OPENING, path, str(is_mapped)]
            seconds, kilobytes = min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(2))
            print_row(f"mmap={is_mapped}", seconds, round(kilobytes / 1e3))


def warm_up():
    """Each kind of request is timed 30 times, from its very first."""
    print_header("Rows", "Warming, s", "The request that waits most", "Its longest, ms", "Its median, ms")
    for kind, n_rows, width in (("gaussian", 100_000, 128), ("wide clusters", 200_000, 30), ("gaussian", 500_000, 3)):
        X, Q = load(kind, n_rows, width, 1000)
        warming, index = best_time(lambda X=X: Index(X, ids=np.arange(len(X)) * 3).warm_up(), repeats=1)
        requests = {
            "one query": lambda at, step, Q=Q: at.query(Q[step, None], K),
            "a batch": lambda at, step, Q=Q: at.query(Q, K),
            "k=500": lambda at, step, Q=Q: at.query(Q[step, None], 500),
            "allow": lambda at, step, Q=Q: at.query(Q[step, None], K, allow=range(0, 300_000, 30)),
            "exclude": lambda at, step, Q=Q: at.query(Q[step, None], K, exclude=[[3, 6]]),
            "add": lambda at, step, Q=Q: at.add(Q[step, None], [-1 - step]),
            "remove": lambda at, step: at.remove(300 + 3 * step),
            "update": lambda at, step, Q=Q: at.update(900 + 3 * step, Q[step, None].astype(float) + 0.1),
        }
        times = {name: [] for name in requests}
        for step in range(30):
            for name, request in requests.items():
                times[name].append(1e3 * best_time(partial(request, index, step), repeats=1)[0])
        worst = max(times, key=lambda name: max(times[name]) - 3 * np.median(times[name]))
        print_row(f"{kind} {n_rows:,} × {width}", warming, worst, max(times[worst]), float(np.median(times[worst])))


def packed():
    X, Q = (np.packbits(bits, axis=1) for bits in load("binary", 200_000, 256, 5000, "uint8"))

    def by_faiss():
        (flat := faiss.IndexBinaryFlat(256)).add(X)
        return flat.search(Q, K)[0]

    ours, distances = best_time(lambda: Index(X, "hamming", packed=True).query(Q, K)[0], budget=20)
    theirs, counts = best_time(by_faiss)
    assert (distances * 256 == counts).all()
    print_header("Packed codes", "nearkin, ms", "FAISS, ms", "Ratio")
    print_row("200,000 × 256 bits, 5,000 queries", ours * 1e3, theirs * 1e3, f"{theirs / ours:.1f}×")


if __name__ == "__main__":
    for benchmark in (filters, changes, opening, warm_up, packed):
        if benchmark.__name__ in sys.argv or not sys.argv[1:]:
            benchmark()
            print()
