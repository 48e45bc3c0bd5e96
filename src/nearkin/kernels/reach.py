"""How far from a query an index must look, in its own units, to find every row within a distance."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper


class Reach(NamedTuple):
    """The length is gain · f(distance + shift) + slack, where f is the square root or nothing.

    ``terms`` has a gain, a shift and a slack for each query, or once for all. They allow for rounding.
    """

    terms: Any
    takes_root: bool


@helper
def length_of(reach: Reach, query: int, distance: float) -> float:
    at = np.uint64(min(query, len(reach.terms) - 1))
    shifted = max(distance + reach.terms[at, 1], 0.0)
    return reach.terms[at, 0] * (np.sqrt(shifted) if reach.takes_root else shifted) + reach.terms[at, 2]
