"""Summaries and explanations, as text or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from nearkin.analysis.summary import ColumnSummary, Evaluation, Explanation, Neighbor, Summary, condensed, show_number
from nearkin.cli.terminal import console, remark, streams_meet, tell, visible
from nearkin.wording import counted, listing, lower_first, percent

_MOST_COLUMNS, _MOST_NAMES, _MOST_CLASSES, _MOST_IN_MATRIX = 20, 8, 40, 26
_BEST_KS, _SHOWN_FEATURES = 5, 6
_LONGEST_CELL = 32


def print_json(result: Summary | Explanation) -> None:
    fields = asdict(result)
    if isinstance(result, Summary):
        fields["test"] = fields["test"].pop("metrics") | fields["test"]
        for warning in condensed(result.warnings):
            tell("Warning", warning.message)
    print(json.dumps(_finite(fields), indent=2), flush=True)


def _finite(value: Any) -> Any:
    """JSON has no NaN, so a score that is not defined becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_summary(summary: Summary, told: Sequence[str]) -> None:
    """``told`` are the notes that have gone to standard error already."""
    screen = console()
    # Warnings go to standard error. A summary that is sent elsewhere must not lose them, so it gets them too.
    for warning in condensed(summary.warnings):
        tell("Warning", warning.message)
        if not streams_meet():
            screen.print(remark("Warning", warning.message))
    if summary.warnings:
        screen.print()
    _fact(screen, "Data", f"{summary.source}, {counted(summary.rows, 'row')} ({summary.reading}).")
    _fact(screen, "Task", f"{summary.task} of {summary.target} ({summary.task_reason}).")
    _fact(screen, "Test", summary.split)
    _print_evaluation(screen, summary.test)
    screen.print()
    _fact(screen, "Model", summary.model)
    if (curve := summary.curve) and summary.method == "plain":
        best = sorted(zip(curve.validation, curve.k, strict=True))[:_BEST_KS]
        values = ", ".join(f"k={k} ({show_number(error)})" for error, k in best)
        _fact(screen, "Best k", f"{values}. In brackets: {lower_first(curve.label)}, by {curve.method}.")
    _print_columns(screen, summary.columns, weighted=summary.method == "automatic")
    if summary.method == "automatic":
        screen.print(f"A weight is the column's share in how the {summary.weights_of} compares rows.")
    notes = [note for note in summary.notes if note not in told or not streams_meet()]
    if notes:
        screen.print()
    for note in notes:
        screen.print(visible(note))


def _print_columns(screen: Console, columns: Sequence[ColumnSummary], *, weighted: bool) -> None:
    """A wide table gives a line to its heaviest features, and lists the rest by how they were treated."""
    features = sorted(
        (column for column in columns if column.role == "feature"), key=lambda column: -(column.weight or 0)
    )
    others = sorted((column for column in columns if column.role != "feature"), key=lambda c: c.role == "set aside")
    shown = features[:_MOST_COLUMNS] + others[:_MOST_COLUMNS]
    rows = [
        [
            column.name,
            column.type,
            column.role,
            f"{column.weight:.1%}" if weighted and column.weight is not None else "",
            f"{column.missing:,}" if column.missing else "",
            column.note,
        ]
        for column in shown
    ]
    _print_table(screen, ["Column", "Type", "Role", "Weight", "Missing", "Note"], rows, numbers=range(3, 5))
    alike: dict[str, list[str]] = {}
    for column in features[_MOST_COLUMNS:] + others[_MOST_COLUMNS:]:
        note = column.note if column.role != "feature" or column.type != "category" else ""
        alike.setdefault(", ".join(filter(None, (column.type, column.role, note))), []).append(_cut(column.name))
    for treatment, names in alike.items():
        screen.print(visible(f"{counted(len(names), 'more column')} ({treatment}): {listing(names, _MOST_NAMES)}."))


def _print_evaluation(screen: Console, test: Evaluation) -> None:
    screen.print()
    for highlight in test.highlights:
        title = visible(f"{highlight.title} {highlight.about}".rstrip())
        screen.print(Text.assemble(f"{title}: ", (visible(highlight.value), "bold")))
        _print_indented(screen, highlight.detail)
    if test.confusion_matrix is None:
        absolute, squared = (show_number(test.metrics[name]) for name in ("mae", "rmse"))
        screen.print(
            f"On all test rows, the mean absolute error is {absolute} and the root mean squared error {squared}."
        )
        return
    rows = [[about.name, f"{about.rows:,}", _share(about.precision), _share(about.recall)] for about in test.classes]
    header = ["Class", "Test rows", "Right when predicted (precision)", "Found (recall)"]
    _print_table(screen, header, rows[:_MOST_CLASSES], numbers=range(1, 4))
    if len(rows) > _MOST_CLASSES:
        screen.print(f"{counted(len(rows) - _MOST_CLASSES, 'more class')}: --json lists all.")
    _print_matrix(screen, [about.name for about in test.classes], test.confusion_matrix)


