"""A progress bar for one long call. Work is cut into stages, and a stage's tasks each fill an equal share of it.

The bar belongs to the calling thread. Without one, all of this does nothing.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

Task = TypeVar("Task", bound=Callable[..., Any])

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_NOTHING = nullcontext()


class _Current(threading.local):
    bar: Any = None
    #: The share of the bar that the present stage covers, and how much of that no task or inner stage has taken.
    size = left = 0.0


_current = _Current()


def showing(description: str, is_shown: bool) -> AbstractContextManager[None]:
    """Show a bar on standard error. It is plain text, which a notebook draws without any widget."""
    return _showing(description) if is_shown else _NOTHING


@contextmanager
def _showing(description: str) -> Iterator[None]:
    from tqdm import tqdm

    outer = vars(_current).copy()
    with tqdm(desc=description, total=1.0, bar_format=_FORMAT, miniters=0, smoothing=0) as bar:
        _current.bar, _current.size, _current.left = bar, 1.0, 1.0
        try:
            yield
            _advance(bar, 1.0)
        finally:
            vars(_current).clear()
            vars(_current).update(outer)


def stage(share: float) -> AbstractContextManager[None]:
    """A share of the present stage."""
    return _NOTHING if _current.bar is None else _stage(share)


@contextmanager
def _stage(share: float) -> Iterator[None]:
    size, left = _current.size, _current.left
    _current.size = _current.left = taken = min(left, share * size)
    try:
        yield
        _advance(_current.bar, _current.left)
    finally:
        _current.size, _current.left = size, left - taken


def tracked(task: Task, n_calls: int) -> Task:
    """A task whose calls, from any thread, fill what is left of the present stage."""
    if (bar := _current.bar) is None:
        return task
    step, _current.left = _current.left / max(1, n_calls), 0.0

    def advancing(*arguments: Any) -> Any:
        result = task(*arguments)
        _advance(bar, step)
        return result

    return advancing  # type: ignore[return-value]


def counted(n_steps: int) -> Iterator[int]:
    """``range(n_steps)``, whose steps fill what is left of the present stage."""
    return map(tracked(int, n_steps), range(n_steps))


def _advance(bar: Any, step: float) -> None:
    with bar.get_lock():
        bar.update(min(step, 1 - bar.n))
