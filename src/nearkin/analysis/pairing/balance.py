"""How alike the queries and the rows of DATA are in each column, before and after they are paired one to one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.analysis.output import Output
from nearkin.analysis.pairing.sides import Sides
from nearkin.columns import Finding, TypedColumn
from nearkin.columns.matrix import as_numbers, from_numbers
from nearkin.columns.text import shown
from nearkin.search.results import Floats, Integers
from nearkin.wording import listing, quote

#: The usual limit of a standardised mean difference that counts as balanced.
_BALANCED = 0.1
_HEADINGS = [
    "Balance",
    "All queries",
    "All rows",
    "Difference before",
    "Paired queries",
    "Their rows",
    "Difference after",
]


class Contrast(NamedTuple):
    """The means of the queries and of the rows, for people to read, and their standardised difference."""

    queries: str
    rows: str
    difference: float

    def cells(self) -> list[str]:
        return [self.queries, self.rows, f"{self.difference:+z.2f}"]


class Balance(NamedTuple):
    column: str
    before: Contrast
    after: Contrast


def with_balance(
    result: Output,
    sides: Sides,
    columns: Mapping[str, Sequence[TypedColumn]],
    before: tuple[Integers, Integers],
    after: tuple[Integers, Integers],
) -> Output:
    """The result with a table of the balance. Vectors, and columns without values, get no line.

    ``columns`` are those of DATA and of the queries' table. ``before`` and ``after`` are the queries and the rows.
    """
    stages, lines = [(queries - sides.first_query, rows) for queries, rows in (before, after)], []
    for name, (offered, asking) in columns.items():
        if offered.type.kind == "category":
            lines += _of_labels(name, (asking.values, offered.values), *stages)
        elif offered.type.kind in ("number", "date"):
            lines += _of_numbers(name, (asking, offered), *stages)
    if not lines:
        return result
    cells = [[line.column, *line.before.cells(), *line.after.cells()] for line in lines]
    note = (
        f"The balance compares the means of {sides.asking.source} (the queries) and of {sides.data.source} (the rows). "
        f"Differences are in standard deviations, and up to {_BALANCED:g} counts as balanced."
    )
    warnings = list(result.warnings)
    if uneven := [quote(line.column) for line in lines if abs(line.after.difference) > _BALANCED]:
        message = f"The pairs still differ in {listing(uneven)}. --radius leaves out the pairs that are far apart."
        warnings.append(Finding("unbalanced", message))
    return Output(result.frame, warnings, [note, *result.notes], pl.DataFrame(cells, _HEADINGS, orient="row"))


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
    is_other = len(names) > 2 and worst_after != worst_before and abs(differences[1, worst_after]) > _BALANCED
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
