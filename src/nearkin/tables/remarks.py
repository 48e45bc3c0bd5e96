"""Rows among or below the data that only say something: repeats of the header, notes and footers."""

import re

import numpy as np
import polars as pl

from nearkin.tables.grid import HEAD_ROWS, Grid, Mask, Row
from nearkin.tables.profile import Profile, has_value, is_figure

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


def find_reordered_header(grid: Grid, profile: Profile, header: int, body: Mask) -> int | None:
    """The first row that has the header's names in another order. Its file was joined without lining them up."""
    names = grid.row(header)
    position = next((i for i, column in enumerate(profile.columns) if column.holds_figures), None)
    if position is None or profile.width == 1 or any(map(is_figure, names)):
        return None
    is_name = grid.cells.to_series(position).is_in([name for name in names if name]).fill_null(False)
    suspects = np.flatnonzero(is_name.to_numpy() & body)[:HEAD_ROWS].tolist()
    return next((i for i in suspects if sorted(grid.row(i)) == sorted(names)), None)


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
    if is_lone.any():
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
    if is_ragged:
        return column.holds_figures  # among text, the word may be what is left of a file that was cut off
    return column.is_foreign(text) or (column.holds_labels and profile.filled > 2)


def _is_used_by_data(text: str, position: int, profile: Profile) -> bool:
    return any(row[position] == text and profile.is_data(row) for row in profile.rows)


def _are_like_notes(position: int, profile: Profile) -> bool:
    """Whether the column's own values start as notes do, as "Note 10" and "Alien: Covenant" would."""
    return any(_NOTE_START.match(row[position]) and profile.is_data(row) for row in profile.rows)


def _footer(grid: Grid, profile: Profile, body: Mask, notes: Mask) -> list[int]:
    """Below the last row that is clearly data, the rows from the first on that is clearly not."""
    rows = np.flatnonzero(body)[-HEAD_ROWS:].tolist()
    start = len(rows)
    for position in range(len(rows) - 1, 0, -1):
        index = rows[position]
        row, is_ragged = grid.row(index), grid.widths[index] != profile.width
        foreign = sum(column.is_foreign(cell) for column, cell in profile.cells(row))
        is_note = notes[index] or (foreign > 1 and grid.is_sentence(index))
        if not is_note and _has_data(row, is_ragged, profile):
            break
        is_apart = grid.follows_gap(index) and (is_ragged or foreign or profile.filled > 2)
        if is_note or is_apart or foreign > 1:
            start = position
    return rows[start:]


def _has_data(row: Row, is_ragged: bool, profile: Profile) -> bool:
    """Whether a row has too much in common with the data to be part of a footer."""
    fit, first = profile.fit(row), next((cell for cell in row if cell), "")
    if is_ragged or not profile.is_full(row):
        # "Rows exported,80" has a figure too, but only one, and after a word.
        return fit.figures > (not is_figure(first)) or fit.repeats > fit.figures
    return fit.figures + fit.repeats > 0 or fit.words == 0


def _folded(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().fill_null("")
