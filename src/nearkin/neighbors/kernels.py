"""The compiled loops of a vote.

All of them walk the entries ``offsets[query]:offsets[query + 1]``, which are ordered by distance. An entry stands for
``counts[entry]`` training rows, and has the ballot of the same number.
"""

import math
from typing import Any

from nearkin.kernels.jit import helper, kernel
from nearkin.search.results import Floats, Integers

#: Distances, and totals of votes, that differ by no more than this fraction are tied.
TOLERANCE = 1e-9

#: How a weight falls with distance. From ``TRIANGULAR`` on, it is scaled by a bandwidth that depends on k.
UNIFORM, DISTANCE, TRIANGULAR, EPANECHNIKOV, GAUSSIAN = range(5)


@helper
def _tied_range(distance: float) -> tuple[float, float]:
    return distance * (1 - math.copysign(TOLERANCE, distance)), distance + abs(distance) * TOLERANCE


@helper
def _kth_entry(counts: Integers, entry: int, stop: int, nearer: int, k: int) -> tuple[int, int]:
    """Move on from an entry with ``nearer`` rows before it to the one that holds the k-th row, or to ``stop``."""
    while entry < stop and nearer + counts[entry] < k:
        nearer += counts[entry]
        entry += 1
    return entry, nearer


@helper
def _boundary(distances: Floats, counts: Integers, span: Any, kth: Any, k: int) -> tuple[int, int, float]:
    """The range of the entries that tie with the k-th row, and the part of a place that each of their rows gets."""
    (start, stop), (entry, nearer) = span, kth
    if entry == stop:
        return stop, stop, 1.0
    low, high = _tied_range(distances[entry])
    first, last, tied = entry, entry + 1, counts[entry]
    while first > start and distances[first - 1] >= low:
        first -= 1
        nearer -= counts[first]
        tied += counts[first]
    while last < stop and distances[last] <= high:
        tied += counts[last]
        last += 1
    return first, last, (k - nearer) / tied


@helper
def _bandwidth(distances: Floats, counts: Integers, span: Any, kth: Any, k: int, radius: float) -> float:
    """The distance of row k + 1, or the radius if there is none. Infinity makes a vote uniform."""
    (start, stop), (entry, nearer) = span, kth
    entry, _ = _kth_entry(counts, entry, stop, nearer, k + 1)
    bandwidth = distances[entry] if entry < stop else radius
    return bandwidth if start < stop and distances[start] < _tied_range(bandwidth)[0] else math.inf


@helper
def _weight(shape: int, distance: float, nearest: float, bandwidth: float) -> float:
    if shape == DISTANCE:
        # Relative to the nearest row: nothing overflows, and rows at distance 0 take all the weight.
        return 1.0 if distance == nearest else nearest / distance
    if shape == UNIFORM or bandwidth == math.inf:
        return 1.0
    ratio = distance / bandwidth
    if shape == GAUSSIAN:
        return math.exp(-0.5 * ratio * ratio)
    if distance >= _tied_range(bandwidth)[0]:
        return 0.0
    return 1 - ratio if shape == TRIANGULAR else 1 - ratio * ratio


@kernel
def weigh(
    offsets: Integers, distances: Floats, counts: Integers, k: int, shape: int, radius: float, out: Floats
) -> None:
    """Write the weight of one row of each entry to ``out``, which starts as zeros."""
    for query in range(len(offsets) - 1):
        span = start, stop = offsets[query], offsets[query + 1]
        kth = _kth_entry(counts, start, stop, 0, k)
        first, last, share = _boundary(distances, counts, span, kth, k)
        bandwidth = _bandwidth(distances, counts, span, kth, k, radius)
        for entry in range(start, last):
            weight = _weight(shape, distances[entry], distances[start], bandwidth)
            out[entry] = weight if entry < first else weight * share


@helper
def _cast(ballots: Any, entry: int, weight: float, totals: Floats, origin: int) -> None:
    for cell in range(ballots.offsets[entry], ballots.offsets[entry + 1]):
        totals[origin + ballots.columns[cell]] += weight * ballots.values[cell]


