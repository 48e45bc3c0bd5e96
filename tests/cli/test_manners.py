"""Mistakes, help, pipes and users' text."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import nearkin

FIT = "fit shop.csv --target bought --plain --k 3"
COMMAND = [sys.executable, "-m", "nearkin"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --target y", "absent.csv: No such file"),
        ("fit . --target y", "Is a directory"),
        ("fit shop.csv --target bougt", 'Did you mean "bought"?'),
        ("fit shop.csv --target 0", 'no column "0"'),
        ("fit shop.csv --target remark", "240 different values"),
        ("fit shop.csv --target plan --task regression", 'On line 2 of shop.csv, "plan"'),
        ("fit shop.csv --target bought --k 0", "--k"),
        ("fit shop.csv --target bought --k 181", "only 180 training rows"),
        ("fit gap.csv --target y --plain --k 1", '"x" is missing or not a number (NaN) on line 3'),
        ("fit infinite.csv --target y", "line 3"),
        ("fit same.csv --target y", "nothing to predict"),
        (f"{FIT} --features age,bought", "is the target"),
        (f"{FIT} --features customer --ignore 1", "no column left"),
        (f"{FIT} --metric manhatan", "manhattan"),
        (f"{FIT} --metric precomputed", "not distances"),
        (f"{FIT} --scoring r2", "scoring for classification must be one of"),
        (f"{FIT} --feature-weight age", "--feature-weight"),
        (f"{FIT} --feature-weight age=-1", "--feature-weight"),
        (f"{FIT} --test-size 25", "between 0 and 1"),
        (f"{FIT} --test shop.csv --time age", "have no use"),
        (f"{FIT} --time plan", "dates or numbers"),
        (f"{FIT} --device tpu", "tpu"),
        (f"{FIT} --model shop.csv", "would be overwritten"),
        (f"{FIT} --report link.csv", "would be overwritten"),
        (f"{FIT} --model out --report ./out", "would be overwritten"),
        (f"{FIT} --model nowhere/m", "no such folder"),
        ("predict shop.csv shop.csv", "model file"),
        ("predict index shop.csv", "saved from Python"),
        ("predict index shop.csv -o index", "would be overwritten"),
        ("neighbors shop.csv -o out.xls", "cannot be written"),
        ("neighbors shop.csv --k 240", "only 239 rows"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(run, shop, line, message):
    Path("gap.csv").write_text("x,y\n1,a\nNaN,b\n3,a\n4,b\n")
    Path("infinite.csv").write_text("x,y\n1,a\ninf,b\n3,a\n")
    Path("same.csv").write_text("x,y\n1,a\n2,a\n")
    Path("link.csv").hardlink_to("shop.csv")
    nearkin.save(nearkin.Index([[0.0]]), "index")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert result.status in (1, 2)
    assert (result.out, result.err.count("Error:")) == ("", 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate", "explain", "neighbors", "demo"])
def test_help_has_an_example(run, command):
    assert f"Example:\n    nearkin {command}" in run(f"{command} --help").out


def test_help_imports_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nearkin", "--help"], capture_output=True, text=True
    )
    assert "Example" in trace.stdout
    assert not {"numpy", "polars", "sklearn", "rich"} & set(trace.stderr.split())


def test_users_text_stays_text(run, shop):
    label, name = "[bold]yes\x1b[2J", "^[red]a.*\x1b]0;x\x07$"
    shop.with_columns(pl.col("bought").replace("yes", label)).rename({"age": name}).write_csv("shop.csv")
    for line in (f"{FIT} --model m", "explain m shop.csv --row 1", "evaluate m shop.csv", "fit shop.csv --target q"):
        result = run(line)
        assert "\x1b" not in result.out + result.err
        assert r"^[red]a.*\x1b]0;x\x07$" in result.out + result.err


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a\x1b[2J", "b"])])
def test_cells_cannot_steer_a_terminal(run, monkeypatch, dtype):
    pl.DataFrame({"name": pl.Series(["a\x1b[2J", "b"], dtype=dtype), "x": [1, 2]}).write_parquet("rows.parquet")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert [row["name"] for row in run("neighbors rows.parquet --k 1").rows] == ["b", "a\ufffd[2J"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_closed_pipe_and_ctrl_c_end_quietly(run, shop):
    os.mkfifo("slow.csv")
    with subprocess.Popen(
        [*COMMAND, "neighbors", "slow.csv"], stderr=subprocess.PIPE, preexec_fn=_allow_ctrl_c
    ) as process:
        with open("slow.csv", "w"):  # opens once the command has, and then stays idle
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        assert process.stderr.read().strip() == b""

    line = [*COMMAND, "neighbors", "shop.csv", "--k", "50"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"row,rank,neighbor")
        process.stdout.close()
        assert all(said.startswith(b"Note") for said in process.stderr.readlines())


@pytest.mark.parametrize("line", ["predict m {}", "neighbors train.csv {} --ignore y"])
def test_a_pipe_gives_what_the_file_does(run, line):
    Path("train.csv").write_text("colour,size,y\n" + "red,big,a\nblue,small,b\n" * 10)
    run("fit train.csv --target y --plain --k 1 --model m")
    rows = "red,big\nblue,small\n" if "predict" in line else "colour,size\nred,big\n"
    Path("new.csv").write_text(rows)
    piped = subprocess.run([*COMMAND, *line.format("-").split()], input=rows, capture_output=True, text=True)
    assert (piped.returncode, piped.stdout) == (0, run(line.format("new.csv")).out)


def _allow_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


def test_a_file_that_comes_through_standard_input_is_not_overwritten(run):
    Path("rows.csv").write_text(text := "a,b\n1,2\n3,5\n")
    with open("rows.csv") as rows:
        ended = subprocess.run([*COMMAND, "neighbors", "-", "-o", "rows.csv"], stdin=rows, capture_output=True)
    assert b"would be overwritten" in ended.stderr
    assert Path("rows.csv").read_text() == text
