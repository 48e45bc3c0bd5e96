"""Checks and conversions of what callers pass in. Kernels check nothing, so everything goes through here."""

import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.search.frames import as_array, describe_column
from nearkin.search.results import Floats
from nearkin.search.threads import run, spans

BLOCK_CELLS = 1 << 17
_PIECE = 8192
#: The types that kernels read, by NumPy's character, and what they are passed as.
_KERNEL_TYPES = {"d": np.float64, "f": np.float32, "e": np.uint16, "B": np.uint8, "?": np.uint8, "b": np.int8}


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever holds a sparse matrix has imported it
    return type(X) is not np.ndarray and sparse is not None and sparse.issparse(X)


def is_tensor(X: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(X, torch.Tensor)


def as_table(X: Any, name: str, *, keep_tensor: bool = False) -> Any:
    """X as a two-dimensional array of real numbers, or a CSR array; copied only if it has to be converted."""
    if type(X) is np.ndarray:
        if X.ndim == 2 and X.dtype.kind in "biuf" and X.size:
            return X
    else:
        if keep_tensor and is_tensor(X) and X.ndim == 2 and X.shape[1] and not X.is_complex():
            return X
        if is_tensor(X):
            X = dense_block(X, slice(None))
    if not is_sparse(X):
        X = as_array(X, name)
    if X.ndim != 2:
        hint = " Use reshape(1, -1) for a single row, or reshape(-1, 1) for a single column." * (X.ndim == 1)
        raise ValueError(f"{name} must be two-dimensional (rows × columns), but has shape {X.shape}.{hint}")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, but its type is {X.dtype}.")
    if not X.shape[1]:
        raise ValueError(f"{name} has no columns.")
    if not isinstance(X, np.ndarray):
        from scipy.sparse import csr_array

        return csr_array(X)
    return X


def holds_only_numbers(X: Any) -> bool:
    """Whether X is an array or a list of numbers. A frame may also declare its numbers to be categories."""
    if hasattr(X, "columns") or is_sparse(X) or is_tensor(X):
        return not hasattr(X, "columns")
    try:
        return np.asarray(X).dtype.kind in "biuf"
    except ValueError:  # its rows differ in length, which ``as_table`` reports
        return True


def as_packed(X: Any, name: str) -> Any:
    """A table as the bytes of ``numpy.packbits``."""
    if not isinstance(X, np.ndarray):
        raise TypeError(f"With packed=True, {name} must be a dense array of bytes from numpy.packbits(bits, axis=1).")
    if X.size and X.dtype != np.uint8 and not (X.dtype.kind in "iu" and X.min() >= 0 and X.max() <= 255):
        raise ValueError(
            f"With packed=True, {name} must be the uint8 bytes of numpy.packbits(bits, axis=1), but it holds {X.dtype} "
            f"from {X.min()} to {X.max()}."
        )
    return X.astype(np.uint8, copy=False)


@cache
def storage_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest of the three types that the kernels read which loses nothing that float64 would keep."""
    if dtype.kind in "bu" and dtype.itemsize == 1:
        return np.dtype(np.uint8)
    return np.dtype(np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64)


def own_copy(X: Any, name: str, threads: int, *, is_graph: bool = False, **checks: Any) -> Any:
    """A checked, read-only copy of a table, in C order and in its storage type. ``checks`` go to ``check_finite``."""
    if is_sparse(X):
        X = X.astype(np.float64, copy=True)
        if not is_graph:  # whose entries are ordered by distance
            X.sum_duplicates()
        check_finite(X, name, **checks)
        return X
    rows = np.empty(X.shape, storage_type(X.dtype))

    def copy(span: slice) -> bool:
        rows[span] = X[span]
        return X.dtype.kind != "f" or _is_surely_finite(rows[span])

    if not all(run(copy, row_blocks(X), threads)):
        check_finite(rows, name, **checks)
    rows.flags.writeable = False
    return rows


def narrowed(rows: Any, dtype: np.dtype[Any]) -> Any:
    """Dense rows in another type if that holds every value exactly, or else as they are."""
    if not isinstance(rows, np.ndarray) or rows.dtype == dtype:
        return rows
    with np.errstate(all="ignore"):
        converted = rows.astype(dtype)
    return converted if np.array_equal(converted, rows, equal_nan=True) else rows


def as_kernel_array(X: Any, dtype: Any = None) -> Any:
    """A read-only, C-ordered view or copy: Numba would compile anew for any other kind of array."""
    X = np.ascontiguousarray(X, dtype)
    if X.dtype.char not in _KERNEL_TYPES or not X.dtype.isnative:
        X = X.astype(storage_type(X.dtype))
    X = X.view(_KERNEL_TYPES[X.dtype.char])
    X.setflags(write=False)
    return X


def rows_at(X: Any, which: Any) -> Any:
    """``X[which]`` for a slice or row numbers. ``take`` is far quicker, but would copy any other layout whole."""
    return X[which] if type(which) is slice or not X.flags.c_contiguous else X.take(which, axis=0)


def values_of(X: Any) -> Any:
    """The numbers in an array that ``as_kernel_array`` returned."""
    return X.view(np.float16) if X.dtype == np.uint16 else X


@lru_cache(32)
def sample_rows(count: int, size: int) -> Any:
    """Up to ``size`` ascending row numbers, one from each stretch of rows, at places that no period lines up with."""
    size = min(size, count)
    edges = np.arange(0, (size + 1) * count, count) // size
    numbers = edges[:-1] + (np.arange(size) ** 2 * 2654435761 >> 7) % (edges[1:] - edges[:-1])
    numbers.setflags(write=False)
    return numbers


def can_borrow(X: Any) -> bool:
    """Whether kernels can read an array where it is."""
    return isinstance(X, np.ndarray) and X.flags.c_contiguous and X.dtype.char in _KERNEL_TYPES and X.dtype.isnative


def row_blocks(X: Any, times: int = 1) -> list[slice]:
    """Runs of rows that fit the processor's cache, or so many times that."""
    return spans(X.shape[0], max(1, times * BLOCK_CELLS // X.shape[1]))


def dense_block(X: Any, span: slice) -> Any:
    """Some rows of an array, a sparse matrix or a tensor, as an array."""
    if is_tensor(X):
        block = X[span].detach().cpu()
        return (block.float() if str(X.dtype) == "torch.bfloat16" else block).numpy()
    return X[span].toarray() if is_sparse(X) else X[span]


def check_finite(
    X: Any,
    name: str,
    *,
    allow_nan: bool = False,
    first_row: int = 0,
    columns: Sequence[Any] | None = None,
    threads: int = 1,
) -> None:
    """Raise for the first NaN or infinity, naming its place. ``first_row`` is the number of X's first row."""
    if X.dtype.kind != "f":
        return
    if type(X) is np.ndarray and (
        _is_surely_finite(X)
        if X.size < 4 * BLOCK_CELLS or not X.flags.c_contiguous
        else all(run(lambda span: _is_surely_finite(X[span]), row_blocks(X, 2), threads))
    ):
        return
    if not isinstance(X, np.ndarray):
        bad = np.flatnonzero(np.isinf(X.data) if allow_nan else ~np.isfinite(X.data))
        if len(bad):
            row = np.searchsorted(X.indptr, bad[0], side="right") - 1
            raise _not_finite(name, X.data[bad[0]], first_row + row, describe_column(X.indices[bad[0]], columns))
        return
    for span in row_blocks(X):
        good = ~np.isinf(X[span]) if allow_nan else np.isfinite(X[span])
        if not good.all():
            row, column = np.argwhere(~good)[0]
            raise _not_finite(
                name, X[span][row, column], first_row + span.start + row, describe_column(column, columns)
            )


def _is_surely_finite(X: Any) -> bool:
    """The quickest test of many values is their sum of squares, in pieces too short for BLAS to start threads."""
    if X.size <= _PIECE:
        return X.itemsize > 2 and isfinite(np.vdot(X, X))
    if X.itemsize == 2 or not X.flags.forc or not X.flags.aligned or not X.dtype.isnative:
        return False
    values = X.ravel("K")
    pieces, rest = values[: len(values) // _PIECE * _PIECE].reshape(-1, _PIECE), values[-_PIECE:]
    with np.errstate(all="ignore"):
        return isfinite(np.vecdot(pieces, pieces).sum() + np.vdot(rest, rest))


def _not_finite(name: str, value: float, row: Any, column: str) -> ValueError:
    place = f"at row {row}, {column} (counting from 0)"
    if not np.isnan(value):
        return ValueError(f"Input {name} contains infinity {place}.")
    remedy = "" if name == "y" else ", or use metric='nan_euclidean' or 'gower', which accept gaps"
    return ValueError(f"Input {name} contains NaN {place}: the cell is missing or masked. Fill or drop it{remedy}.")


def check_k(k: Any, n_rows: int | None) -> int:
    """With None for the number of rows, any k from 1 up will do."""
    if type(k) is not int and (isinstance(k, bool) or not isinstance(k, Integral)):
        raise TypeError(f"k must be a whole number, got {k!r}.")
    if n_rows == 0:
        raise ValueError(
            "The index has no rows to find. Add some, or pass pad=True for an answer of infinite distances."
        )
    if not 1 <= int(k) <= (n_rows or int(k)):
        limits = "at least 1" if n_rows is None else f"between 1 and the number of rows ({n_rows})"
        raise ValueError(f"k must be {limits}, got {k}.")
    return int(k)


def as_radii(radius: Any, n_queries: int) -> Floats:
    radii: NDArray[Any] = as_array(radius, "radius").astype(np.float64, copy=False)
    if radii.shape not in ((), (1,), (n_queries,)):
        raise ValueError(f"radius must be one number, or one for each of the {n_queries} queries.")
    if np.isnan(radii).any():
        raise ValueError("radius must not be NaN.")
    return np.broadcast_to(radii, n_queries).copy()
