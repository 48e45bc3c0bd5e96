"""Everything that differs between processors: AVX-512, AVX2, and portable 128-bit vectors for the rest.

Each function has the same result on all of them. ``NUMBA_CPU_NAME`` and ``NUMBA_CPU_FEATURES`` select a lesser set.
"""

from llvmlite.binding import llvm_version_info
from numba import config
from numba.core.codegen import get_host_cpu_features

from nearkin.kernels.simd import INT8, INT16, INT32, INT64, Value, apply, constant, instruction

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")

REGISTER_BITS = 512 if "+avx512bw" in _FEATURES else 256 if "+avx2" in _FEATURES else 128
#: Whether one instruction adds products of bytes into 32 bits.
HAS_VNNI = {512: "+avx512vnni", 256: "+avxvnni"}.get(REGISTER_BITS) in _FEATURES
#: Whether a table look-up counts bits faster than ``ctpop`` does.
COUNTS_BY_TABLE = REGISTER_BITS > 128 and "+avx512vpopcntdq" not in _FEATURES
#: A tile of scores is this many queries by this many registers of rows, which all but fills the register file:
#: AVX2 has 16 registers, AVX-512 and Arm 32. The encoder needs at least eight rows of 64-bit words in a tile.
TILE_QUERIES, TILE_REGISTERS = 6, 2 if REGISTER_BITS == 256 else 4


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


def add_byte_products(total: Value, unsigned: Value, signed: Value) -> Value:
    """Add four products of bytes to each int32 lane. Needs VNNI."""
    return _vnni("vpdpbusd", total, unsigned.view(INT8), signed.view(INT8))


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


def byte_quads(counts: Value) -> Value:
    """The sum of four unsigned bytes in each int32 lane."""
    return word_pairs(byte_products(counts, constant(1, INT8, counts.lanes)))


def byte_gaps(left: Value, right: Value) -> Value:
    """The absolute differences of unsigned bytes."""
    left, right = left.view(INT8), right.view(INT8)
    return apply("umax", left, right) - apply("umin", left, right)


def sum_of_byte_gaps(left: Value, right: Value) -> Value:
    """The sum of eight absolute differences of unsigned bytes in each int64 lane."""
    if REGISTER_BITS > 128:
        return instruction(_x86("psad.bw", "psad.bw"), INT64, left.view(INT8), right.view(INT8))
    sums = byte_gaps(left, right)
    for element in (INT16, INT32, INT64):
        low, high = _halves(sums.view(element), element.width // 2, signed=False)
        sums = low + high
    return sums


def count_nibble_bits(nibbles: Value) -> Value:
    """The set bits of each byte, all of which are below 16. Needs COUNTS_BY_TABLE."""
    nibbles = nibbles.view(INT8)
    table = constant([(lane % 16).bit_count() for lane in range(nibbles.lanes)], INT8)
    return instruction(_x86("pshuf.b", "pshuf.b"), INT8, table, nibbles)
