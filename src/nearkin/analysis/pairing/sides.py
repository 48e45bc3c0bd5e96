"""The one or two tables whose rows are paired, and the columns that they share."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.request import Request
from nearkin.analysis.roles import Roles, assign_roles, find_all
from nearkin.columns import Finding, Table, TableError
from nearkin.columns.matching import has_names, place_columns
from nearkin.columns.names import match_names, unique_names
from nearkin.search.resources import memory_limit
from nearkin.search.results import Integers
from nearkin.wording import counted, listing, quote

#: What a cell of the output takes in memory, with the copy that writing makes.
_CELL_BYTES = 32


@dataclass(frozen=True, eq=False)
class Sides:
    """DATA, and the table whose rows are looked up in it. Rows are numbered from 0 through both, DATA first."""

    data: Table
    other: Table | None
    places: dict[str, str]  # the other table's name for each column of DATA that it has
    notes: list[str]

    @classmethod
    def of(cls, data: Table, other: Table | None) -> Self:
        header = data.cells.columns
        if other is None:
            return cls(data, None, {name: name for name in header}, [])
        if other.has_header and has_names(header):
            return cls(data, other, match_names(header, other.cells.columns), [])
        return cls(data, other, *place_columns(other, header, header, None))

    @property
    def tables(self) -> list[Table]:
        return [self.data] if self.other is None else [self.data, self.other]

    @property
    def asking(self) -> Table:
        """The table of the queries."""
        return self.tables[-1]

    @property
    def first_query(self) -> int:
        return 0 if self.other is None else len(self.data)

    def require(self, names: Sequence[str]) -> None:
        """Refuse columns of DATA that the other table lacks."""
        if any(name not in self.places for name in names):
            place_columns(self.asking, self.data.cells.columns, names, None)

    def id_columns(self, name: str | None) -> tuple[str | None, str | None]:
        """The column that --id names in DATA and among the queries. One of the tables may lack it."""
        if name is None:
            return None, None
        try:
            found = self.data.find(name)
        except TableError as error:
            try:
                return None, self.asking.find(name)
            except TableError:
                raise error from None
        return found, self.places.get(found)

    def roles(self, request: Request, reserved: Collection[str] = ()) -> tuple[Roles, list[str]]:
        """The features, which both tables have and which are not ``reserved``, and notes on the other columns."""
        header = self.data.cells.columns
        only_asking = [name for name in self.asking.cells.columns if name not in self.places.values()]
        only_data = [name for name in header if name not in self.places]
        if not self.places:
            raise TableError(
                f"{self.data.source} and {self.asking.source} have no column in common. The first has "
                f"{_names(header)}, and the second {_names(only_asking)}. Give the columns to compare the same names."
            )
        self.require(find_all(self.data, request.features))
        ignored = [*find_all(self.data, request.ignore, elsewhere=only_asking), *only_data, *reserved]
        ids = self.id_columns(request.id)
        roles = assign_roles(self.data, replace(request, id=ids[0], ignore=ignored))
        notes = [
            f"Not compared, as only {table.source} has {'them' if names[1:] else 'it'}: {_names(names)}."
            for table, alone in ((self.data, only_data), (self.asking, only_asking))
            if not request.features and (names := [name for name in alone if name not in ids])
        ]
        return roles, self.notes + notes

    def usable(self, blank: NDArray[np.bool_], lack: str) -> tuple[Integers, Integers, list[Finding]]:
        """The queries and the rows of DATA that are not blank, and a warning about the others."""
        kept, warnings = [], []
        for table, start in zip(self.tables, (0, len(self.data)), strict=False):
            left_out = blank[start : start + len(table)]
            kept.append(start + np.flatnonzero(~left_out))
            if left_out.any():
                message = (
                    f"Left out {counted(int(left_out.sum()), 'row')} of {table.source} with {lack} "
                    f"({table.places(np.flatnonzero(left_out))}). Such a row has no neighbours, and is none."
                )
                warnings.append(Finding("blank_rows", message))
        return kept[-1], kept[0], warnings

    def cells(self, queries: Integers, rows: Integers) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
        """Both rows' cells for each pair, by their columns. Those of the query are named ``row_COL``."""
        if len(rows) * (self.data.cells.width + self.asking.cells.width) * _CELL_BYTES > memory_limit():
            raise MemoryError(f"The result would have {len(rows):,} lines. Ask for fewer pairs.")
        asking = self.asking.cells[queries - self.first_query]
        return {cells.name: cells.rename(f"row_{cells.name}") for cells in asking}, self.data.cells[rows].to_dict()


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Of two columns with one name, the later gets a number."""
    columns = list(columns)
    return pl.DataFrame(dict(zip(unique_names(column.name for column in columns), columns, strict=True)))


def _names(names: Sequence[str]) -> str:
    return listing([quote(name) for name in names], 12)


def comparison_notes(how: dict[str, list[str]], set_aside: dict[str, str]) -> list[str]:
    """Sentences on the columns that were compared in each way, and on those that were not."""
    notes = [f"Compared {_names(names)} {way}." for way, names in how.items() if names]
    aside = [f"{quote(name)} ({reason})" for name, reason in set_aside.items()]
    return notes + [f"Set aside {listing(aside, 12)}."] * bool(aside)
