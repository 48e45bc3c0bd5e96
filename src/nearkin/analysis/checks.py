"""The traps that make a score look better than the model is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.analysis.model import TableModel
from nearkin.analysis.scores import Outcome, Scored, class_names, score
from nearkin.analysis.summary import Evaluation, Score, Task
from nearkin.columns import Finding, Table, TypedTable
from nearkin.wording import counted, listing, lower_first, percent, quote

_LEAK_ROWS = 5000
#: A column leaks if, alone, it leaves less than this share of the error of a random neighbour.
_LEAK_ERROR = {"classification": 0.12, "regression": 0.04}
_RARE_ROWS, _RARE_SHARE = 10, 0.02
FEWEST_UNSEEN, _FEW_ROWS = 5, 30
#: Copies of training rows deserve a warning from this share of the rows up, or from that share of one class.
_MANY_COPIES, _MANY_COPIES_OF_A_CLASS = 0.02, 0.1


class CheckedScores(NamedTuple):
    scored: Scored
    warnings: list[Finding]
    notes: list[str]


def leaking_columns(X: pl.DataFrame, y: NDArray[Any], task: Task, seed: int) -> list[str]:
    """The columns that predict the target almost alone, judged by each row's neighbour in that column's order."""
    picked = np.random.default_rng(seed).permutation(len(y))[:_LEAK_ROWS]
    X, target = X[picked], pl.Series(y[picked])
    # A row beside its own copy is predicted by any column.
    firsts = pl.DataFrame([X.hash_rows().rename("row"), target.rename("y")]).hash_rows().is_first_distinct()
    if firsts.sum() >= 50:
        X, target = X.filter(firsts), target.filter(firsts)
    ranks = target.rank("dense" if task == "classification" else "average").to_numpy().astype(np.float64)
    if task == "classification":
        chance = 1 - np.sum((np.bincount(ranks.astype(np.intp)) / len(ranks)) ** 2)
    else:
        chance = 2 * ranks.var()
    if len(ranks) < 20 or (task == "classification" and chance * len(ranks) < 8):
        return []

    def error(values: pl.Series) -> float:
        is_text = values.dtype == pl.String
        levels = (values.rank("dense").fill_null(0) if is_text else values).to_numpy()
        order = np.argsort(levels, kind="stable")
        steps = np.diff(ranks[order])
        # Among repeated labels, only equal ones are neighbours: the step to the next label means nothing.
        if is_text and 2 * (same := np.diff(levels[order]) == 0).sum() > len(steps):
            steps = steps[same]
        return float(np.mean(steps != 0 if task == "classification" else steps**2))

    return [values.name for values in X if not values.dtype.is_nested() and error(values) < _LEAK_ERROR[task] * chance]


def leak_warnings(leaks: Sequence[str], target: str, without: Score | None) -> list[Finding]:
    if not leaks:
        return []
    predict, it = ("predicts", "it") if len(leaks) == 1 else ("each predict", "them")
    message = (
        f"{listing([quote(name) for name in leaks])} {predict} {quote(target)} almost alone. A column that is not "
        "known when the prediction is needed is a leak, and makes the score meaningless: leave it out with --ignore."
    )
    if without is not None:
        message += f" Without {it}, {_against_guessing(without)}."
    return [Finding("leak", message, leaks[0])]


def score_and_check(model: TableModel, test: TypedTable, outcome: Outcome, seed: int, about: str = "") -> CheckedScores:
    """The scores of one model, with what to say about repeated rows and about guessing. ``about`` ends labels."""
    results = [score(outcome, model.scoring, f"on all {counted(len(test), 'test row')}{about}", seed)]
    repeated, first, warnings, notes = model.estimator.is_training_row(test), outcome, [], []
    count = int(repeated.sum())
    message = (
        f"{count:,} of the {counted(len(test), 'test row')} ({percent(count / len(test))}) "
        f"{'equals' if count == 1 else 'equal'} a training row in every column that the model uses."
    )
    if _are_many(repeated, None if outcome.classes is None else outcome.truth):
        if len(test) - count >= FEWEST_UNSEEN:
            others = outcome.take(~repeated)
            which = f"on the {len(test) - count:,} test rows that equal no training row{about}"
            results.append(score(others, model.scoring, which, seed))
            message += f" Those may flatter the model. On the others, {in_sentence(results[1][0])}."
            if model.method == "automatic":
                results, first = results[::-1], others
        else:
            message += " The score says little about rows of a new kind."
        warnings.append(Finding("duplicates", message))
    elif count:
        notes.append(f"{message} That is too few to matter.")
    # A handful of unseen rows is no ground for doubting a model that does well on the others.
    poor = [result for result, beats in results if not beats and (result.rows >= _FEW_ROWS or result.rows == len(test))]
    if poor:
        warnings.insert(0, _baseline_warning(outcome, poor[0]))
    return CheckedScores(Scored([result for result, _ in results], first), warnings, notes)


def _are_many(copies: NDArray[np.bool_], classes: NDArray[np.intp] | None = None) -> bool:
    """Whether the rows that equal a training row can flatter a result: overall, or that of a class that was copied."""

    def reach(count: Any, total: Any, share: float) -> bool:
        return bool(np.any((count > 1) & (count >= share * total)))

    if copies.all() or reach(copies.sum(), len(copies), _MANY_COPIES):
        return True
    return classes is not None and reach(np.bincount(classes, copies), np.bincount(classes), _MANY_COPIES_OF_A_CLASS)


def training_rows(model: TableModel, X: TypedTable, table: Table) -> tuple[list[Finding], list[str]]:
    """A warning, or a note if they are few: predictions for training rows look far better than others will be."""
    if not len(rows := np.flatnonzero(copies := model.estimator.is_training_row(X))):
        return [], []
    message = (
        f"{len(rows):,} of the {counted(len(X), 'row')} of {table.source} ({table.places(rows)}) "
        f"{'equals' if len(rows) == 1 else 'equal'} a training row in every column that the model uses. Training rows "
        "vote for themselves, so their predictions are no test of the model."
    )
    return ([Finding("training_rows", message)], []) if _are_many(copies) else ([], [message])


def _baseline_warning(outcome: Outcome, result: Score) -> Finding:
    guess = "the mean" if outcome.classes is None else quote(outcome.classes[int(outcome.guess)])
    message = f"The model does not score clearly better than always guessing {guess}: {_against_guessing(result)}."
    if result.rows < _FEW_ROWS:
        message += f" {counted(result.rows, 'test row')} can show very little."
    elif result.name == "accuracy" and result.baseline >= 0.75:
        message += (
            " With one class so common, accuracy says little, and the probabilities may still rank the rows well. To "
            "predict a rare class more often, fit with --scoring balanced_accuracy."
        )
    return Finding("baseline", message)


def _against_guessing(result: Score) -> str:
    if not np.isfinite(result.value):
        return in_sentence(result)
    guessing = result.show(result.baseline)
    is_same = guessing == result.show(result.value)
    return f"{in_sentence(result)}, and guessing scores {'the same' if is_same else guessing}"


def rare_classes(y: NDArray[Any], target: str) -> list[Finding]:
    counts = class_names(y).rename("name").value_counts().sort("count", "name")
    # Among many classes, each is a small share and none is rare for that.
    fewest = max(_RARE_ROWS, min(_RARE_SHARE, 0.1 / counts.height) * len(y))
    rare = [f"{quote(name, 40)} ({counted(count, 'row')})" for name, count in counts.rows() if count < fewest]
    if not rare:
        return []
    are, them = ("class is", "it") if len(rare) == 1 else ("classes are", "them")
    message = (
        f"{len(rare):,} {are} rare: {listing(rare)}. The model may miss {them}, and the score says little about {them}."
    )
    return [Finding("rare_class", message, target)]


def missed_classes(test: Evaluation, target: str) -> list[Finding]:
    """A good score can hide a class that the model hardly ever finds."""
    missed = [
        f"{quote(about.name, 40)} ({round(about.recall * about.rows):,} of {counted(about.rows, 'test row')})"
        for about in test.classes
        if about.recall is not None and about.recall < 0.2 and about.rows >= _RARE_ROWS
    ]
    return [Finding("missed_class", f"The model seldom finds {listing(missed)}.", target)] if missed else []


def in_sentence(result: Score) -> str:
    """Such as "accuracy is 91.0%"."""
    return f"{lower_first(result.label)} is {result.show(result.value)}"
