"""Listing the rows of a table that are likely to have a wrong cell."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.analysis.cleaning import doubts, suspicion
from nearkin.analysis.cleaning.cells import Cells
from nearkin.analysis.cleaning.donors import ColumnModel, Effort, for_columns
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
_FEATURE_EFFORT = Effort(predictors=12, learning_rows=5000, patience=0.3, pairs=8 * 10**8)
_TARGET_EFFORT = Effort(predictors=100, learning_rows=20_000, patience=0.6, pairs=6 * 10**8)
_TARGET_FOLDS, _FEATURE_FOLDS = 5, 3
#: In a smaller table, one odd row can bend a feature's metric until it looks ordinary, so features get folds too.
_FEWEST_ROWS_WITHOUT_FOLDS = 1500
_FEWEST_ROWS = 20  # that have a value, for a column to be judged by similar rows
#: Telling how unlikely a value is takes more donors than telling the likeliest one.
_FEATURE_VOTERS, _FEWEST_TARGET_VOTERS, _TARGET_K_FACTOR = 30, 50, 3
#: Cells with these odds are not suspect alone. If a row has several, a part of the odds of each adds up.
_ODD_CELL_ODDS, _FEWEST_ODD_CELLS, _ODD_CELL_WEIGHT = 0.15, 4, 0.7
_MOST_REASONS = 3
_SCORE_DIGITS = 4


def suspect_rows(table: Table, request: Request, top: int | None, step: Callable[[str], None]) -> Output:
    """The rows that are worth a look or, with ``top``, so many of the worst: one line for each."""
    reader, roles = ColumnReader(table), assign_roles(table, request)
    target = roles.special.get("target")
    cells = Cells.read(reader, roles, request, _read_target(reader, target, request) if target else None)
    ordinary, excesses = cells.without_extremes()
    ordinary = ordinary.on_even_scales()

    relations = Relations(ordinary)
    # A wrong label must not cast doubt on the features of its row, so the target predicts none of them.
    features = np.arange(len(cells.names) - bool(target))
    columns = [column for column, name in enumerate(cells.names) if name != cells.entity]
    short = [column for column in columns if len(ordinary.known(column)) < _FEWEST_ROWS]

    def doubts_on(column: int) -> pl.DataFrame:
        found = doubts.evident(cells, ordinary, column, excesses[:, column])
        if column not in short:
            found.append(_by_similar_rows(ordinary, relations, column, features, top))
        return pl.concat(found)

    found = for_columns(doubts_on, columns[::-1], "Checking", step)  # the target takes longest, so it starts first
    frame = _with_cells(_worst_rows(pl.concat([doubts.NONE, *found]), target, top), table, roles.special.get("id"))
    notes = [*cells.notes, *_not_checked(cells, target), _outcome(frame, table, top)]
    return Output(frame, cells.warnings + _too_short([cells.names[column] for column in short]), notes)


def _read_target(reader: ColumnReader, name: str, request: Request) -> TypedColumn:
    column, task, _ = read_target(reader, name, request.task)
    if task == "classification" and column.type.kind != "category":
        return replace(column, values=as_text(column.values), type=ColumnType("category"))
    return column


def _by_similar_rows(
    cells: Cells, relations: Relations, column: int, features: Integers, top: int | None
) -> pl.DataFrame:
    """The doubts on one column. The target is judged by models that saw no label of the row's fold."""
    known, is_target = cells.known(column), column not in features
    effort = _TARGET_EFFORT if is_target else _FEATURE_EFFORT
    predictors = relations.strongest(column, features, known, effort.predictors)
    splits = [(known, known)]
    if is_target or len(known) < _FEWEST_ROWS_WITHOUT_FOLDS:
        n_folds = _TARGET_FOLDS if is_target else _FEATURE_FOLDS
        folds = np.argsort(cells.matrix[known, column], kind="stable").argsort() % n_folds
        splits = [(known[folds != fold], known[folds == fold]) for fold in range(n_folds)]

    def blocks() -> Iterator[Votes]:
        for training, judged in splits:
            model = ColumnModel(cells, column, predictors, training, len(judged), effort)
            if len(splits) > 1 and not is_target:
                model.add_donors(judged)
            k = max(_TARGET_K_FACTOR * model.k, _FEWEST_TARGET_VOTERS) if is_target else _FEATURE_VOTERS
            yield from model.votes(judged, k)

    rows = np.concatenate([judged for _, judged in splits])
    of_labels = suspicion.of_target_labels if is_target else suspicion.of_other_labels
    judge = of_labels if cells.holds_labels(column) else suspicion.of_numbers
    odds, expected = judge(cells.matrix[rows, column], blocks())
    count = max(np.count_nonzero(odds >= _ODD_CELL_ODDS), min(top or 0, np.count_nonzero(odds)))
    worst = np.argsort(-odds, kind="stable")[:count]
    return doubts.unlike_similar_rows(cells, column, rows[worst], odds[worst], expected[worst], predictors)


def _worst_rows(found: pl.DataFrame, target: str | None, top: int | None) -> pl.DataFrame:
    """One line for each row, about its worst cell. The reasons against its other suspect cells follow that one's."""
    odds, is_label = pl.col("odds"), pl.col("column").eq_missing(pl.lit(target, pl.String))
    found = found.sort("odds", "column", "row", descending=[True, False, False])
    is_odd = (odds >= _ODD_CELL_ODDS) & ~is_label
    adds_up = is_odd & (is_odd.sum() >= _FEWEST_ODD_CELLS)
    is_told = (odds >= 1) | adds_up | (odds == odds.max())
    lines = (
        found.unique(["row", "column"], keep="first", maintain_order=True)
        .group_by("row", maintain_order=True)
        .agg(
            finding=pl.when(is_label.first()).then(pl.lit("label")).otherwise(pl.lit("outlier")),
            odds=pl.max_horizontal(odds.first(), odds.filter(adds_up).clip(upper_bound=1).sum() * _ODD_CELL_WEIGHT),
            reason=pl.col("reason").filter(is_told).head(_MOST_REASONS).str.join(" "),
            column=pl.first("column"),
            expected=pl.first("expected"),
        )
        .sort("odds", descending=True, maintain_order=True)
    )
    lines = lines.filter(odds >= 1) if top is None else lines.head(top)
    score = (odds / (1 + odds)).round(_SCORE_DIGITS).alias("score")
    return lines.select(pl.col("row") + 1, "finding", score, "reason", "column", "expected")


def _with_cells(lines: pl.DataFrame, table: Table, id: str | None) -> pl.DataFrame:
    """The lines with their rows' cells. The id stands beside the row's number."""
    cells = table.cells[lines["row"] - 1]
    cells.columns = names = unique_names([*lines.columns, *cells.columns])[lines.width :]
    ids = [] if id is None else [names[table.cells.columns.index(id)]]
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
