"""The compiled loops of a vote.

All of them walk the entries ``offsets[query]:offsets[query + 1]``, which are ordered by distance. An entry stands for
``counts[entry]`` training rows, and casts the ballot ``numbers[entry]``.

Numba checks every signed index for a minus sign, which took a third of a tally's time. Hence ``uintp`` and
``max(index, 0)`` in the inner loops.
"""

import math
from typing import Any

from numpy import float64, int64, uintp
from numpy.typing import NDArray

from nearkin.kernels.jit import helper, kernel

Floats = NDArray[float64]
Integers = NDArray[int64]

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


@kernel
def sift(distances: Floats, indices: Integers, width: int, groups: Integers, k: int, is_all: bool, out: Any) -> int:
    """Of ``width`` entries for each query, keep those up to the first beyond any tie, moving them together in place.

    ``groups`` has the offsets of the groups that ``indices`` refer to, or is empty if they are rows. ``out`` takes the
    entries' offsets and counts, and an order of the queries: first those that are kept, whose number is returned, and
    from the back those whose last entry still ties, unless the entries are all that there is. For the latter, it also
    takes the distance up to which rows tie.
    """
    offsets, counts, order, limits = out
    kept = used = offsets[0] = 0
    for query in range(len(order)):
        length, rows, limit, is_closed = 0, 0, math.inf, False
        while length < width and not is_closed:
            distance, index = distances[query * width + length], indices[query * width + length]
            count = groups[index + 1] - groups[index] if len(groups) else 1
            distances[used + length], indices[used + length], counts[used + length] = distance, index, count
            is_closed = distance > limit
            if rows < k <= rows + count:
                limit = _tied_range(distance)[1]
            length, rows = length + 1, rows + count
        if is_closed or is_all:
            order[kept] = query
            kept, used = kept + 1, used + length
            offsets[kept] = used
        else:
            order[len(order) - 1 - query + kept], limits[query] = query, limit
    return kept


@helper
def _exact_sum(first: float, second: float) -> tuple[float, float]:
    """The rounded sum, and what rounding took off it (Knuth's two-sum)."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


@helper
def _cells(ballots: Any, number: int) -> Any:
    return range(uintp(ballots.offsets[uintp(number)]), uintp(ballots.offsets[uintp(number + 1)]))


@helper
def _add_exactly(ballots: Any, number: int, sums: Floats) -> None:
    """Add a ballot to ``sums``, which has a line of values and a line of residues."""
    for cell in _cells(ballots, number):
        column = uintp(ballots.columns[cell])
        value, lost = _exact_sum(sums[0, column], ballots.values[cell])
        sums[0, column], sums[1, column] = _exact_sum(value, lost + sums[1, column] + ballots.residues[cell])


@kernel
def pool(ballots: Any, runs: Integers, members: Integers, sums: Floats, out: Any) -> None:
    """Sum the ballots ``members[runs[i]:runs[i + 1]]`` into ballot ``i`` of ``out``. ``sums`` is scratch, all zero."""
    used = out.offsets[0] = 0
    for run in range(len(runs) - 1):
        for position in range(runs[run], runs[run + 1]):
            _add_exactly(ballots, members[position], sums)
        for position in range(runs[run], runs[run + 1]):
            for cell in _cells(ballots, members[position]):
                column = ballots.columns[cell]
                if sums[0, column] != 0:
                    out.columns[used], out.values[used], out.residues[used] = column, sums[0, column], sums[1, column]
                    sums[0, column] = sums[1, column] = 0.0
                    used += 1
        out.offsets[run + 1] = used


@helper
def _cast(votes: Any, first: int, last: int, weight: float, sums: Floats, totals: Floats, origin: int) -> None:
    """Add the ballots of entries at one distance to the totals. They are summed as by ``pool``, then weighted."""
    numbers, ballots = votes
    if last == first + 1:
        for cell in _cells(ballots, numbers[first]):
            totals[uintp(origin + ballots.columns[cell])] += weight * ballots.values[cell]
        return
    for entry in range(first, last):
        _add_exactly(ballots, numbers[entry], sums)
    for entry in range(first, last):
        for cell in _cells(ballots, numbers[entry]):
            column = uintp(ballots.columns[cell])
            totals[uintp(origin) + column] += weight * sums[0, column]
            sums[0, column] = sums[1, column] = 0.0


@kernel
def tally(entries: Any, ballots: Any, ks: Integers, shape: int, radius: float, scratch: Floats, totals: Floats) -> None:
    """Add up the weighted ballots for each query and each of the ascending ``ks``, into the flat ``totals``.

    ``totals`` and ``scratch`` start as zeros. The last of the three lines of ``scratch`` holds the votes of the rows
    that are nearer than any tie. Unless weights depend on k, it is carried from one k to the next, so that all of them
    cost one pass and add up in the order that each would alone.
    """
    (offsets, distances, counts, numbers), width = entries, scratch.shape[1]
    for query in range(len(offsets) - 1):
        span = start, stop = max(offsets[query], 0), offsets[query + 1]
        kth, entry, bandwidth = (start, 0), start, math.inf
        for step in range(len(ks)):
            kth = _kth_entry(counts, kth[0], stop, kth[1], ks[step])
            first, last, share = _boundary(distances, counts, span, kth, ks[step])
            if shape >= TRIANGULAR:
                entry, bandwidth = start, _bandwidth(distances, counts, span, kth, ks[step], radius)
            entry, origin = max(entry, 0), (query * len(ks) + step) * width
            if entry > start:
                for column in range(width):
                    totals[origin + column] = scratch[2, column]
            while entry < last:
                if entry == first and step + 1 < len(ks):
                    for column in range(width):
                        scratch[2, column] = totals[origin + column]
                end = entry + 1
                while end < last and distances[end] == distances[entry]:
                    end += 1
                weight = _weight(shape, distances[entry], distances[start], bandwidth)
                weight *= 1.0 if entry < first else share
                _cast((numbers, ballots), entry, end, weight, scratch, totals, origin)
                entry = end
            entry = first if first < last else start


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
def prefer_nearest(
    entries: Any, ballots: Any, ks: Integers, chances: Floats, bounds: Integers, winners: Integers
) -> None:
    """Among the classes that ``elect`` left tied, choose the one with the nearest member; the lowest, if several."""
    offsets, distances, counts, numbers = entries
    for line in range(len(chances)):
        query, k = line // len(ks), ks[line % len(ks)]
        span = start, stop = offsets[query], offsets[query + 1]
        last = _boundary(distances, counts, span, _kth_entry(counts, start, stop, 0, k), k)[1]
        for output in range(len(bounds) - 1):
            low, high = bounds[output], bounds[output + 1]
            if winners[line, output] < 0:
                continue
            most, chosen, limit = chances[line, low + winners[line, output]], high, math.inf
            for entry in range(start, last):
                if distances[entry] > limit:
                    break
                for cell in _cells(ballots, numbers[entry]):
                    column = ballots.columns[cell]
                    if low <= column < chosen and ballots.values[cell] > 0 and chances[line, column] == most:
                        chosen, limit = column, min(limit, _tied_range(distances[entry])[1])
            if chosen < high:
                winners[line, output] = chosen - low
