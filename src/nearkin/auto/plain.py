"""Textbook KNN on a raw table, as ``nearkin fit --plain`` fits it. It answers as the automatic models do."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.ensemble import Tally
from nearkin.auto.folds import VotesByK, textbook_splits
from nearkin.auto.plain_encoding import PlainEncoding
from nearkin.auto.regression import TableRegressor
from nearkin.auto.sample import Sample
from nearkin.auto.schema import ModelInput, Schema
from nearkin.auto.scoring import Objective
from nearkin.auto.table_knn import Gaps, TableKNN, voters_state
from nearkin.auto.votes import Kernel, make_voters
from nearkin.columns.matrix import Matrix
from nearkin.options import Algorithm, MetricName
from nearkin.search import Index
from nearkin.search.results import Floats, Integers
from nearkin.sklearn_bases import ClassifierMixin

_LARGEST_K = 50


class PlainKNN(TableKNN):
    """Standard scaling for numbers and dates, and 0/1 columns for categories. Only that and k are learned."""

    learned_ = False  # its column weights are given, and say nothing about the data

    def __init__(
        self,
        *,
        scoring: str | None = None,
        n_neighbors: int | None = None,
        weights: str = "uniform",
        metric: MetricName = "euclidean",
        p: float = 2,
        algorithm: Algorithm = "auto",
        feature_weights: Mapping[str, float] | None = None,
        keep: Collection[str] | None = None,
        random_state: int = 0,
        device: str = "cpu",
    ) -> None:
        self.scoring = scoring
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.feature_weights = feature_weights
        self.keep = keep
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Scale the columns of X and, if ``n_neighbors`` is None, choose it by cross-validation."""
        training, objective = self._start_fit(X, y, groups, None)
        schema, sample = training.schema, training.sample
        encoding = PlainEncoding.learn(schema, sample.table, self._factors(), self.metric)
        points = encoding.points(sample.table)
        options = encoding.search_options(points, self.metric)
        index = Index(points, self.metric, self.algorithm, p=self.p, copy=False, device=self.device, **options)
        if index.metric.kind.can_be_negative and self.weights != "uniform":
            raise ValueError(f"weights={self.weights!r} needs distances, but metric={self.metric!r} can be negative.")
        kernel, k = Kernel(self.weights or "uniform"), self.n_neighbors
        curve = {} if k else _cross_validate(index, sample, objective, kernel.name, self.random_state)
        k = k or int(curve["k"][np.argmin(curve["error"])])
        self._adopt(encoding, index, curve, voters_state(training) | {"kernel": kernel._asdict(), "k": k})
        self._adopt_decision({"groups": sample.groups})
        return self

    def _adopt(self, encoding: PlainEncoding, index: Index, curve: dict[str, Any], vote: dict[str, Any]) -> None:
        self._reach = None  # measuring it takes a search, so it waits for the first explanation
        self._encoding, self.curve_, self.scoring_ = encoding, curve, self._check_parameters()
        self._adopt_schema(encoding.schema, encoding.weights / encoding.weights.sum())
        self._adopt_voters(index, np.zeros(len(index)), vote)

    def _embed(self, cells: ModelInput) -> tuple[Floats, Floats]:
        return self._encoding.points(cells.table), np.zeros(len(cells.table))

    def _gaps(self, cells: ModelInput) -> Gaps | None:
        encoding, metric, points = self._encoding, self._index.metric, self._encoding.points(cells.table)
        starts = np.searchsorted(encoding.owners, np.arange(len(encoding.weights)))

        def gaps(queries: Integers, neighbors: Integers) -> Floats:
            terms = np.abs(points[queries] - self._index.rows[neighbors]) * encoding.weights[encoding.owners]
            terms /= terms.max(axis=1, keepdims=True).clip(1e-300)  # or a large power would overflow
            return np.add.reduceat(terms**metric.p, starts, axis=1)

        return gaps if metric.kind.is_summed else None

    def _training_table(self, rows: Any) -> Matrix:
        return self._encoding.table(self._index.rows[rows])

    def _comparable_rows(self, table: Matrix) -> tuple[Matrix, Matrix]:
        return self._encoding.points(table), self._index.rows

    def _stored_state(self) -> dict[str, Any]:
        scaling = {name: getattr(self._encoding, name) for name in ("means", "centres", "spreads", "weights")}
        state = {"schema": self.schema_.state(), "scaling": scaling, "index": self._index, "curve": self.curve_}
        return state | self._vote_state() | {"decision": self._decision_state()}

    def _restore_state(self, state: dict[str, Any]) -> None:
        encoding, index = PlainEncoding(Schema.from_state(state["schema"]), **state["scaling"]), state["index"]
        if (
            type(index) is not Index
            or not isinstance(index.rows, np.ndarray)
            or index.n_columns != len(encoding.owners)
        ):
            raise ValueError("the rows do not fit their columns")
        self._adopt(encoding, index, state["curve"], state)
        self._adopt_decision(state.get("decision", {}))


def _cross_validate(index: Index, sample: Sample, objective: Objective, kernel: str, seed: Any) -> dict[str, Any]:
    """The folds' mean error at each k: on held-out rows, and on as many training rows, which vote for themselves."""
    splits, random = textbook_splits(sample, seed), np.random.default_rng(0)
    largest = min(_LARGEST_K, *(len(training) for training, _ in splits))
    ks, errors = np.arange(1, largest + 1, 2 if sample.n_classes == 2 else 1), []
    for training, held in splits:
        part = Index(index.rows[training], **index.settings(), copy=False)
        voters = make_voters(part, sample.targets[training], np.zeros(len(training)), sample.n_classes)
        for rows in (held, random.permutation(training)[: len(held)]):
            votes = VotesByK.collect(voters, index.rows[rows], np.zeros(len(rows)), (kernel,), ks)
            errors.append(
                np.concatenate([objective.errors(block, sample.targets[rows]) for _, block in votes.blocks(kernel)])
            )
    held_out, own = np.array(errors[::2]), np.array(errors[1::2])
    return {
        "k": ks,
        "error": held_out.mean(axis=0),
        "error_std": held_out.std(axis=0),
        "training_error": own.mean(axis=0),
    }


class PlainKNNClassifier(ClassifierMixin, PlainKNN):
    """``KNeighborsClassifier`` on a raw table. The parameters are those of ``AutoKNNClassifier``."""

    _task = "classification"

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes. Tied classes have equal bits, and the lowest wins."""
        return self.predict_with_proba(X)[0]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote."""
        return self.predict_with_proba(X)[1]

    def predict_with_proba(self, X: Any) -> tuple[NDArray[Any], Floats]:
        """``predict`` and ``predict_proba`` from one search."""
        return self._decide(self._tally(self._cells_of(X)))

    def _decide(self, tally: Tally) -> tuple[NDArray[Any], Floats]:
        return self.classes_[tally.votes[0].argmax(axis=1)], tally.votes[0]


class PlainKNNRegressor(TableRegressor, PlainKNN):
    """``KNeighborsRegressor`` on a raw table. The parameters are those of ``AutoKNNRegressor``."""
