"""A bitonic sorting network for int32 keys. It takes no branch on the data, so it mispredicts none."""

from nearkin.kernels.simd import INT64, Array, Value, Variable, apply, constant, loop, maximum, minimum, when

#: The keys that are sorted in registers.
BLOCK = 32


def _exchanged(keys: Value, flips: int) -> Value:
    """Order each lane with the one whose number differs in the bits ``flips``."""
    partners = keys.pick([lane ^ flips for lane in range(keys.lanes)])
    larger = [lane + keys.lanes * (lane > lane ^ flips) for lane in range(keys.lanes)]
    return minimum(keys, partners).pick(larger, maximum(keys, partners))


def _merged(keys: Value, size: int) -> Value:
    """Sort each run of ``size`` lanes, which rises and then falls, or the reverse."""
    return keys if size == 1 else _merged(_exchanged(keys, size // 2), size // 2)


def sorted_lanes(keys: Value, size: int) -> Value:
    """Sort each run of ``size`` lanes."""
    return keys if size == 1 else _merged(_exchanged(sorted_lanes(keys, size // 2), size - 1), size // 2)


def sort_blocks(keys: Array, count: Value) -> None:
    """Sort ``count`` keys, a multiple of BLOCK. The keys that a power of two would add count as infinite."""

    def exchange(flips: Value, order: range) -> None:
        for first in loop(0, count, 8):
            partner = first ^ flips
            with when((first < partner) & (partner < count), rarely=False):
                own, other = keys.load(first, 8), keys.load(partner, 8).pick(order)
                keys.store(first, minimum(own, other))
                keys.store(partner, maximum(own, other).pick(order))

    for first in loop(0, count, BLOCK):
        keys.store(first, sorted_lanes(keys.load(first, BLOCK), BLOCK))
    size = Variable(constant(BLOCK, INT64))
    for level in loop(0, bit_length(count // BLOCK - 1)):
        exchange(2 * size.value - 8, range(7, -1, -1))
        for halving in loop(1, level + 1):
            exchange(size.value >> halving, range(8))
        for first in loop(0, count, BLOCK):
            keys.store(first, _merged(keys.load(first, BLOCK), BLOCK))
        size.value *= 2


def bit_length(number: Value) -> Value:
    """As ``int.bit_length``, for a number below 2³²."""
    for shift in (1, 2, 4, 8, 16):
        number |= number >> shift
    return apply("ctpop", number)
