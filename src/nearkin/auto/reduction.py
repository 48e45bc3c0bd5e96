"""A few coordinates for what has too many to learn a metric on: a text, a long vector, or thousands of columns.

The first coordinates are ridge scores, one for each class or one for a number. They say what the inputs tell of the
target. The others are principal axes, which keep the inputs' own geometry. A training row's scores come from the folds
that it is not in, so they never hold its own target. A new row gets the mean of all folds' scores.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.auto.sample import Sample, deal_folds
from nearkin.auto.terms import Documents, Vocabulary
from nearkin.columns.matrix import Matrix, moments
from nearkin.kernels.learning import Singles
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import checkpoint, spans

TEXT_AXES, NUMBER_AXES = 16, 32
_FOLDS = 5
#: With more classes, the scores are of this many random contrasts among them.
_MOST_SCORES = 40
#: The weights are fitted on no more rows than this, and on no more cells.
_MOST_ROWS, _MOST_CELLS = 40_000, 20_000_000
_BLOCK_CELLS = 1 << 21
#: The ridge penalty, for rows of a length near 1. Stopping the solver early does the rest.
_PENALTY, _MOST_STEPS = 0.3, 25
_SUBSPACE_STEPS = 3
#: A number further from its mean than this many spreads counts as this far.
_MOST_SPREADS = 6


class Scaling(NamedTuple):
    """Columns of the matrix as inputs: centred, and scaled so that a row's length is near 1. A gap is the mean."""

    columns: Integers
    centres: Floats
    spreads: Floats

    @classmethod
    def learn(cls, columns: Integers, table: Matrix, *, is_vector: bool) -> Self:
        """The parts of a vector share one scale, so that it keeps its geometry."""
        centres, variances = moments(table[:: 1 + len(table) * len(columns) // _MOST_CELLS, columns])
        spreads = np.sqrt(np.full(len(columns), variances.mean()) if is_vector else variances)
        return cls(columns, centres, np.where(spreads > 0, spreads, np.inf))

    def __len__(self) -> int:
        return len(self.columns)

    def inputs(self, table: Matrix) -> Singles:
        standard = np.nan_to_num((table[:, self.columns] - self.centres) / self.spreads)
        length = len(self) ** 0.5
        limit = _MOST_SPREADS * (length if (self.spreads == self.spreads[0]).all() else 1)
        return np.ascontiguousarray(standard.clip(-limit, limit) / length, np.float32)


class Reduction(NamedTuple):
    """A linear map (inputs × coordinates) whose first ``n_scores`` coordinates are scores."""

    source: Vocabulary | Scaling
    weights: Singles
    n_scores: int

    @classmethod
    def fit(cls, source: Vocabulary | Scaling, sample: Sample, random: np.random.Generator) -> tuple[Self, Singles]:
        """The reduction, and the coordinates of the sample's rows."""
        rows, factors, responses, folds = _problem(source, sample, random)
        score_weights, scores = _cross_fitted_ridge(factors, responses, folds)
        axes = _principal_axes(factors, TEXT_AXES if isinstance(source, Vocabulary) else NUMBER_AXES, random)
        # Rounded as the model file will hold them.
        reduction = cls(source, np.hstack([score_weights, axes]).astype(np.float16).astype(np.float32), scores.shape[1])
        coordinates = reduction.coordinates(sample.table, sample.texts)
        coordinates[rows, : reduction.n_scores] = scores
        return reduction, coordinates

    @property
    def columns(self) -> Integers:
        """The columns of the matrix that it reads."""
        return self.source.columns if isinstance(self.source, Scaling) else np.array([self.source.column])

    def coordinates(self, table: Matrix, texts: Mapping[int, Documents]) -> Singles:
        """Sparse products sum each row on its own, so that a row gets the same bits in any batch."""
        if isinstance(source := self.source, Vocabulary):
            return _times(source.factors(texts[source.column]), self.weights)
        blocks = spans(len(table), 1 + _BLOCK_CELLS // len(source))
        return np.concatenate([csr_array(source.inputs(table[block])) @ self.weights for block in blocks])

    def column_moves(self, first: Matrix, second: Matrix) -> Floats:
        """For pairs of rows, how far each of ``columns`` moves the coordinates (pairs × columns)."""
        assert isinstance(self.source, Scaling)
        gaps = np.abs(self.source.inputs(first) - self.source.inputs(second), dtype=np.float64)
        return np.asarray(gaps * np.abs(self.weights).sum(axis=1))

    def state(self) -> dict[str, Any]:
        return {"source": self.source._asdict(), "weights": self.weights.astype(np.float16), "n_scores": self.n_scores}

    @classmethod
    def from_state(cls, state: dict[str, Any], kinds: Sequence[str]) -> Self:
        """Rebuild a stored reduction, given the kind of each column of the matrix."""
        stored, weights = state["source"], np.array(state["weights"], np.float32)
        source: Vocabulary | Scaling
        if "hashes" in stored:
            source = Vocabulary(
                int(stored["column"]), stored["hashes"].astype(np.uint32), stored["rarities"].astype(np.float32)
            )
            is_sound = kinds[source.column] == "text" and ((source.rarities >= 1) & (source.rarities < 100)).all()
        else:
            source = Scaling(
                stored["columns"].astype(np.int64), *(stored[key].astype(float) for key in Scaling._fields[1:])
            )
            is_sound = len(source.columns) > 0 and np.isfinite(source.centres).all() and (source.spreads > 0).all()
        reduction = cls(source, weights, int(state["n_scores"]))
        shapes = {np.shape(part) for part in source if np.ndim(part)}
        if not (
            is_sound
            and shapes == {weights.shape[:-1]}
            and weights.ndim == 2
            and np.isfinite(weights).all()
            and ((reduction.columns >= 0) & (reduction.columns < len(kinds))).all()
        ):
            raise ValueError("A stored reduction does not fit its columns.")
        return reduction


def evidence_of_text(column: int, sample: Sample, random: np.random.Generator) -> float:
    """By how many standard errors a text column's held-out scores agree with the target."""
    _, factors, responses, folds = _problem(Vocabulary.learn(column, sample.texts[column]), sample, random)
    agreement = (_cross_fitted_ridge(factors, responses, folds)[1] * responses).sum(axis=1, dtype=np.float64)
    # Rows of one group are no separate pieces of evidence.
    return float(agreement.sum() / (np.sqrt(np.square(np.bincount(folds.groups, agreement)).sum()) + 1e-30))


class _Folds(NamedTuple):
    """The fold and the group of each row that the weights are fitted on."""

    numbers: Integers
    groups: Integers


def _problem(
    source: Vocabulary | Scaling, sample: Sample, random: np.random.Generator
) -> tuple[Integers, list[Any], Singles, _Folds]:
    """The rows to fit on, the factors of their inputs, their responses (rows × scores) and their folds."""
    most = _MOST_ROWS if isinstance(source, Vocabulary) else min(_MOST_ROWS, _MOST_CELLS // len(source))
    rows = np.flatnonzero(deal_folds(sample.groups, -(-len(sample) // most), random) == 0)
    if isinstance(source, Vocabulary):
        factors: list[Any] = source.factors(sample.texts[source.column].take(rows))
    else:
        factors = [source.inputs(sample.table[rows])]
    targets, n_classes = sample.targets[rows], sample.n_classes
    if not n_classes:
        responses = sample.standard_targets()[0][rows, None]
    elif n_classes > _MOST_SCORES:
        responses = random.choice([-1.0, 1.0], (n_classes, _MOST_SCORES))[targets]
    else:
        responses = np.eye(n_classes)[targets, int(n_classes == 2) :]
    folds = _Folds(deal_folds(sample.groups[rows], _FOLDS, random, targets), sample.groups[rows])
    return rows, factors, (responses - responses.mean(axis=0)).astype(np.float32), folds


def _cross_fitted_ridge(factors: list[Any], responses: Singles, folds: _Folds) -> tuple[Singles, Singles]:
    """The mean weights of the folds' ridge regressions, and each row's held-out scores.

    Conjugate gradients solve for all folds and responses at once, and stop when the held-out error stops falling.
    """
    n_rows, n_scores = responses.shape
    is_trained = np.repeat(folds.numbers[:, None] != np.arange(_FOLDS), n_scores, axis=1)
    transposed = [factor.T for factor in reversed(factors)]
    residuals = _times(transposed, np.tile(responses, _FOLDS) * is_trained)
    directions, weights, scores = residuals.copy(), np.zeros_like(residuals), np.zeros_like(responses)
    squares, error = _column_dots(residuals, residuals), np.inf
    for _ in range(_MOST_STEPS):
        checkpoint()
        moves = _times(factors, directions)
        curvature = _times(transposed, moves * is_trained) + np.float32(_PENALTY) * directions
        steps = squares / (_column_dots(directions, curvature) + np.float32(1e-30))
        stepped = scores + (moves * steps).reshape(n_rows, _FOLDS, n_scores)[np.arange(n_rows), folds.numbers]
        before, error = error, np.square(responses - stepped).sum(dtype=np.float64)
        if error > before:
            break
        weights += directions * steps
        residuals -= curvature * steps
        scores, earlier, squares = stepped, squares, _column_dots(residuals, residuals)
        directions *= squares / (earlier + np.float32(1e-30))
        directions += residuals
    return weights.reshape(len(weights), _FOLDS, n_scores).mean(axis=1), scores


def _principal_axes(factors: list[Any], count: int, random: np.random.Generator) -> Singles:
    """Subspace iteration from a random start. The axes are orthonormal, in nearly the order of their variance."""
    transposed = [factor.T for factor in reversed(factors)]
    n_rows, n_inputs = factors[0].shape[0], factors[-1].shape[1]
    coordinates = random.standard_normal((n_rows, min(count, n_rows, n_inputs)), np.float32)
    for _ in range(_SUBSPACE_STEPS):
        checkpoint()
        axes = _times(transposed, np.linalg.qr(coordinates - coordinates.mean(axis=0)).Q)
        axes /= np.linalg.norm(axes, axis=0) + np.float32(1e-30)
        coordinates = _times(factors, axes)
    return np.linalg.qr(axes).Q


def _times(factors: list[Any], right: Singles) -> Singles:
    return reduce(lambda product, factor: factor @ product, reversed(factors), right)


def _column_dots(first: Singles, second: Singles) -> Singles:
    return np.asarray(np.einsum("ic,ic->c", first, second))
