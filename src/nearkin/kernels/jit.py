"""The one way in which Numba is called: serial kernels that release the GIL, cached on disk where possible."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
_DIGEST = _SOURCES.hexdigest()

# Without Numba's runtime a kernel cannot allocate, and pays for no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _Cache(FunctionCache):
    """Numba's disk cache, made to notice a changed callee and to survive damage, races and a full disk."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _DIGEST, bool(numba.config.BOUNDSCHECK)


def kernel(function: Function | None = None, **options: Any) -> Any:
    """Compile a function that Python calls. ``options`` go to ``numba.njit``; ``_nrt=True`` lets it allocate."""
    if function is None:
        return lambda function: kernel(function, **options)
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        dispatcher._cache = _Cache(function)
    return dispatcher


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))
