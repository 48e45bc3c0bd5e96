"""A whole column of numbers: whether that is the right reading, its unit, and the scale of its percentages."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.columns.codes import FEW_LEVELS, are_codes
from nearkin.columns.numbers import is_multiple, is_symbol, unit_keys
from nearkin.columns.typed import ColumnType, TypedColumn

_LETTERED = r"^[0-9]+\p{Lu}$"
_MANY_LEVELS = 32
_MOST_WORDS = 3
_TYPICAL_SAMPLE = 5000


def loses_little(lost: int, cells: int) -> bool:
    """The test of every reading: it may lose under a tenth of the cells, or one odd cell of a short column."""
    return 10 * lost < cells or (lost == 1 and cells >= 4)


class Verdict(NamedTuple):
    """What reading a column as amounts would do."""

    holds_codes: bool  # the numbers are names or levels, so no such reading is right
    loses_little: bool
    words: list[str]  # if it loses more: the few words, such as "refused", that fill all the other cells


def judge_amounts(text: pl.Series, numbers: pl.DataFrame) -> Verdict:
    """Judge trimmed cells by what ``parse_numbers`` made of them."""
    is_readable = are_readable(numbers)
    readable, lost = text.filter(is_readable), text.filter(~is_readable).drop_nulls()
    if readable.is_empty():
        return Verdict(False, False, [])
    if are_codes(readable) or _are_levels(readable, lost):
        return Verdict(True, False, [])
    if loses_little(len(lost), text.count()):
        return Verdict(False, True, [])
    words = lost.str.to_lowercase().unique().sort()
    are_few = len(words) <= _MOST_WORDS and looks_measured(readable, len(readable))
    return Verdict(False, False, words.to_list() if are_few else [])


def are_readable(numbers: pl.DataFrame) -> pl.Series:
    """Which cells are numbers in the column's unit."""
    return main_unit(numbers, None)[1] & (numbers["point"].is_not_null() | numbers["comma"].is_not_null())


def looks_measured(numbers: pl.Series, cells: int) -> bool:
    """Whether numbers fill most of so many cells, and are too varied to serve as labels, which have no order."""
    return 2 * len(numbers) > cells and numbers.n_unique() > max(FEW_LEVELS, min(_MANY_LEVELS, len(numbers) / 2))


def _are_levels(readable: pl.Series, lost: pl.Series) -> bool:
    """Whether the cells that are no numbers are further levels of a category, as in 1, 2, "3+", or in 31T, 31U."""
    if len(lost) <= 1:
        return False
    are_lettered = readable.str.contains(_LETTERED).all() and lost.str.contains(_LETTERED).sum() > 1
    return are_lettered or readable.n_unique() <= FEW_LEVELS


def main_unit(numbers: pl.DataFrame, learned: ColumnType | None) -> tuple[str | None, pl.Series]:
    """The column's unit, and which cells are in it. 5 lb is not a number in kg, and 5k is not 5."""
    units = numbers["unit"]
    if units.null_count() == len(units):
        return None, units.is_null()
    unit = learned.unit if learned and learned.unit else str(units.drop_nulls().mode().min())
    fitting = (unit_keys(units) == unit_keys(pl.Series([unit]))).fill_null(False)
    bare = units.is_null() & (numbers["point"].is_not_null() | numbers["comma"].is_not_null())
    multiple = is_multiple(unit)
    if is_symbol(unit) and not multiple:
        return unit, fitting | bare
    if (learned and learned.unit) or (fitting.sum() > bare.sum() and not (learned and multiple)):
        return unit, fitting if multiple else fitting | bare
    return None, units.is_null()


def scaled(values: pl.Series, percent: pl.Series | None, found: ColumnType, learned: ColumnType | None) -> TypedColumn:
    """Read 45% as 0.45, unless the bare numbers beside it, or those that the model learned, are nearer to 45."""
    note = ""
    if percent is not None and (percent := percent.fill_null(False)).any():
        reference = learned.typical if learned else _typical(values.filter(~percent))
        if (learned and learned.unit == "%") or _hundredth_is_nearer(_typical(values.filter(percent)), reference):
            # Through text, since 0.7 / 100 is not the number that 0.007 is.
            exact = (values.cast(pl.String) + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
            values, note = exact.zip_with(percent, values), "45% read as 0.45"
        else:
            found, note = replace(found, unit=None), "45% read as 45"
    elif learned and learned.unit == "%" and _hundredth_is_nearer(_typical(values), learned.typical):
        values, note = values / 100, "45 read as 45%"
    return TypedColumn(values, replace(found, typical=_typical(values)), note)


def _typical(values: pl.Series) -> float | None:
    sizes = np.abs(values.to_numpy()[:: len(values) // _TYPICAL_SAMPLE + 1])
    sizes = np.sort(sizes[(sizes > 0) & np.isfinite(sizes)])
    return float(sizes[len(sizes) // 2]) if len(sizes) else None


def _hundredth_is_nearer(size: float | None, reference: float | None) -> bool:
    return not size or not reference or math.log10(size) - math.log10(reference) > 1
