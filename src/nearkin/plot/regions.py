"""The background of a decision boundary: what a model predicts over a plane, and how sure it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from nearkin.plot.canvas import AS_TYPED, BACKING, GREY, ClassStyle, add_colorbar, shorten
from nearkin.plot.grid import predict_grid
from nearkin.plot.plane import Plane, choose_plane
from nearkin.plot.rows import Floats, Rows, is_classifier, sample

_LAYOUT_ROWS = 5000  # enough to settle the ranges and the typical values
_FEW_CLASSES = 4  # past this, pale colours are hard to tell apart, and the regions are named
_STRENGTH = 0.45  # of a class's colour where it is sure; rows are drawn in the full colour
_SHADES = 10
_LEAST_SPAN = 0.05  # of the probabilities that the shades cover, so that noise does not look like a pattern


@dataclass(frozen=True, eq=False)
class Regions:
    """What a model predicts over a plane: ``predictions[i, j]`` is at ``xs[j]``, ``ys[i]``."""

    plane: Plane
    xs: Floats
    ys: Floats
    predictions: NDArray[Any]
    probabilities: Floats | None  # of each predicted class, if the model gives any
    names: list[Any]
    color_range: tuple[float, float] | None  # of a regression
    rarest: Any = None  # of the targets' classes


def map_regions(model: Any, X: Any, targets: NDArray[Any], features: Sequence[Any] | None, resolution: int) -> Regions:
    """The predictions over a plane that covers X. A regression's colours span them and most of ``targets``."""
    rows = Rows(X)
    rows = rows.take(sample(len(rows), _LAYOUT_ROWS))
    plane = choose_plane(model, rows, features)
    xs, ys, predictions, probabilities = predict_grid(model, rows, plane, resolution)
    if is_classifier(model):
        sizes = {name: np.sum(targets == name) for name in np.asarray(model.classes_).tolist()[::-1]}
        return Regions(plane, xs, ys, predictions, probabilities, rows.names, None, min(sizes, key=sizes.__getitem__))
    values = np.append(predictions, np.quantile(targets, [0.01, 0.99]))  # NaN where a radius holds no row
    return Regions(plane, xs, ys, predictions, None, rows.names, (np.nanmin(values), np.nanmax(values)))


def shade_two_classes(ax: Axes, regions: Regions, styles: dict[Any, ClassStyle]) -> tuple[list[Any], Colorbar]:
    """Shade by the probability of the rarer class, and draw the line between the classes.

    The shades span the probabilities that occur, so a rare class shows even if it is predicted nowhere.
    """
    assert regions.probabilities is not None
    rare, won = regions.rarest, regions.predictions == regions.rarest
    (common,) = set(styles) - {rare}
    chances = np.where(won, regions.probabilities, 1 - regions.probabilities)
    low = min(chances.min(), 1 - _LEAST_SPAN)
    high = max(chances.max(), low + _LEAST_SPAN)
    levels = np.asarray(MaxNLocator(_SHADES, steps=[1, 2, 5, 10]).tick_values(low, high))
    has_boundary = 0 < won.mean() < 1
    # White is where the prediction changes, if it does anywhere.
    white = (chances[won].min() + chances[~won].max()) / 2 if has_boundary else levels.mean()
    stops = [0, np.clip((white - levels[0]) / np.ptp(levels), 0.01, 0.99), 1]
    tints = [_tint(styles[common]), (1.0, 1.0, 1.0), _tint(styles[rare])]
    colors = LinearSegmentedColormap.from_list("", list(zip(stops, tints, strict=True)))
    shown = chances.clip(levels[0], levels[-1])
    surfaces = [ax.contourf(regions.xs, regions.ys, shown, levels, cmap=colors, zorder=0)]
    surfaces[0].set_edgecolor("face")  # or seams show between the bands
    if has_boundary:
        surfaces.append(ax.contour(regions.xs, regions.ys, won * 1.0, [0.5], colors=GREY, linewidths=0.8, zorder=0))
    colorbar = add_colorbar(ax, surfaces[0], f'Probability of "{shorten(rare, 19)}"')
    colorbar.ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    colorbar.ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return surfaces, colorbar


def fill_classes(ax: Axes, regions: Regions, styles: dict[Any, ClassStyle]) -> list[Any]:
    """Give each class's region its colour, which fades where the class is less probable."""
    names, codes = np.unique(regions.predictions, return_inverse=True)
    surfaces = []
    for code, name in enumerate(names.tolist()):
        won = codes == code
        surface = ax.contourf(regions.xs, regions.ys, won * 1.0, [0.5, 1.5], colors=[_tint(styles[name])], zorder=0)
        surface.set(edgecolor=GREY, linewidth=0.5, antialiased=True)
        surfaces.append(surface)
        if len(styles) > _FEW_CLASSES and won.mean() > 0.005:
            _name_region(ax, regions, won, name)
    if (sureness := regions.probabilities) is not None and np.ptp(sureness) > _LEAST_SPAN:
        veils = [(1, 1, 1, opacity) for opacity in np.linspace(0.8, 0, _SHADES // 2)]
        levels = np.linspace(sureness.min(), sureness.max(), len(veils) + 1)
        surfaces.append(ax.contourf(regions.xs, regions.ys, sureness, levels, colors=veils, zorder=0))
    return surfaces


def _tint(style: ClassStyle) -> tuple[float, float, float]:
    red, green, blue = 1 - _STRENGTH * (1 - np.array(to_rgb(style.color)))
    return red, green, blue


def _name_region(ax: Axes, regions: Regions, won: NDArray[np.bool_], name: Any) -> None:
    from scipy.ndimage import distance_transform_edt

    depth = distance_transform_edt(np.pad(won, 1))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), len(regions.xs))
    across = column / (len(regions.xs) - 1)
    ax.text(
        regions.xs[column],
        regions.ys[row],
        shorten(name, 14),
        ha="left" if across < 0.1 else "right" if across > 0.9 else "center",
        va="center",
        size=9,
        weight="bold",
        bbox=BACKING,
        clip_on=True,
        **AS_TYPED,
    )
