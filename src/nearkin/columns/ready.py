"""A few rows whose cells need no reading, as a service sends them: bare numbers, and labels as the model spells them.

Reading a column costs most of a millisecond however short it is. Such rows skip that, and give the same matrix.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from nearkin.columns.matching import FEWEST_ROWS
from nearkin.columns.matrix import Matrix, within_limits
from nearkin.columns.typed import ColumnType


class ReadyRows:
    """For a model with the training columns ``header``, of which it uses those in ``types``."""

    def __init__(self, header: Sequence[str], named: bool, types: Mapping[str, ColumnType]) -> None:
        self._header, self._named, self._names = list(header), named, list(types)
        self._codes = [_codes(found) if found.kind == "category" else None for found in types.values()]
        self._suits = all(found.kind == "category" or _is_bare_number(found) for found in types.values())

    def matrix(self, X: Any) -> Matrix | None:
        """None if any cell has to be read, or if the rows could call for a warning."""
        if not self._suits or (found := self._names_and_rows(X)) is None:
            return None
        places = {name: place for place, name in enumerate(found[0])}
        if len(places) < len(found[0]) or not all(name in places for name in self._names):
            return None
        rows = [
            [_number(row[places[name]], codes) for name, codes in zip(self._names, self._codes, strict=True)]
            for row in found[1]
        ]
        if any(None in row for row in rows):
            return None
        matrix = within_limits(np.array(rows, np.float64, order="F"))
        return None if np.isnan(matrix).all(axis=1).any() else matrix

    def _names_and_rows(self, X: Any) -> tuple[list[str], Sequence[Sequence[Any]]] | None:
        is_pandas, is_array = nw.dependencies.is_pandas_dataframe(X), type(X) is np.ndarray and X.ndim == 2
        if not (is_pandas or is_array or isinstance(X, pl.DataFrame)) or not 0 < len(X) < FEWEST_ROWS:
            return None
        if is_array:  # its times would come out as whole numbers
            return (self._header, X.tolist()) if X.shape[1] == len(self._header) and X.dtype.kind in "iufO" else None
        if not self._named:
            return None
        return list(map(str, X.columns)), X.to_numpy(dtype=object).tolist() if is_pandas else X.rows()


def _is_bare_number(found: ColumnType) -> bool:
    return found.kind == "number" and not (found.unit == "%" or found.notation or found.labels)


def _codes(found: ColumnType) -> dict[str, int]:
    return {label: code for code, label in enumerate(found.labels)}


def _number(cell: Any, codes: dict[str, int] | None) -> float | None:
    """A cell as the matrix holds it, if that is plain."""
    if codes is not None:
        label = str(cell).lower() if type(cell) is bool else cell
        return codes.get(label) if type(label) is str else None
    is_plain = type(cell) is float or (type(cell) is int and abs(cell) < 1 << 63)
    return float(cell) if is_plain else math.nan if cell is None else None
