"""Finding the table in a grid: titles above it, the header, a row of units, totals and notes below."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median

import polars as pl

from nearkin.columns.labels import NUMBER_GAPS
from nearkin.columns.names import column_names, match_names
from nearkin.columns.numbers import parse_numbers
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.grid import Grid
from nearkin.wording import counted, listing

HEAD_ROWS = 40  # the header is looked for among so many rows
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 300, 200
_FIGURE = re.compile(r"[-+−($€£¥₹\s]*[.,]?\d[\d\s.,:/'’+\-eETZ]*[%)$€£¥₹\s]*")
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\s*:?", re.IGNORECASE)
_REMARK = re.compile(r"```|#|\*|\(\d+ rows?|(sources?|notes?)\b", re.IGNORECASE)

Row = list[str]


class _Sample:
    """The first rows, and what they show about each column."""

    def __init__(self, grid: Grid) -> None:
        head = grid.cells[:_SAMPLE_ROWS, :_SAMPLE_COLUMNS]
        self.rows = [_trimmed(row) for row in head.rows()]
        self.values = [Counter(cell for cell in column if _has_value(cell)) for column in zip(*self.rows, strict=True)]
        lower = self.rows[len(self.rows) // 2 :]
        self.filled = median(sum(map(bool, row)) for row in lower)
        self.numeric = [
            2 * sum(_is_figure(cell) for cell in column) > sum(map(_has_value, column))
            for column in zip(*lower, strict=True)
        ]

    def is_full(self, row: Row) -> bool:
        return 2 * sum(map(bool, row)) > self.filled

    def is_data(self, row: Row) -> bool:
        """Whether the row is like those below: numbers where they have numbers, or labels that they repeat."""
        cells = [(i, cell) for i, cell in enumerate(row) if _has_value(cell)]
        if not self.is_full(row) or _counts_columns(row):
            return False
        repeated = sum(self.values[i][cell] > 1 for i, cell in cells)
        figures = sum(self.numeric[i] and _is_figure(cell) for i, cell in cells)
        words = sum(self.numeric[i] for i, _ in cells) - figures
        return 4 * words <= repeated and (figures > 0 or 2 * repeated > len(cells))

    def is_units(self, row: Row) -> bool:
        units = [(i, cell) for i, cell in enumerate(row) if _has_value(cell)]
        if not units:
            return "-" in row  # no column has a unit
        if not any(self.numeric[i] for i, _ in units) or any(_is_figure(cell) for cell in row):
            return False
        return all(len(cell) <= 20 and (self.numeric[i] or self.values[i][cell] <= 1) for i, cell in units)


def find_table(grid: Grid, source: str, options: ReadOptions, expected: Collection[str]) -> Table:
    sample, word = _Sample(grid), grid.line_word
    if options.header is None:
        header, first = _find_header(sample, expected, grid.cells.width)
    else:
        header, first = _given_header(grid, options.header, source)
    notes = []
    if header is not None and first < len(sample.rows) - 1 and sample.is_units(sample.rows[first]):
        notes.append(f"Left out {word} {grid.lines[first]} of {source}, which holds units.")
        first += 1
    end = _find_end(grid, sample, first)
    if end < len(grid.lines):
        below = listing([str(line) for line in grid.lines[end:]])
        notes.append(f"Left out {word} {below} of {source}: a total or a remark below the table.")

    names = _trimmed(grid.cells.row(header)) if header is not None else [""] * grid.cells.width
    width = _check_widths(grid, header, slice(first, end), source)
    cells, lines = grid.cells[first:end, :width], grid.lines[first:end]
    if header is not None and width > 1:
        same = [pl.nth(i).eq_missing(cell) for i, cell in enumerate(grid.cells.row(header)[: min(width, 8)])]
        if (again := cells.select(pl.all_horizontal(same)).to_series()).any():
            notes.append(f"Left out {counted(int(again.sum()), 'repeat')} of the header in {source}.")
            cells, lines = cells.filter(~again), lines.filter(~again)

    positions = _real_columns(cells, names, header is not None)
    cells = cells[:, positions]
    cells.columns = column_names([names[position] for position in positions])
    if header is None:
        where = "no header" + (f", data from {word} {grid.lines[first]}" if first else "")
    else:
        where = f"header on {word} {grid.lines[header]}"
    reading = f"{grid.reading}, {where}"
    return Table(source, cells, lines, reading, options, header is not None, word, grid.decimal, notes, positions)


def _find_header(sample: _Sample, expected: Collection[str], width: int) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row after it."""
    head = sample.rows[:HEAD_ROWS]
    start = next((i for i, row in enumerate(head) if sample.is_data(row)), len(head))
    # A small number is a column's position, and may well stand in the first row of data.
    names = [name for name in expected if not (name.isdecimal() and int(name) <= width)]
    # The first row that looks like data is looked at too: a header of years is told by the expected names alone.
    ranks = [(len(match_names(names, row)), len(set(row) - {""})) for row in head[: start + 1]]
    if start < len(head) and not ranks[start][0]:
        ranks.pop()
    full = [i for i, row in enumerate(head[: len(ranks)]) if sample.is_full(row) or _is_index(row, width)]
    if full:
        header = max(full, key=ranks.__getitem__)
        return header, header + 1
    return None, next((i for i, row in enumerate(head[:start]) if not _is_remark(row)), start % len(head))


