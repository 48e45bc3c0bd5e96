"""The textbook way to make a table into points: standard scaling, and a 0/1 column for each category."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.schema import Schema
from nearkin.columns.matrix import Matrix, moments
from nearkin.search.catalog import kind_of
from nearkin.search.results import Floats

_MAX_CELLS = 250_000_000
#: Scaling a number and undoing that keeps this many digits, counted from the larger of it and its column's centre.
_KEPT_DIGITS = 14
#: A direction with less than this share of the largest variance has none, but for rounding.
_NO_VARIANCE = 1e-11


@dataclass(frozen=True, eq=False)
class PlainEncoding:
    """Each number becomes (value - centre) / spread. A missing one counts as its column's mean.

    ``weights`` has a value for each used column, and the other arrays one for each column of the schema's matrix.
    """

    schema: Schema
    means: Floats
    centres: Floats
    spreads: Floats
    weights: Floats

    def __post_init__(self) -> None:
        arrays = self.means, self.centres, self.spreads, self.weights
        shapes = [self.schema.owners.shape] * 3 + [(len(self.schema.types),)]
        if [values.shape for values in arrays] != shapes or not all(np.isfinite(values).all() for values in arrays):
            raise ValueError("an encoding needs one finite mean, centre, spread and weight for each column")
        if (self.spreads <= 0).any():
            raise ValueError("an encoding's spreads must be above 0")

    @classmethod
    def learn(
        cls, schema: Schema, table: Matrix, weights: Mapping[str, float], metric: str, *, scale: bool = True
    ) -> Self:
        """The scaling of these rows. A vector counts as one column, and keeps its shape and its origin."""
        if (kind := kind_of(metric)).is_precomputed:
            raise ValueError("The metric cannot be 'precomputed' here: the table holds features, not distances.")
        if kind.reads_labels:
            raise ValueError(
                f"The metric cannot be {metric!r} here, as labels have become columns of 0 and 1. Use manhattan."
            )
        means, variances = moments(table)
        centres, spreads = np.zeros_like(means), np.ones_like(means)
        if kind.is_spherical:
            _check_degrees(schema, table)
            spreads = np.degrees(spreads)
        elif scale and kind.wants_scaling:
            is_part = np.array([found.kind == "vector" for found in schema.matrix_types])
            centres = np.where(is_part, 0, means)
            spreads = np.sqrt(np.where(is_part, np.bincount(schema.owners, variances)[schema.owners], variances))
            spreads[spreads == 0] = 1
        factors = np.array([weights.get(name, 1.0) for name in schema.types], dtype=np.float64)
        return cls(schema, means, centres, spreads, factors)

    @cached_property
    def _sources(self) -> NDArray[np.intp]:
        """For each coordinate of a point, its column of the matrix."""
        widths = [len(found.labels) if found.kind == "category" else 1 for found in self.schema.matrix_types]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def owners(self) -> NDArray[np.intp]:
        """For each coordinate of a point, the place of its column among the used ones."""
        return self.schema.owners[self._sources]

    def search_options(self, points: Floats, metric: str) -> dict[str, Any]:
        """The ``feature_weights`` and ``metric_params`` with which to search these points.

        The 0/1 columns of a category add up to 1, so their covariance has no inverse. The pseudo-inverse gives the
        Mahalanobis distances that leaving out one of them would.
        """
        params: dict[str, Floats] = {}
        if estimate := kind_of(metric).estimate:
            variances = points.var(axis=0, ddof=1)
            params = {"V": np.where(variances > 0, variances, 1)}
        if estimate == "covariance":
            scale = np.sqrt(np.outer(params["V"], params["V"]))
            correlations = np.atleast_2d(np.cov(points, rowvar=False)) / scale
            params = {"VI": np.linalg.pinv(correlations, _NO_VARIANCE, hermitian=True) / scale}
        weights = None if (self.weights == 1).all() else self.weights[self.owners]
        return {"feature_weights": weights, "metric_params": params}

    def points(self, table: Matrix) -> Floats:
        if len(table) * len(self._sources) > _MAX_CELLS:
            widest = self.schema.used[np.bincount(self.owners).argmax()].name
            raise ValueError(
                f"With a column for each category, the table would pass the limit of {_MAX_CELLS:,} cells. "
                f"Leave out {widest!r}, which has the most."
            )
        points = np.zeros((len(table), len(self._sources)))
        for place, (values, start) in enumerate(zip(table.T, self._starts(), strict=True)):
            if self.schema.matrix_types[place].kind == "category":
                known = np.flatnonzero(values >= 0)
                points[known, start + values[known].astype(np.intp)] = 1
            else:
                filled = np.where(np.isnan(values), self.means[place], values)
                points[:, start] = (filled - self.centres[place]) / self.spreads[place]
        return points

    def table(self, points: Floats) -> Matrix:
        """The matrix that gave these points, with the mean where a number was missing."""
        table = np.empty((len(points), len(self.means)), order="F")
        for place, block in enumerate(np.split(points, self._starts()[1:], axis=1)):
            if self.schema.matrix_types[place].kind == "category":
                table[:, place] = np.where(block.any(axis=1), block.argmax(axis=1), np.nan)
            else:
                values = block[:, 0] * self.spreads[place] + self.centres[place]
                sizes = np.maximum(np.abs(values), abs(self.centres[place])).clip(1e-200)
                unit = 10 ** np.ceil(np.log10(sizes) - _KEPT_DIGITS)
                table[:, place] = np.round(values / unit) * unit
        return table

    def _starts(self) -> NDArray[np.intp]:
        return np.searchsorted(self._sources, np.arange(len(self.means)))


def _check_degrees(schema: Schema, table: Matrix) -> None:
    if table.shape[1] != 2 or not {found.kind for found in schema.types.values()} <= {"number", "vector"}:
        raise ValueError("The haversine metric needs two columns of numbers: latitude, then longitude, in degrees.")
    if np.isnan(table).any():
        raise ValueError("The haversine metric needs a latitude and a longitude in every row.")
    if (np.abs(table[:, 0]) > 90).any():
        raise ValueError(f"The haversine metric takes the latitude first, but {schema.used[0].name!r} goes beyond 90°.")
