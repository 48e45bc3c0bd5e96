"""The part of a confusion matrix that fits a page."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.analysis.summary import Evaluation
from nearkin.plot.canvas import shorten

_MOST_CLASSES, _FEW_CLASSES, _MOST_MISTAKES = 30, 6, 5
_LONGEST_NAME = 24
#: In pixels, as style.css has them: the widest content, and the page's margins.
_PAGE, _MARGINS = 990, 70
#: In pixels, and rounded up since fonts differ: a character of a matrix, and the least width and the padding of a cell.
_CHARACTER, _LEAST_CELL, _PADDING = 8, 16, 8


@dataclass(frozen=True)
class Confusion:
    """The largest classes' counts, and the most frequent mistakes among all classes."""

    names: list[str]
    cells: list[list[tuple[int, float]]]  # the count, and its share of the true class
    mistakes: list[tuple[str, str, int]]  # the true class, the predicted class and the count
    is_many: bool  # then it is set small, and takes the page's width
    least_screen: int  # in pixels. On a narrower screen, the mistakes stand in for it


def confusion_of(test: Evaluation) -> Confusion | None:
    if test.confusion_matrix is None:
        return None
    names, counts = [score.name for score in test.classes], np.array(test.confusion_matrix)
    sizes = counts.sum(axis=1)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    while (width := _width([names[row] for row in largest], counts[np.ix_(largest, largest)])) > _PAGE:
        largest = largest[:-1]
    shown = np.sort(largest)
    cells = [[(int(count), count / max(1, sizes[row])) for count in counts[row, shown]] for row in shown]
    wrong = counts - np.diag(np.diag(counts))
    order = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES]
    worst = zip(*np.unravel_index(order, wrong.shape), strict=True)
    mistakes = [(names[row], names[column], int(wrong[row, column])) for row, column in worst if wrong[row, column]]
    is_many = len(shown) > _FEW_CLASSES
    return Confusion([names[row] for row in shown], cells, mistakes, is_many, (width + _MARGINS) * is_many)


def _width(names: list[str], counts: NDArray[Any]) -> int:
    """That of a matrix of many classes, in pixels."""
    texts = [max((shorten(name, _LONGEST_NAME) for name in ["True", *names]), key=len)]
    texts += [f"{count:,}" for count in counts.max(axis=0)]
    return sum(max(_LEAST_CELL, _CHARACTER * len(text)) + _PADDING for text in texts)
