"""The table of scores, in the form of ``GridSearchCV.cv_results_``."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from nearkin.search.results import Floats


class Results:
    """Scores, times and failures, by candidate and split. A score that is never recorded is ``error_score``."""

    def __init__(self, grid: Sequence[dict[str, Any]], n_splits: int, error_score: Any) -> None:
        self.grid, self.error_score, shape = grid, error_score, (len(grid), n_splits)
        self.times = {"fit_time": np.zeros(shape), "score_time": np.zeros(shape)}
        missing = np.nan if error_score == "raise" else error_score
        self.scores: dict[tuple[str, str], Floats] = defaultdict(lambda: np.full(shape, missing, np.float64))
        self.failures: list[Exception] = []

    @property
    def names(self) -> list[str]:
        """The names of the scores that have been recorded."""
        return [name for side, name in self.scores if side == "test"]

    def record(self, side: str, candidates: list[int], split: int, scores: Mapping[str, float]) -> None:
        for name, score in scores.items():
            for candidate in candidates:
                self.scores[side, name][candidate, split] = score

    def fail(self, error: Exception, n_candidates: int = 1) -> None:
        if self.error_score == "raise":
            raise error
        self.failures += [error] * n_candidates

    def report_failures(self) -> None:
        """Warn if some fits failed, and raise if all did."""
        n_fits = self.times["fit_time"].size
        if len(self.failures) == n_fits:
            raise self.failures[0]
        if self.failures:
            causes = "\n".join(dict.fromkeys(map(repr, self.failures)))
            message = f"{len(self.failures)} fits failed out of a total of {n_fits}, and score {self.error_score}:"
            warnings.warn(f"{message}\n{causes}", FitFailedWarning, stacklevel=3)

    def table(self, names: Sequence[str], sides: Sequence[str]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, times in self.times.items():
            table[f"mean_{name}"], table[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
        for name in dict.fromkeys(name for candidate in self.grid for name in candidate):
            table[f"param_{name}"] = _parameter_column(self.grid, name)
        table["params"] = self.grid
        for name in names:
            for side in sides:
                scores = self.scores[side, name]
                table |= {f"split{split}_{side}_{name}": column for split, column in enumerate(scores.T)}
                means = table[f"mean_{side}_{name}"] = scores.mean(axis=1)
                table[f"std_{side}_{name}"] = scores.std(axis=1)
                if not np.isfinite(means).all():
                    warnings.warn(f"One or more of the {side} scores are non-finite: {means}", stacklevel=3)
                if side == "test":  # NaN sorts last
                    table[f"rank_test_{name}"] = 1 + np.searchsorted(np.sort(-means), -means).astype(np.int32)
        return table


def _parameter_column(grid: Sequence[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """The parameter's value in each candidate, masked in those that do not set it."""
    present = np.array([name in candidate for candidate in grid])
    values: Any = [candidate[name] for candidate in grid if name in candidate]
    is_numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
    values = np.array(values) if is_numeric else np.fromiter(values, object, len(values))
    column = np.zeros(len(grid), values.dtype)
    column[present] = values
    return np.ma.MaskedArray(column, ~present)
