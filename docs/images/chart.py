"""Draw speed.png from the Euclidean table of docs/speed.md: ``python -m docs.images.chart``."""

import re
from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent


def main():
    section = (HERE.parent / "speed.md").read_text(encoding="utf-8").split("## Euclidean distance")[1].split("## ")[0]
    rows = re.findall(r"^\| (.+?) \| [\d.,]+ \| (\S+) \| [\d.,]+ \| ([\d.]+)× \|", section, re.M)[::-1]
    figure = Figure(figsize=(8.5, 0.27 * len(rows) + 0.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([case for case, _, _ in rows], [float(ratio) for *_, ratio in rows], color="#0072B2")
    axes.bar_label(bars, [f"{ratio}× {peer}" for _, peer, ratio in rows], padding=3, fontsize=8)
    axes.axvline(1, color="0.3", linestyle=":")
    axes.set_xlabel("Speed over the fastest peer, build plus query")
    axes.margins(x=0.22, y=0.01)
    axes.tick_params(axis="y", labelsize=8.5, length=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
