"""The two columns that a picture shows: which they are, how they are laid out, and what the model predicts on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import NDArray

from nearkin.plot.canvas import AS_TYPED, folded, number, number_ticks, shorten
from nearkin.plot.rows import Positions, Rows, sample

Floats = NDArray[np.float64]

_MOST_LEVELS = 12  # of a column of categories
_FEW_NUMBERS = 20
_SHORTLIST = 16
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Scale:
    """How a column lies along an axis. Its ``levels``, if it has any, stand at 0, 1, 2 and so on."""

    column: int | None  # None is the blank second axis of a table with one column
    name: str
    low: float
    high: float
    levels: NDArray[Any] | None = None
    is_date: bool = False
    gap: float = 0  # between the values of a column that has few; rows are spread into it

    def place(self, rows: Rows) -> Floats:
        """Where each row lies; NaN if its cell is missing or of a level that is not shown."""
        if self.column is None:
            return np.zeros(len(rows))
        values, present = rows.column(self.column)
        if self.levels is None:
            return np.where(present, dates.date2num(values) if self.is_date else values, np.nan)
        matches = values[:, None] == self.levels
        return np.where(present & matches.any(axis=1), matches.argmax(axis=1), np.nan)

    def scatter(self, rows: Rows) -> Floats:
        """`place`, with rows of equal value spread apart, so that they do not hide each other."""
        random = np.random.default_rng(0 if self.column is None else 1 + self.column)
        return self.place(rows) + self.gap * random.uniform(-0.38, 0.38, len(rows))

    def label(self, axis: Axis) -> None:
        across = axis.axis_name == "x"  # type: ignore[attr-defined]
        axis.set_label_text(folded(self.name, 44 if across else 32), **AS_TYPED)
        if self.column is None:
            axis.set_ticks([])
        elif self.levels is not None:
            names = [shorten(number(level) if isinstance(level, float) else level, 18) for level in self.levels]
            crowded = across and len(names) * max(map(len, names)) > 36
            slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
            axis.set_ticks(range(len(names)), names, fontsize=9, **slant, **AS_TYPED)
        elif self.is_date:
            axis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=6))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            number_ticks(axis, 4 if across and max(abs(self.low), abs(self.high)) >= 1e5 else 6)


def scale_of(rows: Rows, column: int) -> Scale:
    values, present = rows.column(column)
    values, name = values[present], str(rows.names[column])
    if not len(values):
        raise ValueError(f"The column {name!r} has no values to draw.")
    levels, counts = np.unique(values, return_counts=True)
    repeats = values.dtype.kind == "f" and len(levels) <= min(_FEW_NUMBERS, len(values) / 10)
    if values.dtype.kind == "U" or (repeats and len(levels) <= 3):
        levels = levels[np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])]
        return Scale(column, name, -0.5, len(levels) - 0.5, levels, gap=1)
    is_date = values.dtype.kind == "M"
    least, low, high, most = np.quantile(dates.date2num(values) if is_date else values, [0, 0.02, 0.98, 1])
    if high > low:  # a few far outliers must not squeeze all other rows into a corner
        least, most = max(least, low - (high - low) / 2), min(most, high + (high - low) / 2)
    gap = np.diff(levels).min() if repeats else 0
    margin = max(gap / 2, 0.04 * (most - least)) or max(0.5, 1e-6 * abs(most))
    return Scale(column, name, least - margin, most + margin, is_date=is_date, gap=gap)


@dataclass(frozen=True, eq=False)
class Plane:
    """Two columns as the axes of a picture. ``choice`` says how they were chosen, if that needs saying."""

    x: Scale
    y: Scale
    choice: str

    @property
    def spreading(self) -> str:
        """A sentence for the caption, if rows are not drawn exactly at their values."""
        return "Rows with equal values are spread apart." if self.x.gap or self.y.gap else ""

    def label(self, ax: Axes) -> None:
        ax.set(xlim=(self.x.low, self.x.high), ylim=(self.y.low, self.y.high))
        self.x.label(ax.xaxis)
        self.y.label(ax.yaxis)


def choose_plane(model: Any, rows: Rows, features: Sequence[Any] | None) -> Plane:
    """The plane of the given two columns, or of the two that matter most to the model."""
    choice = ""
    if features is not None:
        columns = [] if isinstance(features, str) else [rows.find(feature) for feature in features]
        if len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError(f"features must name two different columns, got {features!r}.")
    elif len(rows.names) <= 2:
        columns = list(range(len(rows.names)))
    else:
        learned = getattr(model, "learned_", False)
        weights = model.feature_weights_ if learned else {}
        importance = [weights.get(str(name), 0) for name in rows.names] if learned else _influence(model, rows)
        columns = np.argsort(np.negative(importance), kind="stable")[:2].tolist()
        choice = "the two with the largest weights" if learned else "the two that sway the predictions most"
    scales = [scale_of(rows, column) for column in columns]
    return Plane(scales[0], scales[1] if len(scales) == 2 else Scale(None, "", -0.5, 0.5, gap=1), choice)


def _influence(model: Any, rows: Rows) -> Floats:
    """How far the predictions move when each column is shuffled. Only a shortlist of columns is worth the searches."""
    rows = rows.take(sample(len(rows), 300))
    before = _outputs(model, rows.native)
    associations = np.array([_association(rows, column, before) for column in range(len(rows.names))])
    same, shuffled = np.arange(len(rows)), np.random.default_rng(0).permutation(len(rows))
    influence = np.full(len(rows.names), -1.0)
    for column in np.argsort(-associations, kind="stable")[:_SHORTLIST]:
        if associations[column] >= 0:
            picks = dict.fromkeys(range(len(rows.names)), same) | {column: shuffled}
            influence[column] = np.mean((_outputs(model, rows.mix(picks, {})) - before) ** 2)
    return influence


def _outputs(model: Any, X: Any) -> Floats:
    """Predictions as a matrix of numbers. Probabilities move even where one class wins every vote."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    predicted = np.asarray(model.predict(X))
    if not is_classifier(model):
        return predicted.reshape(len(predicted), -1)
    return (predicted[:, None] == np.asarray(model.classes_)) * 1.0


