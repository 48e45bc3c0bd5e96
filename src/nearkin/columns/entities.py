"""Recognising the column that names the patients, customers or machines to which several rows belong.

Rows of one entity resemble each other. A model that is tested on rows of entities that it has trained on can score
well by recognising them, and then fail on new ones. Such a column looks like any category with many levels, so the
evidence is its name or, failing that, how the other columns follow it.
"""

import re
from collections.abc import Mapping
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.codes import are_whole
from nearkin.columns.names import words_of
from nearkin.columns.typed import TypedColumn
from nearkin.columns.usage import IDENTIFIER_NAME, ORDINAL_NAME, is_sorted

_INDIVIDUAL = re.compile(
    "(account|animal|applicant|athlete|author|borrower|cardholder|child|client|customer|device|donor|driver|employee"
    "|family|household|individual|member|mrn|participant|patient|person|player|pupil|respondent|speaker|student|subj"
    "|subject|user|volunteer|worker|writer)(id|no)?"
)
_NAMING_WORDS = frozenset(["#", "code", "id", "identifier", "key", "name", "nbr", "no", "nr", "num", "number", "ref"])
#: A quarter of fewer entities is no test.
_FEWEST_INDIVIDUALS = 8
_FEWEST_ENTITIES = 30
#: With fewer repeats than this share of the rows, a few records were merely entered twice.
_FEWEST_REPEATS = 0.05
#: A column follows another if, within that one's levels, it differs less than this share of what chance would give.
_FOLLOWING = 0.05
_MOST_ROWS = 20_000


class Evidence(IntEnum):
    """Why a column is taken for entities. Of several such columns, that with the strongest evidence counts."""

    NONE = 0
    BEHAVIOUR = 1
    NAMED_AS_IDENTIFIER = 2
    NAMED_AS_INDIVIDUALS = 3


def find_entity(columns: Mapping[str, TypedColumn], target: pl.Series | None) -> str | None:
    """The name of the column of repeated entities, if there is one. Without a target, only names are evidence."""
    cells = {name: column.values for name, column in columns.items() if column.type.kind != "other"}
    suspects = [name for name, column in columns.items() if _may_name_things(column)]
    if not (suspects := [name for name in suspects if _evidence(name, cells, target)]):
        return None
    # Copies of a whole row repeat in every column, so the evidence must stand without them.
    is_first = pl.DataFrame(cells).hash_rows().is_first_distinct()
    cells = {name: values.filter(is_first) for name, values in cells.items()}
    target = None if target is None else target.filter(is_first)
    strengths = {name: (_evidence(name, cells, target), cells[name].n_unique()) for name in suspects}
    best = max(suspects, key=strengths.__getitem__)
    return best if strengths[best][0] else None


def _evidence(name: str, cells: Mapping[str, pl.Series], target: pl.Series | None) -> Evidence:
    key = cells[name].drop_nulls()
    levels = key.n_unique()
    if levels < _FEWEST_INDIVIDUALS or len(key) - levels < _FEWEST_REPEATS * len(cells[name]):
        return Evidence.NONE
    if _names_individuals(name) and (levels >= _FEWEST_ENTITIES or _have_digits(key)):
        return Evidence.NAMED_AS_INDIVIDUALS
    # A few large groups, such as shops, are categories that new rows will share. Entities are many and small.
    if levels < _FEWEST_ENTITIES or levels**2 < len(key):
        return Evidence.NONE
    if IDENTIFIER_NAME.search(name):
        return Evidence.NAMED_AS_IDENTIFIER
    return Evidence.BEHAVIOUR if target is not None and _behaves_as_entity(name, cells, target) else Evidence.NONE


def entity_numbers(values: pl.Series) -> NDArray[np.int64]:
    """Each row's entity or group, numbered from 0. A row without one is a group of its own."""
    numbers = values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    alone = numbers < 0
    numbers[alone] = numbers.max() + 1 + np.arange(alone.sum())
    return numbers


def _may_name_things(column: TypedColumn) -> bool:
    found = column.type
    if found.kind == "number":
        return not (found.unit or found.notation) and are_whole(column.values.head(100)) and are_whole(column.values)
    return found.kind == "category"


def _names_individuals(name: str) -> bool:
    """Such as "patient", "CustomerNo", "userid" and a bare "id", but not "patient age" or "customers"."""
    words = words_of(name)
    nouns = [word for word in words if word not in _NAMING_WORDS]
    return words == ["id"] or (len(nouns) == 1 and bool(_INDIVIDUAL.fullmatch(nouns[0])))


def _have_digits(cells: pl.Series) -> bool:
    """Subject 7 and "S07" are people, where the subjects "physics" and "history" are not."""
    return cells.dtype != pl.String or bool(cells.str.contains(r"\d").all())


def _behaves_as_entity(name: str, cells: Mapping[str, pl.Series], target: pl.Series) -> bool:
    """Whether the target is a fixed trait of each level, and the levels were handed out or have another such trait."""
    key, is_text = cells[name], cells[name].dtype == pl.String
    if not is_text:
        numbers = key.drop_nulls()
        are_consecutive = 2 * numbers.n_unique() > np.ptp(numbers.to_numpy())
        if ORDINAL_NAME.search(name) or not (are_consecutive or is_sorted(numbers)):
            return False
    rows = (key.is_not_null() & target.is_not_null()).arg_true()
    rows = rows.gather(key.gather(rows).arg_sort())[:_MOST_ROWS]
    key, target = key.gather(rows), target.gather(rows)
    if 2 * key.n_unique() > len(key) or not _follows(key, target, erratically=False):
        return False
    # An age in years can decide a target too. But adjacent ages then agree, and patients with adjacent numbers do not.
    if _have_digits(key) if is_text else _follows(key, target, erratically=True):
        return True
    others = (values.gather(rows) for other, values in cells.items() if other != name and not values.dtype.is_nested())
    traits = (values for values in others if values.n_unique() > _FEWEST_INDIVIDUALS)
    return any(_follows(key, values, erratically=not is_text) for values in traits)


def _follows(key: pl.Series, values: pl.Series, *, erratically: bool) -> bool:
    """Whether values stay the same while a sorted key does. ``erratically`` also asks that they jump when it moves."""
    ranks = values.rank("dense").fill_null(0).to_numpy().astype(np.float64)
    stays = (key[1:] == key[:-1]).to_numpy()
    differ_by_chance = 1 - np.sum((np.unique(ranks, return_counts=True)[1] / len(ranks)) ** 2)
    steps = np.diff(ranks)
    # Too few pairs could agree by luck.
    if differ_by_chance * stays.sum() < _FEWEST_ENTITIES or np.mean(steps[stays] != 0) > _FOLLOWING * differ_by_chance:
        return False
    return not erratically or bool(np.sum(steps[~stays] ** 2) > ranks.var() * np.sum(~stays))
