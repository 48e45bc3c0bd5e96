"""The textbook way to make a table into points: standard scaling, and a 0/1 column for each category."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.schema import Schema, Table
from nearkin.search.results import Floats

#: Scaling would change what these mean.
UNSCALED_METRICS = ("hamming", "haversine", "jaccard")
_MAX_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class PlainEncoding:
    """Each used column becomes (value - centre) / spread. A missing number counts as the column's mean."""

    schema: Schema
    means: Floats
    centres: Floats
    spreads: Floats
    weights: Floats

    def __post_init__(self) -> None:
        for values in (self.means, self.centres, self.spreads, self.weights):
            if values.shape != (len(self.schema.used),) or not np.isfinite(values).all():
                raise ValueError("an encoding needs one finite mean, centre, spread and weight for each column")
        if (self.spreads <= 0).any():
            raise ValueError("an encoding's spreads must be above 0")

    @classmethod
    def learn(
        cls, X: Any, keep: Collection[str], weights: Mapping[str, float], metric: str, *, scale: bool = True
    ) -> tuple[Self, Floats]:
        """The encoding of X, and X's points. Identifiers and free text are set aside, unless ``keep`` names them."""
        if metric == "precomputed":
            raise ValueError("The metric cannot be 'precomputed' here: the table holds features, not distances.")
        schema, table = Schema.read(X, keep, weights)
        means = np.nanmean(table, axis=0)
        centres, spreads = np.zeros_like(means), np.ones_like(means)
        if metric == "haversine":
            _check_degrees(schema, table)
            spreads = np.degrees(spreads)
        elif scale and metric not in UNSCALED_METRICS:
            centres, spreads = means, np.nanstd(table, axis=0)
            spreads[spreads == 0] = 1
        factors = np.array([weights.get(column.name, 1.0) for column in schema.used], dtype=np.float64)
        encoding = cls(schema, means, centres, spreads, factors)
        return encoding, encoding._points(table)

    @property
    def owners(self) -> NDArray[np.intp]:
        """For each coordinate of a point, the place of its column among the used ones."""
        widths = [len(self.schema.levels.get(column.name, [None])) for column in self.schema.used]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def feature_weights(self) -> Floats | None:
        """The weights by coordinate, as the estimators take them."""
        return None if (self.weights == 1).all() else self.weights[self.owners]

    def encode(self, X: Any) -> Floats:
        return self._points(self.schema.match(X, "the model"))

    def _points(self, table: Table) -> Floats:
        owners = self.owners
        if len(table) * len(owners) > _MAX_CELLS:
            widest = self.schema.used[np.bincount(owners).argmax()].name
            raise ValueError(
                f"With a column for each category, the table would pass the limit of {_MAX_CELLS:,} cells. "
                f"Leave out {widest!r}, which has the most."
            )
        points = np.zeros((len(table), len(owners)))
        starts = np.searchsorted(owners, np.arange(table.shape[1]))
        for place, (column, values, start) in enumerate(zip(self.schema.used, table.T, starts, strict=True)):
            if column.kind == "category":
                known = np.flatnonzero(values >= 0)
                points[known, start + values[known].astype(np.intp)] = 1
            else:
                filled = np.where(np.isnan(values), self.means[place], values)
                points[:, start] = (filled - self.centres[place]) / self.spreads[place]
        return points


def _check_degrees(schema: Schema, table: Table) -> None:
    if [column.kind for column in schema.used] != ["number", "number"] or np.isnan(table).any():
        raise ValueError("The haversine metric needs two columns with no gaps: latitude, then longitude, in degrees.")
    if (np.abs(table[:, 0]) > 90).any():
        raise ValueError(f"The haversine metric takes the latitude first, but {schema.used[0].name!r} goes beyond 90°.")
