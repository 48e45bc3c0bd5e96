"""Seeded random cases beside the fastest peer: ``python -m benchmarks.sweep --seed 1``."""

import argparse

import numpy as np

from benchmarks.datasets import KINDS, REAL, load, real
from benchmarks.harness import best_time, print_header, print_row
from benchmarks.race import Case, race, seconds

METRICS = {"euclidean": 0.6, "manhattan": 0.12, "cosine": 0.12, "chebyshev": 0.05, "minkowski": 0.05, "hamming": 0.06}
#: Limits that keep the slowest case to about a second for its fastest peer.
MOST_CELLS, MOST_ANSWERS, MOST_PRODUCTS = 3e7, 5e6, 2e10


def draw(rng):
    """A case whose sizes are uniform in their logarithms."""

    def size(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    kind = (
        rng.choice([name for name in REAL if real(name) is not None] or list(KINDS))
        if rng.random() < 0.25
        else rng.choice(list(KINDS))
    )
    metric = rng.choice(list(METRICS), p=list(METRICS.values()))
    whole = kind in ("binary", "few-valued", "fashion")
    if metric == "hamming":
        kind, whole = rng.choice(["binary", "few-valued"]), True
    dtype = rng.choice(["float32", "float64", "uint8"][: 2 + whole])
    while True:
        n_rows, width, n_queries, k = size(100, 2e6), size(1, 2000), size(1, 1e5), size(1, 500)
        if kind in REAL:
            n_rows, width = min(n_rows, len(real(kind)) * 3 // 4), real(kind).shape[1]
        has_tree = width <= 5 and metric not in ("cosine", "hamming")
        work = (
            (3000 if has_tree else n_rows)
            * (width + 16)
            * n_queries
            * {"euclidean": 1, "cosine": 1, "minkowski": 200}.get(metric, 10)
        )
        if (
            k <= n_rows
            and n_rows * width <= MOST_CELLS
            and n_queries * max(k, width / 4) <= MOST_ANSWERS
            and work <= MOST_PRODUCTS
        ):
            p, through = rng.choice([1.5, 3]), rng.choice(["Index", "estimator"])
            return Case(str(kind), n_rows, width, n_queries, k, str(dtype), str(metric), float(p), through=str(through))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=150)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    print_header("Case", "nearkin, ms", "Peer", "Peer, ms", "Ratio", "auto over our best", "After a history")
    results = []
    for number in range(options.cases):
        case = draw(rng)
        X, Q = load(*case[:4], case.dtype, seed=number)
        ours, theirs, name = race(case, X, Q, budget=0.15)
        regret = auto_over_best(case, X, Q, ours)
        history = used_over_fresh(case, X, Q, rng=np.random.default_rng(number))
        results.append((theirs / ours, ours - theirs, regret, theirs, history, case))
        print_row(case, ours * 1e3, name, theirs * 1e3, theirs / ours, regret, history)
    ratios, losses, regrets, peer_times, histories = np.array([result[:5] for result in results]).T
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.2f}×. Slower by over 1 ms: {(losses > 1e-3).sum()}.")
    print("Minimum, deciles 1, 5 and 9, maximum:", np.quantile(ratios, [0, 0.1, 0.5, 0.9, 1]).round(2).tolist())
    for low, high in ((0, 1), (1, 10), (10, 100), (100, np.inf)):
        some = ratios[(low <= peer_times * 1e3) & (peer_times * 1e3 < high)]
        print(f"Where the peer takes {low} to {high} ms: {np.exp(np.log(some).mean()):.2f}× on {len(some)} cases.")
    print(f"After a history, a batch takes at most {histories.max():.2f} times as long as on a fresh index.")
    print(f"auto is within 1.3× of our best algorithm on {(regrets <= 1.3).mean():.0%} of cases. The worst five:")
    for ratio, loss, *_, case in sorted(results)[:5]:
        print(f"  {ratio:.2f}× ({loss * 1e3:+.3f} ms) {case}")


def used_over_fresh(case, X, Q, rng):
    """The time of the case's queries after other calls, over their time as the first call of an index."""
    unusual = [Q[:500] * 1e3, np.repeat(X[:1], 500, axis=0), X[np.argsort(X.std(axis=1))[:500]], Q[:1], Q[:500] * 1e-3]
    used_times, fresh_times = [], []
    while len(used_times) < 2 or (len(used_times) < 7 and sum(fresh_times) < 0.01):
        used, fresh = case.build(X), case.build(X)
        for choice in rng.integers(len(unusual), size=4):
            used(unusual[choice], min(len(X), int(rng.choice([1, case.k, 50]))))
        for query, times in ((used, used_times), (fresh, fresh_times)):
            times.append(best_time(lambda query=query: query(Q, case.k), repeats=1)[0])
    return min(used_times) / min(fresh_times)


def auto_over_best(case, X, Q, auto):
    """One of the others usually does just what auto does. So auto is timed again beside them, or noise would count."""
    others = [case._replace(algorithm=algorithm) for algorithm in ("brute", "kd_tree")]
    times = [seconds(other.build, X, Q, case.k, 0.1)[0] for other in others if is_within_reach(other, X, Q, auto)]
    auto = min(auto, seconds(case.build, X, Q, case.k, 0.1)[0])
    return auto / min([auto, *times])


def is_within_reach(case, X, Q, to_beat):
    """Whether an algorithm's queries alone, judged from a few, are quick enough for a full run to be worth its time."""
    few = Q[:96]
    return seconds(case.build, X, few, case.k, 0.01)[0] * len(Q) / len(few) < 10 * to_beat + 0.02


if __name__ == "__main__":
    main()
