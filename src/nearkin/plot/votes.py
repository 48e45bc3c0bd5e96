"""One query, its neighbours, and their votes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from nearkin.plot.boundary import legend_key, scatter_classes
from nearkin.plot.canvas import (
    AS_TYPED,
    BACKING,
    GREY,
    INK,
    SHADES,
    Display,
    add_colorbar,
    add_footer,
    add_points,
    axes_or_new,
    class_styles,
    shorten,
)
from nearkin.plot.plane import Plane, choose_plane
from nearkin.plot.rows import Floats, Positions, Rows, is_classifier, last_step, one_target, sample

_MOST_VOTERS = 200  # thousands of rows may tie
_MOST_LABELS = 12
_CONTEXT_ROWS = 5000


def neighbors(
    model: Any, X: Any, y: Any, query: Any, *, features: Sequence[Any] | None = None, ax: Axes | None = None
) -> Display:
    """Draw one query among the training rows, joined to each neighbour by a line as thick as its share of the vote.

    Parameters
    ----------
    model : classifier or regressor of nearkin's, or a pipeline or search around one
        Fitted.
    X, y : array or data frame, and array-like of shape (n_rows,)
        What the model was fitted on, in the same order.
    query : one row
        A table of one row like ``X``, or the row's values.
    features : pair of names or positions, optional
        The columns to draw. By default, the two that matter most to the model.
    ax : matplotlib Axes, optional

    Returns
    -------
    Display
        With ``indices_`` and ``shares_`` (the voting rows, the largest share first), and the artists ``query_``,
        ``links_``, ``scatters_``, ``labels_``, ``legend_``, ``colorbar_`` and ``caption_``.

    Examples
    --------
    >>> neighbors(model, X_train, y_train, X_test[0])  # doctest: +SKIP
    """
    model = getattr(model, "best_estimator_", model)
    rows = Rows(X)
    targets = one_target(y, "y", len(rows))
    asked = rows.one_like(query)
    indices, shares = _shares(model, asked.native, len(rows))
    prediction = one_target(model.predict(asked.native), "The model's prediction").item()
    voters, others = indices[:_MOST_VOTERS], np.setdiff1d(sample(len(rows), _CONTEXT_ROWS), indices)
    drawn = rows.take(np.concatenate([voters, others]))
    plane = choose_plane(model, drawn, features)
    points = np.column_stack([plane.x.scatter(drawn), plane.y.scatter(drawn)])
    near, centre = points[: len(voters)], np.concatenate([plane.x.place(asked), plane.y.place(asked)])
    if np.isnan(centre).any():
        raise ValueError(f"The query has no place on {plane.x.name!r} and {plane.y.name!r}. Choose other features.")

    ax = axes_or_new(ax)
    widths = 0.4 + 2 * shares[: len(voters)] / shares[0] * min(1, 8 / len(voters)) ** 0.5
    links = LineCollection([[centre, point] for point in near], linewidths=widths, colors=GREY, alpha=0.7, zorder=0.9)
    ax.add_collection(links)
    entries: list[tuple[Any, str]] = []
    if is_classifier(model):
        styles, colorbar = class_styles(np.asarray(model.classes_).tolist()), None
        context = scatter_classes(ax, points[len(voters) :], targets[others], styles, 18)[0] if len(others) else []
        scatters = scatter_classes(ax, near, targets[voters], styles, 70)[0]
        totals = {name: shares[targets[indices] == name].sum() for name in np.unique(targets[indices]).tolist()}
        leading = sorted(totals, key=lambda name: -totals[name])[:_MOST_LABELS]
        entries += [(legend_key(styles[name]), f"{shorten(name, 30)}: {_percent(totals[name])}") for name in leading]
    else:
        norm = Normalize(*np.quantile(targets, [0.01, 0.99]))
        context = [add_points(ax, points[len(voters) :], 18, c=targets[others], norm=norm, cmap=SHADES, linewidths=0)]
        scatters = [add_points(ax, near, 70, c=targets[voters], norm=norm, cmap=SHADES, edgecolors=INK, linewidths=0.6)]
        colorbar = add_colorbar(ax, scatters[0], str(getattr(y, "name", None) or "Target"))
        prediction = f"{prediction:,.{max(0, 3 - int(np.log10(abs(prediction) or 1)))}f}"
    for scatter in context:
        scatter.set(alpha=0.3, zorder=0.5)
    (star,) = ax.plot(*centre, linestyle="", marker="*", markersize=16, color=INK, mec="white", zorder=3)
    ax.set_title(f"Prediction: {shorten(prediction)}", **AS_TYPED)
    _zoomed(plane, np.vstack([centre, near])).label(ax)
    legend, caption = add_footer(ax, [(star, "Query"), *entries], _caption(plane, len(rows.names), near, shares))
    return Display(
        ax,
        indices_=indices,
        shares_=shares,
        query_=star,
        links_=links,
        scatters_=scatters + context,
        labels_=_label_shares(ax, near, shares) if len(voters) <= _MOST_LABELS else [],
        legend_=legend,
        colorbar_=colorbar,
        caption_=caption,
    )


def _shares(model: Any, query: Any, n_rows: int) -> tuple[Positions, Floats]:
    """The training rows that vote on a query and their shares, the largest first."""
    model, query = last_step(model, query)
    if hasattr(model, "explain"):
        explanation = model.explain(query)
        indices, shares = np.asarray(explanation["neighbor"]), np.asarray(explanation["share"])
    elif hasattr(model, "vote_shares"):
        votes = model.vote_shares(query)
        indices, shares = votes.indices, votes.data
    else:
        raise TypeError(f"neighbors needs a classifier or regressor of nearkin's, got {type(model).__name__}.")
    if model.n_samples_fit_ != n_rows:
        raise ValueError(f"X must be the {model.n_samples_fit_} rows that the model was fitted on, but has {n_rows}.")
    if not shares.any():
        raise ValueError("No training row votes on this query.")
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return indices[order].astype(np.intp), shares[order]


def _zoomed(plane: Plane, points: Floats) -> Plane:
    """The plane closed in on the points, by the same factor on both axes so that near still looks near."""
    lows, highs = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    scales = {
        i: scale for i, scale in enumerate([plane.x, plane.y]) if scale.levels is None and scale.column is not None
    }
    factor = max(((highs[i] - lows[i]) / (scale.high - scale.low) for i, scale in scales.items()), default=0) or 0.1
    for i, scale in scales.items():
        middle, reach = (lows[i] + highs[i]) / 2, 0.8 * factor * (scale.high - scale.low)
        scales[i] = replace(scale, low=middle - reach, high=middle + reach)
    return replace(plane, x=scales.get(0, plane.x), y=scales.get(1, plane.y))


def _label_shares(ax: Axes, near: Floats, shares: Floats) -> list[Any]:
    """Write each share beside its row. Rows that lie on one spot get one label, with their sum."""
    placed = ~np.isnan(near).any(axis=1)
    spots = ax.transLimits.transform(near[placed])
    codes = (abs(spots[:, None] - spots).max(axis=2) < 0.03).argmax(axis=1) if len(spots) else np.zeros(0, int)
    return [
        ax.annotate(
            _percent(shares[placed][codes == code].sum()) + f" ({count} rows)" * int(count > 1),
            near[placed][code],
            xytext=(6, 5),
            textcoords="offset points",
            size=8.5,
            bbox=BACKING,
            **AS_TYPED,
        )
        for code, count in zip(*np.unique(codes, return_counts=True), strict=True)
    ]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _caption(plane: Plane, n_columns: int, near: Floats, shares: Floats) -> str:
    n_voters = len(shares)
    caption = f"Shares of the vote among {n_voters:,} neighbour{'s' * (n_voters > 1)}. Faint rows do not vote."
    if (rest := 1 - shares.sum()) > 0.005:
        caption += f" The other {_percent(rest)} follows the sizes of the classes."
    if (n_placed := int((~np.isnan(near).any(axis=1)).sum())) < n_voters:
        caption += f" {n_placed:,} of the neighbours are drawn."
    if n_columns > 2:
        caption += f" Distance counts all {n_columns:,} columns, so a row that looks near on these two may not be."
        caption += f" They are {plane.choice}." * bool(plane.choice)
    return f"{caption} {plane.spreading}".strip()
