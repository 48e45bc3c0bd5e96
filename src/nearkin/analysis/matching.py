"""Reading another file as the training file was read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from nearkin.analysis.dataset import Dataset, frame_of, labelled, remarks, require_complete
from nearkin.analysis.model import TableModel
from nearkin.analysis.summary import Finding
from nearkin.columns import Column, ColumnReader, ColumnType, Table, TableError
from nearkin.columns.names import match_names, suggest
from nearkin.wording import counted, listing, quote

_OTHER_SCALE = 50
_MANY_LABELS = 100  # with more, new ones are to be expected


@dataclass(frozen=True, eq=False)
class NewRows:
    """A table's columns, under the names and as the types that a model learned."""

    table: Table
    columns: dict[str, Column]
    X: pl.DataFrame
    ids: pl.Series | None
    warnings: list[Finding]
    notes: list[str]

    def labelled(self, model: TableModel) -> Dataset:
        return labelled(self.table, self.columns, self.X.columns, model.target, model.task)


def read_new_rows(model: TableModel, table: Table, *, with_target: bool) -> NewRows:
    names = [*model.X.columns, model.target] if with_target else model.X.columns
    places, placing = place_columns(table, model.header, names, model.target)
    columns = read_columns(table, places, {name: model.types[name] for name in names})
    X = frame_of(columns, model.X.columns)
    if model.method == "plain":
        require_complete(table, X)
    warnings, notes = remarks(table, columns, names)
    ids = table.cells[places[model.id]] if model.id in places else None
    return NewRows(table, columns, X, ids, warnings + _surprises(columns, model.types), placing + notes)


def place_columns(
    table: Table, header: Sequence[str], needed: Sequence[str], target: str | None
) -> tuple[dict[str, str], list[str]]:
    """The table's column for each of the training file's that it has, and a note if they were matched by order."""
    names = table.cells.columns
    places = match_names(header, names) if table.has_header else {}
    missing = [name for name in needed if name not in places]
    if not missing:
        return places, []
    had_header = any(name != f"column {number}" for number, name in enumerate(header, 1))
    if table.has_header and had_header:
        spare = [name for name in names if name not in places.values()]
        others = f" It also lacks {listing([quote(name) for name in missing[1:]])}." if missing[1:] else ""
        hint = suggest(missing[0], spare) if spare else ""
        hint = hint if hint.startswith("Did") else ""
        raise TableError(f"{table.source} has no column {quote(missing[0])}, which is needed.{others} {hint}".strip())

    for order in (header, [name for name in header if name != target]):
        if len(order) == len(names) and set(needed) <= set(order):
            note = f"The columns of {table.source} were matched by their order, as one of the files has no header."
            return dict(zip(order, names, strict=True)), [note] if table.has_header or had_header else []
    raise TableError(
        f"Without a header in both files, columns are matched by their order, but {table.source} has "
        f"{counted(len(names), 'column')} and the training file had {len(header)}. If it has a header, give its "
        f"{table.line_word} with --header."
    )


def read_columns(table: Table, places: Mapping[str, str], types: Mapping[str, ColumnType]) -> dict[str, Column]:
    """The columns as their learned types, under their learned names."""
    reader = ColumnReader(table)
    return {name: reader.read(places[name], learned) for name, learned in types.items()}


def _surprises(columns: Mapping[str, Column], types: Mapping[str, ColumnType]) -> list[Finding]:
    """Values that the model never saw: new labels, and numbers that seem to be in another unit."""
    warnings = []
    for name, column in columns.items():
        learned, values = types[name], column.values.drop_nulls()
        if learned.kind == "category" and len(new := values.filter(~values.is_in(learned.labels))):
            if len(learned.labels) > _MANY_LABELS and len(new) < len(values):
                continue
            labels = listing([quote(label) for label in new.unique().sort()], 3)
            message = f"In {counted(len(new), 'row')}, {quote(name)} has a label that the model never saw: {labels}."
            warnings.append(Finding("unseen_label", message, name))
        elif learned.typical and column.type.typical and (values != 0).sum() >= 10:
            ratio = column.type.typical / learned.typical
            if not 1 / _OTHER_SCALE < ratio < _OTHER_SCALE:
                message = (
                    f"{quote(name)} is typically {column.type.typical:g} here, and was {learned.typical:g} in "
                    "training. Check its unit, and --decimal."
                )
                warnings.append(Finding("other_scale", message, name))
        if values.is_empty() and len(column.values) >= 10:
            warnings.append(Finding("empty_column", f"{quote(name)} has no values in this file.", name))
    return warnings
