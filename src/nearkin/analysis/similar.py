"""The rows most like each row, with no target."""

import numpy as np
import polars as pl

from nearkin.analysis.applying import Output
from nearkin.analysis.dataset import frame_of, remarks
from nearkin.analysis.matching import place_columns, read_columns
from nearkin.analysis.request import Request
from nearkin.analysis.roles import assign_roles
from nearkin.auto.plain_encoding import UNSCALED_METRICS, PlainEncoding
from nearkin.columns import ColumnReader, Table
from nearkin.columns.names import unique_names
from nearkin.neighbors import NearestNeighbors
from nearkin.wording import counted, listing, quote

_EARTH_RADIUS_KM = 6371.0088


def similar_rows(table: Table, queries: Table | None, request: Request, *, scale: bool = True) -> Output:
    """The k rows of ``table`` that are nearest to each query, or to each of its own rows: one line for each pair."""
    roles, k = assign_roles(table, request), request.k or 1
    metric = request.distance().get("metric", "euclidean")
    if k > (available := len(table) - (queries is None)):
        raise ValueError(f"--k is {k:,}, but {table.source} has only {counted(available, 'row')} to offer.")
    reader = ColumnReader(table)
    columns = {name: reader.read(name) for name in roles.features}
    X = frame_of(columns, roles.features)
    encoding, points = PlainEncoding.learn(
        X, roles.features if request.features else (), roles.weights, metric, scale=scale
    )
    used = [column.name for column in encoding.schema.used]
    warnings, notes = remarks(table, columns, used)
    notes += _how_compared(encoding, X[:, used], metric, scale and metric not in UNSCALED_METRICS)

    id_column = roles.special.get("id")
    query_ids, Q = table.cells[id_column] if id_column else None, None
    if queries is not None:
        places, placing = place_columns(queries, table.cells.columns, used, None)
        types = {name: columns[name].type.knowing(X[name]) for name in used}
        query_columns = read_columns(queries, places, types)
        more_warnings, more_notes = remarks(queries, query_columns, used)
        warnings, notes = warnings + more_warnings, notes + placing + more_notes
        query_ids = queries.cells[places[id_column]] if id_column in places else None
        Q = encoding.encode(frame_of(query_columns, used))

    search = NearestNeighbors(
        n_neighbors=k,
        metric=metric,
        p=request.distance().get("p", 2),
        algorithm=request.algorithm,
        feature_weights=encoding.feature_weights,
        device=request.device,
    )
    distances, indices = search.fit(points).kneighbors(Q)
    asking = np.repeat(np.arange(len(indices)), k)
    pairs = [
        pl.Series("row", asking + 1),
        *([] if query_ids is None else [query_ids.gather(asking).rename(f"row_{id_column}")]),
        pl.Series("rank", np.tile(np.arange(1, k + 1), len(indices))),
        pl.Series("neighbor", indices.ravel() + 1),
        pl.Series("distance", distances.ravel() * (_EARTH_RADIUS_KM if metric == "haversine" else 1)),
        *table.cells[indices.ravel()],
    ]
    names = unique_names(values.name for values in pairs)
    return Output(pl.DataFrame(dict(zip(names, pairs, strict=True))), warnings, notes)


def _how_compared(encoding: PlainEncoding, X: pl.DataFrame, metric: str, scale: bool) -> list[str]:
    how = "in kilometres" if metric == "haversine" else "after standard scaling" if scale else "unscaled"
    notes = [f"Compared {listing([quote(name) for name in X.columns], 12)} by {metric} distance, {how}."]
    if aside := [f"{quote(column.name)} ({column.reason})" for column in encoding.schema.columns if column.reason]:
        notes.append(f"Set aside {listing(aside, 12)}.")
    if gaps := [quote(values.name) for values in X if values.null_count() and values.dtype != pl.String]:
        notes.append(f"Missing values in {listing(gaps)} count as the column's mean.")
    return notes
