"""The two columns that a picture shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from nearkin.plot.importance import best_pair
from nearkin.plot.rows import Rows, is_classifier
from nearkin.plot.scale import Scale, scale_of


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
        ax.set(xlim=self.x.limits, ylim=self.y.limits)
        self.x.label(ax.xaxis)
        self.y.label(ax.yaxis)


def choose_plane(model: Any, rows: Rows, features: Sequence[Any] | None) -> Plane:
    """The plane of the given two columns, or of the two that show best what the model does."""
    choice = ""
    if features is not None:
        columns = [] if isinstance(features, str) else [rows.find(feature) for feature in features]
        if len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError(f"features must name two different columns, got {features!r}.")
    elif len(rows.names) <= 2:
        columns = list(range(len(rows.names)))
    else:
        columns = best_pair(model, rows)
        choice = f"the two in which {'the classes' if is_classifier(model) else 'high and low predictions'} part best"
    scales = [scale_of(rows, column) for column in columns]
    return Plane(scales[0], scales[1] if len(scales) == 2 else Scale(None, "", -0.5, 0.5, gap=1), choice)
