"""Where predictions go wrong: the confusion matrix for classes, and the residuals for numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nearkin.plot.canvas import AS_TYPED, BLUE, INK, Display, add_footer, axes_or_new, folded, number_ticks, shorten
from nearkin.plot.rows import check_comparable, one_target, sample

_MOST_CLASSES = 60


def confusion_matrix(
    y_true: ArrayLike, y_pred: ArrayLike, *, labels: Sequence[Any] | None = None, ax: Axes | None = None
) -> Display:
    """Draw how many rows of each class were predicted as each class.

    A cell's shade is its share of the true class, so that the mistakes of a rare class show.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
    labels : sequence, optional
        The classes to show, in order. By default all, or the 60 largest.
    ax : matplotlib Axes, optional

    Returns
    -------
    Display
        With ``confusion_matrix`` (the counts), ``display_labels``, ``im_``, ``text_`` and ``caption_``. With over 10
        classes a count of 0 is left blank, and its ``text_`` is None.
    """
    true, predicted = one_target(y_true, "y_true"), one_target(y_pred, "y_pred", len(np.asarray(y_true)))
    check_comparable(true, predicted)
    classes, codes = np.unique(np.concatenate([true, predicted]), return_inverse=True)
    sizes = np.bincount(codes[: len(true)], minlength=len(classes))
    caption = "Shade is the share of the true class."
    if labels is None:
        labels = classes[np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])].tolist()
        caption += f" The {len(labels)} largest of {len(classes):,} classes are shown." * (len(labels) < len(classes))
    if not 0 < (size := len(labels)) == len(set(labels)):
        raise ValueError("labels must list one class or more, each once.")
    places = {name: place for place, name in enumerate(labels)}
    rows, columns = np.array([places.get(name, size) for name in classes.tolist()])[codes].reshape(2, -1)
    with_others = np.bincount(rows * (size + 1) + columns, minlength=(size + 1) ** 2).reshape(size + 1, -1)[:size]
    counts, shares = with_others[:, :size], (with_others / with_others.sum(axis=1, keepdims=True).clip(1))[:, :size]

    names = [folded(name, 20) if size <= 10 else shorten(name, 28) for name in labels]
    margin = 0.075 * max(len(line) for name in names for line in name.split("\n"))
    side = max(4.2, 1.2 + size * max(0.28, 0.09 * len(str(counts.max())))) + margin
    ax = axes_or_new(ax, (side, side))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    cell = 72 / image.figure.dpi * min(ax.bbox.width, ax.bbox.height) * (1 - margin / side) / size  # points
    _name_classes(ax, names, cell)
    _, text = add_footer(ax, [], caption)
    texts = _write_counts(ax, counts, shares, cell)
    return Display(ax, confusion_matrix=counts, display_labels=list(labels), im_=image, text_=texts, caption_=text)


def _name_classes(ax: Axes, names: list[str], cell: float) -> None:
    font = min(10, 0.7 * cell)
    crowded = 0.62 * font * max(len(line) for name in names for line in name.split("\n")) > cell
    upright: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, fontsize=font, **(upright if crowded else {}), **AS_TYPED)
    ax.set_yticks(range(len(names)), names, fontsize=font, **AS_TYPED)
    ax.set(xlabel="Predicted class", ylabel="True class")
    ax.tick_params(length=0)
    ax.grid(False)


def _write_counts(ax: Axes, counts: Any, shares: Any, cell: float) -> Any:
    texts = np.full(counts.shape, None)
    font = min(13, 0.55 * cell, 1.4 * cell / len(str(counts.max())))
    for row, column in np.argwhere(counts >= (len(counts) > 10)):
        color = "white" if shares[row, column] > 0.6 else INK
        texts[row, column] = ax.text(
            column, row, str(counts[row, column]), ha="center", va="center", color=color, size=font, in_layout=False
        )
    return texts


def residuals(y_true: ArrayLike, y_pred: ArrayLike, *, max_rows: int = 2000, ax: Axes | None = None) -> Display:
    """Draw each row's error against its prediction. A good model leaves a level band around 0.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
    max_rows : int, default=2000
        Of more rows, a sample is drawn, which holds the largest error in each direction.
    ax : matplotlib Axes, optional

    Returns
    -------
    Display
        With ``scatter_``, ``line_`` and ``caption_``.
    """
    true = one_target(y_true, "y_true").astype(float)
    predicted = one_target(y_pred, "y_pred", len(true)).astype(float)
    errors = true - predicted
    shown = np.union1d(sample(len(true), max_rows), [errors.argmin(), errors.argmax()])
    ax = axes_or_new(ax, (6.4, 4.4))
    scatter = ax.scatter(predicted[shown], errors[shown], s=14, color=BLUE, alpha=0.5, linewidths=0)
    line = ax.axhline(0, color=INK, linewidth=1)
    ax.set(xlabel="Predicted", ylabel="Actual − predicted")
    ax.spines[["top", "right"]].set_visible(False)
    number_ticks(ax.xaxis, 5)
    number_ticks(ax.yaxis)
    caption = "Above the line, the prediction was too low."
    caption += f" {len(shown):,} of {len(true):,} rows are drawn." * (len(shown) < len(true))
    return Display(ax, scatter_=scatter, line_=line, caption_=add_footer(ax, [], caption)[1])
