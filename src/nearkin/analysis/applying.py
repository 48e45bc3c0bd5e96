"""Using a saved model on another table: predict, evaluate and explain."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from nearkin.analysis import checks
from nearkin.analysis.dataset import unlabelled
from nearkin.analysis.describing import summarize, used_column
from nearkin.analysis.explaining import explain_row, row_names
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import TableModel
from nearkin.analysis.scores import evaluation, outcome_of
from nearkin.analysis.summary import Explanation, Finding, Summary
from nearkin.columns import Table, TableError
from nearkin.columns.names import unique_names
from nearkin.wording import counted, quote

_BATCH = 50_000


@dataclass(frozen=True, eq=False)
class Output:
    """A table of results, and what the user should know about it."""

    frame: pl.DataFrame
    warnings: list[Finding]
    notes: list[str]


def predict(model: TableModel, table: Table, progress: Callable[[int], None] = lambda rows: None) -> Output:
    """Every row of the table as it was typed, with its prediction and, for classes, their probabilities."""
    new, estimator, batches = read_new_rows(model, table, with_target=False), model.estimator, []
    for X in new.X.iter_slices(_BATCH):
        if model.task == "regression":
            batches.append(pl.DataFrame({"prediction": estimator.predict(X)}))
        else:
            labels, probabilities = estimator.predict_with_proba(X)
            chances = {f"probability_{name}": p for name, p in zip(estimator.classes_, probabilities.T, strict=True)}
            batches.append(pl.DataFrame({"prediction": labels} | chances))
        progress(X.height)
    results, notes = pl.concat(batches), new.notes
    results.columns = unique_names([*table.cells.columns, *results.columns])[table.cells.width :]
    if results.columns[0] != "prediction":
        notes = [*notes, f'{table.source} has a column "prediction", so the new one is {quote(results.columns[0])}.']
    return Output(table.cells.hstack(results), new.warnings, notes)


def evaluate(model: TableModel, table: Table) -> Summary:
    """Score a model on a table that has the target."""
    new = read_new_rows(model, table, with_target=True)
    test = new.labelled(model)
    outcome = outcome_of(model.estimator, test.X, test.y, model.y, model.scoring)
    scores, doubts = checks.judge(model, test.X, outcome, seed=0)
    result = evaluation(outcome, scores)
    return summarize(
        model,
        test,
        columns=[used_column(model, test, name) for name in model.header if name in model.types],
        task_reason="as the model was fitted",
        split=f"Trained on {counted(len(model.y), 'row')} and tested on the {len(test):,} of {table.source}.",
        test=result,
        warnings=doubts + checks.missed_classes(result, model.target) + new.warnings + unlabelled(test, model.target),
        notes=new.notes,
    )


def explain(model: TableModel, table: Table, row: int, most: int | None) -> tuple[Explanation, list[Finding]]:
    """Explain the prediction for one row, counted from 1, by at most ``most`` neighbours."""
    if not 1 <= row <= len(table):
        raise ValueError(f"--row is {row}, but {table.source} has rows 1 to {len(table):,}.")
    # The whole table is read, since other rows settle decimal marks and the order of dates.
    try:
        new = read_new_rows(model, table, with_target=True)
        actual = new.columns[model.target].values[row - 1]
    except TableError:
        new, actual = read_new_rows(model, table, with_target=False), None
    name = row_names([row - 1], None if new.ids is None else new.ids[row - 1 : row])[0]
    cells = new.X.row(row - 1, named=True)
    odd = [
        column
        for column, cell in cells.items()
        if cell is None or (isinstance(cell, str) and cell not in model.types[column].labels)
    ]
    warnings = [warning for warning in new.warnings if warning.column in odd or warning.code == "other_scale"]
    return explain_row(model, new.X[row - 1], name, actual, most), warnings
