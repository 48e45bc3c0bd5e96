"""The one way in which Numba is called: serial kernels that release the GIL, cached on disk where possible.

Only this module, ``cache`` and ``routines`` use Numba's private interfaces. tests/kernels/test_jit.py guards them.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from nearkin.kernels.cache import Cache

if numba.config.DISABLE_JIT:
    raise ImportError(
        "nearkin cannot search with NUMBA_DISABLE_JIT=1: its kernels are vector code that exists only once it is "
        "compiled. Unset the variable for this program."
    )

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and pays for no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
PINNED_AFTER = 3  # calls


def kernel(function: Function | None = None, **options: Any) -> Any:
    """Compile a function that Python calls. ``options`` go to ``numba.njit``; ``_nrt=True`` lets it allocate."""
    if function is None:
        return lambda function: kernel(function, **options)
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    dispatcher._cache = Cache(function, allocates=options.get("_nrt", False))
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
