"""The main job: fit on one part of a table, and score on the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from nearkin.analysis import checks, retests
from nearkin.analysis.crossfitting import held_out_predictions
from nearkin.analysis.dataset import remarks, unlabelled, unreadable_set_aside
from nearkin.analysis.describing import column_summaries, curve, summarize
from nearkin.analysis.evaluating import evaluation
from nearkin.analysis.evidence import evidence
from nearkin.analysis.job import Job
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import TableModel
from nearkin.analysis.output import Output
from nearkin.analysis.request import Request
from nearkin.analysis.scores import Scored
from nearkin.analysis.summary import Evidence, Summary
from nearkin.columns import Table
from nearkin.wording import counted


@dataclass(frozen=True, eq=False)
class Fit:
    """What ``fit`` made. ``model``, ``evidence`` and ``predictions`` are None unless they were asked for."""

    summary: Summary
    model: TableModel | None
    evidence: Evidence | None
    predictions: Output | None = None


def fit(
    table: Table,
    request: Request,
    test_file: Callable[[Sequence[str]], Table] | None = None,
    *,
    keep_model: bool = False,
    keep_evidence: bool = False,
    keep_predictions: bool = False,
    progress: Callable[[str], None] = lambda step: None,
) -> Fit:
    """Fit a model to a table, and evaluate it.

    Parameters
    ----------
    table : Table
    request : Request
    test_file : callable, optional
        Reads the rows to test on, given the names of the columns. Without it, a part of ``table`` is held back.
    keep_model : bool
        Whether to make the model for later use, fitted on all rows of ``table``.
    keep_evidence : bool
        Whether to gather what the report draws.
    keep_predictions : bool
        Whether to predict each row of ``table`` by a model that did not see it.
    progress : callable
        Is told of each step as it starts.

    Returns
    -------
    Fit
    """
    job = Job(table, request)
    tested = _test(job, test_file, keep_evidence, progress)
    assert tested.model is not None
    if keep_predictions:
        tested = replace(tested, predictions=held_out_predictions(job, tested.model, progress))
    if not keep_model:
        return replace(tested, summary=replace(tested.summary, weights_of="tested model"), model=None)
    if test_file is not None:  # the tested model has all rows of the table already
        return tested
    assert tested.model is not None
    summary, features = tested.summary, tested.model.features
    tested = replace(tested, model=None)  # its rows would otherwise stay in memory beside those of the next
    progress(f"Refitting on all {len(job.data):,} rows")
    final = job.fit(job.data, job.group, features)
    note = f"After the test, the saved model was refitted on all {len(job.data):,} rows."
    note = f"{note} {final.describe(said=summary.model)}".rstrip()
    weights = final.estimator.feature_weights_
    columns = [replace(old, weight=weights[old.name]) if old.name in features else old for old in summary.columns]
    return replace(tested, summary=replace(summary, columns=columns, notes=[*summary.notes, note]), model=final)


def _test(
    job: Job, test_file: Callable[[Sequence[str]], Table] | None, keep_evidence: bool, progress: Callable[[str], None]
) -> Fit:
    """Fit on the training part, and score on the test part."""
    data, target, table, request = job.data, job.target, job.data.table, job.request
    if test_file is None:
        train, test, how = job.split(job.group, job.time)
    else:
        train, test_table = data, test_file([target, *job.roles.features])

    progress(f"Fitting on {counted(len(train), 'row')}")
    model = job.fit(train, job.group)
    warnings, notes = remarks(
        table, data.whole.select(name for name, found in model.types.items() if found.kind != "text")
    )
    warnings += unreadable_set_aside(data.X) + unlabelled(data, target)
    notes, ids = [*table.notes, *notes], table.cells[model.id] if model.id else None
    if test_file is not None:
        new = read_new_rows(model, test_table, with_target=True)
        test, ids, how = new.labelled(model), new.ids, f"those of {test_table.source}"
        warnings, notes = warnings + new.warnings + unlabelled(test, target), [*notes, *test_table.notes, *new.notes]

    progress(f"Testing on {counted(len(test), 'row')}")
    outcome = replace(job.outcome(model, test), ranges=model.ranges(test.X))
    held_whole = f", each with a new {job.group}" if job.group and test_file is None else ""
    (scores, first), doubts, asides = checks.score_and_check(model, test.X, outcome, request.seed, held_whole)
    if test_file is None:
        further = [retests.on_known_entities(job, model, progress)]
        further.append(retests.on_latest_rows(job, model, scores[0], progress))
    else:
        unseen = retests.on_new_entities(job, new, test, outcome)
        scores, doubts, further = unseen.scores + scores, doubts + unseen.warnings, []
        first = unseen.outcome or first
    leaks = retests.without_leaks(job, model, train, test, progress)
    scores += [score for retest in (*further, leaks) for score in retest.scores]
    result = evaluation(model, outcome, Scored(scores, first), request.seed)
    doubts = [warning for retest in (leaks, *further) for warning in retest.warnings] + doubts
    if job.task == "classification":
        doubts += checks.rare_classes(data.y, target) + checks.missed_classes(result, target)

    summary = summarize(
        model,
        data,
        columns=column_summaries(model, data, job.roles, job.reader),
        task_reason=job.task_reason,
        split=f"Trained on {counted(len(train), 'row')}, and tested on {counted(len(test), 'other')}: {how}.",
        test=result,
        warnings=doubts + warnings,
        notes=notes + asides,
        curve=None if request.k else curve(model),
    )
    return Fit(summary, model, evidence(model, train, test, outcome, ids) if keep_evidence else None)
