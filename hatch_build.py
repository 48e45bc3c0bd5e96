"""Puts the common kernels, compiled, into the wheel. Where that fails, they compile at first use instead.

NEARKIN_LEVELS chooses the levels of instruction sets: "own" (the default), "all" or "none".
"""

import os
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Precompile(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder, wanted = tempfile.TemporaryDirectory(), os.environ.get("NEARKIN_LEVELS", "own")
        if wanted not in ("own", "all", "none"):
            raise ValueError(f"NEARKIN_LEVELS must be own, all or none, but is {wanted!r}.")
        if version == "editable" or wanted == "none":  # the next edit of a kernel would outdate them all
            return
        try:
            files = self._compile(wanted)
        except Exception as error:
            if wanted == "all":
                raise
            self.app.display_warning(f"nearkin's kernels will compile at first use, as they did not now: {error}")
            return
        build_data["force_include"] |= {str(file): f"nearkin/kernels/precompiled/{file.name}" for file in files}
        build_data.update(pure_python=False, infer_tag=True)

    def _compile(self, wanted):
        sys.path.insert(0, str(Path(self.root, "src")))
        sys.dont_write_bytecode = True
        from nearkin.compiling import ahead, manifest
        from nearkin.kernels import cache, levels

        n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        for level in levels.LEVELS if wanted == "all" else [levels.USABLE]:
            variables = {"NUMBA_CACHE_DIR": self._folder.name, "NUMBA_BOUNDSCHECK": "0", "PYTHONDONTWRITEBYTECODE": "1"}
            ahead.run_jobs(manifest.jobs(), level.variables | variables, n_cores, lambda: None)
        return sorted(Path(self._folder.name).rglob(f"*{cache.SUFFIX}"))

    def dependencies(self):
        """What compiling needs, which is far less than all of the project's dependencies."""
        return [name for name in self.metadata.core.dependencies if name.startswith(("llvmlite", "numba", "numpy"))]

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
