"""What the generic engine asks of a way to measure distances."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from nearkin.search.inputs import is_sparse
from nearkin.search.results import Floats, Integers, Nearest


class Measure(ABC):
    """Distances to one fixed set of rows. A pair's distance never depends on the other queries of its block."""

    #: The size of a block's matrix, if it holds more than one query.
    cells = 1 << 22
    #: Whether blocks may run on several threads.
    parallel = True
    #: Whether ``prepare`` leaves sparse queries sparse.
    keeps_sparse = False

    def prepare(self, queries: Any) -> Any:
        """A block of queries, dense or CSR, in the form that the other methods take."""
        return dense(queries)

    def has_quick_nearest(self, queries: Any) -> bool:
        """Whether ``nearest`` serves these queries, which then need no matrix."""
        return False

    def nearest(self, queries: Any, k: int) -> Nearest:
        raise NotImplementedError

    @abstractmethod
    def matrix(self, queries: Any) -> Floats:
        """The queries × rows distances."""


class BoundedMeasure(Measure):
    """A measure whose matrix holds lower bounds, in an array that the caller may overwrite."""

    def is_exact(self, queries: Any) -> bool:
        """Whether, for these queries, the bounds are the distances themselves."""
        return False

    @abstractmethod
    def pairs(self, queries: Any, query_numbers: Integers, row_numbers: Integers) -> Floats:
        """The distances of the given pairs."""


def dense(block: Any) -> Floats:
    return np.ascontiguousarray(block.toarray() if is_sparse(block) else block, dtype=np.float64)


def canonical(block: Any) -> Any:
    """A float64 CSR copy, in which each row's columns ascend and no zero is stored."""
    from scipy.sparse import csr_array

    block = csr_array(block.astype(np.float64))
    block.sum_duplicates()
    block.eliminate_zeros()
    return block


def undefined_last(distances: Floats) -> Floats:
    distances[np.isnan(distances)] = np.inf
    return distances
