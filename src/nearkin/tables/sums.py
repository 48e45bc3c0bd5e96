"""The arithmetic of totals: whether a row of numbers is the sum, or the mean, of a run of other rows."""

import numpy as np
from numpy.typing import NDArray

from nearkin.tables.grid import Mask

Numbers = NDArray[np.float64]  # rows × columns; NaN where a cell is no number

_ROUNDING = 1e-3  # the relative error of a total of figures that were rounded for show
_EXACT = 1e-9
_EARLIER_PLACES = 4  # a run may reach back over so many subtotals of a lower level
_FEWEST_TERMS = 3
_FIRST_WINDOW = 32


def are_summaries(numbers: Numbers, places: NDArray[np.int64]) -> tuple[Mask, Mask]:
    """Whether each of the given rows has the sums, and the means, of a run next to it or of the whole table."""
    own, others = numbers[places], numbers.copy()
    others[places] = np.nan
    top, bottom = np.zeros_like(places), np.full_like(places, len(numbers))
    after_earlier = np.r_[np.zeros(_EARLIER_PLACES, int), places + 1]
    above = [(after_earlier[lag : lag + len(places)], places) for lag in range(_EARLIER_PLACES)]
    wider = [(top, places), (places + 1, np.r_[places[1:], len(numbers)]), (top, bottom)]
    is_shown = np.nan_to_num(own) != 0
    are_sums, are_means = np.zeros((2, len(places)), bool)
    # A given row inside a run is a subtotal, which does not count, or data such as "Total Wine", which does.
    for values, runs in ((others, above + wider), (numbers, above[:-1])):
        all_sums, all_counts = _running(np.nan_to_num(values)), _running(~np.isnan(values))
        for start, end in runs:
            sums, counts = all_sums[end] - all_sums[start], all_counts[end] - all_counts[start]
            means = sums / np.maximum(counts, 1)
            is_sum = is_shown & _close(own, sums, _ROUNDING)
            is_rounded_mean = (own == means.round(1)) | (own == means.round(2))
            is_mean = is_shown & (counts > 1) & (_close(own, means, _ROUNDING) | is_rounded_mean)
            # One equal cell says nothing about a run of one row. A total may have a price or a year beside its sums.
            has_a_sum = (is_sum & (counts > 1)).any(1) | (is_sum.any(1) & (is_sum == is_shown).all(1))
            are_sums |= has_a_sum & (3 * (is_sum | is_mean).sum(1) >= is_shown.sum(1))
            are_means |= 2 * is_mean.sum(1) > is_shown.sum(1)
    return are_sums, are_means


def exact_sums(numbers: Numbers, needed: NDArray[np.int64]) -> list[int]:
    """The rows that are exactly the sum of all rows since the last such row, and a grand total at the end.

    A few rows add up by chance. So the runs must cover half of the table, and their sums must together agree in the
    ``needed`` significant digits. The first digit of each further sum does not count: its run might end anywhere.
    """
    values = np.nan_to_num(numbers)
    found: list[int] = []
    start, window, digits = 0, _FIRST_WINDOW, 1
    while start < len(values):
        run = values[start : start + window]
        if hit := _first_sum(run, _FEWEST_TERMS - bool(found)):
            found.append(start + hit[0])
            start, window, digits = found[-1] + 1, _FIRST_WINDOW, digits + hit[1] - 1
        elif len(run) < window:
            break
        else:
            window *= 8
    if 2 * start < len(values) or not found or digits < needed[found].min():
        return []
    rest = np.delete(values, found, axis=0)
    return [*found, len(values) - 1] if start < len(values) and _first_sum(rest, len(rest) - 1) else found


def _first_sum(run: Numbers, first: int) -> tuple[int, int] | None:
    """From ``first`` on, the first row with half of its figures the sums of those above, and the digits that agree."""
    agree = (run != 0) & _close(run, _running(run)[:-1], _EXACT)
    for row in np.flatnonzero(agree.any(1) & (2 * agree.sum(1) >= np.count_nonzero(run, axis=1))):
        if row >= first:
            # A price that comes again after zeros, or after a refund, is no sum. A sum exceeds each of its terms.
            sums = run[row, agree[row] & (np.abs(run[row]) > np.abs(run[:row]).max(0))]
            if (digits := sum(map(len, set(map(_significant_digits, sums))))) > 1:
                return int(row), digits
    return None


def _significant_digits(value: float) -> str:
    return f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0")


def _running(values: NDArray[np.generic]) -> Numbers:
    """Row i has the sums of the rows before i."""
    return np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0, dtype=np.float64)])


def _close(values: Numbers, others: Numbers, tolerance: float) -> Mask:
    return np.abs(values - others) <= tolerance * np.abs(values)
