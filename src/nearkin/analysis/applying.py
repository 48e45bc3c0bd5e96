"""Using a saved model on another table: evaluate and explain."""

from dataclasses import replace

from nearkin.analysis import checks
from nearkin.analysis.dataset import unlabelled
from nearkin.analysis.describing import summarize, used_column
from nearkin.analysis.evaluating import evaluation
from nearkin.analysis.explaining import explain_row, row_names
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import TableModel
from nearkin.analysis.scores import outcome_of
from nearkin.analysis.summary import Explanation, Summary, condensed
from nearkin.columns import Finding, Table, TableError
from nearkin.wording import counted


def evaluate(model: TableModel, table: Table) -> Summary:
    """Score a model on a table that has the target."""
    new = read_new_rows(model, table, with_target=True)
    test = new.labelled(model)
    outcome = replace(outcome_of(model.estimator, test.X, test.y), ranges=model.ranges(test.X))
    scored, doubts, asides = checks.score_and_check(model, test.X, outcome, seed=0)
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
