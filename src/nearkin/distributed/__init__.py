"""Exact search over more rows than one machine holds, on the current Dask cluster.

::

    fit      Dask chunks ── loaded on the workers ── each worker's chunks ── shards (local indexes)
    query    batch ──┬── search shard 0 ──┬── merge by (distance, row) ── answer or vote
                     └── search shard n ──┘

Every step is a pure Dask task, so Dask rebuilds whatever a dead worker held. The client keeps only futures.
"""

from importlib.util import find_spec

if find_spec("distributed") is None:
    raise ImportError("nearkin.distributed needs Dask. Install it with the extra: pip install 'nearkin[dask]'")

from nearkin.distributed.estimators import KNeighborsClassifier, KNeighborsRegressor
from nearkin.distributed.index import Index

__all__ = ["Index", "KNeighborsClassifier", "KNeighborsRegressor"]
