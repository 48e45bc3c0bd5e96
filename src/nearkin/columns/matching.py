"""Reading the rows of a frame, and new rows from a file or a frame as the training rows were read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nearkin.columns.frames import Frame
from nearkin.columns.names import match_names, suggest
from nearkin.columns.reader import ColumnReader
from nearkin.columns.table import Finding, Table, TableError
from nearkin.columns.typed import ColumnType, TypedTable
from nearkin.wording import counted, listing, quote

_OTHER_SCALE = 50
_MANY_LABELS = 100  # with more, new ones are to be expected
FEWEST_ROWS = 10  # fewer say nothing about a column as a whole


def typed_rows(X: Any) -> TypedTable:
    """A frame or an array, with each column as the type that its cells have."""
    if isinstance(X, TypedTable):
        return X
    frame = Frame.of(X)
    reader = ColumnReader(frame.table({name: name for name in frame.columns}))
    return TypedTable({name: reader.read_or_labels(name) for name in frame.columns}, frame.named)


def read_like(
    table: Table, places: Mapping[str, str], types: Mapping[str, ColumnType], partner: str | None = None
) -> TypedTable:
    """The columns ``places[name]`` as their learned types, under their learned names. See ``ColumnReader``."""
    reader = ColumnReader(table, partner)
    return TypedTable({name: reader.read(places[name], learned) for name, learned in types.items()})


def read_frame_like(
    X: Any, header: Sequence[str], named: bool, types: Mapping[str, ColumnType], owner: str
) -> TypedTable:
    """``read_like`` for a frame or an array. ``header`` names all training columns, and ``owner`` the model."""
    frame = Frame.of(X)
    names = list(frame.columns)
    places = match_names(header, names) if frame.named and named else {}
    if missing := [name for name in types if name not in places]:
        if frame.named and named and has_names(header):
            listed, hint = ", ".join(map(repr, missing)), _hint(missing[0], names, places)
            raise ValueError(f"X lacks columns that the model uses: {listed}. {hint}".strip())
        if len(names) != len(header):
            raise ValueError(f"X has {len(names)} features, but {owner} is expecting {len(header)} features as input.")
        places = dict(zip(header, names, strict=True))
    labels = {name for name, learned in types.items() if learned.kind in ("category", "text")}
    return read_like(frame.table({name: places[name] for name in types}, labels), {name: name for name in types}, types)


def place_columns(
    table: Table, header: Sequence[str], needed: Sequence[str], target: str | None
) -> tuple[dict[str, str], list[str]]:
    """A file's column for each of the training file's that it has, and a note if they were matched by order."""
    names = table.cells.columns
    places = match_names(header, names) if table.has_header else {}
    missing = [name for name in needed if name not in places]
    if not missing:
        return places, []
    if table.has_header and has_names(header):
        others = f" It also lacks {listing([quote(name) for name in missing[1:]])}." if missing[1:] else ""
        hint = _hint(missing[0], names, places)
        raise TableError(f"{table.source} has no column {quote(missing[0])}, which is needed.{others} {hint}".strip())

    for order in (header, [name for name in header if name != target]):
        if len(order) == len(names) and set(needed) <= set(order):
            note = f"The columns of {table.source} were matched by their order, as one of the files has no header."
            return dict(zip(order, names, strict=True)), [note] if table.has_header or has_names(header) else []
    raise TableError(
        f"Without a header in both files, columns are matched by their order, but {table.source} has "
        f"{counted(len(names), 'column')} and the training file had {len(header)}. If it has a header, give its "
        f"{table.line_word} with --header."
    )


def has_names(header: Iterable[str]) -> bool:
    """Whether these columns came with names, and were not just numbered for lack of a header."""
    return not all(re.fullmatch(r"column \d+", name) for name in header)


def _hint(missing: str, names: Sequence[str], places: Mapping[str, str]) -> str:
    taken = set(places.values())
    hint = suggest(missing, [name for name in names if name not in taken])
    return hint if hint.startswith("Did") else ""


def unreadable(rows: TypedTable) -> list[Finding]:
    return [Finding("unreadable", column.problem, name) for name, column in rows.columns.items() if column.problem]


def unseen_labels(rows: TypedTable, types: Mapping[str, ColumnType]) -> list[Finding]:
    warnings = []
    for name, column in rows.columns.items():
        learned, values = types[name], column.values.drop_nulls()
        if learned.kind == "category" and len(new := values.filter(~values.is_in(learned.labels))):
            if len(learned.labels) > _MANY_LABELS and len(new) < len(values):
                continue
            labels = listing([quote(label) for label in new.unique().sort()], 3)
            message = f"In {counted(len(new), 'row')}, {quote(name)} has a label that the model never saw: {labels}."
            warnings.append(Finding("unseen_label", message, name))
    return warnings


def other_scales(rows: TypedTable, types: Mapping[str, ColumnType]) -> list[Finding]:
    """Numbers that seem to be in another unit than those of training."""
    warnings = []
    for name, column in rows.columns.items():
        was, now = types[name].typical, column.type.typical
        differs = was and now and not 1 / _OTHER_SCALE < now / was < _OTHER_SCALE
        if differs and (column.values != 0).sum() >= FEWEST_ROWS:
            message = (
                f"{quote(name)} is typically {now:g} here, and was {was:g} in training. "
                "Check its unit and its decimal mark."
            )
            warnings.append(Finding("other_scale", message, name))
    return warnings


def empty_columns(rows: TypedTable) -> list[Finding]:
    empty = [name for name, column in rows.columns.items() if len(rows) >= FEWEST_ROWS and column.gaps.all()]
    return [Finding("empty_column", f"{quote(name)} has no values in this file.", name) for name in empty]
