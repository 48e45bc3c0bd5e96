"""The one interface through which a parameter search uses the classifiers and regressors."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

from numpy.typing import NDArray
from sklearn.base import is_classifier

from nearkin.neighbors.batches import VoteBatch
from nearkin.neighbors.classification import KNeighborsClassifier
from nearkin.neighbors.labels import has_zero
from nearkin.neighbors.metrics import check_algorithm, translate
from nearkin.neighbors.parameters import check_parameters
from nearkin.neighbors.regression import KNeighborsRegressor
from nearkin.neighbors.supervised import NearestVote, VotingBase
from nearkin.neighbors.voting import Rule
from nearkin.search.inputs import is_sparse
from nearkin.search.results import Floats

#: The parameters that change no distance, and that an estimator reads only when it predicts or not at all.
VOTE_PARAMETERS = ("n_neighbors", "weights", "class_weight", "vote_ties", "algorithm", "leaf_size", "n_jobs")


def check_settings(model: Any, settings: Mapping[str, Any]) -> None:
    """Raise unless the model can be tuned, and takes these values of ``VOTE_PARAMETERS``."""
    if not isinstance(model, VotingBase):
        raise TypeError(
            "NeighborsSearchCV takes a classifier or regressor from nearkin.neighbors, alone or as the last step of a "
            f"pipeline; got {type(model).__module__}.{type(model).__name__}."
        )
    if unknown := [name for name in settings if name not in vars(model)]:
        raise ValueError(f"Invalid parameter {unknown[0]!r} for estimator {model}.")
    check_parameters(type(model).__name__, settings)
    if isinstance(model, NearestVote) and settings.get("n_neighbors", model.n_neighbors) is None:
        raise ValueError("n_neighbors must be a whole number, got None.")


def can_change_after_fit(model: VotingBase, settings: Mapping[str, Any]) -> bool:
    """Whether a fit without these settings serves them.

    A subclass's own ``fit`` may read any parameter, and a class of weight 0 is left out of the search.
    """
    class_weights = getattr(model, "class_weight", None), settings.get("class_weight")
    return type(model).fit is VotingBase.fit and not any(map(has_zero, class_weights))


class Tunable:
    """A fitted classifier or regressor, in the steps of its prediction: search, count the votes, and decode."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def shares_search(self) -> bool:
        """Radius estimators have no k to share a search over, and a subclass may predict in its own way."""
        kind = KNeighborsClassifier if is_classifier(self.model) else KNeighborsRegressor
        return isinstance(self.model, kind) and all(
            getattr(type(self.model), name, None) is getattr(kind, name, None)
            for name in ("predict", "predict_proba", "_gather")
        )

    def variant(self, settings: Mapping[str, Any], *, leaves_out: bool = False) -> Any:
        """A copy of the model with other settings, which shares all that has been fitted.

        With ``leaves_out`` it answers for the training rows alone, each from the others, and raises ``LeakError``
        for any other queries.
        """
        variant = copy(self.model)
        vars(variant).update(settings, _leaves_out=leaves_out)
        return variant

    def rule(self, settings: Mapping[str, Any]) -> Rule:
        """How the votes are counted under these settings. Raises ``ValueError`` where a fit with them would."""
        model = self.variant(settings)
        model._check_parameters()
        if "algorithm" in settings and not is_sparse(model.index_.rows):
            check_algorithm(*translate(model.metric, model.p, model.metric_params), model.algorithm)
        return model._rule()

    def checked(self, X: Any) -> Any:
        """Queries as ``batches`` takes them. None stands for the training rows, each without itself."""
        return self.model._queries(X)

    def batches(self, queries: Any, k: int, n_ks: int) -> Iterator[VoteBatch]:
        """Batches that serve every k up to this one, each small enough to be tallied for ``n_ks`` of them at once."""
        return self.model._voters.batches(queries, self.model._checked_k(k, queries), n_ks)

    def predictions(self, values: NDArray[Any]) -> NDArray[Any]:
        """What ``predict`` returns for the class codes or means that a rule gave, as queries × outputs."""
        return self.model._labels(values) if is_classifier(self.model) else self.model._shaped(values.copy())

    def probabilities(self, shares: Floats) -> Any:
        """What ``predict_proba`` returns for the probabilities that a rule gave."""
        return self.model._by_output(shares.copy())
