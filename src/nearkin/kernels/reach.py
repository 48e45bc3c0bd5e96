"""How far from a query an index must look, in its own units, to find every row within a distance."""

from typing import Any, NamedTuple

from nearkin.kernels.simd import Value, apply, maximum, minimum, where


class Reach(NamedTuple):
    """The length is gain · f(distance + shift) + slack, where f is the square root or nothing.

    ``terms`` has a gain, a shift and a slack for each query, or once for all. They allow for rounding.
    """

    terms: Any
    takes_root: Any

    def length(self, query: Value, distance: Value) -> Value:
        gain, shift, slack = map(self.terms.line(minimum(query, self.terms.shape[0] - 1)).load, range(3))
        shifted = maximum(distance + shift, 0)
        return gain * where(self.takes_root, apply("sqrt", shifted), shifted) + slack
