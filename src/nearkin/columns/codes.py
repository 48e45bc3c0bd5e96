"""Digits that are names and not amounts. The evidence is always that of many cells, so one odd cell decides nothing."""

import polars as pl

_PADDED = r"^0[0-9]+(\.[0-9]+)?$"
#: More digits than a float64 keeps.
_LONG = r"^[0-9]{17,}$"
#: With more different values than this, a column does not look like a short list of levels.
FEW_LEVELS = 12
#: The same for the whole numbers of a target.
FEW_CLASSES = 20


def are_whole(values: pl.Series) -> bool:
    """Whether all numbers are whole, and small enough for a float64 to tell each from the next."""
    values = values.cast(pl.Float64)
    return bool(((values == values.round()) & (values.abs() < 2**53)).all())


def are_class_numbers(targets: pl.Series, most: float) -> bool:
    """Whether a target's numbers name classes: they are whole, and there are at most so many different ones."""
    return are_whole(targets) and targets.n_unique() <= most


def may_be_codes(text: pl.Expr) -> pl.Expr:
    """A quick test that is true of every column of plain numbers that ``are_codes`` would accept."""
    counts_to_ten = text.str.ends_with(".1").any() & text.str.ends_with(".10").any()
    return text.str.contains(f"{_PADDED}|{_LONG}").any() | counts_to_ten


def are_codes(text: pl.Series) -> bool:
    """Whether cells that can be read as numbers are codes all the same. They are trimmed, and none is missing."""
    return _are_padded_codes(text) or _are_long_codes(text) or _are_dotted_codes(text)


def _are_padded_codes(text: pl.Series) -> bool:
    """Zeros in front show a code, such as 02134, unless they only fill out the smallest of many amounts, as in 095."""
    padded = text.filter(text.str.contains(_PADDED))
    is_common = 10 * len(padded) >= len(text)
    if not is_common and padded.n_unique() <= 1:
        return False
    widths = text.str.extract(r"^([0-9]+)").str.len_bytes().drop_nulls()
    if widths.n_unique() > 1:
        return is_common
    # Padded amounts crowd just below the smallest number that needs no zero. Padded codes fill the range below it.
    values, least_unpadded = padded.cast(pl.Float64), 10.0 ** min(widths[0] - 1, 300)
    is_tail = 2 * len(padded) < len(text) and 4 * (values > least_unpadded / 2).sum() >= 3 * len(values)
    return not (is_tail and text.n_unique() > 2 * FEW_LEVELS)


def _are_long_codes(text: pl.Series) -> bool:
    """Account numbers have one length. Amounts that are as large, such as sums in a coin's least unit, have many."""
    long = text.filter(text.str.contains(_LONG))
    return 2 * len(long) > len(text) and long.str.len_bytes().n_unique() <= 2


def _are_dotted_codes(text: pl.Series) -> bool:
    """After the point of 2.1, 2.2 and 2.10 stands a count. It has no zero in front, and it skips few numbers."""
    endings = text.str.extract(r"^[0-9]+\.([0-9]{1,3})$").drop_nulls().unique()
    if not {"1", "10"} <= set(endings) or endings.str.contains("^0.").any():
        return False
    counts = endings.cast(pl.Int64)
    return bool(2 * len(counts) > counts.to_numpy().max())
