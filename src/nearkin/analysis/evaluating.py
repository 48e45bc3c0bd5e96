"""The result of a test: what is found of a rare class, how far numbers are off, and the counts behind the scores."""

from dataclasses import replace

import numpy as np

from nearkin.analysis.highlights import highlights
from nearkin.analysis.model import RANGE_COVERAGE, TableModel
from nearkin.analysis.scores import Outcome, Scored, measure_of, rare_codes, score
from nearkin.analysis.summary import ClassScore, Errors, Evaluation, Ranges, RareClass, show_number
from nearkin.tuning.quick_scorers import measure
from nearkin.wording import quote

_GAIN_STEPS = 20


def evaluation(model: TableModel, outcome: Outcome, scored: Scored, seed: int) -> Evaluation:
    """``outcome`` has all test rows. What leads the summary is measured on the rows of the first score."""
    first, scores = scored.first_outcome, scored.scores
    names = ["r2", "mae"] if outcome.classes is None else ["accuracy", "balanced_accuracy"]
    names += ["roc_auc"] if outcome.positive is not None else []
    with np.errstate(all="ignore"):
        metrics = {name: measure_of(outcome, name)(None) for name in (*names, scores[0].name)}
    if outcome.classes is None:
        metrics["rmse"] = -measure("neg_root_mean_squared_error", outcome.truth, outcome.predicted)(None)
        baseline = f"always guessing the mean, {show_number(outcome.guess)}"
        test = Evaluation(len(outcome.truth), scores, baseline, metrics, errors=_errors(first, scores[0].about, seed))
    else:
        classes, matrix = _confusion(outcome, outcome.classes)
        baseline = f"always guessing {quote(outcome.classes[int(outcome.guess)])}"
        tested = [code for code in rare_codes(outcome.frequencies) if 0 < np.mean(first.truth == code) < 1]
        rare = [_rare_class(first, code, scores[0].about, seed) for code in tested]
        test = Evaluation(len(outcome.truth), scores, baseline, metrics, classes, matrix, rare)
    return replace(test, highlights=highlights(test, model.target, model.target_type))


def _confusion(outcome: Outcome, names: list[str]) -> tuple[list[ClassScore], list[list[int]]]:
    width = len(names)
    matrix = np.bincount(outcome.truth * width + outcome.predicted, minlength=width**2).reshape(width, width)
    classes = [
        ClassScore(name, int(rows), float(right / picks) if picks else None, float(right / rows) if rows else None)
        for name, right, rows, picks in zip(names, matrix.diagonal(), matrix.sum(1), matrix.sum(0), strict=True)
    ]
    return classes, matrix.tolist()


def _rare_class(outcome: Outcome, code: int, about: str, seed: int) -> RareClass:
    assert outcome.classes is not None
    assert outcome.probabilities is not None
    is_member, is_predicted = outcome.truth == code, outcome.predicted == code
    # Rows of equal probability form one step, along which the count is interpolated, so their order has no effect.
    steps = np.unique(-outcome.probabilities[:, code], return_inverse=True)[1]
    taken, found = (np.append(0, np.bincount(steps, weights).cumsum()) for weights in (None, is_member))
    top_rows = max(1, round(len(steps) / 10))
    return RareClass(
        name=outcome.classes[code],
        rows=int(is_member.sum()),
        predicted=int(is_predicted.sum()),
        found=int(np.sum(is_member & is_predicted)),
        roc_auc=score(replace(outcome, positive=code), "roc_auc", about, seed)[0],
        top_tenth_rows=top_rows,
        top_tenth_found=float(np.interp(top_rows, taken, found)),
        gains=(np.interp(np.linspace(0, len(steps), _GAIN_STEPS + 1), taken, found) / found[-1]).tolist(),
    )


def _errors(outcome: Outcome, about: str, seed: int) -> Errors:
    truth, ranges = outcome.truth, None
    if outcome.ranges is not None:
        low, high = outcome.ranges.T
        ranges = Ranges(RANGE_COVERAGE, float(np.mean((low <= truth) & (truth <= high))), float(np.median(high - low)))
    return Errors(score(outcome, "mae", about, seed)[0], float(np.median(np.abs(truth - outcome.predicted))), ranges)
