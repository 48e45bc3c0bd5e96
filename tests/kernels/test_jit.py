"""The disk cache, in fresh processes, on a kernel that is quick to compile."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CALLEE = "from nearkin.kernels.jit import helper\n\n@helper\ndef step():\n    return {}\n"
CALLER = """
from nearkin.kernels.jit import kernel
from .callee import step

@kernel
def add(value):
    return value + step()
"""
PROGRAM = "from toy.caller import add; print(add({}), sum(add.stats.cache_hits.values()))"


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    for name, text in {"__init__": "", "callee": CALLEE.format(1), "caller": CALLER}.items():
        (package / f"{name}.py").write_text(text)
    return package


def start(toy, argument="1", before="", **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", before + PROGRAM.format(argument)]
    return subprocess.Popen(command, cwd=toy.parent, env=environment, stdout=subprocess.PIPE, text=True)


def result(process):
    """The kernel's value, and whether it came from the cache."""
    value, hits = process.communicate()[0].split()
    return value, hits == "1"


def cached(toy):
    return list(Path(toy, "__pycache__").iterdir())


def test_racing_processes_keep_their_own_code(toy):
    arguments = ["1", "1.5", "1"]
    assert [result(process)[0] for process in [start(toy, text) for text in arguments]] == ["2", "2.5", "2"]
    assert [result(start(toy, text)) for text in arguments[:2]] == [("2", True), ("2.5", True)]


def test_damage_and_upgrades_compile_again(toy):
    assert result(start(toy)) == ("2", False)
    (file,) = cached(toy)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert result(start(toy)) == ("2", False)
    (toy / "callee.py").write_text(CALLEE.format(5))
    assert result(start(toy)) == ("6", False)
    assert len(cached(toy)) == 1


def test_no_writable_folder(toy):
    (toy / "__pycache__").touch()  # a file in the way stops root too, which permissions would not
    nowhere = str(toy / "__pycache__" / "home")
    assert result(start(toy, HOME=nowhere, XDG_CACHE_HOME=nowhere)) == ("2", False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_full_disk(toy):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); "
    assert result(start(toy, before=limit)) == ("2", False)
    assert not cached(toy)


@pytest.mark.parametrize("replacement", ["", "open('toy/__pycache__', 'w'); "], ids=["removed", "blocked"])
def test_a_folder_that_vanishes_after_the_import(toy, replacement):
    removal = "import shutil, toy.caller; toy.caller.add._cache.folder; shutil.rmtree('toy/__pycache__'); "
    assert result(start(toy, before=removal + replacement)) == ("2", False)


def test_a_disabled_compiler_is_named():
    command = [sys.executable, "-c", "import nearkin; nearkin.Index([[0.0]]).query([[1.0]])"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert "cannot search with NUMBA_DISABLE_JIT=1" in done.stderr.splitlines()[-1]
