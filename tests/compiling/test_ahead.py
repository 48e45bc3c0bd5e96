"""Kernels that were compiled ahead are found, and only where they can run."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numba import config
from numba.core import event
from scipy import sparse

from nearkin import Index
from nearkin.compiling import ahead, manifest
from nearkin.kernels import levels
from nearkin.kernels.cache import SUFFIX, Cache
from tests.search.cases import table

#: Prints the compilations of a small search, with the folder argv[1] standing for the kernels of an install.
PROGRAM = """
import sys, pathlib, numba, numpy as np
from numba.core import event
from nearkin import Index
from nearkin.kernels import cache
cache.PRECOMPILED = pathlib.Path(sys.argv[1])
{before}
with event.install_recorder("numba:compile") as recorder:
    assert Index(np.array([[0.0], [3.0]])).query([[2.0]])[1] == 1
print(len(recorder.buffer))
"""


def compiles(installed, cache, before="", **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | variables
    command = [sys.executable, "-c", PROGRAM.format(before=before), str(installed)]
    return int(subprocess.check_output(command, env=environment)) > 0


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The kernels of PROGRAM for this machine's level, as the build hook gathers them."""
    cache, folder = tmp_path_factory.mktemp("cache"), tmp_path_factory.mktemp("installed")
    entries = [
        entry
        for entry in json.loads(manifest.PATH.read_bytes())
        if "scan_exact" in entry[0] or entry[1] == ["nearkin.kernels.metrics:Euclidean", "numpy:float64"]
    ]
    variables = levels.USABLE.variables | {"NUMBA_CACHE_DIR": str(cache)}
    ahead.run_jobs([("manifest", "compile_entries", entries)], variables, 1, lambda: None)
    for file in cache.rglob(f"*{SUFFIX}"):
        shutil.copy(file, folder)
    return folder


@pytest.mark.skipif(bool(config.CPU_FEATURES) and not levels.TARGET, reason="the features that are set are no level")
def test_installed_kernels_serve_without_a_writable_folder(installed, tmp_path):
    assert not compiles(installed, tmp_path, before="cache.Cache.folder = None")


def test_another_numba_compiles_anew(installed, tmp_path):
    assert compiles(installed, tmp_path, before="numba.__version__ += '.1'")


@pytest.mark.skipif(levels.USABLE is levels.LEVELS[0], reason="no processor is lesser")
def test_a_lesser_processor_compiles_anew(installed, tmp_path):
    assert compiles(installed, tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")


def test_a_level_needs_all_of_its_features():
    for level in levels.LEVELS:
        assert levels.best_level(set(level.features)) is level
        for lacking in level.features:
            assert lacking not in levels.best_level(set(level.features) - {lacking}).features


def test_a_job_that_fails_is_reported():
    with pytest.raises(RuntimeError, match="no_such_kernel"):
        ahead.run_jobs([("manifest", "compile_entries", [["nearkin:no_such_kernel", []]])], {}, 1, lambda: None)


def test_the_manifest_is_up_to_date():
    recorded = json.loads(subprocess.check_output([sys.executable, "-m", "nearkin.compiling.workloads"]))
    assert recorded == json.loads(manifest.PATH.read_bytes()), "Run `make manifest`."


def test_the_manifest_needs_nothing_that_a_build_lacks():
    modules = set(re.findall(r'"([\w.]+):', manifest.PATH.read_text()))
    assert {name for name in modules if not name.startswith("nearkin.kernels.")} == {"numpy"}


def test_compiling_is_announced_once_on_a_terminal(tmp_path):
    before = "sys.stderr.isatty = lambda: True"
    command = [sys.executable, "-c", PROGRAM.format(before=before), str(tmp_path)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.run(command, env=environment, capture_output=True, text=True).stderr for _ in range(2))
    assert first.count("is compiling") == 1 and second == ""


@pytest.mark.parametrize(
    ("metric", "width", "form"), [("euclidean", 40, "f4"), ("cosine", 3, "f8"), ("manhattan", 9, None)]
)
def test_after_warm_up_no_call_loads_a_kernel_or_builds_a_searcher(metric, width, form, monkeypatch):
    X, Q = table("heavy tails", 9000, width, n_queries=3000)
    index = Index(X.astype(form) if form else sparse.csr_array(X), metric, ids=np.arange(9000) * 2).warm_up()
    size = index.nbytes
    monkeypatch.setattr(Cache, "load_overload", lambda cache, *_: pytest.fail(f"{cache._name} was loaded"))
    with event.install_recorder("numba:compile") as recorder:
        for count, k in ((1, 1), (1, 500), (40, 10), (3000, 3)):
            index.query(Q[:count], k)
        assert index.nbytes == size
        index.query(Q[:9], 3, allow=range(0, 9000, 50), exclude=[[0]] * 9)
        index.add(Q[:600], range(-600, 0)).remove([2, 4]).update([6], Q[:1]).query_radius(Q[:70], 0.5)
    assert not recorder.buffer
