"""Redraws the tutorial's pictures and the report's: ``python -m docs.images.redraw``. It needs chromium on PATH."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

from tests.report import browser

IMAGES = Path(__file__).resolve().parent


def draw_tutorial() -> None:
    matplotlib.use("Agg")
    page = (IMAGES.parent / "tutorial.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})


def draw_report() -> None:
    command = [sys.executable, "-m", "nearkin", "demo", "--report", "report.html"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    browser.open_page(Path("report.html"), "--hide-scrollbars", "--window-size=1060,1304", "--screenshot=report.png")


if __name__ == "__main__":
    if not browser.CHROMIUM:
        sys.exit("chromium is not on PATH.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        draw_tutorial()
        draw_report()
        for picture in Path().glob("*.png"):  # a palette makes the files a third of the size
            Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
                IMAGES / picture.name, optimize=True
            )
