"""What all plots share: the axes, the colours, and users' text drawn as typed."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Annotation
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import offset_copy
from numpy.typing import NDArray

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE, VERMILION = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
INK, GREY = "#1c2430", "#5b6472"
_COLORS = (BLUE, ORANGE, GREEN, PURPLE, "#56b4e9", VERMILION, "#c7b800")
_MARKERS = "o^sDvPX<>p*"  # 11 shapes and 7 colours give 77 different pairs

#: Viridis without its darkest part, on which marks in ink would be lost.
SHADES = ListedColormap(colormaps["viridis"](np.linspace(0.25, 1, 192)))

#: Keeps matplotlib from reading ``$``, ``_`` and ``^`` in users' text as mathematics or TeX.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
#: Sets a label off from the rows behind it.
BACKING = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SMALL = 8.5  # points
_LETTER = 0.55 * _SMALL  # the width of an average letter
_KEY = 3.2 * _SMALL  # the width of a legend's symbol with its gaps


class Display(SimpleNamespace):
    """The parts of a plot: ``figure_``, ``ax_``, and the artists that the drawing function lists."""

    def __init__(self, ax: Axes, **parts: Any) -> None:
        super().__init__(figure_=ax.get_figure(root=True), ax_=ax, **parts)

    def __repr__(self) -> str:
        return f"<Display of {', '.join(name for name in vars(self) if name.endswith('_'))}>"


@dataclass(frozen=True)
class ClassStyle:
    color: str
    marker: str


def class_styles(classes: Sequence[Any]) -> dict[Any, ClassStyle]:
    return {name: ClassStyle(_COLORS[i % len(_COLORS)], _MARKERS[i % len(_MARKERS)]) for i, name in enumerate(classes)}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 5.4)) -> Axes:
    """The axes to draw on, in a figure that makes room for what stands outside them."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=size).add_subplot()
    figure = _figure(ax)
    if figure.get_layout_engine() is None and not figure.subfigs and all(a.get_subplotspec() for a in figure.axes):
        figure.set_layout_engine("tight")
    return ax


def _figure(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def printable(value: Any) -> str:
    """A value as one line of text, with control characters spelled out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(value))


def shorten(value: Any, width: int = 40) -> str:
    """`printable`, with the middle left out if it is too long: similar names differ at one end or the other."""
    text = printable(value)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def folded(value: Any, width: int, lines: int = 2) -> str:
    text = shorten(value, width * lines)
    return text if len(text) <= width else textwrap.fill(text, width)


def number(value: float, _position: Any = None) -> str:
    """A tick's label, in the data's own units: matplotlib's default moves offsets and powers of ten to a corner."""
    return f"{value:,.12g}" if abs(value) >= 10_000 else f"{value:.12g}"


def number_ticks(axis: Axis, count: int = 6) -> None:
    axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(number))


def add_points(ax: Axes, points: NDArray[Any], size: float, **style: Any) -> PathCollection:
    return ax.scatter(points[:, 0], points[:, 1], s=size, **style)


def add_colorbar(ax: Axes, artist: Any, label: str) -> Colorbar:
    colorbar = _figure(ax).colorbar(artist, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    number_ticks(colorbar.ax.yaxis)
    colorbar.set_label(folded(label, 36), **AS_TYPED)
    return colorbar


def add_footer(
    ax: Axes, entries: Sequence[tuple[Artist, str]], caption: str = ""
) -> tuple[Legend | None, Annotation | None]:
    """Put a legend and then a caption under the axes and their labels, so that neither hides a row."""
    figure = _figure(ax)
    points = 72 / figure.dpi
    below, beside = ax.xaxis.get_tightbbox(), ax.yaxis.get_tightbbox()
    depth = 4 + (ax.bbox.y0 - below.y0) * points if below else 4
    indent = (ax.bbox.x0 - beside.x0) * points if beside else 0
    corner = offset_copy(ax.transAxes, figure, -indent, -depth, units="points")
    width = 1.12 * ax.bbox.width * points  # the axes have yet to grow into the figure's margins
    legend = _legend(ax, entries, corner, width) if entries else None
    if not caption:
        return legend, None
    text = textwrap.fill(caption, max(20, int(width / _LETTER)), break_on_hyphens=False)
    place: dict[str, Any] = {"xycoords": legend or corner, "xytext": (0, -4), "textcoords": "offset points"}
    return legend, ax.annotate(
        text, (0, 0), **place, va="top", fontsize=_SMALL, color=GREY, annotation_clip=False, **AS_TYPED
    )


def _legend(ax: Axes, entries: Sequence[tuple[Artist, str]], corner: Any, width: float) -> Legend:
    widths = [_KEY + _LETTER * len(label) for _, label in entries]

    def fits(columns: int) -> bool:
        return sum(column.max() for column in np.array_split(widths, columns)) <= width

    legend = ax.legend(
        [handle for handle, _ in entries],
        ["" for _ in entries],  # set below, once nothing is parsed
        ncols=max(filter(fits, range(1, len(entries) + 1)), default=1),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=corner,
        fontsize=_SMALL,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **AS_TYPED)
    return legend
