"""Wall time and peak memory of the command: ``python -m benchmarks.cli [small] [fit] [jobs] [predict]``."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import data_folder, print_header, print_row


def measure(label: str, *arguments: object, repeats: int = 1) -> None:
    """Print the shortest time of a command line, and its peak memory."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        line = [sys.executable, "-m", "nearkin", *map(str, arguments)]
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"Failed: {' '.join(line)}")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)))
    print_row(label, *min(runs))


def write_customers(path: Path, rows: int, seed: int) -> None:
    """17 columns of numbers, 3 of labels, and two classes that follow from 6 of them and from noise."""
    with open(path, "wb") as file:
        for start in range(0, rows, 50_000):  # in pieces, since a child's peak memory counts its parent's
            random, count = np.random.default_rng([seed, start]), min(50_000, rows - start)
            X, codes = random.normal(size=(count, 17)), random.integers(5, size=(count, 3))
            signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + X[:, 4] / 2 + (codes[:, 0] == 1)
            labels = np.array(["north", "south", "east", "west", "online"])[codes]
            columns = {f"x{j}": X[:, j].round(4) for j in range(17)} | {f"c{j}": labels[:, j] for j in range(3)}
            columns["y"] = np.where(signal + random.normal(0, 0.5, count) > 0, "yes", "no")
            pl.DataFrame(columns).write_csv(file, include_header=not start)


def main(parts: list[str]) -> None:
    print_header("Command", "Seconds", "Peak GiB")
    with tempfile.TemporaryDirectory() as name:
        data, model, report = (Path(name) / file for file in ("data.csv", "model", "report.html"))
        if "small" in parts:
            measure("`--help`", "--help", repeats=5)
            measure("`demo`", "demo", "--report", report, repeats=2)
            if folder := data_folder():
                ads = folder / "Social_Network_Ads.csv"
                measure("`fit --report`, 400 × 4", "fit", ads, "--target", "Purchased", "--report", report, repeats=2)
        if "fit" in parts:
            write_customers(data, 1_000_000, 0)
            measure(
                "`fit --model --report`, 1M × 20", "fit", data, "--target", "y", "--model", model, "--report", report
            )
        if "jobs" in parts:
            write_customers(data, 200_000, 0)
            out = ("--predictions", Path(name) / "predictions.csv")
            measure(
                "`fit --model --report`, 200,000 × 20",
                "fit",
                data,
                "--target",
                "y",
                "--model",
                model,
                "--report",
                report,
            )
            measure("`fit --predictions`, 200,000 × 20", "fit", data, "--target", "y", *out)
            write_customers(data, 200_000, 1)
            for options in ([], ["--comparables", "3"], ["--rank", "yes", "--top", "1000", "--comparables", "3"]):
                measure(
                    f"`{' '.join(['predict', *options])}`, 200,000 rows against 200,000",
                    "predict",
                    model,
                    data,
                    *options,
                )
        if "predict" in parts:
            write_customers(data, 20_000, 0)
            measure("`fit --model`, 20,000 × 20", "fit", data, "--target", "y", "--model", model)
            for rows in (3_000, 30_000, 300_000):
                write_customers(data, rows, 1)
                measure(f"`predict` with that model, {rows:,} rows", "predict", model, data)


if __name__ == "__main__":
    main(sys.argv[1:] or ["small", "fit", "jobs", "predict"])
