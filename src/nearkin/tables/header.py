"""The top of a table: which row holds the names, and which rows below it still describe the columns."""

import re
from functools import cache

from nearkin.columns.names import match_names
from nearkin.columns.table import TableError
from nearkin.tables.grid import HEAD_ROWS, Expected, Grid, Row
from nearkin.tables.profile import Profile, has_value, is_figure

_COMMENT = "#"
_YEAR = re.compile(r"(19|20)\d\d")
_MOST_FURTHER_ROWS = 10


def find_header(grid: Grid, profile: Profile, expected: Expected) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row after it."""
    head, widths = profile.rows[:HEAD_ROWS], grid.widths.head(HEAD_ROWS).to_list()
    is_data = cache(lambda i: profile.is_data(head[i]) and not _counts_columns(head[i]))
    # A detail such as "Rows,80" looks like data, but has not its width.
    start = next((i for i in range(len(head)) if is_data(i) and widths[i] >= profile.width), len(head))
    # A small number is a column's position, and may well stand in the first row of data.
    names = [name for name in expected if not (name.isdecimal() and int(name) <= grid.cells.width)]
    ranks = {}
    for i, row in enumerate(head):
        if i > start and not _has_only_names(row, profile):
            continue
        is_comment, fits = row[0].startswith(_COMMENT), abs(widths[i] - profile.width) <= 1
        found = len(match_names(names, [*row, _uncommented(row[0])] if is_comment else row))
        if not (profile.is_full(row) or _is_index(row, grid.cells.width)):
            is_possible = found and grid.allows_row_names and widths[i] == profile.width - 1 == 1
        elif i < start:
            is_possible = found or not (is_data(i) or (is_comment and widths[i] != profile.width))
        else:
            # A header of years, and one below details that look like data, need more to show for them.
            is_possible = found or (i > start and _starts_anew(grid, i, head))
        if is_possible:
            # Among equals the first is the header, and the others describe it. Comments come before it.
            order = i if is_comment else -i
            ranks[i] = (found, fits, len(set(row) - {""}), not is_comment, _starts_anew(grid, i, head), order)
    if ranks:
        header = max(ranks, key=ranks.__getitem__)
        return header, header + 1
    return None, next((i for i, row in enumerate(head[:start]) if not _is_remark(row)), start % len(head))


def given_header(grid: Grid, line: int, source: str) -> tuple[int | None, int]:
    if line == 0:
        return None, 0
    header = grid.lines.index_of(line) if 0 < line <= grid.lines[-1] else None
    if header is None:
        raise TableError(f"--header {line} names a {grid.line_word} of {source} that is blank or does not exist.")
    return header, header + 1


def header_end(profile: Profile, header: int) -> int:
    """The first row below the header and its further rows, such as units or a survey's questions."""
    last = min(header + _MOST_FURTHER_ROWS, len(profile.rows) - 2)
    further = range(header + 1, last + 1)
    return next((i for i in further if not _describes(profile, header, i)), max(header, last) + 1)


def without_comment_mark(names: Row, profile: Profile, expected: Expected) -> Row:
    """numpy.savetxt puts "# " before the header of a table of numbers. Elsewhere, as in "# of rooms", it is a word."""
    first, bare = names[0], _uncommented(names[0])
    if not bare or first == bare or match_names([first], expected):
        return names
    is_numpy = first.startswith("# ") and all(column.holds_figures for column in profile.columns[: profile.width])
    return [bare, *names[1:]] if match_names([bare], expected) or (is_numpy and not bare.startswith("of ")) else names


def _describes(profile: Profile, header: int, index: int) -> bool:
    """Whether a row has nothing in common with the data, and at least two cells that are out of place."""
    row = profile.rows[index]
    if not any(map(has_value, row)):
        return index == header + 1 and any(set(cell) == {"-"} for cell in row)  # a rule, or no column has a unit
    copies = profile.rows.count(profile.rows[header])  # joined files repeat all of their header rows
    names = profile.rows[header][1 : profile.width]
    has_groups = len(set(names) - {""}) < len(names)  # one name stands over several columns, as "Sales" over years
    odd = alike = 0
    is_foreign = False
    for i, (column, cell) in enumerate(zip(profile.columns, row, strict=True)):
        if not has_value(cell):
            odd += column.is_filled and not column.holds_figures and cell in ("", "-")
        elif has_groups and _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column.uses.keys() - {cell})):
            is_foreign, odd = True, odd + 1
        elif column.holds_figures and is_figure(cell):
            return False
        elif column.uses[cell] > copies * sum(above[i] == cell for above in profile.rows[header : index + 1]):
            alike += 1
        else:
            is_foreign |= column.is_foreign(cell)
            odd += column.is_foreign(cell) or column.holds_labels or cell == profile.rows[header][i]
    return is_foreign and odd >= 2 and 4 * alike <= odd


def _has_only_names(row: Row, profile: Profile) -> bool:
    cells = [cell for column, cell in zip(profile.columns, row, strict=True) if column.holds_figures]
    return not any(map(is_figure, cells)) and any(map(has_value, cells))


def _starts_anew(grid: Grid, index: int, head: list[Row]) -> bool:
    """Whether the row is parted from a few above it by a blank line or a sentence, and repeats none of them."""
    if not 0 < index <= _MOST_FURTHER_ROWS or head[index] in head[:index]:
        return False
    return grid.follows_gap(index) or (grid.is_sentence(index - 1) and not grid.is_sentence(index))


def _uncommented(name: str) -> str:
    return name.lstrip(_COMMENT).strip()


def _is_remark(row: Row) -> bool:
    filled = [cell for cell in row if cell] or [_COMMENT]
    return filled[0].startswith((_COMMENT, "sep=")) or (len(filled) == 1 and not is_figure(filled[0]))


def _is_index(row: Row, width: int) -> bool:
    """Whether the row is the header of one column that was saved with its index."""
    return width == 2 and not row[0] and not is_figure(row[1])


def _counts_columns(row: Row) -> bool:
    """Whether the row is 0, 1, 2, ..., the header that pandas gives to an array."""
    numbers = [cell for cell in row if is_figure(cell)]
    return len(numbers) >= max(3, len(row) - 2) and numbers == [str(i) for i in range(len(numbers))]