def is_classifier(model: Any) -> bool:
    return getattr(model, "classes_", None) is not None


def _association(rows: Rows, column: int, outputs: Floats) -> float:
    """The variance of the outputs that a column's bins explain; -1 for a column that does not vary."""
    values, present = rows.column(column)
    levels, ranks = np.unique(values[present], return_inverse=True)
    if len(levels) < 2:
        return -1.0
    members = (ranks * 8 // len(levels))[:, None] == np.arange(8)
    sums = members.T @ (outputs[present] - outputs.mean(axis=0))
    return float(((sums**2).sum(axis=1) / members.sum(axis=0).clip(1)).sum())


def predict_grid(model: Any, rows: Rows, plane: Plane, resolution: int) -> tuple[Floats, Floats, NDArray[Any]]:
    """A grid's coordinates, and the predictions on it, with the other columns held at a typical value."""
    (xs, x_cells, x_steps), (ys, y_cells, y_steps) = (_steps(scale, rows, resolution) for scale in (plane.x, plane.y))
    typical = [_typical_row(rows, column) for column in range(len(rows.names))]
    points = np.arange(len(x_cells) * len(y_cells))
    predictions = []
    for batch in np.array_split(points, -(-len(points) * len(typical) // _BATCH_CELLS)):
        picks = {column: np.broadcast_to(row, len(batch)) for column, row in enumerate(typical)}
        numbers: dict[int, Any] = {}
        for scale, cells in (plane.x, x_cells[batch % len(x_cells)]), (plane.y, y_cells[batch // len(x_cells)]):
            if scale.column is not None:
                (numbers if cells.dtype.kind == "f" else picks)[scale.column] = cells
        predictions.append(np.asarray(model.predict(rows.mix(picks, numbers))))
    grid = np.concatenate(predictions).reshape(len(y_cells), len(x_cells))
    return xs, ys, grid[np.ix_(y_steps, x_steps)]


def _steps(scale: Scale, rows: Rows, resolution: int) -> tuple[Floats, Floats | Positions, Positions]:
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


def _typical_row(rows: Rows, column: int) -> int:
    """A row that holds the column's median, or its most common category."""
    values, present = rows.column(column)
    if not present.any():
        return 0
    _, firsts, counts = np.unique(values[present], return_index=True, return_counts=True)
    level = counts.argmax() if values.dtype.kind == "U" else np.searchsorted(counts.cumsum(), counts.sum() / 2)
    return int(np.flatnonzero(present)[firsts[level]])
