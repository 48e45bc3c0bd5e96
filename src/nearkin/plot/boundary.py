"""A model's predictions over the plane of two columns, with the rows on top."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgb
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from nearkin.plot.canvas import (
    AS_TYPED,
    BACKING,
    INK,
    SHADES,
    ClassStyle,
    Display,
    add_colorbar,
    add_footer,
    add_points,
    axes_or_new,
    class_styles,
    shorten,
)
from nearkin.plot.grid import predict_grid
from nearkin.plot.plane import Plane, choose_plane
from nearkin.plot.rows import Floats, Rows, check_comparable, is_classifier, one_target, sample

_LAYOUT_ROWS = 5000  # enough to settle the ranges and the typical values
_FEW_CLASSES = 4  # past this, pale colours are hard to tell apart, and the regions are named
_LEGEND_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Regions:
    """What a model predicts over a plane: ``predictions[i, j]`` is at ``xs[j]``, ``ys[i]``."""

    plane: Plane
    xs: Floats
    ys: Floats
    predictions: NDArray[Any]
    names: list[Any]
    color_range: tuple[float, float] | None  # of a regression


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    like: Display | Regions | None = None,
    resolution: int = 200,
    max_rows: int = 1000,
    ax: Axes | None = None,
) -> Display:
    """Draw a model's regions over two columns, and the rows, with the wrong predictions ringed.

    The axes are in the units of ``X``, so pass a whole pipeline and unscaled rows. For the regions, any other
    column takes a value that is typical at each spot. The rings always follow each row's own prediction.

    Parameters
    ----------
    model : classifier, regressor or pipeline
        Fitted.
    X : array or data frame
        Training or test rows, as ``model.predict`` takes them. Categories and dates can be axes too.
    y : array-like of shape (n_rows,), optional
        The true targets. Without them, rows take the colour of their prediction.
    features : pair of names or positions, optional
        The columns to draw. By default, the two that matter most to the model.
    like : Display, or its ``regions_``, optional
        An earlier boundary of the same model, whose axes and regions are used again. This puts training and test
        rows on one map.
    resolution : int, default=200
        Grid points along each axis.
    max_rows : int, default=1000
        Of more rows, a sample is drawn.
    ax : matplotlib Axes, optional

    Returns
    -------
    Display
        With ``features_`` (the two names), ``regions_`` (``xs``, ``ys`` and ``predictions`` of the grid), and the
        artists ``surfaces_``, ``scatters_``, ``wrong_``, ``legend_``, ``colorbar_`` and ``caption_``.

    Examples
    --------
    >>> train = decision_boundary(model, X_train, y_train, features=["Age", "Salary"])  # doctest: +SKIP
    >>> test = decision_boundary(model, X_test, y_test, like=train)  # doctest: +SKIP
    """
    if resolution < 2 or max_rows < 1:
        raise ValueError("resolution must be at least 2, and max_rows at least 1.")
    if like is not None and features is not None:
        raise ValueError("like= sets the columns, so leave features= out.")
    regions = like.regions_ if isinstance(like, Display) else like
    rows = Rows(X) if regions is None else Rows(X).aligned(regions.names)
    targets = None if y is None else one_target(y, "y", len(rows))
    picked = sample(len(rows), max_rows)
    shown = rows.take(picked)
    predicted = one_target(model.predict(shown.native), "The model's prediction")
    actual = predicted if targets is None else targets[picked]
    check_comparable(actual, predicted)
    regions = regions or map_regions(model, X, actual, features, resolution)
    plane = regions.plane
    points = np.column_stack([plane.x.scatter(shown), plane.y.scatter(shown)])
    inside = ((points >= [plane.x.low, plane.y.low]) & (points <= [plane.x.high, plane.y.high])).all(axis=1)

    ax = axes_or_new(ax)
    size = float(np.clip(6000 / len(points), 10, 24))
    if regions.color_range is None:
        classes = np.asarray(model.classes_).tolist()
        unlisted = {*actual.tolist(), *np.unique(regions.predictions).tolist()} - set(classes)  # as an outlier label
        styles = class_styles([*classes, *sorted(unlisted)])
        surfaces, colorbar = _fill_classes(ax, regions, styles), None
        scatters, entries = scatter_classes(ax, points, actual, styles, size)
        wrong = actual != predicted
        ring_label = f"Predicted wrongly: {wrong.sum():,} of {len(wrong):,}"
    else:
        shades: dict[str, Any] = {"cmap": SHADES, "norm": Normalize(*regions.color_range)}
        surfaces = [ax.contourf(regions.xs, regions.ys, regions.predictions, 24, **shades)]
        surfaces[0].set_edgecolor("face")  # or seams show between the bands
        scatters, entries = [add_points(ax, points, size, c=actual, edgecolors="white", linewidths=0.6, **shades)], []
        colorbar = add_colorbar(ax, scatters[0], str(getattr(y, "name", None) or "Target"))
        errors = abs(actual - predicted)
        wrong = errors > np.quantile(errors, 0.95)
        ring_label = "Largest 5% of errors"
    rings = None
    if targets is not None:
        rings = add_points(ax, points[wrong], 4 * size, facecolors="none", edgecolors=INK, linewidths=0.8)
        entries.append((Line2D([], [], linestyle="", marker="o", markersize=9, mfc="none", mec=INK), ring_label))
    plane.label(ax)
    legend, caption = add_footer(ax, entries, _caption(regions, len(rows), len(points), int((~inside).sum())))
    return Display(
        ax,
        features_=[rows.names[scale.column] for scale in (plane.x, plane.y) if scale.column is not None],
        regions_=regions,
        surfaces_=surfaces,
        scatters_=scatters,
        wrong_=rings,
        legend_=legend,
        colorbar_=colorbar,
        caption_=caption,
    )


def map_regions(model: Any, X: Any, targets: NDArray[Any], features: Sequence[Any] | None, resolution: int) -> Regions:
    """The predictions over a plane that covers X. A regression's colours span them and most of ``targets``."""
    rows = Rows(X)
    rows = rows.take(sample(len(rows), _LAYOUT_ROWS))
    plane = choose_plane(model, rows, features)
    xs, ys, predictions = predict_grid(model, rows, plane, resolution)
    if is_classifier(model):
        return Regions(plane, xs, ys, predictions, rows.names, None)
    values = np.append(predictions, np.quantile(targets, [0.01, 0.99]))  # NaN where a radius holds no row
    return Regions(plane, xs, ys, predictions, rows.names, (np.nanmin(values), np.nanmax(values)))


