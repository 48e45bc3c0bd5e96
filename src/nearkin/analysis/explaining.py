"""Predictions explained by the training rows that decided them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.model import RANGE_COVERAGE, TableModel
from nearkin.analysis.scores import Outcome, class_names
from nearkin.analysis.summary import Explanation, Neighbor, show_number
from nearkin.columns import TypedTable
from nearkin.columns.text import as_text, shown
from nearkin.wording import counted, percent, quote

_MISTAKES, _SUCCESSES, _NEIGHBORS = 3, 2, 5
_CANDIDATES = 500
_LEAST_SMOOTHING = 0.001  # less would not show in the shares, as they are rounded


def explain_row(model: TableModel, row: TypedTable, name: str, actual: Any, most: int | None) -> Explanation:
    """Explain a table of one row, listing at most ``most`` neighbours."""
    estimator = model.estimator
    votes = estimator.explain(row).sort("share", "distance", descending=[True, False], maintain_order=True)
    if votes.is_empty():
        raise ValueError(f"{name} has no value in any column that the model uses, so it has no neighbours.")
    first, listed = votes.row(0, named=True), votes[:most]
    picked = listed["neighbor"].to_numpy()
    targets, cells = as_text(listed["target"]), _shown(estimator.training_rows(picked))
    names = row_names(model.rows[picked], None if model.ids is None else model.ids.gather(picked))
    own = _shown(row.select(model.features))[0]
    neighbors = [_neighbor(own, *facts) for facts in zip(names, listed.to_dicts(), targets, cells, strict=True)]
    probability = low = high = None
    if model.task == "classification":
        prediction = str(first["prediction"])
        position = class_names(estimator.classes_).index_of(prediction)
        probability = float(estimator.predict_proba(row)[0, position])
    else:
        prediction = show_number(first["prediction"])
    if (ranges := model.ranges(row)) is not None:
        low, high = ranges[0].tolist()
    explanation = Explanation(
        name=name,
        values=own,
        prediction=prediction,
        actual=None if actual is None else as_text(pl.Series([actual]))[0],
        probability=probability,
        correction=first.get("correction") or None,
        far=bool(first["far"]),
        neighbors=neighbors,
        smoothing=first.get("smoothing") or None,
        more_neighbors=votes.height - listed.height,
        decision=model.decision(),
        more_share=float(votes["share"][listed.height :].sum()),
        low=low,
        high=high,
    )
    return replace(explanation, verdict=_verdict(explanation, model), notes=_notes(explanation))


def _verdict(explanation: Explanation, model: TableModel) -> str:
    is_class, actual = model.task == "classification", explanation.actual
    prediction = quote(explanation.prediction) if is_class else explanation.prediction
    verdict = f"{quote(model.target)} is predicted to be {prediction}"
    if explanation.probability is not None:
        verdict += f", with a probability of {percent(explanation.probability)}"
    if explanation.low is not None and explanation.high is not None:
        ends = f"{show_number(explanation.low)} to {show_number(explanation.high)}"
        verdict += f", in a {RANGE_COVERAGE:.0%} range of {ends}"
    if actual is not None:
        verdict += f". The file says {quote(actual) if is_class else show_number(float(actual))}"
    return f"{verdict}."


def _notes(explanation: Explanation) -> list[str]:
    """What makes up the prediction, beside the listed neighbours."""
    notes = []
    if more := explanation.more_neighbors:
        holders = f"{counted(more, 'more neighbour')} {'holds' if more == 1 else 'hold'}"
        notes.append(f"{holders} {percent(explanation.more_share)} of the vote.")
    if explanation.smoothing and explanation.smoothing >= _LEAST_SMOOTHING:
        notes.append(
            f"{percent(explanation.smoothing)} of the vote is split among the classes by how common they are, so that "
            "no prediction is certain."
        )
    if correction := explanation.correction:
        notes.append(
            f"The neighbours' average was {'raised' if correction > 0 else 'lowered'} by "
            f"{show_number(abs(correction))}, for how this row differs from them."
        )
    return notes


def examples(model: TableModel, test: Dataset, outcome: Outcome, ids: pl.Series | None) -> list[Explanation]:
    """The worst mistakes among the test rows, then a few ordinary predictions."""
    has_values = ~test.X.select(model.features).blank_rows()
    if outcome.classes is None:
        order = np.argsort(-np.abs(outcome.truth - outcome.predicted), kind="stable")
        order = order[has_values[order]]
        worst, ordinary, title = order[:_MISTAKES], order[max(_MISTAKES, len(order) // 2) :], "Typical error"
    else:
        is_wrong = outcome.truth != outcome.predicted
        wrong, right = np.flatnonzero(is_wrong & has_values)[:_CANDIDATES], np.flatnonzero(~is_wrong & has_values)
        if len(wrong):
            confidence = model.estimator.predict_proba(test.X.take(wrong))[
                np.arange(len(wrong)), outcome.predicted[wrong]
            ]
            wrong = wrong[np.argsort(-confidence, kind="stable")]
        one_of_each_class = np.unique(outcome.truth[right], return_index=True)[1]
        worst, ordinary, title = wrong[:_MISTAKES], right[one_of_each_class], "Right prediction"
    picked = np.concatenate([worst, ordinary[:_SUCCESSES]])
    names = row_names(test.rows[picked], None if ids is None else ids.gather(test.rows[picked]))
    titles = ["Worst mistake", *["Bad mistake"] * _MISTAKES][: len(worst)] + [title] * _SUCCESSES
    return [
        replace(explain_row(model, test.X.take([int(row)]), name, test.y[row], _NEIGHBORS), title=title)
        for row, name, title in zip(picked, names, titles, strict=False)
    ]


def row_names(rows: Sequence[int] | np.ndarray, ids: pl.Series | None) -> list[str]:
    """Each row's id or, without one, its number from 1."""
    given = [None] * len(rows) if ids is None else as_text(ids).str.strip_chars().to_list()
    return [name or f"row {row + 1}" for row, name in zip(rows, given, strict=True)]


def _shown(X: TypedTable) -> list[dict[str, str]]:
    return pl.DataFrame({name: shown(column) for name, column in X.columns.items()}).to_dicts()


def _neighbor(own: dict[str, str], name: str, vote: dict[str, Any], target: str, values: dict[str, str]) -> Neighbor:
    distance = vote["distance"]
    parts = {key.removeprefix("part:"): part for key, part in vote.items() if key.startswith("part:")}
    parts = {column: part / distance if distance else 0.0 for column, part in parts.items()}
    # A learned encoding may set a label a little apart from the same label in a training row.
    differing = [column for column, part in parts.items() if part and values[column] != own[column]]
    furthest = max(differing, key=parts.__getitem__, default=None)
    return Neighbor(name, distance, target, vote["share"], values, parts, furthest)
