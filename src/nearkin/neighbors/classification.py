"""The classifiers."""

import warnings
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin import sklearn_bases
from nearkin.neighbors.ballots import Targets
from nearkin.neighbors.batches import Voters
from nearkin.neighbors.documentation import documented
from nearkin.neighbors.labels import Classes, class_factors, classes_in, encode, merge_classes
from nearkin.neighbors.supervised import NearestVote, RadiusVote, VotingBase, can_grow
from nearkin.neighbors.voting import Rule
from nearkin.options import Algorithm, MetricChoice, VoteTies, WeightsName
from nearkin.search import Index
from nearkin.search.results import Floats, Integers


class ClassifierBase(VotingBase):
    """A vote on classes."""

    class_weight: Any
    vote_ties: str
    classes_: Any
    _numeric_targets = False

    @can_grow
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add training rows, at a cost that follows their number. What the metric estimated from the first rows stays.

        The parameters are those of ``fit``. A class may first appear in any call; ``classes`` names some in advance
        (a list of arrays, for several outputs), so that ``predict_proba`` keeps its columns.
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that wins the vote on each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        model = copy(self)  # partial_fit in another thread does not reach a copy
        return model._labels(model._gather(X, Rule.winners))

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote on each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``.
        """
        model = copy(self)
        return model._by_output(model._gather(X, Rule.probabilities))

    def to_sklearn(self) -> Any:
        equal = super().to_sklearn()
        equal.classes_, equal._y = copy(self.classes_), self._y.copy()  # partial_fit can name classes that no row has
        return equal

    def _training_targets(self) -> NDArray[Any]:
        return ClassifierBase._labels(self, self.targets_.values)

    @property
    def _classes(self) -> Classes:
        return self.classes_ if self.outputs_2d_ else [self.classes_]

    def _set_classes(self, classes: Classes) -> tuple[int, ...]:
        class_factors(self.class_weight, classes)  # raises now rather than at the first prediction
        self.classes_ = classes if self.outputs_2d_ else classes[0]
        return tuple(map(len, classes))

    def _labels(self, winners: Integers) -> NDArray[Any]:
        if not self.outputs_2d_:
            return self.classes_.take(winners[:, 0])
        return np.stack([known.take(codes) for known, codes in zip(self.classes_, winners.T, strict=True)], axis=1)

    def _by_output(self, probabilities: Floats) -> Any:
        if not self.outputs_2d_:
            return probabilities
        return np.hsplit(probabilities, np.cumsum([len(known) for known in self.classes_[:-1]], dtype=int))

    def _classes_of(self, y: NDArray[Any], declared: Any) -> Classes:
        classes = [classes_in(column) for column in y.reshape(len(y), -1).T]
        if declared is None:
            return classes
        pairs = zip(classes, declared if y.ndim == 2 else [declared], strict=True)
        return [merge_classes(found, classes_in(np.asarray(named))) for found, named in pairs]

    def _new_targets(self, y: NDArray[Any], sample_weight: Floats | None, classes: Any) -> Targets:
        classes = self._classes_of(y, classes)
        return Targets(encode(y, classes), self._set_classes(classes), sample_weight)

    def _more_targets(self, y: NDArray[Any], classes: Any) -> NDArray[Any]:
        before = self._classes
        classes = [merge_classes(*pair) for pair in zip(before, self._classes_of(y, classes), strict=True)]
        if any(old is not new for old, new in zip(before, classes, strict=True)):
            codes = encode(self._labels(self.targets_.values), classes)
            self.targets_ = Targets(codes, self._set_classes(classes), self.targets_.sample_weight)
        return encode(y, classes)

    @property
    def _class_factors(self) -> Floats | str | None:
        return None if self.class_weight is None else class_factors(self.class_weight, self._classes)

    def _rule(self) -> Rule:
        targets, factors = self.targets_, self._class_factors
        everyone = targets.everyone if targets.is_weighted or factors is not None else None
        return Rule(targets.n_classes, self.weights, factors, self.vote_ties, everyone)

    def _stored_state(self) -> dict[str, Any]:
        return super()._stored_state() | {"classes": self._classes}

    def _restore_state(self, state: dict[str, Any]) -> None:
        classes = list(state["classes"])
        if not all(known.ndim == 1 and np.array_equal(known, classes_in(known)) for known in classes):
            raise ValueError("The classes are not sorted and distinct.")
        self._restore_targets(state, tuple(map(len, classes)))
        self._set_classes(classes)
        super()._restore_state(state)


@documented
class KNeighborsClassifier(ClassifierBase, NearestVote, sklearn_bases.KNeighborsClassifier):
    """Classify by a vote of the k nearest training rows.

    Rows that tie with the k-th share the places that are left, so the order of the rows never decides a prediction.

    Parameters
    ----------
    n_neighbors : int, default=5
    %(weights)s
    %(search)s
    %(classes)s
    %(device)s

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
    outputs_2d_ : bool
    %(fitted)s

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    >>> model.predict([[1.1]]).tolist()
    ['a']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: WeightsName | Callable[[Any], Any] | None = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricChoice = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
        class_weight: Any = None,
        vote_ties: VoteTies = "lowest",
        device: str = "cpu",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.n_neighbors, self.weights, self.device = n_neighbors, weights, device
        self.class_weight, self.vote_ties = class_weight, vote_ties