def _fill_classes(ax: Axes, regions: Regions, styles: dict[Any, ClassStyle]) -> list[Any]:
    names, codes = np.unique(regions.predictions, return_inverse=True)
    surfaces = []
    for code, name in enumerate(names.tolist()):
        won = codes == code
        tint = 0.78 + 0.22 * np.array(to_rgb(styles[name].color))
        surface = ax.contourf(regions.xs, regions.ys, won * 1.0, [0.5, 1.5], colors=[tuple(tint)], antialiased=True)
        surface.set(edgecolor="#8a929e", linewidth=0.5)
        surfaces.append(surface)
        if len(styles) > _FEW_CLASSES and won.mean() > 0.005:
            _name_region(ax, regions, won, name)
    return surfaces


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


def scatter_classes(
    ax: Axes, points: Floats, targets: NDArray[Any], styles: dict[Any, ClassStyle], size: float
) -> tuple[list[Any], list[tuple[Any, str]]]:
    """Draw the rows in their classes' colours and shapes. Gives the artists, and the legend's entries."""
    names, codes, counts = np.unique(targets, return_inverse=True, return_counts=True)
    scatters = []
    for code, name in enumerate(names.tolist()):
        style = styles[name]
        on_top = 2 - counts[code] / len(targets)  # a large class must not bury a small one
        scatters.append(add_points(ax, points[codes == code], size, c=style.color, marker=style.marker, zorder=on_top))
        scatters[-1].set(edgecolor=0.6 * np.array(to_rgb(style.color)), linewidth=0.4)
    width = 40 if len(styles) <= 8 else 18
    entries = [(legend_key(style), shorten(name, width)) for name, style in styles.items()]
    return scatters, entries if len(entries) <= _LEGEND_CLASSES else []


def legend_key(style: ClassStyle) -> Line2D:
    return Line2D([], [], linestyle="", marker=style.marker, color=style.color, markersize=6)


def _caption(regions: Regions, n_rows: int, n_shown: int, n_outside: int) -> str:
    sentences = []
    if (others := len(regions.names) - 2) > 0:
        if regions.plane.choice:
            sentences.append(f"Of {len(regions.names):,} columns, these are {regions.plane.choice}.")
        held = "column is" if others == 1 else f"{others:,} columns are"
        sentences.append(
            f"For the background, the other {held} set to what is typical at each spot (a number follows its trend, "
            "a category is the most common), so a row's own prediction may differ."
        )
    if regions.plane.spreading:
        sentences.append(regions.plane.spreading)
    if n_shown < n_rows:
        sentences.append(f"A sample of {n_shown:,} of the {n_rows:,} rows is drawn.")
    if n_outside:
        sentences.append(f"Not shown, being off the axes or missing a value: {n_outside:,} of {n_shown:,} rows.")
    return " ".join(sentences)
