"""The one way in which Numba is called: serial kernels that release the GIL, cached on disk where possible.

Only this module uses Numba's private interfaces, and tests/kernels/test_jit.py guards each use.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import FunctionCache

from nearkin.kernels.instructions import HAS_ARM_DOT

if numba.config.DISABLE_JIT:
    raise ImportError(
        "nearkin cannot search with NUMBA_DISABLE_JIT=1: its kernels are vector code that exists only once it is "
        "compiled. Unset the variable for this program."
    )

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and pays for no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
PINNED_AFTER = 3  # calls


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


_SOURCES = _digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


class _Files:
    """One checksummed file for each compiled specialisation.

    Numba's own store numbers its files through an index with no lock, so two processes can swap each other's code,
    and it notices edits only to the file that defines a kernel, not to what the kernel calls.
    """

    def __init__(self, folder: str, function: Any) -> None:
        self.folder = Path(folder)
        self.name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self.source = Path(function.__code__.co_filename)

    def _version(self) -> str:
        return _digest(_SOURCES + self.source.read_bytes() + numba.__version__.encode()).hex()[:12]

    def _path(self, key: Any) -> Path:
        specialisation = _digest(repr((key, bool(numba.config.BOUNDSCHECK), HAS_ARM_DOT)).encode()).hex()[:20]
        return self.folder / f"{self.name}-{self._version()}-{specialisation}.nbc"

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(content[32:]) if content[:32] == _digest(content[32:]) else None

    def save(self, key: Any, compiled: Any) -> None:
        content = serialize.dumps(compiled)
        draft = self.folder / f"{self.name}-{uuid.uuid4().hex}.tmp"
        with suppress(OSError):  # a full disk costs the next process a compilation, nothing more
            try:
                draft.write_bytes(_digest(content) + content)
                os.replace(draft, self._path(key))
            finally:
                draft.unlink()
        with suppress(OSError):
            for stale in set(self.folder.glob(f"{self.name}-*.nbc")) - set(self.folder.glob(f"*-{self._version()}-*")):
                stale.unlink()


class _Cache(FunctionCache):
    def __init__(self, function: Any, *, allocates: bool) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, function)
        self._allocates = allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._allocates:
            return super().load_overload(signature, context)
        return self._load_overload(signature, context)  # spares a third of a second of loading the compiler

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # Numba makes the folder again if it has vanished, and raises if it cannot
            super().save_overload(signature, compiled)


def kernel(function: Function | None = None, **options: Any) -> Any:
    """Compile a function that Python calls. ``options`` go to ``numba.njit``; ``_nrt=True`` lets it allocate."""
    if function is None:
        return lambda function: kernel(function, **options)
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        dispatcher._cache = _Cache(function, allocates=options.get("_nrt", False))
    return dispatcher


class _Pin:
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._calls = dispatcher, 0
        self._compiled: Any = None
        self.call: Callable[..., Any] = self._look_up

    def _look_up(self, *arguments: Any) -> Any:
        result = self._dispatcher(*arguments)
        self._calls += 1
        if self._calls >= PINNED_AFTER or numba.config.BOUNDSCHECK:
            compiled = self._dispatcher.get_overload(tuple(map(numba.typeof, arguments)))
            if self._compiled not in (None, compiled):
                raise TypeError(f"The arguments of {self._dispatcher.__name__} changed their types.")
            self._compiled, self.call = compiled, self.call if numba.config.BOUNDSCHECK else compiled
        return result


_pins: dict[Any, _Pin] = {}


def pinned(dispatcher: Any, *kinds: Any) -> _Pin:
    """A kernel, as ``.call``, for callers whose arguments have the same types whenever ``kinds`` are the same.

    Numba takes longer to look up the types of nested tuples than a small search takes. So after a few calls, which
    show that the look-up will repay, the compiled code is called directly. With bounds checks on, the types are
    checked at every call instead.
    """
    return _pins.get((dispatcher, kinds)) or _pins.setdefault((dispatcher, kinds), _Pin(dispatcher))


def _callee(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS, no_cpython_wrapper=True, **options)(function)
    template = dispatcher.get_call_template  # as it is, it compiles the function again for each constant argument
    dispatcher.get_call_template = lambda types, named: template(tuple(map(numba.types.unliteral, types)), named)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and inline it there."""
    return _callee(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """A helper that is too large to inline."""
    return _callee(function)
