"""One view of arrays and data frames, which can make up new rows of the kind that the model takes."""

from collections.abc import Mapping
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.search.inputs import is_sparse

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]


def sample(count: int, most: int) -> Positions:
    """At most ``most`` of ``range(count)``, in order, and the same at every call."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def quantiles(values: NDArray[Any], among: NDArray[Any]) -> Floats:
    """Each value's rank among others, from 0 to 1. Equal values take the middle of their run."""
    ascending = np.sort(among)
    return (ascending.searchsorted(values, "left") + ascending.searchsorted(values, "right")) / max(1, 2 * len(among))


def is_classifier(model: Any) -> bool:
    return getattr(model, "classes_", None) is not None


def last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator within a search or a pipeline, and X as it gets there."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "steps") or (len(model) > 1 and not hasattr(model[:-1], "transform")):
        return model, X
    return last_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)


def one_target(y: ArrayLike, name: str, n_rows: int | None = None) -> NDArray[Any]:
    """``y`` as a vector, whose type is not ``object`` if it holds numbers."""
    values = np.asarray(y)
    if values.ndim not in (1, 2) or values.size != len(values) or not values.size:
        raise ValueError(f"{name} must hold one value for each row, but has shape {values.shape}.")
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} values for {n_rows} rows.")
    values = values.ravel()
    if values.dtype == object and all(isinstance(value, Real) for value in values):
        values = np.array(values.tolist())
    if (values.dtype == object and not all(isinstance(value, str) for value in values)) or (values != values).any():
        raise ValueError(f"{name} has missing values, or mixes text and numbers. Leave those rows out.")
    return values


def check_comparable(true: NDArray[Any], predicted: NDArray[Any]) -> None:
    if (true.dtype.kind in "biuf") != (predicted.dtype.kind in "biuf"):
        raise ValueError("Of the true and the predicted values, one kind is numbers and the other text.")


class Rows:
    """The rows of an array, a sparse matrix or a data frame. Columns are addressed by position."""

    def __init__(self, X: Any) -> None:
        table = nw.from_native(X, eager_only=True, pass_through=True)
        self.is_frame = isinstance(table, nw.DataFrame)
        self._table: Any = table if self.is_frame else X.tocsr() if is_sparse(X) else np.asarray(X)
        if len(self._table.shape) != 2 or 0 in self._table.shape:
            raise ValueError(f"X must be a table with rows and columns, but has shape {self._table.shape}.")
        self.names: list[Any] = table.columns if self.is_frame else [f"x{j}" for j in range(self._table.shape[1])]

    def __len__(self) -> int:
        return self._table.shape[0]

    @property
    def native(self) -> Any:
        return self._table.to_native() if self.is_frame else self._table

    def take(self, rows: Positions) -> "Rows":
        return Rows(self._table[rows].to_native() if self.is_frame else self._table[rows])

    def one_like(self, row: Any) -> "Rows":
        """One row, given as a table or as its values, as a table of this kind."""
        is_values = isinstance(row, Mapping) or len(np.shape(row)) == 1
        if is_values and self.is_frame:
            values = [row[name] for name in self.names] if hasattr(row, "keys") else list(row)
            if len(values) != len(self.names):
                raise ValueError(f"The query has {len(values)} values, but X has {len(self.names)} columns.")
            cells = {name: [value] for name, value in zip(self.names, values, strict=True)}
            row = nw.from_dict(cells, backend=self._table.implementation).to_native()
        elif is_values:
            row = np.asarray(row)[None]
        table = Rows(row)
        if len(table) != 1:
            raise ValueError(f"The query must be one row, but has {len(table)}.")
        return table.aligned(self.names)

    def aligned(self, names: list[Any]) -> "Rows":
        """These rows with the given columns in their order, if they are a frame that has them."""
        if self.is_frame and set(names) <= set(self.names):
            return Rows(self._table[:, [self.names.index(name) for name in names]].to_native())
        if len(names) != len(self.names):
            raise ValueError(f"The table has {len(self.names)} columns, but {len(names)} are needed.")
        return self

    def find(self, column: Any) -> int:
        """The position of a column that is given by name or position."""
        if column in self.names:
            return self.names.index(column)
        if isinstance(column, int | np.integer) and -len(self.names) <= column < len(self.names):
            return int(column) % len(self.names)
        close = get_close_matches(str(column), [str(name) for name in self.names], 1)
        raise ValueError(f"X has no column {column!r}." + (f" Did you mean {close[0]!r}?" if close else ""))

    def column(self, position: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """A column as float64, datetime64 or text, and which cells are present. In text, missing is a category."""
        if self.is_frame:
            series = self._table.get_column(self.names[position])
            present, cells = ~series.is_null().to_numpy(), series.drop_nulls().to_numpy()
        else:
            cells = self._table[:, [position]]
            cells = (cells.toarray() if is_sparse(cells) else cells)[:, 0]
            present = cells == cells
            if cells.dtype == object:
                present &= [cell is not None for cell in cells]
            cells = cells[present]
        cells = _typed(cells)
        values = np.zeros(len(self), cells.dtype)
        values[present] = cells
        if cells.dtype.kind == "U":
            return np.where(present, values, "(missing)"), np.ones(len(self), bool)
        return values, present & np.isfinite(values)

    def mix(self, picks: Mapping[int, Positions], numbers: Mapping[int, Floats]) -> Any:
        """A table of X's kind. Each column holds the given numbers, or else X's cells in the picked rows."""
        if self.is_frame:
            columns = {
                name: nw.new_series(name, numbers[j], backend=self._table.implementation)
                if j in numbers
                else self._table.get_column(name)[picks[j]]
                for j, name in enumerate(self.names)
            }
            return nw.from_dict(columns).to_native()
        cells = self._table.toarray() if is_sparse(self._table) else self._table
        return np.column_stack([numbers[j] if j in numbers else cells[picks[j], j] for j in range(len(self.names))])


def _typed(cells: NDArray[Any]) -> NDArray[Any]:
    if cells.dtype.kind == "M":
        return cells.astype("datetime64[us]")
    are_numbers = all(map(_is_number, cells)) if cells.dtype == object else cells.dtype.kind in "iuf"
    return cells.astype(np.float64 if are_numbers else str)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)
