"""The figures that lead a summary, each with its meaning in a reader's words."""

import math
import unicodedata

from nearkin.analysis.summary import Errors, Evaluation, Highlight, RareClass, Score, show_number
from nearkin.columns import ColumnType
from nearkin.wording import counted, percent, quote

_MEANINGS = {
    "accuracy": "The share of rows that are predicted rightly.",
    "balanced_accuracy": "The share of a class that is found, averaged over the classes.",
    "f1": "It reaches 1 if all of a class is found, with no false alarm.",
    "f1_macro": "It reaches 1 if all of each class is found, with no false alarm.",
    "roc_auc": "How often a row of a class is given a higher probability of it than another row.",
    "log_loss": "How far the probabilities are off: lower is better.",
    "r2": "The share of the target's variation that the predictions account for.",
}
_LONGEST_NAME = 40


def highlights(test: Evaluation, target: str, target_type: ColumnType) -> list[Highlight]:
    """First what is found of each rare class, or how far numbers are off. Then the scores that those do not give."""
    has_several = len(test.scores) > 1  # then each figure must say which rows or model it is about
    about, others = test.scores[0].about * has_several, test.scores
    leading = [highlight for rare in test.rare_classes for highlight in _of_rare_class(rare, about)]
    if test.errors:
        leading = _of_errors(test.errors, target, target_type, about)
    if leading and (others[0].name == "mae" or (others[0].name == "roc_auc" and len(test.classes) == 2)):
        others = others[1:]
    guess = "the mean" if test.errors else test.baseline.removeprefix("always guessing ")
    for score in others:
        meaning = _MEANINGS.get(score.name, "") if score is test.scores[0] else ""
        detail = f"{meaning} {_interval(score)} Always guessing {guess} scores {score.show(score.baseline)}."
        if not math.isfinite(score.value):
            detail = "These test rows are too few or too alike for it."
        leading.append(Highlight(score.label, score.about * has_several, score.show(score.value), detail.lstrip()))
    return leading


def _of_rare_class(rare: RareClass, about: str) -> list[Highlight]:
    name, auc = quote(rare.name, _LONGEST_NAME), rare.roc_auc
    alarms = f"No row is predicted to be {name}, so go by the probabilities: predict --rank lists the likeliest first."
    if rare.predicted:
        alarms = (
            f"Of the {counted(rare.predicted, 'row')} predicted to be {name}, {rare.found:,} "
            f"{'is' if rare.found == 1 else 'are'} ({percent(rare.found / rare.predicted)})."
        )
    by_chance = rare.rows * rare.top_tenth_rows / auc.rows
    top = (
        f"The top tenth is the {counted(rare.top_tenth_rows, 'row')} with the highest probability of {name}. It holds "
        f"{rare.top_tenth_found / by_chance:.1f} times as many as a random tenth."
    )
    ranking = f"How often a {name} row gets a higher probability than another row. {_interval(auc)} Chance scores 0.5."
    return [
        Highlight(f"{name} rows found", about, *_part(rare.found, rare.rows, alarms)),
        Highlight(f"{name} rows in the top tenth", "", *_part(round(rare.top_tenth_found), rare.rows, top)),
        Highlight("ROC AUC", "", auc.show(auc.value), ranking),
    ]


def _of_errors(errors: Errors, target: str, target_type: ColumnType, about: str) -> list[Highlight]:
    def amount(value: float) -> str:
        return _in_unit(value, target_type)

    mean = errors.mean
    detail = (
        f"Predictions are off by that much on average, and half of them by {amount(errors.median)} or less. "
        f"The 95% interval of the average is {amount(mean.low)} to {amount(mean.high)}. "
        f"Always guessing the mean is off by {amount(mean.baseline)}."
    )
    found = [Highlight(f"Typical error in {quote(target, _LONGEST_NAME)}", about, amount(mean.value), detail)]
    if ranges := errors.ranges:
        detail = (
            f"Each prediction has a range from low to high, which is meant to hold the true value for {ranges.aim:.0%} "
            f"of rows. A typical range is {amount(ranges.width)} wide."
        )
        found.append(Highlight("True values within their range", "", f"{ranges.coverage:.1%}", detail))
    return found


def _in_unit(difference: float, target_type: ColumnType) -> str:
    """A difference between two targets, with the unit that their cells had."""
    unit = "seconds" if target_type.notation in ("time of day", "duration") else target_type.unit or ""
    if unit == "%":  # 45% is held as 0.45
        return f"{show_number(100 * difference)} percentage points"
    if len(unit) == 1 and unicodedata.category(unit) == "Sc":  # a currency's sign
        return unit + show_number(difference)
    return f"{show_number(difference)} {unit}".rstrip()


def _interval(score: Score) -> str:
    return f"The 95% interval is {score.show(score.low)} to {score.show(score.high)}."


def _part(count: int, whole: int, detail: str) -> tuple[str, str]:
    """The value and the detail of a highlight that counts a part of a class."""
    return f"{count:,} of {whole:,}", f"That is {percent(count / whole)}. {detail}"
