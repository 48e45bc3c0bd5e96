"""Numbers that lie apart from the rest of their column: slips of the unit or the keyboard, and codes such as 999.

A long tail is no fault, so the evidence is an empty stretch between a few values and all the others.
"""

import re

import numpy as np
from scipy.special import ndtri

from nearkin.search.results import Floats

#: What people write for "unknown" in a column of numbers.
_CODE = re.compile(r"-1|-?9+(\.9+)?|-?9{2,}[78]")
_FEWEST_VALUES = 8
#: The largest share of a column that may lie apart. More would be a second kind of row, unless it is a code.
_MOST_APART, _MOST_CODED = 0.05, 0.4
#: How wide the empty stretch must be, as a share of the width of the rest. Few rows leave wider ones by chance.
_LEAST_STRETCH, _CHANCE_STRETCH = 0.5, 12
_LEAST_STRETCH_OF_COMMON_CODE = 2
_LEAST_STEPS = 2.5  # of the usual step between values, so that 0, 1, 2, 4 is nothing special
#: The quantiles by which the shape of a column is judged.
_SHARES = np.linspace(0.05, 0.95, 19)
_RARE_SHARE = 0.01
_LOG_DEPTH = 100  # a logarithmic scale reaches down to numbers this many times less than the small ordinary ones
_MOST_EXCESS = 1e6


def is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.15g}"))


def evened(values: Floats) -> Floats:
    """A column on the scale on which it is nearer to a bell curve: its own, or a logarithmic one that allows zero."""
    known = values[~np.isnan(values)]
    nonzero = known[known != 0]
    if len(nonzero) < _FEWEST_VALUES:
        return values
    # The scale is linear below this size. Where zeros and debts are ordinary, they must not come to lie far out, and
    # nor must 0 lie further from 1 than 1 does from 3 in a column of counts.
    sizes = np.abs(nonzero)
    size = np.median(sizes) if np.mean(known <= 0) > _RARE_SHARE else np.quantile(sizes, _SHARES[0]) / _LOG_DEPTH
    size = max(size, np.diff(np.unique(np.append(known, 0))).min())
    quantiles = np.quantile(nonzero, _SHARES)
    is_better = _normality(np.arcsinh(quantiles / size)) > _normality(quantiles)
    return np.arcsinh(values / size) if is_better else values


def _normality(quantiles: Floats) -> float:
    width = np.ptp(quantiles)
    return float(np.corrcoef((quantiles - quantiles[0]) / width, ndtri(_SHARES))[0, 1]) if width else 0.0


def excess(values: Floats) -> Floats:
    """How far each cell lies from the rest, in units of the least distance that counts; 0 for all ordinary cells."""
    found = _code_excess(values, 1) + _code_excess(values, -1)
    rest = np.where(found > 0, np.nan, values)
    even = evened(rest)
    return (found + _excess_above(rest, even) + _excess_above(-rest, -even)).clip(max=_MOST_EXCESS)


def _code_excess(values: Floats, sign: int) -> Floats:
    """The excess of the highest value or, with a sign of -1, of the lowest, if that is a code."""
    signed = sign * values
    distinct, counts = np.unique(signed[~np.isnan(values)], return_counts=True)
    share = counts[-1:].sum() / max(1, counts.sum())
    if len(distinct) < 3 or counts.sum() < _FEWEST_VALUES or share > _MOST_CODED or not is_code(sign * distinct[-1]):
        return np.zeros(len(values))
    stretch, width = distinct[-1] - distinct[-2], distinct[-2] - distinct[0]
    least = width * (_LEAST_STRETCH_OF_COMMON_CODE if share > _MOST_APART else _least_stretch(counts.sum()))
    is_only_negative = sign == -1 and distinct[-1] > 0 >= distinct[-2]
    ratio = stretch / max(0 if is_only_negative else least, _least_step(distinct[:-1]))
    return np.where(signed == distinct[-1], ratio if ratio > 1 else 0, 0.0)


def _excess_above(values: Floats, even: Floats) -> Floats:
    """``even`` has the values on their even scale, on which the stretch is measured."""
    known = ~np.isnan(values)
    distinct, firsts, counts = np.unique(even[known], return_index=True, return_counts=True)
    if len(distinct) < 3 or counts.sum() < _FEWEST_VALUES:
        return np.zeros(len(values))
    # A value that fills most of the column, as 0 often does, is ordinary, but says nothing of how the others spread.
    commonest = counts.argmax()
    if 2 * counts[commonest] > counts.sum():
        counts[commonest] = 1
    total, below = counts.sum(), counts.cumsum()
    steps, unevened = np.diff(distinct), values[known][firsts]
    skips = np.diff(unevened) > _least_step(unevened)
    widths = distinct[:-1] - distinct[below.searchsorted(total / 10)]
    least = np.maximum(_least_stretch(total) * widths, _least_step(distinct))
    are_few = total - below[:-1] <= max(1, _MOST_APART * total)
    stretches = commonest + np.flatnonzero(((steps > least) & skips & are_few)[commonest:])
    if not len(stretches):
        return np.zeros(len(values))
    edge = distinct[stretches[0]]
    return np.where(even > edge, (even - edge) / least[stretches[0]], 0)


def _least_step(distinct: Floats) -> float:
    return _LEAST_STEPS * float(np.quantile(np.diff(distinct), 0.5, method="lower"))


def _least_stretch(count: int) -> float:
    return _LEAST_STRETCH + _CHANCE_STRETCH / count
