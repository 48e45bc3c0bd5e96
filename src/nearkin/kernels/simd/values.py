"""Scalars and vectors, whose operators write LLVM instructions."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

BIT, INT8, INT16, INT32, INT64 = map(ir.IntType, (1, 8, 16, 32, 64))
FLOAT32, FLOAT64 = ir.FloatType(), ir.DoubleType()

#: The function being compiled. Numba compiles under a global lock, so there is one at a time.
now = SimpleNamespace(context=None, builder=None)


def _width(element: Any) -> int:
    return {FLOAT32: 32, FLOAT64: 64}.get(element) or element.width


def shaped(element: Any, lanes: int | None) -> Any:
    return element if lanes is None else ir.VectorType(element, lanes)


def _arithmetic(integer: str, floating: str = "", *, swap: bool = False) -> Callable[["Value", Any], "Value"]:
    def operator(self: "Value", other: Any) -> "Value":
        left, right = _alike(other, self) if swap else _alike(self, other)
        return Value(getattr(now.builder, floating if self.is_float else integer)(left.ir, right.ir))

    return operator


def _comparison(symbol: str) -> Callable[["Value", Any], Any]:
    def operator(self: "Value", other: Any) -> "Value":
        left, right = _alike(self, other)
        return Value(
            (now.builder.fcmp_ordered if self.is_float else now.builder.icmp_signed)(symbol, left.ir, right.ir)
        )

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
        return Value(getattr(now.builder, name)(self.ir, shaped(element, self.lanes)))

    def view(self, element: Any) -> "Value":
        """The same bits as lanes of another type."""
        lanes = self.lanes and self.lanes * _width(self.element) // _width(element)
        return Value(now.builder.bitcast(self.ir, shaped(element, lanes)))

    def repeat(self, lanes: int) -> "Value":
        single = now.builder.insert_element(ir.VectorType(self.element, 1)(ir.Undefined), self.ir, INT32(0))
        return Value(single).pick([0] * lanes)

    def pick(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """The given lanes of this vector followed by ``other``."""
        order = ir.VectorType(INT32, len(lanes))(list(lanes))
        return Value(now.builder.shuffle_vector(self.ir, (self if other is None else other).ir, order))

    def lane(self, lane: int) -> "Value":
        return Value(now.builder.extract_element(self.ir, INT32(lane)))

    def bits(self) -> "Value":
        """A comparison's lanes as the low bits of an int64."""
        return Value(now.builder.bitcast(self.ir, ir.IntType(self.lanes))).to(INT64, signed=False)

    def any(self) -> "Value":
        return self.bits() != 0

    def reduce(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine the lanes, whose number is a power of two, into a scalar."""
        if self.lanes == 1:
            return self.lane(0)
        half = self.lanes // 2
        return combine(self.pick(range(half)), self.pick(range(half, self.lanes))).reduce(combine)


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


def as_index(index: Any) -> Value:
    return index.to(INT64) if isinstance(index, Value) else constant(index, INT64)


def where(condition: Value, yes: Any, no: Any) -> Value:
    yes, no = (
        value.repeat(condition.lanes) if condition.lanes and not value.lanes else value for value in _alike(yes, no)
    )
    choice = now.builder.select(condition.ir, yes.ir, no.ir)
    choice.set_metadata("unpredictable", now.builder.module.add_metadata([]))  # or LLVM may turn it into a branch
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


def call(name: str, result: Any, arguments: Sequence[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return now.builder.call(cgutils.get_or_insert_function(now.builder.module, signature, name), arguments)


def apply(name: str, *operands: Any) -> Value:
    """One of LLVM's lane-by-lane functions, such as ``sqrt`` or ``ctpop``."""
    values = _alike(*operands)
    first = values[0]
    suffix = f"{f'v{first.lanes}' if first.lanes else ''}{'f' if first.is_float else 'i'}{_width(first.element)}"
    return Value(call(f"llvm.{name}.{suffix}", first.ir.type, [value.ir for value in values]))


def instruction(name: str, element: Any, *operands: Value) -> Value:
    """An LLVM function of one processor, whose result fills a register with lanes of ``element``."""
    lanes = operands[0].lanes * _width(operands[0].element) // _width(element)
    return Value(call(f"llvm.{name}", ir.VectorType(element, lanes), [operand.ir for operand in operands]))


def assembly(text: str, constraints: str, *operands: Value) -> Value:
    """Inline assembly without side effects, whose result has the type of its first operand."""
    binding.initialize_native_asmparser()
    signature = ir.FunctionType(operands[0].ir.type, [operand.ir.type for operand in operands])
    return Value(now.builder.asm(signature, text, constraints, [operand.ir for operand in operands], False))


def multiply_add(left: Value, right: Any, addend: Any) -> Value:
    """``left * right + addend``, fused where the processor can: for filters, never for an exact distance."""
    return apply("fmuladd", left, right, addend)


def trailing_zeros(mask: Value) -> Value:
    return Value(now.builder.cttz(mask.ir, BIT(1)))
