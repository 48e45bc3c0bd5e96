"""The report's plots, as SVG images. The browser sets their text, so it has a font for any script."""

import base64
import io
import re
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearkin import plot
from nearkin.analysis.summary import DRAWN_ROWS, Evidence, Summary
from nearkin.plot.gains import gain_curves
from nearkin.plot.regions import map_regions
from nearkin.plot.rows import sample

# Small in inches, so that the text is still readable when the picture is as wide as a phone.
_WIDTH = 4.8
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nearkin",  # the same analysis gives the same page
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
}


@dataclass(frozen=True)
class Picture:
    address: str  # a data: address
    description: str
    caption: list[str]  # its sentences


def draw_pictures(summary: Summary, evidence: Evidence) -> dict[str, Picture]:
    """``train`` and ``test`` boundaries, and ``elbow``, ``gains`` and ``residuals`` where they apply."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = _boundaries(summary, evidence)
        if curve := summary.curve:
            display = plot.error_curve(
                curve.k,
                curve.validation,
                spread=curve.spread,
                training=curve.training,
                chosen=summary.k,
                label=curve.label[:1].upper() + curve.label[1:],
                ax=_axes(3.3),
            )
            pictures["elbow"] = _picture(display, f"The {curve.label} against k. k = {summary.k} was chosen.")
        if rare := summary.test.rare_classes:
            display = gain_curves({about.name: about.gains for about in rare}, _axes(3.3))
            pictures["gains"] = _picture(display, "The share of a rare class that is found among the likeliest rows.")
        if summary.task == "regression":
            display = plot.residuals(evidence.test_target, evidence.test_prediction, max_rows=1000, ax=_axes(3.3))
            pictures["residuals"] = _picture(display, "The error of each test row against its prediction.")
    return pictures


def _boundaries(summary: Summary, evidence: Evidence) -> dict[str, Picture]:
    # Each grid point is a search of all training rows, so a large table gets a coarser grid.
    cells = evidence.train.height * evidence.train.width
    resolution = 140 if cells < 200_000 else 90 if cells < 2_000_000 else 60
    # The axes cover both parts, as the test rows may lie beyond the training rows, as in a split by time.
    both = pl.concat([part[sample(part.height, 2500)] for part in (evidence.train, evidence.test)])
    regions = map_regions(evidence.model, both, evidence.train_target, None, resolution)

    def draw(rows: pl.DataFrame, truth: Any, predicted: Any) -> plot.Display:
        if summary.task == "regression":  # the colour bar takes its label from the name
            truth, predicted = (
                None if part is None else pl.Series(summary.target, part) for part in (truth, predicted)
            )
        options: dict[str, Any] = {"y_pred": predicted, "like": regions, "max_rows": DRAWN_ROWS, "ax": _axes(4.1)}
        return plot.decision_boundary(evidence.model, rows, truth, **options)

    # Training rows vote for themselves, so they are only coloured by their targets, and none is marked right or wrong.
    train = draw(evidence.train, None, evidence.train_target)
    test = draw(evidence.test, evidence.test_target, evidence.test_prediction)
    columns = " and ".join(train.features_)
    return {
        "train": _picture(train, f"The predicted {summary.target} over {columns}, with the training rows."),
        "test": _picture(test, f"The predicted {summary.target} over {columns}, with the test rows."),
    }


def _axes(height: float) -> Axes:
    return Figure((_WIDTH, height)).add_subplot()


def _picture(display: plot.Display, description: str) -> Picture:
    """The caption moves from the image to the page, where it wraps to the screen."""
    figure, caption = display.figure_, []
    if display.caption_:
        caption = re.split(r"(?<=\.) ", display.caption_.get_text().replace("\n", " "))
        display.caption_.remove()
    if legend := getattr(display, "legend_", None):  # a long legend gets room of its own
        figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
    # Left to savefig, the layout would cost a second drawing.
    figure.tight_layout()
    figure.set_layout_engine(None)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None, "Type": None})
    return Picture("data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode(), description, caption)
