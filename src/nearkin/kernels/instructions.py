"""Everything that differs between processors: AVX-512, AVX2, Arm's dot products, and portable 128-bit vectors.

Each function has the same result on all of them. ``NUMBA_CPU_NAME`` and ``NUMBA_CPU_FEATURES`` select a lesser set.
"""

import platform

from llvmlite.binding import llvm_version_info
from numba import config
from numba.core.codegen import get_host_cpu_features
from numpy._core._multiarray_umath import __cpu_features__  # on Arm, LLVM does not know the host's features

from nearkin.kernels.simd import INT8, INT16, INT32, INT64, Value, apply, assembly, constant, instruction

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")

REGISTER_BITS = 512 if "+avx512bw" in _FEATURES else 256 if "+avx2" in _FEATURES else 128
#: Whether Arm's ``sdot`` and ``udot`` are there.
HAS_ARM_DOT = platform.machine().lower() in ("aarch64", "arm64") and bool(
    __cpu_features__["ASIMDDP"] if config.CPU_FEATURES is None else "+dotprod" in _FEATURES
)
#: Whether one x86 instruction adds products of bytes into 32 bits.
HAS_VNNI = {512: "+avx512vnni", 256: "+avxvnni"}.get(REGISTER_BITS) in _FEATURES
#: Whether a table look-up counts bits faster than ``ctpop`` does.
COUNTS_BY_TABLE = REGISTER_BITS > 128 and "+avx512vpopcntdq" not in _FEATURES
#: A tile of scores is this many queries by this many registers of rows, which all but fills the register file:
#: AVX2 has 16 registers, AVX-512 and Arm 32. The encoder needs at least eight rows of 64-bit words in a tile.
TILE_QUERIES, TILE_REGISTERS = 6, 2 if REGISTER_BITS == 256 else 4
#: All else here follows from these.
CHOICES = REGISTER_BITS, HAS_ARM_DOT, HAS_VNNI, COUNTS_BY_TABLE
#: The lanes in which absolute differences of bytes are summed.
GAP_SUM = INT32 if HAS_ARM_DOT else INT64


def _arm_dot(name: str, total: Value, left: Value, right: Value) -> Value:
    """It is assembly, because LLVM refuses the instruction on a processor that it does not recognise."""
    return assembly(f".arch_extension dotprod\n{name} $0.4s, $2.16b, $3.16b", "=w,0,w,w", total, left, right)


def _x86(avx2: str, avx512: str) -> str:
    return f"x86.avx512.{avx512}.512" if REGISTER_BITS == 512 else f"x86.avx2.{avx2}"


def _vnni(name: str, total: Value, left: Value, right: Value) -> Value:
    if llvm_version_info[0] < 22:
        left, right = left.view(INT32), right.view(INT32)
    return instruction(f"x86.avx512.{name}.{REGISTER_BITS}", INT32, total, left, right)


def _halves(lanes: Value, bits: int, *, signed: bool) -> tuple[Value, Value]:
    if signed:
        return (lanes << bits).shift_signed(bits), lanes.shift_signed(bits)
    return lanes & ((1 << bits) - 1), lanes >> bits


def add_byte_products(total: Value, rows: Value, signed: Value) -> Value:
    """Add four products of bytes to each int32 lane. ``rows`` are unsigned with VNNI, and signed with Arm's dot."""
    if HAS_ARM_DOT:
        return _arm_dot("sdot", total, rows.view(INT8), signed.view(INT8))
    return _vnni("vpdpbusd", total, rows.view(INT8), signed.view(INT8))


def byte_products(unsigned: Value, signed: Value) -> Value:
    """The sum of two products of bytes in each int16 lane, which it must fit."""
    if REGISTER_BITS > 128:
        return instruction(_x86("pmadd.ub.sw", "pmaddubs.w"), INT16, unsigned.view(INT8), signed.view(INT8))
    left, right = _halves(unsigned.view(INT16), 8, signed=False), _halves(signed.view(INT16), 8, signed=True)
    return left[0] * right[0] + left[1] * right[1]


def add_word_products(total: Value, left: Value, right: Value) -> Value:
    """Add two products of int16 to each int32 lane."""
    left, right = left.view(INT16), right.view(INT16)
    if HAS_VNNI:
        return _vnni("vpdpwssd", total, left, right)
    if REGISTER_BITS > 128:
        return total + instruction(_x86("pmadd.wd", "pmaddw.d"), INT32, left, right)
    products = left.to(INT32) * right.to(INT32)
    return total + (products.pick(range(0, products.lanes, 2)) + products.pick(range(1, products.lanes, 2)))


def word_pairs(words: Value) -> Value:
    """The sum of two int16 in each int32 lane."""
    return add_word_products(constant(0, INT32, words.lanes // 2), words, constant(1, INT16, words.lanes))


def add_byte_quads(total: Value, counts: Value) -> Value:
    """Add four unsigned bytes to each int32 lane."""
    ones = constant(1, INT8, counts.lanes)
    return _arm_dot("udot", total, counts, ones) if HAS_ARM_DOT else total + word_pairs(byte_products(counts, ones))


def byte_quads(counts: Value) -> Value:
    return add_byte_quads(constant(0, INT32, counts.lanes // 4), counts)


def byte_gaps(left: Value, right: Value) -> Value:
    """The absolute differences of unsigned bytes."""
    left, right = left.view(INT8), right.view(INT8)
    return apply("umax", left, right) - apply("umin", left, right)


def add_byte_gaps(total: Value, left: Value, right: Value) -> Value:
    """Add to each GAP_SUM lane the absolute differences of its unsigned bytes."""
    if HAS_ARM_DOT:
        return add_byte_quads(total, byte_gaps(left, right))
    if REGISTER_BITS > 128:
        return total + instruction(_x86("psad.bw", "psad.bw"), INT64, left.view(INT8), right.view(INT8))
    sums = byte_gaps(left, right)
    for element in (INT16, INT32, INT64):
        low, high = _halves(sums.view(element), element.width // 2, signed=False)
        sums = low + high
    return total + sums


def add_bit_counts(total: Value, bits: Value) -> Value:
    """Add to each int32 lane the number of its set bits."""
    return add_byte_quads(total, apply("ctpop", bits.view(INT8))) if HAS_ARM_DOT else total + apply("ctpop", bits)


def count_nibble_bits(nibbles: Value) -> Value:
    """The set bits of each byte, all of which are below 16. Needs COUNTS_BY_TABLE."""
    nibbles = nibbles.view(INT8)
    table = constant([(lane % 16).bit_count() for lane in range(nibbles.lanes)], INT8)
    return instruction(_x86("pshuf.b", "pshuf.b"), INT8, table, nibbles)
