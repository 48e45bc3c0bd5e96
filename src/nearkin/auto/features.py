"""Turn columns into features: each maps a cell to a position along a short row of slots.

A number's slots are knots at its quantiles, and its position lies between two of them. A category's slots are its
levels. What is learned later is a value for each slot, so skew, outliers and units are dealt with here, once.
A text, a long vector and the mass of a wide table are first reduced to a few numbers.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.reduction import Reduction, Scaling
from nearkin.auto.sample import Sample, deal_folds
from nearkin.auto.schema import Column, Schema
from nearkin.auto.screening import WIDE_TABLE, strongest_columns
from nearkin.auto.terms import Vocabulary
from nearkin.columns.matrix import UNSEEN, Matrix, moments
from nearkin.columns.notations import SECONDS_A_DAY
from nearkin.search.results import Floats, Integers

_SEGMENTS = 16
_KNOT_ROWS = 20_000
_MOST_FLAGS = 4  # a category with more levels gets one feature, not a flag for each level
_MOST_LEVELS = 32  # with more still, it gets target means, and slots for its common levels only
_MEAN_FOLDS = 10
_CURVATURE = 0.6
_LONG_VECTOR = 64  # parts; a longer one is reduced
#: How long a text's principal axis starts out, where a column of numbers has 1. Its scores say more.
_TEXT_AXIS_LENGTH = 0.35
_CYCLES = {"hour": 1, "weekday": 7, "season": 365}  # in days

#: What a feature reads from its column. "level" reads a category's code, with missing and unseen after the levels.
#: "reduced" reads no column of the table, but one of the reductions' coordinates, which stand side by side.
PARTS = {
    "value": lambda cells: cells,
    "reduced": lambda cells: cells,
    "missing": lambda cells: np.isnan(cells) * 1.0,
    "hour": lambda cells: cells % SECONDS_A_DAY / 3600,
    "weekday": lambda cells: (cells // SECONDS_A_DAY + 3) % 7,
    "season": lambda cells: cells // SECONDS_A_DAY % 365.2425,
    "level": lambda cells: np.where(np.isnan(cells), -2, np.where(cells == UNSEEN, -1, cells)).astype(np.int64),
}


class Feature(NamedTuple):
    """The way from one column of a table to positions from 0 to ``size - 1``.

    ``points`` holds each level's position if ``part`` is "level", else the knots. ``fill`` stands for a missing number.
    """

    column: int
    part: str
    size: int
    points: Floats
    fill: float = 0.0

    def positions(self, table: Matrix) -> Floats:
        values = PARTS[self.part](table[:, self.column])
        if self.part == "level":
            return self.points[values]
        return np.interp(np.where(np.isnan(values), self.fill, values), self.points, np.arange(self.size))


class Prior(NamedTuple):
    """Where learning starts for one feature.

    ``axis`` is each slot's coordinate under the plain metric. The columns of ``shapes`` are the functions of the slots
    that a projection is made of, scaled by how likely each is thought to be. ``ordered`` slots keep their order.
    """

    axis: Floats
    shapes: Floats
    ordered: bool = True


class Encoding(NamedTuple):
    """The features of a sample, and its rows' positions (rows × features)."""

    features: list[Feature]
    priors: list[Prior]
    positions: NDArray[np.float32]
    reductions: list[Reduction]


_Made = tuple[Feature, Prior, NDArray[Any]]


