"""A model's predictions over the plane of two columns, with the rows on top."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgb
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from nearkin.plot.canvas import (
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
from nearkin.plot.regions import Regions, fill_classes, map_regions, shade_two_classes
from nearkin.plot.rows import Floats, Rows, check_comparable, last_step, one_target, sample

_LEGEND_CLASSES = 30
_PROBED_ROWS = 100  # if all of these are training rows, so are the rest taken to be
_NO_DISTANCE = 1e-6  # other libraries find a row this far from itself


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    y_pred: Any = None,
    features: Sequence[Any] | None = None,
    like: Display | Regions | None = None,
    resolution: int = 200,
    max_rows: int = 1000,
    ax: Axes | None = None,
) -> Display:
    """Draw a model's regions over two columns, shaded by probability, and the rows, with the wrong predictions ringed.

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
    y_pred : array-like of shape (n_rows,), optional
        The rows' predictions, if they are not to be the model's. Training rows vote for themselves, so for those the
        result of ``cross_val_predict`` says more.
    features : pair of names or positions, optional
        The columns to draw. By default, the two in which the classes, or high and low predictions, part best.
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
        With ``features_`` (the two names), ``regions_`` (``xs``, ``ys``, ``predictions`` and their
        ``probabilities`` on the grid), and the artists
        ``surfaces_``, ``scatters_``, ``wrong_``, ``legend_``, ``colorbar_`` and ``caption_``.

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
    if y_pred is None:
        predicted = one_target(model.predict(shown.native), "The model's prediction")
    else:
        predicted = one_target(y_pred, "y_pred", len(rows))[picked]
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
        if len(styles) == len(classes) == 2 and regions.probabilities is not None:
            surfaces, colorbar = shade_two_classes(ax, regions, styles)
        else:
            surfaces, colorbar = fill_classes(ax, regions, styles), None
        scatters, entries = scatter_classes(ax, points, actual, styles, size)
        wrong = actual != predicted
        ring_label = f"Predicted wrongly: {wrong.sum():,} of {len(wrong):,}"
    else:
        shades: dict[str, Any] = {"cmap": SHADES, "norm": Normalize(*regions.color_range)}
        surfaces = [ax.contourf(regions.xs, regions.ys, regions.predictions, 24, **shades)]
        surfaces[0].set_edgecolor("face")  # or seams show between the bands
        scatters, entries = [add_points(ax, points, size, c=actual, edgecolors="white", linewidths=0.6, **shades)], []
        colorbar = add_colorbar(ax, scatters[0], str(getattr(y_pred if y is None else y, "name", None) or "Target"))
        errors = abs(actual - predicted)
        wrong = errors > np.quantile(errors, 0.95)
        ring_label = "Largest 5% of errors"
    rings, sentences = None, _caption(regions, colorbar is None, len(rows), len(points), int((~inside).sum()))
    if targets is not None:
        rings = add_points(ax, points[wrong], 4 * size, facecolors="none", edgecolors=INK, linewidths=0.8)
        is_no_test = y_pred is None and _are_training_rows(model, shown.take(sample(len(shown), _PROBED_ROWS)))
        if is_no_test:
            sentences.append("These are training rows, which vote for themselves, so they are no test of the model.")
        if wrong.any() or not is_no_test:
            entries.append((Line2D([], [], linestyle="", marker="o", markersize=9, mfc="none", mec=INK), ring_label))
    plane.label(ax)
    legend, caption = add_footer(ax, entries, " ".join(sentences))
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


def _are_training_rows(model: Any, rows: Rows) -> bool:
    model, X = last_step(model, rows.native)
    if hasattr(model, "is_training_row"):
        return bool(model.is_training_row(X).all())
    return hasattr(model, "kneighbors") and bool((abs(model.kneighbors(X, 1)[0]) < _NO_DISTANCE).all())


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


def _caption(regions: Regions, lacks_colorbar: bool, n_rows: int, n_shown: int, n_outside: int) -> list[str]:
    sentences = []
    if regions.probabilities is not None:
        if lacks_colorbar:
            sentences.append("A region is paler where its class is less probable.")
        if len(winners := np.unique(regions.predictions)) == 1:
            sentences.append(f'There is no boundary, as "{shorten(winners[0])}" is predicted all over this plane.')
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
    return sentences
