"""Levels of instruction sets. Code that is compiled for a level runs on every processor that has its features."""

import platform
from typing import NamedTuple

from numba import config
from numba.core.codegen import get_host_cpu_features

from nearkin.kernels import instructions


class Level(NamedTuple):
    name: str
    processor: str  #: LLVM's name for the plainest processor of the level
    features: tuple[str, ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        """The environment of a process that compiles for this level."""
        return {"NUMBA_CPU_NAME": self.processor, "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in self.features)}


_V2 = ("cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_X86 = (
    Level("x86-64", "generic"),
    Level("x86-64-v3", "x86-64-v3", _V3),
    Level("x86-64-v3-vnni", "x86-64-v3", (*_V3, "avxvnni")),
    Level("x86-64-v4", "x86-64-v4", _V4),
    Level("x86-64-v4-vnni", "x86-64-v4", (*_V4, "avx512vnni")),
    Level("x86-64-v4-vnni-popcnt", "x86-64-v4", (*_V4, "avx512vnni", "avx512vpopcntdq")),
)
_ARM = (Level("arm64", "generic"), Level("arm64-dot", "generic", ("dotprod",)))
_BY_MACHINE = {"x86_64": _X86, "amd64": _X86, "aarch64": _ARM, "arm64": _ARM}

#: The levels of this kind of machine, from the plainest up.
LEVELS = _BY_MACHINE.get(platform.machine().lower(), (Level("portable", "generic"),))


def best_level(features: set[str]) -> Level:
    return next(level for level in reversed(LEVELS) if features.issuperset(level.features))


def _usable_features() -> set[str]:
    """Those that the processor has, and that Numba's settings do not rule out."""
    host = set(get_host_cpu_features().split(","))
    enabled = host if config.CPU_FEATURES is None else host & set(config.CPU_FEATURES.split(","))
    return {name[1:] for name in enabled if name.startswith("+")} | ({"dotprod"} if instructions.HAS_ARM_DOT else set())


#: The level whose code this process may run.
USABLE = best_level(_usable_features())
#: The level that this process compiles for, or None if it compiles for its own processor.
TARGET = next(
    (level for level in LEVELS if tuple(level.variables.values()) == (config.CPU_NAME, config.CPU_FEATURES)), None
)
