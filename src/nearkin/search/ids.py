"""The names of rows. Ids are an int64 array, or an object array of strings."""

import sys
from functools import cached_property
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.search.results import Integers

Ids = NDArray[Any]

_MOST_ID = np.iinfo(np.int64).max
#: Up to so many numbers are found by comparing with all of them, which needs no table.
_MOST_COMPARED = 4096


def as_ids(values: Any, name: str) -> Ids:
    """One id or any collection of them, as a flat array. It may share the caller's memory."""
    if isinstance(values, str | Integral):
        values = [values]
    elif isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step)
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has a masked cell, which is no id.")
    if hasattr(values, "__array__"):
        array = np.asarray(values)
    elif isinstance(values, bytes) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must be whole numbers or strings, got {values!r}.")
    else:
        array = np.fromiter(values, object)  # NumPy would turn the numbers in a mixed list into strings
    if array.ndim > 1:
        raise ValueError(f"{name} must be one flat list of ids, but has shape {array.shape}.")
    if array.dtype.kind == "i" or (array.dtype.kind == "u" and array.max(initial=0) <= _MOST_ID):
        return np.ascontiguousarray(array, np.int64)
    return _from_objects(array.reshape(-1).tolist() if array.dtype.kind not in "Mm" else list(array), name)


def _from_objects(values: list[Any], name: str) -> Ids:
    types = set(map(type, values))
    if all(issubclass(kind, Integral) and kind is not bool for kind in types):
        try:
            return np.fromiter(map(int, values), np.int64, len(values))
        except OverflowError:
            raise ValueError(f"{name} has {max(values, key=abs)}, which does not fit 64 bits. Use strings.") from None
    if all(issubclass(kind, str) for kind in types):
        return np.fromiter(values if types == {str} else map(str.__str__, values), object, len(values))
    odd = next((value for value in values if isinstance(value, bool) or not isinstance(value, str | Integral)), "")
    found = "both" if isinstance(odd, str) else repr(odd)
    raise TypeError(f"{name} must be all whole numbers or all strings, but has {found}.")


def check_same_type(ids: Ids, own: np.dtype[Any], name: str) -> None:
    if len(ids) and ids.dtype != own:
        kind = "strings" if own.kind == "O" else "whole numbers"
        raise TypeError(f"The ids of this index are {kind}, but {name} has {shown(ids, 0)}.")


def check_distinct(ids: Ids, name: str) -> None:
    if len(ids) > 1 and len(repeats := np.flatnonzero(Lookup(ids).find(ids) != np.arange(len(ids)))):
        raise ValueError(f"{name} has the id {shown(ids, repeats[0])} more than once.")


def shown(ids: Ids, position: Any) -> str:
    return repr(ids.item(position))


class Lookup:
    """Finds ids among some others. Its table is made when it is first needed."""

    def __init__(self, ids: Ids | range) -> None:
        self._ids = ids

    def find(self, wanted: Ids) -> Integers:
        """Each id's position, or -1. Where an id repeats, it is one of its positions."""
        ids = self._ids
        if isinstance(ids, range):
            if len(wanted) and ids.start <= wanted.min() and wanted.max() < ids.stop:
                return wanted - ids.start if ids.start else wanted
            return np.where((ids.start <= wanted) & (wanted < ids.stop), wanted - ids.start, -1)
        if ids.dtype == object:
            return np.fromiter(map(self._by_string.get, wanted.tolist(), repeat(-1)), np.int64, len(wanted))
        if len(wanted) * len(ids) <= _MOST_COMPARED:
            are_equal = wanted[:, None] == ids
            return np.where(are_equal.any(axis=1), are_equal.argmax(axis=1), -1)
        from nearkin.kernels.lookup import find_positions

        find_positions(_read_only(ids), self._slots, _read_only(wanted), positions := np.empty(len(wanted), np.int64))
        return positions

    def build(self) -> None:
        if not isinstance(self._ids, range):
            _ = self._by_string if self._ids.dtype == object else self._slots

    @property
    def nbytes(self) -> int:
        return sum(sys.getsizeof(vars(self)[table]) for table in ("_by_string", "_slots") if table in vars(self))

    @cached_property
    def _by_string(self) -> dict[str, int]:
        return dict(zip(self._ids, range(len(self._ids)), strict=True))  # type: ignore[arg-type]

    @cached_property
    def _slots(self) -> Any:
        from nearkin.kernels.lookup import fill_slots

        slots = np.full(2 * len(self._ids) + 1, -1, np.int32 if len(self._ids) < 2**30 else np.int64)
        fill_slots(_read_only(self._ids), slots)
        return slots


def _read_only(numbers: Any) -> Integers:
    """Numba would compile anew for an array that may be written."""
    view = numbers.view()
    view.setflags(write=False)
    return view
