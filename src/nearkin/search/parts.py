"""A run of an index's rows with the engine that searches it. Each segment of an index has one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.search import costs
from nearkin.search.answer_size import Quota
from nearkin.search.inputs import dense_block, is_sparse, row_blocks
from nearkin.search.results import Floats, Integers, Matches, Nearest


class Part:
    """Rows in host memory, for the generic engine. Engines take checked arguments, and at least one query."""

    #: Once a tie has asked for them: the same rows as a ``GroupedPart``, or None if few repeat.
    grouped: tuple[Any] | None = None

    def __init__(self, engine: Any, rows: Any) -> None:
        self.engine, self.n_rows, self.is_sparse = engine, rows.shape[0], is_sparse(rows)
        self.dtype = rows.dtype

    def __len__(self) -> int:
        return self.n_rows

    @property
    def rows(self) -> Any:
        return self.engine.rows

    @property
    def nbytes(self) -> int:
        rows = self.rows
        return rows.data.nbytes + rows.indices.nbytes + rows.indptr.nbytes if self.is_sparse else rows.nbytes

    def rows_at(self, numbers: Integers) -> Any:
        return self.rows[numbers]

    def among(self, allowed: Any, n_allowed: int, queries: Any, k: int, open_part: Callable[[Any], "Part"]) -> "Part":
        """A part for one call that has the allowed rows, under their numbers here. It may be this whole one."""
        if n_allowed >= costs.LEAST_DROPPING_SHARE * self.n_rows or getattr(self.engine, "is_precomputed", False):
            return self
        return CopiedPart(self, np.flatnonzero(allowed), open_part)

    def needed(self, k: int) -> int:
        """The neighbours that the engine is asked for, to answer with up to k rows."""
        return min(k, self.n_rows)

    def nearest(self, queries: Any, k: int) -> Nearest:
        if not queries.shape[0]:
            return np.empty((0, k)), np.empty((0, k), np.int64)
        return self.engine.nearest(queries, k)

    def within(self, queries: Any, radii: Floats, quota: Quota, is_sorted: bool = True) -> Matches:
        """Unless ``is_sorted``, each query's matches may come in any order."""
        if not queries.shape[0]:
            return Matches(np.zeros(1, np.int64), np.empty(0), np.empty(0, np.int64))
        return self.engine.within(queries, radii, quota, is_sorted)

    def count(self, queries: Any, radii: Floats, sizes: Integers | None = None) -> Integers:
        """How many rows lie within each radius. Row i counts ``sizes[i]`` times, which only dense rows can ask for."""
        return self.engine.count(queries, radii, sizes) if queries.shape[0] else np.empty(0, np.int64)


class CopiedPart(Part):
    """A copy of some of a part's rows, which answers in their numbers there."""

    def __init__(self, whole: Part, numbers: Integers, open_part: Callable[[Any], Part]) -> None:
        self._own, self._numbers, self.n_rows = open_part(whole.rows_at(numbers)), numbers, len(numbers)

    def nearest(self, queries: Any, k: int) -> Nearest:
        distances, rows = self._own.nearest(queries, k)
        return distances, self._numbers[rows]

    def within(self, queries: Any, radii: Floats, quota: Quota, is_sorted: bool = True) -> Matches:
        matches = self._own.within(queries, radii, quota, is_sorted)
        return matches._replace(indices=self._numbers[matches.indices])

    def count(self, queries: Any, radii: Floats, sizes: Integers | None = None) -> Integers:
        return self._own.count(queries, radii)


class CompiledPart(Part):
    """Dense rows. Sparse queries are made dense a block at a time."""

    def among(self, allowed: Any, n_allowed: int, queries: Any, k: int, open_part: Callable[[Any], Part]) -> Part:
        from nearkin.search.narrowed import narrowed

        if (engine := narrowed(self.engine, allowed, n_allowed, queries, k)) is None:
            return CopiedPart(self, np.flatnonzero(allowed), open_part)
        view = CompiledPart(engine, self.rows)
        view.n_rows = self.n_rows if engine is self.engine else n_allowed
        return view

    @property
    def nbytes(self) -> int:
        return self.engine.nbytes

    def nearest(self, queries: Any, k: int) -> Nearest:
        if isinstance(queries, np.ndarray) and len(queries):
            return self.engine.nearest(queries, k)
        if not queries.shape[0]:
            return super().nearest(queries, k)
        answers = [self.engine.nearest(dense_block(queries, span), k) for span in row_blocks(queries, 32)]
        return np.vstack([answer[0] for answer in answers]), np.vstack([answer[1] for answer in answers])

    def within(self, queries: Any, radii: Floats, quota: Quota, is_sorted: bool = True) -> Matches:
        if isinstance(queries, np.ndarray) or not queries.shape[0]:
            return super().within(queries, radii, quota, is_sorted)
        blocks = row_blocks(queries, 32)
        return Matches.chain([self.engine.within(dense_block(queries, span), radii[span], quota) for span in blocks])

    def count(self, queries: Any, radii: Floats, sizes: Integers | None = None) -> Integers:
        if isinstance(queries, np.ndarray) or not queries.shape[0]:
            return super().count(queries, radii, sizes)
        blocks = row_blocks(queries, 32)
        return np.concatenate([self.engine.count(dense_block(queries, span), radii[span], sizes) for span in blocks])


class GpuPart(Part):
    @property
    def rows(self) -> Any:
        return self.engine.host_rows()

    def nearest(self, queries: Any, k: int) -> Nearest:
        return self.engine.nearest(queries, k)


def stack_rows(blocks: list[Any], *, sparse: bool) -> Any:
    """Blocks of rows as one sparse or dense table."""
    if len(blocks) == 1 and is_sparse(blocks[0]) == sparse:
        return blocks[0]
    if sparse:
        from scipy.sparse import csr_array, vstack

        return csr_array(vstack([csr_array(block, dtype=np.float64) for block in blocks], format="csr"))
    return np.vstack([dense_block(block, slice(None)) for block in blocks])
