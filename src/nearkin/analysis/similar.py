"""The rows most like each row, with no target."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.dataset import remarks, unreadable_set_aside
from nearkin.analysis.output import Output
from nearkin.analysis.request import Request
from nearkin.analysis.roles import assign_roles, read_features
from nearkin.auto.plain_encoding import PlainEncoding
from nearkin.auto.schema import Schema
from nearkin.columns import ColumnReader, Finding, Table, TypedTable
from nearkin.columns.matching import other_scales, place_columns, read_like
from nearkin.columns.names import unique_names
from nearkin.neighbors import NearestNeighbors
from nearkin.search.catalog import kind_of
from nearkin.wording import counted, listing, quote

_EARTH_RADIUS_KM = 6371.0088


def similar_rows(table: Table, queries: Table | None, request: Request, *, scale: bool = True) -> Output:
    """The k rows of ``table`` that are nearest to each query, or to each of its own rows: one line for each pair."""
    metric, k = request.distance().get("metric", "euclidean"), request.k or 1
    _check_k(k, table, len(table) - (queries is None))
    features, roles = read_features(ColumnReader(table), assign_roles(table, request), request, None)
    schema, matrix = Schema.read(features)
    X = features.select(schema.types)
    offered, warnings = _comparable(table, X, metric)
    _check_k(k, table, len(offered) - (queries is None))
    matrix = matrix if len(offered) == len(table) else matrix[offered]
    encoding = PlainEncoding.learn(schema, matrix, roles.weights, metric, scale=scale)
    unread, notes = remarks(table, X)
    warnings += unread + unreadable_set_aside(features)
    notes += _how_compared(schema, X.take(offered), metric, scale and kind_of(metric).wants_scaling)

    id_column = roles.special.get("id")
    query_ids, asked, Q = table.cells[id_column] if id_column else None, offered, None
    if queries is not None:
        places, placing = place_columns(queries, table.cells.columns, list(schema.types), None)
        typed = read_like(queries, places, schema.types)
        (asked, blank), (unread, merges) = _comparable(queries, typed, metric), remarks(queries, typed)
        warnings += blank + unread + other_scales(typed, schema.types)
        notes += placing + merges + _filled(typed.take(asked), f" of {queries.source}")
        query_ids = queries.cells[places[id_column]] if id_column in places else None
        Q = encoding.points(schema.match(typed)[asked])

    points = encoding.points(matrix)
    options = encoding.search_options(points, metric) | request.distance()
    search = NearestNeighbors(n_neighbors=k, algorithm=request.algorithm, device=request.device, **options)
    distances, indices = search.fit(points).kneighbors(Q) if len(asked) else (np.empty(0), np.empty(0, np.intp))
    asking, found = np.repeat(asked, k), offered[indices.ravel()]
    pairs = [
        pl.Series("row", asking + 1),
        *([] if query_ids is None else [query_ids.gather(asking).rename(f"row_{id_column}")]),
        pl.Series("rank", np.tile(np.arange(1, k + 1), len(asked))),
        pl.Series("neighbor", found + 1),
        pl.Series("distance", distances.ravel() * (_EARTH_RADIUS_KM if kind_of(metric).is_spherical else 1)),
        *table.cells[found],
    ]
    names = unique_names(values.name for values in pairs)
    return Output(pl.DataFrame(dict(zip(names, pairs, strict=True))), warnings, notes)


def _check_k(k: int, table: Table, available: int) -> None:
    if k > available:
        raise ValueError(f"--k is {k:,}, but {table.source} has only {counted(max(0, available), 'row')} to offer.")


def _comparable(table: Table, X: TypedTable, metric: str) -> tuple[NDArray[np.intp], list[Finding]]:
    """The rows that have something to be compared on, and a warning about the others. Half a position is nothing."""
    blank, lack = X.blank_rows(), "no value to compare on"
    if kind_of(metric).is_spherical:
        blank, lack = np.any([column.gaps for column in X.columns.values()], axis=0), "no latitude or no longitude"
    if not blank.any():
        return np.arange(len(X)), []
    message = (
        f"Left out {counted(int(blank.sum()), 'row')} of {table.source} with {lack} "
        f"({table.places(np.flatnonzero(blank))}). Such a row has no neighbours, and is none."
    )
    return np.flatnonzero(~blank), [Finding("blank_rows", message)]


def _how_compared(schema: Schema, X: TypedTable, metric: str, scale: bool) -> list[str]:
    how = "in kilometres" if kind_of(metric).is_spherical else "after standard scaling" if scale else "unscaled"
    notes = [f"Compared {listing([quote(name) for name in X.columns], 12)} by {metric} distance, {how}."]
    if aside := [f"{quote(column.name)} ({column.reason})" for column in schema.columns if column.reason]:
        notes.append(f"Set aside {listing(aside, 12)}.")
    return notes + _filled(X, "")


def _filled(X: TypedTable, source: str) -> list[str]:
    gaps = [quote(name) for name, one in X.columns.items() if one.type.kind != "category" and one.values.has_nulls()]
    return [f"Missing values in {listing(gaps)}{source} count as the column's mean."] if gaps else []
