"""The two automatic models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.calibration import Calibration
from nearkin.auto.ensemble import Reasons, Tally
from nearkin.auto.model import AutoKNN
from nearkin.auto.regression import TableRegressor
from nearkin.auto.scoring import positive_class
from nearkin.auto.space import shares_of
from nearkin.search.results import Floats
from nearkin.search.threads import spans
from nearkin.sklearn_bases import ClassifierMixin

#: ``predict`` holds no more probabilities than this at a time.
_BLOCK_PROBABILITIES = 1 << 22


class AutoKNNClassifier(ClassifierMixin, AutoKNN):
    """A nearest-neighbour classifier for raw tables, which learns its metric and chooses its own k.

    Parameters
    ----------
    scoring : {"accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc", "neg_log_loss"}, default="accuracy"
        Steers the choice of k, the kernel and the class weights. With more than two classes, "f1" is "f1_macro".
    n_neighbors : int, optional
        Fixes k. Only those k rows then vote, with no forests. The same holds if ``weights`` is given.
    weights : str, optional
        Fixes the kernel: a name that ``KNeighborsClassifier`` takes, or "peaked", "distance_squared" or
        "distance_quartic".
    metric : {"manhattan", "euclidean", "sqeuclidean", "chebyshev", "minkowski", "cosine"}, default="manhattan"
        The distance in the learned space. The space is learned for Manhattan.
    p : float, default=2
        The power of the Minkowski metric.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
    feature_weights : dict, optional
        Factors by column name, on top of what is learned. 0 sets a column aside. An array's columns are "x0", "x1"...
    keep : list of str, optional
        Columns to use even if they look like identifiers or repeated entities, or are text that seems of no use.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads. None uses all that the process may.
    device : str, default="cpu"
        Where neighbours are searched. The metric is learned on the CPU.
    progress : bool, default=False
        Show a bar while fitting.

    Attributes
    ----------
    columns_ : list of Column
        Each input column's ``name`` and ``kind``, and the ``reason`` why it was set aside (None if it is used).
    feature_weights_ : dict
        Each column's share of the mean distance between training rows.
    n_neighbors_ : int
    weights_ : str
    pool_size_ : int
        How many nearest rows can have a share of a vote. The ``n_neighbors_`` nearest of them count more.
    forest_share_ : float
        The part of each vote that goes to the rows that share leaves with the query in the learned trees.
    learned_ : bool
        False if learning did not help out of fold, so that all columns count alike.
    scoring_ : str
    oof_score_ : float
        The score of rows that were held out while the columns were encoded and the metric was learned.
    curve_ : dict of ndarray
        The out-of-fold ``error``, its ``error_std`` and the ``training_error`` of the kernel's own vote at each ``k``.
        Error is 1 − score, or the loss.
    classes_ : ndarray
    class_weights_ : ndarray
        The factor on each class's probability when ``predict`` decides. It never changes ``predict_proba``.
    threshold_ : float or None
        With two classes, the probability of ``classes_[1]`` above which it is predicted.
    positive_class_ : label or None
        With two classes, the one that "f1" is about: 1 or True if that is a label, else the rarer.
    prior_ : ndarray
        The class frequencies, towards which probabilities are smoothed.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> AutoKNNClassifier().fit(X, y).oof_score_ > 0.95
    True
    """

    _task = "classification"

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row whose probability, times its ``class_weights_``, is largest.

        A tie goes to the class with the nearest member.
        """
        cells = self._cells_of(X)
        blocks = spans(len(cells.table), 1 + _BLOCK_PROBABILITIES // len(self.classes_))
        parts = [cells] if len(blocks) == 1 else map(cells.take, blocks)
        return np.concatenate([self._decide(self._tally(part))[0] for part in parts])

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of ``classes_``: the neighbours' shares, calibrated out of fold. None is 0 or 1."""
        return self.predict_with_proba(X)[1]

    def predict_with_proba(self, X: Any) -> tuple[NDArray[Any], Floats]:
        """``predict`` and ``predict_proba`` from one search."""
        return self._decide(self._tally(self._cells_of(X)))

    def _decide(self, tally: Tally) -> tuple[NDArray[Any], Floats]:
        probabilities = self._calibration.probabilities(tally.votes[0], self.prior_, tally.remoteness, tally.has_copy)
        merits, leaders = probabilities * self.class_weights_, tally.leaders
        still_leads = merits[np.arange(len(leaders)), leaders] == merits.max(axis=1)
        return self.classes_[np.where(still_leads, leaders, merits.argmax(axis=1))], probabilities

    def _decision_state(self) -> dict[str, Any]:
        return {"class_weights": self.class_weights_, **self._calibration._asdict()}

    def _adopt_decision(self, state: dict[str, Any]) -> None:
        classes, weights = self.classes_, state["class_weights"]
        if not (weights.shape == classes.shape and ((weights > 0) & (weights < 1e30)).all()):
            raise ValueError("The classes and their weights do not fit together.")
        self.class_weights_, self._calibration = weights, Calibration.from_state(state)
        self.prior_ = shares_of(np.bincount(self._targets, self._ensemble.voters.targets.sample_weight))
        self.threshold_ = float(weights[0] / weights.sum()) if len(classes) == 2 else None
        self.positive_class_ = classes[positive_class(classes, self.prior_)] if len(classes) == 2 else None

    def _account(self, tally: Tally, reasons: Reasons) -> tuple[Floats, dict[str, Floats]]:
        """Calibration multiplies the shares of all of a class's voters alike."""
        votes = tally.votes[0]
        voted, smoothing = self._calibration.split(votes, self.prior_, tally.remoteness, tally.has_copy)
        own = reasons.queries, self._targets[reasons.neighbors]
        return reasons.shares / votes[own] * voted[own], {"smoothing": smoothing}


class AutoKNNRegressor(TableRegressor, AutoKNN):
    """A nearest-neighbour regressor for raw tables, which learns its metric and chooses its own k.

    A prediction is the neighbours' weighted mean, corrected for how the row differs from them, as a valuer adjusts
    the prices of comparable houses. It stays within the range of the training targets.

    Parameters
    ----------
    scoring : {"r2", "neg_mean_absolute_error"}, default="r2"
        Steers the choice of k and the kernel.
    n_neighbors, weights, metric, p, algorithm, feature_weights, keep, random_state, n_jobs, device
        As in ``AutoKNNClassifier``.

    Attributes
    ----------
    columns_, feature_weights_, n_neighbors_, weights_, pool_size_, forest_share_, learned_, scoring_, oof_score_
        As in ``AutoKNNClassifier``.
    curve_ : dict of ndarray
        As in ``AutoKNNClassifier``.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(500, random_state=0)
    >>> AutoKNNRegressor().fit(X, y).oof_score_ > 0.9
    True
    """

    def _account(self, tally: Tally, reasons: Reasons) -> tuple[Floats, dict[str, Floats]]:
        corrections = self._decide(tally)[0] - reasons.total(reasons.shares * self._targets[reasons.neighbors])
        return reasons.shares, {"correction": corrections}
