"""The common kernels, listed in common.json as a name with its argument types or, for a routine, its classes.

``make manifest`` records the list. It is the same for every level, and compiling from it runs no kernel. So one machine
can compile for processors that it could not imitate.
"""

import json
import re
import sys
from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numba import types

from nearkin.compiling.ahead import Job
from nearkin.kernels import codes
from nearkin.kernels.cache import Cache
from nearkin.kernels.routines import Routine, array_of, tuple_of

PATH = Path(__file__).with_name("common.json")

#: Stands for the codes of byte products, which differ between levels.
_BYTES = "byte products"
_BYTE_CODES = tuple(dict.fromkeys(map(codes.byte_products, (1, codes.MOST_COLUMNS))))
#: These kernels hold one large subroutine, which a worker compiles once for all of them.
_TOGETHER = ("nearkin.kernels.join", "nearkin.kernels.sieve", "nearkin.kernels.skip")


def jobs() -> list[Job]:
    """A job for each module of kernels, the longest first."""

    def group_of(entry: list[Any]) -> str:
        return "" if (module := entry[0].partition(":")[0]) in _TOGETHER else str(module)

    entries = sorted(json.loads(PATH.read_bytes()), key=group_of)
    return [("manifest", "compile_entries", list(group)) for _, group in groupby(entries, group_of)]


def compile_entries(*entries: list[Any]) -> None:
    for (name, arguments), byte_code in product(entries, _BYTE_CODES):
        if isinstance(compiled := resolve_name(name), Routine):
            compiled.compile(tuple(_class(argument, byte_code) for argument in arguments))
        else:
            compiled.compile(tuple(_type(argument, byte_code) for argument in arguments))


def loaded() -> list[list[Any]]:
    """The entries of all kernels that this process has run."""
    entries = {json.dumps(entry) for name in list(sys.modules) if name.startswith("nearkin.") for entry in _of(name)}
    return [json.loads(entry) for entry in sorted(entries)]


def _of(module: str) -> Iterator[list[Any]]:
    for name, value in vars(sys.modules[module]).items():
        if isinstance(value, Routine) and value.function.__module__ == module:
            yield from ([f"{module}:{name}", list(map(_class_name, classes))] for classes in value.compiled)
        elif isinstance(getattr(value, "_cache", None), Cache) and value.__module__ == module:
            yield from ([f"{module}:{name}", list(map(_text, signature))] for signature in value.signatures)


def _class_name(value: type) -> str:
    return _BYTES if value in _BYTE_CODES else f"{value.__module__}:{value.__name__}"


def _class(name: str, byte_code: type) -> Any:
    return byte_code if name == _BYTES else resolve_name(name)


def _text(kind: Any) -> Any:
    """A scalar is ``"int64"`` and an array ``"const float32[2]"``. A tuple is its class or None, and its fields."""
    if isinstance(kind, types.Array):
        assert kind.layout == "C"
        return f"{'' if kind.mutable else 'const '}{kind.dtype}[{kind.ndim}]"
    if isinstance(kind, types.BaseTuple):
        return [_class_name(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else None, *map(_text, kind)]
    return str(kind)


def _type(text: Any, byte_code: type) -> Any:
    if isinstance(text, list):
        return tuple_of(text[0] and _class(text[0], byte_code), *(_type(field, byte_code) for field in text[1:]))
    if array := re.fullmatch(r"(const )?(\w+)\[(\d)\]", text):
        return array_of(array[2], int(array[3]), is_read_only=bool(array[1]))
    return types.boolean if text == "bool" else getattr(types, text)
