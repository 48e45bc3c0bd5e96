"""Further scores, for the cases in which one test would mislead. Each gives its scores and its warnings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.analysis import checks
from nearkin.analysis.dataset import Dataset
from nearkin.analysis.job import Job
from nearkin.analysis.matching import NewRows
from nearkin.analysis.model import TableModel
from nearkin.analysis.scores import Outcome, is_loss
from nearkin.analysis.summary import Score
from nearkin.columns import ColumnReader, Finding
from nearkin.wording import counted, listing, quote

Progress = Callable[[str], None]

#: A date carries a model if it is the heaviest column, or has this share of the distance.
_CARRYING_WEIGHT = 0.15


class Retest(NamedTuple):
    scores: list[Score]
    warnings: list[Finding]
    outcome: Outcome | None = None  # of the rows that were scored, if their score is to come first


def without_leaks(job: Job, model: TableModel, train: Dataset, test: Dataset, progress: Progress) -> Retest:
    """The score without the columns that predict the target almost alone."""
    leaks = checks.leaking_columns(train.X.select(model.features).frame, train.y, job.task, job.request.seed)
    others, without = [name for name in model.features if name not in leaks], None
    if leaks and others:
        progress(f"Fitting without {listing([quote(name) for name in leaks])}")
        without = job.score(job.outcome(job.fit(train, job.group, others), test), f"without {listing(leaks, 3)}")
    return Retest([without] if without else [], checks.leak_warnings(leaks, job.target, without))


def on_known_entities(job: Job, model: TableModel, progress: Progress) -> Retest:
    """Where entities were held out whole unasked, the score that ignoring them gives: that on their further rows."""
    name = job.roles.entity
    if name is None or job.request.group:
        return Retest([], [])
    if name in model.features:
        message = f"{_entities(job, name)} As the model uses it, the score holds only for those that it knows."
        return Retest([], [Finding("repeated_entities", message, name)])
    progress(f"Fitting with {quote(name)} on both sides of the split")
    train, test, _ = job.split(None, job.time)
    # One column for each entity would be too many for the textbook method.
    features = [*model.features, name] if name in train.X.columns and not job.request.plain else model.features
    known = job.score(job.outcome(job.fit(train, None, features), test), f"on rows whose {name} is known from training")
    message = (
        f"{_entities(job, name)} The model does not use it, and was first tested on ones that it had never seen. On "
        f"further rows of those that it has seen, {checks.in_sentence(known)}."
    )
    if name in train.X.columns:
        message += f" To fit a model for such rows, add --feature-weight {quote(f'{name}=1')}."
    return Retest([known], [Finding("repeated_entities", message, name)])


def on_new_entities(job: Job, new: NewRows, test: Dataset, outcome: Outcome) -> Retest:
    """Where a file of test rows shares entities with the training rows, the score on its other entities."""
    name = job.group or job.roles.entity
    if name is None or name not in new.places:
        return Retest([], [])
    trained = job.reader.labels(name).take(job.data.rows).learned()
    entities = ColumnReader(new.table).labels(new.places[name], trained).values.gather(test.rows)
    is_new = ~entities.is_in(trained.labels).fill_null(False).to_numpy()
    if is_new.all():
        return Retest([], [])
    message = f"In {counted(int(np.sum(~is_new)), 'test row')}, the {quote(name)} also has training rows."
    if is_new.sum() < checks.FEWEST_UNSEEN:
        return Retest([], [Finding("repeated_entities", f"{message} The score says little about new ones.", name)])
    outcome = outcome.take(is_new)
    unseen = job.score(outcome, f"on the {is_new.sum():,} test rows whose {name} is new")
    message += f" On the others, {checks.in_sentence(unseen)}."
    return Retest([unseen], [Finding("repeated_entities", message, name)], outcome)


def on_latest_rows(job: Job, model: TableModel, headline: Score, progress: Progress) -> Retest:
    """A random test row has training rows from the days on both sides of it. A future row will not."""
    weights = model.estimator.feature_weights_
    dates = [name for name in model.features if model.types[name].kind == "date"]
    name = max(dates, key=weights.__getitem__, default=None)
    if job.time or name is None or weights[name] < min(_CARRYING_WEIGHT, max(weights.values())):
        return Retest([], [])
    progress(f"Fitting without the latest rows by {quote(name)}")
    try:
        train, test, _ = job.split(job.group, name)
        outcome = job.outcome(job.fit(train, job.group, model.features), test)
    except ValueError:
        message = f"The model leans on {quote(name)}, and its earlier rows are too few or too alike for a test by time."
        return Retest([], [Finding("later_rows", f"{message} The score may not hold for later rows.", name)])
    latest = job.score(outcome, f"on the {len(test):,} latest rows by {name}")
    if not (latest.low > headline.value if is_loss(latest.name) else latest.high < headline.value):
        return Retest([latest], [])
    message = (
        f"The model leans on {quote(name)}, and the test rows lie between the training rows in time. On the latest "
        f"rows, by a model of the earlier ones, {checks.in_sentence(latest)}. Expect "
        "that for future rows. --time makes it the test."
    )
    return Retest([latest], [Finding("later_rows", message, name)])


def _entities(job: Job, name: str) -> str:
    values = job.reader.labels(name).values.gather(job.data.rows).drop_nulls()
    return (
        f"{quote(name)} seems to name people or things that have several rows each: "
        f"{values.n_unique():,} of them in {len(values):,} rows."
    )
