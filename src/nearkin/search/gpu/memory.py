"""Getting tables onto the device, and keeping work within its memory."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nearkin.search.inputs import check_finite, is_tensor, storage_type
from nearkin.search.threads import run, spans

_CHUNK_BYTES = 4 << 30
_STAGING_BYTES = 8 << 20
_MOST_UPLOADERS = 8  # enough to fill the bus
_KEPT_TYPES = (torch.uint8, torch.float16, torch.float32, torch.float64)


def device_type(X: Any) -> torch.dtype:
    """The type in which the device holds the values of an array or a tensor, losing none that float64 keeps."""
    if not is_tensor(X):
        return getattr(torch, "float16" if X.dtype == np.float16 else storage_type(X.dtype).name)
    if X.dtype in _KEPT_TYPES:
        return X.dtype
    return torch.float32 if X.element_size() <= 2 else torch.float64


def current_device(device: torch.device) -> Any:
    """Triton launches on the thread's current device. Under its interpreter there is none, which -1 stands for."""
    return torch.cuda.device(device if device.type == "cuda" else -1)


def upload(X: Any, device: torch.device, threads: int) -> Tensor:
    """A C-ordered copy of an array or a tensor on the device."""
    copy = torch.empty(X.shape, dtype=device_type(X), device=device)
    if is_tensor(X):
        return copy.copy_(X.detach())
    stream = torch.cuda.current_stream(device) if copy.is_cuda else None

    def send(span: slice) -> None:
        # PyTorch pools pinned memory. The copy blocks, so each thread takes the same buffer again.
        # The caller's inference mode does not reach other threads, and only in it may a tensor made there be written.
        # A new thread's current device is the first, on which a change of stream would open a context.
        with torch.inference_mode(), current_device(device), torch.cuda.stream(stream):
            staging = torch.empty(copy[span].shape, dtype=copy.dtype, device="cpu", pin_memory=copy.is_cuda)
            staging.numpy()[:] = X[span]
            copy[span].copy_(staging)

    rows_at_once = max(1, _STAGING_BYTES // (X.shape[1] * copy.element_size()))
    run(send, spans(len(X), rows_at_once), min(threads, _MOST_UPLOADERS))
    return copy


def require_finite(values: Tensor, name: str, first_row: int = 0) -> None:
    """Raise the CPU's error for the first NaN or infinity. Waits for the device."""
    if all(map(math.isfinite, torch.aminmax(values))):
        return
    row = int((values.amin(1).isfinite() & values.amax(1).isfinite()).byte().argmin())
    check_finite(values[row : row + 1].cpu().numpy(), name, first_row=first_row + row)


def in_chunks(task: Callable[[slice], None], count: int, bytes_each: int) -> None:
    """Call ``task`` on slices that cover ``range(count)``, halving their length while the device runs out of memory.

    Trying is surer than asking what is free, which other programs change and PyTorch's own limit does not show.
    """
    start, size = 0, max(1, _CHUNK_BYTES // bytes_each)
    while start < count:
        size = min(size, count - start)
        try:
            task(slice(start, start + size))
            start += size
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            size //= 2


@contextmanager
def needing(size: int, what: str, device: torch.device) -> Iterator[None]:
    """Turn a lack of device memory into an error that states the ``size`` in bytes that ``what`` needs."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise MemoryError(
            f"{what} needs about {size / 2**30:.3g} GiB of GPU memory, more than is free on {device}. "
            "Free some, pass less data or a narrower type such as float16, or use device='cpu'."
        ) from None
