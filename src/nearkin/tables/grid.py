"""The cells of a file, before its table has been found among them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

HEAD_ROWS = 100  # the header is looked for among so many rows

Row = list[str]
#: Column names that a file should have.
Expected = Collection[str]


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows of a file that are not blank, before anything is known about titles and headers."""

    cells: pl.DataFrame  # text; null where empty
    lines: pl.Series  # where each row starts in the file
    widths: pl.Series  # how many cells each row had, which may be more than ``cells`` has columns
    reading: str
    line_word: str = "line"
    decimal: str | None = "."  # the decimal mark that this kind of file implies
    allows_row_names: bool = False  # whether a header that is one cell short may be that of R's write.table

    def __len__(self) -> int:
        return self.cells.height

    def row(self, index: int) -> Row:
        return trimmed(self.cells.row(index))


def trimmed(row: Sequence[str | None]) -> Row:
    return [(cell or "").strip() for cell in row]


def is_blank(column: pl.Series) -> bool:
    return not (column.head(20).str.contains(r"\S").any() or column.str.contains(r"\S").any())
