"""What a model has learned of its columns. It is saved with the model, and serves files and frames alike."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.auto.inputs import chosen_features, warn
from nearkin.auto.terms import Documents
from nearkin.columns import ColumnType, Finding, TypedColumn, TypedTable
from nearkin.columns.labels import TRUTH_VALUES
from nearkin.columns.matching import other_scales, read_frame_like, typed_rows, unreadable
from nearkin.columns.matrix import Matrix, as_numbers, from_numbers, width_of
from nearkin.columns.prose import FREE_TEXT, text_of
from nearkin.columns.ready import ReadyRows
from nearkin.columns.typed import are_distinct_text
from nearkin.columns.usage import why_useless
from nearkin.wording import counted


class Column(NamedTuple):
    """How an input column was read, and the reason why it was set aside (None if it is used)."""

    name: str
    kind: str
    reason: str | None


class ModelInput(NamedTuple):
    """The used columns of some rows. ``texts`` has the text columns, by their place in the ``table``."""

    table: Matrix
    texts: Mapping[int, Documents]

    def take(self, rows: slice) -> "ModelInput":
        return ModelInput(self.table[rows], {column: documents.take(rows) for column, documents in self.texts.items()})


@dataclass(frozen=True)
class Schema:
    """All columns that a model was given, and the types of those that it uses, in their order."""

    columns: list[Column]
    types: dict[str, ColumnType]
    named: bool

    @classmethod
    def read(
        cls, X: Any, keep: Collection[Any] | None = None, weights: Mapping[str, float] | None = None
    ) -> tuple[Self, Matrix]:
        """Learn the columns of X. ``keep`` and ``weights`` serve ``choose_features``, if X has not been through it."""
        rows = typed_rows(X)
        if rows.set_aside is None:
            rows = chosen_features(rows, keep, weights or {})
        # A column that varies in the whole table may not do so in the part that is trained on.
        reasons = {name: (rows.set_aside or {}).get(name) or why_useless(one) for name, one in rows.columns.items()}
        if all(reasons.values()):
            listed = ", ".join(f"{name!r} ({reason})" for name, reason in list(reasons.items())[:10])
            raise ValueError(f"No column can be used to compare rows by: {listed}.")
        columns = [Column(name, _kind(rows.columns[name], reason), reason) for name, reason in reasons.items()]
        types = {name: rows.columns[name].learned() for name, reason in reasons.items() if not reason}
        schema = cls(columns, types, rows.named)
        return schema, schema.match(rows)

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.reason is None]

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """For each column of the matrix, the place of its column among the used ones."""
        return np.repeat(np.arange(len(self.types)), [width_of(found) for found in self.types.values()])

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each used column starts in the matrix."""
        return np.searchsorted(self.owners, np.arange(len(self.types)))

    @cached_property
    def matrix_types(self) -> list[ColumnType]:
        """The type behind each column of the matrix."""
        types = list(self.types.values())
        return [types[owner] for owner in self.owners]

    @cached_property
    def text_columns(self) -> dict[int, str]:
        """The names of the text columns, by their place in the matrix."""
        places = zip(self.starts.tolist(), self.types.items(), strict=True)
        return {start: name for start, (name, found) in places if found.kind == "text"}

    @cached_property
    def _ready_rows(self) -> ReadyRows:
        return ReadyRows([column.name for column in self.columns], self.named, self.types)

    def match(self, X: Any, owner: str = "the model") -> Matrix:
        """New rows as a matrix. ``owner`` is the model's name in errors."""
        rows = X if isinstance(X, TypedTable) else self._read_frame(X, owner)
        matrix = np.empty((len(rows), len(self.owners)), order="F")
        for start, (name, learned) in zip(self.starts, self.types.items(), strict=True):
            matrix[:, start : start + width_of(learned)] = as_numbers(rows.columns[name], learned)
        return matrix

    def cells(self, X: Any, owner: str = "the model") -> ModelInput:
        """``match``, with the text that the matrix does not hold."""
        if (matrix := self._ready_rows.matrix(X)) is not None:
            return ModelInput(matrix, {})
        rows = X if isinstance(X, TypedTable) else self._read_frame(X, owner)
        return ModelInput(self.match(rows), self.documents(rows))

    def documents(self, rows: TypedTable) -> dict[int, Documents]:
        return {start: Documents.of(text_of(rows.columns[name])) for start, name in self.text_columns.items()}

    def _read_frame(self, X: Any, owner: str) -> TypedTable:
        """A frame's columns as the training rows were read, with a warning for what is amiss."""
        rows = read_frame_like(X, [column.name for column in self.columns], self.named, self.types, owner)
        warn(unreadable(rows) + other_scales(rows, self.types))
        if (blank := rows.blank_rows()).any():
            message = (
                f"X has {counted(int(blank.sum()), 'row')} with no value in any column that the model uses, such as "
                f"row {blank.argmax()}. With nothing to compare on, the prediction is only a guess."
            )
            warn([Finding("blank_rows", message)])
        return rows

    def values(self, matrix: Matrix, texts: Mapping[int, pl.Series] | None = None) -> TypedTable:
        """The typed columns that ``match`` would make this matrix of. A text is its fingerprint unless it is given."""
        blocks = zip(self.types.items(), np.split(matrix, self.starts[1:], axis=1), strict=True)
        columns = {name: from_numbers(block, learned) for (name, learned), block in blocks}
        for start, text in (texts or {}).items():
            columns[self.text_columns[start]] = TypedColumn(text, self.matrix_types[start])
        return TypedTable(columns, self.named)

    def state(self) -> dict[str, Any]:
        types = {name: found.state() for name, found in self.types.items()}
        return {"columns": [column._asdict() for column in self.columns], "types": types, "named": self.named}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        columns = [Column(**column) for column in state["columns"]]
        types = {name: ColumnType.from_state(found) for name, found in state["types"].items()}
        schema = cls(columns, types, bool(state["named"]))
        if not (
            are_distinct_text([column.name for column in columns])
            and all(type(column.kind) is type(column.reason or "") is str for column in columns)
            and list(types) == [column.name for column in schema.used]
            and types
        ):
            raise ValueError("The stored columns are not sound.")
        return schema


def _kind(column: TypedColumn, reason: str | None) -> str:
    if reason == FREE_TEXT:
        return "text"
    is_boolean = (
        column.type.kind == "category" and column.values.count() and column.values.is_in(list(TRUTH_VALUES)).all()
    )
    return "boolean" if is_boolean else column.type.kind
