"""The automatic models, but for what differs between classes and numbers."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.base import SpaceEstimator, column_weights
from nearkin.auto.explanation import Reach, Reasons, as_frame, find_reasons
from nearkin.auto.kernels import Singles
from nearkin.auto.sample import Sample
from nearkin.auto.schema import Schema, Table
from nearkin.auto.scoring import Judge, canonical_scoring
from nearkin.auto.selection import Choice, Recipe, choose, make_voters
from nearkin.auto.targets import read_targets
from nearkin.auto.votes import KERNELS, Kernel
from nearkin.neighbors.polls import collect
from nearkin.search import Index
from nearkin.search.metric import canonical_name
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import thread_count

#: The metrics that mean something in a learned space.
METRICS = ("manhattan", "euclidean", "sqeuclidean", "chebyshev", "minkowski", "cosine")


class AutoKNN(SpaceEstimator):
    """Fitting, searching, explaining and storing. A subclass reads the targets and turns votes into predictions."""

    _task: ClassVar[str]

    def __init__(
        self,
        *,
        scoring: str | None = None,
        n_neighbors: int | None = None,
        weights: str | None = None,
        metric: str = "manhattan",
        p: float = 2,
        algorithm: str = "auto",
        feature_weights: Mapping[Any, float] | None = None,
        keep: Collection[Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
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
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Encode the columns, learn the metric, and choose k and the kernel out of fold.

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_columns)
            Numbers, text categories, booleans and dates, with missing values or without.
        y : array-like of shape (n_rows,)
            Rows whose target is missing are left out, with a warning.
        groups : array-like of shape (n_rows,), optional
            Rows with one label (a patient, a shop) are held out together, so that the choices suit new groups.

        Returns
        -------
        self
        """
        scoring, factors = self._check_parameters()
        schema, table = Schema.read(X, self.keep, factors)
        y, rows = read_targets(y, len(table), type(self).__name__)
        if self.n_neighbors is not None and self.n_neighbors > len(rows):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, but there are only {len(rows)} training rows.")
        classes, targets, judge = self._read_targets(y, scoring)
        sample = Sample.of(table, rows, targets, len(classes), groups)
        used_factors = np.array([factors.get(column.name, 1.0) for column in schema.used])
        recipe = Recipe(schema, used_factors, self._make_index, self._seed())
        choice = choose(recipe, sample, judge, self.n_neighbors, self.weights, thread_count(self.n_jobs))

        encoding = recipe.encode(sample)
        space = recipe.space(encoding, sample, choice.penalties)
        self._adopt(schema, space, column_weights(schema, space, encoding.positions))
        self._adopt_rows(encoding.positions, rows, targets, len(classes))
        self._adopt_vote(scoring, choice.penalties is not None, choice.kernel, choice.k, choice.error, choice.curve)
        self._adopt_targets(self._target_state(classes, choice))
        self._reach = Reach.measure(schema, sample.table, self._voters.search.index)
        return self

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[Floats, Integers]:
        """Find each row's nearest training rows.

        Parameters
        ----------
        X : data frame or array
        n_neighbors : int, default=``n_neighbors_``

        Returns
        -------
        distances, rows : ndarray of shape (n_rows, n_neighbors)
            ``rows`` count from 0 in the table that ``fit`` was given.
        """
        coordinates = self.transform_rows(X)
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        distances, indices = self._voters.search.index.query(coordinates, k)
        return distances, self._rows[indices]

    def transform_rows(self, X: Any) -> Singles:
        """The coordinates of rows in the space that is searched."""
        return self._embed(self._table(X))[0]

    def explain(self, X: Any) -> Any:
        """List the training rows that decide each prediction.

        Parameters
        ----------
        X : data frame or array

        Returns
        -------
        data frame
            A pandas frame if X is one, else a polars frame, with a line for each row and neighbour, nearest first:

            - ``row``, ``prediction``, and ``far``, which flags a row unlike any training row;
            - ``neighbor`` (from 0 in the table that ``fit`` was given), ``distance``, ``target`` and ``share``;
            - for classes, ``smoothing``: a class's probability is its neighbours' shares plus ``smoothing * prior_``;
            - for numbers, ``correction``: the prediction is the sum of ``share * target``, plus ``correction``;
            - ``part:<column>`` for each used column. The parts sum to the distance.
        """
        table = self._table(X)
        positions = self._space.positions(table)
        reasons = find_reasons(self._voters.search, self._space.embed(positions)[0], self._kernel, self.n_neighbors_)
        predictions, targets, shares, rest = self._account(table, reasons)
        queries, neighbors = reasons.queries, reasons.neighbors
        columns = {
            "row": queries,
            "prediction": predictions[queries],
            "far": self._reach.is_beyond(table, reasons)[queries],
            "neighbor": self._rows[neighbors],
            "distance": reasons.distances,
            "target": targets,
            "share": shares,
        }
        columns |= {name: values[queries] for name, values in rest.items()}
        power = min(self._voters.search.index.metric.p, 8)
        parts = reasons.parts(self._space, positions, self._positions, len(self._schema.used), power)
        columns |= {f"part:{column.name}": part for column, part in zip(self._schema.used, parts.T, strict=True)}
        return as_frame(columns, like=X)

    def _check_parameters(self) -> tuple[str, dict[str, float]]:
        """The canonical scoring, and the factors of ``feature_weights`` by column name."""
        k, factors = self.n_neighbors, {} if self.feature_weights is None else self.feature_weights
        if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or k < 1):
            raise ValueError(f"n_neighbors must be None or a whole number above 0, got {k!r}.")
        if self.weights not in (None, *KERNELS):
            raise ValueError(f"weights must be None or one of {', '.join(KERNELS)}; got {self.weights!r}.")
        if canonical_name(self.metric) not in METRICS:
            raise ValueError(f"An automatic model's metric is one of {', '.join(METRICS)}; got {self.metric!r}.")
        if not isinstance(factors, Mapping):
            raise ValueError("feature_weights must map column names to factors, as in {'age': 2}.")
        for name, factor in factors.items():
            if not isinstance(factor, Real) or not 0 <= float(factor) <= 1e12:
                raise ValueError(f"The weight of column {name!r} must be a number from 0 to 1e12, got {factor!r}.")
        return canonical_scoring(self.scoring, self._task), {str(name): float(w) for name, w in factors.items()}

    def _make_index(self, coordinates: Singles) -> Index:
        return Index(coordinates, self.metric, self.algorithm, self.n_jobs, p=self.p, copy=False, device=self.device)

    def _embed(self, table: Table) -> tuple[Singles, Floats]:
        return self._space.embed(self._space.positions(table))

    def _tally(self, table: Table) -> tuple[Floats, Integers]:
        """The class shares or the corrected mean (rows × columns), and the leading classes."""
        coordinates, levels = self._embed(table)
        k = self.n_neighbors_

        def decide(poll: Any) -> Floats:
            votes, leaders = self._kernel.tally(poll, [k], self._n_classes)
            return np.column_stack([votes[:, 0], leaders])

        decided = collect(self._voters.polls(coordinates, k), len(table), decide)
        return decided[:, :-1] + levels[:, None], decided[:, -1].astype(np.int64)

    def _adopt_rows(self, positions: Singles, rows: Integers, targets: NDArray[Any], n_classes: int) -> None:
        self._positions, self._rows, self._targets, self._n_classes = positions, rows, targets, n_classes
        coordinates, levels = self._space.embed(positions)
        self._voters = make_voters(self._make_index(coordinates), targets, levels, n_classes)
        self.n_samples_fit_ = len(rows)

    def _adopt_vote(self, scoring: str, learned: bool, kernel: Kernel, k: int, error: float, curve: Any) -> None:
        self.scoring_, self.learned_, self.n_neighbors_, self.curve_ = scoring, learned, k, curve
        self._kernel, self.weights_, self._error = kernel, kernel.name, error
        self.oof_score_ = -error if scoring.startswith("neg_") else 1 - error

    def _stored_state(self) -> dict[str, Any]:
        return self._space_state() | {
            "positions": self._positions,
            "rows": self._rows,
            "targets": self._targets,
            "scoring": self.scoring_,
            "learned": self.learned_,
            "kernel": self._kernel._asdict(),
            "k": self.n_neighbors_,
            "error": self._error,
            "curve": self.curve_,
            "reach": self._reach._asdict(),
            "vote": self._vote_state,
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self._restore_space(state)
        positions, rows, targets, k = (state[key] for key in ("positions", "rows", "targets", "k"))
        kernel, n_classes = Kernel(**state["kernel"]), len(state["vote"].get("classes", ()))
        curve = {key: state["curve"][key] for key in ("k", "error", "error_std")}
        if not (
            self._space.holds(positions)
            and rows.shape == targets.shape == positions.shape[:1]
            and rows.dtype == np.int64
            and targets.dtype == (np.int64 if n_classes else np.float64)
            and (np.array_equal(np.unique(targets), range(n_classes)) if n_classes else np.isfinite(targets).all())
            and (n_classes == 0 or self._space.loadings.shape[1] == self._space.rank)
            and type(k) is int
            and 1 <= k <= len(rows)
            and kernel.name in KERNELS
            and type(kernel.copies_decide) is bool
            and all(part.shape == (len(curve["k"]),) and part.dtype.kind in "if" for part in curve.values())
        ):
            raise ValueError("The stored rows, targets and vote do not fit together.")
        self._adopt_rows(positions, rows, targets, n_classes)
        scoring = canonical_scoring(state["scoring"], self._task)
        self._adopt_vote(scoring, bool(state["learned"]), kernel, k, float(state["error"]), curve)
        self._adopt_targets(state["vote"])
        self._reach = Reach.from_state(state["reach"], len(self._schema.used))

    def _read_targets(self, y: NDArray[Any], scoring: str) -> tuple[NDArray[Any], NDArray[Any], Judge]:
        """The classes (none for regression), the targets as codes or numbers, and the judge of predictions."""
        raise NotImplementedError

    def _target_state(self, classes: NDArray[Any], choice: Choice) -> dict[str, Any]:
        """What ``_adopt_targets`` needs, in a form that can be stored."""
        return {}

    def _adopt_targets(self, state: dict[str, Any]) -> None:
        self._vote_state = state

    def _account(self, table: Table, reasons: Reasons) -> tuple[Any, Any, Floats, dict[str, Floats]]:
        """Each row's prediction; each neighbour's target and share; and by name, each row's remaining term."""
        raise NotImplementedError
