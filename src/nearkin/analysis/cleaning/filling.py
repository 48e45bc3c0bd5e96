"""Filling the gaps of a table from similar rows.

A filled cell is a copy of the column's cell that is nearest to the donors' vote. So it has the column's notation and
stored type, whatever those are, and it is a value that can occur.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.analysis.cleaning.cells import Cells
from nearkin.analysis.cleaning.donors import ColumnModel, Effort, for_columns
from nearkin.analysis.cleaning.relations import Relations
from nearkin.analysis.output import Output
from nearkin.analysis.request import Request
from nearkin.analysis.roles import assign_roles, find_all
from nearkin.columns import ColumnReader, ColumnType, Finding, Table
from nearkin.columns.labels import read_labels
from nearkin.columns.names import unique_names
from nearkin.columns.notations import SECONDS_A_DAY
from nearkin.columns.text import as_text
from nearkin.columns.usage import IDENTIFIER_NAME
from nearkin.search.results import Floats, Integers
from nearkin.wording import counted, listing, quote

_EFFORT = Effort(predictors=24, learning_rows=10_000, patience=0.5, pairs=10**9)
#: One known cell in so many is hidden to measure the error, up to a limit.
_HIDDEN_ONE_IN, _MOST_HIDDEN = 5, 2000
#: In a column with one value, more gaps than this share are taken for a box that was not ticked.
_MOST_GAPS_OF_A_CONSTANT = 0.2
_FEWEST_LABELS_OF_NAMES, _FEWEST_WORDS_OF_REMARKS = 8, 3
#: In such columns, a value that is nearly right is someone else's.
_PERSONAL_NAME = re.compile(r"(name|phone|mobile|e-?mail|address|zip|post(al)?.?code)[\W_]*(code|no|nr|number)?$", re.I)


class Filled(NamedTuple):
    """One column's gaps, the rows that they are copied from, and the error on hidden cells. Rows are the matrix's."""

    gaps: Integers
    sources: Integers
    hidden: int
    error: float
    baseline: float  # the error of the mean or the commonest label
    is_mostly_exact: bool  # whether most hidden cells got their very value back


def fill_gaps(
    table: Table, request: Request, only: Sequence[str], *, mark: bool, step: Callable[[str], None]
) -> Output:
    """The table with its gaps filled, or those of the columns in ``only``. ``mark`` adds a column that names them."""
    roles, asked = assign_roles(table, request), find_all(table, only)
    cells = Cells.read(ColumnReader(table), roles, request)
    left = dict(cells.set_aside)
    if refused := [name for name in asked if name in left]:
        raise ValueError(f"{quote(refused[0])} cannot be filled ({left[refused[0]]}). Take it out of --columns.")
    gaps = {column: cells.empty(column) for column, name in enumerate(cells.names) if name in asked or not asked}
    gaps = {column: rows for column, rows in gaps.items() if len(rows)}
    if not asked:
        left |= {cells.names[column]: why for column in gaps if (why := _why_not_filled(cells, column))}

    ordinary, excesses = cells.without_extremes()
    relations, columns = Relations(ordinary), [column for column in gaps if cells.names[column] not in left]
    results = for_columns(
        lambda column: _fill_column(ordinary, relations, column, gaps[column]), columns, "Filling", step
    )
    filled = {}
    for name, one in zip((cells.names[column] for column in columns), results, strict=True):
        if asked or one.is_mostly_exact or not _PERSONAL_NAME.search(name):
            filled[name] = one
        else:
            left[name] = "similar rows do not share it"

    warnings = [replace(one, message=f"{one.message} Such cells stay as typed.") for one in cells.warnings]
    if filled:
        warnings += _mostly_empty(filled, len(table)) + _extremes(cells, excesses) + _blank_rows(cells)
    notes = cells.notes + _outcome(table, filled, {} if asked else left)
    return Output(_written(cells, filled, mark), warnings, notes, _tally(cells, filled) if filled else None)


def _why_not_filled(cells: Cells, column: int) -> str | None:
    """Columns that serve to compare rows, but in which a value from another row would be an invention."""
    name = cells.names[column]
    values = cells.columns[name].values
    distinct, empty_share = values.drop_nulls().unique(), values.null_count() / len(values)
    if len(distinct) == 1 and empty_share > _MOST_GAPS_OF_A_CONSTANT:
        return 'one value, so a gap may mean "no"'
    if name == cells.entity or IDENTIFIER_NAME.search(name):
        return "identifier"
    if not cells.holds_labels(column):
        return None
    if len(distinct) > max(values.count() / 2, min(_FEWEST_LABELS_OF_NAMES, values.count() - 1)):
        return "most of its values differ"
    words = distinct.str.count_matches(r"\S+").to_numpy().mean()
    return "free text" if empty_share > 0.5 and words >= _FEWEST_WORDS_OF_REMARKS else None


def _fill_column(cells: Cells, relations: Relations, column: int, gaps: Integers) -> Filled:
    known = cells.known(column)
    hidden, training = np.split(known, [min(len(known) // _HIDDEN_ONE_IN, _MOST_HIDDEN)])
    predictors = relations.strongest(column, np.arange(len(cells.names)), training, _EFFORT.predictors)
    model = ColumnModel(cells, column, predictors, training, len(gaps), _EFFORT)
    tested = model.predict(hidden)
    model.add_donors(hidden)
    sources = cells.rows_nearest_to(column, np.concatenate([tested, model.predict(gaps)]))
    values, holds_labels = cells.matrix[:, column], cells.holds_labels(column)

    def error(guesses: Floats | float) -> float:
        misses = np.abs(values[hidden] - guesses)
        return float(np.sum(misses > 0 if holds_labels else misses) / max(1, len(hidden)))

    usual = np.bincount(values[training].astype(np.intp)).argmax() if holds_labels else values[training].mean()
    guesses, sources = values[sources[: len(hidden)]], sources[len(hidden) :]
    is_mostly_exact = bool(2 * np.sum(guesses == values[hidden]) > len(hidden))
    return Filled(gaps, sources, len(hidden), error(guesses), error(float(usual)), is_mostly_exact)


def _written(cells: Cells, filled: dict[str, Filled], mark: bool) -> pl.DataFrame:
    frame, marks = cells.table.cells, [pl.Series(dtype=pl.String).clear(len(cells.rows))]
    for name in (name for name in frame.columns if name in filled):
        sources, gaps = np.arange(frame.height), cells.rows[filled[name].gaps]
        sources[gaps] = cells.rows[filled[name].sources]
        frame = frame.with_columns(frame[name].gather(sources))
        if mark:
            marks.append(marks[0].clone().scatter(gaps, name))
    if not mark:
        return frame
    names = pl.select(pl.concat_str(marks, separator=", ", ignore_nulls=True)).to_series()
    return frame.with_columns(names.rename(unique_names([*frame.columns, "filled"])[-1]))


def _tally(cells: Cells, filled: dict[str, Filled]) -> pl.DataFrame:
    types, lines = dict(zip(cells.names, cells.types, strict=True)), []
    for name, one in filled.items():
        errors = [_error_text(error, types[name]) if one.hidden else "-" for error in (one.error, one.baseline)]
        lines.append([name, f"{len(one.gaps):,}", f"{one.hidden:,}", *errors])
    header = ["Column", "Filled", "Hidden", "Error", "Error of the mean or commonest label"]
    return pl.DataFrame(lines, schema=header, orient="row")


def _error_text(error: float, found: ColumnType) -> str:
    if found.kind == "category":
        return f"{error:.1%} wrong"
    size, unit = error, found.unit or ""
    if found.kind == "date":
        size, unit = error / SECONDS_A_DAY, "days"
    elif found.notation in ("time of day", "duration"):
        size, unit = error / 60, "min"
    elif unit == "%":
        size, unit = 100 * error, "points"
    number = f"{size:,.0f}" if 100 <= size < 1e15 else f"{size:.3g}"
    return f"{number} {unit}".strip()


def _outcome(table: Table, filled: dict[str, Filled], left: dict[str, str]) -> list[str]:
    count, notes = sum(len(one.gaps) for one in filled.values()), ["Filled no cell."]
    if filled:
        notes = [
            f"Filled {counted(count, 'cell')} in {counted(len(filled), 'column')}. The errors are those on known cells "
            "that were hidden and filled again as a test. For numbers, they say how far off it was on average."
        ]
    # Only the columns that have gaps are of interest here.
    gappy = [name for name in left if read_labels(as_text(table.cells[name]), keep_case=True)[0].has_nulls()]
    if gappy:
        notes.append(f"Left the gaps in {listing([f'{quote(name)} ({left[name]})' for name in gappy], 12)}.")
    return notes


def _mostly_empty(filled: dict[str, Filled], n_rows: int) -> list[Finding]:
    names = [quote(name) for name, one in filled.items() if 2 * len(one.gaps) > n_rows]
    message = (
        f'Most cells of {listing(names, 12)} were empty. If a gap there means "none" or "does not apply", keep it '
        "with --ignore."
    )
    return [Finding("mostly_empty", message)] if names else []


def _extremes(cells: Cells, excesses: Floats) -> list[Finding]:
    if not excesses.any():
        return []
    row, column = (int(place) for place in np.unravel_index(excesses.argmax(), excesses.shape))
    message = (
        f"{cells.table.cell(cells.names[column], int(cells.rows[row]))}, which is far from the rest of its column. "
        f"Such numbers ({np.count_nonzero(excesses):,} in all) stay as typed, and were not used to fill others. "
        "nearkin check lists them."
    )
    return [Finding("extreme_values", message)]


def _blank_rows(cells: Cells) -> list[Finding]:
    rows = np.sort(cells.rows[np.isnan(cells.matrix).all(axis=1)])
    if not len(rows):
        return []
    message = (
        f"{cells.table.source} has {counted(len(rows), 'row')} with no value to compare on "
        f"({cells.table.places(rows)}). What is filled in there is only a guess."
    )
    return [Finding("blank_rows", message)]
