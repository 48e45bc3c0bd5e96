"""Arrays as vector code reads them, and scratch on the stack."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from nearkin.kernels.simd.values import INT8, INT32, INT64, Value, as_index, call, now, shaped

STACK_ITEMS = 512
_CACHE_LINE = 64


class Array:
    """A C-ordered array, indexed by the flat position. With NUMBA_BOUNDSCHECK=1 every access is checked."""

    def __init__(self, kind: Any, value: Any) -> None:
        assert kind.layout == "C"
        array = now.context.make_array(kind)(now.context, now.builder, value)
        self._data, self.dtype = array.data, np.dtype(str(kind.dtype))
        self.size = Value(array.nitems)
        self.shape = [Value(extent) for extent in cgutils.unpack_tuple(now.builder, array.shape)]
        self.element = now.context.get_data_type(kind.dtype)

    def _address(self, index: Any, lanes: int | None) -> Any:
        index = as_index(index)
        if config.BOUNDSCHECK:
            for end in (index, index + ((lanes or 1) - 1)):
                cgutils.do_boundscheck(now.context, now.builder, end.ir, self.size.ir)
        address = now.builder.gep(self._data, [index.ir], inbounds=True)
        return now.builder.bitcast(address, shaped(self.element, lanes).as_pointer())

    def load(self, index: Any, lanes: int | None = None) -> Value:
        return Value(now.builder.load(self._address(index, lanes), align=1))

    def store(self, index: Any, value: Value) -> None:
        now.builder.store(value.ir, self._address(index, value.lanes), align=1)

    def line(self, number: Value) -> "Array":
        """One line of a table."""
        line, width = copy(self), self.shape[1]
        line.size, line.shape = width, [width]
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(now.context, now.builder, number.ir, self.shape[0].ir)
        line._data = now.builder.gep(self._data, [(number * width).ir])
        return line

    def view(self, dtype: Any) -> "Array":
        """The same memory as items of another type, as NumPy would view it."""
        view, dtype = copy(self), np.dtype(dtype)
        view.dtype, view.element = dtype, now.context.get_data_type(from_dtype(dtype))
        view._data = now.builder.bitcast(self._data, view.element.as_pointer())
        view.size, length = (count * self.dtype.itemsize // dtype.itemsize for count in (self.size, self.shape[-1]))
        view.shape = [*self.shape[:-1], length]
        return view

    def prefetch(self, index: Any) -> None:
        address = now.builder.bitcast(now.builder.gep(self._data, [as_index(index).ir]), INT8.as_pointer())
        call("llvm.prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(3), INT32(1)])


def _flat_array(kind: Any, context: Any, builder: Any, data: Any, length: Any) -> Any:
    array, size = context.make_array(kind)(context, builder), INT64(kind.dtype.bitwidth // 8)
    context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


def _on_stack(kind: Any, context: Any, builder: Any, *_: Any) -> Any:
    data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=STACK_ITEMS)
    return _flat_array(kind, context, builder, data, INT64(STACK_ITEMS))


@intrinsic
def stack(_: Any, dtype: Any) -> Any:
    """``stack(np.float64)``: a scratch array of STACK_ITEMS that lives as long as the calling function."""
    kind = types.Array(dtype.dtype, 1, "C")
    return kind(dtype), partial(_on_stack, kind)


def scratch(dtype: Any) -> Array:
    """``stack``, for a function that writes vector code."""
    kind = types.Array(from_dtype(np.dtype(dtype)), 1, "C")
    return Array(kind, _on_stack(kind, now.context, now.builder))


@contextmanager
def scratch_of(dtype: Any, length: Value) -> Iterator[Array]:
    """``scratch`` of a length that is not known at compile time, which lives as long as the ``with`` block."""
    kind, mark = types.Array(from_dtype(np.dtype(dtype)), 1, "C"), call("llvm.stacksave.p0", INT8.as_pointer(), [])
    data = now.builder.alloca(now.context.get_data_type(kind.dtype), size=length.ir)
    data.align = _CACHE_LINE
    yield Array(kind, _flat_array(kind, now.context, now.builder, data, length.ir))
    call("llvm.stackrestore.p0", ir.VoidType(), [mark])


@intrinsic
def line(_: Any, table: Any, number: Any) -> Any:
    """``table[number]``, without the slicing machinery, which is slow to compile."""
    kind = types.Array(table.dtype, 1, "C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        height, width = cgutils.unpack_tuple(builder, array.shape)
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(context, builder, arguments[1], height)
        return _flat_array(kind, context, builder, builder.gep(array.data, [builder.mul(arguments[1], width)]), width)

    return kind(table, types.int64), generate
