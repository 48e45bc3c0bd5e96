"""Exact neighbour search, with no scikit-learn at import.

index        the public class         inputs, frames, mixed   what its tables must be, and what they mean
catalog      a record for each metric metric, covariance      a metric's parameters
contents     the rows at one moment   segments, ids, changes  their names, and adding and removing them
permits      allow and exclude        graphs                  the rows among themselves
parts        rows with one of three engines: compiled, generic/ or gpu/. ``opener`` picks it
duplicates   finds repeated rows      grouped                 searches each of them once

compiled     batches and threads      space/                  a metric as a norm on points
planner      picks a searcher         costs, layouts, plans   by what, among what, and how it shows that
searchers    their common part        direct, trees           two of them
ladder       filters, coarse to fine  filters, grids, scratch one of those
blocks       rows in boxes            clusters, axes          what orders them, and what they are seen on
self_join    each pair once           narrowed                a searcher on the allowed rows

subset       an index of some of another's rows               results, answer_size   answers, and those too large
threads      the one pool             shares, resources       threads for a few queries; cores and memory
progress     the bar                  warming                 loading every kernel
"""

from nearkin.search.index import Index

__all__ = ["Index"]
