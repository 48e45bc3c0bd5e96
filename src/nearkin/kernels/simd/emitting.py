"""The bridge from a Numba kernel to a function that writes vector code."""

from collections.abc import Callable
from typing import Annotated, Any

from numba import types
from numba.extending import intrinsic

from nearkin.kernels.simd.arrays import Array
from nearkin.kernels.simd.values import INT64, Value, now

Integer = Annotated[Value, "int64"]
Real = Annotated[Value, "float64"]


def _wrap(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return Array(kind, value)
    if isinstance(kind, types.BaseTuple):
        items = [_wrap(item, now.builder.extract_value(value, position)) for position, item in enumerate(kind)]
        return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else items
    return Value(value).to(INT64) if isinstance(kind, types.Integer) else Value(value)


def emitted(function: Callable[..., Any]) -> Any:
    """Let kernels call a function that writes vector code.

    Its arguments arrive as ``Value``, ``Array`` or named tuples of those. Its return annotation, ``None``,
    ``Integer`` or ``Real``, says what the kernel gets back. Other such functions call it as ``.emit``.
    """
    result = {None: types.void, Integer: types.int64, Real: types.float64}[function.__annotations__["return"]]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        now.context, now.builder = context, builder
        value = function(*_wrap(signature.args[0], arguments[0]))
        return context.get_dummy_value() if value is None else value.to(context.get_value_type(result)).ir

    def declare(_: Any, *arguments: Any) -> Any:
        return result(types.StarArgTuple.from_types(arguments)), generate

    declare.__name__ = function.__name__
    callee = intrinsic(declare)
    callee.emit = function
    return callee
