"""What is built and how much is skipped. No test here depends on the processor's speed."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.kernels.collectors import Collector
from nearkin.search.plans import Route
from tests import oracle
from tests.search.cases import table


def planner(index):
    return index._parts[0].engine.planner


def clusters(n_rows, width, n_clusters):
    rng = np.random.default_rng(0)
    rows = 4 * rng.normal(size=(n_clusters, width))[rng.integers(n_clusters, size=n_rows)]
    return (rows + rng.normal(size=rows.shape)).astype(np.float32)


def scanned_share(index, queries, k):
    rung = planner(index).ladder.filter(0)
    outcome = rung.scan_near(rung.space.prepare(queries), Collector.empty(len(queries), k), 1.0)
    return outcome.scanned / len(queries) / len(index)


def test_auto_builds_only_what_queries_repay():
    rows, queries = table("gaussian", 200_000, 3, n_queries=5000)
    index = Index(rows, n_jobs=1)
    index.query(queries[:2])
    assert planner(index).nbytes == 0
    index.query(queries)
    assert planner(index).tree and not planner(index).ladder


@pytest.mark.parametrize("n_calls", [40, 120])
def test_auto_builds_a_tree_that_the_first_calls_could_not_repay(n_calls):
    rows, queries = table("gaussian", 300_000, 3, n_queries=120)
    index = Index(rows, n_jobs=1)
    for part in np.split(queries, n_calls):
        index.query(part, 3)
    assert planner(index).tree


def test_a_plan_names_what_then_runs_and_builds_nothing():
    rows = clusters(40_000, 30, 20)
    index = Index(rows, n_jobs=1)
    assert index.plan(rows[:1], 5).searcher == "direct"
    plan = index.plan(rows, 5)
    assert plan.searcher == "blocks" and "are scanned" in str(plan) and "measuring every row" in str(plan)
    assert planner(index).nbytes == 0
    index.query(rows, 5)
    assert planner(index).ladder.blocks
    assert Index(rows[:99], algorithm="ball_tree").plan(rows, 5).searcher == "ball_tree"
    assert Index(rows[:99], "canberra").plan(rows, 5).searcher == "generic"


def test_rows_without_structure_are_scanned_in_their_order():
    rows, queries = table("gaussian", 50_000, 64, n_queries=20_000)
    assert Index(rows, n_jobs=1).plan(queries, 10).searcher == "filter"


@pytest.mark.bounds
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_query_scans_little_more_than_its_own_cluster(metric):
    rows = clusters(60_000, 40, 12)
    index = Index(rows, metric).force(Route("blocks"))
    assert scanned_share(index, rows[:200], 10) < 1.6 / 12
    assert_array_equal(index.query(rows[:9] + 0.5, 10), oracle.nearest(rows[:9] + 0.5, rows, 10, metric))


@pytest.mark.parametrize("metric", ["chebyshev", "minkowski", "cosine"])
def test_boxes_skip_most_rows_in_few_dimensions(metric):
    rows, queries = table("gaussian", 20_000, 3)
    assert scanned_share(Index(rows, metric, p=3).force(Route("blocks")), queries, 5) < 0.2


@pytest.mark.parametrize("strange", [1e4, 0, 1e-4])
def test_no_history_changes_how_usual_queries_are_searched(strange):
    rows, queries = table("gaussian", 20_000, 16, n_queries=3000)
    fresh, used = Index(rows, n_jobs=1), Index(rows, n_jobs=1)
    for _ in range(3):
        used.query(queries * strange, 5)
    ways = [planner(index).choose(queries, 5, None) for index in (fresh, used)]
    assert len({(str(way.layout), way.level) for way in ways}) == 1


def test_calls_of_two_kinds_do_not_rebuild_in_turns():
    rows, queries = table("gaussian", 30_000, 7, n_queries=40)
    index, built = Index(rows.astype(np.float32), n_jobs=1), []
    for call in range(200):
        index.query(queries, (1, 3000)[call % 2])
        built += [planner(index).tree, planner(index).ladder]
    assert len({id(searcher) for searcher in built if searcher}) < 10


@pytest.mark.parametrize("width", [3, 30])
def test_a_dropped_index_frees_its_memory_at_once(width):
    index = Index(rows := clusters(40_000, width, 20), n_jobs=1)  # a thread that wakes late would hold it a moment
    index.query(rows, 5, allow=range(30_000))
    index.query(rows[:1], 5, allow=range(30_000))
    space = weakref.ref(planner(index).space)
    gc.disable()
    try:
        del index
        assert space() is None
    finally:
        gc.enable()
