"""What an analysis found, as plain data. The terminal, ``--json`` and the HTML report all render these objects.

Every string may hold users' text, and none is escaped here. Rows and columns count from 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nearkin.columns import Finding
from nearkin.wording import listing, quote

Task = Literal["classification", "regression"]

#: The most training rows, and the most test rows, that the report draws on a decision boundary.
DRAWN_ROWS = 600
_MOST_ALIKE = 3


def show_number(value: float) -> str:
    """A measured amount to four significant digits, or to the unit from 1,000 up."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


@dataclass(frozen=True)
class ColumnSummary:
    """How one column of the file was read and used. It holds no value of a column that was set aside."""

    name: str
    type: str  # number, category, date, vector, text, other or empty
    role: str  # target, feature, id, group, time or set aside
    missing: int = 0
    note: str = ""  # why it was set aside, or how it was read
    weight: float | None = None  # a feature's share of the distance; the shares sum to 1
    spellings: dict[str, list[str]] = field(default_factory=dict)  # for a label, the others that were read as it


@dataclass(frozen=True)
class Score:
    """A score with its 95% interval, beside that of always guessing the majority or the mean."""

    name: str  # as in --scoring, such as "accuracy" or "r2"
    label: str  # for people, such as "Accuracy" or "R²"
    value: float
    low: float
    high: float
    baseline: float
    rows: int
    about: str  # which rows or model, such as "on all 100 test rows" or "without Today"

    def show(self, value: float) -> str:
        """The value, or an end of its interval, or its baseline, as people read this kind of score."""
        if not math.isfinite(value):
            return "undefined"
        if self.name in ("accuracy", "balanced_accuracy"):
            return f"{value:.1%}"
        return show_number(value) if self.name == "mae" else f"{value:.3f}".replace("-0.000", "0.000")


@dataclass(frozen=True)
class ClassScore:
    name: str
    rows: int
    precision: float | None  # None if the class was never predicted
    recall: float | None  # None if no test row has the class


@dataclass(frozen=True)
class RareClass:
    """How well a rare class is found, by the predictions and by ranking the rows by its probability."""

    name: str
    rows: int  # that have the class
    predicted: int  # rows that are predicted to have it
    found: int  # rows that have it, and are predicted to
    roc_auc: Score
    top_tenth_rows: int
    top_tenth_found: float  # rows that tie for the last places share them
    gains: list[float]  # the share of the class that is found in the top 0%, 5%, ... 100% of the rows


@dataclass(frozen=True)
class Ranges:
    """How well the ranges around a regression's predictions hold."""

    aim: float  # the share of true values that they are meant to hold
    coverage: float  # the share that they do hold
    width: float  # the median


@dataclass(frozen=True)
class Errors:
    """How far a regression's predictions are off, in the target's unit."""

    mean: Score
    median: float
    ranges: Ranges | None


@dataclass(frozen=True)
class Highlight:
    """One figure that leads a summary, as it is shown."""

    title: str
    about: str  # which rows or model, where that needs saying
    value: str
    detail: str  # whole sentences


@dataclass(frozen=True)
class Evaluation:
    """The result on the test rows. ``rare_classes`` and ``errors`` are about the rows of the first score."""

    rows: int
    scores: list[Score]  # in the order to show them; the first is the one to trust
    baseline: str  # such as 'always guessing "no"'
    metrics: dict[str, float]  # accuracy and balanced_accuracy, or r2, mae and rmse, on all test rows
    classes: list[ClassScore] = field(default_factory=list)
    confusion_matrix: list[list[int]] | None = None  # [true][predicted], in the order of ``classes``
    rare_classes: list[RareClass] = field(default_factory=list)
    errors: Errors | None = None
    highlights: list[Highlight] = field(default_factory=list)


@dataclass(frozen=True)
class Curve:
    """Error against k, on the training part alone. Lower is better."""

    label: str  # what the error is, such as "error rate"
    method: str  # such as "5-fold cross-validation"
    k: list[int]
    validation: list[float]
    spread: list[float] | None = None  # the standard deviation over folds
    training: list[float] | None = None


@dataclass(frozen=True)
class Neighbor:
    name: str  # its --id, or "row 17" of the training file
    distance: float
    target: str
    share: float  # of the vote
    values: dict[str, str]  # by feature; "" for a missing value
    parts: dict[str, float]  # each feature's share of the distance; empty if the metric is no sum over columns
    differs_most_in: str | None  # of the features in which it differs, that with the largest part


@dataclass(frozen=True)
class Explanation:
    """One prediction, and the training rows that decided it, the largest share first."""

    name: str
    values: dict[str, str]
    prediction: str
    actual: str | None
    probability: float | None  # of the predicted class
    correction: float | None  # what a regression added to the neighbours' average
    far: bool  # from all training rows
    neighbors: list[Neighbor]
    smoothing: float | None = None  # the share of the vote that goes to the class frequencies
    more_neighbors: int = 0  # those that also voted, but are not listed
    title: str = ""  # why it was picked, such as "Worst mistake"
    decision: str = ""  # a sentence on how probabilities become a prediction, unless the likeliest class wins
    more_share: float = 0  # of the vote, held by the neighbours that are not listed
    low: float | None = None  # the range of a regression's prediction
    high: float | None = None
    verdict: str = ""  # the prediction, in sentences
    notes: list[str] = field(default_factory=list)  # what else has a part in it, beside the listed neighbours


@dataclass(frozen=True)
class Summary:
    """The outcome of ``fit`` or ``evaluate``."""

    source: str  # the file's name, without its folder
    reading: str  # such as "UTF-8, separated by semicolons, header on line 3"
    rows: int
    columns: list[ColumnSummary]
    target: str
    task: Task
    task_reason: str  # such as "Purchased has 2 values"
    method: Literal["automatic", "plain"]
    model: str  # sentences on k, the votes and the metric
    k: int
    split: str  # one sentence: which rows trained and which tested
    train_rows: int
    test: Evaluation
    warnings: list[Finding]  # the gravest first; show them above everything else
    notes: list[str]  # merged spellings, rows left out, the refit
    curve: Curve | None = None
    weights_of: Literal["tested model", "saved model"] = "saved model"  # the columns' weights


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the report draws, beyond the summary. It holds feature columns only."""

    model: Any  # fitted on the training part; ``predict`` takes a frame like ``train``
    train: Any  # polars.DataFrame: Float64, String and Datetime columns, with nulls
    train_target: Any  # NumPy array of class names (str) or of float64
    test: Any
    test_target: Any
    test_prediction: Any
    examples: list[Explanation]  # a few test rows, the worst mistakes first
    is_projected: bool = False  # then the frames hold samples on two directions of the model's space, not features


def condensed(warnings: Sequence[Finding]) -> list[Finding]:
    """The warnings to show. Of many with one code, the first stands for all and names the other columns."""
    by_code: dict[str, list[Finding]] = {}
    for warning in warnings:
        by_code.setdefault(warning.code, []).append(warning)
    shown = []
    for first, *others in by_code.values():
        if len(others) < _MOST_ALIKE:
            shown += [first, *others]
        else:
            names = listing([quote(other.column, 40) for other in others])
            shown.append(replace(first, message=f"{first.message} Similar warnings apply to {names}."))
    return shown
