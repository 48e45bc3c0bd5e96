"""Exact search on an NVIDIA GPU, in Triton. Nothing here imports torch until an engine is opened.

    1. Rows and queries become shuffled, centred, low-precision points.                     placement
    2. A scan keeps the best score and the runner-up of each group of rows.                 filters, groups
    3. The farthest of k promising rows, measured exactly, gives a radius that holds k.     distances, exact
    4. No row inside that radius can score above a certain cut.                             bounds
    5. The rows under the cut are measured exactly, and ranked.                             groups, exact, ranking

A query with too many candidates goes down a ladder: float16 on tensor cores, the same with smaller groups, float32
direct differences, and last the exact distance to every row. All steps end in the same float64 kernel, so which
one served a query changes no bit of its answer.

Every launch states ``enable_fp_fusion``, as Triton warns otherwise.
"""

import os
import re
import shutil
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from nearkin.search import catalog
from nearkin.search.inputs import is_sparse
from nearkin.search.metric import Metric

if TYPE_CHECKING:
    from nearkin.search.gpu.engine import GpuEngine

_OLDEST_GPU = (8, 0)  # the compute capability from which Triton supports NVIDIA cards


def open_engine(X: Any, metric: Metric, device: str, threads: int = 1) -> "GpuEngine":
    """Copy the rows X, an array or a tensor, to ``device`` on up to ``threads`` threads, ready to be searched."""
    if not metric.kind.runs_on_gpu:
        served = catalog.names(lambda kind: kind.runs_on_gpu)
        raise ValueError(
            f"metric={metric.name!r} does not run on the GPU, which serves {', '.join(served)}. "
            "Choose one of those, or device='cpu'."
        )
    if not metric.is_compiled:
        raise ValueError("On the GPU, metric='mahalanobis' needs a positive semi-definite VI. Use device='cpu'.")
    refuse_sparse(X, "X")
    found = find_device(device)
    from nearkin.search.gpu.engine import GpuEngine

    return GpuEngine(X, metric, found, threads)


def refuse_sparse(X: Any, name: str) -> None:
    if is_sparse(X):
        raise TypeError(f"The GPU takes dense input only, but {name} is sparse. Use .toarray(), or device='cpu'.")


def find_device(device: str) -> Any:
    """The ``torch.device`` for "cuda" or "cuda:N", or an error that says what is missing."""
    match = re.fullmatch(r"cuda(?::([0-9]+))?", str(device))
    if not match:
        raise ValueError(f"device must be 'cpu', 'cuda' or a numbered GPU such as 'cuda:1'; got {device!r}.")
    if missing := [package for package in ("torch", "triton") if find_spec(package) is None]:
        raise ImportError(
            f"device={device!r} needs the gpu extra (not installed: {', '.join(missing)}). "
            "Install it with: pip install 'nearkin[gpu]'"
        )
    import torch

    if not torch.version.cuda:
        raise ValueError(
            f"device={device!r} needs an NVIDIA GPU and a CUDA build of PyTorch, "
            f"but torch {torch.__version__} was built without CUDA."
        )
    if not torch.cuda.is_available():
        raise ValueError(f"device={device!r} needs an NVIDIA GPU, but none was found. Check it with nvidia-smi.")
    number = int(match[1]) if match[1] else torch.cuda.current_device()
    if number >= (count := torch.cuda.device_count()):
        raise ValueError(f"device={device!r} does not exist: the last GPU here is 'cuda:{count - 1}'.")
    if torch.cuda.get_device_capability(number) < _OLDEST_GPU:
        raise ValueError(
            f"device={device!r} is a {torch.cuda.get_device_name(number)}, but Triton needs compute capability 8.0 "
            "(Ampere) or later."
        )
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise ValueError(
            f"device={device!r} needs a C compiler, with which Triton builds its launcher, but none was found. "
            "Install gcc or clang and Python's headers (python3-dev on Debian), or name a compiler in the variable CC."
        )
    return torch.device("cuda", number)
