"""The neighbours behind a prediction, each column's part in their distances, and rows that are far from all."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.auto.schema import Schema
from nearkin.auto.space import shares_of
from nearkin.auto.votes import Kernel
from nearkin.columns.matrix import Matrix
from nearkin.neighbors.ties import TieSearch
from nearkin.search import Index
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import spans

_BLOCK_PAIRS = 1 << 14
_PROBES = 500


class Reasons(NamedTuple):
    """Pairs of a query and a training row that has a vote on it, by query and then by distance."""

    queries: Integers
    neighbors: Integers
    distances: Floats
    shares: Floats

    def total(self, values: Floats) -> Floats:
        """The sum over each query's pairs."""
        return np.asarray(np.bincount(self.queries, values), np.float64)

    def parts(self, gaps_of: Callable[[Integers, Integers], Floats]) -> Floats:
        """Each distance, split among the columns in proportion to ``gaps_of(queries, neighbors)``."""
        blocks = spans(len(self.queries), _BLOCK_PAIRS)
        shares = np.concatenate([shares_of(gaps_of(self.queries[span], self.neighbors[span])) for span in blocks])
        return shares * self.distances[:, None]


def find_reasons(search: TieSearch, coordinates: NDArray[Any], kernel: Kernel, k: int) -> Reasons:
    """The rows that vote on each query, and their shares of its vote."""
    pieces = []
    for grouped in search.nearest(coordinates, k):
        piece = grouped.by_row()
        weights = kernel.weights(piece, k)
        pairs = piece.queries[piece.owners], piece.indices, piece.distances, weights
        pieces.append([part[weights > 0] for part in pairs])
    queries, neighbors, distances, weights = map(np.concatenate, zip(*pieces, strict=True))
    order = np.lexsort((neighbors, distances, queries))
    shares = weights / np.bincount(queries, weights)[queries]
    return Reasons(queries[order], neighbors[order], distances[order], shares[order])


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
        margins = np.where([found.kind == "category" for found in schema.matrix_types], np.inf, (highs - lows) / 2)
        return cls(1.5 * float(np.quantile(nearest, 0.995)), lows - margins, highs + margins)

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int) -> Self:
        bounds = (np.asarray(state[key], np.float64).reshape(n_columns) for key in ("lows", "highs"))
        return cls(float(state["distance"]), *bounds)

    def is_beyond(self, table: Matrix, reasons: Reasons) -> NDArray[np.bool_]:
        nearest = reasons.distances[reasons.queries.searchsorted(np.arange(len(table)))]
        return (nearest > self.distance) | ((table < self.lows) | (table > self.highs)).any(axis=1)


def as_frame(columns: dict[str, NDArray[Any]], like: Any) -> Any:
    """A pandas frame if ``like`` is one, else a polars frame."""
    if nw.dependencies.is_pandas_dataframe(like):
        return nw.get_native_namespace(like).DataFrame(columns)
    return pl.DataFrame({name: part.tolist() if part.dtype == object else part for name, part in columns.items()})
