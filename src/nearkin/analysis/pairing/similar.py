"""The rows most like each query, with no target: one line for each pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin.analysis.model import TableModel
from nearkin.analysis.output import Output
from nearkin.analysis.pairing.assignment import assign
from nearkin.analysis.pairing.balance import with_balance
from nearkin.analysis.pairing.features import Features, model_features, plain_features
from nearkin.analysis.pairing.pairs import Pairs
from nearkin.analysis.pairing.sides import Sides, frame_of
from nearkin.analysis.pairing.spaces import MOST_WITHIN, PairingSpace
from nearkin.analysis.request import Request
from nearkin.analysis.roles import find_all
from nearkin.columns import ColumnReader, Finding, TypedColumn
from nearkin.columns.text import as_text
from nearkin.search.results import Integers
from nearkin.wording import counted, listing, quote

_DEFAULT_K = 5


@dataclass(frozen=True)
class Rules:
    """Which pairs are allowed: the options of ``nearkin neighbors``, by their names."""

    k: int | None = None
    radius: float | None = None
    same: Sequence[str] = ()
    unique: bool = False

    @property
    def most(self) -> int | None:
        """How many rows a query gets; None for all within the radius."""
        return self.k or (1 if self.unique else _DEFAULT_K if self.radius is None else None)


def similar_rows(
    sides: Sides, request: Request, rules: Rules, model: TableModel | None = None, *, scale: bool = True
) -> Output:
    """The pairs and, under --unique, the balance of each column."""
    _check_k(rules, sides, len(sides.data))
    ids, same = sides.id_columns(request.id), _read_same(sides, rules.same)
    features = model_features(sides, request, model) if model else plain_features(sides, request, same, scale=scale)
    _check_k(rules, sides, len(features.rows))
    groups = list(_groups(features, same))
    radius = np.inf if rules.radius is None else rules.radius / features.unit
    pairs = Pairs.chain(_search(features.space, *group, rules, radius, sides.other is None) for group in groups)
    pairs = pairs.by_query() if same or rules.unique else pairs

    notes, warnings = list(features.notes), features.warnings + _unpaired(sides, features.queries, pairs, rules, same)
    if same:
        notes.append(f"Paired only rows with the same {listing([quote(name) for name in same])}.")
    if not all(features.space.is_exact(len(queries), len(rows)) for queries, rows in groups):
        notes.append(
            "With text in so many rows, only likely pairs were measured, so a nearer row may have been missed."
            + f" A query lists at most {MOST_WITHIN} rows, unless --k asks for more." * (rules.most is None)
        )
    pairs = pairs._replace(distances=pairs.distances * features.unit)
    before, typed = (features.queries, features.rows), features.typed
    del features  # its points can take as much memory as the lines will
    result = Output(_lines(sides, pairs, ids[1]), warnings, notes)
    if not (rules.unique and len(pairs.rows)):
        return result
    columns = {name: [X.columns[name] for X in typed] for name in typed[0].columns} | same
    return with_balance(result, sides, columns, before, (pairs.queries, pairs.rows))


def _check_k(rules: Rules, sides: Sides, n_rows: int) -> None:
    """A --k that was asked for must be met. The default is cut to what there is."""
    available = n_rows - (sides.other is None)
    if available < 1 or (rules.radius is None and (rules.k or 0) > available):
        asked = f"--k is {rules.k:,}, but " if rules.k else ""
        raise ValueError(f"{asked}{sides.data.source} has only {counted(max(0, available), 'row')} to offer.")


def _read_same(sides: Sides, lists: Sequence[str]) -> dict[str, list[TypedColumn]]:
    """Each column of --same, in each table."""
    names, reader = find_all(sides.data, lists), ColumnReader(sides.data)
    sides.require(names)
    same = {name: [reader.read_or_labels(name)] for name in names}
    if sides.other is not None:
        reader = ColumnReader(sides.other, sides.data.source)
        for name, columns in same.items():
            columns.append(reader.read(sides.places[name], columns[0].learned()))
    return same


def _groups(features: Features, same: dict[str, list[TypedColumn]]) -> Iterator[tuple[Integers, Integers]]:
    """The queries and the rows that agree in the columns of --same. A gap agrees with nothing."""
    if not same:
        yield from [(features.queries, features.rows)] if len(features.queries) else []
        return
    keys = {str(at): pl.concat([_key(column) for column in columns]) for at, columns in enumerate(same.values())}
    table = pl.DataFrame(keys).with_row_index().drop_nulls()
    queries, rows = (
        table.filter(pl.col("index").is_in(pl.Series(part, dtype=pl.UInt32).implode()))
        .group_by(list(keys))
        .agg(pl.col("index").cast(pl.Int64))
        for part in (features.queries, features.rows)
    )
    for asking, offered in queries.join(rows, on=list(keys)).drop(keys).iter_rows():
        yield np.array(asking), np.array(offered)


def _key(column: TypedColumn) -> pl.Series:
    """The values, with the words that stand among numbers."""
    text = as_text(column.values)
    return text if column.words is None else text.fill_null(column.words)


def _search(
    space: PairingSpace, queries: Integers, rows: Integers, rules: Rules, radius: float, is_self: bool
) -> Pairs:
    if rules.most is None:
        pairs = space.within(queries, rows, radius).named(queries, rows)
        return pairs.take(pairs.queries != pairs.rows)
    if rules.unique:
        return assign(space, np.repeat(queries, min(rules.most, len(rows))), rows, radius)
    pairs = space.nearest(queries, rows, rules.most + is_self).named(queries, rows)
    pairs = pairs.take(pairs.queries != pairs.rows)
    pairs = pairs.take(pairs.ranks() <= rules.most)
    return pairs if rules.radius is None else pairs.within(radius)


def _unpaired(
    sides: Sides, queries: Integers, pairs: Pairs, rules: Rules, same: dict[str, list[TypedColumn]]
) -> list[Finding]:
    if not len(alone := np.setdiff1d(queries, pairs.queries) - sides.first_query):
        return []
    limits = [f" with the same {listing([quote(name) for name in same])}"] * bool(same)
    limits += [] if rules.radius is None else [f" within {rules.radius:g}"]
    table = sides.asking
    message = (
        f"For {counted(len(alone), 'row')} of {table.source} ({table.places(alone)}), {sides.data.source} has no "
        f"{'unused ' * rules.unique}row{''.join(limits)}. Such a row has no line in the output."
    )
    return [Finding("unpaired_rows", message)]


def _lines(sides: Sides, pairs: Pairs, query_id: str | None) -> pl.DataFrame:
    asking, found = sides.cells(pairs.queries, pairs.rows)
    return frame_of(
        [
            pl.Series("row", pairs.queries - sides.first_query + 1),
            *([] if query_id is None else [asking.pop(query_id)]),
            pl.Series("rank", pairs.ranks()),
            pl.Series("neighbor", pairs.rows + 1),
            pl.Series("distance", pairs.distances),
            *found.values(),
            *asking.values(),
        ]
    )
