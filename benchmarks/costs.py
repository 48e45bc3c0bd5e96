"""Measures what search/costs.py assumes: ``python -m benchmarks.costs``.

Plans compare estimates with each other, so a common factor in the last column does no harm. A line that stands out from
the others shows a cost to retune.
"""

import numpy as np

from benchmarks.datasets import load
from benchmarks.harness import best_time, print_header, print_row
from nearkin import Index
from nearkin.search import costs, threads
from nearkin.search.filters import score_cycles
from nearkin.search.plans import Route
from nearkin.search.space.projected import projected


def cycles(call):
    call()
    return best_time(call, repeats=20, budget=0.5)[0] * 1e3 * costs.CYCLES_PER_MILLISECOND


def report(name, assumed, measured):
    print_row(name, float(assumed), measured, measured / assumed)


def forced(rows, searcher, metric="euclidean", level=0):
    return Index(rows, metric, n_jobs=1, copy=False, p=3).force(Route(searcher, level))


def planner(index):
    return index._parts[0].engine.planner


def calls():
    rows, queries = load("gaussian", 4096, 8, 1)
    direct, filtered, blocks = forced(rows[:8], "direct"), forced(rows[:8], "filter"), forced(rows, "blocks")
    plain = cycles(lambda: direct.query(queries))
    report("FILTER_CALL", costs.FILTER_CALL, cycles(lambda: filtered.query(queries)) - plain)
    report("BLOCKS_CALL", costs.BLOCKS_CALL, cycles(lambda: blocks.query(queries)) - plain)
    report("FILTER_BUILD", costs.FILTER_BUILD, cycles(lambda: forced(rows[:8], "filter")))
    report("TREE_BUILD", costs.TREE_BUILD, cycles(lambda: Index(rows[:8], algorithm="kd_tree")))
    task = np.ones(100_000).sum
    alone = cycles(task)
    report("WAKING", costs.WAKING, 2 * (cycles(lambda: threads.run(lambda _: task(), range(2), 2)) - alone))


def pairs():
    rows, queries = load("gaussian", 50_000, 64, 240)
    for metric in ("euclidean", "manhattan", "minkowski"):
        index = forced(rows[:2000], "direct", metric)
        space = planner(index).space
        report(f"an exact {metric} distance", space.exact_cycles, cycles(lambda at=index: at.query(queries)) / 480_000)
        for level, code in enumerate(space.ladder):
            index = forced(rows, "filter", metric, level)
            measured = cycles(lambda at=index: at.query(queries)) / len(rows) / len(queries)
            report(f"a score by {code.__name__}", score_cycles(code, 64), measured)
    report("PRODUCT", costs.PRODUCT, cycles(lambda: projected(rows, queries[:64])) / rows.size / 64)


def whole_searches():
    for kind, width in (("gaussian", 3), ("gaussian", 10), ("wide clusters", 50), ("log-normal", 200)):
        rows, queries = load(kind, 100_000, width, 5000)
        plan, name = Index(rows, n_jobs=1).plan(queries, 10), f"{kind} 100,000 × {width}"
        for option in plan.options[1:]:
            if option.searcher == "kd_tree" and option.call_cycles > 10 * plan.options[1].call_cycles:
                continue

            def build(rows=rows, searcher=option.searcher):
                is_tree = searcher == "kd_tree"
                return Index(rows, algorithm=searcher, n_jobs=1, copy=False) if is_tree else forced(rows, searcher)

            index = build()
            report(f"{name}, {option.searcher}: build", option.build_cycles, cycles(build))
            report(
                f"{name}, {option.searcher}: search",
                option.call_cycles,
                cycles(lambda at=index, Q=queries: at.query(Q, 10)),
            )


if __name__ == "__main__":
    print_header("Cost", "Assumed, cycles", "Measured", "Ratio")
    calls()
    pairs()
    whole_searches()
