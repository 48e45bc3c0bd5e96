"""Each instruction set that this processor can run gives the same bits. ``python -m`` this module prints a digest."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features

from tests.search.cases import METRICS, indexes, table

#: Numba's name and features for each set. The lesser x86 sets differ from the widest in more than width.
TARGETS = {
    "portable": ("generic", ""),
    "AVX2": ("haswell", "+avx2,+fma"),
    "AVX2 with VNNI": ("haswell", "+avx2,+fma,+avxvnni"),
    "AVX-512 without VNNI": ("skylake-avx512", "+avx512f,+avx512bw,+avx512dq,+avx512vl"),
}


def digest():
    """Covers every kind of tile. The searchers must also agree with each other."""
    answers = hashlib.sha256()
    for case in ("euclidean", "manhattan", "chebyshev", "hamming", "minkowski-3"):
        for kind, width in (("gaussian", 7), ("corners", 131), ("binary", 1030)):
            X, Q = table(kind, 600, width, n_queries=13)
            searchers = indexes(X, case.partition("-")[0], trees=case == "euclidean", **METRICS[case])
            (found,) = {np.array(index.query(Q, 5)).tobytes() for _, index in searchers}
            answers.update(found)
    return answers.hexdigest()


@pytest.mark.parametrize("target", TARGETS)
def test_same_bits(target):
    name, features = TARGETS[target]
    if not set(features.split(",")) <= {"", *get_host_cpu_features().split(",")}:
        pytest.skip(f"this processor lacks {target}")
    from nearkin.kernels import instructions

    if target == "AVX2" and instructions.REGISTER_BITS == 256 and not instructions.HAS_VNNI:
        pytest.skip("all other tests run on this set")
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    command, root = [sys.executable, "-m", "tests.kernels.test_instructions"], Path(__file__).parents[2]
    assert subprocess.check_output(command, env=environment, cwd=root, text=True).strip() == digest()


if __name__ == "__main__":
    print(digest())
