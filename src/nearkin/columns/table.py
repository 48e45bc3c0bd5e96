"""A table as its file or frame holds it, and what can be wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.names import match_names, suggest
from nearkin.columns.text import as_text
from nearkin.wording import listing, quote


class TableError(ValueError):
    """A table that cannot be read, or that can be read in two ways."""


@dataclass(frozen=True)
class Finding:
    """A warning. ``code`` is for programs, and ``message`` is a whole sentence or two for people."""

    code: str
    message: str
    column: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """What the user may say about a file. None leaves the choice to the reader."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None  # the header's line; 0 for none
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    keep_case: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """The data rows of a file or a frame, with their cells as typed."""

    source: str
    cells: pl.DataFrame  # text, except for the columns that Parquet or a workbook stores as numbers or dates
    lines: pl.Series
    reading: str
    options: ReadOptions = field(default_factory=ReadOptions)
    has_header: bool = True
    line_word: str = "line"
    decimal: str | None = "."
    notes: Sequence[str] = ()
    positions: Sequence[int] = ()  # of the columns in the grid, from 0
    library: str | None = None  # that of a frame or an array, such as "pandas"; None for a file

    def __len__(self) -> int:
        return self.cells.height

    def place(self, row: int) -> str:
        """Where a row, counted from 0, stands in the file."""
        return f"{self.line_word} {self.lines[int(row)]}"

    def places(self, rows: NDArray[np.intp] | pl.Series) -> str:
        """Such as "lines 3 and 8", or "lines 3, 8, 9, 12, 20 and 7 more"."""
        return f"{self.line_word}{'s' * (len(rows) > 1)} {listing(self.lines.gather(rows).cast(pl.String).to_list())}"

    def cell(self, name: str, row: int) -> str:
        """The start of a sentence about one cell."""
        text = as_text(self.cells.get_column(name).slice(row, 1))[0]
        return f"On {self.place(row)} of {self.source}, {quote(name)} is {quote(text)}"

    def advice(self, in_command: str, in_python: str) -> str:
        """The remedy that suits the reader of a message: an option for a file, and a conversion for a frame."""
        return in_python if self.library else in_command

    def find(self, name: str) -> str:
        """The column that the user means by a name or by a number."""
        names = self.cells.columns
        if name in names:
            return name
        if match := match_names([name], names).get(name):
            return match
        if name.strip().isdecimal() and 1 <= int(name) <= len(names):
            return names[int(name) - 1]
        if not self.has_header:
            raise TableError(
                f"{self.source} has no column {quote(name)}, and no header row was found. Give a column's number, "
                f"from 1 to {len(names)}, or the header's {self.line_word} with --header."
            )
        raise TableError(f"{self.source} has no column {quote(name)}. {suggest(name, names)}")
