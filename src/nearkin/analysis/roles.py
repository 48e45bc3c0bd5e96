"""What each column of a table is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from nearkin.analysis.request import Request
from nearkin.columns import ColumnReader, Table, TypedTable
from nearkin.columns.entities import find_entity
from nearkin.columns.names import match_names
from nearkin.columns.notations import LONGITUDE_NAME
from nearkin.columns.prose import with_prose
from nearkin.columns.usage import choose_features, is_row_index
from nearkin.search.catalog import kind_of
from nearkin.wording import listing, quote


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its name in the table."""

    features: list[str]
    special: dict[str, str]  # "target", "id", "group" or "time", and its column
    left_out: dict[str, str]  # each column that has no role, and why
    weights: dict[str, float]
    entity: str | None = None  # the column of repeated entities, once the columns are typed


def assign_roles(table: Table, request: Request) -> Roles:
    asked = {"target": request.target, "id": request.id, "group": request.group, "time": request.time}
    special = {role: table.find(name) for role, name in asked.items() if name is not None}
    chosen, ignored = find_all(table, request.features), set(find_all(table, request.ignore))
    target = special.get("target")
    for option, names in (("features", chosen), ("ignore", ignored), *((role, [special[role]]) for role in special)):
        if target in names and option != "target":
            raise ValueError(f"{quote(target)} is the target, so it cannot be in --{option} too.")

    weights = {table.find(name): weight for name, weight in request.feature_weights.items()}
    reasons = dict.fromkeys(ignored, "named by --ignore")
    features = [name for name in chosen if name not in ignored]
    if not chosen:
        features = [name for name in table.cells.columns if name not in ignored and name not in special.values()]
        if len(features) > 1:
            reasons |= {name: "row index" for name in features if name not in weights and is_row_index(table, name)}
            features = [name for name in features if name not in reasons]
    if not features:
        raise ValueError(f"{table.source} has no column left to compare rows by. It was read as {table.reading}.")
    if kind_of(request.metric).is_spherical:  # it takes the latitude first, and many files have it second
        features.sort(key=lambda name: bool(LONGITUDE_NAME.search(name)))
    used = {*features, *special.values()}
    left_out = {name: reasons.get(name, "not in --features") for name in table.cells.columns if name not in used}
    if unused := [name for name in weights if name not in features]:
        raise ValueError(f"--feature-weight names {quote(unused[0])}, which is not a feature.")
    return Roles(features, special, left_out, weights)


def read_features(
    reader: ColumnReader, roles: Roles, request: Request, target: pl.Series | None
) -> tuple[TypedTable, Roles]:
    """The typed features with those that are set aside, and the roles that only the cells can show.

    Rows of one entity resemble each other whether or not its column is a feature, so all columns are searched for it.
    """
    columns = {name: reader.read(name) for name in roles.features}
    special, time = dict(roles.special), roles.special.get("time")
    others = [name for name in reader.table.cells.columns if name not in (*columns, special.get("target"), time)]
    entity = find_entity(columns | {name: reader.read_or_labels(name) for name in others}, target)
    # A date's weekday and season recur in later rows. The textbook method would see only an ever larger number.
    if time and not (request.features or request.plain or time in find_all(reader.table, request.ignore)):
        columns |= {time: column} if (column := reader.read(time)).type.kind == "date" else {}
    keep = roles.features if request.features else [name for name in roles.weights if name == entity]
    typed = choose_features(TypedTable(columns), keep, roles.weights, entity)
    if not (typed.used or (target is not None and not request.plain and with_prose(typed, keep).used)):
        raise nothing_to_compare(reader.table, typed.set_aside or {})
    if entity and entity not in typed.used:
        special.setdefault("group", entity)
    return typed, replace(roles, features=list(columns), special=special, entity=entity)


def nothing_to_compare(table: Table, set_aside: Mapping[str, str]) -> ValueError:
    reasons = [f"{quote(name)} ({reason})" for name, reason in set_aside.items()]
    return ValueError(f"{table.source} has no column to compare rows by: it has only {listing(reasons, 10)}.")


def find_all(table: Table, lists: Sequence[str], elsewhere: Sequence[str] = ()) -> list[str]:
    """The columns in comma-separated lists. A name that holds a comma can be given alone.

    The names of another table's columns, in ``elsewhere``, are passed over.
    """
    names = []
    for text in lists:
        parts = [text] if text in table.cells.columns else [part for part in text.split(",") if part.strip()]
        names += [table.find(part) for part in parts if not match_names([part], elsewhere)]
    return list(dict.fromkeys(names))
