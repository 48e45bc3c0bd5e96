"""Python values as JSON and plain arrays, and back.

JSON's own scalars and lists stand for themselves. Any other value is an object with one key, which names its type.
"""

import datetime
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.search.inputs import is_sparse, is_tensor
from nearkin.storage import models
from nearkin.storage.container import is_hollow

_JSON_SCALARS = (type(None), bool, int, str)
_TIME_TYPE = re.compile(r"(datetime|timedelta)64(\[[A-Za-z]{1,2}\])?")
_NUMBER_TYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")


class Encoder:
    """Turns a value into JSON, and gathers its arrays under the names that the JSON gives them."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}

    def encode(self, value: Any, place: str) -> Any:
        """``place`` names the value in the error, if it cannot be stored."""
        if type(value) in _JSON_SCALARS or isinstance(value, str):
            return value
        if isinstance(value, np.generic) and not isinstance(value, bytes):
            return self._scalar(value, place)
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, list | range):
            return self._items(value, place)
        if type(value) is tuple:
            return {"tuple": self._items(value, place)}
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(key, place), self.encode(value[key], f"{place}.{key}")] for key in value]}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, datetime.date):
            return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        if is_sparse(value):
            rows = value.tocsr()
            return {"sparse": self._items([list(rows.shape), rows.data, rows.indices, rows.indptr], place)}
        if hasattr(value, "__array__"):
            return self._array_like(value, place)
        name, fields = models.take_apart(value, place)
        return {"model": [name, {key: self.encode(field, place) for key, field in fields.items()}]}

    def _items(self, values: Iterable[Any], place: str) -> list[Any]:
        return [self.encode(value, place) for value in values]

    def _scalar(self, value: np.generic, place: str) -> Any:
        if value.dtype.kind in "Mm":
            return {"scalar": [value.dtype.name, int(value.astype(np.int64))]}
        return {"scalar": [_number_type(value.dtype, place), self.encode(value.item(), place)]}

    def _array_like(self, value: Any, place: str) -> Any:
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": self._items([value.filled(0), np.ma.getmaskarray(value)], place)}
        array = np.asarray(value.cpu() if is_tensor(value) else value)
        if hasattr(value, "keys") and array.ndim == 1 and all(isinstance(key, str) for key in value.index):
            return self.encode(dict(value), place)  # a pandas Series of weights by name
        if array.dtype.kind == "O":
            return {"objects": [list(array.shape), self._items(array.flat, place)]}
        if array.dtype.kind in "Mm":
            return {"times": [array.dtype.name, self.encode(array.astype(np.int64), place)]}
        if array.dtype.kind in "US":
            characters = np.ascontiguousarray(array, array.dtype.newbyteorder("="))[..., None]
            return {"text": self.encode(characters.view(np.uint32 if array.dtype.kind == "U" else np.uint8), place)}
        _number_type(array.dtype, place)
        name = str(len(self.arrays))
        self.arrays[name] = array
        return {"array": name}


def _number_type(dtype: np.dtype[Any], place: str) -> str:
    if not _NUMBER_TYPE.fullmatch(dtype.name):
        raise TypeError(f"Cannot save {place}: a model file holds no values of type {dtype}.")
    return dtype.name


class Decoder:
    """Undoes ``Encoder``, for JSON and arrays that may have been made up by anyone."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], device: str) -> None:
        self.unused, self.device = dict(arrays), device
        #: Given a model's class name and its fields, it gives the fields in their present form.
        self.upgrade: Callable[[str, dict[str, Any]], dict[str, Any]] = lambda name, fields: fields

    def decode(self, node: Any, may_be_mapped: bool = False) -> Any:
        """Only the rows of an index stay in a mapped file. All other arrays are copied out of it."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        match kind, content:
            case "float", "nan" | "inf" | "-inf":
                return float(content)
            case "tuple", list():
                return tuple(self.decode(content))
            case "dict", list():
                return dict(self.decode(content))
            case "bytes", str():
                return bytes.fromhex(content)
            case "date" | "datetime", str():
                return (datetime.date if kind == "date" else datetime.datetime).fromisoformat(content)
            case "scalar", [str(dtype), value] if _NUMBER_TYPE.fullmatch(dtype) or _TIME_TYPE.fullmatch(dtype):
                return np.array(self.decode(value), dtype).reshape(())[()]
            case "array", str() if content in self.unused:
                array = self.unused.pop(content)  # each is used once, so that memory stays in step with the file's size
                if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
                    return array.view(np.uint8) != 0
                return array if may_be_mapped or array.flags.writeable else array.copy()
            case "objects", [list(shape), list(items)]:
                objects = np.fromiter(self.decode(items), object, len(items)).reshape(shape)
                if not is_hollow(objects.shape, len(items)):
                    return objects
            case "times", [str(dtype), ticks] if _TIME_TYPE.fullmatch(dtype):
                return self.decode(ticks).astype(dtype)
            case "text", _:
                return _text(self.decode(content))
            case "masked", [data, mask]:
                return np.ma.MaskedArray(self.decode(data), self.decode(mask))
            case "sparse", [_, _, _, _]:
                return _sparse(*self.decode(content))
            case "model", [str(name), dict(fields)]:
                decoded = {key: self.decode(field, (name, key) == ("Index", "rows")) for key, field in fields.items()}
                return models.rebuild(name, self.upgrade(name, decoded), self.device)
        raise ValueError(f"a value of type {kind[:40]!r} is unknown or malformed")


def _text(characters: NDArray[Any]) -> NDArray[Any]:
    if characters.dtype not in (np.uint8, np.uint32) or int(characters.max(initial=0)) > sys.maxunicode:
        raise ValueError("a text array holds numbers that are no characters")
    kind = "S" if characters.dtype == np.uint8 else "U"
    return characters.view(f"{kind}{characters.shape[-1]}")[..., 0]


def _sparse(shape: list[int], data: NDArray[Any], columns: NDArray[Any], starts: NDArray[Any]) -> Any:
    from scipy.sparse import csr_array

    # SciPy's compiled loops trust these arrays, and its own check skips a matrix that claims to be empty.
    n_rows, n_columns = shape
    if not (
        columns.dtype.kind == starts.dtype.kind == "i"
        and starts.shape == (n_rows + 1,)
        and data.shape == columns.shape == (starts[-1],)
        and starts[0] == 0
        and (starts[1:] >= starts[:-1]).all()
        and ((columns >= 0) & (columns < n_columns)).all()
    ):
        raise ValueError("a sparse matrix has impossible row starts or column numbers")
    return csr_array((data, columns, starts), shape=(n_rows, n_columns))
