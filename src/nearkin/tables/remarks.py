"""Rows among or below the data that only say something: repeats of the header, notes and footers."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables.grid import HEAD_ROWS, Grid, Row
from nearkin.tables.profile import Profile, has_value, is_figure

Mask = NDArray[np.bool_]

_NOTE_START = re.compile(r"```|#+(\s|$)|[*†‡©]|\(\d+ rows?|(sources?|notes?)\b|[^\W\d][^:\d]*:(\s|$)", re.IGNORECASE)
_COMPARED_COLUMNS = 8
_MOST_NOTES = 10_000  # more rows than this with a single cell are a sparse table's data


def find_repeats(grid: Grid, first: int, body: Mask) -> Mask:
    """The rows that repeat one above the data, as joined files and printed pages do. Case and spaces may differ."""
    found = np.zeros(len(grid), bool)
    if grid.cells.width == 1:
        return found  # one cell is too little to tell a name from a label
    above = [grid.row(i)[:_COMPARED_COLUMNS] for i in range(max(0, first - HEAD_ROWS), first)]
    for position in {next(i for i, cell in enumerate(row) if cell) for row in above if any(row)}:
        # One column finds the few rows that are worth comparing whole.
        starts = [row[position].lower() for row in above if row[position]]
        found |= _folded(grid.cells.to_series(position)).is_in(starts).to_numpy()
    suspects = np.flatnonzero(found & body)
    keys = pl.DataFrame([_folded(column) for column in grid.cells[suspects, :_COMPARED_COLUMNS]])
    joined = keys.select(pl.concat_str(pl.all(), separator="\0")).to_series()
    found[:] = False
    found[suspects] = joined.is_in(["\0".join(row).lower() for row in above]).to_numpy()
    return found


def find_notes(grid: Grid, profile: Profile, body: Mask) -> Mask:
    """The rows that hold text which no column could: anywhere, and with all that follows them below the table."""
    found = np.zeros(len(grid), bool)
    if profile.width == 1:
        for index in np.flatnonzero(body)[-1:].tolist():
            found[index] = grid.row(index)[0] == "```"
        return found
    suspects = np.flatnonzero(body & _may_be_notes(grid, profile))
    for index in suspects.tolist() if len(suspects) <= _MOST_NOTES else ():
        found[index] = _is_note(grid.row(index), grid.widths[index] != profile.width, profile)
    found[_footer(grid, profile, body, found)] = True
    return found


def _may_be_notes(grid: Grid, profile: Profile) -> Mask:
    """Rows with a single cell, with a comment's mark, or whose count of cells is not the table's."""
    count = pl.sum_horizontal(pl.all().str.len_bytes().fill_null(0) > 0)
    is_lone = (grid.cells[:, :_COMPARED_COLUMNS].select(count).to_series() <= 1).to_numpy(writable=True)
    is_lone[is_lone] = (grid.cells.filter(is_lone).select(count).to_series() == 1).to_numpy()
    is_comment = grid.cells.to_series().str.starts_with("# ").fill_null(False)
    return is_lone | (is_comment | (grid.widths != profile.width)).to_numpy()


def _is_note(row: Row, is_ragged: bool, profile: Profile) -> bool:
    filled = [i for i, cell in enumerate(row) if cell]
    if len(filled) == 1 and profile.span and filled[0] not in profile.span and not is_ragged:
        return True  # a stray cell beside the table
    if not filled or filled[0] >= len(profile.columns):
        return False
    column, text = profile.columns[filled[0]], row[filled[0]]
    if not has_value(text) or is_figure(text) or (column.uses[text] > 1 and _is_used_by_data(text, filled[0], profile)):
        return False
    is_marked = bool(_NOTE_START.match(text)) and not _are_like_notes(filled[0], profile)
    words = len(text.split())
    if len(filled) > 1:
        # The note's own commas have split it. A row of data with a wrong count of cells must stay, to be refused.
        is_prose = is_marked or words > 2 * column.most_words + 1
        return is_prose and (profile.fit(row).figures == 0 or (is_ragged and is_marked))
    if is_marked or words > column.most_words + 1:
        return True
    # A lone word that would fit no row. Without its separators, it may be what is left of a file that was cut off.
    return not is_ragged and profile.filled > 2 and (column.holds_figures or column.holds_labels)


def _is_used_by_data(text: str, position: int, profile: Profile) -> bool:
    return any(row[position] == text and profile.is_data(row) for row in profile.rows)


def _are_like_notes(position: int, profile: Profile) -> bool:
    """Whether the column's own values start as notes do, as "Note 10" and "Alien: Covenant" would."""
    return any(_NOTE_START.match(row[position]) and profile.is_data(row) for row in profile.rows)


def _footer(grid: Grid, profile: Profile, body: Mask, notes: Mask) -> list[int]:
    """Below the last full row of data, the rows from the first note or blank line on."""
    rows = np.flatnonzero(body)[-HEAD_ROWS:].tolist()
    spacing = max(1, int(np.median(np.diff(grid.lines.tail(2 * HEAD_ROWS).to_numpy())))) if len(grid) > 1 else 1
    start = len(rows)
    for position in range(len(rows) - 1, 0, -1):
        index = rows[position]
        row, is_ragged = grid.row(index), grid.widths[index] != profile.width
        if not notes[index] and _has_data(row, is_ragged, profile):
            break
        is_apart = grid.lines[index] > grid.lines[index - 1] + spacing and (is_ragged or profile.filled > 2)
        if notes[index] or is_apart:
            start = position
    return rows[start:]


def _has_data(row: Row, is_ragged: bool, profile: Profile) -> bool:
    """Whether a row that may be a footer's has too much in common with the data for that."""
    fit, first = profile.fit(row), next(cell for cell in [*row, "?"] if cell)
    if is_ragged or not profile.is_full(row):
        # "Rows exported,80" has a figure too, but only one, and no label that the data has.
        return fit.repeats > (not is_figure(first) and fit.figures) or fit.figures > (not is_figure(first))
    return fit.figures + fit.repeats > 0 or fit.words == 0


def _folded(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().fill_null("")
