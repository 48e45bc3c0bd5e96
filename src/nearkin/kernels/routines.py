"""Vector code that kernels call by its address.

A search is a loop that is the same for all metrics and codes, around a few steps that are not. If the loop held those
steps, it would be compiled again for each combination. So each step is a routine, which is compiled once for its own
code, or for its own metric and type, and the loop is compiled once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import intrinsic

from nearkin.kernels.jit import kernel
from nearkin.kernels.simd import emitted

INTEGER, REAL, BOOLEAN = types.int64, types.float64, types.boolean


def array_of(dtype: Any, n_axes: int = 1, *, is_read_only: bool = False) -> Any:
    return types.Array(from_dtype(np.dtype(dtype)), n_axes, "C", readonly=is_read_only)


def tuple_of(named: type | None, *fields: Any) -> Any:
    """The type of a named tuple, or with None of a plain one."""
    return types.BaseTuple.from_types(fields, named)


class Routine:
    """``function`` takes some classes, which select its code, and then the arguments that ``call`` passes.

    A kernel runs it as ``call(address, (arguments...))``, and the types of those are checked as the kernel is compiled.
    """

    def __init__(self, function: Callable[..., None], argument_types: tuple[Any, ...]) -> None:
        self.function, self._types = function, types.Tuple(argument_types)
        self.compiled: dict[tuple[type, ...], Any] = {}
        self._addresses: dict[tuple[type, ...], int] = {}
        self.call = intrinsic(lambda _, address, arguments: (types.void(INTEGER, self._types), self._emit_call))

    def address(self, *classes: type) -> int:
        if not (address := self._addresses.get(classes)):
            compiled = self.compile(classes)
            address = self._addresses[classes] = compiled.library.get_pointer_to_function(
                compiled.fndesc.llvm_func_name
            )
        return int(address)

    def compile(self, classes: tuple[type, ...]) -> Any:
        return self.compiled.get(classes) or self.compiled.setdefault(classes, self._compile(classes))

    def _compile(self, classes: tuple[type, ...]) -> Any:
        @emitted
        def body(arguments: list[Any]) -> None:
            self.function(*classes, *arguments)

        def entry(arguments: Any) -> None:
            body(arguments)

        entry.__module__ = self.function.__module__
        entry.__name__ = entry.__qualname__ = "_".join([self.function.__name__, *(each.__name__ for each in classes)])
        dispatcher = kernel(entry, no_cpython_wrapper=True)
        dispatcher.compile((self._types,))
        return dispatcher.overloads[(self._types,)]

    def _emit_call(self, context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention = context.call_conv
        pointer = ir.PointerType(convention.get_function_type(types.void, (self._types,)))
        callee = builder.inttoptr(arguments[0], pointer)
        passed = _essentials(context, builder, self._types, arguments[1])
        status, _ = convention.call_function(builder, callee, types.void, (self._types,), [passed])
        with builder.if_then(status.is_error, likely=False):  # only a bounds check can fail
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()


def _essentials(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A value with the fields of its arrays that vector code never reads left undefined. A call then skips those."""
    if isinstance(kind, types.Array):
        model = context.data_model_manager[kind]
        for field in ("meminfo", "parent", "itemsize", "strides"):
            value = model.set(builder, value, model.get(builder, value, field).type(ir.Undefined), field)
    for position, item in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        essential = _essentials(context, builder, item, builder.extract_value(value, position))
        value = builder.insert_value(value, essential, position)
    return value


def routine(*argument_types: Any) -> Callable[[Callable[..., None]], Routine]:
    return lambda function: Routine(function, argument_types)