def encode(schema: Schema, sample: Sample, random: np.random.Generator) -> Encoding:
    """Make the features of all columns."""
    types, used, table = schema.matrix_types, schema.used, sample.table
    is_single = np.array([found.kind not in ("text", "vector") for found in types])
    singles, columns = np.flatnonzero(is_single), np.arange(len(types))
    is_wide = len(singles) > WIDE_TABLE
    responses = _responses(sample) if is_wide or any(found.kind == "category" for found in types) else np.empty(0)
    if is_wide:
        columns = np.union1d(np.flatnonzero(~is_single), strongest_columns(table, singles, responses))
    order = columns[
        _canonical_order([used[owner] for owner in schema.owners[columns]], table[:, columns] if is_wide else table)
    ]
    sources = _long_columns(schema, sample, order)
    if is_wide and (amounts := [at for at in singles if types[at].kind != "category" or len(types[at].labels) <= 2]):
        sources.append(Scaling.learn(np.array(amounts), table, is_vector=False))

    made: list[_Made] = []
    spreads = _shared_spreads(schema, table)
    for position in order.tolist():
        found, owner = types[position], schema.owners[position]
        if found.kind == "category":
            features = _category_features(position, len(found.labels), sample, responses, random)
        elif owner in spreads:
            features = _part_features(position, spreads[owner], table)
        elif found.kind in ("text", "vector"):
            features = iter(())
        else:
            features = _number_features(position, _parts_read(found.kind, table[:, position]), table)
        if not is_single[position] and position == schema.starts[owner]:  # one flag for the gaps of all its parts
            features = chain(features, _number_features(position, _parts_read("number", table[:, position])[1:], table))
        made += [(feature, prior, positions.astype(np.float32)) for feature, prior, positions in features]
    reductions: list[Reduction] = []
    for source in sources:
        reduction, coordinates = Reduction.fit(source, sample, random)
        made += _reduced_features(reduction, coordinates, sum(earlier.weights.shape[1] for earlier in reductions))
        reductions.append(reduction)
    if not made:  # nothing varies among these rows, so all are equally near
        made = [(Feature(0, "missing", 1, np.zeros(1)), Prior(np.zeros(1), np.zeros((1, 1))), np.zeros(len(sample)))]
    positions = np.stack([one[2] for one in made], axis=1, dtype=np.float32)
    return Encoding([one[0] for one in made], [one[1] for one in made], positions, reductions)


def _long_columns(schema: Schema, sample: Sample, order: Integers) -> list[Vocabulary | Scaling]:
    """The inputs of each text and each long vector."""
    sources: list[Vocabulary | Scaling] = []
    for start in order[np.isin(order, schema.starts)].tolist():
        if (found := schema.matrix_types[start]).kind == "text":
            sources.append(Vocabulary.learn(start, sample.texts[start]))
        elif found.length > _LONG_VECTOR:
            sources.append(Scaling.learn(start + np.arange(found.length), sample.table, is_vector=True))
    return [source for source in sources if len(source)]


