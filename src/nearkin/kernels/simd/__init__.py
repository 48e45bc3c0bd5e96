"""Vectors as Python objects: operators on a ``Value`` write LLVM instructions into the kernel being compiled.

All LLVM plumbing is here. Integers are signed and wrap, ``>>`` shifts zeros in, and floating-point operations are
never fused or reordered unless ``multiply_add`` asks, so results are the same on every processor.
"""

from nearkin.kernels.simd.arrays import STACK_ITEMS, Array, line, scratch, scratch_of, stack
from nearkin.kernels.simd.emitting import Integer, Real, emitted
from nearkin.kernels.simd.flow import Variable, loop, loop_while, set_bits, when
from nearkin.kernels.simd.values import (
    BIT,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    Value,
    apply,
    assembly,
    constant,
    instruction,
    join,
    maximum,
    minimum,
    multiply_add,
    trailing_zeros,
    where,
)

__all__ = [
    "BIT",
    "FLOAT32",
    "FLOAT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "STACK_ITEMS",
    "Array",
    "Integer",
    "Real",
    "Value",
    "Variable",
    "apply",
    "assembly",
    "constant",
    "emitted",
    "instruction",
    "join",
    "line",
    "loop",
    "loop_while",
    "maximum",
    "minimum",
    "multiply_add",
    "scratch",
    "scratch_of",
    "set_bits",
    "stack",
    "trailing_zeros",
    "when",
    "where",
]
