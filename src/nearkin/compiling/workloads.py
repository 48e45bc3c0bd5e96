"""Small programs that between them run every kernel. ``python -m`` this module prints the list of the common ones."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.compiling import manifest
from nearkin.compiling.ahead import Job
from nearkin.options import MetricName
from nearkin.search import Index, catalog
from nearkin.search.warming import made_up_rows, run_every_searcher

COMMON_METRICS: tuple[MetricName, ...] = ("euclidean", "manhattan", "cosine")
COMMON_TYPES = ("float32", "float64")
_OTHER_TYPES = ("uint8",)
#: Without an instruction for byte products, narrow and wide rows have codes of their own.
_WIDTHS = (8, 72)
#: Minkowski's distance has another filter for high powers.
_POWERS = (3, 30)


def jobs() -> list[Job]:
    """All but the common kernels. A metric's record says what it needs."""
    compiled = catalog.names(lambda kind: kind.space)
    searches = [[metric, dtype] for metric in compiled for dtype in (*COMMON_TYPES, *_OTHER_TYPES)]
    return [("workloads", "search_generically", []), *(("workloads", "search", search) for search in searches)]


def search(metric: MetricName, dtype: str) -> None:
    kind = catalog.kind_of(metric)
    variants: list[dict[str, Any]] = [{"p": p} for p in _POWERS] if kind.power is None else [{}]
    for options in variants + [{"packed": True}] * bool(kind.packed_space and dtype == "uint8"):
        for width in (2,) if kind.is_spherical else _WIDTHS:
            index = Index(rows := made_up_rows(width, np.dtype(dtype)), metric, **options)
            for algorithm in ("auto", "ball_tree")[: 1 + index.metric.suits_trees]:
                run_every_searcher(_builder(index.settings() | {"algorithm": algorithm}), rows)


def _builder(settings: dict[str, Any]) -> Callable[..., Index]:
    return lambda rows, **changes: Index(rows, **settings | changes)


def search_generically() -> None:
    from scipy.sparse import csr_array

    rows = made_up_rows(_WIDTHS[0], np.dtype(np.float64))
    names: list[Any] = catalog.names(lambda kind: not (kind.is_spherical or kind.is_precomputed))
    for metric in names:
        Index(csr_array(rows) if catalog.kind_of(metric).space else rows, metric).warm_up()
    Index(csr_array(rows), "cosine").graph()
    for square in (rows @ rows.T, csr_array(rows @ rows.T)):
        Index(square, "precomputed").warm_up()


def vote() -> None:
    """The estimators, on rows that differ and on rows that tie, and the automatic models."""
    from nearkin.auto import AutoKNNClassifier, AutoKNNRegressor
    from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier
    from nearkin.tuning import NeighborsSearchCV

    for dtype in COMMON_TYPES:
        distinct = made_up_rows(_WIDTHS[0], np.dtype(dtype))
        for X in (distinct, distinct[:, :2].round()):
            labels, numbers = distinct[:, 0] > 0.5, distinct[:, 0]
            for weights in (None, 1 + numbers):
                KNeighborsClassifier(4).fit(X, labels, weights).predict(X)
                KNeighborsRegressor(weights="distance").fit(X, numbers, weights).predict(X[:1])
                RadiusNeighborsClassifier().fit(X, labels, weights).predict_proba(X)
            NeighborsSearchCV(KNeighborsClassifier(), {"n_neighbors": [2, 5]}).fit(X, labels)
            AutoKNNClassifier().fit(X, labels).explain(X)
            AutoKNNRegressor().fit(X, numbers).explain(X)


def pair() -> None:
    """The commands that pair rows, on numbers and on text. The tables are large enough to need the auction."""
    import polars as pl

    from nearkin.analysis.pairing.duplicates import duplicate_rows
    from nearkin.analysis.pairing.sides import Sides
    from nearkin.analysis.pairing.similar import Rules, similar_rows
    from nearkin.analysis.pairing.texts import Texts
    from nearkin.analysis.request import Request
    from nearkin.columns import Table

    random, n_rows = np.random.default_rng(0), 1100
    names = [" ".join(map("".join, random.choice(list("abcdefgh"), (2, 5)))) for _ in range(n_rows)]
    cells = pl.DataFrame({"name": names, "size": random.random(n_rows)})
    tables = (cells, cells.with_columns(pl.col("size") ** 3)[:1000])
    sides = Sides.of(*(Table("rows", part, pl.int_range(len(part), eager=True), "made up") for part in tables))
    duplicate_rows(sides, Request(), None)
    for request in (Request(), Request(features=["size"])):
        similar_rows(sides, request, Rules())
        similar_rows(sides, request, Rules(unique=True))
    Texts([cells["name"]], [1.0]).shortlists(np.arange(n_rows), np.arange(n_rows), 5)


def common_entries() -> list[list[Any]]:
    """It needs a process that has run no kernel yet."""
    for metric in COMMON_METRICS:
        for dtype in COMMON_TYPES:
            search(metric, dtype)
    vote()
    pair()
    return manifest.loaded()


if __name__ == "__main__":
    print("[\n" + ",\n".join(map(json.dumps, common_entries())) + "\n]")
