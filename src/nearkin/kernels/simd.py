"""Vectors as Python objects: operators on a ``Value`` write LLVM instructions into the kernel being compiled.

All LLVM plumbing is here. Integers are signed and wrap, ``>>`` shifts zeros in, and floating-point operations are
never fused or reordered unless ``multiply_add`` asks, so results are the same on every processor.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

BIT, INT8, INT16, INT32, INT64 = map(ir.IntType, (1, 8, 16, 32, 64))
FLOAT32, FLOAT64 = ir.FloatType(), ir.DoubleType()
STACK_ITEMS = 512

# The function being compiled. Numba compiles under a global lock, so one at a time.
_context: Any = None
_builder: Any = None


def _width(element: Any) -> int:
    return {FLOAT32: 32, FLOAT64: 64}.get(element) or element.width


def _shaped(element: Any, lanes: int | None) -> Any:
    return element if lanes is None else ir.VectorType(element, lanes)


def _arithmetic(integer: str, floating: str = "", *, swap: bool = False) -> Callable[["Value", Any], "Value"]:
    def operator(self: "Value", other: Any) -> "Value":
        left, right = _alike(other, self) if swap else _alike(self, other)
        return Value(getattr(_builder, floating if self.is_float else integer)(left.ir, right.ir))

    return operator


def _comparison(symbol: str) -> Callable[["Value", Any], Any]:
    def operator(self: "Value", other: Any) -> "Value":
        left, right = _alike(self, other)
        return Value((_builder.fcmp_ordered if self.is_float else _builder.icmp_signed)(symbol, left.ir, right.ir))

    return operator


class Value:
    """A scalar or a vector. Python numbers and scalars are broadcast to meet a vector."""

    def __init__(self, value: Any) -> None:
        self.ir = value
        self.lanes: Any = getattr(value.type, "count", None)
        self.element = value.type if self.lanes is None else value.type.element
        self.is_float = self.element in (FLOAT32, FLOAT64)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swap=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("A Value is not known at compile time: use when() or where().")

    def __abs__(self) -> "Value":
        return apply("fabs", self)

    def __invert__(self) -> "Value":
        return self ^ -1

    def shift_signed(self, bits: int) -> "Value":
        return _arithmetic("ashr")(self, bits)

    def to(self, element: Any, *, signed: bool = True) -> "Value":
        """Convert each lane's number to another type."""
        if element == self.element:
            return self
        wider, signed = _width(element) > _width(self.element), signed and self.element != BIT
        if element in (FLOAT32, FLOAT64):
            name = ("fpext" if wider else "fptrunc") if self.is_float else ("sitofp" if signed else "uitofp")
        else:
            name = "fptosi" if self.is_float else "trunc" if not wider else "sext" if signed else "zext"
        return Value(getattr(_builder, name)(self.ir, _shaped(element, self.lanes)))

    def view(self, element: Any) -> "Value":
        """The same bits as lanes of another type."""
        lanes = self.lanes and self.lanes * _width(self.element) // _width(element)
        return Value(_builder.bitcast(self.ir, _shaped(element, lanes)))

    def repeat(self, lanes: int) -> "Value":
        single = _builder.insert_element(ir.VectorType(self.element, 1)(ir.Undefined), self.ir, INT32(0))
        return Value(single).pick([0] * lanes)

    def pick(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """The given lanes of this vector followed by ``other``."""
        order = ir.VectorType(INT32, len(lanes))(list(lanes))
        return Value(_builder.shuffle_vector(self.ir, (self if other is None else other).ir, order))

    def lane(self, lane: int) -> "Value":
        return Value(_builder.extract_element(self.ir, INT32(lane)))

    def bits(self) -> "Value":
        """A comparison's lanes as the low bits of an int64."""
        return Value(_builder.bitcast(self.ir, ir.IntType(self.lanes))).to(INT64, signed=False)

    def any(self) -> "Value":
        return self.bits() != 0

    def reduce(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine the lanes, whose number is a power of two, into a scalar."""
        if self.lanes == 1:
            return self.lane(0)
        half = self.lanes // 2
        return combine(self.pick(range(half)), self.pick(range(half, self.lanes))).reduce(combine)


Integer = Annotated[Value, "int64"]
Real = Annotated[Value, "float64"]


def constant(number: Any, element: Any, lanes: int | None = None) -> Value:
    """A number in every lane, or a list with one for each."""
    if isinstance(number, list):
        return Value(ir.VectorType(element, len(number))(number))
    scalar = element(float(number) if element in (FLOAT32, FLOAT64) else int(number))
    return Value(scalar if lanes is None else ir.VectorType(element, lanes)([scalar] * lanes))


def _alike(*operands: Any) -> list[Value]:
    model = max((operand for operand in operands if isinstance(operand, Value)), key=lambda value: value.lanes or 0)
    values = [value if isinstance(value, Value) else constant(value, model.element, model.lanes) for value in operands]
    return [value if value.lanes == model.lanes else value.repeat(model.lanes) for value in values]


def _index(index: Any) -> Value:
    return index.to(INT64) if isinstance(index, Value) else constant(index, INT64)


def where(condition: Value, yes: Any, no: Any) -> Value:
    yes, no = (
        value.repeat(condition.lanes) if condition.lanes and not value.lanes else value for value in _alike(yes, no)
    )
    choice = _builder.select(condition.ir, yes.ir, no.ir)
    choice.set_metadata("unpredictable", _builder.module.add_metadata([]))  # or LLVM may turn it into a branch
    return Value(choice)


def minimum(left: Value, right: Any) -> Value:
    """The smaller in each lane; ``right`` if either is NaN."""
    return where(left < right, left, right)


def maximum(left: Value, right: Any) -> Value:
    """The larger in each lane; ``right`` if either is NaN."""
    return where(left > right, left, right)


def join(vectors: Sequence[Value]) -> Value:
    """Concatenate vectors of one size, whose number is a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    left, right = join(vectors[: len(vectors) // 2]), join(vectors[len(vectors) // 2 :])
    return left.pick(range(2 * left.lanes), right)


def _call(name: str, result: Any, arguments: Sequence[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return _builder.call(cgutils.get_or_insert_function(_builder.module, signature, name), arguments)


def apply(name: str, *operands: Any) -> Value:
    """One of LLVM's lane-by-lane functions, such as ``sqrt`` or ``ctpop``."""
    values = _alike(*operands)
    first = values[0]
    suffix = f"{f'v{first.lanes}' if first.lanes else ''}{'f' if first.is_float else 'i'}{_width(first.element)}"
    return Value(_call(f"llvm.{name}.{suffix}", first.ir.type, [value.ir for value in values]))


def instruction(name: str, element: Any, *operands: Value) -> Value:
    """An LLVM function of one processor, whose result fills a register with lanes of ``element``."""
    lanes = operands[0].lanes * _width(operands[0].element) // _width(element)
    return Value(_call(f"llvm.{name}", ir.VectorType(element, lanes), [operand.ir for operand in operands]))


def multiply_add(left: Value, right: Any, addend: Any) -> Value:
    """``left * right + addend``, fused where the processor can: for filters, never for an exact distance."""
    return apply("fmuladd", left, right, addend)


class Array:
    """A C-ordered array, indexed by the flat position. With NUMBA_BOUNDSCHECK=1 every access is checked."""

    def __init__(self, kind: Any, value: Any) -> None:
        assert kind.layout == "C"
        array = _context.make_array(kind)(_context, _builder, value)
        self._data, self.dtype = array.data, np.dtype(str(kind.dtype))
        self.size = Value(array.nitems)
        self.shape = [Value(extent) for extent in cgutils.unpack_tuple(_builder, array.shape)]
        self.element = _context.get_data_type(kind.dtype)

    def _address(self, index: Any, lanes: int | None) -> Any:
        index = _index(index)
        if config.BOUNDSCHECK:
            for end in (index, index + ((lanes or 1) - 1)):
                cgutils.do_boundscheck(_context, _builder, end.ir, self.size.ir)
        address = _builder.gep(self._data, [index.ir], inbounds=True)
        return _builder.bitcast(address, _shaped(self.element, lanes).as_pointer())

    def load(self, index: Any, lanes: int | None = None) -> Value:
        return Value(_builder.load(self._address(index, lanes), align=1))

    def store(self, index: Any, value: Value) -> None:
        _builder.store(value.ir, self._address(index, value.lanes), align=1)

    def line(self, number: Value) -> "Array":
        """One line of a table."""
        line, width = copy(self), self.shape[1]
        line.size, line.shape = width, [width]
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(_context, _builder, number.ir, self.shape[0].ir)
        line._data = _builder.gep(self._data, [(number * width).ir])
        return line

    def prefetch(self, index: Any) -> None:
        address = _builder.bitcast(_builder.gep(self._data, [_index(index).ir]), INT8.as_pointer())
        _call("llvm.prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(3), INT32(1)])


class Variable:
    """A value that changes inside ``loop`` or ``when``."""

    def __init__(self, value: Value) -> None:
        self._slot = cgutils.alloca_once(_builder, value.ir.type)
        self.value = value

    @property
    def value(self) -> Value:
        return Value(_builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        _builder.store(value.ir, self._slot)


def loop(start: Any, stop: Any, step: Any = 1, *, at_least_once: bool = False) -> Iterator[Value]:
    """A loop of the compiled code. The body of the Python ``for`` runs once."""
    index = Variable(_index(start))
    for _ in loop_while(lambda: index.value < _index(stop), at_least_once=at_least_once):
        yield (current := index.value)
        index.value = Value(_builder.add(current.ir, _index(step).ir, flags=["nsw"]))


def loop_while(condition: Callable[[], Value], *, at_least_once: bool = False) -> Iterator[None]:
    """A ``while`` loop of the compiled code."""
    test, body, end = (_builder.append_basic_block(name) for name in ("while.test", "while.body", "while.end"))
    _builder.branch(body if at_least_once else test)
    _builder.position_at_end(test)
    _keep_rolled(_builder.cbranch(condition().ir, body, end))
    _builder.position_at_end(body)
    yield
    _keep_rolled(_builder.branch(test))
    _builder.position_at_end(end)


def _keep_rolled(branch: Any) -> None:
    """Our loops are unrolled by hand. LLVM's unrolling would only spill registers and slow the compilation."""
    module = _builder.module
    option = module.add_metadata(["llvm.loop.unroll.disable"])
    identity = ir.values.MDValue(module, (), name=str(len(module.metadata)))
    identity.operands = (identity, option)
    branch.set_metadata("llvm.loop", identity)


@contextmanager
def when(condition: Value, *, rarely: bool = True) -> Iterator[None]:
    """A branch of the compiled code."""
    with _builder.if_then(condition.ir, likely=False if rarely else None):
        yield


def set_bits(mask: Value) -> Iterator[Value]:
    """A loop over the positions of a mask's set bits."""
    left = Variable(mask)
    for _ in loop(0, apply("ctpop", mask)):
        yield trailing_zeros(left.value)
        left.value &= left.value - 1


def trailing_zeros(mask: Value) -> Value:
    return Value(_builder.cttz(mask.ir, BIT(1)))


def _wrap(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return Array(kind, value)
    if isinstance(kind, types.BaseTuple):
        items = [_wrap(item, _builder.extract_value(value, position)) for position, item in enumerate(kind)]
        return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else items
    return Value(value).to(INT64) if isinstance(kind, types.Integer) else Value(value)


def emitted(function: Callable[..., Any]) -> Any:
    """Let kernels call a function that writes vector code.

    Its arguments arrive as ``Value``, ``Array`` or named tuples of those. Its return annotation, ``None``,
    ``Integer`` or ``Real``, says what the kernel gets back. Other such functions call it as ``.emit``.
    """
    result = {None: types.void, Integer: types.int64, Real: types.float64}[function.__annotations__["return"]]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        global _context, _builder
        _context, _builder = context, builder
        value = function(*_wrap(signature.args[0], arguments[0]))
        return context.get_dummy_value() if value is None else value.to(context.get_value_type(result)).ir

    def declare(_: Any, *arguments: Any) -> Any:
        return result(types.StarArgTuple.from_types(arguments)), generate

    declare.__name__ = function.__name__
    callee = intrinsic(declare)
    callee.emit = function
    return callee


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
    return Array(kind, _on_stack(kind, _context, _builder))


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
