"""What each column of a table is for."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearkin.analysis.request import Request
from nearkin.tables import Table
from nearkin.tables.wording import quote


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its name in the table."""

    features: list[str]
    special: dict[str, str]  # "target", "id", "group" or "time", and its column
    left_out: dict[str, str]  # each column that the user excluded, and how
    weights: dict[str, float]


def assign_roles(table: Table, request: Request) -> Roles:
    asked = {"target": request.target, "id": request.id, "group": request.group, "time": request.time}
    special = {role: table.find(name) for role, name in asked.items() if name is not None}
    chosen, ignored = _find_all(table, request.features), set(_find_all(table, request.ignore))
    target = special.get("target")
    for option, names in (("features", chosen), ("ignore", ignored), *((role, [special[role]]) for role in special)):
        if target in names and option != "target":
            raise ValueError(f"{quote(target)} is the target, so it cannot be in --{option} too.")

    reserved = ignored | set(special.values())
    features = [name for name in chosen if name not in ignored]
    if not chosen:
        features = [name for name in table.cells.columns if name not in reserved]
    if not features:
        raise ValueError(f"{table.source} has no column left to compare rows by. It was read as {table.reading}.")
    used = {*features, *special.values()}
    left_out = {
        name: "named by --ignore" if name in ignored else "not in --features"
        for name in table.cells.columns
        if name not in used
    }
    weights = {table.find(name): weight for name, weight in request.feature_weights.items()}
    if unused := [name for name in weights if name not in features]:
        raise ValueError(f"--feature-weight names {quote(unused[0])}, which is not a feature.")
    return Roles(features, special, left_out, weights)


def _find_all(table: Table, lists: Sequence[str]) -> list[str]:
    """The columns in comma-separated lists. A name that holds a comma can be given alone."""
    names = []
    for text in lists:
        parts = [text] if text in table.cells.columns else [part for part in text.split(",") if part.strip()]
        names += [table.find(part) for part in parts]
    return list(dict.fromkeys(names))
