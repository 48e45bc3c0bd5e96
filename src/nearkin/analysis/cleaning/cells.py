"""The columns that can be compared, as one matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from nearkin.analysis.cleaning.extremes import evened, excess
from nearkin.analysis.dataset import remarks, unreadable_set_aside
from nearkin.analysis.request import Request
from nearkin.analysis.roles import Roles, read_features
from nearkin.columns import ColumnReader, ColumnType, Finding, Table, TypedColumn, TypedTable
from nearkin.columns.labels import without_gaps
from nearkin.columns.matrix import Matrix, as_numbers
from nearkin.columns.text import as_text
from nearkin.columns.usage import REPEATED_ENTITY
from nearkin.search.results import Floats, Integers

_COMPARED_KINDS = ("number", "date", "category")


@dataclass(frozen=True, eq=False)
class Cells:
    """Numbers, dates as seconds and labels as codes, with NaN where there is no value.

    The rows are sorted by their values and then shuffled. So the order of the file decides nothing, and the first rows
    of any selection are a random sample of it.
    """

    table: Table
    columns: Mapping[str, TypedColumn]  # in the file's order of rows
    types: list[ColumnType]
    matrix: Matrix
    rows: Integers  # each row's position in the table
    set_aside: Mapping[str, str]  # each other column of the table, and why it is not compared
    entity: str | None  # the column that names patients or the like, which only serves to compare rows
    seed: int  # of the shuffle, and of all later random choices
    warnings: list[Finding]
    notes: list[str]

    @classmethod
    def read(cls, reader: ColumnReader, roles: Roles, request: Request, target: TypedColumn | None = None) -> Self:
        """The features, and last the target if there is one."""
        table, (features, roles) = reader.table, read_features(reader, roles, request, None)
        set_aside = {**roles.left_out, **(features.set_aside or {})}
        if "id" in roles.special and roles.special["id"] not in roles.features:
            set_aside[roles.special["id"]] = "named by --id"
        columns = {name: features.columns[name] for name in features.used}
        if roles.entity and set_aside.get(roles.entity) == REPEATED_ENTITY:
            # A patient's other rows are the best evidence on one of them.
            columns[roles.entity] = reader.labels(roles.entity)
            del set_aside[roles.entity]
        for name, column in list(columns.items()):
            if column.type.kind not in _COMPARED_KINDS:
                set_aside[name] = "free text" if column.values.dtype == pl.String else "lists of numbers"
                del columns[name]
        if not columns:
            raise ValueError(f"{table.source} has no column of numbers, dates or labels to compare rows by.")
        if target is not None:
            columns[roles.special["target"]] = target

        types = [_single_valued(column) for column in columns.values()]
        values = np.array([as_numbers(*pair)[:, 0] for pair in zip(columns.values(), types, strict=True)])
        rows = np.random.default_rng(request.seed).permutation(np.lexsort(values))
        matrix, (warnings, notes) = values.take(rows, axis=1).T, remarks(table, TypedTable(columns))
        warnings += unreadable_set_aside(features)
        return cls(table, columns, types, matrix, rows, set_aside, roles.entity, request.seed, warnings, notes)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def holds_labels(self, column: int) -> bool:
        return self.types[column].kind == "category"

    def typed(self, column: int, rows: Integers) -> pl.Series:
        """Some cells as the file has them, without the spaces around them."""
        return as_text(self.table.cells[self.names[column]].gather(self.rows[rows])).str.strip_chars()

    def empty(self, column: int) -> Integers:
        """The rows whose cell is blank or says "missing". A word such as "refused" among numbers is not that."""
        rows = np.flatnonzero(np.isnan(self.matrix[:, column]))
        return rows if self.holds_labels(column) else rows[without_gaps(self.typed(column, rows)).is_null().to_numpy()]

    def rows_nearest_to(self, column: int, values: Floats) -> Integers:
        """For each value, a row whose cell is nearest to it and has the commonest spelling of its own value."""
        among = self.known(column)
        known = pl.DataFrame({"row": among, "value": self.matrix[among, column]})
        spelling = as_text(self.table.cells[self.names[column]].gather(self.rows[among]))
        spellings = known.with_columns(spelling=spelling).group_by("value", "spelling").agg(pl.min("row"), pl.len())
        best = spellings.sort("value", "len", "spelling", descending=[False, True, False])
        best = best.filter(pl.col("value").is_first_distinct())
        distinct = best["value"].to_numpy()
        return best["row"].to_numpy()[np.searchsorted(distinct[:-1] / 2 + distinct[1:] / 2, values)]

    def known(self, column: int) -> Integers:
        """The rows that have a value in a column."""
        return np.flatnonzero(~np.isnan(self.matrix[:, column]))

    def without_extremes(self) -> tuple[Self, Matrix]:
        """The cells with gaps in place of the numbers that lie apart from their column, and each cell's ``excess``."""
        excesses, matrix = np.zeros_like(self.matrix), self.matrix.copy(order="F")
        for column, values in enumerate(self.matrix.T):
            if not self.holds_labels(column):
                excesses[:, column] = excess(values)
        matrix[excesses > 0] = np.nan
        return replace(self, matrix=matrix), excesses

    def on_even_scales(self) -> Self:
        """The cells with each skewed column of numbers on a logarithmic scale."""
        columns = [values if self.holds_labels(at) else evened(values) for at, values in enumerate(self.matrix.T)]
        return replace(self, matrix=np.array(columns).T)


def _single_valued(column: TypedColumn) -> ColumnType:
    """The type under which a column is one number a row, and every gap stays a gap."""
    found = column.learned()
    return replace(found, gap_label=None) if found.kind == "category" else replace(found, labels=[])
