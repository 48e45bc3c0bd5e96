"""The cells of a file, before its table has been found among them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

HEAD_ROWS = 100  # the header is looked for among so many rows

Row = list[str]
Mask = NDArray[np.bool_]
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

    def follows_gap(self, index: int) -> bool:
        """Whether a blank line stands above the row, in a file that does not have one above every row."""
        return index > 0 and self.lines[index] - self.lines[index - 1] > self._spacing

    def is_sentence(self, index: int) -> bool:
        """Whether each separator of the row has a space after it, as a sentence's commas do, unlike the table's."""

        def is_spaced(row: int) -> bool:
            cells = [cell for cell in self.cells.row(row)[1:] if cell]
            return bool(cells) and all(cell.startswith(" ") for cell in cells)

        return is_spaced(index) and not is_spaced(len(self) // 2)

    @cached_property
    def _spacing(self) -> float:
        return float(np.median(np.diff(self.lines.tail(2 * HEAD_ROWS).to_numpy())))

    def row(self, index: int) -> Row:
        return trimmed(self.cells.row(index))


def trimmed(row: Sequence[str | None]) -> Row:
    return [(cell or "").strip() for cell in row]


def is_blank(column: pl.Series) -> bool:
    return not (column.head(20).str.contains(r"\S").any() or column.str.contains(r"\S").any())
