"""Rows that sum up others. Their arithmetic shows them; a word such as "Total" only lessens how much is needed."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.labels import NUMBER_GAPS
from nearkin.columns.numbers import parse_numbers
from nearkin.tables.grid import Grid
from nearkin.tables.profile import Profile

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]  # rows × columns; NaN where a cell is no number

_ONLY_TOTALS = r"(?:sub|grand|sous)[ -]?totals?|zwischensumme|gesamtsumme"
_SUMS = rf"{_ONLY_TOTALS}|totals?|totale|totaal|sum|summe|gesamt"
_MEANS = r"average|avg|mean|mittelwert"
_LABEL_COLUMNS, _FIGURE_COLUMNS = 4, 30  # the first so many are looked at
_ROUNDING = 1e-3  # the relative error of a total of figures that were rounded for show
_EXACT = 1e-9
_UNLABELLED_ROWS = 50_000  # in a longer table, only rows with a total's word are tested
_UNLABELLED_TERMS = 3
#: The significant digits that must agree to rule out chance, in a row with a label and in one that lacks its label.
_DIGITS_WITH_LABEL, _DIGITS_WITHOUT_LABEL = 5, 3
_EARLIER_LABELS = 4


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
        places = np.searchsorted(rows, labelled["row"].to_numpy())
        adds_up = _add_up(numbers, places, labelled["is_mean"].to_numpy())
        found[_believed(labelled.with_columns(adds_up=adds_up))] = True
    if len(rows) <= _UNLABELLED_ROWS:
        rows, numbers = rows[~found[rows]], numbers[~found[rows]]
        label = next((i for i, column in enumerate(profile.columns) if column.is_filled), 0)
        is_bare = (grid.cells.to_series(label).gather(rows).str.strip_chars().fill_null("") == "").to_numpy()
        found[rows[_exact_sums(numbers, np.where(is_bare, _DIGITS_WITHOUT_LABEL, _DIGITS_WITH_LABEL))]] = True
    return found


def _labelled_rows(grid: Grid, profile: Profile, body: Mask) -> pl.DataFrame:
    """The rows that have a total's word in one of their first labels, and what their other cells show."""
    texts = [i for i, column in enumerate(profile.columns) if not column.holds_figures]
    parts = []
    for position in sorted({0, *texts[:_LABEL_COLUMNS]}):
        cells = grid.cells.to_series(position)
        rows = np.flatnonzero(cells.str.contains(_word(f"{_SUMS}|{_MEANS}")).fill_null(False).to_numpy() & body)
        is_gap = pl.all().str.strip_chars().str.to_lowercase().fill_null("").is_in(sorted(NUMBER_GAPS))
        filled = grid.cells[rows, : len(profile.columns)].select(~is_gap)
        is_filled = filled.to_numpy().astype(bool)
        lacks = ~is_filled & [column.is_filled for column in profile.columns]
        is_alone = ~is_filled[:, [i for i in texts if i != position]].any(1) & ~is_filled[:, :position].any(1)
        is_misplaced = is_alone & (lacks.any(1) | profile.columns[position].holds_figures)
        label = cells.gather(rows).str.strip_chars().str.to_lowercase()
        part = pl.DataFrame({"row": rows, "label": label, "is_misplaced": is_misplaced})
        parts.append(part.with_columns(position=position, is_mean=~pl.col("label").str.contains(_word(_SUMS))))
    return pl.concat(parts).unique("row", keep="first").sort("row")


def _believed(labelled: pl.DataFrame) -> NDArray[np.int64]:
    """The rows that are totals. A label is judged by all of its rows, so that the rating "Average" stays a rating."""
    label, adds_up = pl.col("label"), pl.col("adds_up")
    is_bare = label.str.contains(rf"^(?:{_SUMS}|{_MEANS})\s*:?$")
    by_kind = adds_up.mean().over("position", "is_mean") >= 0.5
    by_label = (adds_up | (is_bare & pl.col("is_misplaced"))).mean().over("position", "label") > 0.5
    is_sure = label.str.contains(rf"^(?:{_ONLY_TOTALS})\s*:?$") & pl.col("is_misplaced")
    return labelled.filter(is_sure | (by_label & (is_bare | by_kind)))["row"].to_numpy()


def _word(words: str) -> str:
    return rf"(?i)(?-u:\b)(?:{words})(?-u:\b)"


