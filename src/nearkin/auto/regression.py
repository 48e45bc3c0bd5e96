"""What the automatic and the plain regressor share: the mean of a vote, and the range around it."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.auto.ensemble import Tally
from nearkin.auto.folds import held_out_splits
from nearkin.auto.intervals import Intervals, check_coverage, with_even_blend
from nearkin.auto.sample import Sample
from nearkin.auto.table_knn import TableKNN
from nearkin.auto.votes import make_voters
from nearkin.search import Index
from nearkin.search.results import Floats
from nearkin.sklearn_bases import RegressorMixin


class TableRegressor(RegressorMixin, TableKNN):
    _task = "regression"

    def predict(self, X: Any) -> Floats:
        """The weighted mean of each row's neighbours, which an automatic model corrects for how the row differs."""
        return self._decide(self._tally(self._cells_of(X)))[0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """A range for each row, which is wider where its neighbours' targets disagree, or where they are far.

        Parameters
        ----------
        X : data frame or array
        coverage : float, default=0.9
            The share of new rows, drawn as the training rows were, whose target is to lie in its range. That holds on
            average over rows, and was calibrated on held-out rows.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and the high ends. They stay within the range of the training targets.
        """
        cells, coverage = self._cells_of(X), check_coverage(coverage)
        return self._ranges(self._tally(cells), coverage)

    def _decide(self, tally: Tally) -> tuple[Floats, None]:
        return tally.votes[0, :, 0].clip(*self._bounds), None

    def _ranges(self, tally: Tally, coverage: float) -> Floats:
        half_widths = np.where(np.isinf(tally.nearest), np.inf, self._calibrated().half_widths(tally, coverage))
        return (self._decide(tally)[0][:, None] + half_widths[:, None] * [-1, 1]).clip(*self._bounds)

    def _decision_state(self) -> dict[str, Any]:
        return {"intervals": self._calibrated()._asdict()}

    def _adopt_decision(self, state: dict[str, Any]) -> None:
        """A plain model, and one from a file of version 1, calibrates its ranges when they are first needed."""
        self._bounds, self._groups = (self._targets.min(), self._targets.max()), state.get("groups")
        self._intervals = Intervals.from_state(state["intervals"]) if "intervals" in state else None

    def _calibrated(self) -> Intervals:
        self._intervals = self._intervals or self._calibrate_in_own_space()
        return self._intervals

    def _calibrate_in_own_space(self) -> Intervals:
        """Let each of a few parts of the training rows be predicted by the others."""
        points, residuals = self._index.rows, self._ensemble.voters.targets.values[:, 0]
        sample = Sample.of(points, np.arange(len(points)), residuals, 0, self._groups)
        splits, tallies = held_out_splits(sample, np.random.default_rng(0)), []
        for training, held in splits:
            index = Index(points[training], **self._index.settings(), copy=False)
            voters = make_voters(index, residuals[training], np.zeros(len(training)), 0)
            ensemble = replace(self._ensemble, voters=voters, k=min(self._ensemble.k, len(training)))
            tallies.append(ensemble.tally(points[held], with_even_blend(self._blend)))
        tally, truth = Tally.join(tallies), residuals[np.concatenate([held for _, held in splits])]
        return Intervals.calibrate(tally, tally.votes[0, :, 0] - truth, np.ones(len(truth)))
