"""Choosing k, and every other parameter of the vote, from one neighbour search."""

from nearkin.tuning.search import NeighborsSearchCV

__all__ = ["NeighborsSearchCV"]
