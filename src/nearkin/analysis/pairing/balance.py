"""How alike the queries and the rows of DATA are in each column, before and after they are paired one to one."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.columns import TypedColumn
from nearkin.columns.matrix import as_numbers, from_numbers
from nearkin.columns.text import shown
from nearkin.search.results import Floats, Integers

#: The usual limit of a standardised mean difference that counts as balanced.
BALANCED = 0.1


class Contrast(NamedTuple):
    """The means of the queries and of the rows, for people to read, and their standardised difference."""

    queries: str
    rows: str
    difference: float


class Balance(NamedTuple):
    column: str
    before: Contrast
    after: Contrast


def balances(
    columns: Mapping[str, tuple[TypedColumn, TypedColumn]],
    before: tuple[Integers, Integers],
    after: tuple[Integers, Integers],
) -> list[Balance]:
    """Each pair is that of the queries' table and of DATA. Vectors, and columns without values, get no line."""
    found = []
    for name, (asking, offered) in columns.items():
        if offered.type.kind == "category":
            found += _of_labels(name, (asking.values, offered.values), before, after)
        elif offered.type.kind != "vector":
            found += _of_numbers(name, (asking, offered), before, after)
    return found


def _of_numbers(name: str, sides: tuple[TypedColumn, TypedColumn], *stages: tuple[Integers, Integers]) -> list[Balance]:
    learned = sides[1].type
    numbers = [as_numbers(column, learned) for column in sides]
    samples = [
        [values[rows][~np.isnan(values[rows, 0])] for values, rows in zip(numbers, stage, strict=True)]
        for stage in stages
    ]
    if not all(len(sample) for stage in samples for sample in stage):
        return []
    spread, contrasts = np.sqrt(np.mean([sample[:, 0].var() for sample in samples[0]])), []
    for stage in samples:
        means = np.array([sample.mean(axis=0) for sample in stage])
        if learned.kind == "date" or learned.notation:
            first, second = shown(from_numbers(means.round(), learned))
        else:
            first, second = (f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}" for mean in means[:, 0])
        contrasts.append(Contrast(first, second, float(_standardised(means[0, 0] - means[1, 0], spread))))
    return [Balance(name, *contrasts)]


def _of_labels(name: str, sides: tuple[pl.Series, pl.Series], *stages: tuple[Integers, Integers]) -> list[Balance]:
    """A line for the label that differs most before, and one for that which does after, if it is out of balance."""
    labels = pl.concat(sides).fill_null("(missing)")
    names, codes = labels.unique().sort(), labels.rank("dense").to_numpy().astype(np.int64) - 1
    parts = np.split(codes, [len(sides[0])])
    shares = np.array(
        [
            [np.bincount(part[rows], minlength=len(names)) / len(rows) for part, rows in zip(parts, stage, strict=True)]
            for stage in stages
        ]
    )  # stages × sides × labels
    differences = _standardised(shares[:, 0] - shares[:, 1], np.sqrt((shares[0] * (1 - shares[0])).mean(axis=0)))
    worst_before, worst_after = np.abs(differences).round(12).argmax(axis=1).tolist()
    is_other = len(names) > 2 and worst_after != worst_before and abs(differences[1, worst_after]) > BALANCED
    return [
        Balance(
            f"{name} = {names[label]}",
            *(
                Contrast(f"{both[0, label]:.1%}", f"{both[1, label]:.1%}", gaps[label])
                for both, gaps in zip(shares, differences, strict=True)
            ),
        )
        for label in [worst_before, worst_after][: 1 + is_other]
    ]


def _standardised(gaps: Floats, spreads: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gaps == 0, 0.0, gaps / spreads)
