"""The odds that a cell is wrong, given what its donors say. At odds of 1, a cell is worth a look.

The odds put cells of all kinds in one order. They are a measure of the evidence, and not a calibrated probability.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nearkin.analysis.cleaning.votes import Votes
from nearkin.search.results import Floats

#: The odds of a number are its distance, in units of the least distance that counts, to this power.
_STEEPNESS = 3
#: That least distance, in units of the donors' spread. Under a bell curve, it is 4.6 standard deviations.
_LEAST_DEVIATIONS = 4.0
#: It grows steeply in a column with a long tail: one in which this quantile of the distances is over a bell curve's.
_TAIL_SHARE, _BELL_TAIL, _TAIL_GROWTH = 0.95, 1.75, 4
#: Where more than this share of a column has one value, any other would stand out. Only its extremes are judged.
_MOST_ALIKE = 2 / 3
#: The donors' spread is the distance from their median that holds this share of them. A few dozen donors measure it
#: roughly, so it is blended with the column's typical spread.
_SPREAD_SHARE, _TYPICAL_WEIGHT = 0.75, 0.3
#: The donors' spread is taken to be at least this share of the column's, and of the corrections to their values.
_LEAST_SPREAD, _CORRECTION_DOUBT = 0.01, 0.1
#: A number is ordinary if this share of the donors have numbers near it, as where they are of two kinds.
_ENOUGH_SUPPORT = 0.25

#: A target's label is suspect if another has this many times its share, after allowing for how hard its class is.
_LEAST_LABEL_RATIO = 7
#: Beyond that, the odds grow as this power, so that a clearly wrong label comes before a number that is merely odd.
_LABEL_STEEPNESS = 2
#: A few dozen donors cannot show that a label is impossible, least of all where classes mix. So its share is raised.
_LEAST_SMOOTHING, _HARD_CLASS_SMOOTHING = 0.002, 0.12

#: Another column's label is suspect only where it breaks a rule, which is a label that nearly always comes true...
_MOST_EXCEPTIONS = 0.05
#: ... and if it does so this many times less often than it would if the columns had nothing to do with each other.
_LEAST_RARITY = 15
_ENOUGH_VOTE = 0.1  # a label with this share of the vote is ordinary
_UNANIMITY = 4  # the power of the leading label's share by which a split vote lowers the odds


class Suspicion(NamedTuple):
    """For each of some rows, the odds against its cell, and the value that the donors expect there."""

    odds: Floats
    expected: Floats


def odds_of_extremes(values: Floats, excesses: Floats) -> Floats:
    """For numbers that lie apart from their column. One that recurs is likelier meant, as a cap or a code is."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return 1 + (excesses**_STEEPNESS - 1) / counts[inverse]


def of_numbers(values: Floats, blocks: Iterable[Votes]) -> Suspicion:
    """``blocks`` has the votes on the rows of ``values``, in their order.

    All donors count alike here, since the nearest ones may well have the same fault.
    """
    parts = []
    for own, votes in _paired(values, blocks):
        expected = np.median(votes.adjusted, axis=1)
        deviations = np.abs(votes.adjusted - expected[:, None])
        doubt = _CORRECTION_DOUBT * np.abs(votes.adjusted - votes.values).mean(axis=1)
        is_near = np.abs(votes.adjusted - own[:, None]) < np.abs(own - expected)[:, None] / 3
        parts.append((expected, np.quantile(deviations, _SPREAD_SHARE, axis=1) + doubt, is_near.mean(axis=1)))
    expected, spread, support = np.concatenate(parts, axis=1)

    distinct, counts = np.unique(values, return_counts=True)
    if counts.max() > _MOST_ALIKE * len(values):
        return Suspicion(np.zeros(len(values)), expected)
    # Rounding moves whole numbers and the like by up to half a step, however well their donors agree.
    least = max(_LEAST_SPREAD * values.std(), np.median(np.diff(distinct)) / 2)
    scale = np.maximum((1 - _TYPICAL_WEIGHT) * spread + _TYPICAL_WEIGHT * np.median(spread), least)
    deviations = np.abs(values - expected) / scale
    limit = _LEAST_DEVIATIONS * max(1, np.quantile(deviations, _TAIL_SHARE) / _BELL_TAIL) ** _TAIL_GROWTH
    return Suspicion((deviations / limit) ** _STEEPNESS * (1 - (support / _ENOUGH_SUPPORT) ** 2).clip(0), expected)


def of_target_labels(labels: Floats, blocks: Iterable[Votes]) -> Suspicion:
    """A rare class seldom wins a vote, so a label's share is compared with what the rows of its class usually get."""
    own, expected, leading = _shares(labels, blocks)
    codes = labels.astype(np.intp)
    usual = (np.bincount(codes, own) / np.bincount(codes).clip(1))[codes]
    smoothing = _LEAST_SMOOTHING + _HARD_CLASS_SMOOTHING * (1 - usual) ** 2
    ratio = leading * usual / (own + smoothing) / _LEAST_LABEL_RATIO
    odds = np.maximum(ratio, ratio**_LABEL_STEEPNESS)
    return Suspicion(np.where(expected == labels, 0, odds), expected)


def of_other_labels(labels: Floats, blocks: Iterable[Votes]) -> Suspicion:
    """Most columns of labels follow from the others only loosely, and then no label is a surprise."""
    own, expected, leading = _shares(labels, blocks)
    codes, guesses = labels.astype(np.intp), expected.astype(np.intp)
    cases = np.bincount(guesses)[guesses]
    exceptions = np.bincount(guesses, codes != guesses)[guesses]
    _, pairs, pair_counts = np.unique(codes * (guesses.max() + 1) + guesses, return_inverse=True, return_counts=True)
    rarity = cases * np.bincount(codes)[codes] / len(codes) / pair_counts[pairs]
    breaks_rule = (codes != guesses) & (exceptions <= _MOST_EXCEPTIONS * cases)
    return Suspicion(
        breaks_rule * rarity / _LEAST_RARITY * leading**_UNANIMITY * (1 - own / _ENOUGH_VOTE).clip(0), expected
    )


def _shares(labels: Floats, blocks: Iterable[Votes]) -> Floats:
    """Three lines: the share of each row's own label, the leading label, and the share of that."""
    return np.concatenate([(votes.share_of(own), *votes.commonest()) for own, votes in _paired(labels, blocks)], axis=1)


def _paired(values: Floats, blocks: Iterable[Votes]) -> Iterator[tuple[Floats, Votes]]:
    start = 0
    for votes in blocks:
        yield values[start : start + len(votes.weights)], votes
        start += len(votes.weights)
