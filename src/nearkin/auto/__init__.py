"""Nearest neighbours on raw tables, with a learned metric.

    cells, schema       a frame  -> a table of numbers; which columns are used, and why not
    targets, sample     y        -> classes or numbers; which rows must be held out together
    features            a table  -> positions along each feature's slots (knots or levels)
    space               positions -> coordinates, by tables with a line for each slot
    learning, kernels   fit those tables, by a softmax vote among sampled rows
    selection, scoring  choose the penalty (or no learning), the kernel and k, out of fold
    votes, explanation  count the neighbours' votes, and lay them out

``estimators`` and ``learner`` put these together. ``plain`` is the textbook model, which learns no metric.
Search is ``nearkin.search``'s, and ties are ``nearkin.neighbors``'s.
"""

from nearkin.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.learner import MetricLearner
from nearkin.auto.schema import Column
from nearkin.auto.scoring import SCORINGS

__all__ = ["SCORINGS", "AutoKNNClassifier", "AutoKNNRegressor", "Column", "MetricLearner"]
