"""The cells of a file, before its table has been found among them."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows of a file that are not blank, before anything is known about titles and headers."""

    cells: pl.DataFrame  # text; null where empty
    lines: pl.Series  # where each row starts in the file
    widths: pl.Series  # how many cells each row had, which may be more than ``cells`` has columns
    reading: str
    line_word: str = "line"
    decimal: str | None = "."  # the decimal mark that this kind of file implies
