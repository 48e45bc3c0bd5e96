"""Runs every way to search on a few made-up rows, which loads or compiles each kernel that real ones can need."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.kernels.codes import WordProducts
from nearkin.kernels.collectors import SORTED_K, Collector, deliver
from nearkin.kernels.columns import LANES
from nearkin.kernels.jit import PINNED_AFTER
from nearkin.search import costs
from nearkin.search.axes import fit_axes
from nearkin.search.duplicates import find_duplicates
from nearkin.search.ids import Lookup
from nearkin.search.inputs import storage_type
from nearkin.search.plans import Route
from nearkin.search.trees import spatial_order

if TYPE_CHECKING:
    from nearkin.search.index import Index

_ROWS, _RUN_LENGTH, _QUERIES = 128, 64, 7


def made_up_rows(width: int, dtype: np.dtype[Any], n_rows: int = _ROWS) -> Any:
    """Values from 0 to 1, or small whole numbers, which every metric takes."""
    values = np.random.default_rng(0).random((n_rows, width))
    return (values if dtype.kind == "f" else values * 7).astype(dtype)


def warm_up(index: "Index") -> None:
    for segment in index._contents.segments:
        segment.build_lookup()
        if planner := getattr(segment.part.engine, "planner", None):
            planner.build_for_serving()
    if index.metric.is_compiled and not index.is_sparse and index.device == "cpu":
        # Rows that are added later keep the index's type if they fit it, and are float64 otherwise.
        dtypes = {part.dtype for part in index._parts} or {np.dtype(np.float32)}
        dtypes |= {storage_type(dtype) for dtype in dtypes} | {np.dtype(np.float64)}
        settings: dict[str, Any] = index.settings() | {"copy": False}
        for dtype in {np.dtype(np.uint8)} if index.metric.is_packed else dtypes:
            rows = made_up_rows(index.n_columns, dtype)
            run_every_searcher(lambda rows, **changes: type(index)(rows, **settings | changes), rows)
    if len(index):
        part = index._parts[0]
        _ask(index, part.rows_at(np.arange(min(len(part), _QUERIES))))


def run_every_searcher(build: Callable[..., "Index"], rows: Any) -> None:
    """``build`` makes an index of some rows, with any settings changed."""
    index = build(rows)
    space = index._parts[0].engine.space
    routes = [Route("direct"), Route("direct", row_threads=2)]
    for level in range(len(space.ladder)):
        routes += [Route("filter", level, run_length=_RUN_LENGTH * space.is_symmetric)]
        routes += [Route("blocks", level)] * space.has_boxes
    if WordProducts in space.ladder and (axes := fit_axes(space, LANES)):
        routes += [Route("blocks", axes=axes)]
    searchers = [build(rows).force(route) for route in routes]
    if index.metric.suits_trees and index.algorithm != "brute":
        searchers += [build(rows, algorithm="kd_tree") if index.algorithm == "auto" else index]
    repeated = build(rows[np.arange(costs.FEWEST_GROUPED_CELLS // costs.GROUPED_ROW_CELLS) % _QUERIES])
    for searcher in (*searchers, repeated):
        searcher.query(rows)
        _ask(searcher, rows[:_QUERIES])
    # What only large calls reach.
    for queries in (rows.astype(np.float32), rows.astype(np.float64)):
        find_duplicates(queries[np.zeros(len(rows), int)])
        queries.setflags(write=False)
        spatial_order(queries, np.ones(queries.shape[1]), LANES, 1)
    deliver(Collector.empty(0, 1), np.arange(0), np.empty((0, 1)), np.empty((0, 1), np.int64))
    Lookup(np.arange(len(rows))).find(np.arange(len(rows)))


def _ask(index: "Index", queries: Any) -> None:
    for _ in range(PINNED_AFTER):
        radii = index.query(queries)[0][:, 0]
        index.query(queries[:1], min(len(index), SORTED_K + 1))
        if index.device == "cpu":
            index.matches(queries, radii), index.count_within(queries, radii)
            index.query(queries[:1], allow=np.arange(len(index)) % 2 == 0)
