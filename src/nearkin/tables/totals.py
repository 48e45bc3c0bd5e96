"""Rows that sum up others. Their arithmetic shows them; a word such as "Total" only lessens how much is needed."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.labels import NUMBER_GAPS
from nearkin.columns.numbers import parse_numbers
from nearkin.tables.grid import Grid, Mask
from nearkin.tables.profile import Profile
from nearkin.tables.sums import Numbers, are_summaries, exact_sums

_NEVER_DATA = r"(?:sub|grand|sous)[ -]?totals?|zwischensumme|gesamtsumme"
_SUMS = rf"{_NEVER_DATA}|totals?|totale|totaal|sum|summe|gesamt"
_MEANS = r"average|avg|mean|mittelwert"
_MARGIN = r"^all$"  # what a pivot table calls its sums or its means
_LABEL_COLUMNS, _FIGURE_COLUMNS = 4, 30  # the first so many are looked at
_UNLABELLED_ROWS = 50_000  # in a longer table, only rows with a total's word are tested
#: The significant digits that must agree to rule out chance, in a row with a label and in one that lacks a label.
_DIGITS_WITH_LABEL, _DIGITS_WITHOUT_LABEL = 5, 3


def find_totals(grid: Grid, profile: Profile, body: Mask) -> Mask:
    """The totals, subtotals and averages among the rows of ``body``."""
    found, rows = np.zeros(len(grid), bool), np.flatnonzero(body)
    if profile.width == 1 or len(rows) < 2:
        return found
    labelled = _labelled_rows(grid, profile, body)
    if labelled.is_empty() and len(rows) > _UNLABELLED_ROWS:
        return found
    numbers = _numbers(grid, profile, rows)
    if not labelled.is_empty():
        are_sums, are_means = are_summaries(numbers, np.searchsorted(rows, labelled["row"].to_numpy()))
        found[_believed(labelled.with_columns(is_sum=are_sums, is_mean=are_means))] = True
    if len(rows) <= _UNLABELLED_ROWS:
        labels = [i for i, column in enumerate(profile.columns) if column.is_filled and not column.holds_figures]
        is_bare = _gaps(grid.cells[:, labels[:_LABEL_COLUMNS]]).any(1) if labels else np.zeros(len(grid), bool)
        needed = np.where(is_bare, _DIGITS_WITHOUT_LABEL, _DIGITS_WITH_LABEL)
        for direction in (1, -1):  # a total stands below its rows, or above them
            rest = np.flatnonzero(~found[rows])[::direction]
            found[rows[rest[exact_sums(numbers[rest], needed[rows[rest]])]]] = True
    return found


def _labelled_rows(grid: Grid, profile: Profile, body: Mask) -> pl.DataFrame:
    """The rows that have a total's word in one of their first labels, and what their other cells show."""
    texts = [i for i, column in enumerate(profile.columns) if not column.holds_figures]
    parts = []
    for position in sorted({0, *texts[:_LABEL_COLUMNS]}):
        cells, column = grid.cells.to_series(position), profile.columns[position]
        has_word = cells.str.contains(_word(f"{_SUMS}|{_MEANS}|{_MARGIN}")).fill_null(False)
        rows = np.flatnonzero(has_word.to_numpy() & body)
        gaps = _gaps(grid.cells[rows, : len(profile.columns)])
        is_only_label = gaps[:, [i for i in texts if i != position]].all(1) & gaps[:, :position].all(1)
        lacks_a_value = (gaps & [other.is_filled for other in profile.columns]).any(1)
        part = {
            "row": rows,
            "label": cells.gather(rows).str.strip_chars().str.to_lowercase(),
            "is_misplaced": is_only_label & (lacks_a_value | column.holds_figures),
        }
        parts.append(pl.DataFrame(part).with_columns(position=position, among_labels=column.holds_labels))
    return pl.concat(parts).unique("row", keep="first").sort("row")


def _believed(labelled: pl.DataFrame) -> NDArray[np.int64]:
    """The rows that are totals. A label is judged by all of its rows, so that the rating "Average" stays a rating."""
    label, is_misplaced = pl.col("label"), pl.col("is_misplaced")
    says_sum, says_mean = (label.str.contains(_word(f"{words}|{_MARGIN}")) for words in (_SUMS, _MEANS))
    adds_up = (says_sum & pl.col("is_sum")) | (says_mean & pl.col("is_mean"))
    is_bare = label.str.contains(rf"^(?:{_SUMS}|{_MEANS})\s*:?$")
    by_label = (adds_up | (is_bare & is_misplaced)).mean().over("position", "label") > 0.5
    # Among many names such as "Total fat", a few add up by chance.
    by_column = adds_up.mean().over("position", says_sum) >= 0.5
    by_word = label.str.contains(rf"^(?:{_NEVER_DATA})\s*:?$") & (is_misplaced | ~pl.col("among_labels"))
    return labelled.filter(by_word | (by_label & (is_bare | by_column)))["row"].to_numpy()


def _word(words: str) -> str:
    return rf"(?i)(?-u:\b)(?:{words})(?-u:\b)"


def _gaps(cells: pl.DataFrame) -> Mask:
    is_gap = pl.all().str.strip_chars().str.to_lowercase().fill_null("").is_in(sorted(NUMBER_GAPS))
    return cells.select(is_gap).to_numpy().astype(bool)


def _numbers(grid: Grid, profile: Profile, rows: NDArray[np.int64]) -> Numbers:
    positions = [i for i, column in enumerate(profile.columns) if column.holds_figures or column.holds_digits]
    columns = []
    for position in positions[:_FIGURE_COLUMNS]:
        cells = grid.cells.to_series(position).gather(rows).str.strip_chars()
        values = cells.cast(pl.Float64, strict=False)
        if grid.decimal is None or cells.filter(values.is_null()).str.contains(r"\d").any():
            both = parse_numbers(cells)
            values = both["comma" if both["comma"].count() > both["point"].count() else "point"]
        columns.append(values.to_numpy())
    numbers = np.column_stack(columns) if columns else np.empty((len(rows), 0))
    return np.where(np.abs(numbers) < 1e150, numbers, np.nan)  # sums must not overflow
