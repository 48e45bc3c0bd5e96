"""Which two columns show best what a model does: those in whose plane its classes, or its high and low values, part."""

from itertools import combinations
from typing import Any

import numpy as np

from nearkin.plot.rows import Floats, Positions, Rows, is_classifier, quantiles, sample
from nearkin.plot.scale import scale_of

_SAMPLE_ROWS = 2000
_SHORTLIST = 12
_MOST_OUTPUTS = 30  # of many classes, those whose probabilities vary most
_BANDS = 8  # along an axis of numbers or dates
_PRIOR_ROWS = 3  # a cell's mean is drawn towards the overall mean, as by this many average rows
_NEAR_COPY = 0.85  # a rank correlation


def best_pair(model: Any, rows: Rows) -> list[int]:
    """The positions of the two columns whose plane tells most about the predictions; the more telling one first."""
    rows = rows.take(sample(len(rows), _SAMPLE_ROWS))
    outputs = _outputs(model, rows.native)
    outputs = (outputs - outputs.mean(axis=0))[:, np.argsort(-outputs.var(axis=0), kind="stable")[:_MOST_OUTPUTS]]
    bands = {column: _bands(rows, column) for column in range(len(rows.names))}
    varying = [column for column in bands if len(np.unique(bands[column])) > 1]
    if len(varying) < 2:
        return list(dict.fromkeys([*varying, *bands]))[:2]
    alone = {column: _explained(bands[column], outputs) for column in varying}
    shortlist = sorted(varying, key=lambda column: -alone[column])[:_SHORTLIST]
    if getattr(model, "learned_", False):  # a column may say nothing alone, and much together with another
        heaviest = sorted(varying, key=lambda column: -model.feature_weights_.get(str(rows.names[column]), 0))
        shortlist += [column for column in heaviest[: _SHORTLIST // 2] if column not in shortlist]

    def together(pair: tuple[int, int]) -> float:
        first, second = bands[pair[0]], bands[pair[1]]
        return _explained(np.where(np.minimum(first, second) < 0, -1, first * (second.max() + 1) + second), outputs)

    # Against a near copy of itself, a column puts all rows on one line.
    pairs = sorted(combinations(shortlist, 2), key=together, reverse=True)
    return list(next((pair for pair in pairs if not _are_alike(rows, *pair)), pairs[0]))


def _outputs(model: Any, X: Any) -> Floats:
    """Predictions as a matrix of numbers. Probabilities vary even where one class wins every vote."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    predicted = np.asarray(model.predict(X))
    if not is_classifier(model):
        return np.nan_to_num(predicted.reshape(len(predicted), -1))  # NaN where a radius holds no row
    return (predicted[:, None] == np.asarray(model.classes_)) * 1.0


def _bands(rows: Rows, column: int) -> Positions:
    """The stretch of the column's axis in which each row would be drawn; -1 for a row that would not be."""
    if not rows.column(column)[1].any():
        return np.full(len(rows), -1)
    scale = scale_of(rows, column)
    count = _BANDS if scale.levels is None else len(scale.levels)
    bands = (scale.place(rows) - scale.low) / (scale.high - scale.low) * count
    return np.where((bands >= 0) & (bands < count), bands, -1).astype(np.intp)


def _explained(cells: Positions, outputs: Floats) -> float:
    """How much of the squares of the centred outputs is left no more, once each is predicted by the others in its cell.

    A row is left out of its own cell's mean, or many small cells would explain everything. Rows in cell -1 add nothing.
    """
    outputs, cells = outputs[cells >= 0], cells[cells >= 0]
    sums = np.column_stack([np.bincount(cells, output) for output in outputs.T])
    others = (sums[cells] - outputs) / (np.bincount(cells)[cells, None] - 1 + _PRIOR_ROWS)
    return float(np.sum(outputs**2 - (outputs - others) ** 2))


def _are_alike(rows: Rows, first: int, second: int) -> bool:
    (a, has_a), (b, has_b) = rows.column(first), rows.column(second)
    a, b = (quantiles(values[has_a & has_b], values[has_a & has_b]) - 0.5 for values in (a, b))
    return bool(abs(a @ b) > _NEAR_COPY * np.sqrt((a @ a) * (b @ b)))
