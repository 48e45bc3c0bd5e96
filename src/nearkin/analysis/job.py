"""A table that is read once for one request, and the fits that are made on parts of it."""

from collections.abc import Sequence
from dataclasses import replace

from nearkin.analysis.dataset import Dataset, labelled, require_complete
from nearkin.analysis.model import ESTIMATORS, TableModel
from nearkin.analysis.request import Request
from nearkin.analysis.roles import assign_roles, read_features
from nearkin.analysis.scores import Outcome, outcome_of, scikit_learn_name, score, scoring_name
from nearkin.analysis.splitting import Split, group_codes, split
from nearkin.analysis.summary import Score
from nearkin.analysis.target import read_target
from nearkin.auto.model import METRICS
from nearkin.columns import ColumnReader, Table
from nearkin.columns.prose import JUDGED_REASONS
from nearkin.search.metric import canonical_name
from nearkin.wording import counted, listing, quote


class Job:
    """``group`` and ``time`` name the columns that steer the split, or are None."""

    def __init__(self, table: Table, request: Request) -> None:
        metric = request.distance().get("metric")
        if metric and (metric := canonical_name(metric)) not in METRICS and not request.plain:
            raise ValueError(f"--metric {metric} needs --plain. An automatic model takes {listing(METRICS, 9)}.")
        roles, self.request, self.reader = assign_roles(table, request), request, ColumnReader(table)
        self.target = roles.special["target"]
        target, self.task, self.task_reason = read_target(self.reader, self.target, request.task)
        self.scoring = scoring_name(request.scoring, self.task)
        features, self.roles = read_features(self.reader, roles, request, target.values)
        self.group, self.time = self.roles.special.get("group"), self.roles.special.get("time")
        columns = {**features.columns, self.target: target}
        for name, read in ((self.time, self.reader.read), (self.group, self.reader.labels)):
            if name is not None and name not in features.used:
                columns[name] = read(name)
        self.data = labelled(table, replace(features, columns=columns), features.columns, self.target, self.task)
        if request.plain:
            require_complete(table, self.data.X.select(features.used), self.data.rows)

    def split(self, group: str | None, time: str | None) -> Split:
        return split(self.data, self.request, self.task, group, time)

    def fit(self, part: Dataset, group: str | None, features: Sequence[str] | None = None) -> TableModel:
        """Fit on the columns that were chosen for the whole table or, if they are given, on these."""
        request, groups = self.request, group_codes(part, group)
        X = part.X
        if features is not None:  # whether a text is of use is for each fit to find
            texts = {name: why for name, why in (X.set_aside or {}).items() if why in JUDGED_REASONS}
            X = replace(X.select(features), set_aside=texts)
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
            feature_weights={name: weight for name, weight in self.roles.weights.items() if name in X.columns} or None,
            keep=X.used if request.features else None,
            random_state=request.seed,
            device=request.device,
            **request.distance(),
            **({"weights": request.weights} if request.weights else {}),
        )
        # Within a single group, the choices can only be made on random rows.
        estimator.fit(X, part.y, groups=groups if groups is not None and groups.any() else None)
        return TableModel.of(estimator, part, self.target, self.roles.special.get("id"))

    def outcome(self, model: TableModel, test: Dataset) -> Outcome:
        return outcome_of(model.estimator, test.X, test.y, group_codes(test, self.group))

    def score(self, outcome: Outcome, about: str) -> Score:
        return score(outcome, self.scoring, about, self.request.seed)[0]
