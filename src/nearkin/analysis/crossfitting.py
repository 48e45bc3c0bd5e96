"""A prediction for every row of the training file, each by a model that was fitted without that row."""

from collections.abc import Callable

import numpy as np
import polars as pl

from nearkin.analysis.job import Job
from nearkin.analysis.model import RANGE_COVERAGE, TableModel
from nearkin.analysis.output import Output
from nearkin.analysis.predicting import PROBABILITY, beside_cells, far_rows, predicted, range_notes
from nearkin.analysis.scores import class_names
from nearkin.analysis.splitting import group_codes
from nearkin.auto.sample import Sample, deal_folds
from nearkin.search.results import Integers
from nearkin.wording import counted, quote

#: A table with more rows than this is cut in two. A model of half of it is then nearly as good as one of all.
_LARGE_TABLE = 50_000
_FOLDS = 5


def held_out_predictions(job: Job, tested: TableModel, progress: Callable[[str], None]) -> Output:
    """The table with the columns of ``predict``. Rows without a target are predicted by the ``tested`` model."""
    data, table = job.data, job.data.table
    folds, how = _folds(job, tested)
    n_folds, parts = int(folds.max()) + 1, []
    for fold in range(n_folds):
        progress(f"Predicting part {fold + 1} of {n_folds} from the other rows")
        held, model = (
            np.flatnonzero(folds == fold),
            job.fit(data.take(np.flatnonzero(folds != fold)), job.group, tested.features),
        )
        parts.append(predicted(model, data.X.take(held), RANGE_COVERAGE).with_columns(row=data.rows[held]))
    if len(others := np.setdiff1d(np.arange(len(table)), data.rows)):
        parts.append(predicted(tested, data.whole.take(others), RANGE_COVERAGE).with_columns(row=others))
    # A model that never met a rare class gives it no chance.
    figures = ["low", "high"] if job.task == "regression" else PROBABILITY + class_names(np.unique(data.y))
    results = (
        pl.concat(parts, how="diagonal")
        .sort("row")
        .select("prediction", *(pl.selectors.by_name(name).fill_null(0) for name in figures), "far")
    )
    frame, notes = beside_cells(table, results)
    note = f"The rows were cut into {counted(n_folds, 'part')}{how}, and each part was predicted from the others."
    return Output(frame, far_rows(results, table), [note, *range_notes(tested, RANGE_COVERAGE), *notes])


def _folds(job: Job, tested: TableModel) -> tuple[Integers, str]:
    """Each labelled row's fold, and a phrase for how they were made. Groups, and copies of a record, stay together."""
    data, given = job.data, group_codes(job.data, job.group)
    table, rows = tested.estimator.schema_.match(data.X), np.arange(len(data))
    groups = Sample.of(table, rows, data.y, 0, given if given is not None and given.any() else None).groups
    count = min(_FOLDS if len(data) <= _LARGE_TABLE else 2, len(np.unique(groups)))
    how = f", each with whole groups of {quote(job.group)}" if job.group else ""
    if job.time is not None:
        # Rows that are near in time resemble each other, so a part is one period. A group goes with its first row.
        moments = pl.DataFrame({"rank": data.values(job.time).rank("min").fill_null(0), "group": groups})
        starts = moments.select(pl.col("rank").min().over("group").rank("min")).to_series().to_numpy()
        if (periods := (starts.astype(np.int64) - 1) * count // len(data)).any():
            return np.unique(periods, return_inverse=True)[1], f" by {quote(job.time)}{how}"
    return deal_folds(groups, count, np.random.default_rng(job.request.seed), data.y), how
