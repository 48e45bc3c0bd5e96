"""The space in which neighbours are sought: from positions to coordinates, and from distances back to columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.features import PARTS, Encoding, Feature
from nearkin.auto.reduction import Reduction
from nearkin.auto.schema import Schema
from nearkin.auto.terms import Documents
from nearkin.columns.matrix import Matrix
from nearkin.kernels.learning import Singles, look_up
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

_BLOCK_ROWS = 4096

#: An array for the first rows of some pairs, and one for the second.
Pair = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class LearnedSpace:
    """Tables with a line for each slot of each feature, and a last line that no position gives any weight.

    A row has one coordinate for each feature, read from ``axes``, and ``rank`` more, each the sum of its features'
    ``loadings``. A further column of ``loadings``, if there is one, sums to the row's *level*: a regression corrects
    each neighbour's target by the difference of levels. That column counts in ``level_unit``, a power of two, since
    targets may lie beyond the range of float32.
    """

    features: list[Feature]
    axes: Singles
    loadings: Singles
    rank: int
    level_unit: float = 1.0
    reductions: Sequence[Reduction] = ()

    @classmethod
    def plain(cls, encoding: Encoding) -> Self:
        """The space in which every feature counts alike."""
        axes = np.concatenate([*(prior.axis for prior in encoding.priors), [0]], dtype=np.float32)
        return cls(encoding.features, axes, np.zeros((len(axes), 0), np.float32), 0, 1.0, encoding.reductions)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum([0] + [feature.size for feature in self.features], dtype=np.int64)

    def weighted(self, factors: Floats) -> Self:
        """The space with each column's part of the distance multiplied by its factor."""
        factors = np.append(factors, [factors[reduction.columns].mean() for reduction in self.reductions])
        of_slots = np.repeat(factors[self._sources(len(factors) - len(self.reductions))], np.diff(self.starts))
        scale = np.append(of_slots, 0).astype(np.float32)
        loadings = self.loadings.copy()
        loadings[:, : self.rank] *= scale[:, None]
        return replace(self, axes=self.axes * scale, loadings=loadings)

    def _sources(self, n_columns: int) -> Integers:
        """For each feature, its column of the matrix or, counted on after the columns, its reduction."""
        ends = np.cumsum([reduction.weights.shape[1] for reduction in self.reductions])
        columns = np.array([feature.column for feature in self.features])
        is_reduced = [feature.part == "reduced" for feature in self.features]
        return np.where(is_reduced, n_columns + ends.searchsorted(columns, "right"), columns)

    def positions(self, table: Matrix, texts: Mapping[int, Documents] | None = None) -> Singles:
        positions = np.empty((len(table), len(self.features)), np.float32)
        blocks = [reduction.coordinates(table, texts or {}) for reduction in self.reductions]
        reduced: Any = np.hstack(blocks) if blocks else None
        for place, feature in enumerate(self.features):
            positions[:, place] = feature.positions(reduced if feature.part == "reduced" else table)
        return positions

    def embed(self, positions: Singles) -> tuple[Singles, Floats]:
        """The coordinates (rows × dimensions) and the levels of rows."""
        width = len(self.features)
        coordinates, levels = np.empty((len(positions), width + self.rank), np.float32), np.empty(len(positions))
        for span in spans(len(positions), _BLOCK_ROWS):
            on_axes, sums = self._look_up(positions[span], self.starts)
            coordinates[span, :width], coordinates[span, width:] = on_axes.T, sums[:, : self.rank]
            levels[span] = sums[:, self.rank :].sum(axis=1)
        return coordinates, levels * self.level_unit

    def _look_up(self, positions: Singles, starts: NDArray[np.int64]) -> tuple[Singles, Singles]:
        on_axes = np.empty(positions.shape[::-1], np.float32)
        sums = np.zeros((len(positions), self.loadings.shape[1]), np.float32)
        look_up(np.require(positions, requirements=("C", "W")), starts, self.axes, self.loadings, on_axes, sums)
        return on_axes, sums

    def column_gaps(
        self, positions: Pair, tables: Callable[[], Pair], owners: NDArray[np.intp], power: float = 1
    ) -> Floats:
        """How much each column sets pairs of rows apart (pairs × columns), given both sides' positions and tables.

        A feature's axis is its own. The gap in the projection is shared out by how far each feature moves it, and that
        of a reduction likewise. ``owners`` is the schema's, and makes the parts of a vector count as one column.
        """
        n_pairs, n_columns = len(positions[0]), owners[-1] + 1
        own, moves = np.zeros((2, n_pairs, n_columns + len(self.reductions)))
        projected = np.zeros((n_pairs, self.rank))
        owners_of_features = np.append(owners, n_columns + np.arange(len(self.reductions)))[self._sources(len(owners))]
        for place, owner in enumerate(owners_of_features):
            (axis, sums), (other_axis, other_sums) = (
                self._look_up(side[:, place : place + 1], self.starts[place:]) for side in positions
            )
            move = (sums - other_sums)[:, : self.rank]
            own[:, owner] += np.abs(axis[0] - other_axis[0], dtype=np.float64) ** power
            moves[:, owner] += np.abs(move).sum(axis=1)
            projected += move
        gaps = own + shares_of(moves) * (np.abs(projected) ** power).sum(axis=1, keepdims=True)
        for reduction, gap in zip(self.reductions, gaps.T[n_columns:], strict=True):
            if np.ptp(its_owners := owners[reduction.columns]):
                # Equal cells can still differ in their cross-fitted scores. All columns then share that alike.
                shares = shares_of(reduction.column_moves(*tables()) + np.finfo(np.float32).tiny)
                np.add.at(gaps.T, its_owners, shares.T * gap)
            else:
                gaps[:, its_owners[0]] += gap
        return gaps[:, :n_columns]

    def state(self) -> dict[str, Any]:
        features = [feature._asdict() for feature in self.features]
        loadings = self.loadings.astype(np.float64)
        loadings[:, self.rank :] *= self.level_unit
        tables = {"axes": self.axes, "loadings": loadings, "rank": self.rank}
        return {"features": features, **tables, "reductions": [reduction.state() for reduction in self.reductions]}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema) -> Self:
        """Rebuild a stored space, and check that no row can lead outside its tables."""
        features = [Feature(**feature) for feature in state["features"]]
        stored, rank = np.array(state["loadings"], np.float64), state["rank"]
        level_unit = power_of_two(np.abs(stored[:, rank:]).max(initial=0))
        stored[:, rank:] /= level_unit
        axes, loadings = (np.array(table, np.float32, order="C") for table in (state["axes"], stored))
        kinds = [found.kind for found in schema.matrix_types]
        reductions = [Reduction.from_state(reduction, kinds) for reduction in state.get("reductions", ())]
        space = cls(features, axes, loadings, rank, level_unit, reductions)
        n_reduced = sum(reduction.weights.shape[1] for reduction in reductions)
        if not (
            features
            and all(_is_sound(feature, schema, n_reduced) for feature in features)
            and space.axes.shape == space.loadings.shape[:-1] == (sum(feature.size for feature in features) + 1,)
            and type(space.rank) is int
            and 0 <= space.rank <= space.loadings.shape[1] <= space.rank + 1
            and (np.abs(space.axes) < 1e30).all()
            and (np.abs(space.loadings) < 1e30).all()
            and level_unit < 1e200
        ):
            raise ValueError("The stored features do not fit their columns or tables.")
        return space

    def holds(self, positions: NDArray[Any]) -> bool:
        """Whether stored positions lie within their features' slots."""
        return (
            positions.dtype == np.float32
            and positions.shape[1:] == (len(self.features),)
            and bool(((positions >= 0) & (positions <= np.diff(self.starts) - 1)).all())
        )


def _is_sound(feature: Feature, schema: Schema, n_reduced: int) -> bool:
    points = feature.points
    if not (type(feature.column) is type(feature.size) is int and feature.column >= 0 and 0 < feature.size < 1 << 16):
        return False
    if feature.column >= (n_reduced if feature.part == "reduced" else len(schema.owners)):
        return False
    if feature.part == "level":
        found = schema.matrix_types[feature.column]
        are_slots = bool(((points >= 0) & (points <= feature.size - 1)).all())
        return found.kind == "category" and points.shape == (len(found.labels) + 2,) and are_slots
    return (
        feature.part in PARTS
        and points.shape == (feature.size,)
        and bool(np.isfinite([*points, feature.fill]).all() and (np.diff(points) > 0).all())
    )


def power_of_two(size: float) -> float:
    """One near ``size``, and never 0. Dividing by it changes no digit."""
    return math.ldexp(0.5, math.frexp(size)[1])


def shares_of(parts: NDArray[Any]) -> Floats:
    """Each line divided by its sum; a line of zeros stays so."""
    totals = parts.sum(axis=-1, keepdims=True)
    return parts / np.where(totals > 0, totals, 1)
