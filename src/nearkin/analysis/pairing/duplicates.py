"""Pairs of rows that are likely to be one record, the surest first."""

import numpy as np
import polars as pl

from nearkin.analysis.output import Output
from nearkin.analysis.pairing.candidates import Comparison
from nearkin.analysis.pairing.cut import choose_cut
from nearkin.analysis.pairing.fields import Field
from nearkin.analysis.pairing.pairs import Pairs
from nearkin.analysis.pairing.records import read_fields
from nearkin.analysis.pairing.sides import Sides, frame_of
from nearkin.analysis.request import Request
from nearkin.columns import Finding
from nearkin.search.results import Integers
from nearkin.wording import counted

#: Of more equal rows than this, only the first so many are paired with the others, or the pairs would be countless.
_MOST_COPIES = 5


def duplicate_rows(sides: Sides, request: Request, top: int | None) -> Output:
    """The pairs up to a cut that is chosen from their distances or, with ``top``, so many of the surest."""
    fields, notes = read_fields(sides, request)
    codes = pl.DataFrame([field.codes for field in fields])
    queries, rows, warnings = sides.usable(
        np.all([field.codes < 0 for field in fields], axis=0), "no value to compare on"
    )
    asking, offered = _copies(codes, queries), _copies(codes, rows)
    pairs = _equal_records(asking, offered)
    if len(queries) and len(rows):
        firsts = offered["first"].unique().sort().to_numpy()
        near = Comparison(fields).pairs(
            firsts if sides.other is None else asking["first"].unique().sort().to_numpy(), firsts
        )
        pairs = Pairs.chain([pairs, near]).distinct()
    cut = choose_cut(pairs.distances)
    if top is None:
        pairs = pairs.within(cut)
    elif top < len(pairs.distances):  # each row is also paired with itself, where there is one table
        surest = top + len(rows) * (sides.other is None)
        pairs = pairs.take(np.argsort(pairs.distances, kind="stable")[:surest])
    pairs = _with_copies(pairs, asking, offered, sides.other is None)
    pairs = pairs.take(np.argsort(pairs.distances, kind="stable")[:top])
    warnings += _equal_by_chance(fields, pairs, len(queries) * len(rows) / (1 + (sides.other is None)))
    return Output(_lines(sides, pairs), warnings, notes + _account(sides, pairs, cut, top))


def _copies(codes: pl.DataFrame, rows: Integers) -> pl.DataFrame:
    """Each ``row`` with the ``first`` that equals it in every field, its ``place`` among those, and their ``cells``."""
    table = pl.DataFrame({"row": rows, "cells": codes[rows].hash_rows()})
    return table.with_columns(first=pl.col("row").first().over("cells"), place=pl.int_range(pl.len()).over("cells"))


def _equal_records(asking: pl.DataFrame, offered: pl.DataFrame) -> Pairs:
    equal = asking.filter(place=0).join(offered.filter(place=0), on="cells")
    return Pairs(equal["row"].to_numpy(), equal["row_right"].to_numpy(), np.zeros(len(equal)))


def _with_copies(pairs: Pairs, asking: pl.DataFrame, offered: pl.DataFrame, is_self: bool) -> Pairs:
    """Pairs of the first rows of records, as pairs of all their rows."""
    table = (
        pl.DataFrame(pairs._asdict())
        .join(asking.select("row", queries="first"), on="queries")
        .join(offered.filter(pl.col("place") < _MOST_COPIES).select(neighbor="row", rows="first"), on="rows")
    )
    first, second = table["row"].to_numpy(), table["neighbor"].to_numpy()
    if is_self:
        first, second = np.minimum(first, second), np.maximum(first, second)
    return Pairs(first, second, table["distances"].to_numpy()).take(first != second).distinct()


def _equal_by_chance(fields: list[Field], pairs: Pairs, n_pairs: float) -> list[Finding]:
    """A warning if independent columns with these values would give about as many equal rows as were found."""
    expected = n_pairs * np.exp(-sum(field.information for field in fields))
    if not 0 < np.sum(pairs.distances == 0) < 2 * expected or expected < 1:
        return []
    message = (
        "The compared columns have so few different values that rows of different records can be equal by chance. "
        "A column of names or addresses would tell them apart."
    )
    return [Finding("equal_by_chance", message)]


def _account(sides: Sides, pairs: Pairs, cut: float, top: int | None) -> list[str]:
    n_likely, n_equal = int(np.sum(pairs.distances <= cut)), int(np.sum(pairs.distances == 0))
    if top is not None:
        notes = [f"Listed the {counted(len(pairs.rows), 'surest pair')}. Without --top, the cut would be at {cut:g}."]
    elif cut:
        equal = f", {n_equal:,} of them equal in all that was compared" if n_equal else ""
        notes = [
            f"Found {counted(n_likely, 'likely pair')}{equal}. The cut is at a distance of {cut:g}, where they give "
            "way to rows that are merely alike. --top N lists more or fewer."
        ]
    else:
        found = f"{counted(n_equal, 'pair')} of equal rows, and no other" if n_equal else "no"
        notes = [f"Found {found} pair that stands out, so the cut is at a distance of 0. --top N lists the nearest."]
    if sides.other is not None:
        notes.append(f'"row" counts in {sides.other.source}, and "neighbor" in {sides.data.source}.')
    return notes


def _lines(sides: Sides, pairs: Pairs) -> pl.DataFrame:
    """The two cells of a column stand side by side."""
    asking, found = sides.cells(pairs.queries, pairs.rows)
    columns = [
        pl.Series("row", pairs.queries - sides.first_query + 1),
        pl.Series("neighbor", pairs.rows + 1),
        pl.Series("distance", pairs.distances),
    ]
    for name, cells in found.items():
        columns += [asking.pop(sides.places[name]), cells] if name in sides.places else [cells]
    return frame_of([*columns, *asking.values()])
