"""What an analysis found, as plain data. The terminal, ``--json`` and the HTML report all render these objects.

Every string may hold users' text, and none is escaped here. Rows and columns count from 1.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from nearkin.columns import Finding

Task = Literal["classification", "regression"]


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
class Evaluation:
    """The result on rows that no choice has seen."""

    rows: int
    scores: list[Score]  # in the order to show them; the first is the headline
    baseline: str  # such as 'always guessing "no"'
    metrics: dict[str, float]  # accuracy and balanced_accuracy, or r2, mae and rmse, on all test rows
    classes: list[ClassScore] = field(default_factory=list)
    confusion_matrix: list[list[int]] | None = None  # [true][predicted], in the order of ``classes``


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
    model: str  # one sentence: k, the metric and the votes
    k: int
    split: str  # one sentence: which rows trained and which tested
    train_rows: int
    test: Evaluation
    warnings: list[Finding]  # the gravest first; show them above everything else
    notes: list[str]  # merged spellings, rows left out, the refit
    curve: Curve | None = None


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
