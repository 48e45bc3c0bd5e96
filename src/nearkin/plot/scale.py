"""How a column lies along an axis of a picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from numpy.typing import NDArray

from nearkin.plot.canvas import AS_TYPED, folded, number, number_ticks, shorten
from nearkin.plot.rows import Floats, Rows

_MOST_LEVELS = 12  # of a column of categories
_FEW_NUMBERS = 20
_LEAST_MARGIN = 1e-11  # of the values' size; matplotlib misplaces an axis that spans only their last digits
_CALENDAR = np.array(["0001-01-01", "9999-12-31T23:59:59"], "datetime64[s]")  # all that matplotlib can label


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

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the axis. Tables mark "no end yet" with 31 December 9999, which leaves no room for a margin."""
        first, last = dates.date2num(_CALENDAR) if self.is_date else (-np.inf, np.inf)
        return max(self.low, first), min(self.high, last)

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
    if span := high - low:  # a few far outliers must not squeeze all other rows into a corner
        least = least if low - least < 1.5 * span else low - span / 2
        most = most if most - high < 1.5 * span else high + span / 2
    gap = np.diff(levels).min() if repeats else 0
    margin = max(gap / 2, 0.04 * (most - least)) or max(0.5, 1e-6 * abs(most))
    margin = max(margin, _LEAST_MARGIN * abs(most))
    return Scale(column, name, least - margin, most + margin, is_date=is_date, gap=gap)
