"""Choosing k, and every other parameter of the vote, from one neighbour search.

    candidates              the grid -> families, whose members differ only in how they vote
    folds                   fit a family once on each fold
    predictions             one search -> the predictions of all its members
    scoring                 predictions -> scores, by ``quick_scorers`` or by a ``replay`` to any other scorer
    results                 scores -> ``cv_results_``

``search`` puts these together, and reports its ``progress``. Estimators are used through ``neighbors.tunable`` alone.
"""

from nearkin.tuning.search import NeighborsSearchCV

__all__ = ["NeighborsSearchCV"]