@kernel
def tally(poll: Any, ks: Integers, shape: int, settled: Floats, totals: Floats) -> None:
    """Add up the weighted ballots for each query and each of the ascending ``ks``, into the flat ``totals``.

    ``settled`` holds the votes of the rows that are nearer than any tie. Unless weights depend on k, it is carried
    from one k to the next, so that all of them cost one pass and add up in the order that each would alone.
    """
    distances, counts, width = poll.distances, poll.counts, len(settled)
    for query in range(len(poll.offsets) - 1):
        span = start, stop = poll.offsets[query], poll.offsets[query + 1]
        kth, unsettled, bandwidth = (start, 0), start, math.inf
        for step in range(len(ks)):
            kth = _kth_entry(counts, kth[0], stop, kth[1], ks[step])
            first, last, share = _boundary(distances, counts, span, kth, ks[step])
            if shape >= TRIANGULAR:
                unsettled, bandwidth = start, _bandwidth(distances, counts, span, kth, ks[step], poll.radius)
            if unsettled == start:
                for column in range(width):
                    settled[column] = 0.0
            for entry in range(unsettled, first):
                _cast(poll.ballots, entry, _weight(shape, distances[entry], distances[start], bandwidth), settled, 0)
            unsettled, origin = first, (query * len(ks) + step) * width
            for column in range(width):
                totals[origin + column] = settled[column]
            for entry in range(first, last):
                weight = _weight(shape, distances[entry], distances[start], bandwidth)
                _cast(poll.ballots, entry, weight * share, totals, origin)


@kernel
def elect(totals: Floats, bounds: Integers, winners: Integers) -> None:
    """Turn each line of ``totals`` into probabilities, and find the lowest of its leading classes (-1 if no votes).

    The classes of output ``i`` are the columns ``bounds[i]:bounds[i + 1]``. Tied leaders are made exactly equal.
    """
    for line in range(len(totals)):
        for output in range(len(bounds) - 1):
            start, stop = bounds[output], bounds[output + 1]
            most, whole, winner = 0.0, 0.0, -1
            for column in range(start, stop):
                most = max(most, totals[line, column])
            if most > 0:
                for column in range(stop - 1, start - 1, -1):
                    leads = totals[line, column] >= most * (1 - TOLERANCE)
                    winner = column - start if leads else winner
                    totals[line, column] = most if leads else totals[line, column]
                    whole += totals[line, column]
                for column in range(start, stop):
                    totals[line, column] /= whole
            winners[line, output] = winner


@kernel
def prefer_nearest(poll: Any, ks: Integers, chances: Floats, bounds: Integers, winners: Integers) -> None:
    """Among the classes that ``elect`` left tied, choose the one with the nearest member; the lowest, if several."""
    distances, counts, ballots = poll.distances, poll.counts, poll.ballots
    for line in range(len(chances)):
        query, k = line // len(ks), ks[line % len(ks)]
        span = start, stop = poll.offsets[query], poll.offsets[query + 1]
        last = _boundary(distances, counts, span, _kth_entry(counts, start, stop, 0, k), k)[1]
        for output in range(len(bounds) - 1):
            low, high = bounds[output], bounds[output + 1]
            if winners[line, output] < 0:
                continue
            most, chosen, limit = chances[line, low + winners[line, output]], high, math.inf
            for entry in range(start, last):
                if distances[entry] > limit:
                    break
                for cell in range(ballots.offsets[entry], ballots.offsets[entry + 1]):
                    column = ballots.columns[cell]
                    if low <= column < chosen and ballots.values[cell] > 0 and chances[line, column] == most:
                        chosen, limit = column, min(limit, _tied_range(distances[entry])[1])
            if chosen < high:
                winners[line, output] = chosen - low


@helper
def _exact_sum(first: float, second: float) -> tuple[float, float]:
    """The rounded sum, and what rounding took off it (Knuth's two-sum)."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


@kernel
def pool(ballots: Any, runs: Integers, members: Integers, slots: Integers, out: Any) -> None:
    """Sum the ballots ``members[runs[i]:runs[i + 1]]`` into ballot ``i`` of ``out``.

    ``slots`` starts as -1 for each column, and remembers the cell of ``out`` in which it was last seen.
    """
    used = out.offsets[0] = 0
    for run in range(len(runs) - 1):
        for position in range(runs[run], runs[run + 1]):
            for cell in range(ballots.offsets[members[position]], ballots.offsets[members[position] + 1]):
                column, value, residue = ballots.columns[cell], ballots.values[cell], ballots.residues[cell]
                slot = slots[column]
                if slot < out.offsets[run]:
                    slot = slots[column] = used
                    out.columns[slot] = column
                    used += 1
                else:
                    value, lost = _exact_sum(out.values[slot], value)
                    value, residue = _exact_sum(value, lost + out.residues[slot] + residue)
                out.values[slot], out.residues[slot] = value, residue
        out.offsets[run + 1] = used
