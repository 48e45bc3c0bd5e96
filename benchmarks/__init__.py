"""Benchmarks beside the peers. Run one with ``python -m benchmarks.NAME``."""

import os

# Some machines hold OpenBLAS to older kernels, which would halve the speed of the peers. It reads these as it loads.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
