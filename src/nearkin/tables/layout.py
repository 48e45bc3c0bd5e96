"""Finding the table in a grid: its header, its rows of data and its columns. Every row left out is named in a note."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.names import column_names
from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables.grid import Expected, Grid, Mask, Row, is_blank
from nearkin.tables.header import find_header, given_header, header_end, without_comment_mark
from nearkin.tables.profile import Profile
from nearkin.tables.remarks import find_notes, find_reordered_header, find_repeats
from nearkin.tables.totals import find_totals
from nearkin.wording import counted, listing

_LISTED_RUNS = 12


def find_table(grid: Grid, source: str, options: ReadOptions, expected: Expected) -> Table:
    profile, word = Profile(grid), grid.line_word
    if options.header is None:
        header, first = find_header(grid, profile, expected)
    else:
        header, first = given_header(grid, options.header, source)
    body, notes = _data_rows(grid, profile, header, first, source)
    kept = np.flatnonzero(body)
    # Most tables are one unbroken run of rows, which a slice gives without a copy.
    rows = slice(int(kept[0]), int(kept[-1]) + 1) if len(kept) and kept[-1] - kept[0] < len(kept) else kept
    cells, lines, widths = grid.cells[rows], grid.lines[rows], grid.widths[rows]

    if header is None:
        names, where = [""] * cells.width, "no header" + (f", data from {word} {grid.lines[first]}" if first else "")
    else:
        names = without_comment_mark(grid.row(header), profile, expected)[: grid.widths[header]]
        where = f"header on {word} {grid.lines[header]}"
        if grid.allows_row_names and _has_row_names(cells, widths, names):
            names, where = ["", *names], f"{where}, row names in the first column"
    width = _table_width(cells, widths, names if header is not None else None)
    _check_widths(widths, width, lines, source, grid.reading)

    names += [""] * (width - len(names))
    positions = _real_columns(cells[:, :width], names, header is not None)
    cells = cells[:, positions]
    cells.columns = column_names([names[position] for position in positions])
    reading = f"{grid.reading}, {where}"
    return Table(source, cells, lines, reading, options, header is not None, word, grid.decimal, notes, positions)


def _data_rows(grid: Grid, profile: Profile, header: int | None, first: int, source: str) -> tuple[Mask, list[str]]:
    """Which rows are data, and a note for each kind of row that is not."""
    index = np.arange(len(grid))
    body, notes = index != (-1 if header is None else header), []

    def leave_out(rows: Mask, what: str) -> None:
        if len(found := np.flatnonzero(rows & body)):
            body[found] = False
            notes.append(f"Left out {_places(grid, found)} of {source}: {what}.")

    body[0] &= not (first > (header == 0) and grid.row(0)[0].startswith("sep="))  # Excel's line is obeyed, not lost
    leave_out(index < first, "text above the table")
    if header is not None:
        first = header_end(profile, header)
        leave_out(index < first, "further header rows")
        leave_out(find_repeats(grid, first, body), "repeats of the header")
        if row := find_reordered_header(grid, profile, header, body):
            raise TableError(
                f"On {grid.line_word} {grid.lines[row]} of {source}, the header comes again with its columns in "
                "another order. Give the joined parts the same order."
            )
    leave_out(find_notes(grid, profile, body), "notes")
    leave_out(find_totals(grid, profile, body), "totals of other rows")
    return body, notes


def _places(grid: Grid, rows: NDArray[np.int64]) -> str:
    """Such as "line 4" or "lines 2-3, 24 and 45"."""
    lines = grid.lines.gather(rows).to_numpy()
    breaks = np.flatnonzero(np.diff(rows) > 1)
    runs = zip(lines[np.r_[0, breaks + 1]].tolist(), lines[np.r_[breaks, -1]].tolist(), strict=True)
    spans = [str(start) if start == end else f"{start}-{end}" for start, end in runs]
    return f"{grid.line_word}{'s' * (len(rows) > 1)} {listing(spans, _LISTED_RUNS)}"


def _has_row_names(cells: pl.DataFrame, widths: pl.Series, names: Row) -> bool:
    """Whether each row starts with a name of its own, for which the header has no cell, as R's write.table has it."""
    if widths.is_empty() or widths.mode().max() != len(names) + 1 or cells.width <= len(names):
        return False
    first = cells.to_series()
    are_measures = first.str.contains(r"^\s*-?\d*[.,]\d+\s*$").mean() > 0.5  # type: ignore[operator]
    return not is_blank(cells.to_series(len(names))) and first.is_unique().all() and not are_measures


def _table_width(cells: pl.DataFrame, widths: pl.Series, names: Row | None) -> int:
    """A separator at the end of the header alone, or of every row of data, is harmless."""
    if widths.is_empty():
        return cells.width
    usual = widths.mode().to_numpy()
    if names is None:
        return int(usual.max())
    declared, width = len(names), int(usual.min())
    is_spare = all(map(is_blank, cells[:, declared:width])) if declared < width else not any(names[width:])
    return width if is_spare and declared not in widths.head(2) else declared


def _check_widths(widths: pl.Series, width: int, lines: pl.Series, source: str, reading: str) -> None:
    if len(wrong := (widths != width).arg_true()):
        others = f" The count is also wrong on {counted(len(wrong) - 1, 'more line')}." if len(wrong) > 1 else ""
        raise TableError(
            f"Line {lines[wrong[0]]} of {source} has {counted(widths[wrong[0]], 'cell')} instead of {width}.{others} "
            f"Check it for a missing or an extra separator. The file was read as {reading}; --separator and --header "
            "change that."
        )


def _real_columns(cells: pl.DataFrame, names: Row, has_header: bool) -> list[int]:
    """Those with a name or a value. Without a header, an empty column inside the table keeps its place."""
    real = [i for i, column in enumerate(cells) if names[i] or not is_blank(column)] or [0]
    return real if has_header else list(range(real[-1] + 1))
