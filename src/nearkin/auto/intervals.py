"""Ranges around a regression's predictions, by normalised conformal prediction.

A row's *difficulty* grows with the spread of its neighbours' targets and with their distance. Each held-out row's error
is divided by its difficulty. A new row's range is its difficulty times a quantile of those ratios.
"""

from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.auto.calibration import minimise
from nearkin.auto.ensemble import Tally
from nearkin.auto.votes import spread_of
from nearkin.search.results import Floats

#: The spread under the model's own blend, that under an even blend of all members, and the remoteness.
_SIGNALS = 3
#: Added to each signal, as a share of its mean, so that neighbours who agree exactly do not give a range of no width.
_LEAST_SIGNAL = 0.05
_NEUTRAL_POWER = 0.25
_LEAST_POWER = 0.05


class Intervals(NamedTuple):
    """The difficulty is the product of ``(signal / typical + _LEAST_SIGNAL) ** power`` over the signals.

    ``ratios`` ascend, and a new row's ratio is at most ``ratios[i]`` with a chance of ``coverages[i]``.
    """

    typical: Floats
    powers: Floats
    ratios: Floats
    coverages: Floats

    @classmethod
    def calibrate(cls, tally: Tally, errors: Floats, weights: Floats) -> Self:
        """From the errors of held-out rows, and their votes under ``with_even_blend``."""
        signals = _signals(tally)
        sizes, means = np.abs(errors), signals.mean(axis=0)
        typical = np.where(means > 0, means, 1)
        logs, relative = np.log(signals / typical + _LEAST_SIGNAL), sizes / (sizes.max() or 1)
        logs -= np.average(logs, axis=0, weights=weights)

        def loss(shifts: Floats) -> float:
            """Minus the log likelihood of Laplace errors whose size is in proportion to the difficulty."""
            difficulties = np.exp((logs * (_NEUTRAL_POWER + shifts / 4)).sum(axis=1))
            return float(len(sizes) * np.log((weights * relative / difficulties).mean() + 1e-30))

        powers = _NEUTRAL_POWER + minimise(loss, [(4 * (_LEAST_POWER - _NEUTRAL_POWER), 4)] * _SIGNALS) / 4
        ratios = sizes / _difficulties(signals, typical, powers)
        order = np.argsort(ratios, kind="stable")
        # The new row counts as one more held-out row, of mean weight.
        return cls(typical, powers, ratios[order], np.cumsum(weights[order]) / (weights.sum() + weights.mean()))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        found = cls(**{name: np.array(values, np.float64).ravel() for name, values in state.items()})
        if not (
            len(found.typical) == len(found.powers) == _SIGNALS
            and len(found.ratios) == len(found.coverages)
            and all(((part >= 0) & (part < np.inf)).all() for part in found)
            and found.typical.all()
        ):
            raise ValueError("The stored ranges are not sound.")
        return found

    def half_widths(self, tally: Tally, coverage: float) -> Floats:
        """Infinite where too few rows were held out to promise that coverage."""
        ratio = np.append(self.ratios, np.inf)[self.coverages.searchsorted(coverage)]
        return np.asarray(ratio * _difficulties(_signals(tally), self.typical, self.powers))


def with_even_blend(blend: Floats) -> Floats:
    """The two blends whose spreads are signals. A steep kernel alone can have one voter, and so no spread."""
    return np.array([blend, np.full(len(blend), 1 / len(blend))])


def check_coverage(coverage: Any) -> float:
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}.")
    return float(coverage)


def _signals(tally: Tally) -> Floats:
    return np.column_stack([*spread_of(tally.votes), tally.remoteness])


def _difficulties(signals: Floats, typical: Floats, powers: Floats) -> Floats:
    return np.asarray(((signals / typical + _LEAST_SIGNAL) ** powers).prod(axis=1))
