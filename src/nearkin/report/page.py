"""Fills the page's template from a summary."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nearkin import __version__
from nearkin.analysis.summary import ColumnSummary, Evaluation, Evidence, Explanation, Summary, show_number
from nearkin.plot.canvas import printable, shorten
from nearkin.report.pictures import draw_pictures

_MOST_CLASSES = 30  # in the confusion matrix
_MOST_WEIGHTS = 20
_MOST_NEIGHBORS = 5
_MOST_FEATURES = 5  # beside each neighbour


@dataclass(frozen=True)
class Confusion:
    """The part of a confusion matrix that fits a page, and the most frequent mistakes of the whole."""

    names: list[str]
    cells: list[list[tuple[int, float]]]  # the count, and its share of the true class
    mistakes: list[tuple[str, str, int]]  # the true class, the predicted class and the count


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
    environment.filters |= {"count": "{:,}".format, "percent": _percent, "shorten": shorten, "number": show_number}
    features = sorted((column for column in summary.columns if column.weight), key=lambda column: -(column.weight or 0))
    return environment.get_template("page.html").render(
        summary=summary,
        pictures=draw_pictures(summary, evidence),
        confusion=_confusion(summary.test),
        features=features,
        examples=[(example, _telling_columns(example, features)) for example in evidence.examples],
        most_weights=_MOST_WEIGHTS,
        most_neighbors=_MOST_NEIGHBORS,
        version=__version__,
    )


def _as_text(value: Any) -> Any:
    """Escaping deals with markup. This deals with control characters, which could reorder or hide what follows."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _percent(share: float | None) -> str:
    if share is None:
        return "–"
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 - 1e-9 else f"{share:.1%}"


def _confusion(test: Evaluation) -> Confusion | None:
    if test.confusion_matrix is None:
        return None
    names, counts = [score.name for score in test.classes], np.array(test.confusion_matrix)
    sizes = counts.sum(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    cells = [[(int(count), count / max(1, sizes[row])) for count in counts[row, shown]] for row in shown]
    wrong = counts - np.diag(np.diag(counts))
    worst = zip(*np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:5], wrong.shape), strict=True)
    mistakes = [(names[row], names[column], int(wrong[row, column])) for row, column in worst if wrong[row, column]]
    return Confusion([names[row] for row in shown], cells, mistakes)


def _telling_columns(example: Explanation, features: list[ColumnSummary]) -> list[str]:
    """The columns to show beside a prediction: those of most weight, and among equals those that set it apart most."""
    apart = {
        column.name: sum(neighbor.share * neighbor.parts.get(column.name, 0) for neighbor in example.neighbors)
        for column in features
    }
    ranked = sorted(features, key=lambda column: (-round(column.weight or 0, 9), -apart[column.name]))
    return [column.name for column in ranked if column.name in example.values][:_MOST_FEATURES]
