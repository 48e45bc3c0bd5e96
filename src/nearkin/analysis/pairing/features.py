"""The space in which ``neighbors`` searches: scaled columns with text beside them, or that of a model."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.dataset import remarks, unreadable_set_aside
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import TableModel
from nearkin.analysis.pairing.sides import Sides, comparison_notes
from nearkin.analysis.pairing.spaces import PairingSpace, PointSpace, TextSpace
from nearkin.analysis.pairing.text_columns import are_words, is_text, plain_text
from nearkin.analysis.pairing.texts import Texts
from nearkin.analysis.request import Request
from nearkin.analysis.roles import nothing_to_compare
from nearkin.auto.plain_encoding import PlainEncoding
from nearkin.auto.schema import Schema
from nearkin.columns import ColumnReader, Finding, TypedTable
from nearkin.columns.entities import find_entity
from nearkin.columns.matching import other_scales, read_like
from nearkin.columns.usage import choose_features, why_useless
from nearkin.search import Index
from nearkin.search.catalog import kind_of
from nearkin.search.results import Integers
from nearkin.wording import listing, quote

_EARTH_RADIUS_KM = 6371.0088


@dataclass(frozen=True, eq=False)
class Features:
    space: PairingSpace
    queries: Integers  # those that have something to be compared on
    rows: Integers  # likewise, of DATA
    typed: list[TypedTable]  # the compared columns of each table, but for text
    unit: float  # what a distance of 1 in the space is shown as
    warnings: list[Finding]
    notes: list[str]


def plain_features(sides: Sides, request: Request, same: Collection[str], *, scale: bool) -> Features:
    """Columns as under --plain, and text by its characters."""
    metric = request.distance().get("metric", "euclidean")
    kind, (roles, notes) = kind_of(metric), sides.roles(request, reserved=same)
    reader = ColumnReader(sides.data)
    columns = {name: reader.read(name) for name in roles.features}
    entity = find_entity(columns, None)
    keep = roles.features if request.features else [name for name in roles.weights if name == entity]
    chosen = choose_features(TypedTable(columns), keep, roles.weights, entity)
    texts = _text_columns(sides, chosen, request, roles.weights, scale)
    used = [name for name in columns if name in texts or name in chosen.used]
    set_aside = {name: reason for name, reason in (chosen.set_aside or {}).items() if name not in texts}
    if not used:
        raise nothing_to_compare(sides.data, set_aside)

    typed, warnings = [replace(chosen.select(used), set_aside={})], unreadable_set_aside(chosen)
    warnings = [warning for warning in warnings if warning.column not in texts]
    if sides.other is not None:
        types = {name: column.learned() for name, column in typed[0].columns.items()}
        typed.append(read_like(sides.other, sides.places, types, sides.data.source))
        warnings += other_scales(typed[1], types)
    lack = "no latitude or no longitude" if kind.is_spherical else "no value to compare on"
    queries, rows, blank = sides.usable(np.concatenate([_blank(X, kind.is_spherical) for X in typed]), lack)
    characters = [plain_text(pl.concat([X.columns[name].values for X in typed])) for name in texts]
    typed = [X.select(name for name in used if name not in texts) for X in typed]
    for table, X in zip(sides.tables, typed, strict=True):
        unread, merges = remarks(table, X)
        warnings, notes = warnings + unread, notes + merges

    scaling = "after standard scaling" if scale and kind.wants_scaling else "unscaled"
    how = f"by {metric} distance, {'in kilometres' if kind.is_spherical else scaling}"
    notes += comparison_notes({how: list(typed[0].columns), "as text, by their characters": texts}, set_aside)
    notes += [] if kind.is_spherical else _filled(typed)
    points = _point_space(typed, rows, request, roles.weights, scale) if typed[0].columns else None
    weights = [roles.weights.get(name, 1.0) for name in texts]
    space = points if points and not texts else _text_space(characters, weights, points, request)
    return Features(space, queries, rows, typed, _unit(metric), blank + warnings, notes)


def _unit(metric: str) -> float:
    return _EARTH_RADIUS_KM if kind_of(metric).is_spherical else 1


def _text_columns(
    sides: Sides, chosen: TypedTable, request: Request, weights: dict[str, float], scale: bool
) -> list[str]:
    """The columns to compare by their characters. They include names, which ``choose_features`` sets aside."""
    kind, set_aside = kind_of(request.distance().get("metric", "euclidean")), chosen.set_aside or {}
    if not (kind.name == "cosine" or (kind.is_minkowski and kind.is_summed and request.p != np.inf)):
        return []
    # Text beside an embedding, or beside raw numbers, would count for an arbitrary amount.
    suits_text = scale and not any(chosen.columns[name].type.kind == "vector" for name in chosen.used)
    asking, texts = sides.other and ColumnReader(sides.other), []
    for name, column in chosen.columns.items():
        if column.type.kind != "category" or weights.get(name) == 0 or why_useless(column):
            continue
        if name in set_aside and not (name in weights or (suits_text and are_words(column.values))):
            continue
        if is_text(column.values, asking.read(sides.places[name], column.learned()).values if asking else None):
            texts.append(name)
    # A cosine is no sum over the columns, so it takes text only alone.
    return [] if kind.name == "cosine" and set(chosen.used) - set(texts) else texts


def _text_space(
    columns: list[pl.Series], weights: list[float], others: PointSpace | None, request: Request
) -> TextSpace:
    metric, texts = Index(np.ones((1, 1)), **request.distance()).metric, Texts(columns, weights)
    if metric.name == "cosine":
        return TextSpace(texts, 0.5, None, 1)  # which makes the distance 1 - cosine
    return TextSpace(texts, sum(weight**metric.p for weight in weights), others, metric.p)


def _blank(X: TypedTable, needs_all: bool) -> NDArray[np.bool_]:
    """The rows with nothing to be compared on. Half a position is nothing."""
    return np.any([column.gaps for column in X.columns.values()], axis=0) if needs_all else X.blank_rows()


def _point_space(
    typed: Sequence[TypedTable], rows: Integers, request: Request, weights: dict[str, float], scale: bool
) -> PointSpace:
    """The scaling is that of the ``rows`` of DATA."""
    metric = request.distance().get("metric", "euclidean")
    schema, matrix = Schema.read(typed[0])
    encoding = PlainEncoding.learn(schema, matrix[rows], weights, metric, scale=scale)
    points = encoding.points(np.concatenate([matrix, *map(schema.match, typed[1:])]))
    settings = {"algorithm": request.algorithm, "device": request.device} | request.distance()
    return PointSpace(points, encoding.search_options(points[rows], metric) | settings)


def _filled(typed: Iterable[TypedTable]) -> list[str]:
    columns = (item for X in typed for item in X.columns.items())
    gaps = {quote(name): None for name, one in columns if one.type.kind != "category" and one.values.has_nulls()}
    return [f"Missing values in {listing(list(gaps))} count as the column's mean."] if gaps else []


def model_features(sides: Sides, request: Request, model: TableModel) -> Features:
    """The coordinates that the model gives to the rows of both tables. Neither needs to be its training table."""
    estimator = model.estimator
    read = [read_new_rows(model, table, with_target=False) for table in sides.tables]
    typed = [new.X for new in read]
    queries, rows, warnings = sides.usable(np.concatenate([X.blank_rows() for X in typed]), "no value to compare on")
    warnings += [warning for new in read for warning in new.warnings if warning.code != "blank_rows"]
    points = np.concatenate([estimator.transform_rows(X) for X in typed])
    settings = {"metric": estimator.metric, "p": estimator.p, "algorithm": request.algorithm, "device": request.device}
    if model.method == "plain":  # its coordinates are scaled, and its --feature-weight is left to the search
        matrix, weights = estimator.schema_.match(typed[0]), estimator.feature_weights or {}
        encoding = PlainEncoding.learn(estimator.schema_, matrix, weights, estimator.metric)
        settings |= encoding.search_options(points[rows], estimator.metric)
    notes = [note for new in read for note in new.notes]
    notes += comparison_notes({f"as the model of {quote(model.target)} does": model.features}, {})
    unit = _unit(estimator.metric)
    return Features(PointSpace(points, settings), queries, rows, typed, unit, list(dict.fromkeys(warnings)), notes)
