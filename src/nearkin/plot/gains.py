"""How much of a class is found by going down the rows in the order of their probability of it."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nearkin.plot.canvas import GREY, Display, add_footer, class_styles, shorten


def gain_curves(gains: Mapping[str, Sequence[float]], ax: Axes) -> Display:
    """``gains`` has, for each class, the share of it that is found at equal steps from none of the rows to all."""
    entries = []
    for name, style in class_styles(list(gains)).items():
        taken = np.linspace(0, 1, len(gains[name]))
        (line,) = ax.plot(taken, gains[name], color=style.color, marker=style.marker, markersize=3.5, clip_on=False)
        entries.append((line, shorten(name)))
    (chance,) = ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Share of the rows, the likeliest first", ylabel="Share of the class found")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    legend, caption = add_footer(ax, [*entries, (chance, "Rows in random order")])
    return Display(ax, legend_=legend, caption_=caption)
