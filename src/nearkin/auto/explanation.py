"""Each column's part in the distances to a prediction's neighbours, and rows that are far from all."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.auto.ensemble import Reasons
from nearkin.auto.schema import Schema
from nearkin.auto.space import shares_of
from nearkin.columns.matrix import Matrix
from nearkin.search import Index
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

_BLOCK_CELLS = 1 << 20
_PROBES = 500


def distance_parts(reasons: Reasons, gaps_of: Callable[[Integers, Integers], Floats], n_columns: int) -> Floats:
    """Each pair's distance, split among the columns in proportion to ``gaps_of(queries, neighbors)``."""
    parts = np.empty((len(reasons.queries), n_columns), order="F")
    for span in spans(len(parts), 1 + _BLOCK_CELLS // n_columns):
        parts[span] = shares_of(gaps_of(reasons.queries[span], reasons.neighbors[span])) * reasons.distances[span, None]
    return parts


class Reach(NamedTuple):
    """How far the training rows reach: the distance within which a row finds kin, and the bounds of each column.

    The bounds are needed because a number beyond all training values is searched as if it were the last of them.
    """

    distance: float
    lows: Floats
    highs: Floats

    @classmethod
    def measure(cls, schema: Schema, table: Matrix, index: Index) -> Self:
        probes = np.unique(np.linspace(0, len(index) - 1, _PROBES).astype(int))
        distances = index.query(index.rows[probes], min(len(index), 8))[0]
        nearest = np.where(distances > 0, distances, distances[:, -1:]).min(axis=1)  # not the row itself, nor a copy
        lows, highs = np.fmin.reduce(table), np.fmax.reduce(table)
        has_no_order = [found.kind in ("category", "text") for found in schema.matrix_types]
        margins = np.where(has_no_order, np.inf, (highs - lows) / 2)
        return cls(1.5 * float(np.quantile(nearest, 0.995)), lows - margins, highs + margins)

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int) -> Self:
        bounds = (np.asarray(state[key], np.float64).reshape(n_columns) for key in ("lows", "highs"))
        return cls(float(state["distance"]), *bounds)

    def is_beyond(self, table: Matrix, nearest: Floats) -> NDArray[np.bool_]:
        """Which rows are far, given the distance from each to its nearest training row."""
        return (nearest > self.distance) | ((table < self.lows) | (table > self.highs)).any(axis=1)


def as_frame(columns: dict[str, NDArray[Any]], like: Any) -> Any:
    """A pandas frame if ``like`` is one, else a polars frame."""
    if nw.dependencies.is_pandas_dataframe(like):
        return nw.get_native_namespace(like).DataFrame(columns)
    return pl.DataFrame({name: part.tolist() if part.dtype == object else part for name, part in columns.items()})
