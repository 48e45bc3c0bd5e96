"""Exact neighbour search, with no scikit-learn at import.

index        the public class        inputs, metric   what its arguments must be, and what they mean
parts        a run of rows with one of three engines: compiled, generic/ or gpu/
compiled     batches and threads     duplicates       repeated rows are searched once
space        a metric as a norm on points
planner      picks one of: brute (every row, or a ladder of filters on grids) and trees
results      the shapes of answers   threads          the one pool
"""

from nearkin.search.index import Index

__all__ = ["Index"]
