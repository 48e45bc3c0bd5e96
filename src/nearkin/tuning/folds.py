"""Fitting a family of candidates on one fold, and scoring them all."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import _safe_indexing, get_tags

from nearkin.neighbors.supervised import LeakError
from nearkin.neighbors.tunable import Tunable
from nearkin.search.results import Integers
from nearkin.tuning.candidates import Family, Variant, earlier_steps, last_step, with_settings
from nearkin.tuning.predictions import Prediction, predict_all
from nearkin.tuning.replay import Part
from nearkin.tuning.scoring import CandidateScorer, Scorer


class Data(NamedTuple):
    """The rows and targets, with the further arguments of ``fit`` and of each scorer."""

    X: Any
    y: Any
    fit_arguments: Mapping[str, Any]
    score_arguments: Mapping[str, Mapping[str, Any]]

    @property
    def n_rows(self) -> int:
        return _length(self.X)

    def take(self, rows: Integers, columns: Integers | None) -> "Data":
        """Some of the rows. ``columns`` are the training rows, where X is a matrix of distances."""

        def cut(arguments: Mapping[str, Any]) -> dict[str, Any]:
            return {
                name: _take(value, rows) if _length(value) == self.n_rows else value
                for name, value in arguments.items()
            }

        X = _take(self.X, rows)
        if columns is not None:
            X = (X if issparse(X) else np.asarray(X))[:, columns]
        scoring = {name: cut(arguments) for name, arguments in self.score_arguments.items()}
        return Data(X, _take(self.y, rows), cut(self.fit_arguments), scoring)

    def for_callbacks(self) -> dict[str, Any]:
        weights = self.fit_arguments.get("sample_weight")
        return {"X": self.X, "y": self.y, "metadata": None if weights is None else {"sample_weight": weights}}

    def part(self, leaves_out: bool = False) -> Part:
        return Part(self.X, self.y, self.score_arguments, leaves_out)


def _length(values: Any) -> int:
    if hasattr(values, "shape"):
        return values.shape[0] if values.shape else -1
    return len(values) if isinstance(values, list | tuple) else -1


def _take(values: Any, rows: Integers) -> Any:
    return values[rows] if type(values) is np.ndarray else _safe_indexing(values, rows)


class FittedFamily:
    """A family fitted on the training part of a split, or for leave-one-out if the split is None.

    ``errors`` has the candidates that cannot be fitted although the others can.
    """

    def __init__(self, family: Family, data: Data, split: Any, options: Mapping[str, Any]) -> None:
        if any("algorithm" in variant.settings for variant in family.variants):
            options = {**options, "algorithm": "auto"}
        self.estimator = with_settings(clone(family.estimator), options)
        self.model = last_step(self.estimator)[1]
        if split is None:
            self._fit_without_targets(data)
            self.test, self.train = data.part(leaves_out=True), data.part()
        else:
            columns = split[0] if get_tags(self.estimator).input_tags.pairwise else None
            train, test = (data.take(np.asarray(rows), columns) for rows in split)
            self.estimator.fit(train.X, train.y, **train.fit_arguments)
            self.model = last_step(self.estimator)[1]
            self.test, self.train = test.part(), train.part()
        self.errors: dict[int, Exception] = {}
        self._rules = list(self._valid_rules(family.variants))

    def scores(
        self, part: Part, scorers: Mapping[str, Scorer], error_score: Any
    ) -> Iterator[tuple[list[int], dict[str, float]]]:
        """The numbers of the candidates that have equal parameters, and their scores."""
        scoring = CandidateScorer(self.model, part, scorers, error_score)
        for position, k, prediction in self._predictions(part, scoring.takes_probabilities):
            settings, by_k = self._rules[position][0]
            settings = settings if k is None else {**settings, "n_neighbors": k}
            yield by_k[k], scoring.scores(prediction, partial(with_settings, self.estimator, settings, part.leaves_out))

    def _predictions(self, part: Part, with_probabilities: bool) -> Iterator[tuple[int, int | None, Prediction | None]]:
        """A prediction of None leaves the candidate to predict for itself when it is scored."""
        if not self._rules or not Tunable(self.model).shares_search:
            return ((position, k, None) for position, (variant, _) in enumerate(self._rules) for k in variant.by_k)
        X = None
        if not part.leaves_out:
            X = part.X
            for step in earlier_steps(self.estimator):
                X = step.transform(X) if hasattr(step, "transform") else X  # a resampler acts at fit only
        wanted: Any = [(rule, list(variant.by_k)) for variant, rule in self._rules]
        return predict_all(Tunable(self.model), X, wanted, with_probabilities)

    def _valid_rules(self, variants: list[Variant]) -> Iterator[tuple[Variant, Any]]:
        for variant in variants:
            try:
                rule = Tunable(self.model).rule(variant.settings)
            except ValueError as error:
                self.errors |= {number: error for numbers in variant.by_k.values() for number in numbers}
            else:
                yield variant, rule

    def _fit_without_targets(self, data: Data) -> None:
        """Fit the earlier steps on the rows alone, so that no row's target reaches the distances that predict it."""
        X, prefix = data.X, last_step(self.estimator)[0]
        arguments = {name.removeprefix(prefix): value for name, value in data.fit_arguments.items()}
        if others := [name for name in arguments if name != "sample_weight"]:
            raise LeakError(f'cv="loo" passes on only the last step\'s sample_weight, not {others[0]}. Use k-fold.')
        for step in earlier_steps(self.estimator):
            try:
                X = make_pipeline(step).fit_transform(X)
            except Exception as error:
                clone(step).fit(X, data.y)  # raises if y was not what it lacked
                raise LeakError(
                    'cv="loo" fits the earlier steps of a pipeline once, without y, but one of them needs y. With it, '
                    "each row's target would leak into its own prediction. Use k-fold, such as cv=5."
                ) from error
        self.model.fit(X, data.y, **arguments)
