"""Nearest neighbours on raw tables, with a learned metric.

    inputs, schema      a frame   -> typed columns, by ``nearkin.columns``; what the model keeps of them
    matrix              those     -> a table of numbers
    targets, sample     y         -> classes or numbers; which rows must be held out together
    features            a table   -> positions along each feature's slots (knots or levels)
    space               positions -> coordinates, by tables with a line for each slot
    learning, kernels   fit those tables, by a softmax vote among sampled rows
    folds, scoring      cross-validation, and what each score asks of it
    selection           choose the penalty (or no learning), the kernel and k, out of fold
    votes, explanation  count the neighbours' votes, and lay them out

``table_knn`` searches, votes and explains for both ``model`` (with its ``estimators``) and ``plain``, the textbook
model, which learns no metric. ``learner`` is the learning step alone. Search is ``nearkin.search``'s, and ties are
``nearkin.neighbors``'s.
"""

from nearkin.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.learner import MetricLearner
from nearkin.auto.schema import Column
from nearkin.auto.scoring import SCORINGS

__all__ = ["SCORINGS", "AutoKNNClassifier", "AutoKNNRegressor", "Column", "MetricLearner"]
