"""Nearest neighbours on raw tables, with a learned metric.

    inputs, schema      a frame   -> typed columns, by ``nearkin.columns``; those -> a table of numbers, and texts
    targets, sample     y         -> classes or numbers; which rows must be held out together
    terms, reduction    a text, a long vector or thousands of columns -> a few numbers; ``screening`` picks columns
    features            a table   -> positions along each feature's slots (knots or levels)
    space               positions -> coordinates, by tables with a line for each slot
    learning            fits those tables, by a softmax vote among sampled rows
    forest              trees on the coordinates, whose leaves tell which rows fall under the same rules
    votes, ensemble     count the neighbours' votes: by a kernel, and by the forests
    calibration         votes     -> probabilities          intervals    votes -> ranges
    folds, scoring      cross-validation, and what each score asks of it; ``recipe`` builds a fold's model
    selection           chooses the penalty (or no learning), the kernel and k; ``blending`` then the ensemble
    copies, curve       whether exact copies decide a vote; the error at each k
    explanation         each column's part in a distance, and rows that are far from all

``table_knn`` and ``regression`` search, vote and explain for both ``model`` (with its ``estimators``) and ``plain``,
the textbook model, which learns no metric. ``learner`` is the learning step alone. Search is ``nearkin.search``'s, and
ties are ``nearkin.neighbors``'s.
"""

from nearkin.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
from nearkin.auto.learner import MetricLearner
from nearkin.auto.schema import Column
from nearkin.auto.scoring import SCORINGS

__all__ = ["SCORINGS", "AutoKNNClassifier", "AutoKNNRegressor", "Column", "MetricLearner"]
