"""Runs compiling jobs on all cores. Numba compiles for one target in a process, so each level needs its own workers."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

#: The module in this package, the function in it, and the function's arguments.
Job = tuple[str, str, list[Any]]

_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"
#: Each worker takes about half a gigabyte, and spends seconds on starting.
_MOST_WORKERS = 8


def compile(*, n_jobs: int | None = None, progress: bool = True) -> Path:
    """Compile the kernels that did not come with the install, so that no later program waits for one.

    They suit every processor with this one's level of instruction sets. So this can be a step in building an image.

    Parameters
    ----------
    n_jobs : int, optional
        Processes. By default, one for each core.
    progress : bool, default True
        Show a bar.

    Returns
    -------
    folder : Path
        Where the kernels are kept. ``NUMBA_CACHE_DIR`` chooses another place, here and when they are used.
    """
    from nearkin.compiling import manifest, workloads
    from nearkin.kernels import levels
    from nearkin.kernels.cache import Cache
    from nearkin.search.progress import showing, tracked
    from nearkin.search.threads import most_threads

    if (folder := Cache(levels.best_level, allocates=False).folder) is None:
        raise PermissionError("There is no folder in which kernels can be kept. Name one in NUMBA_CACHE_DIR.")
    jobs = [*manifest.jobs(), *workloads.jobs()]
    with showing("Compiling", progress):
        run_jobs(jobs, levels.USABLE.variables, most_threads(n_jobs), tracked(lambda: None, len(jobs)))
    return folder


def run_jobs(jobs: Sequence[Job], variables: Mapping[str, str], n_workers: int, on_done: Callable[[], None]) -> None:
    """Each worker takes the next job when it has finished one. ``variables`` are added to its environment."""
    waiting, command = list(jobs)[::-1], [sys.executable, "-c", _WORKER, *sys.path]

    def work(_: int) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            tempfile.TemporaryFile("w+", errors="replace") as errors,
            subprocess.Popen(command, env={**os.environ, **variables}, stderr=errors, **pipes) as worker,
            suppress(IndexError),  # no job is left
        ):
            assert worker.stdout
            while True:
                print(json.dumps(waiting.pop()), file=worker.stdin, flush=True)
                if not worker.stdout.readline():
                    waiting.clear()
                    errors.seek(0)
                    raise RuntimeError(f"Compiling failed:\n{errors.read()}")
                on_done()

    with ThreadPoolExecutor(n_workers := min(n_workers, _MOST_WORKERS)) as pool:
        try:
            list(pool.map(work, range(n_workers)))
        finally:
            waiting.clear()


def _serve() -> None:
    for line in sys.stdin:
        module, function, arguments = json.loads(line)
        getattr(import_module(f"{__package__}.{module}"), function)(*arguments)
        print(flush=True)
