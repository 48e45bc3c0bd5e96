import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.kernels.jit import kernel
from nearkin.kernels.select import arrange

pytestmark = pytest.mark.bounds

PATTERNS = {
    "random": lambda count, rng: rng.random(count),
    "sorted": lambda count, _: np.arange(count),
    "reversed": lambda count, _: -np.arange(count),
    "equal": lambda count, _: np.zeros(count),
    "sawtooth": lambda count, _: np.arange(count) % 8,
    "infinite": lambda count, rng: np.where(rng.random(count) < 0.5, np.inf, 1),
}


@kernel
def run_arrange(keys, rows, start, stop, low, high):
    arrange(keys, rows, start, stop, low, high)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_arrange_agrees_with_a_full_sort(pattern):
    rng = np.random.default_rng(0)
    for count in (1, 2, 11, 12, 65, 300, 5000, 200_000):
        given = PATTERNS[pattern](count, rng).astype(float)
        order = np.argsort(given, kind="stable")
        for low, high in ((0, count), (0, count // 3 + 1), (count // 2, count // 2 + 1), (count - 1, count)):
            keys, rows = given.copy(), np.arange(count)
            run_arrange(keys, rows, 0, count, low, high)
            assert_array_equal(rows[low:high], order[low:high])
            assert_array_equal(np.sort(rows[:low]), np.sort(order[:low]))
            assert_array_equal(keys, given[rows])
