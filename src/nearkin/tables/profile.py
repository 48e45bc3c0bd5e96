"""What the rows of data look like, column by column. A row is told from a header or a note by how it fits that."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import median, median_high

from nearkin.columns.labels import NUMBER_GAPS
from nearkin.tables.grid import Grid, Row, trimmed

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 400, 200
#: A number, a date or a time, with the signs that stand beside one.
_FIGURE = re.compile(r"[-+−(<>≤≥$€£¥₹\s]*[.,]?\d[\d\s.,:/'’+\-eETZ]*[%)$€£¥₹\s]*")
_DIGIT = re.compile(r"\d")
_FEWEST_CODES = 5
_MOSTLY = 0.9


def has_value(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


@dataclass(frozen=True)
class ColumnProfile:
    uses: Counter[str]  # of each value in the sample
    holds_figures: bool
    holds_digits: bool  # nearly every value has a digit, as codes and amounts with a unit do
    holds_labels: bool  # nearly every value comes more than once
    is_filled: bool  # nearly no value is missing
    most_words: int

    @classmethod
    def of(cls, sample: tuple[str, ...], data: tuple[str, ...]) -> "ColumnProfile":
        uses, values = Counter(filter(has_value, sample)), list(filter(has_value, data))
        return cls(
            uses,
            holds_figures=2 * sum(map(is_figure, values)) > len(values),
            holds_digits=sum(bool(_DIGIT.search(cell)) for cell in values) > max(_FEWEST_CODES, _MOSTLY * len(values)),
            holds_labels=sum(uses[cell] > 1 for cell in values) > _MOSTLY * len(values),
            is_filled=len(values) >= max(1, int(_MOSTLY * len(data))),
            most_words=max((len(cell.split()) for cell in values), default=0),
        )

    def is_word_among_figures(self, cell: str) -> bool:
        return has_value(cell) and not is_figure(cell) and self.holds_figures

    def is_foreign(self, cell: str) -> bool:
        """Whether a value is of another kind than the column's: a word among digits, or a sentence among labels."""
        if self.is_word_among_figures(cell) or (self.holds_digits and not _DIGIT.search(cell)):
            return True
        return self.holds_labels and (len(cell.split()) > self.most_words + 1 or cell.startswith("{"))


@dataclass(frozen=True)
class Fit:
    """How many cells of a row are like their column, and how many are not."""

    figures: int  # among figures
    repeats: int  # values that the column has again
    words: int  # among figures


class Profile:
    """The first rows and columns of a grid. The lower half of the fuller rows stands for the data."""

    def __init__(self, grid: Grid) -> None:
        self.rows = [trimmed(row) for row in grid.cells[:_SAMPLE_ROWS, :_SAMPLE_COLUMNS].rows()]
        counts = [_filled(row) for row in self.rows]
        upper_quartile = sorted(counts)[3 * (len(counts) - 1) // 4]
        fuller = [i for i, count in enumerate(counts) if 2 * count > upper_quartile] or [len(counts) - 1]
        data = fuller[len(fuller) // 2 :]
        self.filled = median(counts[i] for i in data)
        self.width = median_high(grid.widths.gather(data))
        pairs = zip(
            zip(*_without_repeated_header(self.rows), strict=True),
            zip(*(self.rows[i] for i in data), strict=True),
            strict=True,
        )
        self.columns = [ColumnProfile.of(*pair) for pair in pairs]
        used = [i for i in range(len(self.columns)) if sum(bool(row[i]) for row in self.rows) > 1]
        #: The columns from the first to the last that has more than one cell; past the sample, all of them.
        self.span = (
            range(used[0], used[-1] + 1 if used[-1] < _SAMPLE_COLUMNS - 1 else grid.cells.width) if used else range(0)
        )

    def cells(self, row: Row) -> list[tuple[ColumnProfile, str]]:
        """Each cell that has a value, with its column."""
        return [(column, cell) for column, cell in zip(self.columns, row, strict=False) if has_value(cell)]

    def fit(self, row: Row) -> Fit:
        cells = self.cells(row)
        return Fit(
            figures=sum(column.holds_figures and is_figure(cell) for column, cell in cells),
            repeats=sum(column.uses[cell] > 1 for column, cell in cells),
            words=sum(column.is_word_among_figures(cell) for column, cell in cells),
        )

    def is_full(self, row: Row) -> bool:
        return 2 * _filled(row[: len(self.columns)]) > self.filled

    def is_data(self, row: Row) -> bool:
        """Whether the row is like those below: numbers where they have numbers, or labels that they repeat."""
        fit = self.fit(row)
        is_alike = fit.figures > 0 or 2 * fit.repeats > len(self.cells(row))
        return self.is_full(row) and is_alike and 4 * fit.words <= fit.repeats


def _without_repeated_header(rows: list[Row]) -> list[Row]:
    """Joined files repeat their header, whose names would pass for labels. Unlike labels, they are in no other row."""
    others = [row for row in rows if row != rows[0]]
    shares_a_cell = any(cell == name for row in others for cell, name in zip(row, rows[0], strict=True) if name)
    return rows if shares_a_cell or len(others) < _MOSTLY * len(rows) else [rows[0], *others]


def _filled(row: Row) -> int:
    return sum(map(bool, row))