def _numbers(grid: Grid, profile: Profile, rows: NDArray[np.int64]) -> Numbers:
    columns = []
    for position in [i for i, column in enumerate(profile.columns) if column.holds_figures or column.holds_digits][
        :_FIGURE_COLUMNS
    ]:
        cells = grid.cells.to_series(position).gather(rows).str.strip_chars()
        values = cells.cast(pl.Float64, strict=False)
        if grid.decimal is None or cells.filter(values.is_null()).str.contains(r"\d").any():
            both = parse_numbers(cells)
            values = both["comma" if both["comma"].count() > both["point"].count() else "point"]
        columns.append(values.to_numpy())
    numbers = np.column_stack(columns) if columns else np.empty((len(rows), 0))
    return np.where(np.abs(numbers) < 1e150, numbers, np.nan)  # sums must not overflow


def _running(values: NDArray[np.generic]) -> Numbers:
    """Row i has the sums of the rows before i."""
    return np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0, dtype=np.float64)])


def _add_up(numbers: Numbers, places: NDArray[np.int64], is_mean: Mask) -> Mask:
    """Whether each of the given rows has the sums, or the means, of a run of rows next to it or of the whole table."""
    count, own = len(numbers), numbers[places]
    others = numbers.copy()
    others[places] = np.nan
    before = np.r_[np.zeros(_EARLIER_LABELS, int), places + 1]
    starts = [before[lag : lag + len(places)] for lag in range(_EARLIER_LABELS)]
    above = [(start, places) for start in starts]
    wider = [(0 * places, places), (places + 1, np.r_[places[1:], count]), (0 * places, 0 * places + count)]
    shown = np.count_nonzero(np.nan_to_num(own), axis=1)
    found = np.zeros(len(places), bool)
    # The labelled rows inside a run are subtotals, which do not count, or data such as "Total Wine", which does.
    for values, runs in ((others, above + wider), (numbers, above[:-1])):
        all_sums, all_counts = _running(np.nan_to_num(values)), _running(~np.isnan(values))
        for start, end in runs:
            sums, counts = all_sums[end] - all_sums[start], all_counts[end] - all_counts[start]
            means = sums / np.maximum(counts, 1)
            is_sum = (own != 0) & _close(own, sums, _ROUNDING)
            is_average = (own != 0) & (
                _close(own, means, _ROUNDING) | (own == means.round(1)) | (own == means.round(2))
            )
            is_average &= counts > 1
            # A total may hold an average price or a year beside its sums.
            is_total = (is_sum & ((counts > 1) | is_sum.all(1, keepdims=True))).any(1)
            is_total &= 3 * (is_sum | is_average).sum(1) >= shown
            found |= np.where(is_mean, 2 * is_average.sum(1) > shown, is_total)
    return found


def _exact_sums(numbers: Numbers, needed: NDArray[np.int64]) -> list[int]:
    """The rows that are exactly the sum of all rows since the last such row, or since the top, whatever their label."""
    values, found, start = np.nan_to_num(numbers), [], 0
    sums = _running(values)
    reach = _UNLABELLED_TERMS
    while start + _UNLABELLED_TERMS < len(values):
        rows = slice(start + _UNLABELLED_TERMS, min(start + 8 * reach, len(values)))
        hit = _first_sum(values[rows], sums[rows] - sums[start], needed[rows])
        if hit is not None:
            found.append(rows.start + hit)
            start, reach = found[-1] + 1, _UNLABELLED_TERMS
        elif rows.stop == len(values):
            break
        else:
            reach *= 8
    if found and found[-1] < len(values) - 1:
        grand_total = sums[-2:-1] - values[found].sum(0)
        found += [len(values) - 1] * (_first_sum(values[-1:], grand_total, needed[-1:]) is not None)
    return found


def _first_sum(values: Numbers, sums: Numbers, needed: NDArray[np.int64]) -> int | None:
    """The first row in which half of the figures are the given sums, with too many digits for that to be chance."""
    agree = (values != 0) & _close(values, sums, _EXACT)
    for row in np.flatnonzero(agree.any(1) & (2 * agree.sum(1) >= np.count_nonzero(values, axis=1))):
        digits = (
            f"{abs(total):.11e}".partition("e")[0].replace(".", "").rstrip("0") for total in values[row, agree[row]]
        )
        if sum(map(len, set(digits))) >= needed[row]:
            return int(row)
    return None


def _close(values: Numbers, others: Numbers, tolerance: float) -> Mask:
    return np.abs(values - others) <= tolerance * np.abs(values)
