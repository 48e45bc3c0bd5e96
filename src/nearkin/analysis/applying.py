"""Using a saved model on another table: predict, evaluate and explain."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from nearkin.analysis import checks
from nearkin.analysis.dataset import unlabelled
from nearkin.analysis.describing import summarize, used_column
from nearkin.analysis.evaluating import evaluation
from nearkin.analysis.explaining import explain_row, row_names
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import TableModel
from nearkin.analysis.output import Output
from nearkin.analysis.scores import outcome_of
from nearkin.analysis.summary import Explanation, Summary, condensed
from nearkin.columns import Finding, Table, TableError
from nearkin.columns.names import unique_names
from nearkin.search.threads import spans
from nearkin.wording import counted, quote

_BATCH = 50_000


def predict(model: TableModel, table: Table, progress: Callable[[int], None] = lambda rows: None) -> Output:
    """Every row of the table as it was typed, with its prediction and, for classes, their probabilities."""
    new, estimator, batches = read_new_rows(model, table, with_target=False), model.estimator, []
    for span in spans(len(table), _BATCH):
        X = new.X.take(span)
        if model.task == "regression":
            batches.append(pl.DataFrame({"prediction": estimator.predict(X)}))
        else:
            labels, probabilities = estimator.predict_with_proba(X)
            chances = {f"probability_{name}": p for name, p in zip(estimator.classes_, probabilities.T, strict=True)}
            batches.append(pl.DataFrame({"prediction": labels} | chances))
        progress(len(X))
    results, notes = pl.concat(batches), [*new.notes, *filter(None, [model.decision()])]
    results.columns = unique_names([*table.cells.columns, *results.columns])[table.cells.width :]
    if results.columns[0] != "prediction":
        notes = [*notes, f'{table.source} has a column "prediction", so the new one is {quote(results.columns[0])}.']
    doubts, asides = checks.training_rows(model, new.X, table)
    return Output(table.cells.hstack(results), condensed(doubts + new.warnings), notes + asides)


def evaluate(model: TableModel, table: Table) -> Summary:
    """Score a model on a table that has the target."""
    new = read_new_rows(model, table, with_target=True)
    test = new.labelled(model)
    outcome = replace(outcome_of(model.estimator, test.X, test.y), ranges=model.ranges(test.X))
    scored, doubts, asides = checks.judge(model, test.X, outcome, seed=0)
    result = evaluation(model, outcome, scored, seed=0)
    types = model.types
    return summarize(
        model,
        test,
        columns=[used_column(model, test, name) for name in model.header if name in types],
        task_reason="as the model was fitted",
        split=f"Trained on {counted(len(model.rows), 'row')} and tested on the {len(test):,} of {table.source}.",
        test=result,
        warnings=doubts + checks.missed_classes(result, model.target) + new.warnings + unlabelled(test, model.target),
        notes=[*table.notes, *new.notes, *asides],
    )


def explain(model: TableModel, table: Table, row: int, most: int | None) -> tuple[Explanation, list[Finding]]:
    """Explain the prediction for one row, counted from 1, by at most ``most`` neighbours."""
    if not 1 <= row <= len(table):
        raise ValueError(f"--row is {row}, but {table.source} has rows 1 to {len(table):,}.")
    # The whole table is read, since other rows settle decimal marks and the order of dates.
    try:
        new = read_new_rows(model, table, with_target=True)
        actual = new.whole.columns[model.target].values[row - 1]
    except TableError:
        new, actual = read_new_rows(model, table, with_target=False), None
    name = row_names([row - 1], None if new.ids is None else new.ids[row - 1 : row])[0]
    X, types = new.X.take([row - 1]), model.types
    odd = [
        column
        for column, cell in X.frame.row(0, named=True).items()
        if cell is None or (isinstance(cell, str) and cell not in types[column].labels)
    ]
    warnings = [warning for warning in new.warnings if warning.column in odd or warning.code == "other_scale"]
    if model.estimator.is_training_row(X)[0]:
        message = (
            "This row equals a training row in every column that the model uses. That row votes too, so the "
            "prediction is no test of the model."
        )
        warnings.insert(0, Finding("training_rows", message))
    return explain_row(model, X, name, actual, most), condensed(warnings)
