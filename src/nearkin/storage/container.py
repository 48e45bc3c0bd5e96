"""The bytes of a model file: named arrays in safetensors' layout, the last of which is a checksum of all before it."""

import hashlib
import json
import math
import mmap
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

VERSION = 2

# Every version of the format starts with these bytes, after the header's length.
_OPENING = re.compile(rb'\{"__metadata__":\{"nearkin":"(\d{1,9})"')
_CHECKSUM_BYTES = 32
_PIECE = 1 << 24  # Ctrl-C is heard between pieces
_CACHED_PIECE = 1 << 18


def _type_name(dtype: np.dtype[Any]) -> str:
    return "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"


_TYPES = {_type_name(dtype): dtype for dtype in (np.dtype(f"<{code}") for code in "?bBhHiIqQefd")}


class ModelFileError(ValueError):
    """A file is no model file, or is cut short, damaged or from a newer release."""


def write_arrays(file: BinaryIO, arrays: Mapping[str, NDArray[Any]], version: int = VERSION) -> None:
    """Write arrays of numbers or booleans.

    safetensors' own writers are not used: one holds two more copies of the arrays, and the other opens the file
    itself and never syncs it.
    """
    # With the widest items first, each array starts at a multiple of its item size.
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    header = _header(
        {name: arrays[name] for name in names} | {"checksum": np.empty(_CHECKSUM_BYTES, np.uint8)}, version
    )
    checksum = hashlib.sha256(header)
    file.write(header)
    for name in names:
        data = np.ascontiguousarray(arrays[name], arrays[name].dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
        for start in range(0, len(data), _PIECE):
            checksum.update(data[start : start + _PIECE])
            file.write(data[start : start + _PIECE])
    file.write(checksum.digest())


def _header(arrays: Mapping[str, NDArray[Any]], version: int) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {"nearkin": str(version)}}
    start = 0
    for name, array in arrays.items():
        entries[name] = {
            "dtype": _type_name(array.dtype),
            "shape": array.shape,
            "data_offsets": [start, start + array.nbytes],
        }
        start += array.nbytes
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def read_arrays(path: str, *, is_mapped: bool = False) -> dict[str, NDArray[Any]]:
    """The arrays of a file whose version and checksum are right, without the checksum. Mapped ones are read-only."""
    with open(path, "rb") as file:
        _checked_version(file, path)
        size = file.seek(0, os.SEEK_END)
        if not _checksum_matches(file, size):
            raise ModelFileError(f"{path} is cut short or damaged: its checksum does not match. Copy or fit it again.")
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_mapped else None
    try:
        with safe_open(path, "numpy", backend="pread") as tensors:  # it checks the layout
            names = [name for name in tensors.offset_keys() if name != "checksum"]
            arrays = _views(mapped) if mapped else {name: tensors.get_tensor(name) for name in names}
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:  # or types that NumPy lacks
        raise ModelFileError(f"{path} is damaged: {error}") from error
    if any(is_hollow(array.shape, size) or array.dtype.kind not in "biuf" for array in arrays.values()):
        raise ModelFileError(f"{path} is damaged: an array has an impossible shape or type.")
    return arrays


def _views(content: mmap.mmap) -> dict[str, NDArray[Any]]:
    """safetensors itself would copy each array out of its map."""
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.ndarray(entry["shape"], _TYPES[entry["dtype"]], content, start + entry["data_offsets"][0])
        for name, entry in json.loads(content[8:start]).items()
        if name not in ("__metadata__", "checksum")
    }


def read_version(path: str) -> int:
    """The version of a file's format, which is one that this release reads."""
    with open(path, "rb") as file:
        return _checked_version(file, path)


def is_hollow(shape: Sequence[int], room: int) -> bool:
    """Whether a shape is far larger than the room it takes. An empty array is free, but a loop over it is not."""
    return math.prod(side for side in shape if side) > max(room, 1 << 20)


def _checked_version(file: BinaryIO, path: str) -> int:
    start = file.read(64)
    if not (opening := _OPENING.match(start, 8)):
        hint = " It looks like a pickle, which is never opened, as it could run code." if start[:1] == b"\x80" else ""
        raise ModelFileError(f"{path} is not a nearkin model file, or its start is cut or damaged.{hint}")
    if (version := int(opening[1])) > VERSION:
        raise ModelFileError(
            f"{path} was saved by a newer nearkin: its format version is {version}, and this release reads up to "
            f"version {VERSION}. Upgrade nearkin."
        )
    return version


def _checksum_matches(file: BinaryIO, size: int) -> bool:
    checksum, length = hashlib.sha256(), size - _CHECKSUM_BYTES
    file.seek(0)
    piece = memoryview(bytearray(_CACHED_PIECE))
    for start in range(0, length, _CACHED_PIECE):
        checksum.update(piece[: file.readinto(piece[: length - start])])  # type: ignore[attr-defined]
    return checksum.digest() == file.read()
