import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.kernels.collectors import Collector, accept, finish
from nearkin.kernels.jit import kernel

pytestmark = pytest.mark.bounds

KEYS = {
    "spread": lambda rng, size: rng.normal(size=size),
    "few values": lambda rng, size: rng.integers(4, size=size) * 1.0,
    "equal": lambda rng, size: np.ones(size),
    "last digits": lambda rng, size: np.append(1 + rng.integers(size, size=size - 1) * 2.0**-52, 1e9),
    "infinite": lambda rng, size: rng.choice([-np.inf, 0.5, 2, np.inf], size),
    "all scales": lambda rng, size: 10 ** rng.uniform(-300, 300, size),
    "falling": lambda rng, size: -np.arange(size * 1.0),
}


@kernel
def offer(collector, keys, rows):
    for position in range(len(keys)):
        accept(collector, 0, keys[position], rows[position])


@pytest.mark.parametrize("kind", KEYS)
def test_keeps_the_first_pairs_in_order(kind):
    rng = np.random.default_rng(0)
    for size in (1, 7, 8, 9, 31, 32, 33, 64, 65, 97, 300, 1025, 5000):
        keys, rows = KEYS[kind](rng, size), rng.permutation(size)
        order = np.lexsort((rows, keys))
        for k in {0, 1, min(size, 32), min(size, 33), size // 3 + 1, size}:
            collector = Collector.empty(1, k, capacity=size)
            offer(collector, keys, rows)
            finish(collector)
            count = k or size
            assert collector.counts[0] == count
            assert_array_equal(collector.rows[0, :count], rows[order[:count]])
            assert_array_equal(collector.distances[0, :count], keys[order[:count]])
