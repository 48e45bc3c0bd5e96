"""The engine for whatever the compiled ones do not serve.

A *measure* turns a block of queries into a block × rows matrix, and the engine picks the neighbours out of it::

    measure        serves                              the matrix holds
    Precomputed    dense precomputed distances         distances
    Tiled          the rarer metrics                   distances
    Called         callables                           distances
    Pivoted        callables that are true metrics     lower bounds
    Inverted       sparse rows                         lower bounds (distances, for whole numbers)

Where the matrix holds bounds, the pairs that they cannot exclude are measured exactly. A sparse precomputed graph
needs no matrix. A distance that is undefined (NaN) counts as infinite, so that such rows come last.
"""

from nearkin.search.generic.engine import GenericEngine

__all__ = ["GenericEngine"]
