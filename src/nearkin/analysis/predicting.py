"""Predictions as an analyst acts on them: with a range, a flag for strange rows, comparable rows, and in order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis import checks
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import RANGE_COVERAGE, TableModel
from nearkin.analysis.output import Output
from nearkin.analysis.scores import class_names
from nearkin.analysis.summary import condensed
from nearkin.columns import Finding, Table, TypedTable
from nearkin.columns.labels import match_labels
from nearkin.columns.names import unique_names
from nearkin.search.threads import spans
from nearkin.wording import counted, listing, quote

PROBABILITY = "probability_"
_BATCH_ROWS, _BATCH_PROBABILITIES = 20_000, 1 << 22
_EXPLAINED_ROWS = 4000  # at a time; each has hundreds of voters


@dataclass(frozen=True)
class Wishes:
    """The options of ``predict``. ``rank`` is a class as the user typed it."""

    coverage: float | None = None
    comparables: int = 0
    rank: str | None = None
    top: int | None = None


def predict(
    model: TableModel, table: Table, wishes: Wishes, progress: Callable[[int], None] = lambda rows: None
) -> Output:
    """The rows of the table as they were typed, each with what the model says of it."""
    label = _checked_label(model, wishes)
    new, coverage = read_new_rows(model, table, with_target=False), wishes.coverage or RANGE_COVERAGE
    results = predicted(model, new.X, coverage, progress)
    doubts, notes = checks.training_rows(model, new.X, table)
    warnings = doubts + far_rows(results, table) + new.warnings
    notes = [*new.notes, *filter(None, [model.decision()]), *notes, *range_notes(model, coverage)]
    rows = np.arange(len(table))
    if label is not None:
        rows = np.argsort(-results[PROBABILITY + label].to_numpy(), kind="stable")[: wishes.top]
        notes.append(_ranking_note(results[PROBABILITY + label], rows, label))
        results = results[rows]
    if wishes.comparables:
        results = results.hstack(_comparables(model, new.X.take(rows), wishes.comparables))
        if model.ids is None:
            notes.append("A comparable is a row of the training file, counted from 1. Fit with --id to get its name.")
    frame, renamed = beside_cells(table, results, None if label is None else rows)
    return Output(frame, condensed(warnings), notes + renamed)


def predicted(
    model: TableModel, X: TypedTable, coverage: float, progress: Callable[[int], None] = lambda rows: None
) -> pl.DataFrame:
    """``prediction``, then each class's probability or ``low`` and ``high``, then ``far``."""
    classes, batches = class_names(getattr(model.estimator, "classes_", [])), []
    for span in spans(len(X), min(_BATCH_ROWS, 1 + _BATCH_PROBABILITIES // max(1, len(classes)))):
        said = model.estimator.assess(X.take(span), coverage)
        names, figures = (PROBABILITY + classes, said.probabilities) if len(classes) else (["low", "high"], said.ranges)
        batches.append(
            pl.DataFrame({"prediction": said.predictions, **dict(zip(names, figures.T, strict=True)), "far": said.far})
        )
        progress(span.stop - span.start)
    return pl.concat(batches)


def beside_cells(
    table: Table, results: pl.DataFrame, rows: NDArray[np.intp] | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """The table's cells (all rows, or these) and the results, with a note if a result had to take another name."""
    names = unique_names([*table.cells.columns, *results.columns])[table.cells.width :]
    notes = [
        f"{table.source} has a column {quote(wanted)}, so the new one is {quote(name)}."
        for wanted, name in zip(results.columns, names, strict=True)
        if name != wanted and wanted in ("prediction", "low", "high", "far")
    ]
    cells = table.cells if rows is None else table.cells[rows]
    return cells.hstack(results.rename(dict(zip(results.columns, names, strict=True)))), notes


def far_rows(results: pl.DataFrame, table: Table) -> list[Finding]:
    if not len(rows := results["far"].arg_true()):
        return []
    verb, whose = ("is", "its prediction is") if len(rows) == 1 else ("are", "their predictions are")
    message = (
        f"{len(rows):,} of the {counted(len(table), 'row')} {verb} unlike any training row ({table.places(rows)}), so "
        f'{whose} little better than a guess. The column "far" marks such rows.'
    )
    return [Finding("far_rows", message)]


def range_notes(model: TableModel, coverage: float) -> list[str]:
    note = f'For {coverage * 100:g}% of rows like the training rows, the true value lies between "low" and "high".'
    return [note] if model.task == "regression" else []


def _checked_label(model: TableModel, wishes: Wishes) -> str | None:
    """The class to rank by, as the model spells it. Options that do not suit the model are refused."""
    target = quote(model.target)
    if model.task == "regression":
        if wishes.rank is not None:
            raise ValueError(f"--rank needs a model of classes, and this one predicts a number, {target}.")
        return None
    if wishes.coverage is not None:
        raise ValueError(f"--coverage needs a model of numbers, and this one predicts the classes of {target}.")
    if wishes.rank is None:
        return None
    classes = class_names(model.estimator.classes_).to_list()
    if (label := match_labels(pl.Series([wishes.rank]), classes, keep_case=False)[0][0]) not in classes:
        known = listing([quote(name) for name in classes], 12)
        raise ValueError(f"--rank is {quote(wishes.rank)}, but the classes of {target} are {known}.")
    return str(label)


def _ranking_note(chances: pl.Series, rows: NDArray[np.intp], label: str) -> str:
    note = f"The rows are sorted by their probability of {quote(label)}, the highest first."
    if len(rows) == len(chances):
        return note
    expected, in_all = chances.to_numpy()[rows].sum(), chances.to_numpy().sum()
    return f"{note} Expect about {expected:,.0f} in these {len(rows):,}, and {in_all:,.0f} in all {len(chances):,}."


def _comparables(model: TableModel, X: TypedTable, count: int) -> pl.DataFrame:
    """For each row, the training rows with the largest shares of its vote. A row with fewer voters has gaps."""
    blocks = []
    for span in spans(len(X), _EXPLAINED_ROWS):
        lines = model.estimator.explain(X.take(span), most=count, parts=False)
        blocks.append(lines.select(pl.col("row") + span.start, "neighbor", "target", "share"))
    lines = pl.concat(blocks).with_columns(place=pl.int_range(pl.len()).over("row"))
    names = pl.Series(model.rows + 1) if model.ids is None else model.ids
    lines = lines.with_columns(neighbor=names.gather(lines["neighbor"]))
    frame = pl.DataFrame({"row": np.arange(len(X))})
    for place in range(count):
        name = f"comparable_{place + 1}"
        found = (
            lines.filter(place=place)
            .drop("place")
            .rename({"neighbor": name, "target": f"{name}_target", "share": f"{name}_share"})
        )
        frame = frame.join(found, on="row", how="left", maintain_order="left")
    return frame.drop("row")
