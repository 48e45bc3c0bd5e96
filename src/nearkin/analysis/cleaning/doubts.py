"""Doubts on single cells, each with its reason in words.

A frame of doubts has the cell's ``row`` in the table and its ``column``, the ``odds`` against it, the value that was
``expected`` if there is one, and the ``reason``.
"""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl

from nearkin.analysis.cleaning.cells import Cells
from nearkin.analysis.cleaning.extremes import is_code
from nearkin.analysis.cleaning.suspicion import odds_of_extremes
from nearkin.search.results import Floats, Integers
from nearkin.wording import counted, listing, quote

NONE = pl.DataFrame(
    schema={"row": pl.Int64, "column": pl.String, "odds": pl.Float64, "expected": pl.String, "reason": pl.String}
)

_UNREADABLE_ODDS, _MISSPELT_ODDS = 100, 20
_NAMED_PREDICTORS = 2
#: A label may be a misspelling if it has few rows, and a label with many times as many is spelt nearly alike.
_MOST_MISSPELT_ROWS, _LEAST_RATIO, _LEAST_LIKENESS = 3, 15, 0.8
_FEWEST_LETTERS = 3
_MOST_LABELS = 1000


def evident(cells: Cells, ordinary: Cells, column: int, excesses: Floats) -> list[pl.DataFrame]:
    """The doubts that a column raises by itself. ``ordinary`` lacks the cells that have an excess."""
    if cells.holds_labels(column):
        return [_misspelt(cells, column)]
    return [_unreadable(cells, column), _extreme(cells, ordinary, column, excesses)]


def unlike_similar_rows(
    cells: Cells, column: int, rows: Integers, odds: Floats, expected: Floats, predictors: Integers
) -> pl.DataFrame:
    """The reason names the row's cells in the most telling ``predictors``, since the fault may lie there instead."""
    usual = cells.typed(column, cells.rows_nearest_to(column, expected))
    about = "" if cells.holds_labels(column) else "about "
    contexts: list[list[str]] = [[] for _ in rows]
    for other in predictors:
        wanting = np.array([len(context) < _NAMED_PREDICTORS for context in contexts], bool)
        places = np.flatnonzero(wanting & ~np.isnan(cells.matrix[rows, other]))
        for place, statement in zip(places, _statements(cells, other, rows[places]), strict=True):
            contexts[place].append(statement)
    endings = [
        f"but similar rows have {about}{_shown(cells, column, value)}" + f" (here {listing(context)})" * bool(context)
        for value, context in zip(usual, contexts, strict=True)
    ]
    return _doubts(cells, column, rows, odds, endings, usual.to_list())


def _unreadable(cells: Cells, column: int) -> pl.DataFrame:
    """Text among numbers or dates. A word that fills a good part of the column is one of its values."""
    name, found = cells.names[column], cells.types[column]
    rows = np.setdiff1d(np.flatnonzero(cells.columns[name].gaps.to_numpy()[cells.rows]), cells.empty(column))
    ending = f"which is not a {found.kind}" + (f" in {found.unit}" if found.unit else " like the others")
    reasons = [f"{quote(name)} is {quote(text)}, {ending}." for text in cells.typed(column, rows)]
    return _frame(cells, column, rows, np.full(len(rows), _UNREADABLE_ODDS), reasons, None)


def _extreme(cells: Cells, ordinary: Cells, column: int, excesses: Floats) -> pl.DataFrame:
    if not len(rows := np.flatnonzero(excesses)):
        return NONE
    values, rest = cells.matrix[rows, column], ordinary.matrix[:, column]
    ends = np.array([np.nanargmin(rest), np.nanargmax(rest)])
    extent, highest = " to ".join(cells.typed(column, ends)), cells.matrix[ends[1], column]
    endings = [
        f"far {'above' if value > highest else 'below'} the rest of the column ({extent})"
        + '. It may be a code for "unknown"' * bool(is_code(value) and not 0 < value < highest)
        for value in values
    ]
    return _doubts(cells, column, rows, odds_of_extremes(values, excesses[rows]), endings)


def _misspelt(cells: Cells, column: int) -> pl.DataFrame:
    """Codes such as "A41" and "A410" are alike by design, so only words are compared."""
    labels, known = cells.types[column].labels, cells.known(column)
    if len(labels) > _MOST_LABELS:
        return NONE
    codes = cells.matrix[known, column].astype(np.intp)
    counts = dict(zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True))
    words = [label for label in labels if len(label) >= _FEWEST_LETTERS and not any(map(str.isdigit, label))]
    meant = {}
    for word in (word for word in words if counts[word] <= _MOST_MISSPELT_ROWS):
        common = [other for other in words if counts[other] >= _LEAST_RATIO * counts[word]]
        if close := get_close_matches(word, common, 1, _LEAST_LIKENESS):
            meant[labels.index(word)] = close[0]
    is_misspelt = np.isin(codes, list(meant))
    expected = [meant[code] for code in codes[is_misspelt].tolist()]
    endings = [f"which may be a misspelling of {quote(word)} ({counted(counts[word], 'row')})" for word in expected]
    return _doubts(cells, column, known[is_misspelt], np.full(len(expected), _MISSPELT_ODDS), endings, expected)


def _doubts(
    cells: Cells, column: int, rows: Integers, odds: Floats, endings: Sequence[str], expected: list[str] | None = None
) -> pl.DataFrame:
    starts = _statements(cells, column, rows)
    reasons = [f"{start}, {ending}." for start, ending in zip(starts, endings, strict=True)]
    return _frame(cells, column, rows, odds, reasons, expected)


def _frame(
    cells: Cells, column: int, rows: Integers, odds: Floats, reasons: list[str], expected: list[str] | None
) -> pl.DataFrame:
    parts = (
        cells.rows[rows],
        [cells.names[column]] * len(rows),
        odds,
        [None] * len(rows) if expected is None else expected,
        reasons,
    )
    return pl.DataFrame(dict(zip(NONE.columns, parts, strict=True)), schema=NONE.schema)


def _statements(cells: Cells, column: int, rows: Integers) -> list[str]:
    """Such as '"age" is 45' and '"sex" is "male"'."""
    name = quote(cells.names[column])
    return [f"{name} is {_shown(cells, column, text)}" for text in cells.typed(column, rows)]


def _shown(cells: Cells, column: int, text: str) -> str:
    return quote(text) if cells.holds_labels(column) else text
