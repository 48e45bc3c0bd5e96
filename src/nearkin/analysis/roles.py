"""What each column of a table is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nearkin.analysis.request import Request
from nearkin.columns import Table
from nearkin.columns.reader import as_text
from nearkin.wording import quote

_LONGITUDE = re.compile(r"longitud|(?<![a-z])(lon|long|lng)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its name in the table."""

    features: list[str]
    special: dict[str, str]  # "target", "id", "group" or "time", and its column
    left_out: dict[str, str]  # each column that has no role, and why
    weights: dict[str, float]


def assign_roles(table: Table, request: Request) -> Roles:
    asked = {"target": request.target, "id": request.id, "group": request.group, "time": request.time}
    special = {role: table.find(name) for role, name in asked.items() if name is not None}
    chosen, ignored = _find_all(table, request.features), set(_find_all(table, request.ignore))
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
            reasons |= {name: "row index" for name in features if name not in weights and _is_row_index(table, name)}
            features = [name for name in features if name not in reasons]
    if not features:
        raise ValueError(f"{table.source} has no column left to compare rows by. It was read as {table.reading}.")
    if request.metric == "haversine":  # it takes the latitude first, and many files have it second
        features.sort(key=lambda name: bool(_LONGITUDE.search(name)))
    used = {*features, *special.values()}
    left_out = {name: reasons.get(name, "not in --features") for name in table.cells.columns if name not in used}
    if unused := [name for name in weights if name not in features]:
        raise ValueError(f"--feature-weight names {quote(unused[0])}, which is not a feature.")
    return Roles(features, special, left_out, weights)


def _is_row_index(table: Table, name: str) -> bool:
    """Whether the column is the unnamed one in which pandas and R save the numbers of their rows."""
    if name not in ("column 1", "__index_level_0__") or "column 2" in table.cells.columns[:2]:
        return False
    return as_text(table.cells[name]).cast(pl.Int64, strict=False).drop_nulls().n_unique() == len(table)


def _find_all(table: Table, lists: Sequence[str]) -> list[str]:
    """The columns in comma-separated lists. A name that holds a comma can be given alone."""
    names = []
    for text in lists:
        parts = [text] if text in table.cells.columns else [part for part in text.split(",") if part.strip()]
        names += [table.find(part) for part in parts]
    return list(dict.fromkeys(names))
