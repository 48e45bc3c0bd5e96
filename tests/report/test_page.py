import base64
import html
import json
import re
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest

from nearkin.analysis.fitting import fit
from nearkin.analysis.request import Request
from nearkin.analysis.summary import ClassScore, Finding, show_number
from nearkin.columns import ReadOptions
from nearkin.report import render
from nearkin.tables import read_table
from nearkin.wording import percent
from tests.report import browser

MARKUP = '<script>alert("x")</script>'
LABELS = [MARKUP, "$x^$", "_a {{ 7*7 }}", "日本語"]
WIDE = "a_name_with_no_place_to_break_" * 4


def awkward():
    random = np.random.default_rng(0)
    kind = np.arange(120) % 4
    return {
        "code": [f"secret-{row}" for row in range(120)],
        '"><img src=x>': kind + random.normal(size=120) / 2,
        WIDE: kind % 2 + random.normal(size=120),
        "town": random.choice(["</td>north", "south\x1b[1m"], 120),
        "target": np.array(LABELS)[kind],
    }


def amounts():
    size = np.random.default_rng(0).normal(size=80)
    return {"size": size, "target": size**2}


def letters():
    random, kind = np.random.default_rng(0), np.arange(26 * 12) % 26
    names = np.array([f"class {letter} of twenty-six" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"])
    return {
        "x": kind % 5 + random.normal(size=312) / 3,
        "y": kind // 5 + random.normal(size=312) / 3,
        "target": names[kind],
    }


def categories():
    return {"colour": ["red", "green", "blue"] * 20, "target": ["yes", "no", "no"] * 20}


def churn():
    """A rare class, with long names and long cells."""
    random = np.random.default_rng(0)
    columns = {f"number_of_international_calls_{j}": random.normal(size=400) * 1e6 for j in range(3)}
    notes = {f"note {j}": random.choice([WIDE, "the customer called about a bill " * 9], 400) for j in range(2)}
    leaves = columns["number_of_international_calls_1"] / 1e6 + random.normal(size=400) > 1.8
    return columns | notes | {"target": np.where(leaves, "leaves", "stays")}


CASES = {
    churn: {"plain": True, "k": 75},
    awkward: {},
    amounts: {},
    letters: {"plain": True, "k": 3},
    categories: {"plain": True},
}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    @cache
    def analyse(table):
        path = tmp_path_factory.mktemp("table") / "rows & more.csv"
        pl.DataFrame(table()).write_csv(path)
        request = Request(target="target", **CASES[table])
        result = fit(read_table(path, ReadOptions()), request, keep_evidence=True)
        return result.summary, result.evidence, Page(render(result.summary, result.evidence))

    return analyse


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.pieces = source, [], []
        self.feed(source)
        self.text = " ".join(" ".join(self.pieces).split())
        self.images = [base64.b64decode(attrs["src"].partition(",")[2]) for tag, attrs in self.tags if tag == "img"]
        self.drawn = {piece for image in self.images for piece in ElementTree.fromstring(image).itertext()}

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.mark.parametrize("table", CASES)
def test_the_page_holds_the_analysis(table, analysed):
    summary, evidence, page = analysed(table)
    for highlight in summary.test.highlights:
        assert f"{highlight.value} {highlight.detail}" in page.text
    assert summary.split in page.text
    others = [summary.curve, summary.task == "regression", summary.test.rare_classes]
    assert len(page.images) == 2 + sum(map(bool, others))
    assert (f"Chosen: k = {summary.k}" in page.drawn) == (summary.curve is not None)
    assert evidence.examples
    for example in evidence.examples:
        first = example.neighbors[0]
        assert f"{example.title}: {example.name}" in page.text
        assert f"{first.name} {percent(first.share)} {show_number(first.distance)} {first.target[:10]}" in page.text


def test_the_confusion_matrix_has_a_row_for_each_true_class(analysed):
    summary, _, page = analysed(awkward)
    counts = re.findall(r'<td style="--share[^>]*>(\d+)<', page.source)
    assert np.array(counts, int).reshape(4, 4).tolist() == summary.test.confusion_matrix


@pytest.mark.parametrize("table", CASES)
def test_the_page_refers_to_nothing_outside_itself(table, analysed):
    page = analysed(table)[2]
    addresses = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    addresses += [found for image in page.images for found in re.findall(r'href="([^"]*)"', image.decode())]
    assert addresses
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert not re.search(r"url\(|@import|https?://", page.source)


def test_users_text_stays_text(analysed):
    page = analysed(awkward)[2]
    assert "script" not in {tag for tag, _ in page.tags}
    assert all(text in page.text for text in [*LABELS, '"><img src=x>', "rows & more.csv"])
    assert {*LABELS, '"><img src=x>'} <= page.drawn
    assert "\x1b" not in page.source


def test_a_column_that_was_set_aside_is_named_without_its_values(analysed):
    page = analysed(awkward)[2]
    assert "code" in page.pieces
    assert "secret" not in page.source
    assert not any(b"secret" in image for image in page.images)


def test_test_rows_beyond_the_training_rows_are_drawn(analysed):
    summary, evidence, _ = analysed(amounts)
    assert "Not shown" not in render(summary, replace(evidence, test=evidence.test + 10))


def test_a_rare_class_is_shaded_and_only_test_rows_are_counted_as_wrong(analysed):
    page = analysed(churn)[2]
    assert 'Probability of "leaves"' in page.drawn
    assert "over number_of_international_calls_1 and" in page.source
    assert [b"Predicted wrongly" in image for image in page.images[-2:]] == [False, True]


def test_warnings_come_before_the_score(analysed):
    summary, evidence, _ = analysed(categories)
    text = Page(render(replace(summary, warnings=[Finding("leak", MARKUP)]), evidence)).text
    assert text.index(MARKUP) < text.index("95% interval")


def test_of_many_classes_the_largest_are_shown_and_the_worst_mistake_is_named(analysed):
    summary, evidence, _ = analysed(categories)
    counts = np.diag(np.arange(200) + 9)
    counts[0, 1] = 7
    classes = [ClassScore(f"c{i}", int(row.sum()), None, 1.0) for i, row in enumerate(counts)]
    page = Page(
        render(replace(summary, test=replace(summary.test, classes=classes, confusion_matrix=counts)), evidence)
    )
    assert page.source.count('<td style="--share') == 29 * 29  # as many as fit the page
    assert "c0 taken for c1 (7)" in page.text


def test_the_page_is_the_same_whatever_matplotlibs_settings(analysed):
    summary, evidence, page = analysed(amounts)
    with matplotlib.rc_context({"axes.facecolor": "black", "text.usetex": True}):
        assert render(summary, evidence) == page.source
        assert matplotlib.rcParams["axes.facecolor"] == "black"


# The report may run no script, so one in a frame around it takes the measurements.
MEASURE = """<script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, root = page.documentElement;
  return {
    heading: page.querySelector("h1").textContent,
    overflow: root.scrollWidth - root.clientWidth,
    clipped: [...page.querySelectorAll("table")].filter(
      table => table.offsetWidth > table.parentElement.clientWidth
    ).map(table => `${table.className}: ${table.offsetWidth} of ${table.parentElement.clientWidth}`),
    images: [...page.images].map(image => image.naturalWidth && image.width),
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
  };
}));
</script>"""


@pytest.mark.skipif(not browser.CHROMIUM, reason="chromium is not on PATH")
def test_the_page_fits_a_phone_and_a_desktop_in_chromium(analysed, tmp_path):
    frames = [
        f'<iframe width="{width}" srcdoc="{html.escape(analysed(table)[2].source)}"></iframe>'
        for table in (churn, awkward, amounts, letters)
        for width in (340, 390, 760, 1030, 1280)
    ]
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    measured = json.loads(re.search("<body>(.*)</body>", browser.open_page(tmp_path / "frames.html", "--dump-dom"))[1])
    assert len(measured) == len(frames)
    for frame in measured:
        assert (frame["heading"], frame["requests"]) == ("Predicting target", 0)
        assert (frame["overflow"], frame["clipped"]) == (0, [])
        assert min(frame["images"]) > 280