@documented
class RadiusNeighborsClassifier(ClassifierBase, RadiusVote, sklearn_bases.RadiusNeighborsClassifier):
    """Classify by a vote of the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
    outlier_label : label, "most_frequent", or list with a label for each output, optional
        The prediction for a query with no neighbour. By default, such a query is an error.
    %(weights)s
    %(search)s
    %(classes)s

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
    outlier_label_ : list with a label for each output, or None
    outputs_2d_ : bool
    %(fitted)s

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(1.5, outlier_label=-1).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> model.predict([[2.9], [3.1]]).tolist()
    [1, 1]
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: WeightsName | Callable[[Any], Any] | None = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricChoice = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        feature_weights: Any = None,
        class_weight: Any = None,
        vote_ties: VoteTies = "lowest",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, feature_weights)
        self.radius, self.weights, self.outlier_label = radius, weights, outlier_label
        self.class_weight, self.vote_ties = class_weight, vote_ties

    def _adopt(self, index: Index, voters: Voters | None = None) -> None:
        self.outlier_label_ = None if self.outlier_label is None else self._outlier_labels()
        super()._adopt(index, voters)

    def _outlier_labels(self) -> list[Any]:
        given, classes = self.outlier_label, self._classes
        if isinstance(given, str) and given == "most_frequent":
            counts = [np.bincount(codes, self.targets_.sample_weight) for codes in self.targets_.values.T]
            return [known[count.argmax()] for known, count in zip(classes, counts, strict=True)]
        labels = [given] * len(classes) if np.isscalar(given) else list(given)
        if len(labels) != len(classes):
            raise ValueError(f"outlier_label has {len(labels)} labels, but y has {len(classes)} outputs.")
        for known, label in zip(classes, labels, strict=True):
            if not np.isscalar(label):
                raise TypeError(f"The outlier_label of classes {known} is supposed to be a scalar, got {label!r}.")
            if np.append(known, label).dtype.kind != known.dtype.kind:
                raise TypeError(f"The dtype of outlier_label {label!r} is inconsistent with classes {known} in y.")
        return labels

    def _labels(self, winners: Integers) -> NDArray[Any]:
        labels = super()._labels(winners)
        for output, outliers in enumerate(winners.T < 0):
            if outliers.any():
                label = self._label_for(outliers, output)
                labels = labels.astype(np.append(labels[:1], label).dtype, copy=False)  # a longer text is not cut
                labels.reshape(winners.shape)[outliers, output] = label
        return labels

    def _by_output(self, probabilities: Floats) -> Any:
        outputs = super()._by_output(probabilities)
        for output, shares in enumerate(outputs if self.outputs_2d_ else [outputs]):
            if (outliers := ~shares.any(axis=1)).any():
                shares[outliers] = self._classes[output] == self._label_for(outliers, output)
        return outputs

    def _label_for(self, outliers: NDArray[np.bool_], output: int) -> Any:
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {np.flatnonzero(outliers)!r}, you can try using larger radius, "
                "giving a label for outliers, or considering removing them from your dataset. No class has a vote."
            )
        if (label := self.outlier_label_[output]) not in self._classes[output]:
            warnings.warn(
                f"Outlier label {label} is not in training classes. All class probabilities of outliers will be "
                "assigned with 0.",
                stacklevel=4,
            )
        return label
