"""Compiled kernels on disk: those that came with the install, and those that were compiled since.

Each specialisation is one checksummed file, whose name holds all that its code depends on. Numba's own store numbers
its files through an index with no lock, so two processes can swap each other's code. It also notices edits only to the
file that defines a kernel, and ties code to one model of processor.
"""

import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler import CompileResult

from nearkin.kernels import instructions, levels

#: The build hook fills this folder. A checkout has none.
PRECOMPILED = Path(__file__).parent / "precompiled"
SUFFIX = ".nbc"
_CHECKSUM_BYTES = 32


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


@cache
def _sources(folder: Path) -> bytes:
    return _digest(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py"))))


@cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(
            "nearkin is compiling for this kind of search. That takes a few seconds, once; "
            "`nearkin compile` does it all ahead of time.",
            file=sys.stderr,
        )


class Cache(NullCache):
    """Stands in for Numba's cache of one function."""

    def __init__(self, function: Any, *, allocates: bool) -> None:
        self._function, self._allocates = function, allocates
        self._name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"

    @cached_property
    def folder(self) -> Path | None:
        """Where Numba would cache the function, or None if no place can be written."""
        with suppress(RuntimeError):
            return Path(CompileResultCacheImpl(self._function).locator.get_cache_path())
        return None

    @cached_property
    def _version(self) -> str:
        sources = _sources(Path(__file__).parent) + _sources(Path(self._function.__code__.co_filename).parent)
        return _digest(sources + f"{numba.__version__} {llvmlite.__version__}".encode()).hex()[:12]

    def _file_name(self, signature: Any, context: Any, level: levels.Level | None) -> str:
        system, *processor = context.codegen().magic_tuple()
        key = signature, system, level or processor, instructions.CHOICES, bool(numba.config.BOUNDSCHECK)
        return f"{self._name}-{self._version}-{_digest(repr(key).encode()).hex()[:20]}{SUFFIX}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._allocates:  # loading the compiler takes a third of a second, and only such a kernel needs it
            context.refresh()
        for_level, own = (self._file_name(signature, context, level) for level in (levels.USABLE, levels.TARGET))
        stored = _read(PRECOMPILED / for_level) or (self.folder and _read(self.folder / for_level))
        if stored := stored or (self.folder and _read(self.folder / own)):
            return CompileResult._rebuild(context, *stored)
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not (folder := self.folder) or compiled.library.has_dynamic_globals:
            return
        content, draft = serialize.dumps(compiled._reduce()), folder / f"{self._name}-{uuid.uuid4().hex}.tmp"
        with suppress(OSError):  # a full disk costs the next process a compilation, nothing more
            folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_digest(content) + content)
                os.replace(draft, folder / self._file_name(signature, compiled.target_context, levels.TARGET))
            finally:
                draft.unlink()
        with suppress(OSError):
            for stale in set(folder.glob(f"{self._name}-*{SUFFIX}")) - set(folder.glob(f"*-{self._version}-*")):
                stale.unlink()


def _read(path: Path) -> Any:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return pickle.loads(payload) if checksum == _digest(payload) else None
