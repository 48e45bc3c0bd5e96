"""Which two columns matter most to a model."""

from typing import Any

import numpy as np

from nearkin.plot.rows import Floats, Rows, is_classifier, quantiles, sample

_SAMPLE_ROWS = 300
_SHORTLIST = 16
_NEAR_COPY = 0.85  # a rank correlation


def best_pair(model: Any, rows: Rows) -> tuple[list[int], str]:
    """The positions of two columns, and words that say how they were chosen."""
    rows = rows.take(sample(len(rows), _SAMPLE_ROWS))
    if getattr(model, "learned_", False):
        importance = np.array([model.feature_weights_.get(str(name), 0) for name in rows.names])
        choice = "the two with the largest weights"
    else:
        importance, choice = _influence(model, rows), "the two that sway the predictions most"
    first, *others = np.argsort(-importance, kind="stable")[:_SHORTLIST].tolist()
    # Against a near copy of itself, a column puts all rows on one line.
    useful = (column for column in others if importance[column] > 0 and not _are_alike(rows, first, column))
    second = next(useful, others[0])
    return [first, second], choice + ", passing over near copies of the first" * (second != others[0])


def _are_alike(rows: Rows, first: int, second: int) -> bool:
    (a, has_a), (b, has_b) = rows.column(first), rows.column(second)
    a, b = (quantiles(values[has_a & has_b], values[has_a & has_b]) - 0.5 for values in (a, b))
    return bool(abs(a @ b) > _NEAR_COPY * np.sqrt((a @ a) * (b @ b)))


def _influence(model: Any, rows: Rows) -> Floats:
    """How far the predictions move when each column is shuffled. Only a shortlist of columns is worth the searches."""
    before = _outputs(model, rows.native)
    associations = np.array([_association(rows, column, before) for column in range(len(rows.names))])
    shortlist = np.argsort(-associations, kind="stable")[:_SHORTLIST]
    # One table holds a copy of the rows for each column of the shortlist, with that column shuffled.
    same, shuffled = np.arange(len(rows)), np.random.default_rng(0).permutation(len(rows))
    picks = dict.fromkeys(range(len(rows.names)), np.tile(same, len(shortlist)))
    picks |= {column: np.where((shortlist == column)[:, None], shuffled, same).ravel() for column in shortlist}
    after = _outputs(model, rows.mix(picks, {})).reshape(len(shortlist), *before.shape)
    influence = np.full(len(rows.names), -1.0)
    influence[shortlist] = np.where(associations[shortlist] < 0, -1, ((after - before) ** 2).mean(axis=(1, 2)))
    return influence


def _outputs(model: Any, X: Any) -> Floats:
    """Predictions as a matrix of numbers. Probabilities move even where one class wins every vote."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    predicted = np.asarray(model.predict(X))
    if not is_classifier(model):
        return predicted.reshape(len(predicted), -1)
    return (predicted[:, None] == np.asarray(model.classes_)) * 1.0


def _association(rows: Rows, column: int, outputs: Floats) -> float:
    """The variance of the outputs that a column's bins explain; -1 for a column that does not vary."""
    values, present = rows.column(column)
    levels, ranks = np.unique(values[present], return_inverse=True)
    if len(levels) < 2:
        return -1.0
    members = (ranks * 8 // len(levels))[:, None] == np.arange(8)
    sums = members.T @ (outputs[present] - outputs.mean(axis=0))
    return float(((sums**2).sum(axis=1) / members.sum(axis=0).clip(1)).sum())
