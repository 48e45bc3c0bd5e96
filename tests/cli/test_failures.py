"""Failures below the command, in a library or on a disk, end in one message."""

import os
import subprocess
import sys

import polars as pl
import pytest

import nearkin.tables

WRITE = """
import resource, sys
from pathlib import Path
import polars as pl
from nearkin.tables import write_table
frame = pl.DataFrame({"n": pl.int_range(20_000, eager=True).hash()})
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    write_table(frame, Path(sys.argv[1]))
except OSError as error:
    print(error.filename, error.strerror)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_a_full_disk_names_the_file_and_leaves_nothing(tmp_path, name):
    settings = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", WRITE, name], cwd=tmp_path, env=settings, capture_output=True, text=True
    )
    assert done.stdout.startswith(f"{name} File too large")
    assert (done.stderr, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_standard_output_is_one_message(shop, tmp_path):
    line = [sys.executable, "-m", "nearkin", "neighbors", "shop.csv", "--k", "1", "--features", "age"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(line, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "Error: No space left on device.")


def test_an_error_of_polars_is_not_passed_on(run, shop, monkeypatch):
    monkeypatch.setattr(nearkin.tables, "write_csv", lambda *_, **__: pl.Series(["a"]).str.to_date("%Y"))
    result = run("neighbors shop.csv --k 1")
    assert (result.status, result.err.count("Error:")) == (1, 1)
    assert "strict" not in result.err