def _print_matrix(screen: Console, names: list[str], matrix: list[list[int]]) -> None:
    short = [_cut(name) for name in names]
    numbers = [f"#{number}" for number in range(1, len(names) + 1)]
    numbered = [f"{number} {name}" for number, name in zip(numbers, short, strict=True)]
    for across, down in ((short, short), (numbers, numbered)) if len(names) <= _MOST_IN_MATRIX else ():
        header = ["True \\ predicted", *across]
        rows = [[name, *map(str, counts)] for name, counts in zip(down, matrix, strict=True)]
        if _width(header, rows) <= screen.width:
            screen.print(f"\nConfusion matrix of all {counted(sum(map(sum, matrix)), 'test row')}:", end="")
            _print_table(screen, header, rows, numbers=range(1, len(header)))
            return
    mistakes = [(n, i, j) for i, counts in enumerate(matrix) for j, n in enumerate(counts) if n and i != j]
    worst = listing([f"{short[i]} as {short[j]} ({n:,})" for n, i, j in sorted(mistakes, reverse=True)[:5]]) or "none"
    screen.print(visible(f"The confusion matrix is too wide to show; --json has it. Commonest mistakes: {worst}."))


def print_explanation(explanation: Explanation, target: str, weights: Mapping[str, float]) -> None:
    screen = console()
    _fact(screen, explanation.name, explanation.verdict)
    if explanation.decision:
        screen.print(visible(explanation.decision))
    if explanation.far:
        screen.print(remark("Warning", "This row is far from all training rows, so the prediction is a guess."))

    features = sorted(explanation.values, key=lambda name: -weights[name])[:_SHOWN_FEATURES]
    header, rows = _neighbor_table(explanation, target, features)
    while features and _width(header, rows) > screen.width:
        features.pop()
        header, rows = _neighbor_table(explanation, target, features)
    _print_table(screen, header, rows, numbers=range(1, 3))
    screen.print()
    named = dict.fromkeys(neighbor.differs_most_in for neighbor in explanation.neighbors)
    if cells := [_named_cell(name, explanation.values) for name in named if name and name not in features]:
        screen.print(visible(f"This row has {listing(cells, len(cells))}."))
    for note in explanation.notes + ["--json lists all neighbours."] * bool(explanation.more_neighbors):
        screen.print(visible(note))


def _neighbor_table(explanation: Explanation, target: str, features: list[str]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. Where a neighbour differs most in a column that is not shown, its value is given."""

    def cells(values: Mapping[str, str]) -> list[str]:
        return [_cut(values[name]) for name in features]

    def difference(neighbor: Neighbor) -> str:
        name = neighbor.differs_most_in
        return "" if name is None else _cut(name) if name in features else _named_cell(name, neighbor.values)

    rows = [["(this row)", "", "", _cut(explanation.actual or ""), *cells(explanation.values), ""]]
    for neighbor in explanation.neighbors:
        vote = [percent(neighbor.share), f"{neighbor.distance:.3f}", _cut(neighbor.target)]
        rows.append([neighbor.name, *vote, *cells(neighbor.values), difference(neighbor)])
    return ["Neighbour", "Vote", "Distance", *map(_cut, [target, *features]), "Differs most in"], rows


def _named_cell(name: str, values: Mapping[str, str]) -> str:
    return f"{_cut(name)} = {_cut(values[name]) or '(missing)'}"


def _print_indented(screen: Console, text: str) -> None:
    for line in Text(visible(text)).wrap(screen, screen.width - 2):
        screen.print(Text("  ") + line, no_wrap=True)


def _fact(screen: Console, label: str, text: str) -> None:
    screen.print(Text.assemble((visible(f"{label}: "), "bold"), visible(text)))


def _cut(text: str) -> str:
    """Long text without its middle, since labels often differ only at their end."""
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 10]}...{text[-7:]}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _width(header: Sequence[str], rows: Iterable[Sequence[str]]) -> int:
    return sum(max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)) - 2


def _print_table(screen: Console, header: Sequence[str], rows: Sequence[Sequence[str]], numbers: range) -> None:
    """Print the columns that have something in them. Those in ``numbers`` are aligned to the right."""
    filled = [i for i in range(len(header)) if any(row[i] for row in rows)]
    table = RichTable(box=None, pad_edge=False)
    for i in filled:
        table.add_column(Text(visible(header[i])), justify="right" if i in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(visible(row[i])) for i in filled))
    screen.print()
    screen.print(table)
