"""Exact neighbour search, with no scikit-learn at import.

index        the public class        inputs, metric   what its arguments must be, and what they mean
parts        a run of rows with one of three engines: compiled, generic/ or gpu/
compiled     batches and threads     shares           threads for a few queries
duplicates   finds repeated rows     grouped          searches each of them once
space/       a metric as a norm on points
planner      picks a searcher        probes           whether a tree would prune
searchers    their common part       trees            two of them
brute        the others: every row, or a ladder of filters, which have grids and scratch
axes         a first filter on principal axes, where they hold most of each distance
frames       names and missing cells   covariance     what Mahalanobis estimates
subset       an index of some of another's rows
answer_size  refuses what cannot fit   resources      the cores and memory that may be used
results      the shapes of answers   threads          the one pool
"""

from nearkin.search.index import Index

__all__ = ["Index"]
