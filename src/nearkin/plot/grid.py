"""What a model predicts over a plane.

The columns that are not drawn need values too. Their medians would make rows that never occur, such as a large house
with a middling number of rooms, and regions that disagree with the rows drawn on them. So each follows the two axes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.plot.plane import Plane
from nearkin.plot.rows import Floats, Positions, Rows, quantiles
from nearkin.plot.scale import Scale

_BATCH_CELLS = 1 << 21


def predict_grid(
    model: Any, rows: Rows, plane: Plane, resolution: int
) -> tuple[Floats, Floats, NDArray[Any], Floats | None]:
    """A grid's coordinates along x and y, and the predictions and any probabilities of them, with a row for each y."""
    (xs, x_cells, x_steps), (ys, y_cells, y_steps) = (_steps(scale, rows, resolution) for scale in (plane.x, plane.y))
    x_places, y_places = plane.x.place(rows), plane.y.place(rows)
    x_terms = _terms(plane.x, x_places, x_cells if x_cells.dtype.kind == "f" else x_places[x_cells])
    y_terms = _terms(plane.y, y_places, y_cells if y_cells.dtype.kind == "f" else y_places[y_cells])
    row_terms = np.hstack([_terms(plane.x, x_places, x_places), _terms(plane.y, y_places, y_places)])
    others = [column for column in range(len(rows.names)) if column not in (plane.x.column, plane.y.column)]
    typical = {column: _typical_rows(rows, column, row_terms) for column in others}

    points = np.arange(len(x_cells) * len(y_cells))
    batches = []
    for batch in np.array_split(points, -(-len(points) * len(rows.names) // _BATCH_CELLS)):
        up, across = np.divmod(batch, len(x_cells))
        terms = np.hstack([x_terms[across], y_terms[up]])
        picks = {column: rows_at(terms) for column, rows_at in typical.items()}
        numbers: dict[int, Any] = {}
        for scale, cells in (plane.x, x_cells[across]), (plane.y, y_cells[up]):
            if scale.column is not None:
                (numbers if cells.dtype.kind == "f" else picks)[scale.column] = cells
        batches.append(_predict(model, rows.mix(picks, numbers)))

    def as_grid(parts: Any) -> NDArray[Any]:
        return np.concatenate(parts).reshape(len(y_cells), len(x_cells))[np.ix_(y_steps, x_steps)]

    predictions, probabilities = zip(*batches, strict=True)
    return xs, ys, as_grid(predictions), None if probabilities[0] is None else as_grid(probabilities)


def _predict(model: Any, X: Any) -> tuple[NDArray[Any], Floats | None]:
    """The predictions, and the probability of each. It is 0 for a label that is no class, as that of an outlier."""
    if not hasattr(model, "predict_proba"):
        return np.asarray(model.predict(X)), None
    both = getattr(model, "predict_with_proba", None)  # it takes one search for the two
    predicted, chances = map(np.asarray, both(X) if both else (model.predict(X), model.predict_proba(X)))
    return predicted, np.sum(chances, axis=1, where=predicted[:, None] == np.asarray(model.classes_))


def _steps(scale: Scale, rows: Rows, resolution: int) -> tuple[Floats, NDArray[Any], Positions]:
    """Coordinates along a scale, the distinct cells to predict at, and which of those each coordinate takes.

    A cell is a number or, for categories and dates, a row that holds the value, in whatever type the model expects.
    """
    if scale.levels is None and scale.column is not None:
        coordinates = nearest = np.linspace(scale.low, scale.high, resolution)
        if not scale.is_date:
            return coordinates, coordinates, np.arange(resolution)
    else:
        bands = np.arange(scale.high)
        coordinates, nearest = (bands[:, None] + [-0.4999, 0.4999]).ravel(), bands.repeat(2)
    cells, steps = np.unique(np.nanargmin(abs(nearest[:, None] - scale.place(rows)), axis=1), return_inverse=True)
    return coordinates, cells, steps


def _terms(scale: Scale, row_places: Floats, places: Floats) -> Floats:
    """Places on an axis as terms of a regression: the level, or the rank among the rows. They average 0."""
    if scale.levels is not None:
        levels = np.arange(len(scale.levels))
        return (places[:, None] == levels) - (row_places[:, None] == levels).mean(axis=0)
    ranks = quantiles(places, row_places[~np.isnan(row_places)])
    return np.where(np.isnan(places), 0, ranks - 0.5)[:, None]


def _typical_rows(rows: Rows, column: int, row_terms: Floats) -> Callable[[Floats], Positions]:
    """A function from places on the plane to rows whose cells in the column are typical there.

    The column's rank is regressed on the axes, which leaves an unrelated column at its median. A column of
    categories stays at the most common one.
    """
    values, present = rows.column(column)
    holders, values = np.flatnonzero(present), values[present]
    if not len(values):
        return lambda terms: np.zeros(len(terms), np.intp)
    if values.dtype.kind == "U":
        _, firsts, counts = np.unique(values, return_index=True, return_counts=True)
        return lambda terms: np.full(len(terms), holders[firsts[counts.argmax()]])
    known, ascending = row_terms[present], holders[np.argsort(values, kind="stable")]
    # The ridge keeps the slopes small where there are few rows, or the axes are nearly the same.
    slopes = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ (quantiles(values, values) - 0.5))
    return lambda terms: ascending.take(((0.5 + terms @ slopes) * len(ascending)).astype(np.intp), mode="clip")
