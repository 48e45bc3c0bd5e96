"""How far from a query an index must look, in its own units, to find every row within a distance."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.jit import helper


class Reach(NamedTuple):
    """The length is gain · f(distance + shift) + slack, where f is the square root or nothing.

    ``terms`` has each query's gain, shift and slack. They include the allowances for rounding.
    """

    terms: Any
    takes_root: bool


GAIN, SHIFT, SLACK = range(3)


@helper
def length_of(reach: Reach, query: int, distance: float) -> float:
    shifted = max(distance + reach.terms[query, SHIFT], 0.0)
    return reach.terms[query, GAIN] * (np.sqrt(shifted) if reach.takes_root else shifted) + reach.terms[query, SLACK]
