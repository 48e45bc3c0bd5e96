"""Fills the page's template from a summary."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nearkin import __version__
from nearkin.analysis.summary import DRAWN_ROWS, ColumnSummary, Evidence, Explanation, Summary, condensed, show_number
from nearkin.plot.canvas import printable, shorten
from nearkin.report.confusion import confusion_of
from nearkin.report.pictures import draw_pictures
from nearkin.wording import percent

_MOST_WEIGHTS = 14
_MOST_FEATURES = 5  # beside each neighbour
_LONGEST_WORD = 13  # that many columns with such names just fit a wide screen


def render(summary: Summary, evidence: Evidence) -> str:
    """The report of one analysis, as the text of a self-contained HTML page."""
    environment = Environment(
        loader=PackageLoader("nearkin.report", "templates"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": _percent, "number": show_number}
    environment.filters |= {"shorten": shorten, "breakable": _breakable}
    features = sorted((column for column in summary.columns if column.weight), key=lambda column: -(column.weight or 0))
    return environment.get_template("page.html").render(
        summary=summary,
        pictures=draw_pictures(summary, evidence),
        warnings=condensed(summary.warnings),
        is_projected=evidence.is_projected,
        confusion=confusion_of(summary.test),
        features=features,
        examples=[(example, _telling_columns(example, features)) for example in evidence.examples],
        drawn_rows=DRAWN_ROWS,
        most_weights=_MOST_WEIGHTS,
        version=__version__,
    )


def _as_text(value: Any) -> Any:
    """Escaping deals with markup. This deals with control characters, which could reorder or hide what follows."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _percent(share: float | None) -> str:
    return "–" if share is None else percent(share)


def _breakable(name: str) -> Markup:
    """A column's name, escaped, which may also wrap after an underscore or a dot, and within a long word."""
    return Markup("<wbr>").join(re.findall(rf"[^_.\s]{{1,{_LONGEST_WORD}}}[_.\s]?|[_.\s]", printable(name)))


def _telling_columns(example: Explanation, features: list[ColumnSummary]) -> list[str]:
    """The columns to show beside a prediction: those of most weight, and among equals those that set it apart most."""
    apart = {
        column.name: sum(neighbor.share * neighbor.parts.get(column.name, 0) for neighbor in example.neighbors)
        for column in features
    }
    ranked = sorted(features, key=lambda column: (-round(column.weight or 0, 9), -apart[column.name]))
    return [column.name for column in ranked if column.name in example.values][:_MOST_FEATURES]
