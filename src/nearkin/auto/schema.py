"""Which columns a model uses, why it sets the others aside, and how new rows are matched to them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.auto.cells import Cells, as_codes, as_numbers, read_cells, split_columns

#: The used columns side by side, with NaN for missing. A category is its place in ``Schema.levels``, or ``UNSEEN``.
Table = NDArray[np.float64]

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[Dd]$|^[A-Z]ID$")
_COUNTER_NAME = re.compile(r"(^|[\W_])(key|index|idx|no|nr|number)\.?$|^(row.?(names?|num)?|unnamed: \d+|#|)$", re.I)
_TIME_NAME = re.compile(r"year|month|week|day|date|hour|time|period", re.I)


class Column(NamedTuple):
    """How an input column was read, and the reason why it was set aside (None if it is used)."""

    name: str
    kind: str
    reason: str | None


@dataclass(frozen=True)
class Schema:
    """What was seen of the columns at fit, without the target. ``levels`` names each used category's values."""

    columns: list[Column]
    levels: dict[str, list[str]]
    named: bool

    @classmethod
    def read(
        cls, X: Any, keep: Collection[Any] | None = None, weights: Mapping[str, float] | None = None
    ) -> tuple[Self, Table]:
        """Type the columns of X. Those in ``keep`` are used whatever they look like, and those of weight 0 are not."""
        unread, named = split_columns(X)
        keep, weights = _check_names(() if keep is None else keep, unread, "keep"), weights or {}
        _check_names(weights, unread, "feature_weights")
        drop = {name for name, weight in weights.items() if weight == 0}
        cells = {name: read_cells(column) for name, column in unread.items()}
        reasons = {
            name: "weight 0" if name in drop else _why_set_aside(name, cells[name], name in keep) for name in cells
        }
        if all(reasons.values()):  # a counter is a poor column, but better than none
            reasons |= {n: None for n in cells if reasons[n] == "identifier" and cells[n].kind == "number"}
        if all(reasons.values()):
            listed = ", ".join(f"{name!r} ({reason})" for name, reason in list(reasons.items())[:10])
            rows = len(next(iter(cells.values())).values)
            raise ValueError(f"No column of X can be used, with {rows} sample(s): {listed}.")
        columns = [
            Column(name, "text" if reason == "free text" else cells[name].kind, reason)
            for name, reason in reasons.items()
        ]
        levels = {
            name: cells[name].values.drop_nulls().unique().sort().to_list()
            for name, kind, reason in columns
            if kind == "category" and not reason
        }
        schema = cls(columns, levels, named)
        return schema, schema._assemble(cells.pop(column.name) for column in schema.used)

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.reason is None]

    def match(self, X: Any, owner: str) -> Table:
        """New rows as a table: by name if both they and the training rows have names, else by position."""
        unread, named = split_columns(X)
        if not (named and self.named):
            if len(unread) != len(self.columns):
                raise ValueError(
                    f"X has {len(unread)} features, but {owner} is expecting {len(self.columns)} features as input."
                )
            unread = {column.name: values for column, values in zip(self.columns, unread.values(), strict=True)}
        if absent := [column.name for column in self.used if column.name not in unread]:
            spare = unread.keys() - {column.name for column in self.columns}
            raise ValueError(
                f"X lacks columns that the model uses: {', '.join(map(repr, absent))}.{_hint(absent[0], spare)}"
            )
        return self._assemble(read_cells(unread[column.name]) for column in self.used)

    def state(self) -> dict[str, Any]:
        levels = {name: np.array(names, dtype=object) for name, names in self.levels.items()}
        return {"columns": [column._asdict() for column in self.columns], "levels": levels, "named": self.named}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        columns = [Column(**column) for column in state["columns"]]
        schema = cls(columns, {name: list(names) for name, names in state["levels"].items()}, bool(state["named"]))
        texts = [[column.name for column in columns], *schema.levels.values()]
        if not (
            all(all(type(text) is str for text in names) and len(set(names)) == len(names) for names in texts)
            and all(type(column.kind) is type(column.reason or "") is str for column in columns)
            and {column.kind for column in schema.used} <= {"number", "boolean", "date", "category"}
            and list(schema.levels) == [column.name for column in schema.used if column.kind == "category"]
        ):
            raise ValueError("The stored columns are not sound.")
        return schema

    def _assemble(self, columns: Iterable[Cells]) -> Table:
        for position, (column, cells) in enumerate(zip(self.used, columns, strict=True)):
            if position == 0:
                table = np.empty((len(cells.values), len(self.used)), order="F")
            if column.kind == "category":
                table[:, position] = as_codes(cells, self.levels[column.name])
            else:
                table[:, position] = as_numbers(cells, column.kind, column.name)
        return table


def _check_names(names: Collection[Any], known: Collection[str], parameter: str) -> set[str]:
    """The column names that a parameter gives, as text."""
    given = [names] if isinstance(names, str) else [str(name) for name in names]
    for name in given:
        if name not in known:
            raise ValueError(f"{parameter} names {name!r}, which is not a column.{_hint(name, known)}")
    return set(given)


def _hint(name: str, known: Collection[str]) -> str:
    folded = {other.casefold(): other for other in known}
    close = get_close_matches(name.casefold(), folded, 1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def _why_set_aside(name: str, cells: Cells, keep: bool) -> str | None:
    """The reason not to use a column, if there is one. With ``keep``, only what holds no information has one."""
    if cells.kind == "other":
        return "unsupported type"
    values = pl.Series(cells.values, nan_to_null=True)
    present = values.drop_nulls()
    if present.is_empty():
        return "empty"
    if len(present) == len(values) and (present == present[0]).all():
        return "constant"
    if keep or len(present) < 8:
        return None
    if cells.kind == "category":
        return _why_not_a_category(name, present)
    return "identifier" if cells.kind == "number" and _is_serial_number(name, present) else None


def _why_not_a_category(name: str, text: pl.Series) -> str | None:
    distinct = text.unique()
    if len(distinct) <= max(7, len(text) / 2):
        return None
    if distinct.str.count_matches(r"\S+").to_numpy().mean() >= 3:
        return "free text"
    return "identifier" if len(distinct) > 0.7 * len(text) or _IDENTIFIER_NAME.search(name) else None


def _is_serial_number(name: str, numbers: pl.Series) -> bool:
    if not (numbers == numbers.floor()).all():
        return False
    count, distinct = len(numbers), numbers.n_unique()
    if _IDENTIFIER_NAME.search(name):
        return distinct > count / 2
    if _COUNTER_NAME.search(name):
        return distinct > 0.95 * count
    # Measurements in a narrow range repeat by chance, as birthdays do. Numbers that were handed out do not.
    span = np.ptp(numbers.to_numpy()) + 1
    expected_repeats = count + span * np.expm1(-count / span)
    return expected_repeats >= 15 and count - distinct <= expected_repeats / 10 and not _TIME_NAME.search(name)
