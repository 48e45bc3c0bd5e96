"""A hash table of whole numbers. Its slots hold their positions, or -1, and there are more slots than numbers."""

from typing import Any

import numpy as np

from nearkin.kernels.jit import helper, kernel

_MULTIPLIER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@helper
def _slot_of(keys: Any, slots: Any, key: int) -> int:
    """The slot that holds a key's position, or the empty one where it belongs."""
    mixed = np.uint64(key) * _MULTIPLIER
    slot = ((mixed ^ mixed >> _HALF) * _MULTIPLIER >> _HALF) * np.uint64(len(slots)) >> _HALF
    while slots[slot] >= 0 and keys[np.uint64(slots[slot])] != key:
        slot = np.uint64(0) if slot + np.uint64(1) == np.uint64(len(slots)) else slot + np.uint64(1)
    return slot  # type: ignore[return-value]


@kernel
def fill_slots(keys: Any, slots: Any) -> None:
    for position in range(len(keys)):
        slots[_slot_of(keys, slots, keys[position])] = position


@kernel
def find_positions(keys: Any, slots: Any, wanted: Any, positions: Any) -> None:
    for place in range(len(wanted)):
        positions[place] = slots[_slot_of(keys, slots, wanted[place])]