def _canonical_order(columns: list[Column], table: Matrix) -> list[int]:
    """The columns, sorted by their contents, so that their order, names and units do not steer random draws."""
    patterns = table[:: 1 + len(table) // 2000].argsort(axis=0, kind="stable")
    mixture = np.random.default_rng(0).random(len(table))

    def fingerprint(cells: Floats) -> float:
        """Tells apart columns that order those rows alike: a price and its logarithm, or two rare flags."""
        heights = cells - np.fmin.reduce(cells)
        return float((np.nan_to_num(heights / (np.fmax.reduce(heights) or 1), nan=-1) * mixture).sum())

    def key(place: int) -> tuple[bytes, float, str, str]:
        return patterns[:, place].tobytes(), fingerprint(table[:, place]), columns[place].kind, columns[place].name

    return sorted(range(len(columns)), key=key)


def _parts_read(kind: str, cells: Floats) -> list[str]:
    """The names in ``PARTS`` that can say something about a column of numbers or dates."""
    present = cells[~np.isnan(cells)]
    if not len(present):
        return []
    parts = ["value"] + ["missing"] * (len(cells) - len(present) >= _fewest_rows(len(cells)))
    if kind == "date":  # a cycle says something new only if it has come round again
        days = np.ptp(present) / SECONDS_A_DAY
        parts += [part for part, period in _CYCLES.items() if days > 1.5 * period]
    return parts


def _number_features(column: int, parts: list[str], table: Matrix) -> Iterator[_Made]:
    cells = table[:, column]
    present = cells[~np.isnan(cells)]
    for part in parts:
        values = np.sort(PARTS[part](cells if part == "missing" else present))
        if values[0] < values[-1]:
            knots, prior = _scale(values)
            feature = Feature(column, part, len(knots), knots, float(values[len(values) // 2]))
            if part in _CYCLES:  # or a date would start out as heavy as four columns
                prior = prior._replace(axis=prior.axis / 3)
            yield feature, prior, feature.positions(table)


def _shared_spreads(schema: Schema, table: Matrix) -> dict[int, float]:
    """For each short vector, by its place among the used columns, the root of the mean variance of its parts."""
    return {
        place: _shared_spread(table[:, start : start + found.length])
        for place, (start, found) in enumerate(zip(schema.starts, schema.types.values(), strict=True))
        if found.kind == "vector" and found.length <= _LONG_VECTOR
    }


def _shared_spread(block: NDArray[Any]) -> float:
    return float(np.sqrt(moments(block)[1].mean()))


def _part_features(column: int, spread: float, table: NDArray[Any]) -> Iterator[_Made]:
    """One part of a vector. It stays linear, on the scale of all parts, so that the vector keeps its geometry."""
    cells = table[:, column]
    knots = np.array([np.fmin.reduce(cells), np.fmax.reduce(cells)], np.float64)
    if knots[0] < knots[1]:
        mean = float(np.nanmean(cells))
        feature, axis = Feature(column, "value", 2, knots, mean), (knots - mean) / spread
        yield feature, Prior(axis, axis[:, None]), feature.positions(table)


def _reduced_features(reduction: Reduction, coordinates: NDArray[np.float32], first: int) -> Iterator[_Made]:
    """The scores and the principal axes, each as the parts of a vector. Earlier reductions have ``first`` in all."""
    n_scores, is_text = reduction.n_scores, isinstance(reduction.source, Vocabulary)
    score_spread = _shared_spread(coordinates[:, :n_scores])
    axis_spread = _shared_spread(coordinates[:, n_scores:]) / (_TEXT_AXIS_LENGTH if is_text else 1)
    for place in range(coordinates.shape[1]):
        spread = score_spread if place < n_scores else axis_spread
        for feature, prior, positions in _part_features(place, spread, coordinates) if spread else ():
            yield feature._replace(column=first + place, part="reduced"), prior, positions.astype(np.float32)


def _fewest_rows(n_rows: int) -> int:
    """Rows that a level or a gap needs for a slot. With fewer, the slot would only recall those rows' targets."""
    return min(3, 1 + n_rows // 30)


def _scale(values: Floats) -> tuple[Floats, Prior]:
    """The knots and the prior for sorted values."""
    if len(values) > _KNOT_ROWS:
        values = values[np.linspace(0, len(values) - 1, _KNOT_ROWS).astype(int)]

    def quantiles(ordered: Floats, shares: Any) -> Floats:
        return ordered[np.rint(np.multiply(shares, len(ordered) - 1)).astype(int)]

    knots, segments = np.unique(values), min(_SEGMENTS, 3 + len(values) // 12)
    if len(knots) > 2 * segments + 1:
        # Where one value fills most quantiles (a zero, say), the others still get knots.
        spare = quantiles(knots, np.linspace(0, 1, segments // 2 + 1)) if len(knots) < len(values) / 3 else knots[:0]
        knots = np.union1d(quantiles(values, [0.01, 0.99, *np.linspace(0, 1, segments + 1)]), spare)
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / 2
    mass = np.diff(np.r_[0, (ranks[1:] + ranks[:-1]) / 2, len(values)]) / len(values)

    def standard(shapes: Floats) -> Floats:
        centred = shapes - mass @ shapes
        return centred / np.sqrt(mass @ centred**2)

    low, high = quantiles(values, [0.02, 0.98])
    width, inside = (high - low) or knots[-1] - knots[0], knots.clip(low, high)
    linear = standard((inside - low) / width + np.arcsinh(2 * (knots - inside) / width) / 2)
    axis = standard(linear + standard(ranks))
    if len(knots) == 2:
        return knots, Prior(axis, linear[:, None])
    # The square is what tells classes of unlike spread apart. Waves give any other shape, the quick ones grudgingly.
    along, waves = ((axis - axis[0]) / np.ptp(axis) + np.linspace(0, 1, len(knots))) / 2, np.arange(1, len(knots))
    curves = standard(np.cos(np.pi * np.outer(along, waves))) / np.maximum(waves - 1, 1)
    return knots, Prior(axis, np.column_stack([linear, _CURVATURE * standard(linear**2), _CURVATURE * curves]))


def _responses(sample: Sample) -> Floats:
    """What categories are described by (responses × rows): the target, or flags of the commonest classes; centred."""
    if not sample.n_classes:
        return sample.standard_targets()[0][None]
    commonest = np.argsort(-np.bincount(sample.targets), kind="stable")[: 1 if sample.n_classes == 2 else 8]
    flags = sample.targets == commonest[:, None]
    return flags - flags.mean(axis=1, keepdims=True)


def _category_features(
    column: int, n_levels: int, sample: Sample, responses: Floats, random: np.random.Generator
) -> Iterator[_Made]:
    codes = PARTS["level"](sample.table[:, column]) % (n_levels + 2)
    counts = np.bincount(codes, minlength=n_levels + 2)
    many = np.count_nonzero(counts) > _MOST_LEVELS
    common = np.argsort(-counts, kind="stable")[:255]
    common = common[counts[common] >= (20 if many else _fewest_rows(len(codes)))]
    if many:
        folds = deal_folds(sample.groups, _MEAN_FOLDS, random)
        for response in responses:
            yield from _mean_feature(column, codes, len(counts), response, folds)
    if len(common) > _MOST_FLAGS:
        slots = np.full(len(counts), len(common))  # rare and unseen levels share the last slot
        slots[common] = np.arange(len(common))
        prior = _level_prior(slots[codes], len(common), responses)
        yield Feature(column, "level", len(common) + 1, slots * 1.0), prior, slots[codes]
    elif not many:
        two_sided = len(common) == np.count_nonzero(counts) == 2
        for level in common[: 1 if two_sided else None]:
            if counts[level] < len(codes):
                points = np.where(counts, np.arange(len(counts)) == level, counts[level] / len(codes))
                axis = np.array([-0.5, 0.5]) * (2 if two_sided else 1)
                yield Feature(column, "level", 2, points), Prior(axis, 1.4 * axis[:, None]), points[codes]


def _level_means(codes: Integers, size: int, response: Floats, pseudo_rows: float) -> Floats:
    return np.bincount(codes, response, size) / (np.bincount(codes, minlength=size) + pseudo_rows)


def _level_prior(slots: Integers, n_common: int, responses: Floats) -> Prior:
    """Levels start out spread along the direction in which their targets differ most."""
    means = np.column_stack([_level_means(slots, n_common + 1, response, 10) for response in responses])
    means[-1] = 0
    spread = means * np.sqrt(np.bincount(slots, minlength=n_common + 1) / len(slots))[:, None]
    _, deviations, directions = np.linalg.svd(spread, full_matrices=False)
    axis = means @ directions[0] / max(deviations[0], 1e-6)
    return Prior(axis, np.eye(n_common + 1, n_common) * min(1, 2.5 / n_common**0.5), ordered=False)


def _mean_feature(column: int, codes: Integers, size: int, response: Floats, folds: Integers) -> Iterator[_Made]:
    """Each level's mean response. A training row gets the mean of the other folds, so never its own target."""
    crossed = np.zeros(len(codes))
    for fold in range(_MEAN_FOLDS):
        held = folds == fold
        if not held.all():
            others = response[~held]
            crossed[held] = _level_means(codes[~held], size, others - others.mean(), 5)[codes[held]]
    if np.ptp(crossed) > 1e-9:
        knots, prior = _scale(np.sort(crossed))
        slots = np.arange(len(knots))
        feature = Feature(column, "level", len(knots), np.interp(_level_means(codes, size, response, 5), knots, slots))
        yield feature, prior._replace(shapes=prior.shapes[:, :1]), np.interp(crossed, knots, slots)
