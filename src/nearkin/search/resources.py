"""The processors and the memory that this process may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

_CGROUP_MOUNT, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
#: The variables with which a user limits a BLAS library alone, by threadpoolctl's name for the library.
_BLAS_VARIABLES = {"openblas": "OPENBLAS_NUM_THREADS", "mkl": "MKL_NUM_THREADS", "blis": "BLIS_NUM_THREADS"}


def core_count() -> int:
    """The cores that the affinity mask and a container's CPU quota allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return _core_count(allowed, os.environ.get("LOKY_MAX_CPU_COUNT"))


@lru_cache(1)
def _core_count(*_settings: object) -> int:
    """joblib reads several files, which takes longer than a small search. It is asked again if a setting changes."""
    import joblib

    return int(joblib.cpu_count())


def default_threads() -> int:
    """The cores, or ``OMP_NUM_THREADS`` if that is lower."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    is_limited = limit.isdecimal() and int(limit) > 0 and not _has_dask_environment()
    return min(core_count(), int(limit)) if is_limited else core_count()


def pool_limit() -> int:
    """The threads that the process's OpenMP and BLAS pools may use now, which is what ``threadpool_limits`` sets."""
    pools = _pools("sklearn" in sys.modules)
    if _has_dask_environment():
        # Pools that were loaded after a local cluster started have read its variables. In a worker, all have.
        return max((pool.num_threads for pool in pools), default=sys.maxsize)
    limits = [pool.num_threads for pool in pools if _BLAS_VARIABLES.get(pool.internal_api, "") not in os.environ]
    return min(limits, default=sys.maxsize)


@lru_cache(1)
def _pools(has_scikit_learn: bool) -> list[Any]:
    """Finding the pools takes milliseconds, so it is repeated only for the OpenMP that scikit-learn brings."""
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController().lib_controllers
    return [pool for pool in pools if getattr(pool, "threading_layer", None) not in ("disabled", "sequential")]


def _has_dask_environment() -> bool:
    """Whether the thread limits in the environment are those meant for Dask's workers.

    A local cluster passes them on by writing them into the environment of the process that starts it, where they stay.
    """
    if "distributed.nanny" not in sys.modules:
        return False
    variables = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    return bool(variables) and all(os.environ.get(name) == str(value) for name, value in variables.items())


def memory_limit() -> int:
    """The bytes that the machine, a container and ``ulimit -v`` allow."""
    if sys.platform == "win32":
        return sys.maxsize  # Windows promises no memory that it lacks, so an allocation fails at once
    import resource

    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), address_space, *_cgroup_memory_limits()]
    return min(limit for limit in limits if limit > 0)


def _cgroup_memory_limits() -> Iterator[int]:
    """The limits of the process's control group and of those above it, in version 1 or 2 of the interface."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError, ValueError):  # a container hides the groups above it; "max" is no limit
                        yield int((_CGROUP_MOUNT / controllers / folder / name).read_text())
