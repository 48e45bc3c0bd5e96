"""One thread pool for the whole process.

Kernels are serial and release the GIL. Numba's own ``prange`` is not used, as it survives neither a fork nor
callers on several threads.
"""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from numbers import Integral
from queue import SimpleQueue
from typing import Any, TypeVar

from nearkin.search import progress, resources

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 1024
_task = threading.local()


class _Helper(threading.Thread):
    """A thread of the pool. ``ThreadPoolExecutor`` takes four times as long to hand over work and hear back."""

    def __init__(self) -> None:
        super().__init__(name="nearkin", daemon=True)
        self._inbox: SimpleQueue[tuple[Callable[[], None], threading.Lock]] = SimpleQueue()
        self.working = threading.Lock()
        self.start()

    def offer(self, work: Callable[[], None]) -> threading.Lock:
        """Whoever takes the lock that this returns has either called the work off, or waited for its end."""
        turn = threading.Lock()
        self._inbox.put((work, turn))
        return turn

    def run(self) -> None:
        while True:
            work, turn = self._inbox.get()
            if is_wanted := turn.acquire(blocking=False):
                with self.working:
                    work()
            del work  # it holds the caller's arrays
            _idle.append(self)
            if is_wanted:
                turn.release()


_idle: list[_Helper] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _idle_helper() -> _Helper:
    try:
        return _idle.pop()
    except IndexError:
        return _Helper()


@atexit.register
def _let_helpers_finish() -> None:
    """An interrupted job can leave a helper inside a kernel, whose code the interpreter is about to free."""
    for thread in threading.enumerate():
        if isinstance(thread, _Helper):
            with thread.working:
                pass


def most_threads(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` stands for: -1 is all cores, -2 all but one; None obeys OMP_NUM_THREADS."""
    if n_jobs is None:
        return resources.default_threads()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, got {n_jobs!r}.")
    return min(int(n_jobs), _MOST_THREADS) if n_jobs > 0 else max(1, resources.core_count() + 1 + int(n_jobs))


def thread_count(n_jobs: int | None) -> int:
    """The threads for work that starts now: with ``n_jobs=None``, no more than ``threadpool_limits`` allows."""
    return min(most_threads(None), resources.pool_limit()) if n_jobs is None else most_threads(n_jobs)


def obeying_limits(n_jobs: int | None, work: Callable[..., Result], *arguments: Any) -> Result:
    """Do work that was planned for ``most_threads(n_jobs)`` on no more than ``thread_count(n_jobs)``.

    The limit is read only where the work is about to wake a thread, as reading it would slow a small search.
    """
    _task.obeys_limits = n_jobs is None
    try:
        return work(*arguments)
    finally:
        _task.obeys_limits = False


class Lock:
    """A lock that a forked child finds open, whichever of the parent's threads held it."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()


class _AbandonedError(Exception):
    """Another task of the same job failed or was interrupted."""


def checkpoint() -> None:
    """Leave a long task early if its job has been interrupted. Call it between kernels."""
    if getattr(_task, "failures", None):
        raise _AbandonedError


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into slices of at most ``size``."""
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def run_tracked(task: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """``run``, for the main work of a call: it fills the present stage of a progress bar."""
    return run(progress.tracked(task, len(items)), items, threads)


def run(task: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """``[task(item) for item in items]`` on up to ``threads`` threads, of which the caller's is one."""
    if threads > 1 and len(items) > 1 and getattr(_task, "obeys_limits", False):
        threads = min(threads, resources.pool_limit())
    if threads == 1 or len(items) <= 1:
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(range(len(items)))[::-1]
    failures: list[BaseException] = []

    def take() -> int | None:
        try:
            return None if failures else waiting.pop()
        except IndexError:
            return None

    def work() -> None:
        outer, _task.failures = getattr(_task, "failures", None), failures
        try:
            while (position := take()) is not None:
                results[position] = task(items[position])
        except BaseException as failure:
            failures.append(failure)
        finally:
            _task.failures = outer

    try:
        turns = [_idle_helper().offer(work) for _ in range(min(threads, len(items)) - 1)]
        work()
        for turn in turns:
            turn.acquire()
    except BaseException as interrupt:
        failures.append(interrupt)
    if failures:
        raise failures[0]
    return results