def _given_header(grid: Grid, line: int, source: str) -> tuple[int | None, int]:
    if line == 0:
        return None, 0
    header = grid.lines.index_of(line) if 0 < line <= grid.lines[-1] else None
    if header is None:
        raise TableError(f"--header {line} names a {grid.line_word} of {source} that is blank or does not exist.")
    return header, header + 1


def _find_end(grid: Grid, sample: _Sample, first: int) -> int:
    """The row after the last one of data."""
    end = len(grid.lines)
    while end > max(first + 1, len(grid.lines) - 10) and grid.cells.width > 1:
        row = _trimmed(grid.cells.row(end - 1))
        words = [(i, cell) for i, cell in enumerate(row) if _has_value(cell) and not _is_figure(cell)]
        if len(words) != 1:
            break
        position, word = words[0]
        is_apart = grid.lines[end - 1] > grid.lines[end - 2] + 1 and sample.filled > 2
        is_note = sum(map(bool, row)) == 1 and position == 0 and (_REMARK.match(word) or is_apart)
        is_total = _TOTAL.fullmatch(word) and _is_total(grid.cells[first:end], row, position, sample)
        if not (is_note or is_total):
            break
        end -= 1
    return end


def _is_total(cells: pl.DataFrame, row: Row, position: int, sample: _Sample) -> bool:
    """Whether the last row is a total, and not data that happens to have the label "Total" or "Average"."""
    labels = cells.to_series(position)
    if (labels == labels[-1]).sum() > 1 or any(row[:position]):
        return False
    if not all(row) or (position < len(sample.numeric) and sample.numeric[position]):
        return True
    is_data = ~labels.str.contains(rf"(?i)^\s*(?:{_TOTAL.pattern})\s*$").fill_null(False)
    for column in (cells.to_series(i) for i, cell in enumerate(row[:_SAMPLE_COLUMNS]) if _is_figure(cell)):
        for values in parse_numbers(column.str.strip_chars()).select("point", "comma"):
            last, above = values[-1], values.filter(is_data).drop_nulls().to_numpy()
            if last and len(above) > 1 and min(abs(x / last - 1) for x in (above.sum(), above.mean())) < 1e-3:
                return True
    return False


def _check_widths(grid: Grid, header: int | None, body: slice, source: str) -> int:
    """The table's width. A separator at the end of the header alone, or of every row of data, is harmless."""
    widths = grid.widths[body]
    if widths.is_empty():
        return grid.cells.width
    width = int(widths.mode().to_numpy().min() if header is not None else widths.mode().to_numpy().max())
    if header is not None:
        declared = grid.widths[header]
        spare = grid.cells[body, declared:width] if declared < width else grid.cells[header : header + 1, width:]
        if declared in widths.head(2) or not all(map(_is_blank, spare)):
            width = declared
    if len(wrong := (widths != width).arg_true()):
        others = f" The count is also wrong on {counted(len(wrong) - 1, 'more line')}." if len(wrong) > 1 else ""
        raise TableError(
            f"Line {grid.lines[body][wrong[0]]} of {source} has {counted(widths[wrong[0]], 'cell')} instead of "
            f"{width}.{others} Check it for a missing or an extra "
            f"separator. The file was read as {grid.reading}; --separator and --header change that."
        )
    return width


def _real_columns(cells: pl.DataFrame, names: Row, has_header: bool) -> list[int]:
    """Those with a name or a value. Without a header, an empty column inside the table keeps its place."""
    real = [i for i, column in enumerate(cells) if names[i] or not _is_blank(column)] or [0]
    return real if has_header else list(range(real[-1] + 1))


def _trimmed(row: Sequence[str | None]) -> Row:
    return [(cell or "").strip() for cell in row]


def _has_value(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _is_blank(column: pl.Series) -> bool:
    return not (column.head(20).str.contains(r"\S").any() or column.str.contains(r"\S").any())


def _is_remark(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return filled[0].startswith(("#", "sep=")) or (len(filled) == 1 and not _is_figure(filled[0]))


def _is_index(row: Row, width: int) -> bool:
    """Whether the row is the header of one column that was saved with its index."""
    return width == 2 and not row[0] and not _is_figure(row[1])


def _counts_columns(row: Row) -> bool:
    """Whether the row is 0, 1, 2, ..., the header that pandas gives to an array."""
    numbers = [cell for cell in row if _is_figure(cell)]
    return len(numbers) >= max(3, len(row) - 2) and numbers == [str(i) for i in range(len(numbers))]
