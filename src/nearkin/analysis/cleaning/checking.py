"""Listing the rows of a table that are likely to have a wrong cell."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.analysis.cleaning import doubts, suspicion
from nearkin.analysis.cleaning.cells import Cells
from nearkin.analysis.cleaning.donors import ColumnModel, Effort
from nearkin.analysis.cleaning.relations import Relations
from nearkin.analysis.cleaning.votes import Votes
from nearkin.analysis.output import Output
from nearkin.analysis.request import Request
from nearkin.analysis.roles import assign_roles
from nearkin.analysis.target import read_target
from nearkin.columns import ColumnReader, ColumnType, Finding, Table, TypedColumn
from nearkin.columns.names import unique_names
from nearkin.columns.text import as_text
from nearkin.search.results import Integers
from nearkin.wording import counted, listing, quote

#: Every cell of every column is judged, so a feature gets less than the target.
_FEATURE_EFFORT = Effort(predictors=12, learning_rows=5000, patience=0.3, donors=10_000)
_TARGET_EFFORT = Effort(predictors=100, learning_rows=20_000, patience=0.6, donors=50_000)
_FOLDS = 5
_FEWEST_ROWS = 20  # that have a value, for a column to be judged by similar rows
_VOTERS = 30  # at least, since a few cannot show that a value is rare
_TARGET_K_FACTOR = 3  # telling how unlikely a label is takes more donors than telling the likeliest
_MOST_REASONS = 3
_SCORE_DIGITS = 4


def suspect_rows(table: Table, request: Request, top: int | None, step: Callable[[str], None]) -> Output:
    """The rows that are worth a look or, with ``top``, so many of the worst: one line for each."""
    reader, roles = ColumnReader(table), assign_roles(table, request)
    target = roles.special.get("target")
    cells = Cells.read(reader, roles, request, _read_target(reader, target, request) if target else None)
    ordinary, excesses = cells.without_extremes()
    ordinary = ordinary.on_even_scales()

    relations, found, short = Relations(ordinary), [], []
    # A wrong label must not cast doubt on the features of its row, so the target predicts none of them.
    features = np.arange(len(cells.names) - bool(target))
    for column, name in enumerate(cells.names):
        step(f"Checking {name} (column {column + 1} of {len(cells.names)})")
        if name == cells.entity:
            continue
        found += doubts.evident(cells, ordinary, column, excesses[:, column])
        if len(ordinary.known(column)) >= _FEWEST_ROWS:
            found.append(_by_similar_rows(ordinary, relations, column, features, name == target, top, request.seed))
        else:
            short.append(name)

    frame = _listed(table, pl.concat([doubts.NONE, *found]), roles.special, top)
    notes = [*cells.notes, *_not_checked(cells, target), _outcome(frame, table, top)]
    return Output(frame, cells.warnings + _too_short(short), notes)


def _read_target(reader: ColumnReader, name: str, request: Request) -> TypedColumn:
    column, task, _ = read_target(reader, name, request.task)
    if task == "classification" and column.type.kind != "category":
        return replace(column, values=as_text(column.values), type=ColumnType("category"))
    return column


def _by_similar_rows(
    cells: Cells, relations: Relations, column: int, features: Integers, is_target: bool, top: int | None, seed: int
) -> pl.DataFrame:
    """The doubts on one column. The target is judged by models that saw no label of the row's fold."""
    known, effort = cells.known(column), _TARGET_EFFORT if is_target else _FEATURE_EFFORT
    predictors = relations.strongest(column, features, known, effort.predictors)
    splits = [(known, known)]
    if is_target:
        folds = np.argsort(cells.matrix[known, column], kind="stable").argsort() % _FOLDS
        splits = [(known[folds != fold], known[folds == fold]) for fold in range(_FOLDS)]

    def blocks() -> Iterator[Votes]:
        for training, judged in splits:
            model = ColumnModel(cells, column, predictors, training, effort, seed)
            yield from model.votes(judged, max(model.k * (_TARGET_K_FACTOR if is_target else 1), _VOTERS))

    rows = np.concatenate([judged for _, judged in splits])
    of_labels = suspicion.of_target_labels if is_target else suspicion.of_other_labels
    judge = of_labels if cells.holds_labels(column) else suspicion.of_numbers
    odds, expected = judge(cells.matrix[rows, column], blocks())
    worst = np.argsort(-odds, kind="stable")[: np.sum(odds >= 1) if top is None else min(top, np.count_nonzero(odds))]
    return doubts.unlike_similar_rows(cells, column, rows[worst], odds[worst], expected[worst], predictors)


def _listed(table: Table, found: pl.DataFrame, special: dict[str, str], top: int | None) -> pl.DataFrame:
    """One line for each row, about its worst cell, with the reasons against its other suspect cells after that."""
    odds = pl.col("odds")
    found = found.sort("odds", "column", "row", descending=[True, False, False])
    found = found.unique(["row", "column"], keep="first", maintain_order=True)
    reasons = pl.col("reason").filter((odds >= 1) | (pl.int_range(pl.len()) == 0)).head(_MOST_REASONS).str.join(" ")
    lines = found.group_by("row", maintain_order=True).agg(pl.first("odds", "column", "expected"), reasons)
    lines = lines.head(lines.height if top is None else top).select(
        row=pl.col("row") + 1,
        finding=pl.when(pl.col("column") == pl.lit(special.get("target"), pl.String))
        .then(pl.lit("label"))
        .otherwise(pl.lit("outlier")),
        score=(odds / (1 + odds)).round(_SCORE_DIGITS),
        reason="reason",
        column="column",
        expected="expected",
    )
    cells = table.cells[lines["row"] - 1]
    cells.columns = names = unique_names([*lines.columns, *cells.columns])[lines.width :]
    ids = [names[table.cells.columns.index(special["id"])]] if "id" in special else []
    return lines.hstack(cells)[list(dict.fromkeys(["row", *ids, *lines.columns, *names]))]


def _too_short(names: list[str]) -> list[Finding]:
    message = (
        f"{listing([quote(name) for name in names])} could not be judged by similar rows, which takes at least "
        f"{_FEWEST_ROWS} values."
    )
    return [Finding("few_rows", message)] if names else []


def _not_checked(cells: Cells, target: str | None) -> list[str]:
    skipped = {**cells.set_aside, **({cells.entity: "identifier"} if cells.entity else {})}
    named = [f"{quote(name)} ({reason})" for name, reason in skipped.items()]
    notes = [f"Did not check {listing(named, 12)}."] if named else []
    if target and (gaps := len(cells.empty(len(cells.names) - 1))):
        notes.append(f"{quote(target)} is missing in {counted(gaps, 'row')}, of which only the features were checked.")
    return notes


def _outcome(frame: pl.DataFrame, table: Table, top: int | None) -> str:
    suspects = frame.filter(pl.col("score") >= 0.5)
    labels = int((suspects["finding"] == "label").sum())
    kinds = f": {counted(labels, 'label')} and {counted(len(suspects) - labels, 'outlier')}" * bool(labels)
    if top is not None:
        return f"Listed the worst {counted(len(frame), 'row')}. The score is 0.5 or more in {len(suspects):,}{kinds}."
    count = counted(len(suspects), "suspect row") if len(suspects) else "no suspect row"
    return f"Found {count} among {len(table):,}{kinds}. The list ends at a score of 0.5, and --top N goes further."
