"""The main job: fit on one part of a table, and score on rows that no choice has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nearkin.analysis import checks
from nearkin.analysis.dataset import Dataset, labelled, remarks, require_complete, unlabelled
from nearkin.analysis.describing import column_summaries, curve, evidence, summarize
from nearkin.analysis.matching import read_new_rows
from nearkin.analysis.model import ESTIMATORS, TableModel
from nearkin.analysis.request import Request
from nearkin.analysis.roles import assign_roles
from nearkin.analysis.scores import Outcome, evaluation, outcome_of, scikit_learn_name, score, scoring_name
from nearkin.analysis.splitting import group_codes, split
from nearkin.analysis.summary import Evidence, Score, Summary
from nearkin.analysis.target import read_target
from nearkin.columns import ColumnReader, Table
from nearkin.wording import counted, listing, quote


@dataclass(frozen=True, eq=False)
class Fit:
    """What ``fit`` made. ``model`` and ``evidence`` are None unless they were asked for."""

    summary: Summary
    model: TableModel | None
    evidence: Evidence | None


def fit(
    table: Table,
    request: Request,
    test_file: Callable[[Sequence[str]], Table] | None = None,
    *,
    keep_model: bool = False,
    keep_evidence: bool = False,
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
    progress : callable
        Is told of each step as it starts.

    Returns
    -------
    Fit
    """
    job = _Job(table, request)
    data, target = job.data, job.target
    if test_file is None:
        train, test, how = split(data, job.roles, request, job.task)
    else:
        train, test_table = data, test_file([target, *job.roles.features])

    progress(f"Fitting on {counted(len(train), 'row')}")
    model = job.fit(train, job.roles.features)
    used = model.X.columns
    warnings, notes = remarks(table, data.columns, [target, *used])
    warnings += unlabelled(data, target)
    ids = table.cells[model.id] if model.id else None
    if test_file is not None:
        new = read_new_rows(model, test_table, with_target=True)
        test, ids, how = new.labelled(model), new.ids, f"those of {test_table.source}"
        warnings, notes = warnings + new.warnings + unlabelled(test, target), notes + new.notes

    progress(f"Testing on {counted(len(test), 'row')}")
    outcome = job.outcome(model, test)
    scores, doubts = checks.judge(model, test.X, outcome, request.seed)
    leaks, without = checks.leaking_columns(model.X, train.y, job.task, request.seed), None
    if leaks and len(leaks) < len(used):
        progress(f"Fitting without {listing([quote(name) for name in leaks])}")
        without = job.score_without(leaks, train, test, used)
        scores.append(without)
    result = evaluation(outcome, scores)
    doubts = checks.leak_warnings(leaks, target, without) + doubts
    if job.task == "classification":
        doubts += checks.rare_classes(data.y, target) + checks.missed_classes(result, target)

    final = model if keep_model else None
    if keep_model and train is not data:
        progress(f"Refitting on all {len(data):,} rows")
        final = job.fit(data, used, keep=used)
        notes.append(f"After the test, the saved model was refitted on all {len(data):,} rows: {final.describe()}")
    summary = summarize(
        model,
        data,
        columns=column_summaries(model, data, job.roles),
        task_reason=job.task_reason,
        split=f"Trained on {counted(len(train), 'row')} and tested on {len(test):,} that no choice has seen: {how}.",
        test=result,
        warnings=doubts + warnings,
        notes=notes,
        curve=None if request.k else curve(model),
    )
    return Fit(summary, final, evidence(model, test, outcome, ids) if keep_evidence else None)


class _Job:
    """A table read for one request, and how to fit and apply estimators to parts of it."""

    def __init__(self, table: Table, request: Request) -> None:
        self.request, self.roles = request, assign_roles(table, request)
        self.target = self.roles.special["target"]
        reader = ColumnReader(table)
        target, self.task, self.task_reason = read_target(reader, self.target, request.task)
        self.scoring = scoring_name(request.scoring, self.task)
        columns = {name: reader.read(name) for name in self.roles.features} | {self.target: target}
        for role, read in (("time", reader.read), ("group", reader.labels)):
            if (name := self.roles.special.get(role)) is not None and name not in columns:
                columns[name] = read(name)
        self.data = labelled(table, columns, self.roles.features, self.target, self.task)
        if request.plain:
            filled = [values.name for values in self.data.X if values.count()]  # an empty column is set aside
            require_complete(table, self.data.X[:, filled], self.data.rows)

    def fit(self, part: Dataset, features: list[str], keep: list[str] | None = None) -> TableModel:
        request = self.request
        if request.k and request.k > len(part):
            raise ValueError(f"--k is {request.k:,}, but there are only {counted(len(part), 'training row')}.")
        if (part.y == part.y[0]).all():
            raise ValueError(
                f"In the training rows, {quote(self.target)} is always {quote(part.y[0])}. Split otherwise."
            )
        estimator = ESTIMATORS[self.task, request.plain](
            scoring=scikit_learn_name(self.scoring),
            n_neighbors=request.k,
            algorithm=request.algorithm,
            feature_weights={name: self.roles.weights[name] for name in features if name in self.roles.weights} or None,
            keep=keep or (features if request.features else None),
            random_state=request.seed,
            device=request.device,
            **request.distance(),
            **({"weights": request.weights} if request.weights else {}),
        )
        estimator.fit(part.X[:, features], part.y, groups=group_codes(part, self.roles))
        return TableModel.of(estimator, part, self.target, self.roles.special.get("id"), self.scoring)

    def outcome(self, model: TableModel, test: Dataset) -> Outcome:
        return outcome_of(model.estimator, test.X, test.y, model.y, self.scoring, group_codes(test, self.roles))

    def score_without(self, leaks: list[str], train: Dataset, test: Dataset, used: list[str]) -> Score:
        others = [name for name in used if name not in leaks]
        outcome = self.outcome(self.fit(train, others, keep=others), test)
        return score(outcome, self.scoring, f"without {listing(leaks, 3)}", self.request.seed)[0]
